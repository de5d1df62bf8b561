"""The caller's side of an export or a restore through a server."""

import io
import json
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from memorist.domain.errors import InvalidInputError, StoreError
from memorist.interfaces.remote_wire import ServerError, lines

Write = Callable[[bytes], object]

_DATABASE_MARK = b"SQLite format 3\0"


def copy_export(chunks: Iterable[bytes], write: Write, url: str) -> int:
    """Returns the number of rows, which the last line must confirm."""
    count, last = 0, b""
    for last in lines(chunks):
        write(last)
        count += 1
    rows = count - 2
    with suppress(ValueError, TypeError, KeyError):
        end = json.loads(last)
        if (end["type"], end["rows"]) == ("end", rows):
            return rows
    raise ServerError(f"The export from {url} is incomplete. Check the server, and export again.")


@contextmanager
def writing(file: Any) -> Iterator[Write]:
    """A path gets a file that only its owner can read, and that appears whole or not at all."""
    try:
        if not isinstance(file, str | os.PathLike):
            yield _writer(file)
            getattr(file, "flush", lambda: None)()
        elif (path := _target(file)).exists() and not path.is_file():
            with path.open("wb") as pipe:
                yield pipe.write
        else:
            with tempfile.TemporaryDirectory(prefix=".export-", dir=path.parent) as folder:
                with tempfile.NamedTemporaryFile(dir=folder, delete=False) as partial:
                    yield partial.write
                    partial.flush()
                    os.fsync(partial.fileno())
                Path(partial.name).replace(path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise StoreError(
            f"Cannot write {file}: {error.strerror or error}. Check that its folder exists, is "
            "writable and has room."
        ) from error


def _path(file: str | os.PathLike[str]) -> Path:
    if not os.fspath(file) or "\0" in str(file):
        raise InvalidInputError("The file's name is empty or holds a NUL. Give a path.")
    return Path(file).expanduser()


def _target(file: str | os.PathLike[str]) -> Path:
    path = _path(file)
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder. Name a file, such as {path / 'all.jsonl'}.")
    if path.is_file():
        with path.open("rb") as existing:
            if existing.read(len(_DATABASE_MARK)) == _DATABASE_MARK:
                raise InvalidInputError(f"{path} is a database. Export to another file.")
        return path.resolve()
    return path


def _writer(file: Any) -> Write:
    if not hasattr(file, "write") or getattr(file, "closed", False):
        raise InvalidInputError("file must be a path, or a file that is open for writing.")
    if isinstance(file, io.RawIOBase | io.BufferedIOBase) or "b" in str(getattr(file, "mode", "")):
        return lambda line: file.write(line)
    if (getattr(file, "encoding", None) or "utf").lower().startswith("utf"):
        return lambda line: file.write(line.decode())
    # Escaped, the text is valid UTF-8 whatever code page the file was opened with.
    return lambda line: file.write(json.dumps(json.loads(line)) + "\n")
