import io
import json
from datetime import UTC, datetime

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.importers.base import ImportFile, Options, Owned, Problem, Skipped
from memorist.importers.formats import reader_for
from tests.support.paths import CASES

CLEAN = """\
id,at,text,lat,lon,tags,Total Paid
1,2024-05-07 14:30,"Café, then the tram",41.15,-8.61,food|trip,18.40
2,2024-05-23 09:05,"She said ""olá""
and left",,,,7.50
"""
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = """\
id;at;text;lat;lon;tags;Total Paid;
1;07.05.2024 14:30;Café, then the tram;41,15;-8,61;"food;trip";18,40;
;;;;;;;
2;23.05.2024 09:05;"She said ""olá""
and left";;;;7,50;
"""
SPLIT = """\
ID\tDate\tTime\tDescription\tLatitude\tLongitude\tLabels\tTOTAL PAID
1\tMay 7, 2024\t2:30 PM\tCafé, then the tram\t41.15 N\t8.61° W\tfood, trip\t18.40
2\t5/23/24\t9:05 AM\t"She said ""olá""
and left"\t\t\t\t7.50
"""


def read(content, name="diary.csv", named=True, **options):
    data = content if isinstance(content, bytes) else content.encode()
    file = ImportFile(name, lambda: io.BytesIO(data), was_named=named)
    settings = {"user_id": "ana"} | options
    return list(reader_for(file).read(file, Options(Settings(), UTC, **settings)))


def records(*arguments, **options):
    return [item for item in read(*arguments, **options) if isinstance(item, dict)]


def lines(*values):
    return "\n".join(map(json.dumps, values))


def test_columns_become_fields_and_the_rest_metadata():
    first, second = read(CLEAN)
    assert (first["kind"], first["text"]) == ("document", "Café, then the tram")
    assert first["at"] == datetime(2024, 5, 7, 14, 30, tzinfo=UTC)
    assert (first["lat"], first["lon"], first["tags"]) == (41.15, -8.61, ["food", "trip"])
    assert first["metadata"] == {"id": "1", "total_paid": "18.40"}
    assert (second["text"], second["lat"]) == ('She said "olá"\nand left', None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        SEMICOLONS,
        f"sep=;\n{SEMICOLONS}",
        f"My diary, May 2024\nDate:,2024-06-01\n\n{CLEAN}\n\n",
        f"Notes;;;;;;;\n{SEMICOLONS}",
        SPLIT,
        f" Id , Created At ,CONTENT,Lat,Lng,Tags,totalPaid\n{BODY}",
        CLEAN.replace("2024-05-07 14:30", "45419.604166667"),
        CLEAN.replace("2024-05-07 14:30", "1715092200"),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace("\n1,", "\n1.0,"),
        f"{CLEAN}{CLEAN.splitlines()[0]}\n",
    ],
    ids=range(15),
)
def test_a_table_reads_the_same_however_it_was_saved(saved):
    assert records(saved) == read(CLEAN)


def test_a_spreadsheets_unicode_text_is_a_table_and_other_text_is_not():
    assert [r["id"] for r in read(SPLIT.encode("utf-16"), "d.txt")] == [
        r["id"] for r in read(CLEAN)
    ]
    assert read("Dear Rui,\n\tthe text\tis late.\n", "d.txt")[0]["title"] == "d"


def test_ambiguous_dates_name_the_option():
    table = "date,text\n03/04/2024,Dentist\n"
    with pytest.raises(InvalidInputError, match=r"ambiguous.*--date-order"):
        read(table)
    assert read(table, date_order="mdy")[0]["at"].month == 3


def test_a_table_with_no_text_column_is_searchable_by_its_cells():
    [row] = records("Receipts\nDate,Shop,Amount,Role,Time\n2024-05-07,Lidl,9.99,buyer,45\n")
    assert row["text"] == "shop: Lidl\namount: 9.99\nrole: buyer\ntime: 45"
    assert (row["kind"], row["at"].day, row["metadata"]["shop"]) == ("document", 7, "Lidl")


def test_units_and_totals_are_not_records():
    units_row, totals, row = read("date,shop,amount\n,,EUR\n2024-05-07,Lidl,9.99\nTotal,,9.99\n")
    assert {units_row.where, totals.where} == {"line 2", "line 4"}
    assert row["metadata"] == {"shop": "Lidl", "amount": "9.99"}


def test_a_record_that_holds_a_list_is_not_unwrapped():
    [row] = read('{"text": "Receipt", "items": [{"name": "Tea"}], "history": [{"a": 1}]}', "a.json")
    assert (row["text"], list(row["metadata"])) == ("Receipt", ["items", "history"])


def test_one_column_keeps_its_commas():
    found = read("text\nEggs, milk\nBread\nTea, rice, jam\n")
    assert [row["text"] for row in found] == ["Eggs, milk", "Bread", "Tea, rice, jam"]


