"""Whether two short answers give the same dates, times, amounts and numbers."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal

_MONTHS = [name[:3].lower() for name in calendar.month_name[1:]]
_MONTH = rf"\b(?P<month>{'|'.join(calendar.month_name[1:]).lower()}|sept|{'|'.join(_MONTHS)})\b\.?"
_DAYS = r"\b(?P<day>\d\d?)(?: ?(?:-|to|and) ?(?P<last>\d\d?))?\b(?!:| ?[ap]m\b)"
_YEAR = r"(?:,? (?P<year>\d{4})\b)?"
_DATES = (
    r"\b(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?:t|\b)",
    r"\b(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)\b",
    rf"(?<![:.]){_DAYS} (?:of )?{_MONTH}{_YEAR}",
    rf"{_MONTH} {_DAYS}{_YEAR}",
    rf"{_MONTH},? (?P<year>\d{{4}})\b",
)
_SHARED_HALF = re.compile(r"\b(\d\d?(?::\d\d)?) ?(?:-|to|and) ?(\d\d?(?::\d\d)? ?([ap]m))\b")
_TIME = r"\b(?P<hour>\d\d?)(?=:\d\d| ?[ap]m\b)(?::(?P<minute>\d\d))?(?::\d\d)? ?(?P<half>[ap]m\b)?"
_CURRENCIES = {
    "GBP": r"£|\bgbp\b|\bpounds?\b",
    "EUR": r"€|\beur\b|\beuros?\b",
    "USD": r"\$|\busd\b|\bdollars?\b",
    "JPY or CNY": r"¥|\b(?:jpy|yen|cny|rmb|yuan)\b",
}
_CURRENCY = "|".join(_CURRENCIES.values())
_NUMBER = r"(?:(?<![\w.])-)?\d+(?:\.\d+)?"
_AMOUNTS = (rf"(?:{_CURRENCY}) ?(?P<n>{_NUMBER})", rf"(?P<n>{_NUMBER}) ?(?:{_CURRENCY})")
_CODE = r"\b(?=[a-z]*\d)(?=\d*[a-z])(?!\d+[a-z]{1,4}\b)[a-z\d]{4,}\b"
_UNITS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"),
    *("eleven", "twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"),
    *("eighteen", "nineteen"),
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_VALUES = {word: n for n, word in enumerate(_UNITS)} | {w: 10 * n for n, w in enumerate(_TENS, 2)}
_NUMBER_WORDS = (
    rf"\b(?:(?:{'|'.join(_TENS)})[- ](?:{'|'.join(_UNITS[1:10])})|{'|'.join(_VALUES)})\b"
)
_REWRITES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"(?<=\w) ?\([^)]*\)": " ",
    r"[\u2013\u2014\u2212]": "-",
    r"\s+": " ",
    r"(?<=\d),(?=\d{3}\b)": "",
    r"(?<=\d)(?:st|nd|rd|th)\b": "",
    r"\b([ap])\.m\b\.?": r"\1m",
    r"\b(?:noon|midday)\b": "12:00",
    r"\bmidnight\b": "0:00",
    r"\bonce\b": "1",
    r"\btwice\b": "2",
    _NUMBER_WORDS: lambda found: str(sum(_VALUES[word] for word in re.split("[- ]", found[0]))),
}
_FIGURE_WORDS = 2

# The year, month and day; a part that is not given is 0.
Day = tuple[int, int, int]


@dataclass(frozen=True)
class Figures:
    days: set[Day]
    times: set[tuple[int, int]]
    currencies: set[str]
    amounts: set[Decimal]
    codes: set[str]
    numbers: set[Decimal]
    words: list[str]

    @property
    def is_empty(self) -> bool:
        return not (self.days or self.times or self.amounts or self.codes or self.numbers)


def same_figures(answer: str, gold: str) -> bool:
    """For each sort of figure that the gold has, the answer has the same ones and no others."""
    given, wanted = figures_in(answer), figures_in(gold)
    if wanted.is_empty:
        return bool(wanted.words) and given.words == wanted.words
    if wanted.amounts and given.amounts:
        pairs = [(given.amounts, wanted.amounts), (given.numbers, wanted.numbers)]
        same_numbers = given.currencies == wanted.currencies and _agree(*pairs)
    else:
        bare = given.numbers or given.amounts or {Decimal(year) for year, _, _ in given.days}
        same_numbers = _agree((bare, wanted.numbers | wanted.amounts))
    return (
        same_numbers
        and _agree((given.times, wanted.times), (given.codes, wanted.codes))
        and (not wanted.days or _same_days(given.days, wanted.days))
    )


def is_figure(text: str) -> bool:
    """Whether it is figures with hardly a word beside them."""
    found = figures_in(text)
    return not found.is_empty and len(found.words) <= _FIGURE_WORDS


def figures_in(text: str) -> Figures:
    rest = text.lower()
    for pattern, replacement in _REWRITES.items():
        rest = re.sub(pattern, replacement, rest)
    currencies = {name for name, pattern in _CURRENCIES.items() if re.search(pattern, rest)}

    def take(*patterns: str) -> list[re.Match[str]]:
        nonlocal rest
        found: list[re.Match[str]] = []
        for pattern in patterns:
            found += re.finditer(pattern, rest)
            rest = re.sub(pattern, " ; ", rest)
        return found

    days = {day for found in take(*_DATES) for day in _days(found.groupdict())}
    rest = _SHARED_HALF.sub(r"\1\3 \2", rest)
    times = {_time(found) for found in take(_TIME)}
    amounts = {Decimal(found["n"]) for found in take(*_AMOUNTS)}
    codes = {found[0] for found in take(_CODE)}
    numbers = {Decimal(found[0]) for found in take(_NUMBER)}
    return Figures(days, times, currencies, amounts, codes, numbers, re.findall(r"\w+", rest))


def _agree(*pairs: tuple[object, object]) -> bool:
    return all(given == wanted for given, wanted in pairs if wanted)


def _same_days(given: set[Day], wanted: set[Day]) -> bool:
    """Either side may leave out the year, and the gold may leave out the day."""

    def fits(one: Day, gold: Day) -> bool:
        same_year = one[0] == gold[0] or 0 in (one[0], gold[0])
        return same_year and one[1] == gold[1] and gold[2] in (0, one[2])

    return all(any(fits(one, gold) for one in given) for gold in wanted) and all(
        any(fits(one, gold) for gold in wanted) for one in given
    )


def _days(parts: dict[str, str | None]) -> set[Day]:
    name = parts["month"] or ""
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    days = (parts.get("day"), parts.get("last") or parts.get("day"))
    return {(int(parts["year"] or 0), month, int(day or 0)) for day in days}


def _time(found: re.Match[str]) -> tuple[int, int]:
    hour = int(found["hour"])
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "pm")
    return hour, int(found["minute"] or 0)
