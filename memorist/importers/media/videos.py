"""MP4 and MOV videos."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import TYPE_CHECKING

from memorist.domain.settings import Settings
from memorist.importers.base import ImportFile, Item, Options
from memorist.importers.media.capture import Capture, read_clock, read_point
from memorist.importers.media.common import Decoded, brand, damaged, read_media

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video import VideoFrame, VideoStream
    from PIL.Image import Image

_BRANDS = (b"qt", b"iso", b"mp4", b"avc1", b"M4V", b"3g", b"MSNV", b"XAVC")
_SUFFIXES = (".mp4", ".mov", ".m4v")
_SOUND_SUFFIXES = (".m4a", ".m4b", ".aac")
_APPLE = "com.apple.quicktime."
_ISO_6709 = re.compile(r"([+-]\d{1,2}(?:\.\d+)?)([+-]\d{1,3}(?:\.\d+)?)(?![\d.])")
_MOST_FRAMES, _SECONDS_FOR_A_FRAME = 4, 2
# How far a seek decodes on from a key frame.
_MOST_DECODED = 300
_PADDING_PIXELS = 1_000_000
_FRAME_SIZE = "A frame's number of pixels"


def matches(file: ImportFile) -> bool:
    is_branded = brand(file).startswith(_BRANDS) and file.suffix not in _SOUND_SUFFIXES
    return is_branded or file.suffix in _SUFFIXES


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    return read_media(file, options, "video", _decode)


def _decode(file: ImportFile, options: Options) -> Decoded:
    import av

    with file.open() as stream:
        try:
            # With the format named, a playlist under a video's name opens nothing else. With
            # no decoder allowed, opening decodes no frame before its size has been checked.
            container = av.open(
                stream,
                "r",
                format="mov",
                container_options={"codec_whitelist": "none"},
                metadata_errors="replace",
            )
        except (av.FFmpegError, OSError) as error:
            raise damaged("video", error.strerror) from None
        with container:
            if not container.streams:
                raise damaged("video", "it has no tracks")
            seconds = (container.duration or 0) / av.time_base
            capture = _read_tags(container.metadata, seconds)
            if not container.streams.video:
                return Decoded(capture, [])
            track, moments = container.streams.video[0], _moments(seconds)
            frames = list(_frames(container, track, moments, options.settings))
    loss = "It is stored, but frames are missing or in an unknown format. Export it again."
    return Decoded(capture, frames, loss if len(frames) < len(moments) else None)


def _read_tags(tags: Mapping[str, str], seconds: float) -> Capture:
    def texts(*names: str) -> list[str]:
        return [tags[key] for name in names for key in (_APPLE + name, name) if key in tags]

    # The header's time is that of the last program to write the file.
    header = read_clock(tags.get("creation_time", ""))
    clock = next(filter(None, map(read_clock, texts("creationdate", "date"))), None)
    place = next(filter(None, map(_ISO_6709.match, texts("location.ISO6709", "location"))), None)
    camera = {"camera": models[0]} if (models := texts("model")) else {}
    return Capture(
        clock=clock,
        instant=header.replace(tzinfo=UTC) if header and not clock else None,
        point=read_point(*place.groups()) if place else None,
        descriptions=texts("title", "description", "comment"),
        keywords=",".join(texts("keywords")).split(","),
        metadata=camera | {"seconds": round(seconds, 1)},
    )


def _moments(seconds: float) -> list[float]:
    """The middles of equal parts, since a video often opens and closes on black."""
    count = max(1, min(_MOST_FRAMES, int(seconds / _SECONDS_FOR_A_FRAME)))
    return [seconds * (part + 0.5) / count for part in range(count)]


def _frames(
    container: "InputContainer", track: "VideoStream", moments: list[float], settings: Settings
) -> "Iterator[Image]":
    from memorist.importers.media.pictures import readable

    if not track.codec_context:
        return
    settings.enforce("max_image_pixels", track.width * track.height, _FRAME_SIZE)
    # Some headers give no size, so the decoder has a limit too, with room for its padding.
    limit = min(settings.max_image_pixels + _PADDING_PIXELS, 2**31 - 1)
    track.codec_context.options = {"max_pixels": str(limit)}
    for second in moments:
        if frame := _frame_at(container, track, second):
            settings.enforce("max_image_pixels", frame.width * frame.height, _FRAME_SIZE)
            picture = readable(frame.to_image())  # type: ignore[no-untyped-call]
            yield picture.rotate(frame.rotation, expand=True)


def _frame_at(
    container: "InputContainer", track: "VideoStream", second: float
) -> "VideoFrame | None":
    import av

    frame = None
    try:
        container.seek(int(second * av.time_base))
        for count, frame in enumerate(container.decode(track)):
            if frame.time is None or frame.time >= second or count >= _MOST_DECODED:
                break
    except (av.FFmpegError, OSError):
        return None
    return frame
