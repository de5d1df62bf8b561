"""Setting a fresh extraction beside the notes that were made from the same messages."""

from collections.abc import Collection, Mapping, Sequence
from typing import cast

from memorist.domain.notes import Note, NoteRecord, Provenance, Relation
from memorist.domain.results import NoteChange
from memorist.domain.times import NEVER, from_micros, now
from memorist.guards.differences import is_small_edit, same_slot
from memorist.stores.ledger import pins
from memorist.stores.ledger.notes import note_versions
from memorist.writes.notes.corrections import overlaps
from memorist.writes.notes.draft import Draft, DraftView
from memorist.writes.notes.supersede import successor

REDISTILLED, DROPPED = "redistilled", "dropped"
_EXTRACTED = {"type", "subject", "attribute", "keywords", "entities", "importance", "profile"}
_EXTRACTED |= {"situations", "text", "source_ids", "quotes", "at", "period", "model", "prompt_hash"}
_EXTRACTED |= {"expires_at"}


class Comparison:
    """The stored notes of one window, whose text is given by source id.

    A note belongs to the window that holds its first version's last quote.
    """

    def __init__(self, draft_view: DraftView, window: Mapping[str, str]) -> None:
        self._draft_view, self._window = draft_view, window
        cache, ledger = draft_view.view.cache, draft_view.view.ledger
        units = (cache.source_unit.get(id, -1) for id in window)
        ids = {cache.ids[note] for unit in units for note in cache.citing.get(unit, ())}
        self._versions = {
            id: versions
            for id, versions in note_versions(ledger, ids).items()
            if not versions[-1].note.merged_into and self._holds(versions[0].note)
        }
        pinned = (id for id, is_pinned in pins.load(ledger).items() if is_pinned)
        units_now = (cache.resolve(id, NEVER - 1) for id in pinned)
        self._pinned = {cache.ids[unit] for unit in units_now if unit is not None}

    def take(self, candidates: Sequence[NoteRecord]) -> list[NoteRecord]:
        """Draft the candidates that stand for a stored note as its version, and return the rest."""
        draft, rest = self._draft_view.draft, list(candidates)
        draft.compared = [
            NoteChange(action="kept", before=versions[-1].note, reason=self._protection(id))
            for id, versions in self._versions.items()
        ]
        unmatched = dict(self._versions)
        for is_match in (_same_words, _same_slot, _same_passage):
            for new in list(rest):
                fits = [id for id, versions in unmatched.items() if is_match(new, versions)]
                # One passage may hold several facts, and then tells none of them apart.
                if is_match is _same_passage and fits:
                    rivals = [one for one in rest if is_match(one, unmatched[fits[0]])]
                    fits = fits if len(fits) == len(rivals) == 1 else []
                if fits:
                    rest.remove(new)
                    self._revise(unmatched.pop(fits[0]), new)
        draft.unmatched = [id for id in unmatched if not self._protection(id)]
        return rest

    def _holds(self, note: Note) -> bool:
        cache = self._draft_view.view.cache
        last = max(note.quotes, key=lambda q: cache.source_unit.get(q.source_id, -1), default=None)
        return last is not None and last.text in self._window.get(last.source_id, "")

    def _protection(self, id: str) -> str:
        """Why a note must stay as it is; empty if it need not."""
        first, last = self._versions[id][0].note, self._versions[id][-1].note
        if last.corrected or id in self._pinned:
            return "corrected" if last.corrected else "pinned"
        is_elsewhere = not set(last.source_ids) <= {*first.source_ids, *self._window}
        return "also said elsewhere" if is_elsewhere else ""

    def _revise(self, versions: Sequence[NoteRecord], new: NoteRecord) -> None:
        old = versions[-1]
        # What the router made of an extraction, such as a new total, stands while that does.
        extracted = [r for r in versions if r.note.version == 1 or r.note.change == REDISTILLED]
        is_same = _same_words(new, [old, extracted[-1]])
        if self._protection(old.note.id) or (is_same and not old.note.dropped):
            return
        fields = {name: getattr(new.note, name) for name in _EXTRACTED}
        fields |= {"dropped": False, "tags": [], "context": None}
        fields |= {} if new.note.text == old.note.text else {"values": []}
        revised = old.revised(REDISTILLED, new.note.effective_at, now(), new.trail, **fields)
        revised.uses = [used for used in new.uses if used[0] != old.note.id]
        revised.wordings = new.wordings
        self._draft_view.write(revised)


def drop_unmatched(draft_view: DraftView, spared: Collection[str]) -> None:
    """Draft the end of the current notes that nothing stands for. What they replaced holds again.

    `spared` are notes that took in a repeat, and sources whose reading is unfinished.
    """
    records = map(draft_view.record, draft_view.draft.unmatched)
    for record in sorted(records, key=lambda record: record.note.stated_at, reverse=True):
        note = record.note
        is_spared = any(id in spared for id in (note.id, *note.source_ids))
        if note.dropped or is_spared or successor(draft_view, note.id):
            continue
        draft_view.write(
            record.revised(DROPPED, note.effective_at, now(), Provenance(), dropped=True)
        )
        for edge in draft_view.edges(note.id):
            fields = {
                "reason": "a note was dropped",
                "effective_at": from_micros(edge.effective_at),
            }
            relation = cast(Relation, edge.relation)
            draft_view.link(
                edge.from_id, edge.to_id, relation, Provenance(), removed=True, **fields
            )


def list_changes(draft: Draft) -> list[NoteChange]:
    """Say what the draft makes of each compared note, and which notes it adds."""
    latest, changes = {record.note.id: record.note for record in draft.notes}, []
    for compared in draft.compared:
        before = compared.before
        assert before
        after = latest.get(before.id, before)
        if before.dropped:
            changes += [] if after.dropped else [NoteChange(action="added", after=after)]
        elif after.dropped:
            changes.append(NoteChange(action="dropped", before=before))
        elif all(getattr(before, n) == getattr(after, n) for n in ("text", "category", "values")):
            changes.append(compared.model_copy(update={"after": after}))
        else:
            changes.append(NoteChange(action="changed", before=before, after=after))
    added = (NoteChange(action="added", after=latest[entry.id]) for entry in draft.receipt.added)
    return [*changes, *added]


def _same_words(new: NoteRecord, versions: Sequence[NoteRecord]) -> bool:
    return any(not set(new.wordings).isdisjoint(record.wordings) for record in versions)


def _same_slot(new: NoteRecord, versions: Sequence[NoteRecord]) -> bool:
    """Whether it reads the same attribute, or nearly the same words, out of the same passage."""
    notes = (new.note, versions[0].note)
    slots = [f"{note.subject} {note.attribute}" if note.attribute else "" for note in notes]
    is_like = same_slot(*slots) or is_small_edit(*(note.text for note in notes))
    return is_like and _same_passage(new, versions)


def _same_passage(new: NoteRecord, versions: Sequence[NoteRecord]) -> bool:
    first = versions[0].note
    return new.note.kind == first.kind and any(overlaps(q, first.quotes) for q in new.note.quotes)
