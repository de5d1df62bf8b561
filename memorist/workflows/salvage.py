"""Versions that code writes in place of erased ones, from the words of surviving sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memorist.domain.checks import Owner
from memorist.domain.notes import NoteRecord, Quote, Trail
from memorist.domain.sources import Source
from memorist.workflows.candidates import stated
from memorist.workflows.corrections import CORRECTED, corrected


@dataclass
class Salvage:
    """`sources` are those that may still be quoted."""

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
                again = corrected(record.note.id, before, source, self.owner, self.languages)
                replaced = [id for id in record.replaced_sources if id in self.sources]
                again.replaced_sources = list(dict.fromkeys(again.replaced_sources + replaced))
                again.note.stated_at = min(again.note.stated_at, record.note.stated_at)
                again.note.recorded_at = record.note.recorded_at
                made.append(again)
        return made[len(kept) :]

    def _quotation(self, erased: Sequence[NoteRecord]) -> list[NoteRecord]:
        """Made of the first statement of the note whose passages all survive."""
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
        record = stated(latest.model_copy(update=words), self.owner, self.languages)
        note = record.note
        note.id, note.kind, note.type = erased.note.id, erased.note.kind, erased.note.type
        note.source_ids, note.quotes, note.change = ids, quotes, "quoted"
        record.trail = Trail(sources=ids)
        return record
