"""One spelling for a number, whether it came in digits, words or Chinese numerals."""

import re
from decimal import Decimal

from .grammar import HAN_DIGITS, HAN_MULTIPLIERS, MULTIPLIERS, NUMBER_WORDS

_SCALE = "|".join(word for word in MULTIPLIERS if word != "k")
_TENS = "|".join(word for word in NUMBER_WORDS if word.endswith("ty"))
_ONES = "one|two|three|four|five|six|seven|eight|nine"
_SMALL = rf"(?:(?:{_TENS})[- ](?:{_ONES})|{'|'.join(NUMBER_WORDS)})\b"

NUMERAL = (
    r"(?:(?<![A-Za-z\d)\]-])-)?(?:(?<![\w.])\.)?\d+(?:[.,:/]\d+)*"
    rf"(?:(?:st|nd|rd|th|k| (?:{_SCALE}))\b)?"
)
SPELT_NUMBER = (
    rf"(?i:\b(?:{_SMALL}|(?:{_SCALE})\b)(?: (?:{_SCALE})\b(?:(?: and)? {_SMALL})?){{0,4}})"
)
HAN_NUMBER = f"[{''.join([*HAN_DIGITS, *HAN_MULTIPLIERS])}]{{1,20}}"

_VALUES = NUMBER_WORDS | HAN_DIGITS
_SCALES = MULTIPLIERS | HAN_MULTIPLIERS
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_SCALED = re.compile(rf"(-?\d{{1,12}}(?:\.\d{{1,6}})?) ?(k|{_SCALE})")


def number_key(token: str) -> str:
    """ "1,200", "1.2k" and "twelve hundred" all give "1200"."""
    text = token.casefold()
    if scaled := _SCALED.fullmatch(text):
        return f"{(Decimal(scaled[1]) * MULTIPLIERS[scaled[2]]).normalize():f}"
    if any(character.isdigit() for character in text):
        digits = re.sub(r"(?:st|nd|rd|th|:00)$", "", text)
        if _GROUPED.fullmatch(digits):
            return digits.replace(",", "")
        # Only a day or an hour drops its leading zero; a code such as 0417 keeps it.
        return re.sub(r"^0(?=\d(?::|$))", "", digits)
    if all(character in HAN_DIGITS for character in text):
        return "".join(str(HAN_DIGITS[character]) for character in text)
    return str(_summed(re.findall(r"[^\W一-鿿〇]+|\w", text)))


def _summed(parts: list[str]) -> int:
    groups: list[int] = []
    for part in parts:
        if part in _SCALES:
            smaller = 0
            while groups and groups[-1] < _SCALES[part]:
                smaller += groups.pop()
            groups.append((smaller or 1) * _SCALES[part])
        elif part in _VALUES:
            groups.append(_VALUES[part])
    return sum(groups)
