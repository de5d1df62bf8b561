"""The lines of a WhatsApp export: where a message starts, who wrote it, and what the app added."""

import re
from typing import NamedTuple

from memorist.importers.chats import common
from memorist.importers.spelled_times import without_marks

_DATE = r"\d{1,4}(?:[./-] ?|年|년 ?)\d\d?(?:[./-] ?|月|월 ?)\d{1,4}"
_STAMP = (
    rf"(?P<stamp>{_DATE}[^\d\[\]]{{1,16}}\d\d?(?:[:.]| h )\d\d(?:[:.]\d\d)?[^\d\[\]:-]{{0,18}}?)"
)
# Any other time, such as one with the clock first or a month's name: a clock and two more numbers.
_CLOCK, _WORDS = r"\d\d?:\d\d(?::\d\d)?", r"[^\d\[\]:]"
_DAY = rf"\d{{1,4}}(?:{_WORDS}{{1,16}}\d{{1,4}}){{1,2}}"
_OTHER_STAMPS = (
    rf"(?P<stamp>{_WORDS}{{0,16}}{one}{_WORDS}{{1,16}}{other}[^\d\[\]:-]{{0,18}}?)"
    for one, other in ((_CLOCK, _DAY), (_DAY, _CLOCK))
)
_IOS, _ANDROID = r"\s*\[{}\]\s", r"\s*{}\s[-–]\s"
_LAYOUTS = tuple(
    re.compile(layout)
    for layout in (
        *(frame.format(_STAMP) for frame in (_IOS, _ANDROID, r"\s*{}:\s")),
        *(frame.format(stamp) for stamp in _OTHER_STAMPS for frame in (_IOS, _ANDROID)),
    )
)
_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")
_SPEAKER = re.compile(r"(.{1,100}?)(?::(?:\s|$)|：)")
# With no space after it, a colon may also be a clock's or a link's.
_TIGHT_SPEAKER = re.compile(r"([^:]{1,100}):(?!//|(?<=\d:)\d\d)")
_LONGEST_NAME_WORDS = 4
_QUOTE = re.compile('["“”„«»「」]')
_OPEN_QUOTE = re.compile('(?:(?<![\\da-zA-Z\'])["“„«]|「)[^"“”„«»「」]*$')

# iOS sets this mark before its own words, in every language.
_APP_MARK = "\u200e"
# Android does not, so its words must be known. Unknown ones are kept as text.
_OMITTED = (
    r"omit+(?:ed|id[oa]s?)|omis(?:e?s?)|omess[aoi]|ausgeschlossen|weggelassen|weggelaten|ocult[oa]|"
    r"utelämna\w+|udeladt|utelatt|jätetty pois|pominięto|dahil edilmedi|tidak disertakan|"
    r"без медиа\w*|省略|忽略|略去|メディアなし|생략|제외|استبعاد|לא נכללה"
)
_EDITED = r"edited|editó|editad[ao]|bearbeitet|modifié|modificato|bewerkt|изменено|已编辑|已編輯"
_TAG = re.compile(
    rf"<[^<>\n]{{0,40}}(?:{_OMITTED}|{_EDITED})[^<>\n]{{0,40}}>$", re.IGNORECASE | re.MULTILINE
)
_NOTICE = re.compile(
    r"(?:(?:image|video|audio|sticker|GIF|document|Contact card) omitted|null|"
    r"This message was deleted|You deleted this message|Missed (?:voice|video) call|"
    r"Waiting for this message|live location shared|Messages and calls are end-to-end encr.*|"
    r"Diese Nachricht wurde gelöscht|Du hast diese Nachricht gelöscht|Se eliminó este mensaje|"
    r"Eliminaste este mensaje|Ce message a été supprimé|Vous avez supprimé ce message|"
    r"Mensagem apagada|Questo messaggio è stato eliminato|Dit bericht is verwijderd)\.?"
)
_FILES = (
    re.compile(r"<[^<>:\n]{2,20}: ?(?:\d{8}-)(?P<name>[^<>\n]+\.\w{2,5})>"),
    re.compile(
        r"^(?P<name>.{1,200}\.\w{2,5}) \((?:file attached|Datei angehängt|archivo adjunto|fichier "
        r"joint|arquivo anexado|ficheiro anexado|file allegato|bestand bijgevoegd|файл добавлен)\)"
    ),
)
_UNNAMED = re.compile(r"(?:IMG|VID|AUD|PTT|STK|DOC)-\d{8}-WA|[A-Z]+-\d{4}(?:-\d\d){5}")
_POINT = re.compile(r"maps\.google\.com/\?q=(-?\d\d?\.\d+),(-?\d{1,3}\.\d+)")


