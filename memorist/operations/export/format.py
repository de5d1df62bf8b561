"""The rows of an export, as docs/export.md promises them. Every later release must read them."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from memorist.domain.checks import Owner, digest
from memorist.domain.items import Item
from memorist.domain.notes import LinkRecord, NoteRecord
from memorist.domain.results import Pending
from memorist.domain.sources import Source

FORMAT = "memorist-export"
# Raise it only when a row changes its meaning. New types and fields need no new version.
VERSION = 1
HEADER, ITEM, END = "header", "item", "end"

# JSON allows these as they are, but a terminal obeys them or an editor ends the line there.
_ACTIVE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Tombstone(BaseModel):
    """A keyed hash of something forgotten. Only the store that holds the key can use it."""

    store: str
    digest: str = Field(pattern=r"^[ -~]{1,128}$")


class Pin(BaseModel):
    """A source or note that is put into the profile, or kept out of it."""

    id: str
    pinned: bool


class Row(BaseModel):
    """One line between the header and the end."""

    model_config = ConfigDict(extra="forbid")

    type: str
    user_id: str
    namespace: str
    data: dict[str, Any]
    optional: bool = False


class Stocked(Item):
    """An item of the shared catalogue."""

    removed: bool = False

    @property
    def item(self) -> Item:
        return Item(**self.model_dump(exclude={"removed"}))


class ItemRow(BaseModel):
    """The line of a catalogue item, which belongs to no user."""

    model_config = ConfigDict(extra="forbid")

    type: str
    data: Stocked
    optional: bool = False


RowType = Literal["source", "note", "link", "pending", "pin", "tombstone"]
MODELS: dict[str, type[BaseModel]] = {
    "source": Source,
    "note": NoteRecord,
    "link": LinkRecord,
    "pending": Pending,
    "pin": Pin,
    "tombstone": Tombstone,
}


def store_name(secret: str) -> str:
    """Name a store by the hash of its secret, which is 128 random bits and so stays hidden."""
    return digest("export", secret, size=8)


def row_of(kind: RowType, owner: Owner, data: BaseModel) -> dict[str, Any]:
    """Make one row of an export.

    Defaults are written out, so that a later change of default cannot alter an old file.
    """
    return {"type": kind, **owner._asdict(), "data": data.model_dump(mode="json")}


def line_of(row: dict[str, Any], *, ascii_only: bool) -> str:
    text = json.dumps(row, ensure_ascii=ascii_only, separators=(",", ":"))
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"
