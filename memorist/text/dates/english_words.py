"""English vocabulary shared by the English rules."""

from .rules import any_of, numbered

MONTHS = numbered(
    "january/jan february/feb march/mar april/apr may june/jun july/jul august/aug "
    "september/sept/sep october/oct november/nov december/dec",
    1,
)
WEEKDAYS = numbered(
    "monday/mon tuesday/tues/tue wednesday/weds/wed thursday/thurs/thur/thu friday/fri "
    "saturday/sat sunday/sun",
    0,
)
SEASON_STARTS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
DIRECTIONS = {"last": -1, "this past": -1, "this": 0, "next": 1, "this coming": 1}
NUMBERS = numbered(
    "one/a/an two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen",
    1,
) | {
    name: tens * 10
    for name, tens in numbered("twenty thirty forty fifty sixty seventy eighty ninety", 2).items()
}
VAGUE_COUNTS = {"couple": (2, 3), "few": (2, 5), "several": (3, 7)}

MONTH = any_of(MONTHS)
WEEKDAY = any_of(WEEKDAYS)
DIRECTION = any_of(DIRECTIONS)
COUNT = (
    r"(?:(?<![.,])\d{1,3}|(?:a )?(?:couple(?: of)?|few)|several"
    rf"|[a-z]{{3,5}}ty[-\s](?:one|two|three|four|five|six|seven|eight|nine)|{any_of(NUMBERS)})"
)
NOT_A_QUANTITY = (
    r"(?![.,:]\d| ?[%€$£]| (?:euros?|dollars?|pounds?|usd|eur|yen|percent|people|words|steps|"
    r"miles?|km|kg|met(?:er|re)s|feet|calories|points|pieces|pixels|times|items|lines|rows|"
    r"(?:second|minute|hour|day|week|month|year)s)\b)"
)


def count_range(phrase: str) -> tuple[int, int]:
    """The lowest and highest number that a match of ``COUNT`` can mean."""
    words = phrase.replace("-", " ").split()
    for word in words:
        if word in VAGUE_COUNTS:
            return VAGUE_COUNTS[word]
    count = sum(NUMBERS.get(word) or int(word) for word in words)
    return count, count
