"""The remember graph's reading of interactions: first their items, then what they show of taste."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from memorist.agents.extractor import Extraction, Fact, Shown, Window
from memorist.domain.checks import Owner
from memorist.domain.items import Interaction, Item, liking
from memorist.domain.notes import NoteRecord, Quote
from memorist.domain.results import ReceiptEntry
from memorist.domain.sources import Source
from memorist.guards.differences import label_fault, new_details
from memorist.guards.quotes import find_quotes
from memorist.services import Services
from memorist.stores.ledger import items as stored
from memorist.stores.ledger.ledger import Ledger
from memorist.text.split import passages
from memorist.workflows.remember.state import source_ids
from memorist.workflows.remember.windows import SourceSpan
from memorist.writes.notes import candidates
from memorist.writes.notes.grounding import LEAST_LIKENESS, Grounded
from memorist.writes.notes.queue import item_note_id

_VERBS = ((0.9, "loved"), (0.1, "liked"), (-0.1, "was indifferent to"), (-1.0, "disliked"))
_ACTION_CHARS = 40
_ENTRY_TOKENS, _OPENING_TOKENS = 160, 50
_TITLE_CHARS, _KEYWORD_CHARS, _LONGEST_TEXT = 200, 60, 400
MOST_TAGS, _MOST_KEYWORDS = 8, 5


class ItemNote(BaseModel):
    """`text` is empty if the model wrote nothing that the entry supports."""

    text: str = ""
    keywords: list[str] = []
    model: str | None = None
    prompt_hash: str | None = None


@dataclass
class Observed:
    """An interaction in a window, or one piece of a long one."""

    source: Source
    words: str
    item: Item
    # None while the item has a description that the present model has not read.
    note: ItemNote | None
    liking: float
    verb: str


def observed(
    ledger: Ledger, spans: Sequence[SourceSpan], sources: Mapping[str, Source], services: Services
) -> list[Observed]:
    interactions = {id: Interaction.of(sources[id]) or Interaction("") for id in source_ids(spans)}
    ids = {interaction.item_id for interaction in interactions.values()}
    items = stored.stored_items(ledger.connection, ids)
    cached = stored.item_notes(ledger.connection, ids)
    notes = {id: ItemNote.model_validate_json(note) for id, note in cached.items()}
    found = []
    for span in spans:
        source, interaction = sources[span["source_id"]], interactions[span["source_id"]]
        # With no title, the item was cut out along with a forgotten note.
        if interaction.item_id in items and source.title:
            item, note = items[interaction.item_id][0], notes.get(interaction.item_id)
            if not (note and note.model == services.chats["extractor"].name):
                note = None if item.description.strip() else ItemNote()
        else:
            item, note = Item(id=interaction.item_id, title=source.title or ""), ItemNote()
        words = source.content[max(span["start"], len(source.title or "")) : span["end"]].strip()
        liked = liking(interaction.action, interaction.rating, services.settings.top_rating)
        found.append(Observed(source, words, item, note, liked, _verb(interaction, liked)))
    return found


def unread_items(window: Sequence[Observed]) -> Window | None:
    firsts = {seen.item.id: seen for seen in reversed(window) if seen.note is None}
    unread = {seen.source.id: seen.item for seen in window if firsts.get(seen.item.id) is seen}
    return entries_window(unread) if unread else None


def keep_item_notes(
    window: Sequence[Observed],
    shown: Window,
    reply: Extraction,
    author: Mapping[str, Any],
    services: Services,
) -> None:
    """Put them in the window, and in the cache for every later user."""
    by_source = {seen.source.id: seen.item for seen in window}
    items = [by_source[message.source_id] for message in shown.messages]
    notes = read_item_notes(reply, items, author, services)
    with services.store.database.write() as connection:
        for item, note in zip(items, notes, strict=True):
            stored.set_item_notes(connection, item, note.model_dump_json())
    made = {item.id: note for item, note in zip(items, notes, strict=True)}
    for seen in window:
        seen.note = seen.note or made.get(seen.item.id)


def interactions_window(window: Sequence[Observed]) -> Window:
    def shown(seen: Observed) -> Shown:
        text = entry(seen.item, _summary(seen))
        return Shown(source_id=seen.source.id, author=seen.verb, text=text, words=seen.words)

    return Window(messages=list(map(shown, window)), about="interactions")


def notes_from(
    window: Sequence[Observed],
    reply: Extraction,
    author: Mapping[str, Any],
    owner: Owner,
    services: Services,
) -> Grounded:
    """Make a note on each item that has a description, and the notes on the user."""
    described = (seen for seen in window if seen.source.title and seen.item.description.strip())
    result = Grounded([_item_note(seen, owner, services) for seen in described])
    shown = [seen.source for seen in window]
    for fact in reply.facts:
        text, cited = " ".join(fact.text.split()), [window[n - 1] for n in sorted({*fact.messages})]
        # What the user's own words say is a fact; what only their interactions show is a taste.
        written = [one.source.model_copy(update={"title": None}) for one in cited if one.words]
        own_words = find_quotes([*fact.quotes, text], written)
        quotes = own_words or [_title(one.source) for one in cited if one.source.title]
        if not (text and quotes):
            reason = f"ungrounded (nothing that it cites can be quoted): {text!r}"
            result.refused.append(ReceiptEntry(id=cited[-1].source.id, reason=reason))
            continue
        fields = {
            "kind": "fact" if own_words else "taste",
            "type": "preference",
            "subject": "user",
            "attribute": fact.attribute.strip() or None,
            "keywords": sound_keywords(fact.keywords, [text, *_texts(window)]),
            **author,
        }
        sources = [source for source in shown if any(q.source_id == source.id for q in quotes)]
        record = candidates.make_candidate(
            text, sources, quotes, shown, owner, services.languages, **fields
        )
        result.candidates.append(record)
        if (
            new_details(text, _texts(window), skip=2)
            or not (own_words or _is_borne_out(fact, cited))
            or not _resembles(text, _texts(cited)[1:], services)
        ):
            result.doubtful.append(record.note.id)
    return result


def _is_borne_out(fact: Fact, cited: Sequence[Observed]) -> bool:
    """Whether most of the items that a taste cites were received as it says."""
    if fact.likes is None:
        return False
    agreeing = sum(seen.liking > 0 if fact.likes else seen.liking < 0 for seen in cited)
    return 2 * agreeing > len(cited)


def _resembles(text: str, entries: Sequence[str], services: Services) -> bool:
    own, *others = services.vectors([text, *entries])
    return bool(max(own @ other for other in others) >= LEAST_LIKENESS)


def _item_note(seen: Observed, owner: Owner, services: Services) -> NoteRecord:
    source, note = seen.source, seen.note or ItemNote()
    tags = seen.item.tags[:MOST_TAGS]
    text = f'Item "{source.title}": {_summary(seen)}'
    fields = {"kind": "item", "tags": tags, "importance": 0.3, **note.model_dump(exclude={"text"})}
    record = candidates.make_candidate(
        text, [source], [_title(source)], [source], owner, services.languages, **fields
    )
    record.note.id = item_note_id(source)
    return record


def _summary(seen: Observed) -> str:
    return (seen.note and seen.note.text) or opening(seen.item.description)


def _texts(window: Sequence[Observed]) -> list[str]:
    return ["The user", *(f"{seen.item.text}\n{seen.words}" for seen in window)]


def _title(source: Source) -> Quote:
    return Quote(source_id=source.id, text=source.title or "")


def _verb(interaction: Interaction, liked: float) -> str:
    """In words, since a small model misreads a rating's scale."""
    if interaction.rating is not None:
        return next(verb for least, verb in _VERBS if liked >= least)
    # The action is the caller's text, and stands outside quotation marks.
    action = "".join(
        c if c.isalpha() else " " for c in (interaction.action or "")[:_ACTION_CHARS]
    ).split()
    done = "disliked" if liked < 0 else "chose"
    return f"{done} ({' '.join(action)})" if action else done


