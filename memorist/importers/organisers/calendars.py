"""iCalendar files: events, tasks and journal entries."""

from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any

from memorist.domain.checks import digest
from memorist.importers.base import WHY_UNDATED, ImportFile, Item, Options, Problem, Record, Skipped
from memorist.importers.html_text import html_to_text
from memorist.importers.office import office_extra
from memorist.importers.organisers.common import blocks, damaged, labelled, unless_forgotten

_KINDS = {"VEVENT": "event", "VTODO": "task", "VJOURNAL": "document"}
_DAYS = {
    **{"MO": "Monday", "TU": "Tuesday", "WE": "Wednesday", "TH": "Thursday"},
    **{"FR": "Friday", "SA": "Saturday", "SU": "Sunday"},
}
_WEEKS = {
    **{"": "", "1": "the first ", "2": "the second ", "3": "the third ", "4": "the fourth "},
    "-1": "the last ",
}
_UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year"}
_HTML = ("<br", "<p>", "<a href", "<html", "<b>", "<ul>")


def matches(file: ImportFile) -> bool:
    return file.suffix in (".ics", ".ical")


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    with office_extra("A calendar"):
        from icalendar import Component

    # Zones come first: parsing one makes it known to the entries that name it.
    found = [*blocks(file.text, "VTIMEZONE"), *blocks(file.text, "|".join(_KINDS))]
    entries: dict[str, tuple[int, Record]] = {}
    for block in found:
        if isinstance(block, Problem):
            yield block
            continue
        where, text = block
        try:
            entry: Any = Component.from_ical(text)
            if entry.name not in _KINDS:
                continue
            record, revision = (
                _record(entry, file.name, options.zone),
                int(_first(entry, "SEQUENCE") or 0),
            )
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            yield damaged(where, error)
            continue
        yield from _faults(entry, where)
        if record["id"] in entries:
            yield Skipped(where, "an entry that the file has twice; its last revision is kept")
        if revision >= entries.get(record["id"], (revision,))[0]:
            entries[record["id"]] = revision, record
    yield from (unless_forgotten(record, options) for _, record in entries.values())
    if not entries:
        yield Skipped("", "a calendar with no events")


def _faults(entry: Any, where: str) -> Iterator[Problem]:
    for name, _ in entry.errors:
        yield Problem(where, f"Its {name or 'line'} cannot be read, and is left out. Correct it.")
    start = _first(entry, "DTSTART")
    zone = start.params.get("TZID") if _time(entry, "DTSTART") else None
    if zone and isinstance(start.dt, datetime) and start.dt.tzinfo is None:
        yield Problem(where, f"Its zone {zone!r} is not known, so `timezone` is used. Check that.")


def _record(entry: Any, origin: str, zone: tzinfo) -> Record:
    start, end, due = (_time(entry, name) for name in ("DTSTART", "DTEND", "DUE"))
    if start and not end and (length := _time(entry, "DURATION")):
        end = start + length
    organiser, guests = _people(entry, "ORGANIZER"), _people(entry, "ATTENDEE")
    title, place, status = (_words(entry, name) for name in ("SUMMARY", "LOCATION", "STATUS"))
    facts = {
        "Status": "" if status.upper() == "CONFIRMED" else status.lower(),
        "When": _span(start, end, zone),
        "Due": _span(due, None, zone),
        "Repeats": "; ".join(_rule(rule, zone) for rule in _all(entry, "RRULE") if rule),
        "Also on": _days(entry, "RDATE", zone),
        "Except": _days(entry, "EXDATE", zone),
        "In place of": _span(instance := _time(entry, "RECURRENCE-ID"), None, zone),
        "Where": place,
        "Organiser": ", ".join(organiser.values()),
        "With": ", ".join(guests.values()),
        "Link": _words(entry, "URL"),
    }
    notes = _words(entry, "DESCRIPTION")
    notes = html_to_text(notes) if any(tag in notes for tag in _HTML) else notes
    at, geo = start or due or _time(entry, "CREATED"), _first(entry, "GEO")
    own_id = _words(entry, "UID") or digest(title, str(start), notes)
    return {
        "id": "event-" + digest(own_id, str(instance), size=10),
        "kind": _KINDS[entry.name],
        "title": title,
        "text": f"{labelled(facts)}\n\n{notes}".strip(),
        "at": _moment(at, zone) if at else None,
        "place": place,
        "lat": getattr(geo, "latitude", None),
        "lon": getattr(geo, "longitude", None),
        "people": list(organiser | guests),
        "tags": [str(tag) for listed in _all(entry, "CATEGORIES") for tag in listed.cats],
        "origin": origin,
        WHY_UNDATED: "the calendar gives it no start",
    }


