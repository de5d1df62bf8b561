"""Doing queued work that no caller waits for, in a background thread or in a worker."""

import threading
from collections.abc import Callable, Sequence
from typing import get_args

from memorist.domain.checks import Owner
from memorist.domain.errors import StoreError
from memorist.domain.results import Entry, Pending, Stage
from memorist.domain.times import micros, now
from memorist.stores import work
from memorist.workflows.background_due import SECOND, Due, find_due
from memorist.workflows.distilling import Outcome, reason_for, record_fault
from memorist.workflows.services import Services

FIRST_PAUSE, LONGEST_PAUSE = 60 * SECOND, 900 * SECOND
_STUCK = "Distillation left this undone, with no error. flush() tries it again."


def clock() -> int:
    return micros(now())


def doable_stages(services: Services) -> list[Stage]:
    return [
        stage
        for stage in get_args(Stage)
        if services.can_do(Pending(id="", stage=stage, state="queued", attempts=0, reason=""))
    ]


def due_now(services: Services, owner: Owner, is_attended: Callable[[], bool] = bool) -> Due:
    with services.store.rows(owner) as ledger:
        rows = work.queued(ledger, doable_stages(services))
        # Asked after the read, so that the rows cannot hold a waiting caller's unnoticed.
        if rows and is_attended():
            return Due([], clock() + SECOND)
        return find_due(rows, ledger.sources, clock(), services.settings)


def account_for(
    services: Services, owner: Owner, window: Sequence[work.Queued], outcome: Outcome
) -> list[Entry]:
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
    """An outage pauses all work, for longer each time; a model that answers ends the pause."""

    def __init__(self, services: Services) -> None:
        self.until = self._length = 0
        self._lock = threading.Lock()
        # A server is often back within seconds, which a full disk is not.
        poll = int(services.settings.poll_seconds * SECOND)
        self.after_store_fault = FIRST_PAUSE if services.store.database.is_sqlite else poll

    def learn(self, outcome: Outcome) -> None:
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
