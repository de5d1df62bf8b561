"""Finding the messages whose names and numbers no note has kept, for a second reading."""

import re
from collections.abc import Sequence

from memorist.agents.extractor import Window
from memorist.domain.notes import NoteRecord
from memorist.domain.text import sentences
from memorist.retrieval.differences import names
from memorist.retrieval.terms import terms

_PINNED_DATE = re.compile(r" \[\d{4}[-\d to]*\]")
_NUMBER = re.compile(r"\w*\d\w*")
# A task for the assistant, like a question, tells little of the one who sets it.
_REQUEST = re.compile(
    r"(please|write|tell|translate|give|show|explain|describe|make|create|list|find|help|fix"
    r"|summari[sz]e|compare|suggest|recommend)\b|.*[?？]$",
    re.IGNORECASE,
)
_LEAST_TERMS = 2
_LEAD_IN_CHARS = 160


def second_reading(
    window: Window, candidates: Sequence[NoteRecord], languages: Sequence[str]
) -> Window | None:
    """The missed messages, each after the end of the one before it; None if there are none."""
    kept = "\n".join(record.note.text for record in candidates)
    known = set(terms("\n".join([kept, *(shown.author for shown in window.messages)]), languages))
    missed = [
        index
        for index, shown in enumerate(window.messages)
        if index >= window.context
        and shown.author != "assistant"
        and any(_is_missed(sentence, known, languages) for sentence in sentences(shown.text))
    ]
    if not missed:
        return None
    rows = sorted({row for index in missed for row in (index - 1, index) if row >= 0})
    messages = [window.messages[row].model_copy() for row in rows]
    for row, shown in zip(rows, messages, strict=True):
        if row not in missed and len(shown.text) > _LEAD_IN_CHARS:
            shown.text = "…" + shown.text[-_LEAD_IN_CHARS:]
    return Window(messages=messages, missed=[rows.index(index) + 1 for index in missed])


def _is_missed(sentence: str, known: set[str], languages: Sequence[str]) -> bool:
    said = _PINNED_DATE.sub("", sentence).strip()
    if _REQUEST.match(said) or len(terms(said, languages)) < _LEAST_TERMS:
        return False
    # A first word is capitalised, name or not; a name after a comma at the end is a greeting.
    named = [
        n for n in names(said) if not re.search(f"^{re.escape(n)}|, {re.escape(n)}\\W*$", said)
    ]
    details = set(terms(" ".join([*named, *_NUMBER.findall(said)]), languages))
    return bool(details) and details.isdisjoint(known)
