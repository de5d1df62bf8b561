"""JPEG, PNG and HEIC photos."""

from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from memorist.importers.base import ImportFile, Item, Options
from memorist.importers.media.common import Decoded, brand, damaged, read_media

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".heic", ".heif")


def matches(file: ImportFile) -> bool:
    if brand(file):
        return brand(file) in _HEIF_BRANDS
    return file.head.startswith((_JPEG, _PNG)) or file.suffix in _SUFFIXES


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    return read_media(file, options, "photo", _decode)


def _decode(file: ImportFile, options: Options) -> Decoded:
    from memorist.importers.media.photo_tags import read_tags
    from memorist.importers.media.pictures import readable, readable_size, upright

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
        capture, lost = read_tags(image)
        loss = f"It is stored without its damaged {' and '.join(lost)} tags. Export it again."
        picture = upright(readable(image), capture.orientation)
        return Decoded(capture, [picture], loss if lost else None)


def _open(file: ImportFile, stream: IO[bytes]) -> "ImageFile":
    """Reads the header alone. `Image.open` would apply the process's pixel limit, not ours."""
    from PIL import JpegImagePlugin, PngImagePlugin, WebPImagePlugin
    from pillow_heif import HeifImageFile

    if file.head.startswith(_JPEG):
        return JpegImagePlugin.JpegImageFile(stream)
    if file.head.startswith(_PNG):
        return PngImagePlugin.PngImageFile(stream)
    if brand(file):
        return HeifImageFile(stream)  # type: ignore[no-untyped-call]
    # Browsers save WebP under the name that the page gave.
    if file.head[8:12] == b"WEBP":
        return WebPImagePlugin.WebPImageFile(stream)
    raise ValueError("it is not JPEG, PNG or HEIC inside")
