"""The charsets that mail declares."""

import codecs

# Mail programs write these names and use the larger set.
_SUPERSETS = {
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


def codec_name(declared: str | None) -> str | None:
    """The name of a declared charset; None if it is missing, unknown or the usual default."""
    from chardet.registry import lookup_encoding

    name = (declared or "").strip("\"' ").lower()
    try:
        codec = codecs.lookup(_ALIASES.get(name, name.removeprefix("x-"))).name
    except (LookupError, ValueError):
        return None
    # Programs write these whatever the text is in.
    return None if codec in ("ascii", "utf-8") else lookup_encoding(_SUPERSETS.get(codec, codec))
