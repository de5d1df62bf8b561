"""Reading files into batches of records, so that one bad file or row stops nothing else."""

import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import cast, get_args

from memorist.domain.cells import ROW_PREFIX
from memorist.domain.checks import encodable, read_optional_id
from memorist.domain.errors import (
    EmbedderError,
    InvalidInputError,
    MemoristError,
    StoreError,
)
from memorist.domain.inputs.files import read_encoding
from memorist.domain.inputs.messages import read_source_id
from memorist.domain.inputs.records import RecordIds, read_record
from memorist.domain.results import Receipt, ReceiptEntry
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import now, read_zone
from memorist.importers.base import (
    WHY_UNDATED,
    DateOrder,
    ImportFile,
    Item,
    Later,
    Options,
    Owned,
    Problem,
    Record,
    Skipped,
)
from memorist.importers.formats import KNOWN, reader_for
from memorist.importers.walking import walk
from memorist.text.split import passages

AddRecords = Callable[[str, list[Record]], Receipt]
# Told the file at hand and the number of records so far.
Progress = Callable[[str, int], None]

_BATCH_RECORDS, _BATCH_CHARS = 200, 400_000
# Slow readers, such as OCR, must not lose much to an interruption.
_BATCH_SECONDS = 10
_MAY_NAME_USERS = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx", ".xlsm")
_NO_DATE = "its file gives no date"


def read_paths(paths: object) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not isinstance(listed, Iterable) or isinstance(listed, bytes | dict):
        raise InvalidInputError(f"paths must be a path or a list, not {type(paths).__name__}.")
    found = []
    for path in listed:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InvalidInputError(f"Cannot read {path!r} as a path. Name a file or a folder.")
        found.append(Path(path).expanduser())
        if not os.path.exists(found[-1]):  # noqa: PTH110 (Path.exists raises for some bad paths)
            raise InvalidInputError(f"There is no {path}. Check the path; nothing was imported.")
    return found


def read_options(
    settings: Settings,
    user_id: object,
    timezone: object,
    date_order: object,
    me: object,
    encoding: object = None,
) -> Options:
    order = date_order.lower() if isinstance(date_order, str) else date_order
    if order is not None and order not in get_args(DateOrder):
        raise InvalidInputError(f"Unknown date_order {date_order!r}. Give 'dmy', 'mdy' or 'ymd'.")
    return Options(
        settings,
        read_zone(settings.timezone if timezone is None else timezone),
        read_optional_id(user_id, "user_id", settings),
        cast(DateOrder | None, order),
        read_optional_id(me, "me", settings),
        read_encoding(encoding),
    )


