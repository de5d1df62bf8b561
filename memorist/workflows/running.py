"""Running graphs on behalf of callers, who may be in graphs, threads or event loops themselves."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from langchain_core.runnables.config import var_child_runnable_config

from memorist.domain.checks import Owner
from memorist.domain.errors import EmbedderError, StoreError
from memorist.domain.results import Entry, Receipt
from memorist.stores import work
from memorist.workflows.graphs import Graphs
from memorist.workflows.services import Services

P = ParamSpec("P")
T = TypeVar("T")


def async_twin(call: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    @wraps(call)
    async def twin(*arguments: P.args, **keywords: P.kwargs) -> T:
        return await asyncio.to_thread(call, *arguments, **keywords)

    twin.__name__ = f"a{call.__name__}"
    return twin


class Runner:
    """One `Memory`'s services and graphs. Closing waits for the calls that are under way."""

    def __init__(self, services: Services) -> None:
        self._services: Services | None = services
        self._closing, self._calls = False, 0
        self._changed = threading.Condition()
        self.graphs = Graphs(self.services)

    def services(self) -> Services:
        if self._services is None:
            raise _closed()
        return self._services

    @contextmanager
    def call(self) -> Iterator[Services]:
        with self._changed:
            if self._closing:
                raise _closed()
            self._calls += 1
        # Otherwise a host graph would take our state into its checkpoints and its stream.
        host = var_child_runnable_config.set(None)
        try:
            yield self.services()
        finally:
            var_child_runnable_config.reset(host)
            with self._changed:
                self._calls -= 1
                self._changed.notify_all()

    def write(self, given: dict[str, Any], *, wait: bool) -> Receipt:
        """Sources are committed first, so that they never wait for another call's model."""
        with self.call() as services:
            accepted = Receipt(**self.graphs.remember.invoke(given | {"wait": False})["receipt"])
            if not wait or not accepted.pending:
                return accepted
            ids = [entry.id for entry in accepted.pending]
            accepted.pending, owner = [], services.owner(given)
            try:
                return accepted + self.distil(owner, ids)
            except (EmbedderError, StoreError) as error:
                # Raising would invite a resend of sources that are already stored.
                with services.store.rows(owner) as ledger:
                    reason = f"Stored, and left for flush(). {error}"
                    left = [Entry(id=item.id, reason=reason) for item in work.pending(ledger, ids)]
                return accepted + Receipt(failed=left, pending=left)

    def distil(self, owner: Owner, ids: Sequence[str]) -> Receipt:
        with self.services().store.turn(owner):
            state = self.graphs.remember.invoke({**owner._asdict(), "resume": list(ids)})
        return Receipt(**state["receipt"])

    def flush(self) -> Receipt:
        with self.call() as services:
            receipt = Receipt()
            for owner in services.store.owners():
                with services.store.rows(owner) as ledger:
                    ids = [item.id for item in work.pending(ledger) if services.can_do(item)]
                receipt += self.distil(owner, ids) if ids else Receipt()
                services.store.fill_index(owner)
            services.store.scrub()
            return receipt

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.wait_for(lambda: not self._calls)
            services, self._services = self._services, None
        if services:
            try:
                services.store.scrub()
            finally:
                services.close()


def _closed() -> StoreError:
    return StoreError("This Memory is closed. Open a new one on the same path.")
