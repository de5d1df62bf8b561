"""English phrases that count from today."""

from datetime import date, timedelta

from .days import days_from, nearest_weekday, rolling_days, unit_days, units_away
from .english_words import COUNT, DIRECTION, DIRECTIONS, WEEKDAY, WEEKDAYS, count_range
from .rules import Match, Reading, Rule, any_of, from_clock, single_spaced

_DAY_OFFSETS = {
    "day before yesterday": -2,
    "night before last": -2,
    "yesterday": -1,
    "last night": -1,
    "today": 0,
    "tonight": 0,
    "this morning": 0,
    "this afternoon": 0,
    "this evening": 0,
    "tomorrow": 1,
    "day after tomorrow": 2,
}
_UNIT = "(?P<unit>day|weekend|week|month|quarter|year)"
_UNIT_WORDS = "day days weekend weekends week weeks month months quarter quarters year years"
# "My last week at work" and "the next year" do not count from today.
_STANDS_ALONE = r"\b(?<!\bthe\s)(?<!\bmy\s)(?<!\bhis\s)(?<!\bour\s)(?<!\btheir\s)(?<!\byour\s)"


def _day_word(match: Match, today: date) -> Reading:
    return from_clock(unit_days(today, "day", _DAY_OFFSETS[single_spaced(match["word"])]))


def _nearby_unit(match: Match, today: date) -> Reading:
    return from_clock(unit_days(today, match["unit"], DIRECTIONS[single_spaced(match["which"])]))


def _nearby_weekday(match: Match, today: date) -> Reading | None:
    direction, weekday = DIRECTIONS[single_spaced(match["which"])], WEEKDAYS[match["weekday"]]
    if direction:
        return from_clock(days_from(nearest_weekday(today, weekday, direction)))
    if match["weekday"] in ("sun", "sat"):  # "This sun is hot", "this sat on the shelf".
        return None
    return from_clock(days_from(today + timedelta(weekday - today.weekday())))


def _weekday_of_week(match: Match, today: date) -> Reading:
    monday = unit_days(today, "week", DIRECTIONS[match["which"]]).start
    return from_clock(days_from(monday + timedelta(WEEKDAYS[match["weekday"]])))


def _ago(match: Match, today: date) -> Reading:
    fewest, most = count_range(match["count"])
    return from_clock(units_away(today, match["unit"], -fewest, -most))


def _ahead(match: Match, today: date) -> Reading:
    return from_clock(units_away(today, match["unit"], *count_range(match["count"])))


def _rolling(match: Match, today: date) -> Reading:
    count = count_range(match["count"] or "1")[1]
    direction = 1 if match["which"] in ("next", "coming") else -1
    return from_clock(rolling_days(today, match["unit"], direction * count))


RULES = (
    Rule(
        "yesterday today tonight tomorrow night morning afternoon evening",
        rf"\b(?:the (?=day|night))?(?!(?<=the\s)last)(?P<word>{any_of(_DAY_OFFSETS)})\b",
        _day_word,
    ),
    Rule(
        "weekend week month quarter year",
        rf"{_STANDS_ALONE}(?P<which>{DIRECTION}) (?!day){_UNIT}\b",
        _nearby_unit,
    ),
    Rule(
        " ".join(WEEKDAYS),
        rf"{_STANDS_ALONE}(?P<which>{DIRECTION}) (?P<weekday>{WEEKDAY})\b",
        _nearby_weekday,
    ),
    Rule(
        "week",
        rf"\b(?P<weekday>{WEEKDAY})(?<=day) (?:of )?(?P<which>last|this|next) week\b",
        _weekday_of_week,
    ),
    Rule("ago back", rf"\b(?P<count>{COUNT}) {_UNIT}s? (?:ago|back(?! to\b))\b", _ago),
    Rule("now", rf"\b(?P<count>{COUNT}) {_UNIT}s? from now\b", _ahead),
    Rule(
        _UNIT_WORDS,
        rf"\b(?<!time\s)(?<!times\s)(?<!once\s)(?<!twice\s)in (?P<count>{COUNT}) {_UNIT}s?\b",
        _ahead,
    ),
    Rule(
        _UNIT_WORDS,
        rf"\b(?:the |(?=past)|(?=\w+ {COUNT} ))(?P<which>past|last|next|coming) "
        rf"(?:(?P<count>{COUNT}) |(?!day|weekend)){_UNIT}s?\b(?! (?:of|before)\b)",
        _rolling,
    ),
)
