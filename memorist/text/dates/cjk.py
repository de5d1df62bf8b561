"""Chinese and Japanese time phrases."""

from dataclasses import replace
from datetime import date, timedelta

from .days import days_from, part_of, rolling_days, unit_days, units_away, year_days
from .rules import (
    CJK,
    Match,
    Reading,
    Rule,
    any_of,
    from_clock,
    in_months,
    numbered,
    on_day,
    on_days,
)

_DIGITS = numbered("零/\u3007 一 二/两/兩 三 四 五 六 七 八 九", 0)
_DAY_OFFSETS = numbered(
    "大前天 前天/一昨日/おととい 昨天/昨日/昨晚/昨夜/昨晩/きのう 今天/今日/"
    "今晚/今夜/今晩/今朝/今早 "
    "明天/明日/明晚/明早/あした 后天/後天/明後日/あさって 大后天/大後天",
    -3,
)
_YEAR_OFFSETS = numbered("前年/一昨年 去年/昨年 今年 明年/来年 后年/後年/再来年", -2)
_DIRECTIONS = numbered("上上/先々 上/先 这/這/本/今 下/来 下下/再来", -2)
_WEEKDAYS = numbered("一/月曜 二/火曜 三/水曜 四/木曜 五/金曜 六/土曜 日/天/日曜", 0)
_SEASON_STARTS = {"春": 3, "夏": 6, "秋": 9, "冬": 12}
_UNITS = {"天": "day", "日": "day", "月": "month", "年": "year"}
_PARTS = {
    spelling: part
    for part, spellings in {
        "early": "初 初め 上旬 年初 月初",
        "mid": "中旬",
        "late": "底 末 下旬 年底 年末 月底",
        "first half": "上半年 上半月 上半期 前半",
        "second half": "下半年 下半月 下半期 後半",
    }.items()
    for spelling in spellings.split()
}

_NUMERALS = r"\d十" + "".join(_DIGITS)
_NUMBER = rf"[{_NUMERALS}]{{1,3}}"
_FRESH = rf"(?<![{_NUMERALS}百千])"
_YEAR = rf"(?:{_FRESH}(?P<year>[{_NUMERALS}]{{4}}) ?年|(?P<near_year>{any_of(_YEAR_OFFSETS)}))"
_IN_YEAR = rf"(?:{_YEAR}[的の]? ?)?"
_PART = rf"(?:[的の]?(?P<part>{any_of(_PARTS)})(?![次中级恋]))?"
_WEEK = "(?:周|週|星期|礼拜|禮拜)"
# In 晚上, 马上 or 一下 the last character does not mean "previous" or "next".
_DIRECTION = rf"(?<![晚早马馬网线一以楼身路加])(?P<which>{any_of(_DIRECTIONS)})一?[个個]?"
_AMOUNT = (
    rf"(?P<count>{_NUMBER}|[几幾数]) ?(?:[个個ヶヵかカ]|(?!月))(?P<unit>[天日月年]|{_WEEK})間?"
)


def _number(text: str) -> int:
    tens, ten, ones = text.partition("十")
    if ten:
        return _number(tens or "1") * 10 + _number(ones or "0")
    return int("".join(str(_DIGITS.get(character, character)) for character in text))


def _refined(reading: Reading, match: Match, today: date) -> Reading:
    """Apply the year and the part that the match holds."""
    groups = match.groupdict()
    if year := groups.get("year"):
        reading = replace(reading, year=_number(year))
    elif near_year := groups.get("near_year"):
        reading = replace(reading, year=today.year + _YEAR_OFFSETS[near_year], relative=True)
    part = groups.get("part")
    return reading.adjusted(lambda days: part_of(days, _PARTS[part])) if part else reading


def _month_or_day(match: Match, today: date) -> Reading:
    month, day = _number(match["month"]), match["day"] or match["bare_day"]
    if match["last_day"]:
        reading = on_days(month, _number(day), _number(match["last_day"]))
    else:
        reading = on_day(month, _number(day)) if day else in_months(month)
    return _refined(reading, match, today)


