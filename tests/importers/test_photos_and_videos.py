"""The readers of photos, videos and their sidecars, with no store."""

import socket
import sys
import zipfile
from io import BytesIO
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from PIL import Image, ImageFile

from memorist.domain.errors import InvalidInputError, LimitError, MissingExtraError
from memorist.importers.base import Description, Problem, Skipped
from memorist.importers.media import ocr
from tests.support.data.media import LIMA, PORTO, photo, read, sidecar, sign, tags, video
from tests.support.paths import SHARED_DATA

pytestmark = pytest.mark.slow

TOKYO = ZoneInfo("Asia/Tokyo")
NOON, DAY = "2023:07:01 12:00:00", "2023:07:01"
APPLE = "com.apple.quicktime."
SAMPLES = SHARED_DATA / "samples"


def when(record):
    return record["at"] and record["at"].isoformat()


def shown(path):
    """The pictures that a vision model would get."""
    pictures = []

    def describe(jpegs, kind):
        pictures.extend(Image.open(BytesIO(jpeg)) for jpeg in jpegs)
        return Description("Seen.", [], [])

    read(path, describe=describe)
    return pictures


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "read_lines", lambda picture: [])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"offset": "-05:00", "point": PORTO}, "12:00:00-05:00"),
        ({"offset": "   :  "}, "12:00:00+09:00"),
        ({"point": PORTO}, "12:00:00+01:00"),
        ({"point": LIMA}, "12:00:00-05:00"),
        ({"fix": (DAY, (6, 29, 10))}, "12:00:00+05:30"),
        ({"point": PORTO, "fix": (DAY, (16, 0, 20))}, "17:00:00+01:00"),
        ({"point": PORTO, "fix": (DAY, (10, 30, 0))}, "12:00:00+01:00"),
        ({"point": PORTO, "fix": ("2023:07:02", (11, 0, 0))}, "12:00:00+01:00"),
        ({"point": (30, -40)}, "12:00:00+09:00"),
        ({"point": (0, 0)}, "12:00:00+09:00"),
    ],
)
def test_the_zone_comes_from_the_best_clue(tmp_path, given, expected):
    [record] = read(photo(tmp_path / "a.jpg", exif=tags(NOON, **given)), TOKYO)
    assert when(record) == f"2023-07-01T{expected}"


@pytest.mark.parametrize(
    "taken", [None, "0000:00:00 00:00:00", "    :  :  ", "1970:01:01 00:00:00"]
)
def test_a_missing_time_and_place_stay_missing(tmp_path, taken):
    [record] = read(photo(tmp_path / "a.jpg", exif=tags(taken, point=(0, 0), DateTime=NOON)))
    assert (record["at"], record.get("lat"), record["title"]) == (None, None, "a.jpg")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.heic", "a.webp"])
def test_each_format_is_known_by_its_content(tmp_path, name):
    exif = tags(NOON, point=LIMA, ImageDescription="Café Ñandú".encode())
    [record] = read(photo(tmp_path / name, exif=exif).rename(tmp_path / "A.JPG"))
    assert when(record) == "2023-07-01T12:00:00-05:00"
    assert (record["lat"], record["lon"], record["text"]) == (*LIMA, "Café Ñandú")


def test_descriptions_and_keywords_are_read_once_each(tmp_path):
    xmp = """<x:xmpmeta xmlns:x="x" xmlns:r="r"><r:RDF>
        <r:Description DateCreated="2020-02-03T04:05:06+02:00"
            GPSLatitude="12,3.0S" GPSLongitude="77,2.4W">
        <description><r:Alt><r:li xml:lang="x-default">Zoë's boat</r:li></r:Alt></description>
        <subject><r:Bag><r:li>boat</r:li><r:li>海</r:li></r:Bag></subject>
        </r:Description></r:RDF></x:xmpmeta>"""
    keywords = "Boat;summer\0".encode("utf-16-le")
    exif = tags(XPKeywords=keywords, ImageDescription="OLYMPUS DIGITAL CAMERA  ")
    [record] = read(photo(tmp_path / "a.jpg", exif=exif, xmp=xmp.encode()))
    assert (record["text"], record["tags"]) == ("Zoë's boat", ["boat", "海", "summer"])
    assert (when(record), record["lat"], record["lon"]) == ("2020-02-03T04:05:06+02:00", *LIMA)


