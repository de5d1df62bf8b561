"""Word documents."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from memorist.importers.base import ImportFile, Item, Options, Skipped
from memorist.importers.documents.sections import Document, Section, document_items
from memorist.importers.office import checked_package, office_extra

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
# A text box comes twice, the second time for older programs.
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNREAD = {_FALLBACK, *(_W + tag for tag in ("pPr", "del", "moveFrom", "rt"))}
_SIGNS = {_W + "tab": "\t", _W + "br": "\n", _W + "cr": "\n", _W + "noBreakHyphen": "-"}
_HEADING = re.compile(r"heading (\d)", re.IGNORECASE)
_OTHER_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")


def matches(file: ImportFile) -> bool:
    return file.suffix == ".docx"


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    if file.name.startswith("~$"):
        yield Skipped("", "Word's lock file")
        return
    with office_extra("A Word document"):
        import docx
    document = docx.Document(checked_package(file.read(), ".docx", options.settings))
    sections = [*_sections(document), *_other_parts(document)]
    if not any(section.text.strip() for section in sections):
        yield Skipped("", "a document with no text; its pictures are not read")
        return
    title, author, at = "", "", None
    # With no properties, python-docx makes some up.
    if any(rel.reltype.endswith("/core-properties") for rel in document.part.package.rels.values()):
        stated = document.core_properties
        title, author, at = stated.title.strip(), stated.author.strip(), stated.created
    title = title or PurePosixPath(file.name).stem
    people = [author] if author else []
    yield from document_items(file, Document(title, sections, at, people), options)


def _sections(document: Any) -> Iterator[Section]:
    """Yield a section for each heading that has text under it."""
    styles = {style.style_id: style.name or "" for style in document.styles}
    path: dict[int, str] = {}
    lines, has_body = list[str](), False
    for block in document.element.body:
        if not (text := _text(block).strip()):
            continue
        heading = block.tag == _W + "p" and _HEADING.fullmatch(styles.get(block.style, ""))
        if heading and has_body:
            yield Section(" > ".join(path.values()), "\n\n".join(lines))
            lines = []
        if heading:
            path = {level: name for level, name in path.items() if level < int(heading[1])}
            path[int(heading[1])] = " ".join(text.split())
        lines.append(text)
        has_body = not heading
    yield Section(" > ".join(path.values()), "\n\n".join(lines))


def _other_parts(document: Any) -> Iterator[Section]:
    from docx.oxml.parser import parse_xml

    for name in _OTHER_PARTS:
        related = (rel for rel in document.part.rels.values() if rel.reltype.endswith(f"/{name}"))
        texts = dict.fromkeys(_text(parse_xml(rel.target_part.blob)).strip() for rel in related)
        yield from (Section(name, text) for text in texts if text)


def _text(element: Any) -> str:
    """An element's text. `Paragraph.text` would drop insertions, form fields and text boxes."""
    if element.tag in _UNREAD:
        return ""
    if element.tag == _W + "t":
        return str(element.text or "")
    if element.tag == _W + "tr":
        cells = (cell for cell in element if cell.tag in (_W + "tc", _W + "sdt"))
        return " | ".join(" ".join(_text(cell).split()) for cell in cells) + "\n"
    inner = _SIGNS.get(element.tag, "") + "".join(map(_text, element))
    return f"{inner}\n" if element.tag == _W + "p" else inner
