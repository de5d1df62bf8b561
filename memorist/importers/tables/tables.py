"""CSV and TSV files of records or messages."""

from collections.abc import Iterator

from memorist.domain.errors import InvalidInputError
from memorist.domain.files import decode_text
from memorist.importers.base import ImportFile, Item, Options, Skipped
from memorist.importers.tables.delimited import find_layout, read_table
from memorist.importers.tables.row_fields import SYNONYMS
from memorist.importers.tables.row_records import row_records

_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_LAST_HEADER_LINE = 6


def matches(file: ImportFile) -> bool:
    """Spreadsheets also save tab-separated tables as `.txt`."""
    if file.suffix != ".txt" or b"\t" not in file.head:
        return file.suffix in _SUFFIXES
    layout = find_layout(decode_text(file.head, is_cut=True), SYNONYMS)
    return (
        layout is not None
        and layout.delimiter == "\t"
        and layout.known >= 2
        and layout.even > 0.5
        and layout.line <= _LAST_HEADER_LINE
    )


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    table = read_table(table_text(file), SYNONYMS)
    if not table.rows and not table.problems:
        yield Skipped("", "a table with no rows")
    yield from row_records(table, file.name, options)


def table_text(file: ImportFile) -> str:
    if file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidInputError("It is a workbook under a table's name. Save it as CSV.")
    # Old DOS programs end a file with this character.
    return file.text.rstrip("\x1a\0")