def test_damaged_xmp_costs_nothing_else(tmp_path):
    exif = tags(NOON, point=LIMA, Orientation=6)
    path = photo(tmp_path / "a.jpg", exif=exif, xmp=b"<x:xmpmeta")
    problem, record = read(path)
    assert "XMP" in problem.reason
    assert (when(record), record["lat"]) == ("2023-07-01T12:00:00-05:00", LIMA[0])
    assert shown(path)[0].size == (8, 12)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.heic"])
def test_a_model_gets_an_upright_picture_and_no_tags(tmp_path, no_ocr, name):
    lying = Image.new("RGB", (64, 32), "black")
    lying.paste("white", (0, 0, 32, 32))
    exif = tags(NOON, point=PORTO, Orientation=6)
    [picture] = shown(photo(tmp_path / name, lying, exif=exif, comment="private"))
    assert picture.size == (32, 64)
    assert picture.getpixel((16, 8))[0] > 200 > 50 > picture.getpixel((16, 56))[0]
    assert [marker for marker, _ in picture.applist] == ["APP0"]


@pytest.mark.parametrize("mode", ["1", "L", "P", "LA", "RGBA", "I;16", "CMYK"])
def test_a_large_picture_in_any_mode_is_scaled_down(tmp_path, no_ocr, mode):
    name = "a.jpg" if mode == "CMYK" else "a.png"
    [picture] = shown(photo(tmp_path / name, Image.new(mode, (2000, 500))))
    assert picture.size == (1788, 447)


def test_text_is_read_offline_however_the_picture_lies(tmp_path, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a download"))
    ocr._engine.cache_clear()
    lying = sign("Total      12.40", (0, 0, 0, 0), "RGBA").rotate(90, expand=True)
    [record] = read(photo(tmp_path / "a.png", lying, exif=tags(Orientation=6)))
    assert record["ocr"].split() == ["Total", "12.40"] and "\n" not in record["ocr"]


def test_a_picture_with_no_text_gives_none(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (24, 24, 3), np.uint8)
    [record] = read(photo(tmp_path / "a.jpg", Image.fromarray(noise).resize((300, 300))))
    assert record["ocr"] == ""
    assert ocr.lines_of([ocr.Box("2", 0.99, 0, 0, 9), ocr.Box("Illl", 0.7, 0, 20, 9)]) == []


def test_the_pixel_limit_comes_before_decoding(tmp_path, monkeypatch):
    paths = [photo(tmp_path / name) for name in ("a.jpg", "a.png", "a.heic")]
    monkeypatch.setattr(ImageFile.ImageFile, "load", lambda _: pytest.fail("decoded"))
    for path in (*paths, video(tmp_path / "a.mp4"), video(tmp_path / "b.mp4", codec="h264")):
        with pytest.raises(LimitError, match="max_image_pixels"):
            read(path, settings={"max_image_pixels": 95})


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.heic", "a.mp4"])
@pytest.mark.parametrize("kept", [0, 0.05, 0.6])
def test_a_damaged_file_is_named(tmp_path, name, kept):
    noise = Image.effect_noise((64, 64), 90).convert("RGB")
    path = video(tmp_path / name) if name == "a.mp4" else photo(tmp_path / name, noise)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(len(whole) * kept)] or b"<html>Not found</html>")
    with pytest.raises(InvalidInputError, match=r"is damaged .* export it again"):
        read(path)


def test_a_video_cut_short_keeps_its_time(tmp_path):
    path = video(tmp_path / "a.mp4", 10, creation_time="2023-07-01T11:00:00Z")
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b"mdat") + 60])
    problem, record = read(path)
    assert "frames are missing" in problem.reason and when(record) == "2023-07-01T11:00:00+00:00"


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    paths = photo(tmp_path / "a.jpg"), video(tmp_path / "a.mov")
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    for path in paths:
        with pytest.raises(MissingExtraError, match=r"\[media\]"):
            read(path)


