"""A source: one thing that happened, kept verbatim."""

import re
import unicodedata
from collections.abc import Iterable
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
# The metadata key of a source that a model wrote through a tool.
RELAYED = "relayed"

_COMMONPLACE_BYTES, _COMMONPLACE_WORDS = 20, 3


class Source(BaseModel):
    """A message, stated fact, email, photo, document or interaction. `at` is None if unknown."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    id: str
    """Unique within a user and namespace: the caller's own, or a generated one."""
    kind: str = Field(MESSAGE, min_length=1, max_length=64)
    """What it is, such as "message", "fact", "email", "document" or "interaction"."""
    at: AwareDatetime | None = None
    """When it was said or happened; None if unknown."""
    recorded_at: AwareDatetime
    """When it was stored."""
    title: str | None = None
    """Such as an email's subject, a file's name or an item's title."""
    text: str = ""
    """Its words, verbatim."""
    role: str | None = None
    """A message's role, such as "user" or "assistant"."""
    speaker: str | None = None
    """The name of its author."""
    session_id: str | None = None
    """The conversation that it belongs to."""
    position: int | None = Field(None, ge=0, lt=2**62)
    """Its place in that session, from 0."""
    people: list[str] = Field(default_factory=list)
    """The people who take part or appear in it."""
    entities: list[str] = Field(default_factory=list)
    """Other named things in it."""
    place: str | None = None
    """Where it was made, by name. It is filled in from the coordinates if none is given."""
    lat: float | None = Field(None, ge=-90, le=90)
    """Latitude, in degrees."""
    lon: float | None = Field(None, ge=-180, le=180)
    """Longitude, in degrees."""
    tags: list[str] = Field(default_factory=list)
    """Labels for it."""
    ocr: str | None = None
    """Text that was read from a picture."""
    origin: str | None = None
    """Where it came from, such as an app or a file."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    """Any further JSON values, which `where` can match."""
    # Left out when unset, since a record's id is made from its dump.
    expires_at: AwareDatetime | None = Field(None, exclude_if=lambda time: time is None)
    """After this, only listings and reads with an earlier `as_of` have it."""

    @property
    def time(self) -> datetime:
        """The time that reads go by."""
        return self.at or self.recorded_at

    @property
    def author(self) -> str:
        """The speaker's name, else the role, else "user"."""
        return self.speaker or self.role or "user"

    @property
    def content(self) -> str:
        """All of its free text."""
        return "\n".join(part for part in (self.title, self.text, self.ocr) if part)


def joint_metadata(sources: Iterable[Source]) -> dict[str, Any]:
    """Return the metadata of a note with those sources. Where they differ, the latest wins."""
    in_order = sorted((source for source in sources if source.metadata), key=lambda s: s.time)
    return {key: value for source in in_order for key, value in source.metadata.items()}


def app_metadata(sources: Iterable[Source]) -> dict[str, Any]:
    """Return what an app said of those messages and facts, less Memorist's own marks."""
    joint = joint_metadata(source for source in sources if source.kind != INTERACTION)
    return {key: value for key, value in joint.items() if key != RELAYED}


def fingerprint(source: Source) -> str:
    """Hash what a resend has in common with the original, whatever its id or time.

    An interaction is known by its time, since one may have an item twice, and not by the title,
    which is the catalogue's to change.
    """
    if source.kind == INTERACTION and "item_id" in source.metadata:
        did = (source.metadata["item_id"], source.metadata.get("action"))
        return digest(source.kind, *did, source.at and micros(source.at), source.text)
    return digest(source.kind, source.role, source.speaker, source.content, source.origin)


def is_commonplace(source: Source) -> bool:
    """Whether it is as short as "yes" or "thank you", which many unrelated chats hold."""
    text = source.content.strip()
    is_short = len(text.encode()) < _COMMONPLACE_BYTES
    is_plain = not re.search(r"\d|\w{8}|[^\x00-\u07ff]{4}", text)
    return is_short and is_plain and len(re.findall(r"\w+", text)) < _COMMONPLACE_WORDS


def bare_words(source: Source) -> str:
    """Return what is left of a source under any change of spacing, case, speaker or session."""
    if source.kind == INTERACTION or (source.kind != MESSAGE and is_commonplace(source)):
        return fingerprint(source)
    return "".join(unicodedata.normalize("NFKC", source.content).casefold().split()).rstrip(".!。")
