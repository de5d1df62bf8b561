"""Making a user's notes again with today's prompts."""

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.results import Receipt, Redistillation
from memorist.services import Services
from memorist.workflows.common.builder import Graph


def redistil(
    services: Services, remember: Graph, owner: Owner, session_id: object, dry_run: object
) -> Redistillation:
    """Run the remember graph on stored messages, and report what becomes of their notes."""
    given = {"redistil": True, "session_id": session_id}
    given["dry_run"] = checks.read_flag(dry_run, "dry_run")
    with services.store.user_lock(owner):
        result = remember.invoke(given | owner._asdict())
    receipt = Receipt(**result["receipt"])
    return Redistillation(
        changes=result["changes"],
        superseded=receipt.superseded,
        skipped=receipt.skipped,
        failed=receipt.failed,
        usage=receipt.usage,
    )
