"""Workbooks, Word documents, calendars and address books."""

import io
import sys
from datetime import datetime

import docx
import pytest
from docx.oxml import parse_xml
from openpyxl import Workbook

from memorist.domain.settings import Settings
from memorist.importers.tables.item_rows import read_item_rows
from memorist.importers.tables.questions import question_rows
from tests.support.data.mail import read_files, reasons

CALENDAR = """\
BEGIN:VCALENDAR
BEGIN:VTIMEZONE
TZID:Our Zone
BEGIN:STANDARD
DTSTART:16010101T000000
TZOFFSETFROM:+0300
TZOFFSETTO:+0300
TZNAME:OZ
END:STANDARD
END:VTIMEZONE
BEGIN:VEVENT
UID:1
DTSTART;TZID=Our Zone:20240523T143000
DURATION:PT1H
RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=TH;COUNT=4
EXDATE;TZID=Our Zone:20240606T143000
SUMMARY:Dentist
LOCATION:Rua Nova 3\\, Porto
ATTENDEE;CN=Dr Sá:mailto:sa@example.org
DESCRIPTION:Bring the
  X-ray
END:VEVENT
BEGIN:VEVENT
UID:2
DTSTART;VALUE=DATE:20240701
DTEND;VALUE=DATE:20240704
SUMMARY:Camping
STATUS:CANCELLED
END:VEVENT
BEGIN:VEVENT
UID:3
DTSTART:soon
SUMMARY:Lunch
END:VEVENT
BEGIN:VEVENT
SUMMARY:Cut off
"""
CARDS = """\
BEGIN:VCARD
VERSION:3.0
FN:Ana Sá
ORG:Acme;Sales
TEL;type=CELL;type=pref:+351 912 345 678
item1.ADR:;;Rua Nova 3;Porto;;4000;Portugal
item1.X-ABLabel:_$!<Home>!$_
BDAY:19900523
REV:20240507T100000Z
PHOTO;ENCODING=b:AAA
 A=x
END:VCARD
BEGIN:VCARD
VERSION:2.1
N;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:M=C3=BCller;J=C3=
=B6rg;;;
TEL;WORK:030 1234
END:VCARD
"""


def saved(document):
    document.save(stream := io.BytesIO())
    return stream.getvalue()


def workbook(**sheets):
    book = Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def test_each_sheet_is_read_as_a_table(tmp_path):
    header, row = ["Booked", "Memo", "Amount", "Zip"], [datetime(2024, 5, 23), "Tent;\nred", 89, 72]
    book = workbook(May=[["My bank"], [], header, row, [None, "Sum", "=C4"]], Old=[header, row])
    book["May"]["C4"].number_format, book["May"]["D4"].number_format = '#,##0.00 "€"', "00000"
    book["Old"].sheet_state = "hidden"
    [record, _], receipt = read_files(tmp_path, {"a.xlsx": saved(book)})
    assert (record["at"], record["text"]) == ("2024-05-23T00:00:00Z", "Tent;\nred")
    assert record["metadata"] == {"booked": "2024-05-23", "amount": "89.00", "zip": "00072"}
    assert "sheet May: cell C5: A formula has no saved result" in reasons(receipt.failed)
    assert "sheet Old: a hidden sheet" in reasons(receipt.skipped)


def test_equal_rows_of_two_sheets_are_both_kept(tmp_path):
    rows = [["Shop", "Amount"], ["Lidl", 4.1]]
    records, _ = read_files(tmp_path, {"a.xlsx": saved(workbook(May=rows, June=rows))})
    assert len({record["id"] for record in records}) == 2


def test_items_and_questions_come_from_the_sheet_that_holds_them(tmp_path):
    items, questions = [["id", "title"], [7, "Heat"]], [["question", "answer"], ["Where?", "Porto"]]
    (path := tmp_path / "a.xlsx").write_bytes(saved(workbook(Items=items, Questions=questions)))
    reading = read_item_rows(path.read_bytes(), {}, Settings())
    assert [(where, row["id"], row["title"]) for where, row in reading.rows] == [
        ("row 2", "7", "Heat")
    ]
    assert reading.skipped[0].where == "sheet Questions"
    assert question_rows(path, Settings())[0][1]["answer"] == "Porto"


