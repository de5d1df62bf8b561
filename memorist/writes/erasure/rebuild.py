"""Versions that code writes in place of erased ones, from the words of surviving sources."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from memorist.domain.checks import Owner
from memorist.domain.notes import Link, LinkRecord, NoteRecord, Provenance, Quote
from memorist.domain.sources import Source
from memorist.writes.erasure.derived import Versions
from memorist.writes.notes.candidates import make_verbatim_note
from memorist.writes.notes.corrections import CORRECTED, make_correction

Pair = tuple[str, str]


@dataclass
class Salvage:
    """Writes versions in place of erased ones. `sources` are those that may still be quoted."""

    sources: Mapping[str, Source]
    owner: Owner
    languages: Sequence[str]

    def versions(
        self, kept: Sequence[NoteRecord], erased: Sequence[NoteRecord], *, chained: bool
    ) -> list[NoteRecord]:
        """The versions that follow `kept`.

        Corrections are made again. A note that was corrected, or is `chained` by supersession,
        holds its place as a quotation: otherwise an outdated value would count as current.
        """
        corrections = [record for record in erased if record.note.change == CORRECTED]
        made = list(kept)
        if not kept and (chained or corrections):
            made += self._quotation(erased)
        for record in corrections:
            if source := self.sources.get(record.note.source_ids[0]):
                before = made[-1] if made else None
                again = make_correction(record.note.id, before, source, self.owner, self.languages)
                replaced = [id for id in record.replaced_sources if id in self.sources]
                again.replaced_sources = list(dict.fromkeys(again.replaced_sources + replaced))
                again.note.stated_at = min(again.note.stated_at, record.note.stated_at)
                again.note.recorded_at = record.note.recorded_at
                made.append(again)
        return made[len(kept) :]

    def _quotation(self, erased: Sequence[NoteRecord]) -> list[NoteRecord]:
        """Make a version that quotes the note's first statement whose passages all survive."""
        earlier: list[Quote] = []
        for record in erased:
            if record.note.corrected:
                break
            quotes = [quote for quote in record.note.quotes if quote not in earlier]
            if quotes and all(map(self._survives, quotes)):
                quotation = self._quoted(record, quotes)
                if not earlier:
                    # So that the same statement, distilled again, is known for a repeat.
                    quotation.wordings = list(dict.fromkeys(record.wordings + quotation.wordings))
                return [quotation]
            earlier += quotes
        return []

    def _survives(self, quote: Quote) -> bool:
        source = self.sources.get(quote.source_id)
        return source is not None and quote.text in source.content

    def _quoted(self, erased: NoteRecord, quotes: list[Quote]) -> NoteRecord:
        ids = list(dict.fromkeys(quote.source_id for quote in quotes))
        latest = max((self.sources[id] for id in ids), key=lambda source: source.time)
        words = {"title": None, "ocr": None, "text": " ".join(q.text.strip() for q in quotes)}
        record = make_verbatim_note(latest.model_copy(update=words), self.owner, self.languages)
        note = record.note
        note.id, note.kind, note.type = erased.note.id, erased.note.kind, erased.note.type
        note.source_ids, note.quotes, note.change = ids, quotes, "quoted"
        record.trail = Provenance(sources=ids)
        return record


def reconnect_chains(
    chains: Mapping[Pair, Sequence[Link]], notes: Versions
) -> dict[Pair, list[Link]]:
    """The versions of each `supersedes` link among the `notes` that are left.

    `chains` is keyed by newer and older note. A ← B ← C becomes A ← C when B is gone.
    """
    older: dict[str, list[str]] = defaultdict(list)
    for (new, old), versions in chains.items():
        if not versions[-1].removed:
            older[new].append(old)

    def behind(note_id: str) -> Iterator[str]:
        seen, frontier = {note_id}, [note_id]
        while frontier:
            for old in sorted(set(older[frontier.pop()]) - seen):
                seen.add(old)
                if old in notes:
                    yield old
                else:
                    frontier.append(old)

    kept = {pair: list(links) for pair, links in chains.items() if notes.keys() >= set(pair)}
    for (new, old), versions in chains.items():
        if new in notes and old not in notes and not versions[-1].removed:
            for oldest in behind(old):
                if oldest != new:
                    first = kept.get((new, oldest), versions)[0]
                    kept[new, oldest] = [first.model_copy(update={"to_id": oldest})]
    return kept


def strip_link(link: Link, new: Sequence[NoteRecord], old: Sequence[NoteRecord]) -> LinkRecord:
    """Copy a link without what a model wrote, or what stems from an erased version."""
    reason = "a value came between them" if link.removed else "a later value of the same attribute"
    fields = {
        "reason": reason,
        "effective_at": max(link.effective_at, _known_since(new), _known_since(old)),
        "model": None,
        "prompt_hash": None,
    }
    return LinkRecord(link=link.model_copy(update=fields))


def _known_since(versions: Sequence[NoteRecord]) -> datetime:
    return min(record.note.effective_at for record in versions)
