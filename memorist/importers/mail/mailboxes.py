"""Cutting an mbox into messages, a block at a time. A large message waits in a temporary file."""

import codecs
import io
import re
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO

BLOCK_BYTES = 1 << 20
_IN_MEMORY_BYTES = 4 * BLOCK_BYTES
_DATE = rb"[A-Za-z]{3},? +(?:[A-Za-z]{3} +\d\d?|\d\d? [A-Za-z]{3} \d{4}) +\d\d?:\d\d"
# Not every program escapes "From " in a body, so only a line that opens a message counts.
_SEPARATOR = re.compile(
    rb"\nFrom (?:[^\n]{0,300}?" + _DATE + rb"[^\n]{0,60}(?=\n(?:[!-9;-~]+:|[^\n]{0,80}[\0-\x08]))"
    rb"|(?:\S+@\S+|MAILER-DAEMON|-)?[ \r]*"
    rb"(?=\n(?i:From|Date|Subject|Received|Return-Path|Delivered-To|Message-ID|MIME-Version|X-\S+):))"
)
_ESCAPED = re.compile(rb"\n>(>*From )")


def spool() -> IO[bytes]:
    return SpooledTemporaryFile(_IN_MEMORY_BYTES)


def opening(head: bytes) -> bytes:
    """A file's first bytes, as `messages` will see them."""
    return b"".join(_blocks(io.BytesIO(head), head)).lstrip()


def messages(stream: IO[bytes], head: bytes, is_mbox: bool) -> Iterator[IO[bytes]]:
    """Each is valid until the next is asked for. A file that is no mbox is one message."""
    with spool() as message:
        for number, block in enumerate(_blocks(stream, head)):
            if number == 0:
                block = block.lstrip()
                block = block.partition(b"\n")[2] if block.startswith(b"From ") else block
            if not is_mbox:
                message.write(block)
                continue
            for index, piece in enumerate(_SEPARATOR.split(b"\n" + block)):
                if index:
                    message.write(b"\n")
                    yield message
                    message.seek(0)
                    message.truncate()
                message.write(_ESCAPED.sub(rb"\n\1", piece)[1:])
        yield message


def _blocks(stream: IO[bytes], head: bytes) -> Iterator[bytes]:
    """Whole lines, and never a "From " line without the line after it."""
    is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_utf16 or head[1:8:2] == b"\0" * 4 or (b"\r" in head and b"\n" not in head):
        encoding = "utf-16" if is_utf16 else "utf-16-le" if head[1:2] == b"\0" else "utf-8"
        errors = "surrogateescape" if encoding == "utf-8" else "replace"
        text = io.TextIOWrapper(stream, encoding, errors)

        def read(by_line: bool) -> bytes:
            return (text.readline if by_line else text.read)(BLOCK_BYTES).encode("utf-8", errors)
    else:

        def read(by_line: bool) -> bytes:
            return (stream.readline if by_line else stream.read)(BLOCK_BYTES)

    block = read(False).removeprefix(codecs.BOM_UTF8)
    while block:
        block += read(True)
        if block.startswith(b"From ", block.rfind(b"\n", 0, -1) + 1):
            block += read(True)
        yield block
        block = read(False)
