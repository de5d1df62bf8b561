"""Seasons south of the equator."""

import re

_PAIRS = (("summer", "winter"), ("spring", "autumn"), ("春", "秋"), ("夏", "冬"))
_OPPOSITE = {"fall": "spring"} | dict(_PAIRS) | {second: first for first, second in _PAIRS}
_SEASON = re.compile(r"\b(?a:summer|winter|spring|autumn|fall)\b|[春夏秋冬]", re.IGNORECASE)


def southern(text: str) -> str:
    """The text with each season's opposite, so that it reads as it is meant in the south."""
    return _SEASON.sub(lambda season: _OPPOSITE[season[0].lower()], text)
