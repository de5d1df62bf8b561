"""One LangGraph state machine for each workflow."""

GRAPH_NAMES = ("remember", "recall", "answer", "recommend", "consolidate", "describe", "tune")
