"""How two texts differ, as far as code can tell in any language. What that means is a model's."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from memorist.domain.checks import digest
from memorist.text.dates.english_words import MONTHS, WEEKDAYS
from memorist.text.english import STOP_WORDS
from memorist.text.split import CJK, is_wide, sentences
from memorist.text.terms import tokens

# Case is meaning in "5 mW" and in a code such as "x7Kq".
_CASED = re.compile(r"((?<=\d )(?:[a-z][A-Z][a-z]?|[KMGT]b(?:ps)?)\b|\b(?=\w*\d)[A-Za-z\d]+\b)")
_WIDE_GAP = re.compile(f"(?<=[{CJK}]) | (?=[{CJK}])")
_DATE = re.compile(r"(\d{4})-(\d\d)(?:-(\d\d))?(?!\d)")
_THOUSANDS = re.compile(r"(?<=\d)[,.\u202f\u00a0'](?=\d{3}(?!\d))")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)?")
_WORD = re.compile(rf"[^\W\d_{CJK}](?:[^\W{CJK}]|[-&](?=\w))*")
_PIECE = re.compile(rf"[{CJK}]|[^\W{CJK}]+|[^\w\s,，、]")
_ARTICLE = re.compile(r"\b(?:[Aa]n?|[Tt]he) (?!few\b|little\b)(?=[a-z])(?!(?:is|was|has)\b)")
_NUMBERED = re.compile(r"( \d+)\b(?![-.,:/]\d)(?: (\w+))?")
_WITHIN_A_NAME = (" ", ". ", " & ", "'", "’")
# Enough of a name to know it under another ending.
_STEM_CHARS = 4
_SMALL_EDIT = 3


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


def bare_wording(text: str) -> str:
    """Like `wording`, but it also ignores English articles."""
    return wording(_ARTICLE.sub("", text))


def same_words(first: str, second: str) -> bool:
    """Whether only case, spacing, closing punctuation and English articles differ."""
    return bare_wording(first) == bare_wording(second)


def is_small_edit(first: str, second: str) -> bool:
    """Whether a few words make the difference, as they do for a changed value or a negation."""
    ours, theirs = Counter(_pieces(first)), Counter(_pieces(second))
    most = max((ours - theirs).total(), (theirs - ours).total())
    return most <= min(_SMALL_EDIT, (ours & theirs).total() + 1)


def only_adds(fuller: str, lesser: str) -> bool:
    """Whether `fuller` goes on from all the words and signs of `lesser`.

    Words put before or among them, such as "not" or "son", could change what they say.
    """
    ours, theirs = _pieces(fuller), _pieces(lesser)
    return len(ours) > len(theirs) and ours[: len(theirs)] == theirs


def _pieces(text: str) -> list[str]:
    return _PIECE.findall(text.casefold().rstrip(".。"))


def figures(text: str) -> set[str]:
    """The numbers written in digits, in one spelling. A date gives its year, month and day."""
    plain = _DATE.sub(lambda date: " ".join(date.groups("")), unicodedata.normalize("NFKC", text))
    found = (number.replace(",", ".") for number in _FIGURE.findall(_THOUSANDS.sub("", plain)))
    return {(n.rstrip("0").rstrip(".") if "." in n else n).lstrip("0") or "0" for n in found}


def names(text: str) -> list[str]:
    """Capitalised names, each once and in order. Scripts without capitals give none."""
    found = []
    for run, following in _capitalised(text):
        if len(run) > 3 and run.lower().removesuffix("s") in (*MONTHS, *WEEKDAYS):
            continue
        # "Room 101 has the printer", but not "gave Tom 5 apples".
        number = _NUMBERED.match(following)
        is_numbered = number and (not number[2] or number[2] in STOP_WORDS)
        found.append(run + number[1] if number and is_numbered else run)
    return list(dict.fromkeys(found))


def _capitalised(text: str) -> Iterator[tuple[str, str]]:
    """Each run of capitalised words, with the start of what follows it in its sentence."""
    for sentence in sentences(text):
        spans: list[tuple[int, int]] = []
        for place, word in enumerate(_WORD.finditer(sentence)):
            if _is_name(word[0], opens_sentence=not place):
                runs_on = spans and sentence[spans[-1][1] : word.start()] in _WITHIN_A_NAME
                spans.append((spans.pop()[0] if runs_on else word.start(), word.end()))
        yield from ((sentence[start:end], sentence[end : end + 40]) for start, end in spans)


def _is_name(word: str, *, opens_sentence: bool) -> bool:
    if not word[0].isupper() or word == "I":
        return False
    folded = word.lower()
    is_ordinary = folded in STOP_WORDS or folded == "user"
    return not (opens_sentence and (is_ordinary or re.fullmatch(r"\w{3,}(ing|ly)", folded)))


def new_details(text: str, known: Iterable[str], *, skip: int = 0) -> list[str]:
    """The figures and names of `text` that none of the `known` texts has.

    Its first `skip` words are not taken for names.
    """
    shown = "\n".join(known)
    words = set(tokens(shown))
    stems = {word[:_STEM_CHARS] for word in words}
    months = {str(number) for month, number in MONTHS.items() if month in words}
    opening = set(_WORD.findall(" ".join(text.split()[:skip])))
    named = (word for run, _ in _capitalised(text) for word in run.split() if word not in opening)
    unknown = dict.fromkeys(
        w for w in named if any(len(t) > 2 and t[:_STEM_CHARS] not in stems for t in tokens(w))
    )
    return [*sorted(figures(text) - figures(shown) - months), *unknown]


def details_differ(first: str, second: str) -> bool:
    """Whether either has a figure or a name that the other lacks."""
    return bool(new_details(first, [second]) or new_details(second, [first]))


def same_slot(first: str, second: str) -> bool:
    """Whether two labels, such as "user: home" and "The user's home", have the same words."""
    ours, theirs = (set(tokens(label)) - {"the"} for label in (first, second))
    return len(ours) > 1 and ours == theirs


def label_fault(label: str, texts: Sequence[str]) -> str | None:
    """Why a keyword, context or reason cannot describe the first text; None if it can."""
    if is_wide(label) != is_wide(texts[0]) and not any(label in text for text in texts):
        return "it is in another language than the note"
    # A sentence's first word is capitalised, name or not.
    if new_details(label, texts, skip=1):
        return "it has a name or number that the notes lack"
    return None
