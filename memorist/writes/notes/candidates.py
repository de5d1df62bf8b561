"""Making the first version of a note."""

from collections.abc import Sequence
from datetime import datetime, time
from typing import Any

from memorist.domain.checks import Owner, digest
from memorist.domain.notes import NOTE_PREFIX, OBSERVED_KINDS, Note, NoteRecord, Provenance, Quote
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.guards.differences import names, wording
from memorist.services import Services
from memorist.text.dates.annotate import whole_periods, with_dates


def make_verbatim_note(source: Source, owner: Owner, languages: Sequence[str]) -> NoteRecord:
    """Make a note that says just what a source says."""
    quote = Quote(source_id=source.id, text=source.content)
    return make_candidate(source.content.strip(), [source], [quote], [source], owner, languages)


def dump_candidates(records: Sequence[NoteRecord], services: Services) -> list[dict[str, Any]]:
    """Dump the extractor's notes for graph state, less their labels if those are switched off."""
    labels: dict[str, Any] = {"keywords": [], "tags": [], "entities": []}
    if "atomic_fields" in services.settings.ablations:
        records = [r.model_copy(update={"note": r.note.model_copy(update=labels)}) for r in records]
    return [record.model_dump(mode="json") for record in records]


def make_candidate(
    text: str,
    cited: Sequence[Source],
    quotes: list[Quote],
    shown: Sequence[Source],
    owner: Owner,
    languages: Sequence[str],
    **fields: Any,
) -> NoteRecord:
    """Make the first version of a note. `shown` is all that its author saw, cited or not."""
    quoted = {quote.source_id for quote in quotes}
    stated_at = max(source.time for source in cited if source.id in quoted)
    source_ids = [source.id for source in cited]
    spoken_of = []
    # A title's "Yesterday" or "1984" is no date in the user's life.
    if fields.get("kind") not in OBSERVED_KINDS:
        text = with_dates(text, stated_at.date(), languages)
        spoken_of = whole_periods(text, stated_at.date(), languages)
    if not spoken_of and fields.get("type") == "episodic":
        days = {source.id: source.time.date() for source in cited}
        spoken_of = [p for q in quotes for p in whole_periods(q.text, days[q.source_id], languages)]
    at = datetime.combine(spoken_of[0].start, time.min, stated_at.tzinfo) if spoken_of else None
    ends = [fields.pop("expires_at", None), *(source.expires_at for source in cited)]
    note = Note(
        id=NOTE_PREFIX + digest(owner, fields.get("kind"), text, source_ids, size=8),
        text=text,
        entities=names(text),
        source_ids=source_ids,
        quotes=quotes,
        at=at or stated_at,
        period=spoken_of[0].label if spoken_of else None,
        stated_at=stated_at,
        effective_at=max(source.time for source in shown),
        recorded_at=now(),
        expires_at=min(filter(None, ends), default=None),
        **fields,
    )
    trail = Provenance(sources=list(dict.fromkeys(source.id for source in shown)))
    return NoteRecord(note=note, trail=trail, wordings=[wording(text)])
