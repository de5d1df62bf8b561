"""The cells of an imported row that are kept in its metadata, as text to search and show."""

import json
import re

from memorist.domain.sources import INTERACTION, STATED_FACT, Source

# What tables write where they have no value.
BLANKS = frozenset({"", "-", "--", "–", "—", "n/a", "na", "nan", "nat", "null", "none", "unknown"})
# The start of the id of a row that does not keep its own.
ROW_PREFIX = "row-"

_TABLE = re.compile(r".*\.(?:[ctp]sv|tab|txt|jsonl?|ndjson|jsonlines|xls[xm])", re.I | re.DOTALL)
# A row's number or a UUID says nothing, and an invoice's number does.
_BARE_ID = re.compile(r"\d{1,4}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_row(source: Source) -> bool:
    """Whether it was imported from a table, so that its metadata is the file's content."""
    is_named_so = source.id.startswith(ROW_PREFIX) or source.id == source.metadata.get("id")
    return is_named_so and bool(_TABLE.fullmatch(source.origin or ""))


def cell_line(column: str, value: object) -> str:
    """Write a cell as "total paid: 18.40"."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"{column.replace('_', ' ')}: {text}"


def other_cells(source: Source) -> str:
    """A line for each cell that says something and is not in the row's text. Empty if no row."""
    if source.kind in (INTERACTION, STATED_FACT) or not is_row(source):
        return ""
    # By name and not by value, so that what `redact` changed in the text does not show here.
    text = f"\n{source.text}"
    return "\n".join(
        cell_line(column, value)
        for column, value in source.metadata.items()
        if f"\n{cell_line(column, '')}" not in text and _says_something(column, value)
    )


def _says_something(column: str, value: object) -> bool:
    if value in (None, [], {}) or (column == "id" and _BARE_ID.fullmatch(str(value))):
        return False
    # "Allergies: none" is an answer.
    return str(value).strip().lower() not in BLANKS - {"none", "unknown"}
