"""The text of a PDF, page by page."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import PurePosixPath
from shutil import copyfileobj
from typing import IO, TYPE_CHECKING

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import ALREADY_STORED
from memorist.importers.base import ImportFile, Item, Options, Problem, Skipped
from memorist.importers.documents.pdf_pages import page_text
from memorist.importers.documents.sections import (
    Document,
    Section,
    current_version,
    section_records,
    session_of,
)
from memorist.importers.mail.mailboxes import BLOCK_BYTES, spool

if TYPE_CHECKING:
    from pypdf import PdfReader

_NO_TITLE = re.compile(r"untitled|unknown|anonymous|about:blank|\(?unspecified\)?", re.IGNORECASE)

# It warns of every flaw that it repairs, which would otherwise go to the terminal.
logging.getLogger("pypdf").addHandler(logging.NullHandler())


def matches(file: ImportFile) -> bool:
    return file.head.lstrip().startswith(b"%PDF-") or file.suffix == ".pdf"


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    content = hashlib.blake2b()
    # A copy, since each step back in a zip's member unpacks it again.
    with file.open() as stream, spool() as copy:
        copyfileobj(stream, copy)
        copy.seek(0)
        while block := copy.read(BLOCK_BYTES):
            content.update(block)
        id = "doc-" + digest(file.name, content.hexdigest())
        before = options.session(session_of(file))
        is_unchanged = all(s.id.startswith(id) != s.metadata.get("superseded") for s in before)
        if is_unchanged and options.known(id):
            yield Skipped(id, ALREADY_STORED)
            return
        document, left_out = read_pdf(copy, file.name, options.zone)
    records = section_records(document, file.name)
    for number, record in enumerate(records, 1):
        # The last has the bare id, so that id is known only when all are stored.
        record["id"] = id if number == len(records) else f"{id}-{number}"
    yield from current_version(file, records, options)
    yield from left_out


def read_pdf(
    stream: IO[bytes], name: str, zone: tzinfo
) -> tuple[Document, list[Problem | Skipped]]:
    """The document, and the pages that gave no text."""
    reader, count = _opened(stream)
    pages: list[Section] = []
    damaged, blank = [], []
    for number in range(1, count + 1):
        try:
            text = page_text(reader.pages[number - 1])
        except Exception:  # pypdf raises all kinds of error on a damaged page.
            damaged.append(number)
            continue
        if text:
            pages.append(Section(f"page {number}", text))
        else:
            blank.append(number)
    if not pages and (damaged or not blank):
        raise InvalidInputError("It is a damaged PDF: no page can be read. Save it again.")
    if not pages:
        raise InvalidInputError(
            "It is a PDF with no text, such as a scan. Add a text layer with an OCR tool, or "
            "import its pages as pictures."
        )
    left_out: list[Problem | Skipped] = []
    if damaged:
        left_out.append(Problem(_pages(damaged), "It is damaged there. Save the PDF again."))
    if blank:
        left_out.append(Skipped(_pages(blank), "no text (blank, or a scan that needs OCR)"))
    title = _stated(reader, "title") or PurePosixPath(name).stem
    people = list(filter(None, [_stated(reader, "author")]))
    return Document(title, pages, _created(reader, zone), people), left_out


def _opened(stream: IO[bytes]) -> "tuple[PdfReader, int]":
    from pypdf import PdfReader

    try:
        reader = PdfReader(stream)
        # Many are encrypted only to forbid printing, and open with no password.
        if not reader.is_encrypted or reader.decrypt(""):
            return reader, len(reader.pages)
    except Exception as error:
        raise InvalidInputError(
            f"It is damaged, or not a PDF ({str(error)[:200]}). Save or download it again."
        ) from None
    raise InvalidInputError("It is a PDF encrypted with a password. Save a copy without one.")


def _stated(reader: "PdfReader", field: str) -> str:
    value = None
    with suppress(Exception):  # Damaged metadata does not spoil the pages.
        value = getattr(reader.metadata, field)
    text = " ".join(value.replace("\0", "").split()) if isinstance(value, str) else ""
    return "" if _NO_TITLE.fullmatch(text) else text[:300]


def _created(reader: "PdfReader", zone: tzinfo) -> datetime | None:
    with suppress(Exception):
        if reader.metadata and (at := reader.metadata.creation_date) and 1970 < at.year < 9999:
            return at if at.tzinfo else at.replace(tzinfo=zone)
    return None


def _pages(numbers: list[int]) -> str:
    return f"page{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
