"""Reading a photo's EXIF, XMP and IPTC tags."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from PIL import IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base
from PIL.ImageFile import ImageFile

from memorist.domain.inputs.files import decode_text
from memorist.importers.media.capture import Capture, Point, read_clock, read_point

_IPTC_TITLE, _IPTC_KEYWORDS, _IPTC_CAPTION = (2, 5), (2, 25), (2, 120)
# What cameras write as the description of every picture.
_BOILERPLATE = re.compile(
    r".*digital camera|sony dsc|samsung|default|dcim[\\/].*|created with gimp|exif_jpeg\w*|"
    r"dav|mde|cof|sdr|hdr|ptr|oznor\w*",
    re.IGNORECASE,
)


def read_tags(image: ImageFile) -> tuple[Capture, list[str]]:
    """Also the names of the blocks of tags that are damaged."""
    lost = []

    def block(name: str, read: Callable[[], Mapping[Any, Any] | None]) -> Mapping[Any, Any]:
        try:
            return dict(read() or {})
        # Pillow raises all kinds of error on damaged tags, and the other blocks may be whole.
        except Exception:
            lost.append(name)
            return {}

    main = block("EXIF", image.getexif)
    exif = block("EXIF", lambda: image.getexif().get_ifd(IFD.Exif))
    gps = block("GPS", lambda: image.getexif().get_ifd(IFD.GPSInfo))
    xmp = block("XMP", image.getxmp)
    iptc = block("IPTC", lambda: IptcImagePlugin.getiptcinfo(image))
    clocks = [
        (exif.get(Base.DateTimeOriginal), exif.get(Base.OffsetTimeOriginal)),
        *((text, "") for text in _xmp_texts(xmp, "DateTimeOriginal", "DateCreated")),
        (exif.get(Base.DateTimeDigitized), exif.get(Base.OffsetTimeDigitized)),
        (image.info.get("Creation Time"), ""),
    ]
    descriptions = [
        *_xmp_texts(xmp, "title", "description"),
        *(_windows_text(main.get(tag)) for tag in (Base.XPTitle, Base.XPSubject, Base.XPComment)),
        *map(_text, (iptc.get(_IPTC_TITLE), iptc.get(_IPTC_CAPTION))),
        *map(_text, (main.get(Base.ImageDescription), image.info.get("Description"))),
    ]
    keywords = [
        *_xmp_texts(xmp, "subject"),
        *_windows_text(main.get(Base.XPKeywords)).split(";"),
        *map(_text, _listed(iptc.get(_IPTC_KEYWORDS))),
    ]
    camera = _text(main.get(Base.Model))
    capture = Capture(
        clock=next(filter(None, (read_clock(_text(t), _text(o)) for t, o in clocks)), None),
        instant=_fix_time(gps),
        point=read_point(
            _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)),
            _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef)),
        )
        or _xmp_point(xmp),
        descriptions=[text for text in descriptions if not _BOILERPLATE.fullmatch(text)],
        keywords=keywords,
        people=list(_xmp_texts(xmp, "PersonInImage")),
        metadata={"camera": camera} if camera else {},
        orientation=main.get(Base.Orientation, 1),
    )
    return capture, list(dict.fromkeys(lost))


def _fix_time(gps: Mapping[int, Any]) -> datetime | None:
    day = read_clock(_text(gps.get(GPS.GPSDateStamp)))
    try:
        hours, minutes, seconds = map(float, gps[GPS.GPSTimeStamp])
        since_midnight = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        return day.replace(tzinfo=UTC) + since_midnight if day else None
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _degrees(parts: object, side: object) -> float | None:
    """From degrees, minutes and seconds, the last two of which may be missing."""
    try:
        size = sum(float(part) / 60**place for place, part in enumerate(_listed(parts)))
    except (TypeError, ValueError):
        return None
    return -abs(size) if _text(side).upper() in ("S", "W") else size


def _xmp_point(xmp: object) -> Point | None:
    """XMP spells a coordinate as "43,28.04N"."""
    texts = (next(_xmp_texts(xmp, name), "") for name in ("GPSLatitude", "GPSLongitude"))
    return read_point(*(_degrees(text[:-1].split(","), text[-1:]) for text in texts))


def _xmp_texts(xmp: Any, *names: str) -> Iterator[str]:
    """The photo's own properties, and not those of the pictures that it was made from."""
    root = xmp.get("xmpmeta", xmp)
    rdf = root.get("RDF") if isinstance(root, dict) else None
    parts = _listed(rdf.get("Description")) if isinstance(rdf, dict) else []
    for name in names:
        yield from _leaves([part.get(name) for part in parts if isinstance(part, dict)])


def _leaves(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        node = [value for key, value in node.items() if key != "lang"]
    if isinstance(node, list):
        for child in node:
            yield from _leaves(child)
    elif isinstance(node, str):
        yield node.strip()


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _text(value: object) -> str:
    """Pillow reads tags as Latin-1, though most writers put UTF-8 in them."""
    if isinstance(value, str):
        with suppress(UnicodeEncodeError):
            value = value.encode("latin-1")
    if isinstance(value, bytes):
        value = decode_text(value.partition(b"\0")[0], "cp1252")
    return value.partition("\0")[0].strip() if isinstance(value, str) else ""


def _windows_text(value: object) -> str:
    data = bytes(value) if isinstance(value, bytes | tuple) else b""
    return data.decode("utf-16-le", "ignore").partition("\0")[0].strip()
