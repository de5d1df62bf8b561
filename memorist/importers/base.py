"""What every reader is given, and what it may yield."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any, Literal, NamedTuple, Protocol

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import require_raw_text, with_line_feeds
from memorist.domain.settings import Settings
from memorist.domain.sources import Source

Record = dict[str, Any]
DateOrder = Literal["dmy", "mdy", "ymd"]

# A record's key for the reason that it has no time. It goes to the receipt, and is not stored.
WHY_UNDATED = "why_undated"

_HEAD_BYTES = 16_384
# Telegram Desktop writes control characters as \x0C, which JSON does not have.
_ESCAPE = re.compile(r"\\(?:\\|x([0-9A-Fa-f]{2}))")


class Problem(NamedTuple):
    """One part of a file that cannot be read. The rest is still imported."""

    where: str
    reason: str


class Skipped(NamedTuple):
    """One part of a file that is left out on purpose."""

    where: str
    reason: str


def counted(count: int, noun: str) -> str:
    """Name several parts at once, in the form that `ReceiptEntry.count` reads."""
    return f"{count} {noun}{'s' * (count > 1)}"


class Owned(NamedTuple):
    """A record whose file says which user it belongs to."""

    user_id: str
    record: Record


class Later(NamedTuple):
    """What a reader can settle only when every file of the import has been read."""

    items: "Callable[[], Iterator[Item]]"


Item = Record | Owned | Problem | Skipped | Later


class Description(NamedTuple):
    caption: str
    entities: list[str]
    tags: list[str]


# Given JPEG pictures of one photo or video, and its kind. Raises ModelError if it cannot say.
Describe = Callable[[Sequence[bytes], str], Description]


@dataclass(frozen=True)
class Options:
    settings: Settings
    zone: tzinfo
    user_id: str | None = None
    # Settles dates such as 03/04/2024 where the file itself does not.
    date_order: DateOrder | None = None
    # The user's own name in a chat among people.
    me: str | None = None
    # The encoding of text files, in place of a guess.
    encoding: str | None = None
    # Whether a record with this id is stored or was forgotten, so that it need not be read.
    known: Callable[[str], bool] = lambda id: False
    forgotten: Callable[[str], bool] = lambda id: False
    # Whether this user's row can go under the id that its file gave it, overwriting nothing.
    may_rename: Callable[[str, Source, str], bool] = lambda user_id, source, id: False
    describe: Describe | None = None
    # The stored photo or video with this id, if it has no caption yet.
    uncaptioned: Callable[[str], Record | None] = lambda id: None
    # Whether the `redact` hook lets this record's pictures go to a model. None with no hook.
    may_show: Callable[[Record], bool] | None = None
    # The sources that are stored under a session id.
    session: Callable[[str], list[Source]] = lambda session_id: []
    # The ids of the stored sources that start with this.
    ids: Callable[[str], list[str]] = lambda prefix: []
    # What a reader keeps from one file of an import to the next, under its module's name.
    shared: dict[str, Any] = field(default_factory=dict)


@dataclass
class ImportFile:
    """`label` names it in a receipt. Only its last part is stored, so a folder may move."""

    label: str
    open: Callable[[], IO[bytes]]
    # The file of that name in the same folder.
    beside: "Callable[[str], ImportFile | None]" = lambda name: None
    # Asked for by name, and not just met in a folder.
    was_named: bool = False
    encoding: str | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(self.label.replace("\\", "/")).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @cached_property
    def head(self) -> bytes:
        with self.open() as stream:
            return stream.read(_HEAD_BYTES)

    def read(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    @cached_property
    def raw_text(self) -> str:
        """Its text with the line endings that it has."""
        return require_raw_text(self.read(), "It", self.encoding)

    @cached_property
    def text(self) -> str:
        return with_line_feeds(self.raw_text)

    @cached_property
    def json(self) -> Any:
        """Its one JSON value, parsed once for all readers; None if it is not a `.json` file."""
        if self.suffix != ".json":
            return None
        try:
            text = _ESCAPE.sub(lambda it: rf"\u00{it[1]}" if it[1] else it[0], self.text)
            return json.loads(text, strict=False)
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
                # JSON Lines under another name.
                return None
            raise InvalidInputError(f"It is not valid JSON ({error}). Export it again.") from None


class Reader(Protocol):
    """A module of this package."""

    def matches(self, file: ImportFile) -> bool: ...

    def read(self, file: ImportFile, options: Options) -> Iterator[Item]: ...