def test_a_known_photo_is_not_decoded_under_any_name(tmp_path):
    [record] = read(photo(tmp_path / "a.jpg"))
    known = {"known": {record["id"]}.__contains__}
    [item] = read(photo(tmp_path / "b" / "c.jpeg"), settings={"max_image_pixels": 1}, **known)
    assert isinstance(item, Skipped)
    assert read(photo(tmp_path / "a.jpg", colour="red"), **known)[0]["id"] != record["id"]


@pytest.mark.parametrize(
    ("metadata", "expected", "lat"),
    [
        ({}, None, None),
        ({"creation_time": "2023-07-01T11:00:00Z"}, "2023-07-01T20:00:00+09:00", None),
        (
            {"creation_time": "2023-07-01T11:00:00Z", "location": "+41.1500-008.6100/"},
            "2023-07-01T12:00:00+01:00",
            41.15,
        ),
        (
            {
                "creation_time": "2024-02-02T08:00:00Z",
                APPLE + "creationdate": "2019-02-12T15:27:12+0800",
                APPLE + "location.ISO6709": "+00.0000+000.0000+000.000/",
            },
            "2019-02-12T15:27:12+08:00",
            None,
        ),
    ],
)
def test_a_videos_time_and_place(tmp_path, metadata, expected, lat):
    [record] = read(video(tmp_path / "a.mov", **metadata), TOKYO)
    assert (record["kind"], when(record), record.get("lat")) == ("video", expected, lat)


@pytest.mark.parametrize("codec", ["mpeg4", "h264"])
def test_frames_are_upright_and_spread_over_the_video(tmp_path, codec):
    frames = shown(video(tmp_path / "a.mp4", seconds=12, rotation=-90, codec=codec))
    assert [frame.size for frame in frames] == [(12, 24)] * 4
    assert [frame.getpixel((5, 5))[0] for frame in frames] == pytest.approx(
        [30, 90, 150, 210], abs=5
    )


@pytest.mark.parametrize(
    ("name", "beside"),
    [
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.mp4", "a.mp4.supplemental-metadata.json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a-edited.jpg", "a.jpg.json"),
        (
            "PXL_20230701_120000123.PORTRAIT.jpg",
            "PXL_20230701_120000123.PORTRAIT.jpg.supplement.json",
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_sidecar_in_a_zip_speaks_for_its_file(tmp_path, name, beside, encoding):
    place = {"latitude": PORTO[0], "longitude": PORTO[1]}
    fields = {"description": "São João", "people": [{"name": "Rui"}], "geoDataExif": place}
    paths = [
        (video if name.endswith("mp4") else photo)(tmp_path / name),
        sidecar(tmp_path / beside, encoding, geoData={"latitude": 0, "longitude": 0}, **fields),
    ]
    with zipfile.ZipFile(tmp_path / "takeout.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in paths:
            archive.write(path, f"Photos/{path.name}")
        archive.writestr("Photos/metadata.json", '{"title": "Trip", "access": "protected"}')
    items = read(tmp_path / "takeout.zip")
    [record] = [item for item in items if not isinstance(item, Skipped)]
    assert (when(record), record["lat"]) == ("2023-07-01T13:00:00+01:00", PORTO[0])
    assert (record["text"], record["people"], len(items)) == ("São João", ["Rui"], 3)


def test_a_photos_own_time_beats_its_sidecar_and_outlives_a_damaged_one(tmp_path):
    path = photo(tmp_path / "a.jpg", exif=tags("2001:02:03 04:05:06"))
    beside = sidecar(tmp_path / "a.jpg.json")
    [whole] = read(path)
    beside.write_text(beside.read_text()[:-3])
    problem, record = read(path)
    assert isinstance(problem, Problem) and problem.where == "its sidecar"
    assert when(whole) == when(record) == "2001-02-03T04:05:06+00:00"


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs the sample files")
@pytest.mark.parametrize(
    ("name", "expected", "lat"),
    [
        ("photos/DSCN0010.jpg", "2008-10-22T16:28:39+02:00", 43.467448),
        ("photos/IMG_5195.HEIC", "2021-04-11T15:47:53-05:00", 39.051344),
        ("photos/no_exif.jpg", None, None),
        ("videos/meta.mov", "2019-02-12T15:27:12+08:00", 27.1281),
    ],
)
def test_real_cameras(no_ocr, name, expected, lat):
    [record] = read(SAMPLES / name)
    assert (when(record), record.get("lat")) == (expected, lat)
