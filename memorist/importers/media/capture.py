"""When and where a picture was taken, from clues that may be missing or at odds."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_EXIF_DAY = re.compile(r"^(\d{4})[:/](\d\d)[:/](\d\d)")
# What a clock that was never set holds: the epochs of QuickTime and of Unix.
_UNSET = (datetime(1904, 1, 1), datetime(1970, 1, 1))
_HOUR, _QUARTER_HOUR = timedelta(hours=1), timedelta(minutes=15)
_CLOCK_DRIFT = timedelta(minutes=5)


class Point(NamedTuple):
    lat: float
    lon: float


@dataclass
class Capture:
    """What a file, or its sidecar, says of a photo or video."""

    # By the camera's clock; aware if its offset was recorded.
    clock: datetime | None = None
    # In UTC, which says nothing of the local time: a GPS fix, a video's header or a sidecar.
    instant: datetime | None = None
    point: Point | None = None
    descriptions: list[str] = field(default_factory=list)
    keywords: list[str] = field(default_factory=list)
    people: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    # As EXIF numbers it.
    orientation: int = 1


def read_point(lat: Any, lon: Any) -> Point | None:
    """0,0 is what devices write when they have no fix."""
    try:
        point = Point(round(float(lat), 6), round(float(lon), 6))
    except (TypeError, ValueError):
        return None
    return point if abs(point.lat) <= 90 and abs(point.lon) <= 180 and any(point) else None


def read_clock(text: str, offset: str = "") -> datetime | None:
    """A time as EXIF, XMP, QuickTime or PNG spells it. An unreadable offset is left out."""
    spelt = _EXIF_DAY.sub(r"\1-\2-\3", text.strip())
    for attempt in (spelt + offset.strip(), spelt):
        for parse in (datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError, OverflowError):
                moment = parse(attempt)
                is_set = moment.replace(tzinfo=None) not in _UNSET and 1800 < moment.year < 9999
                return moment if is_set else None
    return None


def taken_at(own: Capture, sidecar: Capture, fallback: tzinfo) -> datetime | None:
    local = _zone_at(own.point or sidecar.point)
    if own.clock is None:
        instant = sidecar.instant or own.instant
        return instant.astimezone(local or fallback) if instant else None
    if own.clock.tzinfo:
        return own.clock
    by_gps = _offset(own.clock, own.instant)
    if local is None:
        return own.clock.replace(tzinfo=by_gps or _offset(own.clock, sidecar.instant) or fallback)
    # Whole hours off is a camera left on home time. Any other gap is an old fix.
    if by_gps and not by_gps.utcoffset(None) % _HOUR:
        return own.clock.replace(tzinfo=by_gps).astimezone(local)
    return own.clock.replace(tzinfo=local)


def _offset(clock: datetime, instant: datetime | None) -> timezone | None:
    """The clock's offset, if it is as far from UTC as some zone could be."""
    if instant is None:
        return None
    gap = clock.replace(tzinfo=UTC) - instant
    offset = round(gap / _QUARTER_HOUR) * _QUARTER_HOUR
    is_zone = -12 * _HOUR <= offset <= 14 * _HOUR and offset % _HOUR != _QUARTER_HOUR
    return timezone(offset) if is_zone and abs(gap - offset) <= _CLOCK_DRIFT else None


def _zone_at(point: Point | None) -> tzinfo | None:
    """None on the open sea, where nobody's clock follows the longitude."""
    if point is None:
        return None
    from tzfpy import get_tz

    name = get_tz(point.lon, point.lat)
    try:
        return ZoneInfo(name) if name and not name.startswith("Etc/") else None
    except ZoneInfoNotFoundError:
        return None