class ChatLine(NamedTuple):
    """A line that starts with a time, and those after it. One of the app's own has no speaker."""

    line: int
    stamp: str
    speaker: str | None
    lines: list[str]
    whole: str
    """Its first line as it stands, with the time and the speaker."""
    is_inside: bool
    """Whether the line break before it is the kind that iOS has inside a message."""


def entries(text: str) -> list[ChatLine]:
    """The first fixes the layout, so that a line pasted from another phone starts no message."""
    found: list[ChatLine] = []
    layouts, ending = _LAYOUTS, ""
    # iOS ends a message with CR LF, and breaks lines inside one with LF.
    has_returns = text.endswith("\r\n") or "\r\n[" in without_marks(text)
    for number, (line, next_ending) in enumerate(map(re.Match.groups, _LINE.finditer(text)), 1):
        plain = without_marks(line)
        start = next(filter(None, (layout.match(plain) for layout in layouts)), None)
        if start:
            layouts, is_android = (start.re,), start[0].rstrip().endswith(("-", "–"))
            speaker, said = _split(_after(line, start.end()), not is_android)
            is_inside = bool(found) and has_returns and ending == "\n" and not is_android
            found.append(ChatLine(number, start["stamp"], speaker, [said], plain, is_inside))
        elif found:
            found[-1].lines.append(line)
        ending = next_ending
    return _with_known_speakers(found)


def _with_known_speakers(found: list[ChatLine]) -> list[ChatLine]:
    """Split "Ben:Note: one" after Ben, if he speaks elsewhere in the chat."""
    speakers = {entry.speaker for entry in found}
    for index, entry in enumerate(found):
        name, colon, rest = (entry.speaker or entry.lines[0]).partition(":")
        if colon and common.person(name) in speakers:
            first = f"{rest}: {entry.lines[0]}" if entry.speaker else rest
            lines = [first, *entry.lines[1:]]
            found[index] = entry._replace(speaker=common.person(name), lines=lines)
    return found


def _after(line: str, count: int) -> str:
    """What follows its first `count` characters, not counting marks."""
    end = count
    while missing := count - len(without_marks(line[:end])):
        end += missing
    return line[end:]


def _split(rest: str, keeps_marks: bool) -> tuple[str | None, str]:
    named = _SPEAKER.match(rest)
    tight = _TIGHT_SPEAKER.match(rest)
    # iOS gives every line a speaker, and Android's own lines are sentences.
    if tight and not named and (keeps_marks or len(tight[1].split()) <= _LONGEST_NAME_WORDS):
        named = tight
    # In 'Ana changed the subject to "Trip: Porto"', the colon is inside a quotation.
    if not named or (
        len(_QUOTE.findall(named[1])) % 2
        and _OPEN_QUOTE.search(named[1])
        and _QUOTE.search(rest, named.end())
    ):
        return None, rest
    said = rest[named.end() :]
    return common.person(named[1]), said if keeps_marks else said.lstrip(_APP_MARK)


def words(entry: ChatLine) -> str:
    """What its speaker wrote, and the name of a document sent with it."""
    first, *rest = map(str.rstrip, entry.lines)
    text = without_marks("\n".join(entry.lines))
    names = [found["name"] for pattern in _FILES if (found := pattern.search(text))]
    is_poll = any(line.startswith(_APP_MARK) for line in rest)
    is_own = first.startswith(_APP_MARK) and not without_marks(first).startswith(("@", "+"))
    if is_own and not is_poll and not names and not point(text):
        first = ""
    # After a caption, "image omitted" follows the mark.
    first = re.sub(rf"{_APP_MARK}[\w ]{{1,20}} (?:{_OMITTED})$", "", first)
    text = without_marks("\n".join([first, *rest]))
    for pattern in (*_FILES, _TAG):
        text = pattern.sub("", text)
    text = "" if _NOTICE.fullmatch(text.strip()) else text
    named = (name for name in names if not _UNNAMED.match(name) and name not in text)
    return common.paragraphs([text, common.attached(named)])


def point(text: str) -> dict[str, float]:
    found = _POINT.search(text)
    lat, lon = map(float, found.groups()) if found else (0, 0)
    return {"lat": lat, "lon": lon} if found and abs(lat) <= 90 and abs(lon) <= 180 else {}
