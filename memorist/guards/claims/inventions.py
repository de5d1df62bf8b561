"""Details of a note that its sources do not give: names, numbers, dates, negation, script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import date
from difflib import SequenceMatcher

from memorist.domain.sources import Source
from memorist.text.dates import Period, find_periods
from memorist.text.split import is_wide

from . import grammar, meanings
from .evidence import Sentence, clauses
from .order import frames, swapped
from .subjects import LIGHT, opposed
from .words import Word, keys_of, missing, of_kind, senses

_DENIALS = senses(meanings.DENIALS)
_STILL = senses(["longer", "anymore", "mehr"])
_ENDED = re.compile(rf"\b(?:{meanings.ENDED})\b")
_NO_LONGER = re.compile(rf"\b(?:{meanings.NO_LONGER})\b")
_NEXT_STATEMENT = re.compile(r" (?:and|for|to|und|nach|für|y|para|por) ")
_WISH = re.compile(r"\b(?:(?:would|d) (?:love|like)|wants?|hopes?|wanted) to\b")
_NOT_YET_BUT_WISHED = re.compile(
    rf"\b(?:ve never|have never|haven't) .* but i (?:ve always |really )?{_WISH.pattern}"
)
_MOST_RIVALS = 20
_VAGUE_NUMBERS = grammar.listed("one first second 一")


def script_of(words: Sequence[Word]) -> str | None:
    """The script of most of the words that are not names."""
    scripts = Counter(
        "CJK" if is_wide(word.text) else unicodedata.name(word.text[0], "").partition(" ")[0]
        for word in of_kind(words, "content", "function", "negation")
        if word.text[0].isalpha()
    )
    return scripts.most_common(1)[0][0] if scripts else None


def unknown_names(names: Sequence[Word], known: Sequence[Word]) -> list[Word]:
    """Names with no like in `known`. "Mel" vouches for "Melanie", and "Japan" for "Japanese"."""
    proper = [word for word in known if word.is_capitalised]
    initials = "".join(word.folded[0] for word in known if word.is_lexical)
    spelt_out = _spelt_out(names, known)
    return [
        name
        for name in missing(names, known)
        if name not in spelt_out
        and not any(_same_name(name.folded, word.folded) for word in proper)
        and not (name.text.isupper() and len(name.text) > 2 and name.folded in initials)
    ]


def _spelt_out(names: Sequence[Word], known: Sequence[Word]) -> list[Word]:
    """Names whose initials are a known word: "New York City" for "NYC", "JavaScript" for "JS"."""
    short = {
        word.folded
        for word in known
        if word.is_lexical and len(word.text) > 1 and (word.text.isupper() or len(word.text) == 2)
    }
    runs = (names[start : start + size] for start in range(len(names)) for size in range(1, 5))
    return [
        name
        for run in runs
        if "".join(filter(str.isupper, "".join(word.text for word in run))).lower() in short
        for name in run
    ]


def _same_name(a: str, b: str) -> bool:
    short, long = sorted((a, b), key=len)
    if len(short) >= 8 and len(long) == len(short) and SequenceMatcher(None, a, b).ratio() > 0.85:
        return True  # A typing slip that the note has put right.
    return len(short) >= 3 and long.startswith(short[:-1] if len(short) > 4 else short)


def unknown_amounts(
    claim: Sequence[Word], said: Sequence[Word], around: Sequence[Word]
) -> list[Word]:
    """Numbers and units that the note has from nowhere, or in place of the source's own."""
    unknown = []
    for kind in ("number", "unit"):
        ours = [word for word in claim if word.kind == kind and word.folded not in _VAGUE_NUMBERS]
        unused = [w for w in missing(of_kind(said, kind), claim) if w.folded not in _VAGUE_NUMBERS]
        absent = [word for word in missing(ours, said) if not _same_hour(word, claim, said)]
        if unused:
            unknown += absent
        elif kind == "number":
            unknown += missing(absent, around)
    return unknown


def _same_hour(word: Word, claim: Sequence[Word], said: Sequence[Word]) -> bool:
    """ "20:00" is "8 pm"."""
    hour, colon, minutes = word.key.partition(":")
    if "pm" not in keys_of([*claim, *said]) or len(hour) > 2 or not hour.isdecimal():
        return False
    return f"{(int(hour) + 12) % 24}{colon}{minutes}" in keys_of(said)


def stand_in(claim: Sequence[Word], said: Sequence[Word]) -> tuple[Word, Word] | None:
    """The one word of a note that is not the source's, and the word whose place it takes."""
    own = [word for word in missing(of_kind(claim, "content"), said) if word.key not in LIGHT]
    if len(own) != 1 or own[0].maybe_name or is_wide(own[0].text):
        return None
    # Verbs, which follow the subject, are reworded too freely to judge.
    places = {frame for frame in frames(claim, own) if frame[0] not in ("", "user", claim[0].key)}
    rivals = missing(of_kind(said, "content"), claim)[:_MOST_RIVALS]
    return next(((own[0], rival) for rival in rivals if places & frames(said, [rival])), None)


