"""Reading time phrases."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memorist.text.dates import asks_when, find_periods, known_language
from memorist.text.dates.annotate import with_dates

TODAY = date(2023, 5, 7)  # A Sunday.

# Text and its labels; a "de:" prefix lists a language.
CASES = {
    "ran a race yesterday": "2023-05-06",
    "2023-05-01T10:00, 2023/05/02": "2023-05-01; 2023-05-02",
    "7 May 2023 or May 8th, 2023": "2023-05-07; 2023-05-08",
    "the 7th of May": "2023-05-07",
    "in June": "2022-06",
    "I will go in June": "2023-06",
    "in 2022": "2022",
    "Feb 29": "2020-02-29",
    "late May 2022": "2022-05-21 to 2022-05-31",
    "the last week of March 2023": "2023-03-25 to 2023-03-31",
    "the first half of 2022": "2022-01-01 to 2022-06-30",
    "last summer": "2022-06-01 to 2022-08-31",
    "Q3 2021": "2021-07-01 to 2021-09-30",
    "between March and May 2024": "2024-03-01 to 2024-05-31",
    "from 3 to 7 June": "2022-06-03 to 2022-06-07",
    "May 30 - 2 June": "2022-05-30 to 2022-06-02",
    "this May we leave": "2023-05",
    "June 3-7": "2022-06-03 to 2022-06-07",
    "on 2024-06-25/26?": "2024-06-25 to 2024-06-26",
    "2024-06-25/07-02": "2024-06-25 to 2024-07-02",
    "2024-06-25/2024-06-27": "2024-06-25 to 2024-06-27",
    "2024-12-30/01-02": "2024-12-30 to 2025-01-02",
    "2024-06-25--27, 2024-07-01..03": "2024-06-25 to 2024-06-27; 2024-07-01 to 2024-07-03",
    "2024-06-25\u201327, 2024-07-01~03": "2024-06-25 to 2024-06-27; 2024-07-01 to 2024-07-03",
    "2024-06-25-2024-06-27": "2024-06-25 to 2024-06-27",
    "2024/6/25-27, 2024.07.30-08.02": "2024-06-25 to 2024-06-27; 2024-07-30 to 2024-08-02",
    "2024-06-25T22:00+02:00/27T06:00": "2024-06-25 to 2024-06-27",
    "2024-06-25T13:30/26:30, 2024-06-02T10:00-05:00": "2024-06-25; 2024-06-02",
    "2024-06-02T10:00-05, 2024-06-03T10:00~11": "2024-06-02; 2024-06-03",
    "2024-06/08, 2024-11/2025-02": "2024-06-01 to 2024-08-31; 2024-11-01 to 2025-02-28",
    "2024-06-25/24, 2024-06-25/31, 2024-06-25/2023-06-27, 2024-06/05": "",
    "invoice 2024-06-25-26, blog/2024/06/25/26, logs/2024-06-25/26a": "",
    "on June 25-26 and 27-28 June 2024": "2024-06-25 to 2024-06-26; 2024-06-27 to 2024-06-28",
    "January to March": "2023-01-01 to 2023-03-31",
    "November to February 2021": "2020-11-01 to 2021-02-28",
    "March 3, April 5 and May 6, 2020": "2020-03-03; 2020-04-05; 2020-05-06",
    "the week before 25 May 2023": "2023-05-18 to 2023-05-24",
    "the Sunday before 25 May 2023": "2023-05-21",
    "the day before yesterday": "2023-05-05",
    "last Fri": "2023-05-05",
    "last weekend": "2023-04-29 to 2023-04-30",
    "two months ago": "2023-03",
    "a few days ago": "2023-05-02 to 2023-05-05",
    "in two weeks": "2023-05-15 to 2023-05-21",
    "the past 3 days": "2023-05-04 to 2023-05-07",
    "New Year's Eve, Christmas Eve": "2022-12-31; 2022-12-24",
    "25/04/2024 and 03.04.2024": "2024-04-25; 2024-04-03",
    "gestern 昨天 вчера": "2023-05-06; 2023-05-06; 2023-05-06",
    "2025年5月3日": "2025-05-03",
    "2024年3月到5月": "2024-03-01 to 2024-05-31",
    "去年五月下旬": "2022-05-21 to 2022-05-31",
    "2022年上半年": "2022-01-01 to 2022-06-30",
    "上周五": "2023-04-28",
    "三天前": "2023-05-04",
    "先月と来年": "2023-04; 2024",
    "de:am 3. März 2021, vor drei Tagen, morgen": "2021-03-03; 2023-05-04; 2023-05-08",
    "fr:hier et lundi dernier": "2023-05-06; 2023-05-01",
    "es:el 3 de mayo de 2020": "2020-05-03",
    "de:Guten Morgen": "",
    "these 2 may fail": "",
    "a Christmas tree": "",
    "hier morgen": "",
    "This may hurt, and we march on": "",
    "April and June came over": "",
    "paid in 2022 euros for room 2022": "",
    "03/04/2024": "",
    "30 February 2023, 2023-13-45, 7 May 9999, 2023年2月30日": "",
    "my last week at work": "",
}
FRAGMENTS = sorted({word for text in CASES for word in text.split()})


@pytest.mark.parametrize(("case", "labels"), CASES.items())
def test_reads_the_right_days(case: str, labels: str) -> None:
    language, text = (case[:2], case[3:]) if case[2:3] == ":" else ("en", case)
    assert "; ".join(found.label for found in find_periods(text, TODAY, [language])) == labels


def test_reports_spans_and_kinds() -> None:
    text = "İ left yesterday, as on May 21st"
    found = [(text[slice(*p.span)], p.relative, p.yearless) for p in find_periods(text, TODAY)]
    assert found == [("yesterday", True, False), ("May 21st", False, True)]


@settings(deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5)).map(" ".join), st.dates())
def test_never_raises_or_overlaps(text: str, today: date) -> None:
    periods = find_periods(text, today, ["de", "ru", "unknown"])
    offsets = [offset for period in periods for offset in period.span]
    assert offsets == sorted(offsets)
    assert all(period.start <= period.end for period in periods)


def test_recognises_questions_about_time() -> None:
    assert all(map(asks_when, ["When did I move?", "How long ago?", "Wann war das?", "哪天去的"]))
    assert not any(map(asks_when, ["What did I eat when I was ill?", "いつも何を食べる"]))


def test_knows_languages() -> None:
    assert all(map(known_language, ["en", "de", "pt-BR"]))
    assert not any(map(known_language, ["", "xx", "__init__"]))


@pytest.mark.parametrize(
    "text",
    [
        "two weeks from tomorrow",
        "in two weeks from tomorrow",
        "48 hours from tomorrow",
        "a week tomorrow",
        "tomorrow week",
        "a week from next Friday",
        "a year ago yesterday",
        "morgen in zwei Wochen",
        "从明天算起两周后",
        "去年的今天",
    ],
)
def test_no_date_is_added_to_a_part_of_a_phrase(text: str) -> None:
    assert with_dates(text, TODAY, ["en", "de"]) == text


def test_a_date_is_added_to_each_whole_phrase() -> None:
    dated = with_dates("off from today, back the day after tomorrow", TODAY, ["en"])
    assert dated == "off from today [2023-05-07], back the day after tomorrow [2023-05-09]"
