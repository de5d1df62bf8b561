"""A message's parts as ranges of its file.

The standard parser holds a whole message several times over, so it is given the headers alone.
"""

import binascii
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import getaddresses
from typing import IO, NamedTuple

from memorist.domain.inputs.files import decode_text
from memorist.importers.mail.charsets import codec_name
from memorist.importers.mail.mailboxes import BLOCK_BYTES

_FIELD = re.compile(rb"([!-9;-~]+)[ \t]*:(.*)", re.DOTALL)
_CHARSET = re.compile(rb"charset\s*=\s*\"?([\w-]+)", re.IGNORECASE)
_WORD = r"=\?[^?\s]+\?[bBqQ]\?[^?]*\?="
_ENCODED_WORDS = re.compile(rf"{_WORD}(?:\s*{_WORD})*")
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/=]", bytes([byte])))
_HINT_BYTES = 16_384


class Address(NamedTuple):
    name: str
    address: str


@dataclass
class Part:
    headers: Message
    file: IO[bytes]
    start: int
    end: int

    @property
    def type(self) -> str:
        return self.headers.get_content_type().split()[0]

    @property
    def filename(self) -> str:
        name = _unencoded(self.headers.get_filename() or "")
        return name.replace("\\", "/").rpartition("/")[2]

    def header(self, name: str) -> str:
        return _unencoded(self.headers.get(name, ""))

    def addresses(self, *names: str) -> list[Address]:
        found = []
        for value in (value for name in names for value in self.headers.get_all(name, [])):
            # Outlook parts addresses with semicolons.
            pairs = [pair for pair in getaddresses([value.replace(";", ",")]) if any(pair)]
            for name, address in pairs or [(value, "")]:
                if "@" not in address:
                    name, address = name or address, ""
                found.append(Address(_unencoded(name).strip("'\" "), address.lower()))
        return [each for each in found if any(each) and not each.name.endswith(":;")]

    def children(self) -> "list[Part]":
        """Empty unless it is a multipart whose boundary is there. The last may be cut off."""
        boundary = self.headers.get_boundary() if self.type.startswith("multipart/") else None
        if not boundary:
            return []
        line = re.compile(rb"\n--" + re.escape(boundary.encode()) + rb"(--)?[ \t\r]*(?=\n|\Z)")
        ranges, offset, opened = [], self.start - 1, None
        for block in self._blocks():
            for found in line.finditer(b"\n" + block):
                if opened is not None:
                    ranges.append((opened, max(opened, offset + found.start())))
                opened = None if found[1] else min(offset + found.end() + 1, self.end)
            offset += len(block)
        if opened is not None:
            ranges.append((opened, self.end))
        parts = [read_part(self.file, start, end) for start, end in ranges]
        if self.type == "multipart/digest":
            for part in parts:
                part.headers.set_default_type("message/rfc822")
        return parts

    def content(self) -> Iterator[bytes]:
        """Its bytes with the transfer encoding undone, a block at a time."""
        encoding = self.header("Content-Transfer-Encoding").lower()
        if "base64" in encoding:
            return _from_base64(self._blocks())
        return map(binascii.a2b_qp, self._blocks()) if "quoted" in encoding else self._blocks()

    def _blocks(self) -> Iterator[bytes]:
        offset = self.start
        while offset < self.end:
            self.file.seek(offset)
            block = self.file.read(min(BLOCK_BYTES, self.end - offset))
            block += self.file.readline(min(BLOCK_BYTES, self.end - offset - len(block)))
            offset += len(block)
            yield block


def read_message(file: IO[bytes]) -> Part:
    return read_part(file, 0, file.seek(0, os.SEEK_END))


def read_part(file: IO[bytes], start: int, end: int) -> Part:
    file.seek(start)
    fields: list[list[bytes]] = []
    offset, limit = start, min(end, start + BLOCK_BYTES)
    while line := file.readline(limit - offset):
        if field := _FIELD.match(line):
            fields.append([field[1], field[2]])
        elif not line.strip(b"\r\n"):
            offset += len(line)
            break
        elif fields and (line[:1] in b" \t" or _more_fields_follow(file, limit)):
            fields[-1].append(line)
        # A message may open with one stray line, such as an mbox's envelope.
        elif offset or not _more_fields_follow(file, limit):
            break
        offset += len(line)
    # Raw 8-bit headers are most likely in the charset of the body.
    file.seek(start)
    declared = _CHARSET.search(file.read(min(end, offset + _HINT_BYTES) - start))
    headers = Message()
    for name, *lines in fields:
        value = decode_text(b"".join(lines), codec_name(declared[1].decode() if declared else None))
        headers[name.decode()] = " ".join(value.replace("\0", "").split())
    return Part(headers, file, offset, end)


def _more_fields_follow(file: IO[bytes], limit: int) -> bool:
    """Tells a badly folded header from a body that has no blank line before it."""
    offset = file.tell()
    line = file.readline(limit - offset)
    file.seek(offset)
    return _FIELD.match(line) is not None


def _from_base64(blocks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for block in blocks:
        # Some programs pad every line.
        *padded, last = (rest + block.translate(None, _NOT_BASE64)).split(b"=")
        whole = len(last) - len(last) % 4
        rest = last[whole:]
        yield b"".join(map(_unpadded_base64, (*padded, last[:whole])))
    yield _unpadded_base64(rest)


def _unpadded_base64(data: bytes) -> bytes:
    return binascii.a2b_base64((data[:-1] if len(data) % 4 == 1 else data) + b"==") if data else b""


def _unencoded(value: str) -> str:
    def words(found: re.Match[str]) -> str:
        try:
            pieces = decode_header(found[0])
        except (HeaderParseError, ValueError):
            return found[0]
        return "".join(
            data
            if isinstance(data, str)
            else decode_text(data, codec_name((charset or "").partition("*")[0]))
            for data, charset in pieces
        )

    return " ".join(_ENCODED_WORDS.sub(words, value).replace("\0", "").split())
