"""The compiled graphs of one `Memory`."""

from functools import cached_property

from memorist.workflows.common.builder import GetServices, Graph


class Graphs:
    """Each is imported and compiled on first use, and can be a subgraph of a host's graph."""

    def __init__(self, services: GetServices) -> None:
        self._services = services

    @cached_property
    def remember(self) -> Graph:
        from memorist.workflows.remember.graph import build_remember

        return build_remember(self._services)

    @cached_property
    def recall(self) -> Graph:
        from memorist.workflows.recall.graph import build_recall

        return build_recall(self._services)

    @cached_property
    def answer(self) -> Graph:
        from memorist.workflows.answer.graph import build_answer

        return build_answer(self._services)

    @cached_property
    def recommend(self) -> Graph:
        from memorist.workflows.recommend.graph import build_recommend

        return build_recommend(self._services)

    @cached_property
    def consolidate(self) -> Graph:
        from memorist.workflows.consolidate.graph import build_consolidate

        return build_consolidate(self._services)

    @cached_property
    def describe(self) -> Graph:
        from memorist.workflows.describe import build_describe

        return build_describe(self._services)

    @cached_property
    def tune(self) -> Graph:
        from memorist.workflows.tune.graph import build_tune

        return build_tune(self._services)
