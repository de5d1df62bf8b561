"""Who or what "my mum", "Biscuit's vet" or "that trip" is, where a memory says so."""

import re
from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from pydantic import BaseModel

from memorist.domain.results import Hit
from memorist.domain.sources import MESSAGE, STATED_FACT
from memorist.text.dates import find_periods
from memorist.text.english import STOP_WORDS
from memorist.text.terms import terms

_READ_CHARS = 4_000
_CAPITALISED = r"[A-ZÀ-Þ][\w-]+"
_NAME = rf"(?P<name>(?:(?:Dr|Mr|Mrs|Ms|St)\.? )?{_CAPITALISED}(?: {_CAPITALISED}){{0,2}})"
_ADJECTIVE = r"(?:(?:new|old|best|little|big|older|younger|elder|dear|favou?rite) )"
_REFERENCE = re.compile(
    rf"\b(?:(?P<owner>[Mm]y|[Oo]ur|{_CAPITALISED}['’]s) (?P<noun>{_ADJECTIVE}?[a-z][a-z-]+)"
    r"|[Tt]hat (?P<event>trip|holiday|vacation|weekend|conference|wedding|concert|festival))\b"
    r"(?! (?:to |in |at )?[A-ZÀ-Þ])"
)
_SAME = (
    "mum|mom|mother|mummy|mommy|mama",
    "dad|father|daddy|papa",
    "grandma|grandmother|granny|nan",
    "grandpa|grandfather|grandad",
    "vet|veterinarian",
    "doctor|gp|physician",
    "boss|manager",
    "dog|puppy",
    "cat|kitten",
    "trip|holiday|vacation",
)


class Reference(NamedTuple):
    phrase: str
    # Empty for "that trip".
    owner: str
    noun: str


class Referent(BaseModel):
    phrase: str
    name: str
    # The hit that says so.
    hit_id: str
    is_event: bool


def references(question: str) -> list[Reference]:
    found = (
        Reference(match[0], match["owner"] or "", match["noun"] or match["event"])
        for match in _REFERENCE.finditer(question[:_READ_CHARS])
    )
    return [
        reference
        for reference in dict.fromkeys(found)
        if reference.noun not in STOP_WORDS
        and (reference.owner[-2:] not in ("'s", "’s") or terms(reference.owner, ["en"]))
    ]


def wordings(reference: Reference) -> str:
    """A query for the memory that explains it."""
    return f"{reference.phrase} {_nouns(reference.noun).replace('|', ' ')}"


def resolve(
    reference: Reference, hits: Sequence[Hit], question: str, asker: str, languages: Sequence[str]
) -> Referent | None:
    """The latest memory that names it, unless the question's other words pick out another."""
    asked = set(terms(question.replace(reference.phrase, " "), languages))
    mine = reference.owner.lower() in ("my", "our")
    named = [
        (hit, name)
        for hit in hits
        if not hit.superseded and (not mine or _is_by(hit, asker))
        if (name := _named(reference, hit.text[:_READ_CHARS], hit.at.date(), languages))
    ]
    if not named:
        return None

    def fit(pair: tuple[Hit, str]) -> tuple[int, bool, float]:
        hit = pair[0]
        shared = 0 if reference.owner else len(asked.intersection(terms(hit.text, languages)))
        return shared, hit.time_known, hit.at.timestamp()

    hit, name = max(named, key=fit)
    return Referent(phrase=reference.phrase, name=name, hit_id=hit.id, is_event=not reference.owner)


def with_names(question: str, referents: Sequence[Referent]) -> str:
    for referent in referents:
        question = question.replace(referent.phrase, referent.name)
    return question


def _named(reference: Reference, text: str, day: date, languages: Sequence[str]) -> str | None:
    for pattern in _patterns(reference):
        for match in re.finditer(pattern, text):
            words = [word for word in match["name"].split() if word.lower() not in STOP_WORDS]
            name = " ".join(words)
            is_time = find_periods(f"in {name}", day, languages) or name.endswith("day")
            if name and not is_time:
                return name
    return None


def _patterns(reference: Reference) -> list[str]:
    noun = f"(?i:{_nouns(reference.noun)})"
    if not reference.owner:
        return [rf"\b{noun} (?:to|in|at) {_NAME}", rf"\b(?i:the|our|my) {_NAME} {noun}\b"]
    owner = re.escape(reference.owner[:-2]) + "['’]s"
    if reference.owner.lower() in ("my", "our"):
        owner = "(?:my|our|the user['’]s)"
    role = rf"(?i:\b{owner} {_ADJECTIVE}?){noun}"
    joins = r"(?:['’]s name is|,? (?:is )?(?:called|named)| is(?: now)?|[,:])? \(?"
    return [
        rf"{role}{joins}{_NAME}(?![\w'’])",
        rf"{_NAME}(?: is(?: now)? |, | \(){role}(?![\w'’-])",
    ]


def _nouns(noun: str) -> str:
    return next((same for same in _SAME if noun in same.split("|")), noun)


def _is_by(hit: Hit, asker: str) -> bool:
    """In someone else's email or message, "my mum" is theirs."""
    speaker = (hit.speaker or "").casefold()
    if hit.layer == "note" or asker.casefold() in (speaker, speaker.partition(" ")[0]):
        return True
    own_kind = hit.kind in (MESSAGE, STATED_FACT, "note", "document", "photo", "video")
    return speaker == "user" or (not speaker and own_kind)
