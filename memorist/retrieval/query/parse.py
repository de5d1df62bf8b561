"""Reading a question: its words, and the people, times and side of the chat that it asks about."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from functools import reduce
from typing import Literal

from pydantic import BaseModel

from memorist.retrieval.facets import possible_names
from memorist.retrieval.query.cues import EMAIL, Name, read_kinds, read_names, read_senders
from memorist.text.dates import Period, asks_when, find_periods, southern
from memorist.text.english import STOP_WORDS
from memorist.text.split import is_wide
from memorist.text.terms import ideographs, phrases, terms

Role = Literal["user", "assistant"]

# Of a very long query, this much is read for names, dates and phrases. All its words count.
_CLOSELY_READ_CHARS = 2_000
_NAMED_CHARS = 400
_MOST_PERIODS = 8
_ASSISTANT_SAID = re.compile(
    r"\b(?:you|the assistant)(?:'ve|'d| had| have)?(?: \w+ly| once| just| also)? "
    r"(?:told|said|mentioned|recommended|suggested|gave|given|wrote|written|provided|listed"
    r"|explained|advised|proposed|shared|described|made|created|came up|showed|sent|drafted)\b"
    r"|\bdid (?:you|the assistant) (?!know|remember|forget|notice|hear)\w"
    r"|\byour (?:\w+ )?(?:advice|suggestions?|recommendations?|answer|reply|explanation|list)\b"
    r"|\bour (?:previous|last|earlier) (?:chat|conversation|discussion)\b"
    r"|[你您].{0,4}(?:说过|说的|說過|提到|推荐[的过了]|建议[的过了]|告诉过)"
    r"|(?:あなた|君)が|(?:教えて|勧めて|すすめて)くれた"
)
_FIRST_PERSON = re.compile(r"\b(?:i|my|mine|myself|the user)\b|我|私|僕|俺")
_LOOKS_BACK = re.compile(
    r"\b(?:did|was|were|had|have|has|happened|said|told|earlier|so far)\b|\wed\b|[了过過た]"
)
_OPENS_AS_QUESTION = re.compile(
    r"\W*(?:(?:wh(?:at|ere|en|o|y|ich)|how)(?:['’]s| (?:(?:many|much|long|old|often|time) )?"
    r"(?:is|are|was|were|am|do|does|did|have|has|can|should|will|would))"
    r"|(?:do|did|am|can|could|should) (?:i|you|we)|(?:is|are|was|does|did) (?:my|our|there)"
    r"|(?:tell|remind) me (?:wh(?:at|ere|en|o|y|ich)|how))\b[^:!]*$",
    re.IGNORECASE,
)
_ABOUT_ASKING = re.compile(
    r"\b(?:ask(?:ed|ing|s)?|questions?|[ie]nquir\w+|wonder(?:ed|ing)|want(?:ed)? to know about)\b"
    r"|问过|问了|问的|問過|提问|質問|聞いた|尋ね"
)
# These put a question; they are not about an earlier one.
_ASKING_NOW = re.compile(
    r"\b(?:(?:can|may|could) i|let me|(?:want|like) to) ask\b|\b(?:quick|a|another) question[:,.]"
    r"|\b(?:i was|i'm|just) wondering\b"
)


class Days(BaseModel):
    """A period that the question names, as day ordinals."""

    first: int
    last: int
    any_year: bool
    # "What should I cook tonight?" is not a question about what was said today.
    ahead: bool


class ParsedQuery(BaseModel):
    """`text` is what to search for: the question, less the speakers that it names."""

    text: str
    terms: list[str]
    phrases: list[str]
    names: list[str]
    speakers: list[str]
    # The speakers, or the address, whose mail it asks for.
    senders: list[str] = []
    role: Role | None
    periods: list[Days]
    # The same, as meant south of the equator.
    southern_periods: list[Days]
    proper_names: list[Name]
    kinds: dict[str, float]
    asks_when: bool
    is_question: bool
    about_asking: bool


def read_question(
    text: str,
    today: date,
    speakers: Sequence[str],
    languages: Sequence[str],
    kinds: Sequence[str] = (),
) -> ParsedQuery:
    """`speakers` and `kinds` are those to look for. Speakers come back in the question's order."""
    opening = text[:_CLOSELY_READ_CHARS]
    folded = opening.lower().replace("’", "'")
    named = _named(opening, speakers)
    rest = reduce(_without_name, dict.fromkeys(spelling for _, spelling in named), text)
    if not terms(rest, languages):
        rest = text
    periods = find_periods(opening, today, languages)[:_MOST_PERIODS]
    # In "mail from May", May is a month.
    undated = reduce(_blanked, (period.span for period in periods), text)
    senders, topic = read_senders(undated, speakers) if EMAIL in kinds else ([], text)
    # Others' mail about the sender, or about mail, must not win by those words.
    worded = topic if senders else rest
    south = southern(opening)
    in_south = periods if south == opening else find_periods(south, today, languages)
    return ParsedQuery(
        text=rest,
        terms=list(dict.fromkeys(terms(worded, languages) + ideographs(worded))),
        phrases=list(dict.fromkeys(phrases(terms(worded[:_CLOSELY_READ_CHARS], languages)))),
        names=list(possible_names(opening)),
        speakers=[speaker for speaker, _ in named],
        senders=senders,
        role=_role(folded),
        periods=[_days(period, today, folded) for period in periods],
        southern_periods=[_days(period, today, folded) for period in in_south[:_MOST_PERIODS]],
        proper_names=read_names(opening[:_NAMED_CHARS], [period.span for period in periods]),
        kinds=read_kinds(opening, kinds),
        asks_when=asks_when(opening),
        is_question="?" in opening or "？" in opening or opens_as_question(opening),
        about_asking=_ABOUT_ASKING.search(_ASKING_NOW.sub("", folded)) is not None,
    )