def entries_window(items: Mapping[str, Item]) -> Window:
    """`items` are by the id of an interaction with each, which the model is not shown."""
    entries = [
        Shown(source_id=id, text=entry(item, item.description, _ENTRY_TOKENS))
        for id, item in items.items()
    ]
    return Window(messages=entries, about="items")


def entry(item: Item, description: str, tokens: int = _OPENING_TOKENS) -> str:
    tags = f"[{', '.join(item.tags[:MOST_TAGS])}]" if item.tags else ""
    parts = (item.title[:_TITLE_CHARS], tags, opening(description, tokens))
    return " ".join(filter(None, parts))


def opening(text: str, tokens: int = _OPENING_TOKENS) -> str:
    pieces = passages(" ".join(text.split()), tokens) if text.strip() else [""]
    return pieces[0].strip() + ("…" if len(pieces) > 1 else "")


def read_item_notes(
    reply: Extraction, items: Sequence[Item], author: Mapping[str, object], services: Services
) -> list[ItemNote]:
    """Return a note for each item. A doubtful one is left empty, and its entry stands in."""
    numbers = [fact.messages[0] for fact in reply.facts]
    # A weak model gives every note the same number.
    if len(numbers) == len(items) and len(set(numbers)) < len(items):
        numbers = list(range(1, len(items) + 1))
    written = dict(zip(numbers, reply.facts, strict=True))
    notes = []
    for number, item in enumerate(items, 1):
        note, fact = ItemNote.model_validate(author), written.get(number)
        if fact and _is_sound(text := " ".join(fact.text.split()), item, services):
            note.text, note.keywords = text, sound_keywords(fact.keywords, [item.text])
        notes.append(note)
    return notes


def sound_keywords(given: Sequence[str], texts: list[str]) -> list[str]:
    keywords = filter(None, dict.fromkeys(" ".join(keyword.split()) for keyword in given))
    short = (keyword for keyword in keywords if len(keyword) <= _KEYWORD_CHARS)
    return [word for word in short if not label_fault(word, texts)][:_MOST_KEYWORDS]


def _is_sound(text: str, item: Item, services: Services) -> bool:
    return (
        0 < len(text) <= _LONGEST_TEXT
        and not label_fault(text, [item.text])
        and _resembles(text, [item.text], services)
    )
