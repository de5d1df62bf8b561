"""One look at the store for several steps of a graph, whose state cannot carry it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from memorist.retrieval.search import Search
from memorist.workflows.common.builder import UnlimitedStepsGraph


@dataclass
class _Hold:
    closing: ExitStack
    thread: int = field(default_factory=threading.get_ident)
    reading: object = None
    search: Search | None = None


_hold: ContextVar[_Hold | None] = ContextVar("held_search", default=None)


class Holding(UnlimitedStepsGraph):
    """In `invoke`, the first search that a step opens stays open until the run ends.

    A stream's reader may pause for any time between steps, so a stream holds nothing.
    """

    def invoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        with ExitStack() as closing:
            before = _hold.set(_Hold(closing))
            try:
                return super().invoke(input, config, **options)
            finally:
                _hold.reset(before)


@contextmanager
def held(
    reading: object, open_search: Callable[[], AbstractContextManager[Search]]
) -> Iterator[Search]:
    """The run's search. A step that runs on its own, as in Studio, opens one for itself."""
    hold = _hold.get()
    # Only the thread that takes a search cache's lock can free it.
    if hold is None or hold.thread != threading.get_ident():
        with open_search() as own:
            yield own
        return
    # Callbacks run on this thread. One may ask another question, or write and move the cache on.
    search = hold.search if hold.reading is reading else None
    if search is None or search.cache.scope != search.view.ledger.scope:
        hold.reading = hold.search = None
        hold.closing.close()
        search = hold.closing.enter_context(open_search())
        hold.reading, hold.search = reading, search
    yield search
