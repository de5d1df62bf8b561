"""The lines of a WhatsApp export: where a message starts, who wrote it, and what the app added."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memorist.importers.chats import common
from memorist.importers.spelled_times import without_marks

_DATE = r"\d{1,4}(?:[./-] ?|年|년 ?)\d\d?(?:[./-] ?|月|월 ?)\d{1,4}"
_STAMP = (
    rf"(?P<stamp>{_DATE}[^\d\[\]]{{1,16}}\d\d?(?:[:.]| h )\d\d(?:[:.]\d\d)?[^\d\[\]:-]{{0,18}}?)"
)
_IOS = re.compile(rf"\s*\[{_STAMP}\]\s")
_ANDROID = re.compile(rf"\s*{_STAMP}\s[-–]\s")
_OLD_IOS = re.compile(rf"\s*{_STAMP}:\s")
_LAYOUTS = (_IOS, _ANDROID, _OLD_IOS)
_SPEAKER = re.compile(r"(.{1,100}?)(?::(?:\s|$)|：)")
_QUOTE = re.compile('["“”„«»「」]')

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
    """A line of the app's own has no speaker."""

    line: int
    stamp: str
    speaker: str | None
    lines: list[str]


def entries(lines: Iterable[str]) -> list[ChatLine]:
    """The first fixes the layout, so that a line pasted from another phone starts no message."""
    found: list[ChatLine] = []
    layouts: tuple[re.Pattern[str], ...] = _LAYOUTS
    for number, line in enumerate(lines, 1):
        plain = without_marks(line)
        start = next(filter(None, (layout.match(plain) for layout in layouts)), None)
        if start:
            layouts = (start.re,)
            speaker, said = _split(_after(line, start.end()), start.re is not _ANDROID)
            found.append(ChatLine(number, start["stamp"], speaker, [said]))
        elif found:
            found[-1].lines.append(line)
    return found


def _after(line: str, count: int) -> str:
    """What follows its first `count` characters, not counting marks."""
    end = count
    while missing := count - len(without_marks(line[:end])):
        end += missing
    return line[end:]


def _split(rest: str, keeps_marks: bool) -> tuple[str | None, str]:
    named = _SPEAKER.match(rest)
    # In 'Ana changed the subject to "Trip: Porto"', the colon is inside a quotation.
    if not named or len(_QUOTE.findall(named[1])) % 2:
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
