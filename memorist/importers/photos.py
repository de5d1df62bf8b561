"""JPEG, PNG and HEIC photos."""

from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from memorist.importers.base import ImportFile, Item, Options
from memorist.importers.capture import Capture
from memorist.importers.media import Decoded, brand, damaged, read_media

if TYPE_CHECKING:
    from PIL.Image import Image
    from PIL.ImageFile import ImageFile

_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic", ".heif")
# The turn that each EXIF orientation asks for, by Pillow's name for it.
_TURNS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


def matches(file: ImportFile) -> bool:
    if brand(file):
        return brand(file) in _HEIF_BRANDS
    return file.head.startswith((_JPEG, _PNG)) or file.suffix in _SUFFIXES


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    return read_media(file, options, "photo", _decode)


def _decode(file: ImportFile, options: Options) -> Decoded:
    from memorist.importers.photo_tags import read_tags
    from memorist.importers.pictures import readable, readable_size

    with file.open() as stream:
        try:
            image = _open(file, stream)
        except (OSError, SyntaxError, ValueError, EOFError) as error:
            raise damaged("photo", error) from None
        size = image.size
        options.settings.enforce("max_image_pixels", size[0] * size[1], "Its number of pixels")
        try:
            image.draft(None, readable_size(size))
            image.load()
        except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
            raise damaged("photo", error) from None
        picture = readable(image)
        try:
            return Decoded(read_tags(image), [_upright(picture, image)])
        # Pillow raises all kinds of error on damaged tags, and the picture itself is whole.
        except Exception as error:
            loss = f"It is stored without its tags, which are damaged ({error}). Export it again."
            return Decoded(Capture(), [picture], loss)


def _open(file: ImportFile, stream: IO[bytes]) -> "ImageFile":
    """Reads the header alone. `Image.open` would apply the process's pixel limit, not ours."""
    from PIL import JpegImagePlugin, PngImagePlugin, WebPImagePlugin
    from pillow_heif import HeifImageFile

    if file.head.startswith(_JPEG):
        return JpegImagePlugin.JpegImageFile(stream)
    if file.head.startswith(_PNG):
        return PngImagePlugin.PngImageFile(stream)
    if brand(file):
        return HeifImageFile(stream)
    # Browsers save WebP under the name that the page gave.
    if file.head[8:12] == b"WEBP":
        return WebPImagePlugin.WebPImageFile(stream)
    raise ValueError("it is not JPEG, PNG or HEIC inside")


def _upright(picture: "Image", original: "Image") -> "Image":
    """`ImageOps.exif_transpose` also rewrites the tags, which fails for some cameras'."""
    from PIL import ExifTags, Image

    turn = _TURNS.get(original.getexif().get(ExifTags.Base.Orientation, 1))
    return picture.transpose(Image.Transpose[turn]) if turn else picture
