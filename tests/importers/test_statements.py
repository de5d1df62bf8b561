"""Tables as banks save them: every cell is found, and dates are known by their values."""

import random
from datetime import date, timedelta

import pytest

from memorist import InvalidInputError
from memorist.importers.tables import row_records
from memorist.retrieval import index, reindex
from tests.support.data.mail import read_files, reasons

BANK = (
    "Date,Payee,Memo,Amount\n2024-05-23,Lidl,weekly shop,41.20\n2024-05-24,Decathlon,tent,89.00\n"
)


@pytest.fixture
def load(memory, tmp_path):
    def load(content, name="bank.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return memory.import_files(tmp_path / name, user_id="ana", **options)

    return load


def test_every_cell_is_searched_and_shown(memory, load):
    load("Date;Time;Description;Place;Amount\n23.05.2024;14:30;Hotel, final invoice;Porto;412,50\n")
    load(BANK)
    context = memory.context("What did the hotel in Porto finally cost?", user_id="ana")
    assert "Hotel, final invoice amount: 412.50" in context.text
    answer = memory.answer("What did I buy at Decathlon?", user_id="ana")
    assert answer.text == "tent\npayee: Decathlon\namount: 89.00"


def test_only_cells_that_say_something_new_are_added(memory, load):
    load("id,Shop,Amount\n1,Lidl,9.99\n")
    load("id,Memo,Fee,Type\nINV-7731,Roof repair,n/a,direct_debit\n")
    memory.add_records([{"text": "Mine", "metadata": {"tenant": "x"}}], user_id="ana")
    assert {hit.text for hit in memory.recall("INV-7731", user_id="ana")} == {
        *("shop: Lidl\namount: 9.99", "Roof repair\nid: INV-7731", "Mine")
    }
    assert memory.recall("direct debit", user_id="ana")[0].id == "INV-7731"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Title,Author,Date Read\nSalt Roads,R. Vale,2024/05/23\n"),
        ("a.csv", "Date Processed,Description,Amount\n23-May-2024,Bakery,4.10\n"),
        ("a.csv", "Buchungstag;Buchungstext;Betrag\n23.05.2024;Bäckerei;-4,10\n"),
        ("a.csv", "Booked,Memo\n45435,Bakery\n"),
        ("a.csv", "Sort Code,Booked,Memo\n20-11-45,23/05/24,Bakery\n"),
        ("a.csv", "Konto,Bokförd,Text,Saldo\n1716000000,20240523,Bageri,45000\n"),
        ("a.csv", 'Date,Description\n"05/23/2024 as of 05/22/2024",Interest\n'),
        ("a.json", '{"messages":[{"sender":"Ben","timestamp_ms":1716474600000,"content":"Hi"}]}'),
    ],
)
def test_a_date_column_is_known_by_its_values(tmp_path, name, content):
    [record], receipt = read_files(tmp_path, {name: content})
    assert (record["at"][:10], receipt.skipped, receipt.undated) == ("2024-05-23", [], [])


def test_of_several_date_columns_the_receipt_names_the_one_taken(tmp_path):
    table = "Valuta;Buchung;Uhrzeit;Betrag\n25.05.2024;23.05.2024;14:30;1\n26.05.2024;offen;;2\n"
    table += "27.05.2024;24.05.2024;;3\n"
    records, receipt = read_files(tmp_path, {"a.csv": table})
    times = [record.get("at") for record in records]
    assert times == ["2024-05-23T14:30:00Z", None, "2024-05-24T00:00:00Z"]
    assert "dated by 'buchung', and not by 'valuta'" in reasons(receipt.skipped)
    assert [entry.reason for entry in receipt.undated] == ["its 'buchung' is empty or no date"]


def test_a_row_that_names_groups_of_columns_is_not_the_header(tmp_path):
    table = "Details,,,Money\nPosted,Shop,Memo,Amount\n2024-05-23,Lidl,Tea,4.10\n"
    [record], _ = read_files(tmp_path, {"a.csv": table})
    assert list(record["metadata"]) == ["posted", "shop", "amount"]


