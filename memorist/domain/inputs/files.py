"""Reading users' files: bytes as text, and text as JSON values."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from memorist.domain.errors import InvalidInputError

# Given every code page, the detector takes a few Western accents for Baltic or mainframe text.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1250", "cp1251", "koi8-r", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5", "cp932", "euc-jp", "iso-2022-jp", "cp949"),
)
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f\ufffd]")
# A file that was joined from several keeps each one's byte order mark.
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_CHUNK_SIZE = 524_288


def read_text_file(path: Path) -> str:
    """The text of a file. Raises InvalidInputError if it is missing or is not text."""
    return require_text(read_file(path), str(path))


def read_file(path: Path) -> bytes:
    """The bytes of a file. Raises InvalidInputError if it cannot be read."""
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        raise InvalidInputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def file_name(file: object) -> str:
    """Name a path or an open file in a message."""
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return str(name) if isinstance(name, str | os.PathLike) else "The export"


def read_chunks(file: Any) -> Iterator[bytes]:
    """Yield an export's bytes from a path or an open file, a little at a time. Text is UTF-8."""
    is_path = isinstance(file, str | os.PathLike)
    if not is_path and not hasattr(file, "read"):
        raise InvalidInputError(f"file must be a path or an open file, not {type(file).__name__}.")
    try:
        with Path(file).expanduser().open("rb") if is_path else nullcontext(file) as stream:
            while chunk := stream.read(_CHUNK_SIZE):
                yield chunk.encode(errors="surrogatepass") if isinstance(chunk, str) else chunk
    except (OSError, ValueError) as error:
        raise InvalidInputError(
            f"Cannot read {file_name(file)}: {getattr(error, 'strerror', None) or error}. Give the "
            "path of an export, or a file that is open for reading."
        ) from error


def read_encoding(encoding: object) -> str | None:
    """Check the name of a text encoding that a caller gave."""
    if encoding is None:
        return None
    try:
        "".encode(str(encoding))
    except (LookupError, ValueError):
        raise InvalidInputError(
            f"Unknown encoding {encoding!r}. Give one such as 'utf-8', 'cp1252' or 'shift_jis'."
        ) from None
    return str(encoding)


def require_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode a file's bytes, with a line feed for every line ending."""
    return with_line_feeds(require_raw_text(data, name, encoding))


def require_raw_text(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode a file's bytes, or raise an InvalidInputError that says `name` is not such text."""
    try:
        text = data.decode(encoding) if encoding else _detected(data, _ENCODINGS)
    except UnicodeError as error:
        raise InvalidInputError(
            f"{name} is not {encoding} text ({error}). Give another encoding, or none."
        ) from None
    if is_binary(text):
        raise InvalidInputError(
            f"{name} is not text: it holds binary data. Save it as UTF-8, or give its encoding."
        )
    return text.lstrip("\ufeff")


def decode_text(data: bytes, declared: str | None = None) -> str:
    """Decode a piece of text, such as a mail's header. Much that `declared` another is UTF-8."""
    text = _detected(data, (declared, "utf-8") if declared else _ENCODINGS)
    return with_line_feeds(text.lstrip("\ufeff"))


def _detected(data: bytes, encodings: Sequence[str]) -> str:
    from chardet import detect

    found = detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=encodings,
        no_match_encoding=encodings[0],
        compat_names=False,
    )
    # It names none for binary data.
    return data.decode(found["encoding"] or encodings[0], "replace")


def with_line_feeds(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_binary(text: str) -> bool:
    """Whether decoded text holds too many control characters to be text."""
    head = text[:8192]
    return len(_NOT_TEXT.findall(head)) > max(1, len(head) // 100)


class JsonValue(NamedTuple):
    """A value and the line where it starts, or the `fault` that kept it from being read."""

    line: int
    value: Any = None
    fault: str | None = None


def read_json_values(text: str) -> Iterator[JsonValue]:
    """Each value of JSON, JSON Lines or values in a row. After a fault, the next line is read."""
    decoder, line, start, end, is_damaged = json.JSONDecoder(strict=False), 1, 0, 0, False
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            # An error costs a pass over all text before it, so damaged files are read by line.
            if is_damaged and (rest := text[start : _line_end(text, start)]).strip() != "{":
                value, length = decoder.raw_decode(rest)
                end = start + length
            else:
                value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            is_damaged, end = True, _line_end(text, start)
            fault = getattr(error, "msg", "it is too deep or too long")
            if (at := getattr(error, "lineno", 0)) > line + 1:
                fault = f"{fault.removesuffix(' at')} at line {at}"
            yield JsonValue(line, fault=fault)
        else:
            yield JsonValue(line, value)


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)
