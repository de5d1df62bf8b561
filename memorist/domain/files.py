"""Reading users' files: bytes as text, and text as JSON values."""

import codecs
import json
import os
import re
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NamedTuple

from memorist.domain.errors import InvalidInputError

# Given every code page, the detector takes much Western text for Central European.
_CHARSETS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"),
    *("cp1252", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "cp950", "cp932", "euc_jp", "iso2022_jp_ext", "cp949"),
]
# UTF-16 and ISO-2022 can pass for UTF-8, but leave these behind.
_MISREAD = re.compile("\0[^\0]\0|\x1b\\$")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f\ufffd]")
# A file that was joined from several keeps each one's byte order mark.
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")
_CHUNK_SIZE = 524_288


def read_text_file(path: Path) -> str:
    """The text of a file. Raises InvalidInputError if it is missing or is not text."""
    try:
        return require_text(path.expanduser().read_bytes(), str(path))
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


def require_text(data: bytes, name: str) -> str:
    """Decode the bytes, or raise an InvalidInputError that says `name` is not text."""
    text = decode_text(data)
    if is_binary(text):
        raise InvalidInputError(f"{name} is not text: it holds binary data. Save it as UTF-8 text.")
    return text


def decode_text(data: bytes, declared: str = "utf-8", *, is_cut: bool = False) -> str:
    """Decode as UTF-8 or the declared charset, else as charset-normalizer finds likeliest.

    Every line ending becomes a line feed. `is_cut` says that the bytes may end within a character.
    """
    text = _decode(data, declared, is_cut).lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(data: bytes, declared: str, is_cut: bool) -> str:
    # Bytes beyond ASCII that are valid UTF-8 are hardly ever anything else.
    for charset in (declared,) if data.isascii() else ("utf-8", declared):
        with suppress(UnicodeError):
            text = codecs.getincrementaldecoder(charset)().decode(data, final=not is_cut)
            if not _MISREAD.search(text):
                return text
    from charset_normalizer import from_bytes

    matches = from_bytes(data, threshold=1, cp_isolation=_CHARSETS, preemptive_behaviour=False)
    # A few accents fit many code pages equally well, and Windows-1252 is the commonest.
    best = min(
        matches, key=lambda it: (it.chaos, "cp1252" not in it.could_be_from_charset), default=None
    )
    return data.decode(best.encoding if best else declared, "replace")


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
