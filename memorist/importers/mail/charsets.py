"""The charsets that mail declares."""

import codecs

# Mail programs write these names and use the larger set.
_SUPERSETS = {
    "ascii": "utf-8",
    "iso8859-1": "cp1252",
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


def codec_name(declared: str | None) -> str:
    """Python's name for a declared charset; UTF-8 if it is missing or unknown."""
    name = (declared or "").strip("\"' ").lower()
    try:
        codec = codecs.lookup(_ALIASES.get(name, name.removeprefix("x-"))).name
        # Refuses codecs such as base64, which do not give text.
        b"a".decode(codec, "ignore")
    except (LookupError, ValueError):
        return "utf-8"
    return _SUPERSETS.get(codec, codec)
