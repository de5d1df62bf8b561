"""Finding the files in folders and zip archives. Nothing is unpacked to disk."""

import os
import stat
import zipfile
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.importers.base import ImportFile, Problem, Skipped

Opener = Callable[[], IO[bytes]]
Found = ImportFile | Problem | Skipped

_DEEPEST_ARCHIVE = 3
_CLUTTER = {"__MACOSX", "Thumbs.db", "desktop.ini"}
_UTF8_NAMES, _ENCRYPTED = 0x800, 0x1


def walk(path: Path, settings: Settings, avoid: Collection[Path] = ()) -> Iterator[Found]:
    """In order of name. Hidden files, links to folders and the folders to `avoid` are left out."""
    if not path.is_dir():
        beside = partial(_beside, path.parent)
        file = ImportFile(str(path), _opener(path), beside, was_named=True)
        yield from _opened(file, settings) if path.is_file() else [_not_a_file(path)]
        return
    try:
        entries = sorted(entry for entry in path.iterdir() if not _is_clutter(entry.name))
    except OSError as error:
        yield Problem(str(path), f"It cannot be read: {error.strerror}. Check its permissions.")
        return
    for entry in entries:
        if os.path.isfile(entry):  # noqa: PTH113 (Path.is_file raises in an unreadable folder)
            file = ImportFile(str(entry), _opener(entry), partial(_beside, path))
            yield from _opened(file, settings)
        elif not os.path.isdir(entry):  # noqa: PTH112
            yield _not_a_file(entry)
        elif entry.is_symlink():
            yield Skipped(str(entry), "a link to a folder is not followed")
        elif entry.resolve() not in avoid:
            yield from walk(entry, settings, avoid)


def _opened(file: ImportFile, settings: Settings, depth: int = 0) -> Iterator[Found]:
    if file.suffix != ".zip":
        yield file
        return
    try:
        with file.open() as stream, zipfile.ZipFile(stream) as archive:
            members = {_member_name(member): member for member in archive.infolist()}
            refuse_unsafe(archive, stream.seek(0, os.SEEK_END), depth, settings)
            openers: dict[str, Opener] = {
                name: partial(archive.open, member)
                for name, member in members.items()
                if not member.is_dir() and not stat.S_ISLNK(member.external_attr >> 16)
            }
            for name in sorted(openers):
                if not any(map(_is_clutter, PurePosixPath(name).parts)):
                    yield from _opened(_member(file.label, name, openers), settings, depth + 1)
    except InvalidInputError as error:
        yield Problem(file.label, f"The archive is refused. {error}")
    except (zipfile.BadZipFile, OSError, EOFError, ValueError, NotImplementedError) as error:
        yield Problem(file.label, f"It is not a whole zip archive ({error}). Download it again.")


def refuse_unsafe(archive: zipfile.ZipFile, size: int, depth: int, settings: Settings) -> None:
    """Refuse an archive before any member is read. zipfile gives no more than one declares."""
    if depth >= _DEEPEST_ARCHIVE:
        raise InvalidInputError(f"It lies inside {depth} others. Unpack those first.")
    members = archive.infolist()
    for member in members:
        path = PureWindowsPath(member.filename)
        if path.anchor or ".." in path.parts:
            raise InvalidInputError(
                f"The path {member.filename!r} leads out of it. Make it again with relative paths."
            )
        if member.flag_bits & _ENCRYPTED:
            raise InvalidInputError("It has a password. Unpack it, and import the folder.")
        what = f"The unpacked size of {member.filename!r}"
        settings.enforce("max_archive_member_bytes", member.file_size, what)
    if sum(member.compress_size for member in members) > size:
        raise InvalidInputError("Its members overlap, as in a zip bomb. Get it from its source.")
    unpacked = sum(member.file_size for member in members)
    if unpacked > settings.max_archive_member_bytes:
        settings.enforce("max_archive_ratio", unpacked // size, "Its ratio of compression")


def _member(archive: str, name: str, openers: Mapping[str, Opener]) -> ImportFile:
    def beside(other: str) -> ImportFile | None:
        path = str(PurePosixPath(name).parent / other)
        return _member(archive, path, openers) if path in openers else None

    return ImportFile(f"{archive}/{name}", openers[name], beside)


def _member_name(member: zipfile.ZipInfo) -> str:
    """Many tools write UTF-8 names without saying so, and some write backslashes."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAMES:
        decoded = name.encode("cp437", "replace").decode("utf-8", "replace")
        name = name if "\ufffd" in decoded else decoded
    return str(PurePosixPath(name.replace("\\", "/")))


def _beside(folder: Path, name: str) -> ImportFile | None:
    path = folder / PurePosixPath(name).name
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    return ImportFile(str(path), _opener(path), partial(_beside, folder))


def _is_clutter(name: str) -> bool:
    return name.startswith(".") or name in _CLUTTER


def _not_a_file(path: Path) -> Problem:
    return Problem(str(path), "It is a pipe, a device or a broken link. Name a file or a folder.")


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")
