"""Which queued work is due: a full window, an idle session, or a retry whose wait is over."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, get_args

from memorist.domain.checks import Owner
from memorist.domain.errors import StoreError
from memorist.domain.results import Pending, ReceiptEntry, Stage
from memorist.domain.settings import Settings
from memorist.domain.sources import MESSAGE, STATED_FACT, Source
from memorist.domain.times import micros, now
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.work import Queued
from memorist.workflows.remember.run import DistillationResult, reason_for, record_fault
from memorist.workflows.remember.windows import WindowLimit, cut_window, halved, limit_for, queue_of

SECOND = 1_000_000
LoadSources = Callable[[list[str]], Mapping[str, Source]]
FIRST_PAUSE, LONGEST_PAUSE = 60 * SECOND, 900 * SECOND
_STUCK = "Distillation left this undone, with no error. flush() tries it again."


class Due(NamedTuple):
    """One window to do now; else when to look again, which is None if nothing is queued."""

    window: list[Queued]
    next_at: int | None = None


def find_due(rows: Sequence[Queued], load: LoadSources, moment: int, settings: Settings) -> Due:
    """Pick the first window that is full, idle or due for a retry."""
    runs: dict[object, list[Queued]] = {}
    later = []
    for row in rows:
        if row.due_at > moment:
            later.append(row.due_at)
        else:
            runs.setdefault((row.stage, row.session_id), []).append(row)
    for run in runs.values():
        window, is_full = _first_window(run, load, settings)
        idle_at = max(row.due_at for row in run) + int(settings.idle_seconds * SECOND)
        if is_full or window[0].attempts or idle_at <= moment:
            return Due(window)
        later.append(idle_at)
    return Due([], min(later, default=None))


def _first_window(
    run: list[Queued], load: LoadSources, settings: Settings
) -> tuple[list[Queued], bool]:
    """The window as the remember graph will cut it, and whether nothing more could join it."""
    limit = WindowLimit(sources=settings.window_size, chars=settings.window_chars)
    limit = halved(limit, run[0].attempts)
    most = limit_for(STATED_FACT if run[0].stage == "route" else MESSAGE, limit)["sources"]
    head = run[:most]
    sources = load([row.id for row in head])
    count, overflows = len(head), False
    # Work on links names notes, which have no source to measure.
    if len(sources) == len(head):
        window, rest = cut_window(queue_of([sources[row.id] for row in head]), sources, limit)
        count, overflows = len(window), bool(rest)
    return head[:count], overflows or count == most


def clock() -> int:
    return micros(now())


def doable_stages(services: Services) -> list[Stage]:
    return [
        stage
        for stage in get_args(Stage)
        if services.can_do(Pending(id="", stage=stage, state="queued", attempts=0, reason=""))
    ]


def find_due_work(services: Services, owner: Owner, is_attended: Callable[[], bool] = bool) -> Due:
    """Read an owner's queue, and pick the window that is due."""
    with services.store.rows(owner) as ledger:
        rows = work.queued(ledger, doable_stages(services))
        # Asked after the read, so that the rows cannot hold a waiting caller's unnoticed.
        if rows and is_attended():
            return Due([], clock() + SECOND)
        return find_due(rows, ledger.sources, clock(), services.settings)


def record_window_faults(
    services: Services, owner: Owner, window: Sequence[work.Queued], outcome: DistillationResult
) -> list[ReceiptEntry]:
    """Count a failure against the window. Returns the faults that no work row holds."""
    with services.store.rows(owner) as ledger:
        unchanged = set(window).intersection(work.queued(ledger, doable_stages(services)))
        failed = work.pending(ledger, [entry.id for entry in outcome.receipt.failed])
    if outcome.error:
        record_fault(services, owner, outcome.window, reason_for(outcome.error))
    elif unchanged and not outcome.model_is_down:
        record_fault(services, owner, [row.id for row in unchanged], _STUCK)
    noted = {item.id for item in failed if item.attempts}
    return [entry for entry in outcome.receipt.failed if entry.id not in noted]


class Pause:
    """Holds all work back after an outage, for longer each time, until a model answers."""

    def __init__(self, services: Services) -> None:
        self.until = self._length = 0
        self._lock = threading.Lock()
        # A server is often back within seconds, which a full disk is not.
        poll = int(services.settings.poll_seconds * SECOND)
        self.after_store_fault = FIRST_PAUSE if services.store.database.is_sqlite else poll

    def learn(self, outcome: DistillationResult) -> None:
        with self._lock:
            if outcome.model_is_down:
                self._extend(FIRST_PAUSE, LONGEST_PAUSE)
            elif isinstance(outcome.error, StoreError):
                self._extend(self.after_store_fault, 15 * self.after_store_fault)
            elif outcome.receipt.usage.calls:
                self.until = self._length = 0

    def _extend(self, shortest: int, longest: int) -> None:
        moment = clock()
        # Those who fail during a pause do not make it grow.
        if moment >= self.until:
            self._length = min(max(2 * self._length, shortest), longest)
            self.until = moment + self._length
