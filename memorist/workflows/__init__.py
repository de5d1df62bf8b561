"""One LangGraph state machine for each workflow."""
