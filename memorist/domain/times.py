"""Reading callers' times, and the integer form in which the ledger compares them."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from memorist.domain.errors import InvalidInputError

TimeLike = datetime | date | str
ZoneLike = tzinfo | str

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
HOUR = 3_600_000_000
DAY = 24 * HOUR
NEVER = 2**62
# A longer silence starts a new conversation, even inside one session.
CONVERSATION_GAP = 6 * HOUR


def now() -> datetime:
    return datetime.now(UTC)


def micros(moment: datetime) -> int:
    return (moment - EPOCH) // timedelta(microseconds=1)


def from_micros(count: int) -> datetime:
    return EPOCH + timedelta(microseconds=count)


def read_zone(zone: object) -> tzinfo:
    if isinstance(zone, tzinfo):
        return zone
    try:
        if isinstance(zone, str) and zone[:1] in ("+", "-"):
            return datetime.strptime(zone, "%z").tzinfo or UTC
        if isinstance(zone, str):
            return ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        pass
    raise InvalidInputError(
        f"Unknown time zone {zone!r}. Give a name such as 'Europe/Lisbon' or an offset such as "
        "'+02:00'."
    )


def read_time(value: object, zone: tzinfo, name: str, *, end_of_day: bool = False) -> datetime:
    """An aware time. A bare date is that day's start, or its end for an upper bound."""
    moment = _from_iso(value.strip()) if isinstance(value, str) else value
    if isinstance(moment, date) and not isinstance(moment, datetime):
        moment = datetime.combine(moment, time.max if end_of_day else time.min)
    # The first and last year leave no room for an offset.
    if not isinstance(moment, datetime) or not 1 < moment.year < 9999:
        raise InvalidInputError(
            f"Cannot read {name}={repr(value)[:80]} as a time. Give a datetime, a date, or ISO "
            "text such as '2024-05-07' or '2024-05-07T14:30:00+02:00'."
        )
    return moment if moment.utcoffset() is not None else moment.replace(tzinfo=zone)


def read_optional_time(
    value: object, zone: tzinfo, name: str, *, end_of_day: bool = False
) -> datetime | None:
    return None if value is None else read_time(value, zone, name, end_of_day=end_of_day)


def _from_iso(text: str) -> date | None:
    for read in (date.fromisoformat, datetime.fromisoformat):
        try:
            return read(text)
        except ValueError:
            continue
    return None