def test_a_word_document_keeps_tables_insertions_and_footers(tmp_path):
    document = docx.Document()
    document.core_properties.title, document.core_properties.author = "Lease", "Ana"
    document.add_heading("Rent", 1)
    changes = (
        '<p xmlns="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
        "<del><r><delText>800</delText></r></del><ins><r><t>900</t></r></ins></p>"
    )
    document.add_paragraph("It is ")._p.extend(parse_xml(changes))
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Deposit", "1800"
    document.sections[0].footer.paragraphs[0].text = "Contract 77"
    [record], _ = read_files(tmp_path, {"a.docx": saved(document)})
    assert (record["title"], record["people"]) == ("Lease", ["Ana"])
    assert record["text"] == "Rent\n\nIt is 900\n\nDeposit | 1800\n\nContract 77"


def test_events_have_their_times_places_and_people(tmp_path):
    (dentist, camping, lunch), receipt = read_files(tmp_path, {"a.ics": CALENDAR})
    assert (dentist["kind"], dentist["at"]) == ("event", "2024-05-23T14:30:00+03:00")
    assert (dentist["place"], dentist["people"]) == ("Rua Nova 3, Porto", ["Dr Sá"])
    assert dentist["text"].splitlines() == [
        "When: 2024-05-23 14:30 to 15:30 (OZ)",
        "Repeats: every 2 weeks, on Thursday, 4 times",
        *("Except: 2024-06-06", "Where: Rua Nova 3, Porto", "With: Dr Sá <sa@example.org>"),
        *("", "Bring the X-ray"),
    ]
    assert camping["text"] == "Status: cancelled\nWhen: 2024-07-01 to 2024-07-03"
    assert [entry.id for entry in receipt.undated] == [lunch["id"]]
    assert "DTSTART cannot be read" in reasons(receipt.failed)
    assert "no END line" in reasons(receipt.failed)


def test_a_changed_event_is_an_edit_unless_it_was_forgotten(memory, tmp_path):
    (path := tmp_path / "a.ics").write_text(CALENDAR)
    dentist, camping, _ = memory.import_files(path, user_id="ana").stored
    memory.forget([camping.id], user_id="ana")
    path.write_text(CALENDAR.replace("X-ray", "bill").replace("CANCELLED", "CONFIRMED"))
    stored = memory.import_files(path, user_id="ana").stored
    assert [(entry.id, entry.reason) for entry in stored] == [(dentist.id, "edited")]


@pytest.mark.parametrize("ending", ["\r\n", " \n"])
def test_contacts(tmp_path, ending):
    (ana, other), receipt = read_files(tmp_path, {"a.vcf": CARDS.replace("\n", ending)})
    assert (ana["kind"], ana["people"], ana["at"][:10]) == ("contact", ["Ana Sá"], "2024-05-07")
    assert ana["text"].splitlines() == [
        *("Organisation: Acme, Sales", "Phone (cell): +351 912 345 678"),
        *("Address (home): Rua Nova 3, Porto, 4000, Portugal", "Birthday: 1990-05-23"),
    ]
    assert (other["title"], other["text"]) == ("Jörg Müller", "Phone (work): 030 1234")
    assert not receipt.failed


@pytest.mark.parametrize(
    ("name", "library"),
    [("a.xlsx", "openpyxl"), ("a.docx", "docx"), ("a.ics", "icalendar"), ("a.vcf", "vobject.base")],
)
def test_a_missing_library_names_the_extra(tmp_path, monkeypatch, name, library):
    content = saved(workbook())
    monkeypatch.setitem(sys.modules, library, None)
    assert '".[office]"' in read_files(tmp_path, {name: content})[1].failed[0].reason
