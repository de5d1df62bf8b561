"""Making small photos and videos, and reading them as an import does."""

import json
from datetime import UTC

import av
import numpy as np
import pillow_heif
from PIL import Image, ImageDraw, ImageFont
from PIL.ExifTags import GPS, IFD, Base

from memorist.domain.settings import Settings
from memorist.importers.base import Options
from memorist.importers.formats import reader_for
from memorist.importers.walking import walk

PORTO, LIMA = (41.15, -8.61), (-12.05, -77.04)


def tags(taken=None, offset=None, point=None, fix=None, **main):
    """`fix` is the GPS time, as a date and (hours, minutes, seconds)."""
    exif = Image.Exif()
    exif.update({Base[name]: value for name, value in main.items()})
    times = {Base.DateTimeOriginal: taken, Base.OffsetTimeOriginal: offset}
    exif[IFD.Exif] = {tag: value for tag, value in times.items() if value}
    gps = {GPS.GPSDateStamp: fix[0], GPS.GPSTimeStamp: fix[1]} if fix else {}
    if point:
        lat, lon = point
        gps |= {GPS.GPSLatitude: (abs(lat), 0, 0), GPS.GPSLatitudeRef: "NS"[lat < 0]}
        gps |= {GPS.GPSLongitude: (abs(lon), 0, 0), GPS.GPSLongitudeRef: "EW"[lon < 0]}
    exif[IFD.GPSInfo] = gps
    return exif.tobytes()


def photo(path, picture=None, colour="teal", **saving):
    """By default too small for OCR, which keeps it quick."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = picture or Image.new("RGB", (12, 8), colour)
    if path.suffix == ".heic":
        pillow_heif.from_pillow(picture).save(path, **saving)
    else:
        picture.save(path, **saving)
    return path


def sign(text, ground="white", mode="RGB"):
    picture = Image.new(mode, (360, 300), ground)
    ImageDraw.Draw(picture).text((20, 120), text, fill="black", font=ImageFont.load_default(32))
    return picture


def video(path, seconds=1, rotation=0, codec="mpeg4", **metadata):
    """It grows brighter by 20 each second."""
    with av.open(path, "w", options={"movflags": "use_metadata_tags+faststart"}) as container:
        container.metadata.update(metadata)
        track = container.add_stream(codec, rate=2, width=24, height=12)
        if rotation:
            track.set_display_rotation(rotation)
        for number in range(seconds * 2):
            pixels = np.full((12, 24, 3), number * 10, np.uint8)
            container.mux(track.encode(av.VideoFrame.from_ndarray(pixels)))
        container.mux(track.encode())
    return path


def sidecar(path, encoding="utf-8", **fields):
    """Taken at 12:00 UTC on 1 July 2023."""
    written = {"photoTakenTime": {"timestamp": "1688212800"}} | fields
    path.write_text(json.dumps(written, ensure_ascii=False), encoding)
    return path


def read(path, zone=UTC, settings=None, **options):
    given = Options(Settings(**settings or {}), zone, **options)
    files = walk(path, given.settings)
    return [item for file in files for item in reader_for(file).read(file, given)]