def _year(match: Match, today: date) -> Reading:
    return _refined(Reading(year_days), match, today)


def _season(match: Match, today: date) -> Reading:
    return _refined(in_months(_SEASON_STARTS[match["season"]], 3), match, today)


def _quarter(match: Match, today: date) -> Reading:
    return _refined(in_months(_number(match["quarter"]) * 3 - 2, 3), match, today)


def _bare_part(match: Match, today: date) -> Reading:
    unit = "month" if "月" in match["part"] else "year"
    return _refined(from_clock(unit_days(today, unit, 0)), match, today)


def _day_word(match: Match, today: date) -> Reading:
    return from_clock(unit_days(today, "day", _DAY_OFFSETS[match[0]]))


def _nearby_week(match: Match, today: date) -> Reading:
    days = unit_days(today, "weekend" if match["end"] else "week", _DIRECTIONS[match["which"]])
    if match["weekday"]:
        days = days_from(days.start + timedelta(_WEEKDAYS[match["weekday"]]))
    return from_clock(days)


def _nearby_month(match: Match, today: date) -> Reading:
    days = unit_days(today, "month", _DIRECTIONS[match["which"]])
    if match["day"]:
        days = days_from(days.start.replace(day=_number(match["day"])))
    return _refined(from_clock(days), match, today)


def _counts(match: Match) -> tuple[int, int]:
    return (2, 5) if match["count"] in "几幾数" else (_number(match["count"]),) * 2


def _away(match: Match, today: date) -> Reading:
    sign, (fewest, most) = -1 if match["side"] == "前" else 1, _counts(match)
    unit = _UNITS.get(match["unit"], "week")
    return from_clock(units_away(today, unit, sign * fewest, sign * most))


def _recent(match: Match, today: date) -> Reading:
    return from_clock(rolling_days(today, _UNITS.get(match["unit"], "week"), -_counts(match)[1]))


RULES = (
    Rule(
        CJK,
        rf"{_IN_YEAR}{_FRESH}(?<![上下])(?P<month>{_NUMBER}) ?月份?"
        rf"(?: ?(?:(?P<day>{_NUMBER}) ?[日号號]|(?P<bare_day>{_NUMBER})(?=[-到至~]))"
        rf"(?:(?:[-到至~〜]|から)(?P<last_day>{_NUMBER})[日号號])?|{_PART})",
        _month_or_day,
    ),
    Rule(CJK, rf"(?<![以之目将未]){_YEAR}(?! ?{_NUMBER} ?月){_PART}", _year),
    Rule(CJK, rf"{_IN_YEAR}(?P<season>[春夏秋冬])(?:[天季]|(?<=[年の].)|(?=に))", _season),
    Rule(CJK, rf"{_IN_YEAR}第?(?P<quarter>[1-4一二三四])(?:季度|四半期)", _quarter),
    Rule(CJK, rf"{_FRESH}(?P<part>[上下]半年|[年月][初底末])(?![次中级恋])", _bare_part),
    Rule(CJK, rf"(?:(?<![以之目然最])|(?![前后後]))(?:{any_of(_DAY_OFFSETS)})(?!本)", _day_word),
    Rule(
        CJK,
        rf"{_DIRECTION}{_WEEK}(?:(?P<end>末)|の?(?P<weekday>{any_of(_WEEKDAYS)})"
        r"(?![起直共些定次个])(?:(?<=曜)日)?)?",
        _nearby_week,
    ),
    Rule(CJK, rf"{_DIRECTION}月(?:の?(?P<day>{_NUMBER})[日号號]|{_PART})", _nearby_month),
    Rule(CJK, rf"{_FRESH}{_AMOUNT}[以之]?(?P<side>[前后後])", _away),
    Rule(CJK, rf"(?:过去|過去|最近)的?{_AMOUNT}", _recent),
)
