"""A fast, precise reader of time phrases in free text."""

from .finder import find_periods
from .other_languages import known_language
from .period import Period
from .questions import asks_when
from .seasons import southern

__all__ = ["Period", "asks_when", "find_periods", "known_language", "southern"]
