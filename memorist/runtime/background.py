"""The thread that embeds long sources and distils queued work while the app goes on."""

import atexit
import logging
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from weakref import WeakKeyDictionary

from memorist.domain.checks import Owner
from memorist.domain.errors import EmbedderDownError, StoreError
from memorist.domain.results import ReceiptEntry
from memorist.domain.settings import AGENT_NAMES
from memorist.runtime.pending import (
    FIRST_PAUSE,
    SECOND,
    Due,
    Pause,
    clock,
    doable_stages,
    find_due_work,
    record_window_faults,
)
from memorist.services import Services
from memorist.stores.ledger import unembedded, work
from memorist.stores.store import Store
from memorist.workflows.graphs import Graphs
from memorist.workflows.remember.run import DistillationResult, distil, reason_for
from memorist.writes.embedding import embed_waiting

THREAD_NAME = "memorist-background"
# The wall clock may jump, as after a laptop's sleep.
_LONGEST_SLEEP = 60.0
_FAULTS_KEPT = 100

_log = logging.getLogger("memorist")
_attending = ContextVar("attending", default=False)


class _Stopped(BaseException):
    """Unwinds the thread past every handler of faults."""


class BackgroundGroup:
    """What the `Memory` objects on one store share."""

    def __init__(self) -> None:
        self.members: list[Background] = []
        self.attended: Counter[Owner] = Counter()

    def tell(self, scope_keys: set[int]) -> None:
        if not _attending.get():
            for member in list(self.members):
                member.wake(scope_keys)


_groups: WeakKeyDictionary[Store, BackgroundGroup] = WeakKeyDictionary()
_groups_lock = threading.Lock()


