"""Building a graph from plain functions of `(state, services)`."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph

from memorist.services import Services

Graph = CompiledStateGraph[Any, Any, Any, Any]
# Called at each step, so that Studio can list the graphs without opening a store.
GetServices = Callable[[], Services]
Node = Callable[[Any, Services], Any]

# A long history takes about ten steps for each window.
_LIMIT: Any = {"recursion_limit": 1_000_000}


class UnlimitedStepsGraph(Graph):
    """A host's `recursion_limit` counts its own steps, and would stop a long history midway."""

    def stream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().stream(input, (config or {}) | _LIMIT, **options)

    def astream(self, input: Any, config: Any = None, **options: Any) -> Any:
        return super().astream(input, (config or {}) | _LIMIT, **options)


class Wiring:
    def __init__(
        self,
        services: GetServices,
        state: type,
        *,
        takes: type,
        gives: type,
        context: type | None = None,
    ) -> None:
        self.services, self.state = services, state
        self.graph: StateGraph[Any, Any, Any, Any] = StateGraph(
            state, context_schema=context, input_schema=takes, output_schema=gives
        )

    def nodes(self, *functions: Node) -> None:
        """Each node is named after its function."""
        for function in functions:
            self.graph.add_node(function.__name__, self._bound(function), input_schema=self.state)

    def router(self, function: Node, *targets: str) -> None:
        """A node that names the next in a `Command`, which costs less than a `branch`."""
        self.graph.add_node(
            function.__name__, self._bound(function), input_schema=self.state, destinations=targets
        )

    def edges(self, *names: str) -> None:
        """A straight run through the named nodes."""
        for first, second in pairwise(names):
            self.graph.add_edge(first, second)

    def branch(self, after: str, choose: Node, *targets: str) -> None:
        self.graph.add_conditional_edges(after, self._bound(choose), list(targets))

    def compile(
        self, name: str, *, studio: bool = False, kind: type[Graph] = UnlimitedStepsGraph
    ) -> Graph:
        """Outside Studio, our state stays out of a host graph's checkpoints."""
        graph = self.graph.compile(name=name, checkpointer=None if studio else False)
        return graph.with_config(_LIMIT) if studio else kind(**vars(graph))

    def _bound(self, function: Node) -> Any:
        def run(state: Any) -> Any:
            return function(state, self.services())

        run.__name__ = function.__name__
        return run
