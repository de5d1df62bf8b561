"""What the extractor makes of catalogue text. It saw no user's words, so all users share it."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from memorist.agents.extractor import Extraction, Shown, Window
from memorist.domain.items import Item
from memorist.domain.text import passages
from memorist.retrieval.taste_grounding import describes
from memorist.workflows.wording_guards import label_fault

_ENTRY_TOKENS, _OPENING_TOKENS = 160, 50
_TITLE_CHARS, _KEYWORD_CHARS, _LONGEST_TEXT = 200, 60, 400
MOST_TAGS, _MOST_KEYWORDS = 8, 5


class ItemNote(BaseModel):
    """`text` is empty if the model wrote nothing that the entry supports."""

    text: str = ""
    keywords: list[str] = []
    model: str | None = None
    prompt_hash: str | None = None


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
    reply: Extraction, items: Sequence[Item], author: Mapping[str, object], languages: Sequence[str]
) -> list[ItemNote]:
    """One for each item, with only what passes the guards."""
    numbers = [fact.messages[0] for fact in reply.facts]
    # A weak model gives every note the same number.
    if len(numbers) == len(items) and len(set(numbers)) < len(items):
        numbers = list(range(1, len(items) + 1))
    written = dict(zip(numbers, reply.facts, strict=True))
    notes = []
    for number, item in enumerate(items, 1):
        note, fact = ItemNote.model_validate(author), written.get(number)
        if fact and _is_sound(text := " ".join(fact.text.split()), item, languages):
            note.text, note.keywords = text, sound_keywords(fact.keywords, [item.text], languages)
        notes.append(note)
    return notes


def sound_keywords(
    given: Sequence[str], texts: Sequence[str], languages: Sequence[str]
) -> list[str]:
    keywords = filter(None, dict.fromkeys(" ".join(keyword.split()) for keyword in given))
    short = (keyword for keyword in keywords if len(keyword) <= _KEYWORD_CHARS)
    return [word for word in short if not label_fault(word, texts, languages)][:_MOST_KEYWORDS]


def _is_sound(text: str, item: Item, languages: Sequence[str]) -> bool:
    return (
        len(text) <= _LONGEST_TEXT
        and describes(text, item.text, languages)
        and not label_fault(text, [item.text], languages)
    )
