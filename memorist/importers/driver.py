"""Reading files into batches of records, so that one bad file or row stops nothing else."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from memorist.domain.errors import InvalidInputError, MissingExtraError
from memorist.domain.records import RecordIds, read_record
from memorist.domain.results import Entry, Receipt
from memorist.domain.times import now
from memorist.importers.base import ImportFile, Item, Options, Owned, Problem, Record, Skipped
from memorist.importers.formats import KNOWN, reader_for

AddRecords = Callable[[str, list[Record]], Receipt]
# Told the file at hand and the number of records so far.
Progress = Callable[[str, int], None]

_BATCH_RECORDS, _BATCH_CHARS = 200, 400_000


def read_paths(paths: object) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    if not isinstance(listed, Iterable) or isinstance(listed, bytes | dict):
        raise InvalidInputError(f"paths must be a path or a list, not {type(paths).__name__}.")
    found = []
    for path in listed:
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InvalidInputError(f"Cannot read {path!r} as a path. Name a file.")
        found.append(Path(path).expanduser())
        if not os.path.exists(found[-1]):  # noqa: PTH110 (Path.exists raises for some bad paths)
            raise InvalidInputError(f"There is no {path}. Check the path; nothing was imported.")
    return found


class Importer:
    """Each batch is committed as it fills, so an interrupted import goes on where it stopped."""

    def __init__(self, add: AddRecords, options: Options, progress: Progress | None = None) -> None:
        self._add, self._options, self._progress = add, options, progress
        self._receipt, self._count = Receipt(), 0

    def run(self, paths: Iterable[Path]) -> Receipt:
        for path in paths:
            self._import(ImportFile(str(path), partial(path.open, "rb")))
        return self._receipt

    def _import(self, file: ImportFile) -> None:
        batches: dict[str, list[Record]] = {}
        waiting = chars = 0
        for user_id, record in self._records(file):
            batches.setdefault(user_id, []).append(record)
            waiting, chars = waiting + 1, chars + len(record.get("text", ""))
            if (
                waiting >= min(_BATCH_RECORDS, self._options.settings.max_batch)
                or chars >= _BATCH_CHARS
            ):
                self._commit(batches, file)
                waiting = chars = 0
        self._commit(batches, file)

    def _records(self, file: ImportFile) -> Iterator[tuple[str, Record]]:
        ids, options, number = RecordIds(), self._options, 0
        for item in self._items(file):
            if isinstance(item, Problem | Skipped):
                self._report(file, item)
                continue
            number += 1
            user_id, record = item if isinstance(item, Owned) else (options.user_id, item)
            try:
                if user_id is None:
                    raise InvalidInputError("It names no user. Give user_id (--user).")
                source = read_record(record, "It", options.zone, options.settings, now())
            except InvalidInputError as error:
                self._report(file, Problem(f"record {number}", str(error)))
                continue
            source.id = source.id or ids.name(source)
            yield (
                user_id,
                source.model_dump(mode="json", exclude={"recorded_at"}, exclude_none=True),
            )

    def _items(self, file: ImportFile) -> Iterator[Item]:
        try:
            if reader := reader_for(file):
                yield from reader.read(file, self._options)
            else:
                yield Problem("", f"Its format is not known. Memorist reads {KNOWN}.")
        except (InvalidInputError, MissingExtraError) as error:
            yield Problem("", str(error))
        except OSError as error:
            yield Problem("", f"It cannot be read: {error.strerror or error}. Check the file.")

    def _commit(self, batches: dict[str, list[Record]], file: ImportFile) -> None:
        for user_id, records in batches.items():
            try:
                self._receipt.extend(self._add(user_id, records))
            except InvalidInputError as error:
                self._report(file, Problem(f"{len(records)} records", str(error)))
            self._count += len(records)
        batches.clear()
        if self._progress:
            self._progress(file.label, self._count)

    def _report(self, file: ImportFile, item: Problem | Skipped) -> None:
        entries = self._receipt.failed if isinstance(item, Problem) else self._receipt.skipped
        name = f"{file.label}: {item.where}" if item.where else file.label
        entries.append(Entry(id=name, reason=item.reason))
