"""The remember graph's steps when it reads stored messages again, with today's prompts."""

from collections.abc import Sequence

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.domain.notes import NoteRecord
from memorist.domain.sources import MESSAGE
from memorist.domain.times import NEVER
from memorist.services import Services
from memorist.stores.ledger.sources import sources_until
from memorist.workflows.remember.state import RememberState, source_ids
from memorist.writes.notes.draft import DraftView
from memorist.writes.notes.redistil import REDISTILLED, Comparison, drop_unmatched


def messages_to_redistil(state: RememberState, services: Services) -> list[str]:
    """Return the ids of the session's messages, or with no session of all the user's."""
    if any(state.get(name) is not None for name in ("messages", "facts", "records", "resume")):
        raise InvalidInputError("redistil reads what is stored. Give it nothing else to remember.")
    if "extractor" not in services.chats:
        raise InvalidInputError("redistil needs a model. Pass model, or set MEMORIST_MODEL.")
    session = checks.read_optional_id(state.get("session_id"), "session_id", services.settings)
    with services.store.rows(services.owner(state)) as ledger:
        ids = [one.id for one in sources_until(ledger, NEVER, session) if one.kind == MESSAGE]
    if not ids:
        where = "" if session is None else f" in the session {session!r}"
        raise NotFoundError(f"This user has no messages{where}. `sources()` lists what there is.")
    return ids


def compare(
    state: RememberState, draft_view: DraftView, candidates: Sequence[NoteRecord]
) -> list[NoteRecord]:
    """Match the candidates with the window's stored notes, and return those that are new."""
    sources = draft_view.view.ledger.sources(source_ids(state["window"]))
    texts = {
        span["source_id"]: sources[span["source_id"]].content[span["start"] : span["end"]]
        for span in state["window"]
    }
    return Comparison(draft_view, texts).take(candidates)


def settle(state: RememberState, draft_view: DraftView) -> list[str]:
    """Drop the notes that were not made again, and return the reworded ones, to be linked."""
    draft, so_far = draft_view.draft, state["receipt"]
    spared = {entry["id"] for entry in (*so_far["merged"], *so_far["pending"])}
    drop_unmatched(draft_view, spared | {entry.id for entry in draft.receipt.merged})
    return [record.note.id for record in draft.notes if record.note.change == REDISTILLED]
