"""Calendar arithmetic. Impossible dates raise one of ``IMPOSSIBLE``."""

from calendar import monthrange
from datetime import date, timedelta
from typing import NamedTuple

IMPOSSIBLE = (ValueError, OverflowError)
MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
SATURDAY = 5


class Days(NamedTuple):
    """A run of days, both ends included."""

    start: date
    end: date


def days_from(start: date, count: int = 1) -> Days:
    return Days(start, start + timedelta(count - 1))


def month_days(year: int, month: int, count: int = 1) -> Days:
    end_year, end_index = divmod(year * 12 + month + count - 2, 12)
    last_day = monthrange(end_year, end_index + 1)[1]
    return Days(date(year, month, 1), date(end_year, end_index + 1, last_day))


def year_days(year: int) -> Days:
    return month_days(year, 1, 12)


def shift(day: date, unit: str, count: int) -> date:
    if unit not in MONTHS_IN:
        return day + timedelta(count if unit == "day" else 7 * count)
    year, index = divmod(day.year * 12 + day.month - 1 + count * MONTHS_IN[unit], 12)
    return date(year, index + 1, min(day.day, monthrange(year, index + 1)[1]))


def unit_days(today: date, unit: str, offset: int) -> Days:
    """The whole calendar unit ``offset`` units from today. Weeks start on Monday."""
    day = shift(today, unit, offset)
    if unit in MONTHS_IN:
        size = MONTHS_IN[unit]
        return month_days(day.year, day.month - (day.month - 1) % size, size)
    if unit == "day":
        return days_from(day)
    monday = day - timedelta(day.weekday())
    return days_from(monday, 7) if unit == "week" else days_from(monday + timedelta(SATURDAY), 2)


def units_away(today: date, unit: str, first: int, last: int) -> Days:
    """The units between two offsets from today, given in either order."""
    low, high = sorted((first, last))
    return Days(unit_days(today, unit, low).start, unit_days(today, unit, high).end)


def rolling_days(today: date, unit: str, count: int) -> Days:
    """From today to the day ``count`` units away, as in "the past three weeks"."""
    return Days(*sorted((today, shift(today, unit, count))))


def nearest_weekday(day: date, weekday: int, direction: int) -> date:
    """The first such weekday strictly before (-1) or after (+1) ``day``."""
    return day + timedelta(direction * ((weekday - day.weekday()) * direction % 7 or 7))


def part_of(days: Days, part: str) -> Days:
    """Narrow to "early", "mid", "late", a half or a numbered week; other parts change nothing."""
    if days.start == days.end:
        return days
    weeks = ("first week", "second week", "third week", "fourth week")
    if part in weeks:
        return days_from(days.start + timedelta(7 * weeks.index(part)), 7)
    if part == "last week":
        return days_from(days.end - timedelta(6), 7)
    if part.endswith("weekend"):
        if part == "first weekend":
            return days_from(nearest_weekday(days.start - timedelta(1), SATURDAY, 1), 2)
        return days_from(nearest_weekday(days.end, SATURDAY, -1), 2)
    return _slice(days, *_SLICES[part]) if part in _SLICES else days


_SLICES = {
    "early": (0, 3),
    "mid": (1, 3),
    "late": (2, 3),
    "first half": (0, 2),
    "second half": (1, 2),
}


def _slice(days: Days, index: int, pieces: int) -> Days:
    length = (days.end - days.start).days + 1
    months = round(length / 30.4)
    if months >= pieces and days.start.day == 1:
        start = shift(days.start, "month", index * months // pieces)
        return month_days(start.year, start.month, -(-months // pieces))
    # Every month is cut on the 10th and 20th, or the 15th, however long it is.
    size = 30 // pieces if months == 1 else length // pieces
    if size == 0:
        return days
    piece = days_from(days.start + timedelta(index * size), size)
    return Days(piece.start, days.end) if index == pieces - 1 else piece
