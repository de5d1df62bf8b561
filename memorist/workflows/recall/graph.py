"""The recall graph: three views nominate candidates, which are scored, lifted and reranked."""

from langgraph.graph import END, START, StateGraph

from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.recall import steps
from memorist.workflows.recall.state import RecallContext, RecallInput, RecallOutput, RecallState


def build_recall(services: GetServices, *, studio: bool = False) -> Graph:
    """Compile the recall graph. It calls no model."""
    bind = with_services(services)
    graph = StateGraph(
        RecallState,
        context_schema=RecallContext,
        input_schema=RecallInput,
        output_schema=RecallOutput,
    )
    graph.add_node(bind(steps.read_question))
    graph.add_node(bind(steps.keyword_view))
    graph.add_node(bind(steps.dense_view))
    graph.add_node(bind(steps.structured_view))
    graph.add_node(bind(steps.fuse), destinations=("follow_links", "rerank"))
    graph.add_node(bind(steps.follow_links))
    graph.add_node(bind(steps.rerank))

    graph.add_edge(START, "read_question")
    # The views are independent, but each holds the cache's lock, so threads would only add cost.
    graph.add_edge("read_question", "keyword_view")
    graph.add_edge("keyword_view", "dense_view")
    graph.add_edge("dense_view", "structured_view")
    graph.add_edge("structured_view", "fuse")
    graph.add_edge("follow_links", "rerank")
    graph.add_edge("rerank", END)
    return compile_graph(graph, "recall", studio=studio)
