"""The JSON files that Google Takeout puts beside photos and videos."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from memorist.importers.base import ImportFile, Item, Options, Skipped
from memorist.importers.media.capture import Capture, read_point

_TAKEN = "photoTakenTime"
_HOUSEKEEPING = {
    "print-subscriptions.json",
    "shared_album_comments.json",
    "user-generated-memory-titles.json",
}
_ALBUM_KEYS = {"title", "description", "access", "date", "location", "geoData", "enrichments"}
# Takeout cuts a sidecar's name to this length, before any "(1)" and ".json".
_NAME_CHARS = 46
_COPY = re.compile(r"\(\d+\)$")
_EDITED = re.compile(r"-(edited|bearbeitet|modifié|editado|modificato|bewerkt|編集済み)$", re.I)


def matches(file: ImportFile) -> bool:
    return _is_sidecar(file) or file.name in _HOUSEKEEPING or _is_album(file)


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    if _is_sidecar(file):
        yield Skipped("", "a sidecar, which is read with the photo or video beside it")
    else:
        yield Skipped("", "Google Photos' own settings")


def beside(file: ImportFile) -> Capture:
    """What the file's sidecar says, if it has one. Raises `InvalidInputError` if it is damaged."""
    found = (file.beside(name) for name in _names(file.name))
    sidecar = next((each.json for each in found if each and _is_sidecar(each)), None)
    if sidecar is None:
        return Capture()
    places = (_object(sidecar.get(key)) for key in ("geoData", "geoDataExif"))
    points = (read_point(place.get("latitude"), place.get("longitude")) for place in places)
    people = sidecar.get("people") if isinstance(sidecar.get("people"), list) else []
    return Capture(
        instant=_instant(_object(sidecar[_TAKEN]).get("timestamp")),
        point=next(filter(None, points), None),
        descriptions=_texts([sidecar.get("description")]),
        people=_texts([_object(person).get("name") for person in people]),
    )


def _names(name: str) -> Iterator[str]:
    """An edited picture shares the original's sidecar, and "a(1).jpg" has "a.jpg(1).json"."""
    path = PurePosixPath(name)
    copy = found[0] if (found := _COPY.search(path.stem)) else ""
    original = _EDITED.sub("", path.stem.removesuffix(copy))
    for stem, number in dict.fromkeys([(path.stem, ""), (original, copy)]):
        for base in (f"{stem}{path.suffix}.supplemental-metadata", stem + path.suffix, stem):
            for cut in dict.fromkeys([base, base[:_NAME_CHARS]]):
                yield f"{cut}{number}.json"


def _is_sidecar(file: ImportFile) -> bool:
    # Without its zero bytes, ASCII is the same in UTF-16.
    is_likely = file.suffix == ".json" and _TAKEN.encode() in file.head.replace(b"\0", b"")
    return is_likely and _TAKEN in _object(file.json)


def _is_album(file: ImportFile) -> bool:
    keys = _object(file.json).keys() if file.name == "metadata.json" else set()
    return "title" in keys and keys <= _ALBUM_KEYS


def _instant(timestamp: Any) -> datetime | None:
    try:
        seconds = int(timestamp)
        return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds) if seconds else None
    except (TypeError, ValueError, OverflowError):
        return None


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _texts(values: list[Any]) -> list[str]:
    return [value for value in values if isinstance(value, str)]
