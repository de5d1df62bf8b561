"""CSV, TSV and Excel files of records or messages."""

from collections import Counter
from collections.abc import Iterator

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import decode_text, with_line_feeds
from memorist.importers.base import ImportFile, Item, Options, Problem, Skipped, counted
from memorist.importers.tables import workbooks
from memorist.importers.tables.columns import Table
from memorist.importers.tables.delimited import find_layout, read_table
from memorist.importers.tables.row_fields import SYNONYMS
from memorist.importers.tables.row_records import Seen, row_records

_SUFFIXES = (".csv", ".tsv", ".tab", ".psv", *workbooks.SUFFIXES)
_LAST_HEADER_LINE = 6


def matches(file: ImportFile) -> bool:
    """Spreadsheets also save tab-separated tables as `.txt`."""
    if file.suffix != ".txt" or b"\t" not in file.head:
        return file.suffix in _SUFFIXES
    head = file.head.decode(file.encoding, "replace") if file.encoding else decode_text(file.head)
    layout = find_layout(with_line_feeds(head), SYNONYMS)
    return (
        layout is not None
        and layout.delimiter == "\t"
        and layout.known >= 2
        and layout.even > 0.5
        and layout.line <= _LAST_HEADER_LINE
    )


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    if file.name.startswith("~$"):
        yield Skipped("", "Excel's lock file")
        return
    if not workbooks.is_workbook(file.head):
        yield from _records(read_table(table_text(file), SYNONYMS), file, options)
        return
    sheets = workbooks.read_worksheets(file.read(), options.settings)
    if not sheets:
        yield Skipped("", "a table with no rows")
    # Equal rows of two sheets are two rows.
    seen: Seen = Counter()
    for sheet in sheets:
        where = f"sheet {sheet.name}"
        if sheet.is_hidden:
            yield Skipped(where, "a hidden sheet")
            continue
        try:
            for item in _records(sheet.table(SYNONYMS), file, options, seen):
                if isinstance(item, Problem | Skipped):
                    item = item._replace(where=": ".join(filter(None, (where, item.where))))
                yield item
        except InvalidInputError as error:
            yield Problem(where, str(error))


def _records(
    table: Table, file: ImportFile, options: Options, seen: Seen | None = None
) -> Iterator[Item]:
    if not table.rows and not table.problems:
        yield Skipped("", "a table with no rows")
    yield from row_records(table, file.name, options, seen)
    if table.lines_above:
        yield Skipped(counted(table.lines_above, "row"), "text above the table's header")


def table_text(file: ImportFile) -> str:
    # Old DOS programs end a file with this character.
    return file.text.rstrip("\x1a\0")