class Background:
    """Distils queued work on a thread, which lives only while there is work that it can do."""

    def __init__(self, services: Services, graphs: Graphs) -> None:
        self._services, self._graphs = services, graphs
        self._stages = doable_stages(services)
        self._stopped = not services.settings.background
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._lookout: threading.Thread | None = None
        # When to look at each scope next.
        self._agenda: dict[int, int] = {}
        self._pause = Pause(services)
        self._ended = threading.Event()
        # Whether the thread may be using the store, which `stop` must wait out.
        self._busy = False
        self._faults: deque[ReceiptEntry] = deque(maxlen=_FAULTS_KEPT)
        self.working_for: Owner | None = None
        with _groups_lock:
            if services.store not in _groups:
                _groups[services.store] = BackgroundGroup()
                work.watch(services.store.database.engine, _groups[services.store].tell)
            self._group = _groups[services.store]
            self._group.members.append(self)

    def resume(self) -> None:
        """Take up what earlier runs left, late enough that a short command never meets it."""
        if self._stopped:
            return
        settings = self._services.settings
        self.wake(self._queued_scopes(), clock() + int(settings.idle_seconds * SECOND))
        interval = min(max(settings.idle_seconds, settings.poll_seconds), threading.TIMEOUT_MAX)
        self._lookout = threading.Thread(
            target=self._look_out, args=(interval,), name="memorist-lookout", daemon=True
        )
        self._lookout.start()

    def wake(self, scope_keys: Iterable[int], at: int | None = None) -> None:
        """Have the thread look at those scopes at that time, by default now."""
        with self._changed:
            at = clock() if at is None else at
            if self._stopped:
                return
            for key in scope_keys:
                self._agenda[key] = min(at, self._agenda.get(key, at))
            if self._agenda and not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name=THREAD_NAME, daemon=True)
                self._thread.start()
            self._changed.notify_all()

    @contextmanager
    def leave_to_caller(self, owner: Owner) -> Iterator[None]:
        """Leave this owner's work to a caller who waits for its receipt."""
        with _groups_lock:
            self._group.attended += Counter([owner])
        token = _attending.set(True)
        try:
            yield
        finally:
            _attending.reset(token)
            with _groups_lock:
                self._group.attended -= Counter([owner])
            if not self._stopped:
                self._take_over(owner)

    def learn(self, outcome: DistillationResult) -> None:
        with self._changed:
            self._pause.learn(outcome)
            self._changed.notify_all()

    def take_faults(self) -> list[ReceiptEntry]:
        """Return and clear the faults that no work row could hold."""
        with self._changed:
            faults = list(self._faults)
            self._faults.clear()
        return faults

    def stop(self) -> None:
        """Stop the thread from touching the store again. A model call in flight is abandoned."""
        with _groups_lock, suppress(ValueError):
            self._group.members.remove(self)
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
            thread = self._thread
            if thread and thread.is_alive() and thread is not threading.current_thread():
                self._changed.wait_for(lambda: not self._busy)
        self._ended.set()
        if self._lookout:
            self._lookout.join()

    def _queued_scopes(self) -> Sequence[int]:
        with self._services.store.database.read() as connection:
            queued = connection.scalars(work.queued_scopes(self._stages)).all()
            return [*queued, *unembedded.marked_scopes(connection)]

    def _look_out(self, interval: float) -> None:
        """Poll the ledger for work, since other processes may die and leave some."""
        while not self._ended.wait(interval):
            try:
                self.wake(self._queued_scopes())
            except StoreError as error:
                self._keep(ReceiptEntry(id="background", reason=str(error)))

    def _take_over(self, owner: Owner) -> None:
        try:
            with self._services.store.rows(owner) as ledger:
                left = work.has_queued(ledger, self._stages)
            self.wake([ledger.scope.key] if left else [])
        except StoreError as error:
            # The caller's write stands, so this is not theirs to catch.
            self._keep(ReceiptEntry(id="background", reason=str(error)))

    def _run(self) -> None:
        # A daemon thread that is inside native code when Python exits can abort the process.
        atexit.register(stop := lambda: self.stop())
        try:
            with suppress(_Stopped):
                while (key := self._next()) is not None:
                    self._visit(key)
        finally:
            atexit.unregister(stop)

    def _next(self) -> int | None:
        """Wait until a scope is due, and return the one that has waited longest."""
        with self._changed:
            while self._agenda and not self._stopped:
                key = min(self._agenda, key=self._agenda.__getitem__)
                wait = max(self._agenda[key], self._pause.until) - clock()
                if wait <= 0:
                    del self._agenda[key]
                    return key
                self._changed.wait(min(wait / SECOND, _LONGEST_SLEEP))
            self._thread = None
            return None

    def _visit(self, key: int) -> None:
        store = self._services.store
        try:
            self._step(waits=False)
            with store.database.read() as connection:
                owner = work.owner_of(connection, key)
            if owner:
                # The lookout comes back to it, and `flush` says why it waits.
                with suppress(EmbedderDownError):
                    embed_waiting(self._services, owner)
            due = self._due(owner) if owner else Due([])
            if owner and due.window and store.is_busy(owner):
                # Waiting for another process would hold up every other user.
                due = Due([], clock() + int(self._services.settings.poll_seconds * SECOND))
            if owner and due.window:
                self.working_for = owner
                self._step(waits=True)
                with store.user_lock(owner):
                    self._step(waits=False)
                    # Whoever held the lock may have done it.
                    if (due := self._due(owner)).window:
                        self._work(owner, due.window)
            if due.window or due.next_at:
                self.wake([key], due.next_at)
        except Exception as error:
            self._keep(ReceiptEntry(id="background", reason=reason_for(error)))
            self.learn(DistillationResult(error=error))
            wait = self._pause.after_store_fault if isinstance(error, StoreError) else FIRST_PAUSE
            self.wake([key], clock() + wait)
        finally:
            with self._changed:
                self._busy, self.working_for = False, None
                self._changed.notify_all()

    def _due(self, owner: Owner) -> Due:
        return find_due_work(self._services, owner, lambda: owner in self._group.attended)

    def _work(self, owner: Owner, window: list[work.Queued]) -> None:
        outcome = distil(
            self._graphs.remember,
            owner,
            [row.id for row in window],
            lambda node: self._step(waits=node in AGENT_NAMES),
        )
        self._step(waits=False)
        self.learn(outcome)
        for fault in record_window_faults(self._services, owner, window, outcome):
            self._keep(fault)

    def _step(self, waits: bool) -> None:
        """Say whether what comes next only waits, for a model or the lock, or uses the store."""
        with self._changed:
            if self._stopped:
                raise _Stopped
            self._busy = not waits
            self._changed.notify_all()

    def _keep(self, fault: ReceiptEntry) -> None:
        _log.warning("Background work on %s: %s", fault.id, fault.reason)
        with self._changed:
            self._faults.append(fault)
