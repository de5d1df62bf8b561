"""What a worker's jobs do, and who needs one. A job names its user by the scope's key alone."""

import logging
import threading
from collections.abc import Iterable
from typing import NamedTuple

from memorist.domain.checks import Owner, digest
from memorist.domain.results import ReceiptEntry
from memorist.domain.tuning import Round
from memorist.runtime.pending import (
    Pause,
    clock,
    doable_stages,
    find_due_work,
    record_window_faults,
)
from memorist.runtime.runner import Runner
from memorist.stores.ledger import learning, overview, tuning_runs, work
from memorist.workflows.recall.feedback import logged_questions
from memorist.workflows.remember.run import distil, reason_for, record_fault
from memorist.workflows.tune.graph import tune
from memorist.workflows.tune.holdout import LEAST_QUESTIONS

# The id of the row in `tuning_runs` that holds the key of the last feedback tuned on.
_TUNED_ON = "tuned on"
_CRASHED = "Workers died again and again while distilling this. flush() tries it again."

log = logging.getLogger("memorist.worker")


class Target(NamedTuple):
    """The scope that a job is for.

    `lock` is the same for all of a user's namespaces, and does not reveal the user's id.
    """

    scope: int
    lock: str


class InterruptedJobError(Exception):
    """The worker is stopping, and the job has saved its place."""


class Jobs:
    """Finds and does a worker's jobs.

    Each is safe to lose, to repeat and to run for a user who has been forgotten.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner, self._services = runner, runner.services()
        self._store = self._services.store
        self._pause = Pause(self._services)
        # For scopes whose work is not yet due: their revision then, and when it will be.
        self._not_due: dict[int, tuple[int, int]] = {}
        self.stopping = threading.Event()

    def load(self) -> None:
        """Load the embedder and the models, so that a missing one stops the worker at its start.

        Later, it would count as a failure against everyone's work.
        """
        self._services.embedder.probe()
        for chat in self._services.chats.values():
            chat.load()

    def to_distil(self, has_job: set[int]) -> list[Target]:
        """Find the scopes that have a window due and no job yet."""
        if clock() < self._pause.until:
            return []
        with self._store.database.read() as connection:
            queued = overview.scopes_with_queued_work(connection, doable_stages(self._services))
        found, not_due = [], {}
        for scope in queued:
            revision, next_at = self._not_due.get(scope.key, (None, 0))
            if revision == scope.revision and clock() < next_at:
                not_due[scope.key] = scope.revision, next_at
            elif scope.key not in has_job:
                due = find_due_work(self._services, scope.owner)
                if due.window:
                    found.append(scope)
                elif due.next_at:
                    not_due[scope.key] = scope.revision, due.next_at
        self._not_due = not_due
        return self._targets(found)

    def to_consolidate(self) -> list[Target]:
        with self._store.database.read() as connection:
            return self._targets(overview.scopes_with_notes(connection))

    def to_tune(self) -> list[Target]:
        with self._store.database.read() as connection:
            return self._targets(overview.scopes_with_feedback(connection, LEAST_QUESTIONS))

    def distil(self, scope: int, *, keeps_crashing: bool = False) -> bool:
        """Distil one window, and return whether another is due."""
        services, owner = self._services, self._owner(scope)
        if owner is None or clock() < self._pause.until or self._store.is_busy(owner):
            return False
        with self._store.user_lock(owner):
            if not (window := find_due_work(services, owner).window):
                return False
            ids = [row.id for row in window]
            if keeps_crashing:
                record_fault(services, owner, ids, _CRASHED)
                log.warning("Scope %d: %s", scope, _CRASHED)
                return False
            outcome = distil(self._runner.graphs.remember, owner, ids)
            self._pause.learn(outcome)
            record_window_faults(services, owner, window, outcome)
        _report(scope, outcome.receipt.failed)
        if outcome.error:
            log.warning("Scope %d: %s", scope, reason_for(outcome.error))
        elif not outcome.receipt.failed:
            added = len(outcome.receipt.added)
            log.info("Scope %d: distilled a window of %d; notes added: %d.", scope, len(ids), added)
        return bool(find_due_work(services, owner).window)

    def consolidate(self, scope: int) -> None:
        if owner := self._owner(scope):
            receipt = self._runner.consolidate(*owner)
            _report(scope, receipt.failed)
            log.info("Scope %d: consolidated; notes merged: %d.", scope, len(receipt.merged))

    def tune(self, scope: int) -> None:
        """Tune a scope's policy, if it has new feedback.

        Asking the same held-out questions again would find a false win.
        """
        services, owner = self._services, self._owner(scope)
        if owner is None:
            return
        with self._store.rows(owner) as ledger:
            newest = str(learning.newest_feedback_key(ledger))
            tuned_on = tuning_runs.load(ledger.connection, ledger.scope.key, _TUNED_ON)
        if tuned_on == newest:
            return
        # With fewer, `tune` would pay a model to write some.
        if len(logged_questions(services, owner)) < LEAST_QUESTIONS:
            return
        budget = services.settings.tune_max_calls
        graphs = self._runner.graphs
        report = tune(
            services, graphs.tune, None, owner, max_calls=budget, progress=self._between_rounds
        )
        with self._store.write(owner, create=False) as ledger:
            if ledger.scope.key == scope:
                tuning_runs.save(ledger.connection, scope, _TUNED_ON, newest)
        verdict = f"version {report.version} is in force" if report.promoted else "no change"
        log.info("Scope %d: tuned; %s.", scope, verdict)

    def scrub(self) -> None:
        """Erase forgotten bytes, since servers run for months with no `flush` or `close`."""
        self._store.scrub()

    def _between_rounds(self, _done: Round) -> None:
        if self.stopping.is_set():
            raise InterruptedJobError

    def _owner(self, scope: int) -> Owner | None:
        with self._store.database.read() as connection:
            return work.owner_of(connection, scope)

    def _targets(self, scopes: Iterable[overview.ScopeRow]) -> list[Target]:
        return [Target(row.key, digest(self._store.secret, row.owner.user_id)) for row in scopes]


def _report(scope: int, faults: Iterable[ReceiptEntry]) -> None:
    for reason in dict.fromkeys(fault.reason for fault in faults):
        log.warning("Scope %d: %s", scope, reason)
