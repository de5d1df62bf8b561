"""Running graphs on behalf of callers, who may be in graphs, threads or event loops themselves."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from langchain_core.runnables.config import var_child_runnable_config

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.errors import EmbedderDownError, EmbedderError, StoreError
from memorist.domain.results import Receipt
from memorist.domain.times import now, read_optional_time
from memorist.runtime.background import Background
from memorist.runtime.flush import flush, sum_receipts
from memorist.services import Services
from memorist.workflows.graphs import Graphs
from memorist.workflows.remember.run import finish_receipt, run_remember
from memorist.workflows.remember.state import EmbeddingCaller
from memorist.writes.embedding import embed_waiting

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
        # Whose vectors `close` must see to.
        self._unembedded: set[Owner] = set()
        self.graphs = Graphs(self.services)
        self._background = Background(services, self.graphs)
        try:
            self._background.resume()
        except BaseException:
            self._background.stop()
            services.close()
            raise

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

    def write(self, given: dict[str, Any], *, wait: bool, embed_now: bool = False) -> Receipt:
        """Run the remember graph on a caller's messages, facts or records.

        Without `wait` or `embed_now`, long sources are left for the background thread to embed.
        """
        with self.call() as services:
            if not checks.read_flag(wait, "wait"):
                later = services.settings.background and not embed_now
                caller = EmbeddingCaller(self._unembedded.add) if later else None
                state = self.graphs.remember.invoke(given | {"wait": False}, context=caller)
                return Receipt(**state["receipt"])
            owner = services.owner(given)
            with self._background.leave_to_caller(owner):
                return self._remember(owner, given)

    def distil(self, owner: Owner, ids: Sequence[str]) -> Receipt:
        """Run the remember graph on sources that are already stored."""
        return self._remember(owner, {**owner._asdict(), "resume": list(ids)})

    def _remember(self, owner: Owner, given: dict[str, Any]) -> Receipt:
        services = self.services()
        with ExitStack() as held:

            def lock_after_commit(node: str) -> None:
                # Not sooner, so that sources never wait for another call's model.
                if node == "load_pending":
                    held.enter_context(services.store.user_lock(owner))

            result = run_remember(self.graphs.remember, given, lock_after_commit)
        # Raising for a failed part would invite a resend of sources that are already stored.
        resumable = result.pending_ids and isinstance(result.error, EmbedderError | StoreError)
        if result.error and not resumable:
            raise result.error
        self._background.learn(result)
        return finish_receipt(services, owner, result.pending_ids, result)

    def flush(self, parked: bool = False) -> Receipt:
        with self.call() as services:
            parked = checks.read_flag(parked, "parked")
            return flush(services, self.graphs.remember, self._background, parked=parked)

    def consolidate(
        self,
        user_id: object = None,
        namespace: object = None,
        at: object = None,
        timezone: object = None,
    ) -> Receipt:
        """With no `user_id`, everyone: in that namespace if one is named, else in all."""
        with self.call() as services:
            moment = read_optional_time(at, services.zone(timezone), "at") or now()
            if user_id is None:
                space = checks.read_optional_id(namespace, "namespace", services.settings)
                owners = [o for o in services.store.owners() if space in (None, o.namespace)]
            else:
                owners = [checks.read_owner(user_id, namespace, services.settings)]
            receipts = []
            for owner in owners:
                with services.store.user_lock(owner):
                    given = {**owner._asdict(), "at": moment.isoformat()}
                    receipts.append(Receipt(**self.graphs.consolidate.invoke(given)["receipt"]))
            return sum_receipts(receipts)

    def close(self) -> None:
        self._background.stop()
        with self._changed:
            self._closing = True
            self._changed.wait_for(lambda: not self._calls)
            services, self._services = self._services, None
        if services:
            try:
                services.store.scrub()
                # The passages wait on in the ledger, and the next `flush` says why.
                with suppress(EmbedderDownError):
                    for owner in self._unembedded:
                        embed_waiting(services, owner)
            finally:
                services.close()


def _closed() -> StoreError:
    return StoreError("This Memory is closed. Open a new one on the same path.")
