"""Turning the extractor's reply, or a stated fact, into notes that their sources support."""

from collections.abc import Mapping, Sequence
from datetime import datetime, time
from typing import Any

from memorist.agents.extractor import Extraction, Fact, Topic, Window
from memorist.domain.checks import Owner, digest
from memorist.domain.notes import NOTE_PREFIX, OBSERVED_KINDS, Note, NoteRecord, Provenance, Quote
from memorist.domain.results import ReceiptEntry
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.guards.differences import names, wording
from memorist.guards.grounding import Ungrounded, ground
from memorist.services import Services
from memorist.text.dates import find_periods
from memorist.text.dates.annotate import with_dates


def make_verbatim_note(source: Source, owner: Owner, languages: Sequence[str]) -> NoteRecord:
    """Make a note that says just what a source says."""
    quote = Quote(source_id=source.id, text=source.content)
    return make_candidate(source.content.strip(), [source], [quote], [source], owner, languages)


def ground_extraction(
    extraction: Extraction,
    window: Window,
    sources: Mapping[str, Source],
    author: Mapping[str, Any],
    owner: Owner,
    services: Services,
) -> tuple[list[NoteRecord], list[ReceiptEntry]]:
    """Make notes of the extractor's reply, in the order they were said.

    Returns those that their sources support, and why each other one was refused.
    """
    shown = [sources[message.source_id] for message in window.messages]
    candidates, refused = [], []
    items: list[Fact | Topic] = [*extraction.facts, *extraction.topics]
    for item in sorted(items, key=lambda item: max(item.messages)):
        text, cited = item.text.strip(), [shown[n - 1] for n in sorted(set(item.messages))]
        fields = _fact_fields(item) if isinstance(item, Fact) else _TOPIC_FIELDS
        if not any(map(window.is_wanted, item.messages)):
            refused.append(ReceiptEntry(id=cited[-1].id, reason=f"distilled before: {text!r}"))
            continue
        if text.endswith(("?", "？")):
            refused.append(
                ReceiptEntry(id=cited[-1].id, reason=f"ungrounded (it only asks): {text!r}")
            )
            continue
        verdict = ground(
            text,
            fields.get("subject"),
            cited,
            services.vectors,
            services.languages,
            topic=not isinstance(item, Fact),
            around=shown,
        )
        if isinstance(verdict, Ungrounded):
            reason = f"ungrounded ({verdict.reason}): {text!r}"
            refused.append(ReceiptEntry(id=cited[-1].id, reason=reason))
            continue
        if isinstance(item, Fact):
            # A weak model cites every message; recall would then lead to all of them.
            cited = [s for s in cited if any(q.source_id == s.id for q in verdict.quotes)]
        candidates.append(
            make_candidate(
                text, cited, verdict.quotes, shown, owner, services.languages, **fields, **author
            )
        )
    return candidates, refused


def dump_candidates(records: Sequence[NoteRecord], services: Services) -> list[dict[str, Any]]:
    """Dump the extractor's notes for graph state, less their labels if those are switched off."""
    labels: dict[str, Any] = {"keywords": [], "tags": [], "entities": []}
    if "atomic_fields" in services.settings.ablations:
        records = [r.model_copy(update={"note": r.note.model_copy(update=labels)}) for r in records]
    return [record.model_dump(mode="json") for record in records]


_TOPIC_FIELDS: dict[str, Any] = {"kind": "topic", "type": "working_summary"}


def _fact_fields(fact: Fact) -> dict[str, Any]:
    return {
        "type": fact.type,
        "subject": fact.subject.strip() or None,
        "attribute": fact.attribute.strip() or None,
        "keywords": list(dict.fromkeys(filter(None, map(str.strip, fact.keywords)))),
        "importance": fact.importance / 5,
        "profile": fact.profile,
        "situations": list(dict.fromkeys(filter(None, map(str.strip, fact.situations)))),
    }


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
        spoken_of = find_periods(text, stated_at.date(), languages)
    if not spoken_of and fields.get("type") == "episodic":
        days = {source.id: source.time.date() for source in cited}
        spoken_of = [p for q in quotes for p in find_periods(q.text, days[q.source_id], languages)]
    at = datetime.combine(spoken_of[0].start, time.min, stated_at.tzinfo) if spoken_of else None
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
        **fields,
    )
    trail = Provenance(sources=list(dict.fromkeys(source.id for source in shown)))
    return NoteRecord(note=note, trail=trail, wordings=[wording(text)])
