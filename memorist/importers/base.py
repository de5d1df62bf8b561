"""What every reader is given, and what it may yield."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any, Literal, NamedTuple, Protocol

from memorist.domain.errors import InvalidInputError
from memorist.domain.files import require_text
from memorist.domain.settings import Settings
from memorist.domain.sources import Source

Record = dict[str, Any]
DateOrder = Literal["dmy", "mdy", "ymd"]

_HEAD_BYTES = 16_384


class Problem(NamedTuple):
    """One part of a file that cannot be read. The rest is still imported."""

    where: str
    reason: str


class Skipped(NamedTuple):
    """One part of a file that is left out on purpose."""

    where: str
    reason: str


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
    # Whether a record with this id is stored or was forgotten, so that it need not be read.
    known: Callable[[str], bool] = lambda id: False
    # Whether this user's row can go under the id that its file gave it, overwriting nothing.
    may_rename: Callable[[str, Source, str], bool] = lambda user_id, source, id: False
    describe: Describe | None = None
    # The stored photo or video with this id, if it has no caption yet.
    uncaptioned: Callable[[str], Record | None] = lambda id: None
    # Whether the `redact` hook lets this record's pictures go to a model. None with no hook.
    may_show: Callable[[Record], bool] | None = None
    # The sources that are stored under a session id.
    session: Callable[[str], list[Source]] = lambda session_id: []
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

    @cached_property
    def text(self) -> str:
        with self.open() as stream:
            return require_text(stream.read(), "It")

    @cached_property
    def json(self) -> Any:
        """Its one JSON value, parsed once for all readers; None if it is not a `.json` file."""
        if self.suffix != ".json":
            return None
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
                # JSON Lines under another name.
                return None
            raise InvalidInputError(f"It is not valid JSON ({error}). Export it again.") from None


class Reader(Protocol):
    """A module of this package."""

    def matches(self, file: ImportFile) -> bool: ...

    def read(self, file: ImportFile, options: Options) -> Iterator[Item]: ...
