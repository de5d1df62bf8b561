"""A source: one thing that happened, kept verbatim."""

from datetime import datetime
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from memorist.domain.checks import digest
from memorist.domain.times import micros

MESSAGE = "message"
STATED_FACT = "fact"
INTERACTION = "interaction"
# The role of anyone in a chat among people who is not known to be the user.
PARTICIPANT = "participant"


class Source(BaseModel):
    """A message, stated fact, email, photo, document or interaction. `at` is None if unknown."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: str
    kind: str = Field(MESSAGE, min_length=1, max_length=64)
    at: AwareDatetime | None = None
    recorded_at: AwareDatetime
    title: str | None = None
    text: str = ""
    role: str | None = None
    speaker: str | None = None
    session_id: str | None = None
    position: int | None = Field(None, ge=0, lt=2**62)
    people: list[str] = []
    entities: list[str] = []
    place: str | None = None
    lat: float | None = Field(None, ge=-90, le=90)
    lon: float | None = Field(None, ge=-180, le=180)
    tags: list[str] = []
    ocr: str | None = None
    origin: str | None = None
    metadata: dict[str, Any] = {}

    @property
    def time(self) -> datetime:
        """The time that reads go by."""
        return self.at or self.recorded_at

    @property
    def author(self) -> str:
        return self.speaker or self.role or "user"

    @property
    def content(self) -> str:
        """All of its free text."""
        return "\n".join(part for part in (self.title, self.text, self.ocr) if part)


def fingerprint(source: Source) -> str:
    """What a resend has in common with the original, whatever its id or time.

    An interaction is known by its time, since one may have an item twice, and not by the title,
    which is the catalogue's to change.
    """
    if source.kind == INTERACTION and "item_id" in source.metadata:
        did = (source.metadata["item_id"], source.metadata.get("action"))
        return digest(source.kind, *did, source.at and micros(source.at), source.text)
    return digest(source.kind, source.role, source.speaker, source.content, source.origin)
