"""With no model: the names and periods in a question, and whether a memory has them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from pydantic import BaseModel

from memorist.guards.differences import names
from memorist.text.dates import Period, find_periods
from memorist.text.english import STOP_WORDS
from memorist.text.split import is_wide
from memorist.text.terms import tokens

_READ_CHARS = 4_000
# "Hotel Sol" is not "Hotel Ribeira".
_GENERIC_WORDS = """hotel hostel restaurant cafe bar museum park street road avenue lake mount beach
airport station university school clinic hospital bank city new north south east west san santa
saint st dr doctor mr mrs ms aunt uncle mum mom dad grandma grandpa"""
_GENERIC = frozenset(_GENERIC_WORDS.split()) | STOP_WORDS
_NO_NAME = re.compile(r"(?:mon|tues|wednes|thurs|fri|satur|sun)days?|user|assistant", re.IGNORECASE)
_CAPITALISES_NOUNS = re.compile(r"\b(?:ist|ich|mein\w*|der|das|und|habe|wann|wie|welche\w*)\b")
# A home or a job, once stated, goes on holding in later periods.
_LASTING = re.compile(r"\b(?:liv(?:e|ing)|work(?:ing)?|own|study(?:ing)?|address|employer|job)\b")
_PRONOUN = re.compile(r"\b(?:he|she|they|his|her|their|him|them|it)\b", re.IGNORECASE)
_OTHER_PLACE = re.compile(r"\b(?:in|In) [A-ZÀ-Þ][a-zß-ÿ]")
_SPOKEN_OF = re.compile(r"(?<=[a-z] )(?<!Hey )(?<!Hi )(?<!Thanks )[A-ZÀ-Þ][a-zß-ÿ]+")
_CODE = re.compile(r"\b(?=[A-Z-]{0,12}\d)(?:[A-Z][A-Z\d-]{4,}|\d+[A-Z][A-Z\d]{3,}|\d{6,})\b")
_LONG_NAME = re.compile(r"\b[A-ZÀ-Þ][a-zß-ÿ]+(?: (?:d[aeio]s? )?[A-ZÀ-Þ][a-zß-ÿ]+)+")
_FORMULA = re.compile(
    r"\b(?:dear|hi|hello|regards|wishes|thank|total|amount|booking|invoice|number|date|your|the)\b",
    re.IGNORECASE,
)


class Name(BaseModel):
    text: str
    # It follows "in", "at" or the like.
    is_place: bool = False


class Anchors(BaseModel):
    names: list[Name] = []
    periods: list[Period] = []
    lasting: bool = False


@dataclass
class Witness:
    """A memory with all its fields as text. `day` is None if its time is unknown."""

    text: str
    day: date | None = None
    session: str | None = None
    has_place: bool = False

    @cached_property
    def words(self) -> set[str]:
        return set(tokens(self.text))

    @cached_property
    def marks(self) -> set[str]:
        """Reference codes and long names: two records that share one are on the same matter."""
        text = self.text[:_READ_CHARS]
        long = (name for name in _LONG_NAME.findall(text) if not _FORMULA.search(name))
        return {*_CODE.findall(text), *long}

    def has(self, name: Name) -> bool:
        parts = set(tokens(name.text))
        forms = {form for part in parts - _GENERIC or parts for form in (part, part.rstrip("s"))}
        return not self.words.isdisjoint(forms)


def read_anchors(
    question: str, today: date, languages: Sequence[str], asker: str = "", *, ahead: bool = False
) -> Anchors:
    """The asker's own name is none. Nor, unless `ahead`, is a period such as "tonight"."""
    question = question[:_READ_CHARS]
    periods = find_periods(question, today, languages)
    rest = question
    for start, end in (period.span for period in reversed(periods)):
        rest = f"{rest[:start]}then{rest[end:]}"
    return Anchors(
        names=[
            name for name in _names(rest) if "".join(tokens(name.text)) != "".join(tokens(asker))
        ],
        periods=[p for p in periods if ahead or not (p.relative and p.end >= today)],
        lasting=bool(_LASTING.search(question.lower())),
    )


def lacking(anchors: Anchors, witness: Witness, others: Sequence[Witness] = ()) -> list[Name]:
    """The names that it neither has nor can borrow from one of the others."""
    if is_wide(witness.text):
        # The name may be there, in another script.
        return []
    absent = [
        name
        for name in anchors.names
        if not witness.has(name)
        and not any(other.has(name) and _lends(other, witness, name) for other in others)
    ]
    subject = next((name for name in anchors.names if not name.is_place), None)
    if subject is None or subject in absent:
        return absent
    # It is about the right person, so a further name counts only if another stands in its place.
    asked = {word for name in anchors.names for word in tokens(name.text)}
    rivals = {word.casefold() for word in _SPOKEN_OF.findall(witness.text[:_READ_CHARS])} - asked
    return [name for name in absent if rivals or (name.is_place and witness.has_place)]


def in_period(anchors: Anchors, witness: Witness, languages: Sequence[str]) -> bool:
    """Whether it dates from a period asked about, or speaks of one."""
    if not anchors.periods:
        return True
    day = witness.day
    spans = [(day, day)] if day else []
    if day and anchors.lasting:
        spans.append((day, date.max))
    spoken = find_periods(witness.text[:_READ_CHARS], day or anchors.periods[0].end, languages)
    spans += [(p.start, p.end) for p in spoken if day or not (p.relative or p.yearless)]
    return any(_overlaps(period, *span) for period in anchors.periods for span in spans)


def _names(question: str) -> list[Name]:
    """Capitals mark no names in German, or in A Question Written Like This."""
    if not re.search(r"\b[a-z]", question) or _CAPITALISES_NOUNS.search(question.lower()):
        return []
    found = []
    for name in names(question):
        start = question.find(name)
        before, after = question[:start].rstrip(), question[start + len(name) :]
        opens = not tokens(before) or before[-1] in ".?!:¿¡"
        if opens and not after.startswith(("'s", "’s")) and not name.endswith(("'s", "’s")):
            name = name.partition(" ")[2]
        if tokens(name) and not (name.rstrip("s").isupper() or _NO_NAME.fullmatch(name)):
            placed = re.search(r"\b(?:in|at|near|around|(?:trip|flight|train) to)$", before)
            attribute = re.search(r"\b(?:the|my|our|that)$", before)
            found.append(Name(text=name, is_place=bool(placed or attribute)))
    found.sort(key=lambda name: question.find(name.text))
    return [name for name in found if not _GENERIC.issuperset(tokens(name.text))]


def _lends(other: Witness, witness: Witness, name: Name) -> bool:
    """An invoice need not repeat its booking's town, nor a turn the name in the one before."""
    same_talk = witness.session is not None and witness.session == other.session
    if not name.is_place:
        return same_talk and bool(_PRONOUN.search(witness.text))
    if witness.has_place or _OTHER_PLACE.search(witness.text[:_READ_CHARS]):
        return False
    return same_talk or bool(witness.marks & other.marks)


def _overlaps(period: Period, first: date, last: date) -> bool:
    if not period.yearless or period.relative:
        return first <= period.end and last >= period.start
    # Any year will do. As tuples, since 29 February is not a date in every year.
    start, end, low, high = (d.timetuple()[:3] for d in (period.start, period.end, first, last))
    return any(
        low <= (year + end[0] - start[0], *end[1:]) and high >= (year, *start[1:])
        for year in range(first.year - 1, first.year + 2)
    )