def test_an_accounts_details_may_be_longer_than_its_statement(tmp_path):
    table = "Konto:;Giro\nVon:;01.05.2024\nBis:;31.05.2024\nSaldo:;1,00 EUR\n\n"
    table += "Buchungstag;Buchungstext;Empfänger;Betrag\n23.05.2024;Lastschrift;Rewe;-4,10\n"
    [record], receipt = read_files(tmp_path, {"a.csv": table})
    assert (record["at"][:10], record["metadata"]["betrag"]) == ("2024-05-23", "-4.10")
    assert "4 rows: text above" in reasons(receipt.skipped)


def test_numbers_and_birthdays_date_nothing(tmp_path):
    table = "Name,Phone,Salary,Date of birth,Version\nAna,1716474600,45000,1990-05-23,1.2.10\n"
    [record], receipt = read_files(tmp_path, {"a.csv": table})
    assert (record.get("at"), receipt.undated[0].reason) == (None, "no column holds dates")


@pytest.mark.parametrize("ids", [("", "", ""), ("id,", "7,", "8,")], ids=["content", "own"])
def test_dating_stored_rows_is_an_edit_and_leaves_the_forgotten_out(memory, load, ids):
    table = "{}Booked,Memo,Amount\n{}03/04/2024,Bakery,4.10\n{}04/04/2024,Tea,9.00\n".format(*ids)
    assert "--date-order" in load(table).undated[1].reason
    memory.forget([memory.sources(user_id="ana")[1].id], user_id="ana")
    assert [entry.reason for entry in load(table, date_order="dmy").stored] == ["edited"]
    assert [(s.text, s.at.month) for s in memory.sources(user_id="ana")] == [("Bakery", 4)]
    assert not load(table, date_order="dmy").stored


def test_rows_that_were_indexed_without_their_cells_gain_them(open_memory, tmp_path, monkeypatch):
    (path := tmp_path / "bank.csv").write_text(BANK.replace("Date", "Booked"))
    with monkeypatch.context() as older:
        older.setattr(reindex, "INDEX_FORMAT", 3)
        older.setattr(index, "other_cells", lambda source: "")
        older.setattr(row_records, "date_columns", lambda *_: [])
        with open_memory() as memory:
            memory.import_files(path, user_id="ana")
            assert not any(h.why.get("words") for h in memory.recall("Decathlon", user_id="ana"))
    memory = open_memory()
    best = memory.recall("Decathlon", user_id="ana")[0]
    assert (best.text[:4], best.why["words"] > 0) == ("tent", True)
    memory.import_files(path, user_id="ana")
    assert [source.at.day for source in memory.sources(user_id="ana")] == [23, 24]


def test_an_encoding_settles_what_cannot_be_guessed(memory, load):
    table = "text\nŠiaulių ąžuolas\n".encode("cp1257")
    assert "not utf-8 text" in load(table, encoding="utf-8").failed[0].reason
    with pytest.raises(InvalidInputError, match="Unknown encoding"):
        load(table, encoding="base64")
    load(table, encoding="cp1257")
    assert [source.text for source in memory.sources(user_id="ana")] == ["Šiaulių ąžuolas"]


@pytest.mark.slow
def test_a_years_statement_answers_with_a_months_amounts(memory, load):
    chance = random.Random(0)
    shops = ["Lidl", "Shell", "Ikea", "Boots", "Uber", "Zara", "Amazon", "Starbucks", "Netflix"]
    rows = [
        (
            date(2024, 1, 1) + timedelta(days=number * 366 // 5_000),
            "Decathlon" if number % 70 == 0 else chance.choice(shops),
            f"{number + 10}.{chance.randrange(10, 99)}",
        )
        for number in range(5_000)
    ]
    lines = (f"{day:%d.%m.%Y},Card payment,{shop},-{amount}" for day, shop, amount in rows)
    receipt = load("Date Processed,Description,Payee,Amount\n" + "\n".join(lines))
    assert (len(receipt.stored), receipt.undated) == (5_000, [])
    context = memory.context("What did I pay at Decathlon in March?", user_id="ana").text
    paid = [amount for day, shop, amount in rows if (day.month, shop) == (3, "Decathlon")]
    assert len(paid) > 5
    assert [amount for amount in paid if amount not in context] == []
