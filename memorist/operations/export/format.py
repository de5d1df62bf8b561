"""The rows of an export, as docs/export.md promises them. Every later release must read them."""

import base64
import json
import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, model_validator

from memorist.domain.checks import Owner, digest
from memorist.domain.items import Item
from memorist.domain.notes import LinkRecord, NoteRecord
from memorist.domain.results import Pending, PolicyVersion
from memorist.domain.sources import Source
from memorist.stores.ledger.learning import Feedback, Saved
from memorist.stores.ledger.usage import Spending

FORMAT = "memorist-export"
# Raise it only when a row changes its meaning. New types and fields need no new version.
VERSION = 1
HEADER, ITEM, END = "header", "item", "end"
GLOBAL_POLICY = "global_policy_version"
# A release that lacks these can restore the rest without them.
_OPTIONAL = ("policy_version", "feedback", "reranker", "usage")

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


class RerankerWeights(BaseModel):
    """A reranker. Each array is little-endian 32-bit floats, in Base64."""

    basis: str
    updates: NonNegativeInt
    checks: list[Annotated[tuple[float, ...], Field(min_length=2, max_length=3)]]
    asked: list[str]
    shapes: list[list[NonNegativeInt]]
    arrays: list[str]

    @classmethod
    def of(cls, saved: Saved) -> Self:
        arrays = [base64.b64encode(a.astype("<f4").tobytes()).decode() for a in saved.arrays]
        shapes = [array.shape for array in saved.arrays]
        return cls(**saved._asdict() | {"arrays": arrays, "shapes": shapes})

    @property
    def saved(self) -> Saved:
        arrays = [
            np.frombuffer(base64.b64decode(text, validate=True), "<f4").reshape(shape)
            for text, shape in zip(self.arrays, self.shapes, strict=True)
        ]
        return Saved(self.basis, self.updates, self.checks, self.asked, arrays)

    @model_validator(mode="after")
    def _is_readable(self) -> Self:
        if not all(np.isfinite(array).all() for array in self.saved.arrays):
            raise ValueError("the reranker holds NaN or Infinity")
        return self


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


class GlobalPolicyRow(BaseModel):
    """The line of a version of the global policy, which belongs to no user."""

    model_config = ConfigDict(extra="forbid")

    type: str
    data: PolicyVersion
    optional: bool = False


RowType = Literal[
    "source",
    "note",
    "link",
    "pending",
    "pin",
    "tombstone",
    "policy_version",
    "feedback",
    "reranker",
    "usage",
]
MODELS: dict[str, type[BaseModel]] = {
    "source": Source,
    "note": NoteRecord,
    "link": LinkRecord,
    "pending": Pending,
    "pin": Pin,
    "tombstone": Tombstone,
    "policy_version": PolicyVersion,
    "feedback": Feedback,
    "reranker": RerankerWeights,
    "usage": Spending,
}


def store_name(secret: str) -> str:
    """Name a store by the hash of its secret, which is 128 random bits and so stays hidden."""
    return digest("export", secret, size=8)


def row_of(kind: RowType, owner: Owner, data: BaseModel) -> dict[str, Any]:
    """Make one row of an export.

    Defaults are written out, so that a later change of default cannot alter an old file.
    """
    row = {"type": kind, **owner._asdict(), "data": data.model_dump(mode="json")}
    return row | {"optional": True} if kind in _OPTIONAL else row


def line_of(row: dict[str, Any], *, ascii_only: bool) -> str:
    text = json.dumps(row, ensure_ascii=ascii_only, separators=(",", ":"))
    return _ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"
