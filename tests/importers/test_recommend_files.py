"""Files of items and of interactions, as shops, data frames and spreadsheets write them."""

import json
from zoneinfo import ZoneInfo

import pytest

from memorist import InvalidInputError
from memorist.domain.settings import Settings
from memorist.importers.base import Options
from memorist.importers.tables.interaction_rows import read_interaction_rows, read_rating
from memorist.importers.tables.item_rows import read_item_rows

AMELIE = {"id": "7", "title": "Amélie", "description": "", "tags": ["Comedy", "Romance"]}
RATED = {"user_id": "1", "item_id": "7", "at": "2024-05-17T14:30:00+00:00", "rating": 3.5}
HEADER = "user_id,item_id,rating,at\n"


def items(text, encoding="utf-8", **chosen):
    return read_item_rows(text.encode(encoding), chosen, Settings())


def interactions(text, chosen=(), defaults=(), zone="UTC", **options):
    options = Options(Settings(), ZoneInfo(zone), **options)
    return read_interaction_rows(text.encode(), dict(chosen), options, dict(defaults))


def records(reading):
    assert reading.problems == []
    return [row.record for row in reading.rows]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "movieId,title,genres\r\n7,Amélie,Comedy|Romance\r\n",
        "Our films\n\nSKU;Product Name;Categories\n7.0;Amélie;Comedy, Romance\n;;\n",
        "id,movie_id,title,genres\n1,7,Amélie,\"['Comedy', 'Romance']\"\n",
        "id,sku,title,genres\n7,X-1,Amélie,Comedy;Romance\n",
        '{"id": 7, "name": "Amélie", "tags": [["Comedy", "Romance"]], "summary": NaN}\n',
        '{"items": [{"id": "7", "title": "Amélie", "tags": [{"name": "Comedy"}, "Romance"]}]}',
        '{"7": {"title": "Amélie", "description": "[]", "genres": "Comedy|Romance"}}',
    ],
)
def test_an_item_is_the_same_however_it_is_written(text, encoding):
    assert records(items(text, encoding)) == [AMELIE]


def test_paragraphs_are_joined_and_a_mark_for_no_tags_is_no_tag():
    text = "asin,title,description,genres\n007,1917,\"['One.', '', 'Two.']\",(no genres listed)"
    expected = {"id": "007", "title": "1917", "description": "One.\nTwo.", "tags": []}
    assert records(items(text)) == [expected]


def test_a_named_column_wins_over_a_guess():
    text = "Nr,id,Bezeichnung (DE),title,summary\n7,1,Amélie,Mrs,Not wanted\n"
    reading = items(text, id="nr", title="Bezeichnung (DE)", description="")
    assert records(reading) == [AMELIE | {"tags": []}]
    assert reading.unused == ["id", "title", "summary"]


def test_an_id_with_two_meanings_is_a_fault_and_a_repeated_row_is_not():
    reading = items("id,title\n1,Heat\n1,Heat\n1,Alien\n2,\n9.78031E+12,Emma\n")
    assert [row.where for row in reading.rows + reading.skipped] == ["line 2", "line 3"]
    faults = dict(reading.problems)
    assert "also that of line 2" in faults["line 4"]
    assert "no 'title'" in faults["line 5"]
    assert "Save that column as text" in faults["line 6"]


@pytest.mark.parametrize(
    "text",
    [
        "userId,movieId,rating,timestamp\n1,7,3.5,1715956200\n",
        "Customer ID;Product ID;Stars;Date;Time\n1.0;7.0;3,5;17.05.2024;14:30\n",
        "user\titem\trating\tdate\n1\t7\t7/10\tMay 17, 2024 2:30 PM\n",
        '{"reviewerID": "1", "asin": "7", "overall": 3.5, "reviewTime": "05 17, 2024", '
        '"unixReviewTime": 1715956200}',
        '[{"user_id": 1, "item_id": 7, "rating": "3.5 stars", "at": 1715956200000, "text": null}]',
    ],
)
def test_an_interaction_is_the_same_however_it_is_written(text):
    assert records(interactions(text)) == [RATED]


@pytest.mark.parametrize(
    ("text", "rating"), [("0", 0), (".5", 0.5), ("★★★☆☆", 3), ("4 out of 5", 4), ("N/A", None)]
)
def test_ratings(text, rating):
    assert read_rating(text, 5) == rating


def test_each_bad_row_is_named_with_its_cause():
    rows = ["1,7,good,2024-05-17", "1,7,8,2024-05-17", "1,7,4,soon", "1,,4,2024-05-17", "1,7,4,"]
    causes = ["not a number", "MEMORIST_TOP_RATING", "'soon'", "item_id is empty", "no time"]
    reading = interactions(HEADER + "\n".join(rows))
    assert [where for where, _ in reading.problems] == [f"line {n}" for n in range(2, 7)]
    assert all(cause in why for cause, (_, why) in zip(causes, reading.problems, strict=True))


def test_json_lines_with_a_comment_a_gap_and_an_action_as_typed():
    rows = [RATED | {"action": "Disliked."}, RATED | {"user_id": float("nan")}]
    reading = interactions("\n".join(["# exported", *map(json.dumps, rows)]))
    assert [row.record for row in reading.rows] == [RATED | {"action": "disliked"}]
    assert [where for where, _ in reading.problems] == ["line 1", "line 3"]


def test_defaults_fill_gaps_and_overrule_nothing():
    text = "sku,date,event\n7,,\n8,2024-05-17 09:00,returned\n"
    defaults = {"at": "2024-01-01", "action": "bought"}
    found = records(interactions(text, defaults=defaults, user_id="ana", zone="Asia/Tokyo"))
    assert [list(record.values()) for record in found] == [
        ["ana", "7", "2024-01-01T00:00:00+09:00", "bought"],
        ["ana", "8", "2024-05-17T09:00:00+09:00", "returned"],
    ]


def test_one_users_rows_never_go_to_another():
    text = HEADER + "1,7,3.5,2024-05-17 14:30\n2,8,1,2024-05-18\n"
    reading = interactions(text, user_id="1")
    assert (records(reading), [row.where for row in reading.skipped]) == ([RATED], ["line 3"])
    with pytest.raises(InvalidInputError, match="No row is the user 'ana'"):
        interactions(text, user_id="ana")


def test_the_order_of_day_and_month_is_never_guessed():
    text = HEADER + "1,7,4,03/04/2024\n"
    with pytest.raises(InvalidInputError, match="--date-order"):
        interactions(text)
    assert records(interactions(text, date_order="dmy"))[0]["at"].startswith("2024-04-03")


@pytest.mark.parametrize(
    ("text", "chosen", "remedy"),
    [
        ("", {}, "no rows"),
        (HEADER, {}, "no rows"),
        ("[]", {}, "no rows"),
        ('{"user_id": 1, "item_id"', {}, "line 1: It is not valid JSON"),
        ("1,7,3.5,1715956200\n2,7,4.0,1715956200\n", {}, "Add a header"),
        ("user,thing,at\n1,7,2024-05-17\n", {}, r"\(user, thing, at\) with --column item_id="),
        ("item,at\n7,2024-05-17\n", {}, "--user"),
        (json.dumps({"user": 1, "item": 7}), {}, "--at"),
        (HEADER + "1,7,4,2024-05-17", {"stars": "rating"}, "no field 'stars'"),
        (HEADER + "1,7,4,2024-05-17", {"rating": "stars"}, "no column 'stars'"),
        ("PK\x03\x04", {}, "Save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_used_gets_a_remedy(text, chosen, remedy):
    with pytest.raises(InvalidInputError, match=remedy):
        interactions(text, chosen)
