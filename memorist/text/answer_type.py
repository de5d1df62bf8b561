"""What sort of answer a question wants: a list, a place, an amount, the latest or the first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from memorist.text.dates import find_periods
from memorist.text.terms import terms

# The words for each sort of record, and the kinds that it may be stored under.
_RECORDS = {
    "photo(?:graph)?s|pictures|pics|images|照片|图片": ("photo", "image", "picture"),
    "videos|clips|视频": ("video",),
    "e-?mails|mails|邮件": ("email", "mail"),
    "documents|pdfs|文档": ("document",),
    "messages|消息": ("message",),
    "records|files|ids|记录": (),
}
_RECORD = re.compile("|".join(rf"(?<![a-z])(?:{words})(?![a-z])" for words in _RECORDS))
_ASKING = (
    r"(?:(?:please|can you|could you|help me) )*"
    r"(?:which|what|list|show|find|give|get|recall|retrieve|return|all|every|any)\b"
)
_FILLER = r"(?:me|us|all|of|the|my|our|are|were|every|any)"
# "Which beach photos…" asks for photos; "Which city are the photos from?" does not.
_WORD = (
    r"(?!(?:is|are|was|were|do|does|did|in|on|at|for|from|to|with|the|i|about|of|who|what)\b)\S+"
)
_WANTS_RECORDS = re.compile(
    rf"^\W*(?:{_ASKING} (?:{_FILLER} )*(?:{_WORD} ){{0,2}}?|(?:my |our )?)"
    rf"(?P<records>(?:{_RECORD.pattern})(?:(?:,| and| or| of the) (?:{_RECORD.pattern}))*)"
    rf"|(?:哪些|所有的?|哪几[张封个条])(?P<wide>{_RECORD.pattern})"
)
_COUNTS = re.compile(rf"\bhow many (?:\w+ )?(?P<records>{_RECORD.pattern})")
# "Which videos does Rui watch?" is about videos in the world, not those in the archive.
_IN_THE_WORLD = re.compile(
    r" (?:do|does|did|should|will|would) (?!.*\b(?:take|shoot|film|record|capture|send|receive|get"
    r"|write|have|save|make|show|mention|appear|exchange)\b)"
)
_WANTS_ALL = re.compile(
    r"^\W*(?:(?:please|can you|could you) )*(?:list|enumerate)\b"
    r"|\b(?:name|show|find|give|tell|what are|what were)(?: me)? (?:all|every)\b"
    r"|\bhow many times|哪些|列出"
)
_WHERE = re.compile(
    r"\bwhere\b|\b(?:which|what) (?:city|town|country|region|place|location)\b"
    r"|^\W*(?:wo|où|dónde|onde|dove|waar|где)\b|哪里|哪儿|在哪|どこ"
)
_HOW_MUCH = re.compile(
    r"\bhow much\b(?! (?:time|longer))|\b(?:costs?|price|total|amount|fee|fare)\b"
    r"|\bwhat\b.*\b(?:pay|paid|charged?)\b|多少钱|いくら"
)
_LATEST = re.compile(
    r"\b(?:final(?:ly)?|in the end|end(?:ed)? up|eventually|actually|latest|most recent(?:ly)?"
    r"|current(?:ly)?|now)\b|最终|最后|最新|现在"
)
_FIRST = re.compile(r"\b(?:original(?:ly)?|initial(?:ly)?|at first|quoted|estimated?)\b|最初|原来")
_CURRENCY = (
    r"(?:[€$£¥₹₩]|(?<![a-z])(?:eur|usd|gbp|chf|jpy|cny|rmb|cad|aud|inr|sek|nok|dkk|pln|brl|myr|rm"
    r"|euros?|dollars?|pounds?|yen|yuan|francs?)(?![a-z])|[元円块])"
)
_AMOUNT = re.compile(
    rf"{_CURRENCY} ?\d|\d ?{_CURRENCY}|(?<![\d.,])\d[\d,]{{0,12}}[.,]\d\d(?![.,]?\d)", re.IGNORECASE
)
_TOTAL = re.compile(r"\b(?:total|charged|paid|due|came to)\b|合计|总计|实付", re.IGNORECASE)
# These say how to answer, and the answer need not have them.
_FRAME = """please list enumerate show showing find give get recall retrieve return tell name every
many times take taken shot made sent received got mention feature contain include depict appear
help remember us ever id ids related regarding called"""
_WIDE_FRAME = re.compile("哪些|所有的?|哪几[张封个条]|列出|拍摄?的?|[我是有在的了里]")


@dataclass(frozen=True)
class Wants:
    many: bool = False
    # The records themselves, by id, and of these kinds if it names any.
    ids: bool = False
    kinds: tuple[str, ...] = ()
    place: bool = False
    amount: bool = False
    latest: bool = False
    first: bool = False


def read_wants(question: str) -> Wants:
    text = " ".join(question.lower().split())
    records = _WANTS_RECORDS.search(text)
    if records and _IN_THE_WORLD.match(text, records.end()):
        records = None
    listed = records or _COUNTS.search(text)
    named = (listed["records"] or listed["wide"]) if listed else ""
    many = bool(listed or _WANTS_ALL.search(text))
    return Wants(
        many=many,
        ids=bool(records),
        kinds=tuple(
            kind
            for words, kinds in _RECORDS.items()
            if re.search(rf"(?<![a-z])(?:{words})", named)
            for kind in kinds
        ),
        place=not many and bool(_WHERE.search(text)),
        amount=bool(_HOW_MUCH.search(text)),
        latest=bool(_LATEST.search(text)),
        first=bool(_FIRST.search(text)),
    )


def subject_terms(question: str, today: date, languages: Sequence[str]) -> set[str]:
    """The question's terms, less its dates and the words that only frame it."""
    wants = read_wants(question)
    for period in reversed(find_periods(question, today, languages)):
        question = f"{question[: period.span[0]]} {question[period.span[1] :]}"
    rest = _WIDE_FRAME.sub(" ", question.lower())
    if wants.ids or wants.kinds:
        rest = _RECORD.sub(" ", rest)
    return set(terms(rest, languages)) - set(terms(_FRAME, languages))


def amount_weight(text: str) -> int:
    """2 if it has a total, 1 if any sum of money, else 0."""
    return 1 + bool(_TOTAL.search(text)) if _AMOUNT.search(text) else 0
