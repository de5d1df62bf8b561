"""The remember graph's labelling: the app's categories and profile fields, if it has any."""

from memorist.agents.agent import Dated
from memorist.agents.labeller import Labels, Unlabelled, read_category, read_values
from memorist.domain.notes import Note
from memorist.domain.results import ReceiptEntry
from memorist.services import Services
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.remember.state import RememberState
from memorist.workflows.remember.windows import NOTES_FOR_A_CALL
from memorist.writes.notes.draft import Draft, open_draft
from memorist.writes.notes.labels import apply_labels, find_unlabelled


def next_to_label(state: RememberState, services: Services) -> Json:
    """Set the labeller some of the window's notes that lack labels for their present text."""
    settings = services.settings
    with open_draft(services, services.owner(state), state["draft"]) as draft_view:
        if draft_view.is_stale:
            return NO_TASK
        waiting = find_unlabelled(draft_view, state["link_window"], settings.labels_hash)
    notes, room = list[Note](), state["window_limit"]["chars"]
    for note in (record.note for record in waiting[:NOTES_FOR_A_CALL]):
        room -= len(note.text)
        # Labels take effect with the latest note that was shown, so days are not mixed.
        if notes and (room < 0 or note.effective_at.date() != waiting[0].note.effective_at.date()):
            break
        notes.append(note)
    if not notes:
        return NO_TASK
    task = Unlabelled(
        notes=[Dated.of(note) for note in notes],
        categories=settings.categories,
        fields=settings.profile_fields,
    )
    return set_agent_task(task) | {"shown_notes": [note.id for note in notes]}


def label(state: RememberState, services: Services) -> Json:
    """Draft the labeller's categories and values."""
    task, reply = Unlabelled.model_validate(state["task"]), Labels.model_validate(state["reply"])
    labels = {
        state["shown_notes"][one.note - 1]: (read_category(task, one), read_values(task, one))
        for one in reply.labels
    }
    with open_draft(services, services.owner(state), state["draft"]) as draft_view:
        if not draft_view.is_stale:
            apply_labels(draft_view, labels, services.settings.labels_hash, state["author"])
    return {"draft": draft_view.draft.model_dump(mode="json")}


def leave_unlabelled(state: RememberState, services: Services) -> Json:
    """The labeller's keep-state: the notes are committed as they are, with labelling pending."""
    fault, draft, ids = state["fault"], Draft.model_validate(state["draft"]), state["shown_notes"]
    assert fault
    if fault["kind"] == "outage":
        with open_draft(services, services.owner(state), state["draft"]) as draft_view:
            if not draft_view.is_stale:
                basis = services.settings.labels_hash
                ids = [r.note.id for r in find_unlabelled(draft_view, state["link_window"], basis)]
    entries = [ReceiptEntry(id=id, reason=fault["reason"]) for id in ids]
    draft.receipt.failed += entries
    draft.receipt.pending += entries
    draft.unlabelled += ids
    return {"draft": draft.model_dump(mode="json")}