def test_a_bad_row_names_its_line_and_stops_no_other():
    found = read(
        'Diary\ndate,text,lat,lon\n2024-05-07,"Two\nlines"\nsoon,Bad time\n,"Open quote\n'
        ',Far,91,0\n,Half,41,\n,a,1,2,3\n2024-05-08,,,\n,"Undated, and good"\n'
    )
    problems = {item.where: item.reason for item in found if isinstance(item, Problem)}
    causes = {5: "'soon'", 6: "not closed", 7: "90", 8: "one of lat", 9: "5 cells", 10: "nothing"}
    assert problems.keys() == {f"line {number}" for number in causes}
    assert all(cause in problems[f"line {number}"] for number, cause in causes.items())
    kept = [(item["text"], bool(item["at"])) for item in found if isinstance(item, dict)]
    assert kept == [("Two\nlines", True), ("Undated, and good", False)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [("2024-05-07,Dentist\n2024-05-08,Swim\n", "header row"), (b"\xd0\xcf\x11\xe0..", "as CSV")],
)
def test_what_is_no_table_is_refused(content, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read(content)


def test_a_user_id_column_never_changes_the_owner_or_mixes_users():
    table = "user_id,text\nana,Mine\nrui,His\n,Nobody's\n"
    skipped, mine = read(table)
    assert (skipped.where, mine["text"]) == ("2 rows", "Mine")
    assert [r["text"] for r in records("user_id,text\nold,Mine\n")] == ["Mine"]
    owned = [item for item in read(table, user_id=None) if isinstance(item, Owned)]
    assert [(user, record["text"]) for user, record in owned] == [("ana", "Mine"), ("rui", "His")]
    with pytest.raises(InvalidInputError, match="not 'eva'"):
        read(table, user_id="eva")


def test_only_the_user_speaks_as_the_user():
    table = "sender,message\nAna,Hi\nRui,I am vegan\nAna,Hi\n"
    found = read(table, me="ana")
    assert [(r["kind"], r["role"]) for r in found] == [
        ("message", role) for role in ("user", "participant", "user")
    ]
    assert len({r["id"] for r in found}) == 3
    assert [r["id"] for r in read(f"{table}Rui,Bye\n")][:3] == [r["id"] for r in found]


def test_json_in_any_wrapping_gives_the_tables_records():
    rows = [
        {
            "id": 1,
            "timestamp": "2024-05-07T14:30:00",
            "text": "Café, then the tram",
            "location": {"lat": 41.15, "lng": -8.61},
            "tags": ["food", "trip"],
            "metadata": {"total_paid": "18.40"},
        }
    ]
    expected = read(CLEAN)[0]["id"]
    for name, content in [
        ("a.json", json.dumps(rows).encode("utf-16")),
        ("a.json", json.dumps({"Records": rows})),
        ("a.jsonl", f"\n{lines(*rows)}\r\n\r\n"),
        ("a.ndjson", json.dumps(rows[0], indent=2) + "\nnull"),
    ]:
        assert [record["id"] for record in read(content, name, named=False)] == [expected]


def test_conversations_keep_apart_and_leave_out_system_prompts():
    turns = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
    ]
    found = read(lines({"messages": turns}, {"id": "s2", "messages": turns}), "chats.jsonl")
    assert [item.where for item in found[:2]] == ["line 1, message 1", "line 2, message 1"]
    assert [(r["role"], r["text"]) for r in found[2:]] == [("user", "Hi")] * 2
    assert found[2]["session_id"] != found[3]["session_id"] == "s2"


def test_a_damaged_json_line_is_named():
    found = read('{"text": "a"}\n\n{"text": "b\n[1]\n{"text": "c"}', "a.jsonl")
    assert [item.where for item in found[:2]] == ["line 3", "line 4"]
    assert [record["text"] for record in found[2:]] == ["a", "c"]


def test_an_export_is_pointed_to_restore():
    export = (CASES / "export-1.jsonl").read_bytes()
    with pytest.raises(InvalidInputError, match="memorist restore"):
        read(export, "backup.jsonl")


@pytest.mark.parametrize(
    "value", [{"name": "app", "description": "An app", "author": "X"}, [1, 2], [{"a": 1}, {"a": 2}]]
)
def test_unrelated_json_in_a_folder_is_skipped(value):
    [item] = read(json.dumps(value), "other.json", named=False)
    assert isinstance(item, Skipped)


def test_files_that_share_a_name_and_row_ids_overwrite_nothing(memory, tmp_path):
    for folder, text in (("a", "Dentist at nine"), ("b", "Swim at ten")):
        (tmp_path / "in" / folder).mkdir(parents=True)
        (tmp_path / "in" / folder / "notes.csv").write_text(f"id,text\n1,{text}\n")
    assert len(memory.import_files(tmp_path / "in", user_id="ana").stored) == 2
    assert not memory.import_files(tmp_path / "in", user_id="ana").stored
    hits = memory.recall("dentist", user_id="ana", where={"id": "1"})
    assert [hit.text for hit in hits] == ["Dentist at nine", "Swim at ten"]
