"""A file's rows as catalogue items."""

import ast
import json
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.item_input import read_item
from memorist.domain.settings import Settings
from memorist.importers.base import Record
from memorist.importers.spelled_times import is_blank
from memorist.importers.tables.cells import labels
from memorist.importers.tables.columns import Row, cell_text
from memorist.importers.tables.sheets import Reading, Sheet, synonyms_of

# In the order of the interactions' columns, so that two files agree on which is the id.
ITEM_IDS = "item_id movie_id product_id book_id article_id track_id song_id video_id business_id"
ITEM_CODES = "parent_asin asin sku isbn"
SYNONYMS = synonyms_of(
    {
        "id": f"{ITEM_IDS} id {ITEM_CODES}",
        "title": "title item_title movie_title book_title product_title name item_name "
        "product_name track_name headline titel titre titulo 标题 名称",
        "description": "description product_description overview summary synopsis plot abstract "
        "details text beschreibung descripcion descricao 描述 简介",
        "tags": "tags genres genre categories category keywords labels tag kategorie 标签",
    }
)
# MovieLens's mark for a film without genres.
_NO_TAG = "(no genres listed)"


def read_item_rows(data: bytes, chosen: Mapping[str, str], settings: Settings) -> Reading:
    sheet = Sheet(data, SYNONYMS, chosen, settings)
    sheet.require("id")
    sheet.require("title")
    seen: dict[str, tuple[str, Record]] = {}

    def item(row: Row) -> Record | str:
        record = _item(sheet, row)
        read_item(record, "item", settings)
        where, first = seen.setdefault(record["id"], (row.where, record))
        if first != record:
            raise InvalidInputError(
                f"The id {record['id'][:60]!r} is also that of {where}. Give each item its own."
            )
        return record if first is record else "a repeated row"

    return sheet.read(item)


def _item(sheet: Sheet, row: Row) -> Record:
    named = {"id": sheet.key(row, "id"), "title": sheet.text(row, "title")}
    paragraphs = (text.strip() for text in _texts(sheet.value(row, "description")))
    tags = sheet.value(row, "tags")
    return named | {
        "description": "\n".join(text for text in paragraphs if not is_blank(text)),
        "tags": [tag for tag in labels(_texts(tags) if _list(tags) else tags) if tag != _NO_TAG],
    }


def _texts(value: Any) -> list[str]:
    """Shops' data has descriptions as lists of paragraphs, and categories as lists of paths."""
    parts = _list(value)
    if parts is None:
        return [cell_text(value.get("name", value) if isinstance(value, dict) else value)]
    return [text for part in parts for text in _texts(part)]


def _list(value: Any) -> list[Any] | None:
    """A data frame writes a list into a cell as Python would."""
    if isinstance(value, str) and value.startswith(("['", '["', "[[", "[{", "[]")):
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            # Through JSON, which refuses what a cell cannot hold, such as a set.
            value = json.loads(json.dumps(ast.literal_eval(value)))
    return value if isinstance(value, list) else None
