"""Reading the text in a picture with RapidOCR, whose package holds its models."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from memorist.domain.errors import MissingExtraError
from memorist.text.split import is_wide

_LEAST_SCORE = 0.7
# Windows, leaves and railings are read as a character or two, and seldom with confidence.
_SURE_SCORE, _SURE_CHARS = 0.9, 3
_SHORTEST_SIDE, _LONGEST_SIDE = 16, 4000


class Box(NamedTuple):
    text: str
    score: float
    left: float
    middle: float
    height: float


def read_lines(picture: Image) -> list[str]:
    # The engine enlarges a sliver until it fills the memory.
    if min(picture.size) < max(_SHORTEST_SIDE, max(picture.size) / 40):
        return []
    found = _engine()(picture)
    if not getattr(found, "txts", None):
        return []
    return lines_of(map(_box, found.txts, found.scores, found.boxes))


def lines_of(boxes: Iterable[Box]) -> list[str]:
    """Boxes at one height form a line, so that an amount stays with its label."""
    kept = [box for box in boxes if box.score >= _LEAST_SCORE and _size(box.text)]
    if not any(box.score >= _SURE_SCORE and _size(box.text) >= _SURE_CHARS for box in kept):
        return []
    rows: list[list[Box]] = []
    for box in sorted(kept, key=lambda box: box.middle):
        first = rows[-1][0] if rows else None
        if first and box.middle - first.middle < 0.6 * min(box.height, first.height):
            rows[-1].append(box)
        else:
            rows.append([box])
    return [" ".join(box.text for box in sorted(row, key=lambda box: box.left)) for row in rows]


def _size(text: str) -> int:
    return sum(1 + is_wide(character) for character in text if character.isalnum())


def _box(text: str, score: float, corners: Any) -> Box:
    height = float(np.linalg.norm(corners[3] - corners[0]))
    return Box(text.strip(), score, corners[:, 0].min(), corners[:, 1].mean(), height)


@cache
def _engine() -> Any:
    try:
        import rapidocr.main
    # Such as a desktop build of OpenCV in place of the headless one, with no libGL.
    except ImportError as error:
        raise MissingExtraError(f"Reading the text in pictures ({error})", "media") from error

    params: dict[str, object] = {"Global.log_level": "error", "Global.max_side_len": _LONGEST_SIDE}
    # With no path, the engine would download a model that it does not find.
    for step in ("Det", "Cls", "Rec"):
        models = sorted(Path(rapidocr.__file__).parent.glob(f"models/*_{step.lower()}_*.onnx"))
        if not models:
            raise MissingExtraError("Reading the text in pictures", "media")
        params[f"{step}.model_path"] = str(models[0])
    return rapidocr.RapidOCR(params=params)
