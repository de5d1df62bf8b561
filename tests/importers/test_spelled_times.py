from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.importers.spelled_times import is_blank, read_times

ROME = ZoneInfo("Europe/Rome")


def days(texts, order=None, **more):
    return [at and at.date().isoformat() for at in read_times(texts, UTC, order, **more)]


SPELLINGS = {
    "2024-03-25T00:00:00+01:00": (
        "2024-03-25|2024-3-25|2024/03/25|2024.3.25|20240325|25/03/2024|3/25/24|25.03.24|25-3-2024|"
        "25 March 2024|March 25th, 2024|25-MAR-24|Mon, Mar 25 2024|2024-Mar-25|25. März 2024|"
        "25 de marzo de 2024|lundi 25 mars 2024|2024年3月25日|二〇二四年三月二十五日|2024. 3. 25.|"
        "Monday 25.03.24|3/25/24 12:00 AM|25/03/2024 0:00|2024年3月25日 凌晨12:00|٢٥/٣/٢٠٢٤"
    ),
    "2024-03-25T14:30:00+01:00": (
        "2024-03-25 14:30|2024-03-25t14:30:00|2024:03:25 14:30:00|3/25/24, 2:30\u202fPM|"
        "25/3/24 2:30 p. m.|25.03.2024 klo 14.30|25/03/2024 14h30|25.03.24, 2:30 nachm.|"
        "2024年3月25日 星期一 下午2:30|2024年3月25日14时30分|2024/3/25 下午2点半|1711373400|"
        "1711373400000|1711373400.0|20240325143000|20240325_143000|2024. 3. 25. 오후 2:30|"
        "Mon, 25 Mar 2024 14:30:00 +0100 (CET)|Mon Mar 25 14:30:00 CET 2024|14:30 25/03/2024|"
        "March 25, 2024 at 2:30pm|2024-03-25 2:30 PM|25.03.24 14.30.00|2024-03-25 14.30|"
        "Mon Mar 25 2024 14:30:00 GMT+0100 (Central European Standard Time)|14:30 25.03.24"
    ),
    "2024-03-25T14:00:00-05:00": (
        "2024-03-25T14:00:00-05:00|2024-03-25 14:00:00 -0500|25 Mar 24 14:00 EST|"
        "March 25, 2024 2 PM UTC-5"
    ),
    "2024-03-25T14:30:00.250000+00:00": "2024-03-25T14:30:00.25Z|2024-03-25 14:30:00,250 UTC",
    "2024-03-25T00:30:00+01:00": "2024/3/25 晚上12:30|25.03.24, 12:30 nachts",
    "2024-03-25T11:30:00+01:00": "2024/3/25 中午11:30|25/03/24 11:30 da manhã",
    "2024-03-25T21:30:00+01:00": "2024/3/25 晚上9:30|25/03/24 9:30 da noite|25/3/24 9:30 em",
    "1999-12-31T12:05:00+01:00": "31/12/99 12:05 pm|1999年12月31日 中午12:05",
}


@pytest.mark.parametrize("meant", SPELLINGS)
def test_spellings(meant):
    texts = SPELLINGS[meant].split("|")
    read = {text: read_times([text], ROME, None)[0] for text in texts}
    assert {text: at and at.isoformat() for text, at in read.items()} == dict.fromkeys(texts, meant)


def test_a_missing_or_impossible_part_is_unreadable_and_not_blank():
    texts = (
        "March 2024|25 March|2024|14:30|yesterday|Monday|3/25|2024-03|2024-02-30|31/31/2024|45376|"
        "2024-03-25 25:00|2024-03-25 14:30 XYZ|2024-03-25 14:30 IST|"
        "3月25日|25/3/2567|0001-01-01|2024-03-25 13:00 am|"
        "room 1 2 2024|March 25 14:30|1.2.3|25 March 14.30"
    )
    assert [text for text in texts.split("|") if days([text]) != [None] or is_blank(text)] == []


def test_blanks():
    assert days(["", " ", "N/A"]) == [None] * 3
    assert all(map(is_blank, ["", " ", "N/A"]))


def test_a_zone_name_with_several_meanings_is_the_users_own():
    [at] = read_times(["Mon Mar 25 14:30:00 CST 2024"], ZoneInfo("Asia/Shanghai"), None)
    assert at.isoformat() == "2024-03-25T14:30:00+08:00"


def test_the_column_settles_the_order_before_the_option_does():
    assert days(["03/04/2024", "13/04/2024"], "mdy") == ["2024-04-03", "2024-04-13"]
    assert days(["03/04/24", "", "04/13/24"]) == ["2024-03-04", None, "2024-04-13"]
    assert days(["03/04/2024"], "mdy") == ["2024-03-04"]
    assert days(["24/03/05"], "ymd") == ["2024-03-05"]
    assert days(["04/04/2024"]) == ["2024-04-04"]


@pytest.mark.parametrize(
    "texts", [["03/04/2024"], ["3.4.24", "2024-04-13"], ["13/04/24", "04/13/24", "03/04/24"]]
)
def test_ambiguity_names_the_value_and_the_option(texts):
    with pytest.raises(InvalidInputError, match=r"3 April 2024 or 4 March 2024.*--date-order"):
        days(texts)


def test_sequence_counts_only_when_it_is_decisive():
    assert days(["11/03/24", "02/04/24"], in_sequence=True) == ["2024-03-11", "2024-04-02"]
    assert days(["24-03-30", "24-04-02"], in_sequence=True) == ["2024-03-30", "2024-04-02"]
    for texts, in_sequence in (["11/03/24", "02/04/24"], False), (["01/03/24", "02/03/24"], True):
        with pytest.raises(InvalidInputError, match="date_order"):
            days(texts, in_sequence=in_sequence)


def test_a_two_digit_year_comes_first_only_on_evidence():
    assert days(["13/05/24", "14/01/24"], in_sequence=True) == ["2024-05-13", "2024-01-14"]
    with pytest.raises(InvalidInputError, match=r"--date-order dmy\|ymd"):
        days(["24-03-05", "24-03-06"], in_sequence=True)
