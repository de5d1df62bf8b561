"""The words of a question that may stand for a field: a name, a vicinity or a kind of record."""

import re
from collections.abc import Iterable

from pydantic import BaseModel

from memorist.text.english import STOP_WORDS
from memorist.text.places import plain
from memorist.text.split import is_wide
from memorist.text.terms import tokens

_LONGEST_NAME, _LONGEST_WIDE_NAME = 5, 6
_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_BEFORE_A_PLACE = re.compile(
    r"\b(?:(?:within|less than|under|up to) (?P<count>\d[\d,]{0,6}(?:\.\d+)?) ?"
    r"(?P<unit>km|kilomet(?:er|re)s?|mi|miles?|m|met(?:er|re)s?) (?:of|from|around)"
    r"|(?P<near>near|nearby|around|close to|outside(?: of)?)|in|at|from|to|of|visit(?:ed|ing)?)"
    r" (?:the )?$",
    re.IGNORECASE,
)
_NEAR_KM, _KM_PER_MILE = 30.0, 1.609

_KIND_WORDS = {
    "photo": "photo photograph picture pic image snapshot selfie screenshot 照片 相片 图片 写真",
    "video": "video clip footage 视频 影片 動画",
    "email": "email e-mail mail 邮件 メール",
    "document": "document doc pdf 文档 文書",
}
_OPENER = (
    r"(?:^\W*(?:please )?(?:(?:can|could) you )?"
    r"(?:(?:show|find|list|get|give|search for|look for)(?: me)? |(?:do i have|are there) )?"
    r"|\b(?:which|what|how many|any) )"
    r"(?:(?:all|any|of|the|my|our|some|those|an?|latest|last|first|old|recent) )*"
    r"(?:\w+s (?:and|or) )?"
)
# "What did I say about the photos?" names a kind without asking for it.
IN_PASSING = 0.2
EMAIL = "email"
_MAIL_FROM = re.compile(
    r"\b(?i:(?P<mail>(?:e-?)?mails?)(?: [\w'’]+){0,5}? (?:from|(?:sent|written) by)) "
    r"(?:the (?=[A-Z]))?(?P<who>[\w.+-]+@[\w.-]+\w|[\w'’.&-]+(?: [\w'’.&-]+){0,4})"
)


class Name(BaseModel, frozen=True):
    """Words that could name a place or a person. `plain` is as the index spells them."""

    spelling: str
    plain: str
    start: int
    end: int
    # Whether a word such as "in" or "near" comes before it.
    placed: bool = False
    within_km: float | None = None


def read_names(text: str, dates: Iterable[tuple[int, int]]) -> list[Name]:
    """Runs of words that are capitalised or follow a word such as "in", outside those spans."""
    for start, end in dates:
        text = text[:start] + "|" * (end - start) + text[end:]
    words, names = list(_WORD.finditer(text)), []
    is_careless = re.sub(r"\bI\b", "", text[1:]).islower()
    for index, first in enumerate(words):
        if is_wide(first[0]):
            names += _wide_names(first)
            continue
        cue = _BEFORE_A_PLACE.search(text, max(first.start() - 48, 0), first.start())
        if not (cue or first[0][0].isupper() or is_careless):
            continue
        for last in words[index : index + _LONGEST_NAME]:
            spelling = re.sub(r"['’]s$", "", text[first.start() : last.end()])
            if "|" in spelling or "," in spelling:
                break
            # "a nice dinner" is not about Nice, in any style of typing.
            is_marked = cue or first[0][0].isupper() or last is not first
            if is_marked and last[0].lower() not in STOP_WORDS:
                names.append(
                    Name(
                        spelling=spelling,
                        plain=plain(spelling),
                        placed=cue is not None,
                        within_km=_radius(cue) if cue else None,
                        start=first.start(),
                        end=last.end(),
                    )
                )
    return [name for name in names if name.plain]


def longest(names: list[Name]) -> list[Name]:
    """Without those inside another, as York is inside New York, and without repeats."""
    outer = (
        name
        for name in names
        if not any(o.start <= name.start and name.end <= o.end and o is not name for o in names)
    )
    return list({name.plain: name for name in outer}.values())


def read_kinds(text: str, stored: Iterable[str]) -> dict[str, float]:
    """The stored kinds that the text names: 1 for one that it asks for, less for a mention."""
    folded, found = text.lower(), {}
    for kind in stored:
        own = re.sub(r"[\W_]+", " ", kind.lower()).strip()
        words = [kind.lower(), own, own.removesuffix("s"), *_KIND_WORDS.get(own, "").split()]
        pattern = "|".join(_either_number(word) for word in words if word.strip())
        if not pattern or not re.search(pattern, folded):
            continue
        asked = rf"{_OPENER}(?:{pattern})|(?:哪些|哪张|找|的|の)(?:{pattern})[。？?]?$"
        found[kind] = 1.0 if re.search(asked, folded) else IN_PASSING
    return found


def read_senders(text: str, speakers: Iterable[str]) -> tuple[list[str], str]:
    """Whose mail the text asks for, as in "emails from Ana", and the text less those words.

    They are the speakers whose names fit the most of the words after "from", or an address.
    """
    if not (cue := _MAIL_FROM.search(text)):
        return [], text
    who, between = cue["who"], text[: cue.start()] + text[cue.end("mail") : cue.start("who")]
    if "@" in who:
        return [who, who.lower()], between + text[cue.end() :]
    words = who.split()
    names = {speaker: set(tokens(speaker)) for speaker in speakers}
    for size in range(len(words), 0, -1):
        spelling = " ".join(words[:size])
        given = set(tokens(spelling))
        # "the bank" is not The Bank Holiday Club.
        in_part = words[0] not in STOP_WORDS
        senders = [s for s, name in names.items() if given == name or (in_part and given < name)]
        if senders and not given <= STOP_WORDS:
            return senders, between + text[cue.start("who") + len(spelling) :]
    return [], text


def _either_number(word: str) -> str:
    if is_wide(word):
        return re.escape(word)
    plural = f"|{re.escape(word[:-1])}ies" if word.endswith("y") else ""
    return rf"\b(?:{re.escape(word)}(?:e?s)?{plural})\b"


def _wide_names(run: re.Match[str]) -> list[Name]:
    """Without spaces or capitals, any few characters may be a name."""
    spans = (
        (start, end)
        for start in range(run.start(), run.end())
        for end in range(start + 2, min(start + _LONGEST_WIDE_NAME, run.end()) + 1)
    )
    return [
        Name(
            spelling=run.string[start:end], plain=plain(run.string[start:end]), start=start, end=end
        )
        for start, end in spans
    ]


def _radius(cue: re.Match[str]) -> float | None:
    if not cue["count"]:
        return _NEAR_KM if cue["near"] else None
    # "1,000 km" is a thousand, and "1,5 km" one and a half.
    count = float(re.sub(r",(?=\d{3})|,(?=.*[,.])|,$", "", cue["count"]).replace(",", "."))
    unit = cue["unit"].lower()
    return count * (1 if unit[0] == "k" else _KM_PER_MILE if unit[:2] == "mi" else 0.001)
