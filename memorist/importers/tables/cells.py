"""Reading the values in a table's cells: times, coordinates, lists and decimal commas."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from memorist.domain.errors import InvalidInputError
from memorist.importers.base import Options
from memorist.importers.spelled_times import is_blank, read_times
from memorist.importers.tables.columns import cell_text

_CLOCK = re.compile(r"\d\d?(?:[:.h]\d\d(?![-/.]\d{4})|\s*[ap]\.?m\b).*", re.IGNORECASE)
_MIDNIGHT = re.compile(r"[T ]0?0:00(?::00(?:\.0+)?)?$")
# Days since this one, as a spreadsheet writes a date that has lost its format: 1954 to 2064.
_SERIAL, _SERIAL_START = re.compile(r"[2-5]\d{4}(?:[.,]\d+)?"), datetime(1899, 12, 30)
_NUMBER = r"\d+(?:[.,]\d+)?"
_DEGREES = re.compile(
    rf"(?P<before>[NSEW+-]?)\s*(?P<degrees>{_NUMBER}(?:E[-+]?\d+)?)\s*[°º]?\s*"
    rf"(?:(?<=[°º\s])(?P<minutes>{_NUMBER})\s*['\u2032]\s*)?"
    rf"(?:(?P<seconds>{_NUMBER})\s*(?:\"|''|\u2033)\s*)?(?P<after>[NSEW]?)"
)
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d+|\d{1,3}(?:[.\s]\d{3})+)(?:,(\d+))?")


def is_clock(value: object) -> bool:
    return bool(_CLOCK.fullmatch(cell_text(value)))


def has_clock(day: object) -> bool:
    """Midnight does not count: spreadsheets add it to dates."""
    return ":" in _MIDNIGHT.sub("", cell_text(day))


def time_text(day: object, clock: object = None) -> str:
    """One text from a date's cell and a time of day's; empty if there is no date."""
    # Brokers write "09/16/2020 as of 09/15/2020".
    text, hour = cell_text(day).partition(" as of ")[0], cell_text(clock)
    if is_blank(text):
        return ""
    if _SERIAL.fullmatch(text):
        seconds = round(float(text.replace(",", ".")) * 86_400)
        text = (_SERIAL_START + timedelta(seconds=seconds)).isoformat()
    return text if is_blank(hour) else f"{_MIDNIGHT.sub('', text)} {hour}"


def has_a_time(values: Sequence[object], options: Options) -> bool:
    try:
        return any(read_times([time_text(value) for value in values], options.zone, "dmy"))
    except InvalidInputError:
        return True


def degrees(value: object) -> float | None:
    """From a number, a decimal comma, or degrees and minutes with a compass letter."""
    text = cell_text(value).strip().upper().translate(_PLAIN_SIGNS)
    if is_blank(text):
        return None
    if not (found := _DEGREES.fullmatch(text)):
        raise InvalidInputError(f"{text[:60]!r} is not a coordinate. Write it like -8.611.")
    parts = (found[name] or "0" for name in ("degrees", "minutes", "seconds"))
    size = sum(float(part.replace(",", ".")) / 60.0**power for power, part in enumerate(parts))
    return -size if {found["before"], found["after"]} & set("SW-") else size


def coordinate_pair(value: object) -> list[str] | None:
    """Latitude and longitude from one cell. A JSON list is not read: many put longitude first."""
    text = value.strip("() ") if isinstance(value, str) else ""
    splits = (re.split(pattern, text) for pattern in (";", r",\s", ",", r"\s+"))
    pair = next((parts for parts in splits if len(parts) == 2), [])
    return pair if pair and all(_DEGREES.fullmatch(p.strip().upper()) for p in pair) else None


def labels(value: object) -> list[str]:
    """A list, or a cell that separates its items by semicolons, bars or else commas."""
    if isinstance(value, str) and value.startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value if '"' in value else value.replace("'", '"'))
    if not isinstance(value, list):
        text = cell_text(value)
        value = re.split("[;|\n]" if re.search("[;|\n]", text) else "[,\uff0c\u3001]", text)
    named = (item.get("name", item) if isinstance(item, dict) else item for item in value)
    return [label for item in named if not is_blank(label := cell_text(item).strip())]


def has_decimal_commas(values: Sequence[object]) -> bool:
    """Whether all are numbers and some comma, as in 12,50, cannot be marking thousands."""
    found = [isinstance(value, str) and _DECIMAL_COMMA.fullmatch(value) for value in values]
    return all(found) and any(one and one[1] and len(one[1]) != 3 for one in found)


def with_decimal_point(text: str) -> str:
    return re.sub(r"[.\s]", "", text).replace(",", ".")
