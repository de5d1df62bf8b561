"""Checking the words that a model attaches to notes: context, reasons, keywords and tags."""

import re
from collections.abc import Sequence

from memorist.guards.differences import names
from memorist.text.split import is_wide
from memorist.text.terms import terms

_NUMBER = re.compile(r"\d+")


def label_fault(label: str, texts: Sequence[str], languages: Sequence[str]) -> str | None:
    """Why it cannot describe the first text, in the light of the others; None if it can."""
    if is_wide(label) != is_wide(texts[0]) and not any(label in text for text in texts):
        return "it is in another language than the note"
    known = "\n".join(texts)
    # A sentence's first word is capitalised, name or not.
    named = [name for name in names(label) if not label.startswith(name)]
    if not set(terms(" ".join(named), languages)) <= set(terms(known, languages)):
        return "it has a name that the notes lack"
    if not set(_NUMBER.findall(label)) <= set(_NUMBER.findall(known)):
        return "it has a number that the notes lack"
    return None
