"""The value that callers get for each time phrase."""

from dataclasses import dataclass
from datetime import date

from .days import month_days, year_days


@dataclass(frozen=True)
class Period:
    """The days that a phrase names, both ends included."""

    start: date
    end: date
    span: tuple[int, int]
    """Character offsets of the phrase."""
    relative: bool
    """The phrase depends on the clock, like "yesterday"."""
    yearless: bool
    """No year was named: the days are the likeliest occurrence, and any year may match."""

    @property
    def label(self) -> str:
        """The shortest ISO spelling: a day, a month, a year or "first to last"."""
        first = self.start.isoformat()
        if self.start == self.end:
            return first
        if (self.start, self.end) == month_days(self.start.year, self.start.month):
            return first[:7]
        if (self.start, self.end) == year_days(self.start.year):
            return first[:4]
        return f"{first} to {self.end.isoformat()}"