def unknown_date(
    period: Period, support: Sequence[Sentence], window: Sequence[Source], languages: Sequence[str]
) -> bool:
    """Whether a note's date follows neither from the messages nor from their clock."""
    stated = [
        found
        for sentence in support
        for found in find_periods(sentence.text, sentence.source.time.date(), languages)
    ]
    if any(_agree(period, found) for found in stated):
        return False
    days = {sentence.source.time.date() for sentence in support}
    if not stated and any(_holds(period, day) for day in days):
        return False
    # "for three years" gives "since 2020", and "I am 30" a year of birth.
    counts = [w.key for s in support for w in of_kind(s.words, "number") if w.key.isdecimal()]
    if period.label in {str(day.year - int(count[:4])) for day in days for count in counts}:
        return False
    # Another message may date it, unless the supporting sentences name one day themselves.
    if any(found.start == found.end for found in stated):
        return True
    return not any(
        _agree(period, found)
        for source in window
        for found in find_periods(source.content, source.time.date(), languages)
    )


def _holds(period: Period, day: date) -> bool:
    return period.start <= day <= period.end


def _agree(a: Period, b: Period) -> bool:
    if a.start <= b.end and b.start <= a.end:
        return True
    same_day = (a.start.month, a.start.day) == (b.start.month, b.start.day)
    return (a.yearless or b.yearless) and same_day and abs(a.start.year - b.start.year) <= 1


def flipped(claim: Sequence[Word], said: Sequence[Word]) -> bool:
    """Whether the note affirms what the source denies, or turns it round."""
    if swapped(claim, said):
        return True
    if "not" in keys_of(claim) & keys_of(said):
        return _denies_only(claim, said) and _denies_only(said, claim)
    return _denies_only(claim, said) or _denies_only(said, claim) or _turned(claim, said)


def _denies_only(words: Sequence[Word], others: Sequence[Word]) -> bool:
    """Whether `words` deny something that `others` state, and state it nowhere themselves."""
    if _says_it_ended(words, others) or _still_wished(words, others):
        return False
    denied, affirmed = _polarity(words)
    _, stated = _polarity(others)
    implied = keys_of(others) & _DENIALS - keys_of(words)
    for scope in denied:
        restated = not missing(scope[:1], stated) and 2 * len(missing(scope, stated)) <= len(scope)
        if restated and missing(scope[:2], affirmed):
            return not implied
    shared = [word for word in stated if not missing([word], words) and word.key not in LIGHT]
    all_denied = bool(shared) and len(missing(shared, affirmed)) == len(shared)
    return all_denied and not implied and "not" not in keys_of(others)


def _says_it_ended(denial: Sequence[Word], others: Sequence[Word]) -> bool:
    """Whether all that is denied has ended by `others`: "no longer at Acme", "I left Acme"."""
    endings = [word for clause in clauses(others) for word in _ending(clause)]
    denying = [clause for clause in clauses(denial) if of_kind(clause, "negation")]
    return bool(denying) and all(
        _NO_LONGER.search(_spaced(clause))
        and any(word.is_lexical and not missing([word], endings) for word in clause)
        for clause in denying
    )


def _still_wished(said: Sequence[Word], claim: Sequence[Word]) -> bool:
    """ "I've never been to Japan, but I'd love to go" does not deny a wish to visit Japan."""
    return bool(_NOT_YET_BUT_WISHED.search(_spaced(said)) and _WISH.search(_spaced(claim)))


def _ending(clause: Sequence[Word]) -> Sequence[Word]:
    """The words of a clause that tell of an end, without what came next."""
    text = _spaced(clause)
    if of_kind(clause, "negation") or not (ended := _ENDED.search(text)):
        return []
    following = _NEXT_STATEMENT.search(text, ended.end())
    return clause[: text.count(" ", 0, following.start()) + 1] if following else clause


def _spaced(words: Sequence[Word]) -> str:
    return " ".join(word.folded.replace(" ", "") for word in words)


def _polarity(words: Sequence[Word]) -> tuple[list[list[Word]], list[Word]]:
    """The first words in the reach of each negation, and the words outside any."""
    heads, affirmed = [], []
    for clause in clauses(words):
        reach = next((i for i, word in enumerate(clause) if word.kind == "negation"), len(clause))
        before = [word for word in clause[:reach] if word.is_lexical]
        after = [word for word in clause[reach:] if word.is_lexical and word.key not in _STILL]
        if after:
            heads.append(after[:3])
            joint = next((i for i, w in enumerate(clause) if i > reach and w.folded == "and"), None)
            before += [word for word in clause[joint:] if word.is_lexical] if joint else []
        elif reach < len(clause) and before:
            # German and Japanese put it last.
            heads.append([before.pop()])
        affirmed += before
    return heads, affirmed


def _turned(claim: Sequence[Word], said: Sequence[Word]) -> bool:
    """Whether the note is the source with one word turned into its opposite."""
    own = missing(of_kind(claim, "content"), said)
    negated = "not" in keys_of([*claim, *said])
    return len(own) == 1 and not negated and opposed(own, missing(said, claim))