def opens_as_question(sentence: str) -> bool:
    """For questions typed without their mark."""
    return _OPENS_AS_QUESTION.match(sentence) is not None


def _named(text: str, speakers: Iterable[str]) -> list[tuple[str, str]]:
    """Each speaker whom the text names, in full or by first name, and how it spells the name."""
    folded, found = text.lower(), []
    # Someone who types no capitals may mean Bill by "bill".
    careless = re.sub(r"\bI\b", "", text[1:]).islower()
    for speaker in speakers:
        full = speaker.replace("_", " ").strip()
        for name in dict.fromkeys((speaker, full, full.partition(" ")[0])):
            if len(name) < 2 or name.lower() not in folded or name.lower() in ("user", "assistant"):
                continue
            match = _whole(name).search(text) or _whole(name.title()).search(text)
            if not match and careless:
                match = _whole(name.lower()).search(text)
            if match and not _is_ordinary_word(match):
                found.append((match.start(), -len(name), speaker, match.group()))
                break
    return [(speaker, spelling) for _, _, speaker, spelling in sorted(found)]


def _blanked(text: str, span: tuple[int, int]) -> str:
    return text[: span[0]] + "|" * (span[1] - span[0]) + text[span[1] :]


def _without_name(text: str, spelling: str) -> str:
    """In a chat, a speaker's name mostly occurs in what others say to them."""
    if spelling.islower():
        return text
    return re.sub(_whole(spelling).pattern + r"(?:['’]s\b)?\s*", "", text)


def _is_ordinary_word(match: re.Match[str]) -> bool:
    """As in "Will it rain?", when there is a speaker called Will."""
    word = match.group()
    return word.lower() in STOP_WORDS and (match.start() == 0 or word.islower())


def _whole(name: str) -> re.Pattern[str]:
    if is_wide(name):
        return re.compile(re.escape(name))
    return re.compile(rf"(?<![0-9A-Za-zÀ-ӿ]){re.escape(name)}(?![0-9A-Za-zÀ-ӿ])")


def _role(folded: str) -> Role | None:
    if _ASSISTANT_SAID.search(folded):
        return "assistant"
    return "user" if _FIRST_PERSON.search(folded) else None


def _days(period: Period, today: date, folded: str) -> Days:
    return Days(
        first=period.start.toordinal(),
        last=period.end.toordinal(),
        any_year=period.yearless and not period.relative,
        ahead=period.relative and period.end >= today and not _LOOKS_BACK.search(folded),
    )
