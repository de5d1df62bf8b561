"""Telling which reader a file is for."""

from importlib import import_module
from typing import cast

from memorist.importers.base import ImportFile, Reader

# The most particular come first.
_READERS = ("mem0",)
KNOWN = "the JSON of mem0's get_all"


def reader_for(file: ImportFile) -> Reader | None:
    readers = (cast(Reader, import_module(f"memorist.importers.{name}")) for name in _READERS)
    return next((reader for reader in readers if reader.matches(file)), None)
