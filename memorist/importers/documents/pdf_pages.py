"""A PDF page's text in reading order, with what was typed into its form."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\0": ""})
_GAP = re.compile(r" {3,}")
_PROSE_WORDS, _PROSE_LINES = 5, 5
_DEEPEST_FIELD = 20


def page_text(page: Any) -> str:
    """What is printed on a page, then what was filled in."""
    parts = [_printed(page), *dict.fromkeys(_filled_in(page))]
    return "\n".join(parts).translate(_LIGATURES).strip()


def _printed(page: Any) -> str:
    """Read by position, since a table's cells are drawn in any order. Prose is drawn in order."""
    drawn: str = page.extract_text()
    if not drawn.strip():
        return ""
    placed = page.extract_text(extraction_mode="layout", layout_mode_space_vertically=False)
    rows = [_GAP.split(line.strip()) for line in placed.split("\n") if line.strip()]
    if _has_columns_of_prose(rows):
        return drawn
    lines = [" ".join(" ".join(cells).split()) for cells in rows]
    # Layout mode leaves out turned text, and some that lies in embedded objects.
    lacking = _letters(drawn) - _letters(placed)
    if 2 * lacking.total() > _letters(drawn).total():
        return drawn
    whole = "".join(placed.split())
    for line in drawn.split("\n") if lacking else ():
        if _letters(line) & lacking and "".join(line.split()) not in whole:
            lines.append(line.strip())
    return "\n".join(lines)


def _has_columns_of_prose(rows: list[list[str]]) -> bool:
    """Whether it has columns whose lines would be mixed if they were read across."""

    def is_prose(cell: str) -> bool:
        return sum(word.isalpha() for word in cell.split()) >= _PROSE_WORDS

    beside = sum(sum(map(is_prose, cells)) > 1 for cells in rows)
    return beside >= _PROSE_LINES and 4 * beside > len(rows)


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, text))


def _filled_in(page: Any) -> Iterator[str]:
    for reference in page.annotations or ():
        note = reference.get_object()
        if not isinstance(note, dict):
            continue
        if note.get("/Subtype") == "/FreeText":
            yield _words(_inherited(note, "/Contents"))
        elif note.get("/Subtype") == "/Widget" and (value := _words(_inherited(note, "/V"))):
            name = _words(_inherited(note, "/TU") or _inherited(note, "/T")).rstrip(":")
            if _inherited(note, "/FT") != "/Btn":
                yield f"{name}: {value}" if name else value
            elif value != "/Off":
                yield f"{name}: {value.removeprefix('/')}"


def _inherited(field: Any, key: str) -> Any:
    for _ in range(_DEEPEST_FIELD):
        if key in field:
            return field[key]
        if "/Parent" not in field:
            break
        field = field["/Parent"]
    return None


def _words(value: Any) -> str:
    """A value as text. A signature, which is a dictionary, has none."""
    if isinstance(value, list):
        return ", ".join(_words(each.get_object()) for each in value)
    return " ".join(value.split()) if isinstance(value, str) else ""
