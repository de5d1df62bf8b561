"""Text whose charset may be declared rightly, wrongly or not at all."""

import codecs
import re
from contextlib import suppress

# Mail programs write these names and use the larger set.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "cp950",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "iso2022_jp": "iso2022_jp_ext",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
}
_ALIASES = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso8859-8"}
# What programs declare by default, whatever they send.
_DEFAULTS = {"ascii", "iso8859-1", "cp1252", "utf-8"}
_GUESSES = [
    *("cp1252", "cp1251", "koi8_r", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "cp950", "cp932", "euc_jp", "cp949"),
]
_SEVEN_BIT = ("iso2022", "utf-7", "hz")
_HIGH_RUN = re.compile(rb"[\x80-\x9f\xa1-\xff]+")
_CONTROLS = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f]")


def decode(data: bytes, declared: str | None = None) -> str:
    """It never fails. Every line ending becomes a line feed."""
    text = _decoded(data, _codec(declared))
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def is_binary(text: str) -> bool:
    head = text[:8192]
    return len(_CONTROLS.findall(head)) > max(1, len(head) // 100)


def _codec(declared: str | None) -> str:
    name = (declared or "").strip("\"' ").lower()
    try:
        codec = codecs.lookup(_ALIASES.get(name, name.removeprefix("x-"))).name
        b"a".decode(codec, "ignore")
    except (LookupError, ValueError):
        return "ascii"
    return _SUPERSETS.get(codec, codec)


def _decoded(data: bytes, codec: str) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    is_wide = codec.startswith(("utf-16", "utf-32")) and b"\0" in data
    first = [codec] if is_wide or codec.startswith(_SEVEN_BIT) else []
    if b"\x1b$" in data:
        first.append("iso2022_jp_ext")
    # Bytes that are valid UTF-8 are hardly ever anything else.
    for candidate in (*first, "utf-8", *([] if codec in _DEFAULTS else [codec])):
        with suppress(UnicodeError):
            return data.decode(candidate)
    damaged = data.decode("utf-8" if codec in _DEFAULTS else codec, "replace")
    if damaged.count("\ufffd") * 5 < len(damaged) - len(damaged.encode("ascii", "ignore")):
        return damaged
    return data.decode(_guess(data), "replace")


def _guess(data: bytes) -> str:
    """Detectors misjudge short Western text, whose accents stand alone among plain letters."""
    runs = [len(run) for run in _HIGH_RUN.findall(data[:65_536])]
    if sum(run for run in runs if run > 2) * 3 <= sum(runs):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=_GUESSES, preemptive_behaviour=False).best()
    return best.encoding if best else "cp1252"
