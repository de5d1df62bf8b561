"""Turning the extractor's reply into candidates. Code checks quotes; the verifier judges doubts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from memorist.agents.extractor import Extraction, Fact, Known, Topic, Window
from memorist.agents.verifier import Doubt
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Note, NoteRecord, Provenance, Quote
from memorist.domain.results import ReceiptEntry
from memorist.domain.sources import Source
from memorist.domain.times import read_time
from memorist.guards.differences import new_details
from memorist.guards.quotes import find_quotes, nearest_sentences
from memorist.services import Services
from memorist.text.own_words import quoted_share
from memorist.writes.notes.candidates import make_candidate

# Below this cosine, a note says something that its quotes hardly touch.
LEAST_LIKENESS = 0.25
_TOPIC_FIELDS: dict[str, Any] = {"kind": "topic", "type": "working_summary"}


@dataclass
class Grounded:
    """What became of one reply."""

    candidates: list[NoteRecord] = field(default_factory=list)
    """In the order they were said."""
    doubtful: list[str] = field(default_factory=list)
    """The ids of those that stand only if the verifier says so."""
    refused: list[ReceiptEntry] = field(default_factory=list)


def ground_extraction(
    extraction: Extraction,
    window: Window,
    sources: Mapping[str, Source],
    author: Mapping[str, Any],
    owner: Owner,
    services: Services,
) -> Grounded:
    """Make a candidate of each fact and topic that has a true quote from the right speaker."""
    shown, result = [sources[message.source_id] for message in window.messages], Grounded()
    seen = Provenance(notes=[(note.id, note.version) for note in window.known])
    items: list[Fact | Topic] = [*extraction.facts, *extraction.topics]
    for item in sorted(items, key=lambda item: max(item.messages)):
        text, cited = item.text.strip(), [shown[n - 1] for n in sorted(set(item.messages))]
        if isinstance(item, Fact):
            # A note in the message's own words is its own quote.
            quotes = find_quotes(item.quotes, cited) or find_quotes([text], cited)
        else:
            quotes = nearest_sentences(text, cited)
        if reason := _refusal(item, quotes, window, sources):
            result.refused.append(ReceiptEntry(id=cited[-1].id, reason=f"{reason}: {text!r}"))
            continue
        fields, used = _TOPIC_FIELDS, list[Known]()
        if isinstance(item, Fact):
            # A weak model cites every message; recall would then lead to all of them.
            cited = [source for source in cited if any(q.source_id == source.id for q in quotes)]
            numbers = [n for n in sorted(set(item.uses)) if 1 <= n <= len(window.known)]
            fields, used = _fact_fields(item), [window.known[n - 1] for n in numbers]
            fields["expires_at"] = _expiry(item, cited)
        record = make_candidate(
            text, cited, quotes, shown, owner, services.languages, **fields, **author
        )
        record.trail += seen
        record.uses = [(note.id, note.version) for note in used]
        result.candidates.append(record)
        if _raises_doubt(text, record, used, window, sources, services):
            result.doubtful.append(record.note.id)
    return result


def note_doubt(record: NoteRecord) -> Doubt:
    """The verifier's question about a doubtful candidate."""
    note, quotes = record.note, [quote.text for quote in record.note.quotes]
    return Doubt(kind="taste" if note.kind == "taste" else "note", text=note.text, quotes=quotes)


def _refusal(
    item: Fact | Topic, quotes: Sequence[Quote], window: Window, sources: Mapping[str, Source]
) -> str | None:
    if not any(map(window.is_wanted, item.messages)):
        return "distilled before"
    if not quotes or not item.text.strip():
        return "ungrounded (no quote stands in the messages it cites)"
    if item.text.rstrip().endswith(("?", "？")):
        return "ungrounded (it only asks)"
    by_assistant = all(sources[quote.source_id].role == "assistant" for quote in quotes)
    if by_assistant and isinstance(item, Fact) and _names("user", _subject(item)):
        return "ungrounded (only the assistant said it of the user)"
    return None


def _raises_doubt(
    text: str,
    record: NoteRecord,
    used: Sequence[Known],
    window: Window,
    sources: Mapping[str, Source],
    services: Services,
) -> bool:
    note = record.note
    shown = [f"{known.day} {known.text}" for known in window.known]
    shown += (
        f"{one.day} {sources[one.source_id].time:%A %B} {one.author} {one.text}"
        for one in window.messages
    )
    # "The user" is capitalised in some languages, and no message says it.
    skip = 2 if note.kind == "topic" or _names("user", note.subject or "") else 0
    if new_details(text, shown, skip=skip):
        return True
    if _is_another_voice(record, sources):
        return True
    said = " ".join(quote.text for quote in note.quotes)
    own, *grounds = services.vectors([text, said, *(f"{said} {known.text}" for known in used)])
    return bool(max(own @ vector for vector in grounds) < LEAST_LIKENESS)


def _is_another_voice(record: NoteRecord, sources: Mapping[str, Source]) -> bool:
    """Whether its quotes are all questions, quotations, or someone else's words on its subject."""
    subject, quotes = _subject(record.note), record.note.quotes
    if record.note.kind == "topic":
        # A summary may tell of questions and of the assistant's replies.
        roles = {sources[quote.source_id].role or "user" for quote in quotes}
        return _names("user", subject) and "user" not in roles
    authors = {source.author for source in sources.values()} | {"user"}
    is_a_speaker = any(_names(author, subject) for author in authors)

    def is_first_hand(quote: Quote) -> bool:
        source = sources[quote.source_id]
        if quote.text.endswith(("?", "？")) or quoted_share(quote.text, source.content) == 1:
            return False
        is_own = _names(source.author, subject) or _names(source.role or "user", subject)
        return is_own or not (is_a_speaker or source.role == "assistant")

    return not any(map(is_first_hand, quotes))


def _subject(item: Fact | Note) -> str:
    """Without a subject, its opening may still say that it is about the user."""
    return item.subject or item.text[: len("The user")]


def _names(author: str, subject: str) -> bool:
    return subject.strip().casefold().removeprefix("the ") == author.casefold()


def _expiry(fact: Fact, cited: Sequence[Source]) -> datetime | None:
    """The end that the extractor gave. One that is unreadable, or already past, hides nothing."""
    said = max(source.time for source in cited)
    with suppress(InvalidInputError):
        end = read_time(fact.expires_at, said.tzinfo or UTC, "expires_at", end_of_day=True)
        return end if end > said else None
    return None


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
