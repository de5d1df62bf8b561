"""Scaling decoded pictures for OCR and for a vision model."""

from io import BytesIO

from PIL import Image

# By area, so that a long receipt or screenshot stays legible.
_READ_PIXELS, _SHOWN_PIXELS = 2_000_000, 800_000
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def readable_size(size: tuple[int, int]) -> tuple[int, int]:
    return _within(size, _READ_PIXELS)


def readable(image: Image.Image) -> Image.Image:
    """In RGB, and no larger than OCR needs."""
    if image.mode.startswith("I"):
        image = image.point(lambda value: value / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image = image.resize(readable_size(image.size), reducing_gap=2)
    if mode == "RGB":
        return image
    # Neither black nor white, since the text on a clear ground may be either.
    ground = Image.new("RGBA", image.size, "darkgray")
    return Image.alpha_composite(ground, image).convert("RGB")


def upright(picture: Image.Image, orientation: int) -> Image.Image:
    """`ImageOps.exif_transpose` also rewrites the tags, which fails for damaged ones."""
    return picture.transpose(_TURNS[orientation]) if orientation in _TURNS else picture


def shown(picture: Image.Image) -> bytes:
    """A small JPEG of the pixels alone."""
    small, jpeg = picture.resize(_within(picture.size, _SHOWN_PIXELS)), BytesIO()
    small.info = {}
    small.save(jpeg, "JPEG", quality=85)
    return jpeg.getvalue()


def _within(size: tuple[int, int], pixels: int) -> tuple[int, int]:
    scale = min(1, (pixels / (size[0] * size[1])) ** 0.5)
    return max(1, int(size[0] * scale)), max(1, int(size[1] * scale))