class Importer:
    """Each batch is committed as it fills, so an interrupted import goes on where it stopped."""

    def __init__(self, add: AddRecords, options: Options, progress: Progress | None = None) -> None:
        self._add, self._options, self._progress = add, options, progress
        self._receipt = Receipt()
        self._batches: dict[str, list[tuple[str, Record]]] = {}
        self._later: list[tuple[ImportFile, Later]] = []
        self._renamed: dict[tuple[str, str], str] = {}
        self._why_undated: dict[tuple[str, str], str] = {}
        self._count = self._waiting = self._chars = 0
        self._committed_at = time.monotonic()

    def run(self, paths: Iterable[Path], avoid: Collection[Path] = ()) -> Receipt:
        for path in paths:
            entries = self._entries()
            for found in walk(path, self._options.settings, avoid):
                if isinstance(found, ImportFile):
                    found.encoding = self._options.encoding
                    self._import(found, self._items(found))
                else:
                    self._report("", found)
            self._commit()
            if self._entries() == entries:
                self._report(str(path), Skipped("", "it holds nothing to import"))
        for file, later in self._later:
            self._import(file, later.items())
        self._commit()
        return self._receipt

    def _entries(self) -> int:
        receipt = self._receipt
        return len(receipt.stored) + len(receipt.skipped) + len(receipt.failed) + len(self._later)

    def _import(self, file: ImportFile, items: Iterator[Item]) -> None:
        most = min(_BATCH_RECORDS, self._options.settings.max_batch)
        if self._progress:
            self._progress(file.label, self._count)
        for user_id, record in self._records(file, items):
            self._batches.setdefault(user_id, []).append((file.label, record))
            self._count, self._waiting = self._count + 1, self._waiting + 1
            self._chars += len(record.get("text", ""))
            is_overdue = time.monotonic() - self._committed_at > _BATCH_SECONDS
            if self._waiting >= most or self._chars >= _BATCH_CHARS or is_overdue:
                self._commit()
                if self._progress:
                    self._progress(file.label, self._count)

    def _records(self, file: ImportFile, items: Iterator[Item]) -> Iterator[tuple[str, Record]]:
        ids, options, number = RecordIds(), self._options, 0
        lacks_user = False
        for item in self._guarded(items):
            if isinstance(item, Later):
                # A copy, without the bytes that the file has cached.
                self._later.append((ImportFile(file.label, file.open), item))
                continue
            if isinstance(item, Problem | Skipped):
                self._report(file.label, item)
                continue
            number += 1
            user_id, record = item if isinstance(item, Owned) else (options.user_id, item)
            if user_id is None:
                if not lacks_user:
                    reason = "Some or all of it names no user. Give user_id (--user)."
                    self._report(file.label, Problem("", reason))
                lacks_user = True
                if file.suffix not in _MAY_NAME_USERS:
                    return
                continue
            why_undated = record.pop(WHY_UNDATED, _NO_DATE)
            try:
                sources = [
                    read_record(part, "It", options.zone, options.settings, now())
                    for part in _within_limit(record, options.settings)
                ]
            except InvalidInputError as error:
                self._report(file.label, Problem(f"record {number}", str(error)))
                continue
            for source in sources:
                source.id = source.id or ids.name(source)
                source.id = self._own_id(user_id, source) or source.id
                if source.at is None:
                    self._why_undated[user_id, source.id] = encodable(why_undated)
                fields = source.model_dump(mode="json", exclude={"recorded_at"}, exclude_none=True)
                yield user_id, fields

    def _own_id(self, user_id: str, source: Source) -> str | None:
        """A row keeps its own id unless another has it, as when two files count from 1."""
        own = source.metadata.get("id") if source.id.startswith(ROW_PREFIX) else None
        try:
            own = read_source_id(own, "id", self._options.settings)
        except InvalidInputError:
            return None
        if not own or self._renamed.get((user_id, own), source.id) != source.id:
            return None
        if not self._options.may_rename(user_id, source, own):
            return None
        self._renamed[user_id, own] = source.id
        return own

    def _items(self, file: ImportFile) -> Iterator[Item]:
        if not file.head:
            yield Skipped("", "an empty file")
        elif reader := reader_for(file):
            yield from reader.read(file, self._options)
        elif file.was_named:
            yield Problem("", f"Its format is not known. Memorist reads {KNOWN}.")
        else:
            yield Skipped("", f"not a format that is read ({file.suffix or 'no suffix'})")

    def _guarded(self, items: Iterator[Item]) -> Iterator[Item]:
        try:
            yield from items
        except (StoreError, EmbedderError):
            raise
        except MemoristError as error:
            yield Problem("", str(error))
        except OSError as error:
            yield Problem("", f"It cannot be read: {error.strerror or error}. Check the file.")
        # Parsers of other formats raise all kinds of error on a damaged file.
        except Exception as error:
            cause = f"{type(error).__name__}: {str(error)[:200]}"
            yield Problem("", f"It seems damaged ({cause}). Save or export it again.")

    def _commit(self) -> None:
        for user_id, batch in self._batches.items():
            self._store(user_id, batch)
        self._batches, self._waiting, self._chars = {}, 0, 0
        self._committed_at = time.monotonic()

    def _store(self, user_id: str, batch: list[tuple[str, Record]]) -> None:
        """A refused batch is halved until the record at fault stands alone."""
        try:
            receipt = self._add(user_id, [record for _, record in batch])
        except InvalidInputError as error:
            if len(batch) == 1:
                self._report(batch[0][0], Problem(batch[0][1]["id"], str(error)))
                return
            self._store(user_id, batch[: len(batch) // 2])
            self._store(user_id, batch[len(batch) // 2 :])
            return
        self._receipt.extend(receipt)
        for entry in receipt.stored:
            if why := self._why_undated.pop((user_id, entry.id), None):
                self._receipt.undated.append(ReceiptEntry(id=entry.id, reason=why))

    def _report(self, label: str, item: Problem | Skipped) -> None:
        entries = self._receipt.failed if isinstance(item, Problem) else self._receipt.skipped
        name = ": ".join(filter(None, (label, item.where)))
        entries.append(ReceiptEntry(id=encodable(name), reason=encodable(item.reason)))


def _within_limit(record: Record, settings: Settings) -> list[Record]:
    """A text longer than a source may be becomes several sources."""
    text, limit = record.get("text"), settings.max_message_bytes
    if not isinstance(text, str) or len(encodable(text).encode()) <= limit:
        return [record]
    # An estimated token is at most four bytes.
    parts = passages(encodable(text), max(1, limit // 4))
    own_id = record.get("id")
    return [
        record | {"text": part, "id": f"{own_id}#{number}" if own_id and number > 1 else own_id}
        for number, part in enumerate(parts, 1)
    ]
