"""Erasing from embedded Chroma's files what its own calls leave in them."""

import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

# How hnswlib's header begins: its format, then how many slots are in use and the size of one.
_HEADER = struct.Struct("<i16xQQ")
_VECTORS = "data_level0.bin"


class Segment:
    """The folder of one collection's vectors.

    Whenever Chroma loads a collection that it has yet to sync, it writes this process's freed
    memory into the empty slots: text and vectors, forgotten ones too.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blanked_at: int | None = None

    @classmethod
    def of(cls, folder: Path, collection_id: object) -> "Segment":
        query = "SELECT id FROM segments WHERE scope = 'VECTOR' AND collection = ?"
        with _connected(folder) as database:
            return cls(folder / database.execute(query, [str(collection_id)]).fetchone()[0])

    def blank_unused(self) -> bool:
        """Zero the empty slots, and return False if the format is unknown, so that it cannot.

        It costs little if nothing was written since the last time.
        """
        header, vectors = self._folder / "header.bin", self._folder / _VECTORS
        if not header.exists() or vectors.stat().st_mtime_ns == self._blanked_at:
            return True
        start = header.read_bytes()[: _HEADER.size]
        version, used, slot_size = _HEADER.unpack(start.ljust(_HEADER.size, b"\0"))
        if version != 1:
            return False
        for name, size in ((_VECTORS, slot_size), ("length.bin", 4)):
            with (self._folder / name).open("r+b") as file:
                file.seek(used * size)
                if (unused := file.read()).strip(b"\0"):
                    file.seek(used * size)
                    file.write(bytes(len(unused)))
        self._blanked_at = vectors.stat().st_mtime_ns
        return True


def blank_all_unused(folder: Path) -> bool:
    """Zero the empty slots of every collection, and return whether all were of a known format."""
    return False not in [Segment(h.parent).blank_unused() for h in folder.glob("*/header.bin")]


def remove_dropped(folder: Path) -> None:
    """Delete what dropped collections left in the files. Chroma must be closed."""
    with _connected(folder) as database:
        live = {segment for (segment,) in database.execute("SELECT id FROM segments")}
        database.execute("VACUUM")
    for segment in folder.iterdir():
        if segment.is_dir() and segment.name not in live:
            shutil.rmtree(segment)


def _connected(folder: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(folder / "chroma.sqlite3", isolation_level=None))
