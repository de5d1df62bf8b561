"""Running the remember graph on pending work, so that no fault and no finished window is lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from memorist.domain.checks import Owner, encodable
from memorist.domain.errors import MemoristError, StoreError
from memorist.domain.results import Receipt, ReceiptEntry, Usage
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.workflows.common.builder import Graph
from memorist.workflows.common.state import Json
from memorist.workflows.remember.state import LockingCaller, source_ids


@dataclass
class DistillationResult:
    """How a run of the remember graph ended."""

    receipt: Receipt = field(default_factory=Receipt)
    model_is_down: bool = False
    error: Exception | None = None
    """What ended the run early."""
    window: list[str] = field(default_factory=list)
    """The ids that it was working on then."""
    pending_ids: list[str] = field(default_factory=list)
    """All that it set out to distil. Empty if it failed before its sources were stored."""


def run_remember(
    graph: Graph, given: Json, before_node: Callable[[str], None] | None = None
) -> DistillationResult:
    """Run the remember graph once, and return its error in place of raising it.

    `before_node` is called with each node's name before that node runs. The caller must hold
    the user's lock from `load_pending` on.
    """
    result, state = DistillationResult(), Json()
    try:
        for task in graph.stream(given, context=LockingCaller(), stream_mode="tasks"):
            if "result" in task:
                update = task["result"] or {}
                state.update(update)
                result.model_is_down |= (update.get("fault") or {}).get("kind") == "outage"
            elif before_node:
                before_node(task["name"])
    except Exception as error:
        result.error = error
    result.pending_ids = state.get("pending_ids") or given.get("resume") or []
    window = source_ids(state.get("window", [])) + state.get("link_window", [])
    result.window = window or result.pending_ids
    result.receipt = Receipt(**state.get("receipt", {}) | {"usage": state.get("usage") or Usage()})
    return result


def distil(
    graph: Graph, owner: Owner, ids: Sequence[str], before_node: Callable[[str], None] | None = None
) -> DistillationResult:
    """Run the remember graph on pending ids. The caller must hold the user's lock."""
    return run_remember(graph, {**owner._asdict(), "resume": list(ids)}, before_node)


def record_fault(services: Services, owner: Owner, ids: Sequence[str], reason: str) -> None:
    with services.store.write(owner, create=False) as ledger:
        work.fail(ledger, set(ids), reason, services.settings.max_attempts)


def finish_receipt(
    services: Services, owner: Owner, ids: Sequence[str], outcome: DistillationResult
) -> Receipt:
    """The outcome's receipt, with its error counted against the work and what is left listed."""
    if outcome.error is None:
        return outcome.receipt
    reason = f"Stored, and left for flush(). {reason_for(outcome.error)}"
    try:
        record_fault(services, owner, outcome.window, reason)
        with services.store.rows(owner) as ledger:
            ids = [item.id for item in work.pending(ledger, set(ids))]
    except StoreError as error:
        reason += f" This could not be noted in the ledger. {error}"
    known = {entry.id for entry in outcome.receipt.pending}
    left = [ReceiptEntry(id=id, reason=reason) for id in ids if id not in known]
    failed = left or [ReceiptEntry(id=outcome.window[0], reason=reason)]
    return outcome.receipt + Receipt(failed=failed, pending=left)


def reason_for(error: Exception) -> str:
    if isinstance(error, MemoristError):
        return str(error)
    cause = encodable(str(error)).replace("\0", " ")[:300]
    return f"Distillation failed with {type(error).__name__}: {cause}. flush() tries it again."
