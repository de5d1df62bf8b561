"""English words before a phrase that narrow or move it: "late ...", "the week before ..."."""

import re
from datetime import timedelta

from .days import SATURDAY, Days, days_from, nearest_weekday, part_of, shift
from .english_words import COUNT, WEEKDAY, WEEKDAYS, count_range
from .rules import Match, Mention, single_spaced

_REACH = 48
_PART_SYNONYMS = {
    "beginning": "early",
    "start": "early",
    "middle": "mid",
    "end": "late",
    "last half": "second half",
}
_HINT = re.compile(r"(?:early|mid|late|of|before|after)[-\s]+(?:the\s+)?$")
_PART = re.compile(
    r"\b(?:(?P<adjective>early|mid|late)[-\s]+(?:in\s+)?|(?:the\s+)?"
    r"(?P<noun>beginning|start|middle|end|(?:first|second|last)\s+half|(?:first|last)\s+weekend"
    r"|(?:first|second|third|fourth|last)\s+week)\s+of\s+)(?:the\s+)?$"
)
_NEIGHBOUR = re.compile(
    rf"\b(?:the |(?P<count>{COUNT}) )?(?P<unit>day|night|weekend|week|month|{WEEKDAY})s? "
    r"(?P<side>before|after) $".replace(" ", r"\s+")
)


def apply_modifier(mention: Mention, text: str) -> Mention:
    """Extend the mention over the modifier in front of it, if there is one."""
    if not _HINT.search(text, max(0, mention.start - 12), mention.start):
        return mention
    window = max(0, mention.start - _REACH), mention.start
    if part_match := _PART.search(text, *window):
        name = single_spaced(part_match["adjective"] or part_match["noun"])
        part = _PART_SYNONYMS.get(name, name)
        reading = mention.reading.adjusted(lambda days: part_of(days, part))
        return Mention(part_match.start(), mention.end, reading)
    if not mention.reading.doubtful and (neighbour := _NEIGHBOUR.search(text, *window)):
        reading = mention.reading.adjusted(lambda days: _beside(days, neighbour))
        return Mention(neighbour.start(), mention.end, reading)
    return mention


def _beside(days: Days, match: Match) -> Days:
    direction = -1 if match["side"] == "before" else 1
    edge = days.start if direction < 0 else days.end
    unit = "day" if match["unit"] == "night" else match["unit"]
    if unit in WEEKDAYS:
        return days_from(nearest_weekday(edge, WEEKDAYS[unit], direction))
    if unit == "weekend":
        # The weekend before a Sunday is not the one that the Sunday is in.
        outside = edge - timedelta(1) if direction < 0 else edge
        return days_from(nearest_weekday(outside, SATURDAY, direction), 2)
    if match["count"]:
        ends = [shift(edge, unit, direction * count) for count in count_range(match["count"])]
    else:
        ends = [edge + timedelta(direction), shift(edge, unit, direction)]
    return Days(min(ends), max(ends))
