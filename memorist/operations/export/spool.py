"""Rows that wait in a temporary file, so that a restore need not hold them in memory."""

import os
import pickle
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, TypeVar

from memorist.domain.errors import StoreError

K = TypeVar("K")
V = TypeVar("V")

_BATCH_ROWS, _BATCH_BYTES = 500, 1_000_000


@contextmanager
def open_spool() -> Iterator[IO[bytes]]:
    """Open a file that only this process can reach, and that goes when it is closed."""
    try:
        with TemporaryFile() as file:
            yield file
    except OSError as error:
        raise StoreError(
            f"Cannot write a temporary file: {error.strerror or error}. Set TMPDIR to a folder "
            "with room, and restore again."
        ) from error


class Spooled(Mapping[K, V]):
    """A mapping whose values are on disk. Several may share one file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._places: dict[K, tuple[int, int]] = {}

    def __setitem__(self, key: K, value: V) -> None:
        self._places[key] = self._file.seek(0, os.SEEK_END), self._file.write(pickle.dumps(value))

    def __getitem__(self, key: K) -> V:
        start, size = self._places[key]
        self._file.seek(start)
        value: V = pickle.loads(self._file.read(size))
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._places

    def __iter__(self) -> Iterator[K]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def batches(self, keys: Iterable[K] | None = None) -> Iterator[list[K]]:
        """Group those keys, or all, so that each group's values are small enough to hold."""
        batch: list[K] = []
        size = 0
        for key in self if keys is None else keys:
            batch.append(key)
            size += self._places[key][1]
            if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch
