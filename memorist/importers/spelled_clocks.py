"""The time of day in a spelled date, on either clock, with its zone if it names one."""

import re
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

# In lower case. A chat export words the half of the day in the phone's language.
_MORNING = (
    r"a\.? ?m\.?|vorm\.|morgens|fm|f\.m\.|ap\.|dop\.|öö|π\.μ\.|ص|da manhã|da madrugada|"
    r"in the morning|上午|早上|清晨|凌晨|午前|오전"
)
_AFTERNOON = (
    r"p\.? ?m\.?|nachm\.|abends|mittags|em|e\.m\.|ip\.|odp\.|ös|μ\.μ\.|م|da tarde|"
    r"in the afternoon|in the evening|下午|傍晚|午後|오후"
)
_NOON = "中午|noon|meio-dia"
_NIGHT = "晚上|半夜|午夜|nachts|da noite|at night|midnight|meia-noite"
_HALF = rf"(?<![a-z])(?:{_MORNING}|{_AFTERNOON}|{_NOON}|{_NIGHT})(?![a-z])"

# RFC 2822's names, and others that mean one offset only.
_ZONE_HOURS = {
    **{"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2},
    **{"eest": 3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8},
    **{"pdt": -7, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11},
}
_ZONE = (
    rf"(?: ?(?P<zone>{'|'.join(_ZONE_HOURS)}|bst|ist)(?![a-z]))?"
    r"(?: ?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?(?![\d/.-]))?(?: \([^()]*\))?"
)
_FACES = (
    r"(?<![\d:+])(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d)(?:[.,](?P<part>\d{1,9}))?)?(?![\d:])",
    r"(?<!\d)(?P<h>\d\d?) ?[时時点點시h](?![a-z])(?: ?(?P<m>\d\d?) ?(?:分|분|min)?)?"
    r"(?: ?(?P<s>\d\d?) ?[秒초s])?",
    # With dots it looks like a date, so it must come last.
    r"(?<=[^\d./:-])(?P<h>\d\d?)\.(?P<m>\d\d)(?:\.(?P<s>\d\d))?(?=\D*$)",
    rf"(?<= )(?P<h>\d\d?)(?= ?{_HALF})",
)
_CLOCKS = [
    re.compile(rf"(?:(?P<before>{_HALF}) ?)?{face}(?: ?(?P<after>{_HALF}))?{_ZONE}")
    for face in _FACES
]


class Clock(NamedTuple):
    face: time = time.min
    zone_name: str | None = None

    def on(self, day: date, zone: tzinfo) -> datetime | None:
        moment = datetime.combine(day, self.face, self.face.tzinfo or zone)
        # CST and IST are each several zones; the user's own is the one meant.
        if self.zone_name in (None, (moment.tzname() or "").lower()):
            return moment
        hours = _ZONE_HOURS.get(self.zone_name or "")
        return None if hours is None else moment.replace(tzinfo=timezone(timedelta(hours=hours)))


def take_clock(text: str) -> tuple[Clock, str]:
    """The clock in lower-case text, and the rest. Raises ValueError for an impossible one."""
    for pattern in _CLOCKS:
        found = pattern.search(text)
        rest = f"{text[: found.start()]} {text[found.end() :]}" if found else ""
        if found and any(map(str.isdigit, rest)):
            return _clock(found.groupdict()), rest
    return Clock(), text


def _clock(parts: dict[str, str]) -> Clock:
    hour = _hour(int(parts["h"]), parts["before"] or parts["after"])
    micros = int((parts.get("part") or "").ljust(6, "0")[:6])
    face = time(hour, int(parts.get("m") or 0), int(parts.get("s") or 0), micros)
    if not parts["sign"]:
        return Clock(face, parts["zone"])
    offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
    return Clock(face.replace(tzinfo=timezone(-offset if parts["sign"] == "-" else offset)))


def _hour(hour: int, half: str | None) -> int:
    if half is None:
        return hour
    if re.fullmatch(_MORNING, half):
        if hour > 12:
            raise ValueError(hour)
        return hour % 12
    if hour > 12:
        return hour
    if re.fullmatch(_NIGHT, half):
        return hour % 12 + (12 if 6 <= hour < 12 else 0)
    return hour if hour == 11 and re.fullmatch(_NOON, half) else hour % 12 + 12
