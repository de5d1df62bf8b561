"""What differs between two statements, judged from their words and never from their vectors."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby

from memorist.domain.checks import digest
from memorist.guards.claims import grammar, meanings
from memorist.guards.claims.order import frames, reordered
from memorist.guards.claims.replacing import likely_replaces, may_replace
from memorist.guards.claims.subjects import (
    CHANGES,
    LIGHT,
    NOW,
    changes_in,
    opposed,
    same_subject,
    subject_of,
)
from memorist.guards.claims.words import DETAILS, Word, keys_of, missing, of_kind, read, senses
from memorist.text.split import CJK, sentences

__all__ = [
    "conflicts",
    "differs_materially",
    "keeps_details",
    "likely_replaces",
    "may_replace",
    "names",
    "same_slot",
    "same_words",
    "wording",
]

Slot = tuple[str | None, str | None]

# Case is meaning in "5 mW" and in a code such as "x7Kq".
_CASED = re.compile(r"((?<=\d )(?:[a-z][A-Z][a-z]?|[KMGT]b(?:ps)?)\b|\b(?=\w*\d)[A-Za-z\d]+\b)")
_CODE = re.compile(r"\b[A-Za-z]+\d[A-Za-z\d]*|(?<![\w.+-])[\w.+-]+@[\w.-]*\w")
_WIDE_GAP = re.compile(f"(?<=[{CJK}]) | (?=[{CJK}])")
_EMPTY = senses(meanings.EMPTY_WORDS)
_HEDGES = senses(meanings.HEDGES)
_PAST = {"is": "was", "am": "was", "are": "were", "has": "had", "have": "had", "can": "could"}
_SLOT_FILLERS = senses(["current", "present"])
_SHARE_REWORDED = 0.25


def wording(text: str) -> str:
    """A digest of the text that ignores only case, spacing and closing punctuation."""
    spaced = " ".join(unicodedata.normalize("NFC", text).split())
    pieces = _CASED.split(_WIDE_GAP.sub("", spaced).rstrip(" .!。！…"))
    return digest(
        "".join(
            piece if index % 2 and not piece.isupper() else piece.lower()
            for index, piece in enumerate(pieces)
        )
    )


def names(text: str) -> list[str]:
    """Capitalised names, each once and in order. Scripts without capitals give none."""
    words = read(text)
    found = []
    numbered = groupby(enumerate(words), lambda at: (_is_name(words, at[0]), at[1].clause))
    for (is_name, _), run in numbered:
        if is_name:
            places = [place for place, _ in run]
            end = places[-1] + 1 + _is_numbered(words, places[-1])
            parts = [word.text for word in words[places[0] : end]]
            whole = re.search(r"[-'’.& ]{1,3}".join(map(re.escape, parts)), text)
            found += [whole.group()] if whole else parts
    return list(dict.fromkeys(found))


def _is_numbered(words: Sequence[Word], index: int) -> bool:
    """Whether a number belongs to this name, as in "Room 101" but not "gave Tom 5 apples"."""
    name = words[index]
    after = [word for word in words[index + 1 : index + 3] if word.clause == name.clause]
    counts = len(after) == 2 and after[1].is_lexical and not name.maybe_name
    return bool(after) and after[0].text.isdecimal() and not counts


def _is_name(words: Sequence[Word], index: int) -> bool:
    word = words[index]
    if not word.maybe_name:
        return word.kind == "name"
    ordinary = word.folded.endswith(("ing", "ly")) and len(word.text) > 5
    return not ordinary and word.key not in LIGHT | CHANGES and word.folded not in grammar.YES


def same_words(a: str, b: str, languages: Sequence[str]) -> bool:
    """Whether only articles, fillers and punctuation differ. Tense and plurals count."""
    spoken = _spoken(a, languages)
    return bool(spoken) and spoken == _spoken(b, languages) and _marks(a) == _marks(b)


def _spoken(text: str, languages: Sequence[str]) -> list[str]:
    words = read(text, languages)
    return [
        word.folded if word.kind not in ("number", "unit") else word.text
        for word, following in zip(words, [*words[1:], None], strict=False)
        if not (
            word.kind == "function"
            and word.folded in ("a", "an", "the", "really", "currently")
            and following is not None
            and following.clause == word.clause
            and following.folded not in ("few", "little")
        )
    ]


def _marks(text: str) -> list[str]:
    """What reading drops and may yet matter: a question mark, and the spelling of codes."""
    pieces = (piece.strip(".") for piece in re.findall(r"[?？]|[\w@/*.-]+", text))
    return [piece for piece in pieces if re.search(r"[?？\d_@/*.]", piece)]


def differs_materially(a: str, b: str, languages: Sequence[str]) -> bool:
    """Whether keeping only one of the two would lose something that no rewording explains.

    That is a number, sign, unit, date or name that only one has, a plain addition, or a conflict.
    """
    first, second = read(a, languages), read(b, languages)
    ours, theirs = _own_words(first, second), _own_words(second, first)
    return bool(
        _details([*ours, *theirs])
        or bool(ours) != bool(theirs)
        or bool(changes_in(first) - NOW) != bool(changes_in(second) - NOW)
        or conflicts(a, b, languages)
    )


def _own_words(words: Sequence[Word], others: Sequence[Word]) -> list[Word]:
    """What one text says and the other does not."""
    lacking = missing([word for word in words if word.is_lexical], others)
    return [word for word in lacking if word.kind != "content" or word.key not in _EMPTY]


def conflicts(a: str, b: str, languages: Sequence[str]) -> bool:
    """Whether they disagree, so that they cannot be merged. Added detail is no conflict."""
    if wording(a) == wording(b):
        return False
    first, second = read(a, languages), read(b, languages)
    only_first, only_second = missing(first, second), missing(second, first)
    return (
        any(of_kind(only_first, kind) and of_kind(only_second, kind) for kind in DETAILS)
        or len(of_kind(first, "negation")) != len(of_kind(second, "negation"))
        or _negated(first, second) != _negated(second, first)
        or opposed(first, second)
        or _other_tense(first, second)
        or _other_code(a, b)
        or not same_subject(first, second)
        or reordered(first, second)
        or _substituted(first, second)
    )


def _details(words: Sequence[Word]) -> list[Word]:
    return [word for word in words if word.kind in DETAILS]


def _other_tense(first: Sequence[Word], second: Sequence[Word]) -> bool:
    """ "is" against "was", "lives" against "lived", or a fact against a wish."""
    hedged = [
        any(w.key in _HEDGES and w.kind != "date" for w in words) for words in (first, second)
    ]
    ours, theirs = ({word.folded for word in words} for words in (first, second))
    return hedged[0] != hedged[1] or any(
        _PAST.get(word, word.removesuffix("s").removesuffix("e") + "ed") in b - a
        for a, b in ((ours, theirs), (theirs, ours))
        for word in a - b
        if word in _PAST or word.endswith("s")
        if not b & {"is", "are"}
    )


def _other_code(a: str, b: str) -> bool:
    """Whether each has a code or an address that the other lacks."""
    ours, theirs = (
        {code.lower() if code.isupper() else code for code in _CODE.findall(text)}
        for text in (a, b)
    )
    return bool(ours - theirs and theirs - ours)


def _negated(words: Sequence[Word], others: Sequence[Word]) -> set[str]:
    """Of the words that both texts have, those in a clause with a negation."""
    clauses = {word.clause for word in of_kind(words, "negation")}
    shared = keys_of(others)
    return {w.key for w in words if w.is_lexical and w.clause in clauses and w.key in shared}


def _substituted(first: Sequence[Word], second: Sequence[Word]) -> bool:
    """Whether each has a weighty word that the other lacks, in an otherwise shared frame."""
    ours, theirs = _own_words(first, second), _own_words(second, first)
    if not ours or not theirs:
        return False
    # Without capitals a name looks like any other word.
    caseless = any(word.text.upper() == word.folded for word in of_kind(ours, "content"))
    subject = subject_of(first)
    unrelated = subject is not None and not keys_of(subject.predicate) - keys_of(ours) - _EMPTY
    return caseless or unrelated or bool(frames(first, ours) & frames(second, theirs))


def keeps_details(merged: str, originals: Sequence[str], languages: Sequence[str]) -> bool:
    """Whether a merged text has every detail of its originals, and no detail of its own."""
    whole = read(merged, languages)
    parts = [read(original, languages) for original in originals]
    known = [word for part in parts for word in part]
    if not whole or missing([*_details(whole), *of_kind(whole, "negation")], known):
        return False
    lexical = [word for word in whole if word.is_lexical]
    if 2 * len(missing(lexical, known)) > len(lexical):
        return False
    for part in parts:
        lost = _own_words(part, whole)
        # A word may give way to another, but not simply go.
        reworded = min(
            len(_own_words(whole, part)), int(_SHARE_REWORDED * len(of_kind(part, "content")))
        )
        if (
            missing([*_details(part), *of_kind(part, "negation")], whole)
            or len(lost) > reworded
            or opposed(part, whole)
        ):
            return False
    return len(sentences(merged)) > 1 or not all(reordered(part, whole) for part in parts)


def same_slot(a: Slot, b: Slot, languages: Sequence[str]) -> bool:
    """Whether two (subject, attribute) pairs name one property of one thing."""
    subjects = [_label(slot[0], languages) for slot in (a, b)]
    attributes = [_label(slot[1], languages) - _SLOT_FILLERS for slot in (a, b)]
    if not all(subjects) or not all(attributes):
        return False
    # "user's flight: time" is "user: flight time".
    return subjects[0] | attributes[0] == subjects[1] | attributes[1] and bool(
        subjects[0] & subjects[1]
    )


def _label(text: str | None, languages: Sequence[str]) -> frozenset[str]:
    words = read((text or "").lower(), languages)
    # A closing letter is a label, as in "plan a".
    return frozenset(
        word.key
        for word in words
        if word.kind != "function" or (word is words[-1] and word.key != "s")
    )
