"""Running the remember graph on pending work, so that no fault and no finished window is lost."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from memorist.domain.checks import Owner, encodable
from memorist.domain.errors import MemoristError, StoreError
from memorist.domain.results import Receipt, ReceiptEntry, Usage
from memorist.domain.settings import AGENT_NAMES
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.workflows.common.builder import Graph


@dataclass
class DistillationResult:
    """`error` is what ended the run early; `window` is what it was working on then."""

    receipt: Receipt = field(default_factory=Receipt)
    model_is_down: bool = False
    error: Exception | None = None
    window: list[str] = field(default_factory=list)


def distil(
    graph: Graph, owner: Owner, ids: Sequence[str], step: Callable[[bool], None] | None = None
) -> DistillationResult:
    """The caller holds the owner's turn. `step` is told before each node if it is an agent."""
    outcome = DistillationResult()
    state: dict[str, Any] = {}
    try:
        for task in graph.stream({**owner._asdict(), "resume": list(ids)}, stream_mode="tasks"):
            if "result" in task:
                update = task["result"] or {}
                state.update(update)
                outcome.model_is_down |= (update.get("fault") or {}).get("kind") == "outage"
            elif step:
                step(task["name"] in AGENT_NAMES)
    except Exception as error:
        outcome.error = error
        window = [piece[0] for piece in state.get("window", [])] + state.get("relinking", [])
        outcome.window = window or list(ids)
    outcome.receipt = Receipt(**state.get("receipt", {}) | {"usage": state.get("usage") or Usage()})
    return outcome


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
