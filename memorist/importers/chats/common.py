"""What the readers of chat exports share."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from memorist.domain.sources import MESSAGE
from memorist.importers.base import (
    WHY_UNDATED,
    ImportFile,
    Item,
    Options,
    Problem,
    Record,
    Skipped,
    counted,
)
from memorist.importers.spelled_times import is_blank, read_times, without_marks

Json = Mapping[str, Any]
# Why parts of a file were left out, and how many for each reason.
LeftOut = Counter[str]

UNREADABLE = "its time cannot be read"

_CONVERSATIONS = ("conversations.json", "conversations-000.json")
# What a part of the wrong shape raises.
_DAMAGE = (AttributeError, KeyError, TypeError, ValueError)


def message(app: str, session_id: str, own_id: object, **fields: object) -> Record:
    """Its origin is the app, since a later export of it may come under another file name."""
    names = {"id": f"{session_id}-{own_id}", "session_id": session_id}
    return {"kind": MESSAGE, "origin": app, **names, **fields}


def dicts(value: object) -> list[Json]:
    return [part for part in value if isinstance(part, dict)] if isinstance(value, list) else []


def paragraphs(parts: Iterable[object]) -> str:
    return "\n\n".join(part.strip() for part in parts if isinstance(part, str) and part.strip())


def conversations(file: ImportFile) -> list[Any]:
    """An assistant's export is a list of them; browser tools save one, or wrap the list."""
    value = file.json
    if isinstance(value, dict):
        value = value.get("conversations", [value])
    return value if isinstance(value, list) else []


def accompanies_conversations(file: ImportFile, names: Collection[str]) -> bool:
    return file.name.lower() in names and any(map(file.beside, _CONVERSATIONS))


def read_each(
    chats: Iterable[Any], read: Callable[[Json, LeftOut], Iterable[Item]]
) -> Iterator[Item]:
    """A damaged conversation does not stop the others."""
    left_out: LeftOut = Counter()
    for number, chat in enumerate(chats, 1):
        try:
            yield from read(chat, left_out)
        except _DAMAGE as error:
            reason = f"It seems damaged ({type(error).__name__}: {error}). Export it again."
            yield Problem(f"conversation {number}", reason)
    yield from summary(left_out)


def summary(left_out: LeftOut) -> Iterator[Skipped]:
    for reason, count in (+left_out).items():
        yield Skipped(counted(count, "message"), reason)


def timed(record: Record, written: object, options: Options) -> Iterator[Item]:
    """The record at its time. One whose time is unreadable is kept, and reported."""
    text = "" if written is None else str(written)
    # Zero stands for no time.
    is_missing = is_blank(text) or not text.strip("0.")
    at: datetime | None = None
    if not is_missing:
        [at] = read_times([text], options.zone, options.date_order)
    yield record | {"at": at} | ({} if at or is_missing else {WHY_UNDATED: UNREADABLE})
    if at is None and not is_missing:
        yield unreadable_time(record["id"], text)


def unreadable_time(where: str, text: str) -> Problem:
    reason = f"The time {text[:60]!r} cannot be read, so the message is kept with no time."
    return Problem(where, f"{reason} Correct it and import the file again.")


def branch(parents: Mapping[str, str | None], leaf: str | None) -> list[str]:
    """The ids from the root to `leaf`."""
    path: dict[str, None] = {}
    while leaf is not None and leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def with_title(items: Iterable[Item], title: object) -> Iterator[Item]:
    """On the first reply only: the assistant wrote it, and on every turn it would drown them."""
    for item in items:
        if title and isinstance(item, dict) and item.get("role") == "assistant":
            item["title"], title = str(title), None
        yield item


def person(name: str) -> str:
    """A name without direction marks, or the tilde of someone who is not a contact."""
    plain = unicodedata.normalize("NFC", without_marks(name))
    return " ".join(plain.split()).removeprefix("~").strip() or name


def is_me(name: str | None, options: Options) -> bool:
    return bool(name and options.me and _folded(name) == _folded(options.me))


def _folded(name: str) -> str:
    return re.sub(r"[\s()\u2010-]", "", unicodedata.normalize("NFKC", person(name))).casefold()


def unmatched_me(speakers: Collection[str], options: Options) -> Iterator[Skipped]:
    if options.me and speakers and not any(is_me(name, options) for name in speakers):
        listed = ", ".join(sorted(speakers)[:10])
        yield Skipped(
            "me",
            f"nobody in it is called {options.me!r}, so no message is marked as the user's; "
            f"its speakers include {listed}",
        )


def attached(names: Iterable[object]) -> str:
    listed = ", ".join(dict.fromkeys(str(name) for name in names if name))
    return listed and f"[Attached: {listed}]"
