"""Versions that code writes in place of erased or echoing ones, from the sources that stay."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from memorist.domain.checks import Owner
from memorist.domain.erasure import cut_text
from memorist.domain.notes import NoteRecord, Provenance, Quote
from memorist.writes.erasure.derived import (
    LIST_FIELDS,
    ReadSources,
    Taint,
    VersionKey,
    cited_by,
    spelt_value,
)
from memorist.writes.notes.candidates import make_verbatim_note
from memorist.writes.notes.corrections import CORRECTED, make_correction

QUOTED = "quoted"
_FROM_THE_TEXT = ("text", "context", *LIST_FIELDS, "at", "period", "change", "model", "prompt_hash")


class Salvage:
    """What is left of each note once a taint is taken out of it.

    The notes in `held` keep their place even if every version goes, as long as any of their
    passages stays: otherwise an outdated value would count as current, or a pin would be lost.
    """

    def __init__(
        self,
        taint: Taint,
        held: Collection[str],
        read_sources: ReadSources,
        owner: Owner,
        languages: Sequence[str],
    ) -> None:
        self._taint, self._owner, self._languages = taint, owner, languages
        self.changed = dict.fromkeys([*taint.first, *(id for id, _ in taint.echoes)]).keys()
        """The ids of the notes that lose versions or words."""
        records = [record for id in self.changed for record in taint.versions[id]]
        replaced = {id for record in records for id in record.replaced_sources}
        edited = taint.target.rests.keys() - taint.target.cuts.keys()
        self._sources = read_sources((cited_by(records) | replaced) - edited)
        # The new number of each correction that is made again.
        self._moved: dict[VersionKey, VersionKey] = {}
        self.kept = {id: self._without_echoes(taint.clean(id)) for id in taint.versions}
        """Each note's versions that stay, under their old numbers."""
        self.made = {id: self._replacements(id, id in held) for id in taint.first}
        """The versions that follow those, in place of erased ones."""
        for id, kept in self.kept.items():
            self.kept[id] = [self._with_references(record) for record in kept]

    def left(self) -> dict[str, list[NoteRecord]]:
        """Return all the versions of each note that has any."""
        found = {id: kept + self.made.get(id, []) for id, kept in self.kept.items()}
        return {id: records for id, records in found.items() if records}

    def find_lost_sources(self) -> dict[str, str]:
        """Return the sources to distil again, each with the note that it used to support.

        A quotation only holds a place, so its sources are among them.
        """
        taint, lost = self._taint, dict[str, str]()
        for id in self.changed:
            if id in taint.target.note_ids:
                continue
            held = [r for r in self.kept[id] if not taint.falls_back((id, r.note.version))]
            held += [record for record in self.made.get(id, ()) if record.note.corrected]
            lost |= dict.fromkeys(sorted(cited_by(taint.versions[id]) - cited_by(held)), id)
        return lost

    def trail(self, trail: Provenance) -> Provenance:
        """Return a trail that names nothing erased, and still leads to all that its author saw.

        A version that goes or loses words gives way to its own inputs, for a later forget.
        """
        taint, target = self._taint, self._taint.target
        if not taint.saw(trail):
            return trail
        behind, seen, frontier = set(trail.indirect), set(trail.notes), list(trail.notes)
        while frontier:
            key = frontier.pop()
            if taint.exists(key) and (taint.goes(key) or key in taint.echoes):
                record = taint.record(key)
                behind.update(record.note.source_ids, record.trail.sources, record.trail.indirect)
                before = [(key[0], key[1] - 1)] if key[1] > 1 else []
                inputs = {*record.trail.notes, *record.uses, *before} - seen
                seen |= inputs
                frontier += inputs

        def staying(ids: Iterable[str]) -> list[str]:
            return [id for id in ids if id in target.rests or id not in target.sources]

        return Provenance(
            sources=staying(trail.sources),
            notes=sorted(key for key in seen if not taint.goes(key)),
            indirect=staying(sorted(behind - set(trail.sources))),
        )

    def _with_references(self, record: NoteRecord) -> NoteRecord:
        taint = self._taint
        if (record.note.id, record.note.version) not in taint.exposed:
            return record
        # A used version that goes has left its text in an earlier one, or in a correction.
        erased = [key for key in record.uses if taint.goes(key) and taint.exists(key)]
        worded = {key: (key[0], taint.record(key).text_version) for key in erased}
        uses = [worded.get(key, key) for key in record.uses]
        changes = {"trail": self.trail(record.trail), "uses": [self._moved.get(k, k) for k in uses]}
        return record.model_copy(update=changes)

    def _without_echoes(self, records: Sequence[NoteRecord]) -> list[NoteRecord]:
        kept: list[NoteRecord] = []
        for record in records:
            key = record.note.id, record.note.version
            if not (echoes := self._taint.echoes.get(key)):
                kept.append(record)
            elif self._taint.falls_back(key):
                kept.append(self._fall_back(record, echoes))
            else:
                kept.append(_without_labels(record, echoes, kept[-1]))
        return kept

    def _fall_back(self, record: NoteRecord, echoes: set[str]) -> NoteRecord:
        """The same version with its quotes as its text, and no label but a harmless slot."""
        old, quoted = record.note, self._quoted(record, record.note.quotes)
        fields: dict[str, Any] = {name: getattr(quoted.note, name) for name in _FROM_THE_TEXT}
        fields |= {name: None for name in ("subject", "attribute") if getattr(old, name) in echoes}
        fields["values"] = [value for value in old.values if spelt_value(value) not in echoes]
        # So that the same statement, distilled again, is known for a repeat.
        wordings = [] if old.text in echoes else record.wordings
        changes = {
            "note": old.model_copy(update=fields),
            "trail": record.trail + Provenance(notes=record.uses),
            "uses": [],
            "labelled": "",
            "wordings": list(dict.fromkeys(wordings + quoted.wordings)),
        }
        return record.model_copy(update=changes)

    def _replacements(self, id: str, is_held: bool) -> list[NoteRecord]:
        """Corrections are made again, after a quotation if no version stays."""
        if id in self._taint.target.note_ids:
            return []
        kept, erased = self.kept[id], self._taint.tainted(id)
        corrections = [record for record in erased if record.note.change == CORRECTED]
        made = list(kept)
        if not kept and (is_held or corrections):
            made += self._quotation(erased)
        for record in corrections:
            if source := self._sources.get(record.note.source_ids[0]):
                before = made[-1] if made else None
                again = make_correction(id, before, source, self._owner, self._languages)
                replaced = [old for old in record.replaced_sources if old in self._sources]
                again.replaced_sources = list(dict.fromkeys(again.replaced_sources + replaced))
                again.note.stated_at = min(again.note.stated_at, record.note.stated_at)
                again.note.recorded_at = record.note.recorded_at
                again.note.profile, again.note.category = record.note.profile, record.note.category
                self._moved[id, record.note.version] = id, again.note.version
                made.append(again)
        return made[len(kept) :]

    def _quotation(self, erased: Sequence[NoteRecord]) -> list[NoteRecord]:
        """Quote the note's first statement that stays whole, or else what is left of one."""
        earlier: list[Quote] = []
        partial: list[NoteRecord] = []
        for record in erased:
            if record.note.corrected:
                break
            quotes = [quote for quote in record.note.quotes if quote not in earlier]
            earlier += quotes
            left = list(filter(None, map(self._remainder, quotes)))
            if left and left == quotes:
                return [self._quoted(record, left)]
            # An assistant's question says nothing once the answer to it is gone.
            if any(self._sources[quote.source_id].role != "assistant" for quote in left):
                partial = partial or [self._quoted(record, left)]
        return partial

    def _remainder(self, quote: Quote) -> Quote | None:
        source, cuts = self._sources.get(quote.source_id), self._taint.target.cuts
        if source is None:
            return None
        if quote.text in source.content:
            return quote
        text = cut_text(quote.text, cuts.get(source.id, ()))
        stays = re.search(r"\w", text) and text in source.content
        return Quote(source_id=source.id, text=text) if stays else None

    def _quoted(self, record: NoteRecord, quotes: list[Quote]) -> NoteRecord:
        """A first version of the note that says just what those passages do."""
        ids = list(dict.fromkeys(quote.source_id for quote in quotes))
        latest = max((self._sources[id] for id in ids), key=lambda source: source.time)
        words = {"title": None, "ocr": None, "text": " ".join(q.text.strip() for q in quotes)}
        quoted = make_verbatim_note(latest.model_copy(update=words), self._owner, self._languages)
        note, old = quoted.note, record.note
        note.id, note.kind, note.type, note.profile = old.id, old.kind, old.type, old.profile
        note.source_ids, note.quotes, note.change = ids, quotes, QUOTED
        note.category = old.category
        note.expires_at = old.expires_at
        quoted.trail = Provenance(sources=ids)
        return quoted


def _without_labels(record: NoteRecord, echoes: set[str], before: NoteRecord) -> NoteRecord:
    """The same version, with the labels that it had `before` in place of those that echo."""
    note, fields = record.note, {}
    for name in ("subject", "attribute", "context"):
        if getattr(note, name) in echoes:
            fields[name] = getattr(before.note, name)
    for name in LIST_FIELDS:
        if not echoes.isdisjoint(getattr(note, name)):
            fields[name] = getattr(before.note, name)
    values = [value for value in note.values if spelt_value(value) not in echoes]
    labelled = record.labelled if values == note.values else ""
    note = note.model_copy(update=fields | {"values": values})
    return record.model_copy(update={"note": note, "labelled": labelled})