def _all(entry: Any, name: str) -> list[Any]:
    """A property's values, less those that cannot be read."""
    value = entry.get(name, [])
    is_broken = any(broken == name for broken, _ in entry.errors)
    return [] if is_broken else value if isinstance(value, list) else [value]


def _first(entry: Any, name: str) -> Any:
    return next(iter(_all(entry, name)), None)


def _words(entry: Any, name: str) -> str:
    return "\n".join(map(str, _all(entry, name))).strip()


def _time(entry: Any, name: str) -> Any:
    return getattr(_first(entry, name), "dt", None)


def _moment(when: date, zone: tzinfo) -> datetime:
    """Calendars write most times in UTC, which is not where they happen."""
    if not isinstance(when, datetime):
        return datetime.combine(when, time(), zone)
    if when.tzinfo is None:
        return when.replace(tzinfo=zone)
    return when.astimezone(zone) if when.tzname() == "UTC" else when


def _span(start: date | None, end: date | None, zone: tzinfo) -> str:
    if start is None:
        return ""
    if not isinstance(start, datetime):
        # The end of whole days is the day after the last.
        day = end - timedelta(days=1) if type(end) is date else start
        return f"{start} to {day}" if day > start else f"{start}"
    first = _moment(start, zone)
    text = f"{first:%Y-%m-%d %H:%M}"
    if end and (last := _moment(end, zone).astimezone(first.tzinfo)) > first:
        text += f" to {last:%H:%M}" if last.date() == first.date() else f" to {last:%Y-%m-%d %H:%M}"
    return f"{text} ({first.tzname()})"


def _days(entry: Any, name: str, zone: tzinfo) -> str:
    times = (each.dt for listed in _all(entry, name) for each in listed.dts)
    starts = (each[0] if isinstance(each, tuple) else each for each in times)
    return ", ".join(str(_moment(start, zone).date()) for start in starts)


def _rule(rule: Any, zone: tzinfo) -> str:
    """Write a rule of recurrence as "every 2 weeks, on Monday, until 2024-06-30"."""
    parts = {name: values for name, values in rule.items() if name != "WKST"}
    [frequency], [interval] = parts.pop("FREQ"), parts.pop("INTERVAL", [1])
    unit = _UNITS.get(frequency, frequency.lower().removesuffix("ly"))
    words = [f"every {unit}" if interval == 1 else f"every {interval} {unit}s"]
    if days := parts.pop("BYDAY", None):
        named = (_WEEKS.get(day[:-2].lstrip("+"), f"{day[:-2]} ") + _DAYS[day[-2:]] for day in days)
        words.append(f"on {' and '.join(named)}")
    words += (f"until {_moment(until, zone).date()}" for until in parts.pop("UNTIL", ()))
    words += (f"{count} times" for count in parts.pop("COUNT", ()))
    words += (f"{name}={','.join(map(str, values))}" for name, values in parts.items())
    return ", ".join(words)


def _people(entry: Any, name: str) -> dict[str, str]:
    """Each person's name, and how the text writes them."""
    people = {}
    for person in _all(entry, name):
        address = person[7:] if person.lower().startswith("mailto:") else str(person)
        called = str(person.params.get("CN") or address)
        has_declined = str(person.params.get("PARTSTAT")).upper() == "DECLINED"
        shown = f"{called} <{address}>" if "@" in address and address != called else called
        people[called] = shown + " (declined)" * has_declined
    return people
