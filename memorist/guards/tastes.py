"""Checking a taste against what the user did, and an item note against the catalogue."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from memorist.text.terms import terms

_FOR = (
    r"lik(?:es?|ed|ing)|lov(?:es?|ed)|enjoy(?:s|ed)?|prefer(?:s|red|ence)?|favou?r(?:s|ed|ites?)?"
    r"|appreciates?|values?|fan|fond|keen|interest(?:ed)?|drawn|buys|bought|watch(?:es|ed)|reads"
    r"|uses|needs|wants|listens|plays|chooses|highly"
)
_AGAINST = (
    r"dislik(?:es?|ed|ing)|hat(?:es?|ed)|avoid(?:s|ed)?|rejects?|disappointed|dissatisfied"
    r"|unhappy|uninterested|bored|poorly"
)
_LEANING = re.compile(rf"\b(?:({_FOR})|({_AGAINST}))\b", re.IGNORECASE)
_DENIAL = re.compile(r"\b(?:not|no|never|rarely|less)\b|n['’]t\b", re.IGNORECASE)
_TURN = re.compile(
    rf"[;.]\s|\b(?:but|while|whereas|although|though|yet)\b|\band (?=(?:{_AGAINST}|{_FOR})\b)"
    r"|(?:\band|,) (?=(?:does )?not\b|doesn)|\b(over|rather than|more than)\b",
    re.IGNORECASE,
)
# They say what sort of thing an item is, which its entry often leaves unsaid.
_GENERIC = (
    "user item product thing kind type genre style theme themed movie film show series book novel "
    "story title music song album game supplies element especially particularly really often "
    "strongly generally tends seems rated rating"
)
_ENOUGH_WORDS = 0.5
_OF_A_PERSON = re.compile(r"\b(?:[Tt]he user|User\b|I (?:am|have|like|love)\b)")


@dataclass(frozen=True)
class Ungrounded:
    reason: str


class Deed(NamedTuple):
    """One interaction: all that is known of its item, and how it was liked, from -1 to 1."""

    item: str
    liking: float


def ground_taste(
    text: str, deeds: Sequence[Deed], languages: Sequence[str]
) -> list[int] | Ungrounded:
    """The places of the deeds that show the taste, or why they do not.

    Each clause needs items that fit its words and were received as it says, and more of them than
    fit as well and were received otherwise.
    """
    generic, support = set(terms(_GENERIC, languages)), set[int]()
    known = [set(terms(deed.item, languages)) for deed in deeds]
    for clause, sign in _clauses(text):
        words = set(terms(_DENIAL.sub(" ", _LEANING.sub(" ", clause)), languages)) - generic
        if not sign:
            return Ungrounded("it states no liking or dislike")
        fits = [words & item for item in known]
        agreeing = [n for n, deed in enumerate(deeds) if fits[n] and deed.liking * sign > 0]
        opposing = [n for n, deed in enumerate(deeds) if fits[n] and deed.liking * sign < 0]
        shown = set[str]().union(*(fits[n] for n in agreeing))
        if opposing and _outweigh([fits[n] for n in opposing], [fits[n] for n in agreeing]):
            return Ungrounded("the user's ratings do not bear it out")
        if not shown or len(shown) < _ENOUGH_WORDS * len(words):
            return Ungrounded("the items do not show it")
        # An item that fits less than another of the same words only shares a word with it.
        support.update(n for n in agreeing if not any(fits[n] < fits[m] for m in agreeing))
    return sorted(support) or Ungrounded("it states nothing")


def describes(text: str, entry: str, languages: Sequence[str]) -> bool:
    """Whether most of an item note's words are its entry's, and it speaks of no person's taste."""
    words = set(terms(text, languages)) - set(terms(_GENERIC, languages))
    found = words & set(terms(entry, languages))
    return (
        bool(found) and len(found) >= _ENOUGH_WORDS * len(words) and not _OF_A_PERSON.search(text)
    )


def _clauses(text: str) -> list[tuple[str, int]]:
    """Each with 1 for a liking, -1 for a dislike, else 0. "But not X" goes by the one before."""
    parts, found = _TURN.split(text), []
    verb = 0
    for clause, comparison in zip(parts[::2], [None, *parts[1::2]], strict=True):
        leanings = list(_LEANING.finditer(clause))
        if leanings:
            verb = -1 if any(leaning[2] for leaning in leanings) else 1
        # Preferring one thing over another says nothing against the other.
        if clause.strip(" ,.") and not comparison:
            found.append((clause, -verb if _DENIAL.search(clause) else verb))
    return found


def _outweigh(opposing: Sequence[set[str]], agreeing: Sequence[set[str]]) -> bool:
    """Whether a word of the claim fits only items that oppose it, or its best fits mostly do."""
    if set[str]().union(*opposing) - set[str]().union(*agreeing):
        return True
    best = max(map(len, (*opposing, *agreeing)))
    against, backing = (sum(len(fit) == best for fit in fits) for fits in (opposing, agreeing))
    return against >= backing
