"""Markdown, text and PDF files."""

import io
import random

import pytest
from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject, TextStringObject

from tests.support.data.mail import pdf, read_files, reasons

FILLER = "We walked along the river. " * 70
NOTE = (
    "---\nTitle: Café plans\ndate: 7 May 2024\ntags: [trip, porto]\nmood: calm\n---\nIt cost 9 €.\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_front_matter_gives_title_time_and_tags(tmp_path, encoding):
    [record], _ = read_files(tmp_path, {"a.md": NOTE.replace("\n", "\r\n").encode(encoding)})
    assert (record["title"], record["at"]) == ("Café plans", "2024-05-07T00:00:00Z")
    assert (record["tags"], record["text"]) == (["trip", "porto"], "mood: calm\n\nIt cost 9 €.")


def test_an_ambiguous_date_names_the_option(tmp_path):
    files = {"a.md": NOTE.replace("7 May 2024", "07/05/2024")}
    assert "--date-order" in reasons(read_files(tmp_path, files)[1].failed)
    assert read_files(tmp_path, files, date_order="dmy")[0][0]["at"].startswith("2024-05-07")


def test_long_documents_are_cut_at_headings_and_lose_no_word(tmp_path):
    text = f"# Trip\n\n## Costs\n### Hotel\n{FILLER}\n```\n# code\n```\n## Days\n{FILLER * 2}"
    records, _ = read_files(tmp_path, {"a.md": text})
    assert [r["title"] for r in records] == ["Trip: Costs > Hotel", "Trip: Days", "Trip: Days"]
    assert " ".join(record["text"] for record in records).split() == text.split()
    assert not any("at" in record for record in records)


def test_a_pdf_has_its_stated_title_and_time_and_its_pages(tmp_path):
    lease = pdf(FILLER, "", FILLER, Title="Lease", CreationDate="D:20240507100000+02'00'")
    records, receipt = read_files(tmp_path, {"a.pdf": lease, "b.pdf": pdf("Open", password="")})
    assert [(record["title"], record.get("at")) for record in records] == [
        ("Lease: page 1", "2024-05-07T10:00:00+02:00"),
        ("Lease: page 3", "2024-05-07T10:00:00+02:00"),
        ("b", None),
    ]
    assert "page 2: no text" in reasons(receipt.skipped)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", random.Random(0).randbytes(3000), "binary"),
        ("a.md", b"\x7fELF" + bytes(500), "binary"),
        ("a.pdf", pdf("Secret", password="1"), "password"),
        ("a.pdf", pdf(""), "OCR"),
        ("a.pdf", pdf("Cut off")[:200], "damaged"),
    ],
    ids=["noise", "program", "encrypted", "scan", "cut off"],
)
def test_an_unreadable_file_gets_its_reason(tmp_path, name, content, cause):
    records, receipt = read_files(tmp_path, {name: content})
    assert records == []
    assert cause in receipt.failed[0].reason


@pytest.mark.parametrize(("name", "make"), [("notes.md", str.encode), ("notes.pdf", pdf)])
def test_a_changed_file_supersedes_itself_and_not_its_namesake(memory, tmp_path, name, make):
    def save(folder, text):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / name).write_bytes(make(text))
        assert memory.import_files(tmp_path / folder, user_id="ana").failed == []
        sources = memory.sources(user_id="ana")
        assert all(s.metadata["superseded"] == ("earlier version" in s.title) for s in sources)
        return sorted((source.text, source.metadata["superseded"]) for source in sources)

    save("home", "Code 1")
    save("work", "Desk 7")
    assert save("copy", "Desk 7") == [("Code 1", False), ("Desk 7", False)]
    assert save("home", "Code 2") == [("Code 1", True), ("Code 2", False), ("Desk 7", False)]
    assert save("home", "Code 1") == [("Code 1", False), ("Code 2", True), ("Desk 7", False)]
    current = memory.recall("code", user_id="ana", where={"superseded": False})
    assert {hit.text[-6:] for hit in current} == {"Code 1", "Desk 7"}
    memory.forget(where={"superseded": True}, user_id="ana")
    assert save("home", "Code 1") == [("Code 1", False), ("Desk 7", False)]


def test_a_colon_in_the_title_spoils_no_other_key(tmp_path):
    note = "---\ntitle: Trip: Porto\ndate: 2024-05-23\nauthor: Ana\ntags:\n  - travel\n---\nFine.\n"
    [record], _ = read_files(tmp_path, {"a.md": note})
    assert (record["title"], record["at"][:10]) == ("Trip: Porto", "2024-05-23")
    assert (record["people"], record["tags"], record["text"]) == (["Ana"], ["travel"], "Fine.")


def drawn(tmp_path, cells, fields=()):
    """The text that is read from a page with those cells, each a position and a text."""
    writer, stream = PdfWriter(clone_from=io.BytesIO(pdf("x"))), StreamObject()
    stream.set_data("".join(f"BT /F 10 Tf {at} Tm ({text}) Tj ET\n" for at, text in cells).encode())
    writer.pages[0].replace_contents(stream)
    for field in fields:
        kinds = {key: NameObject if v[0] == "/" else TextStringObject for key, v in field.items()}
        values = {NameObject(key): kinds[key](value) for key, value in field.items()}
        writer.add_annotation(0, DictionaryObject(values))
    writer.write(file := io.BytesIO())
    return read_files(tmp_path, {"a.pdf": file.getvalue()})[0][0]["text"]


def test_a_pdfs_cells_are_read_by_position_and_turned_text_is_kept(tmp_path):
    cells = [("200 700", "77120458"), ("72 700", "Invoice number"), ("400 680", "48.60")]
    cells += [("300 680", "8.10"), ("200 680", "40.50"), ("72 680", "Total")]
    text = drawn(tmp_path, [*((f"1 0 0 1 {at}", t) for at, t in cells), ("0 1 -1 0 30 99", "COPY")])
    assert text.splitlines()[:2] == ["Invoice number 77120458", "Total 40.50 8.10 48.60"]
    assert "COPY" in text


def test_columns_of_prose_are_not_read_across(tmp_path):
    columns = {72: "we walked along the river", 320: "the rent is due today"}
    cells = [(f"1 0 0 1 {x} {700 - 12 * n}", t) for x, t in columns.items() for n in range(6)]
    assert drawn(tmp_path, cells).splitlines()[:5] == [columns[72]] * 5


def test_what_was_typed_into_a_form_is_kept(tmp_path):
    fields = [("/Tx", "Policy", "ZK-48213"), ("/Btn", "Smoker", "/Off"), ("/Btn", "Car", "/Yes")]
    widgets = [{"/Subtype": "/Widget", "/FT": k, "/T": name, "/V": v} for k, name, v in fields]
    assert drawn(tmp_path, [("1 0 0 1 72 700", "Claim")], widgets) == (
        "Claim\nPolicy: ZK-48213\nCar: Yes"
    )
