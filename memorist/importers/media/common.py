"""What photos and videos share: one record for each file, with its text and its caption."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from memorist.domain.checks import encodable
from memorist.domain.errors import InvalidInputError, MissingExtraError, ModelError
from memorist.importers.base import Description, ImportFile, Item, Options, Problem, Record, Skipped
from memorist.importers.media import sidecars
from memorist.importers.media.capture import Capture, taken_at

if TYPE_CHECKING:
    from PIL.Image import Image

# The key of a record's metadata that says that a model has described it.
CAPTIONED = "captioned"
_LIBRARIES = ("PIL", "av", "defusedxml", "pillow_heif", "rapidocr", "tzfpy")
_CHUNK_BYTES = 1 << 20


class Decoded(NamedTuple):
    capture: Capture
    # Upright and in RGB.
    pictures: "Sequence[Image]"
    # What was lost, if only a part of the file could be read.
    loss: str | None = None


def read_media(
    file: ImportFile, options: Options, kind: str, decode: Callable[[ImportFile, Options], Decoded]
) -> Iterator[Item]:
    id, stored = _id(file, kind), None
    if options.known(id) and not (stored := options.uncaptioned(id)):
        yield Skipped("", "already stored, or forgotten")
        return
    if not all(map(find_spec, _LIBRARIES)):
        raise MissingExtraError(f"Importing a {kind}", "media")
    own, pictures, loss = decode(file, options)
    if loss:
        yield Problem("", loss)
    try:
        sidecar = sidecars.beside(file)
    except InvalidInputError as error:
        sidecar = Capture()
        yield Problem("its sidecar", str(error))
    fresh = {"id": id, "kind": kind} | _fields(file.name, own, sidecar, options)
    # The stored text may be redacted already, so the hook is shown what the picture holds.
    if pictures and (not stored or options.may_show):
        fresh["ocr"] = _text_in(pictures)
    record = stored or fresh
    if options.describe and pictures:
        from memorist.importers.media.pictures import shown

        if options.may_show and not all(map(options.may_show, filter(None, (fresh, stored)))):
            yield Skipped("its caption", "redact keeps it from the vision model")
        else:
            try:
                record = _captioned(record, options.describe(list(map(shown, pictures)), kind))
            except ModelError as error:
                yield Problem("its caption", f"{error} Import it again to add the caption.")
    if record is not stored:
        yield record


def brand(file: ImportFile) -> bytes:
    """The kind of an ISO media file, which both HEIC and MP4 are."""
    return file.head[8:12] if file.head[4:8] == b"ftyp" else b""


def damaged(kind: str, cause: object) -> InvalidInputError:
    said = " ".join(str(cause).split())
    return InvalidInputError(f"The {kind} is damaged ({said}). Copy or export it again.")


def _id(file: ImportFile, kind: str) -> str:
    content = hashlib.sha256()
    with file.open() as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            content.update(chunk)
    return f"{kind}_{content.hexdigest()[:20]}"


def _fields(name: str, own: Capture, sidecar: Capture, options: Options) -> Record:
    point = own.point or sidecar.point
    return {
        "at": taken_at(own, sidecar, options.zone),
        "title": encodable(name),
        "origin": encodable(name),
        "text": "\n".join(_distinct([*sidecar.descriptions, *own.descriptions])),
        "tags": _distinct(own.keywords),
        "people": _distinct([*sidecar.people, *own.people]),
        "metadata": own.metadata,
        **(point._asdict() if point else {}),
    }


def _text_in(pictures: "Sequence[Image]") -> str:
    """A line that an earlier frame showed is not repeated."""
    from memorist.importers.media.ocr import read_lines

    lines: list[str] = []
    for picture in pictures:
        lines += [line for line in read_lines(picture) if line not in lines]
    return "\n".join(lines)


def _captioned(record: Record, description: Description) -> Record:
    return record | {
        "text": "\n".join(_distinct([record["text"], description.caption])),
        "entities": _distinct([*record.get("entities", ()), *description.entities]),
        "tags": _distinct([*record["tags"], *description.tags]),
        "metadata": record["metadata"] | {CAPTIONED: True},
    }


def _distinct(texts: Iterable[str]) -> list[str]:
    kept: dict[str, str] = {}
    for text in texts:
        if cleaned := encodable(text).replace("\0", "").strip():
            kept.setdefault(cleaned.casefold(), cleaned)
    return list(kept.values())
