"""What every graph file needs besides `StateGraph`: services for its nodes, and compiling."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

from memorist.services import Services

Graph = CompiledStateGraph[Any, Any, Any, Any]
GraphBuilder = StateGraph[Any, Any, Any, Any]
# Called at each step, so that Studio can list the graphs without opening a store.
GetServices = Callable[[], Services]
Node = Callable[[Any, Services], Any]

# A long history takes about ten steps for each window.
_LIMIT: Any = {"recursion_limit": 1_000_000}


class UnlimitedStepsGraph(Graph):
    """A compiled graph that ignores its parent's `recursion_limit`, as a long history must."""

    def stream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().stream(input, (config or {}) | _LIMIT, **options)

    def astream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().astream(input, (config or {}) | _LIMIT, **options)


def with_services(services: GetServices) -> Callable[[Node], Any]:
    """Return `bind`, which makes a function of `(state, services)` a node or edge of its name.

    Services cannot travel in the run's context, since a subgraph is given its host's.
    """

    def bind(function: Node) -> Any:
        def run(state: Any) -> Any:
            return function(state, services())

        run.__name__ = function.__name__
        return run

    return bind


def compile_graph(graph: GraphBuilder, name: str, *, studio: bool) -> Graph:
    """Compile a graph. Outside Studio, its state stays out of a host graph's checkpoints."""
    if studio:
        return graph.compile(name=name).with_config(_LIMIT)
    compiled = graph.compile(name=name, checkpointer=False)
    # `with_config` would not do here: a parent's limit wins over it.
    compiled.__class__ = UnlimitedStepsGraph
    return compiled
