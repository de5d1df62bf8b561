"""A message's body and attachments."""

import hashlib
import re
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import IO

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import decode_text, is_binary
from memorist.importers.base import Problem, Skipped
from memorist.importers.documents.pdf import read_pdf
from memorist.importers.documents.sections import Document, Section
from memorist.importers.mail.charsets import codec_name
from memorist.importers.mail.mailboxes import spool
from memorist.importers.mail.mime import Part

_DEEPEST = 30
_MOST_BODY_BYTES = 8_000_000
_MOST_PDF_BYTES, _MOST_TEXT_BYTES = 50_000_000, 1_000_000
_BODY_TYPES = {"text/plain", "text/html", "message/delivery-status"}
_SEALS = re.compile(r"application/(?:x-)?(?:pgp|pkcs7)-signature|.*applefile")
_ENCRYPTED = re.compile(r"multipart/encrypted|application/(?:x-)?pkcs7-mime")
_URL = re.compile(r"https?://\S+")


@dataclass
class Contents:
    texts: list[str] = field(default_factory=list)
    attachments: list[Part] = field(default_factory=list)
    messages: list[Part] = field(default_factory=list)
    left_out: list[Problem | Skipped] = field(default_factory=list)

    @property
    def body(self) -> str:
        return "\n\n".join(filter(None, self.texts))

    def extend(self, other: "Contents") -> None:
        self.texts += other.texts
        self.attachments += other.attachments
        self.messages += other.messages
        self.left_out += other.left_out


def contents_of(part: Part, depth: int = 0) -> Contents:
    if depth > _DEEPEST:
        raise InvalidInputError(f"Its parts nest over {_DEEPEST} deep. Save the inner message.")
    if _ENCRYPTED.fullmatch(part.type):
        reason = "its body is encrypted or sealed (PGP, S/MIME), so only its headers are read"
        return Contents(left_out=[Skipped("", reason)])
    if children := [contents_of(child, depth + 1) for child in part.children()]:
        if part.type == "multipart/alternative":
            _keep_one_body(children)
        whole = Contents()
        for child in children:
            whole.extend(child)
        return whole
    if part.type in ("message/rfc822", "message/global") or part.filename.lower().endswith(".eml"):
        return Contents(messages=[part])
    is_attached = part.filename or part.headers.get_content_disposition() == "attachment"
    # A multipart whose boundary is missing still has text in it.
    if part.type.startswith("multipart/") or (part.type in _BODY_TYPES and not is_attached):
        text, is_whole = _text(part, _MOST_BODY_BYTES)
        reason = f"Only the first {_MOST_BODY_BYTES:,} bytes are read. Import the rest as text."
        return Contents([text], left_out=[] if is_whole else [Problem("its body", reason)])
    return Contents() if _SEALS.fullmatch(part.type) else Contents(attachments=[part])


def checksum(part: Part) -> str:
    """Without white space, which mailboxes change."""
    content = hashlib.sha256()
    for block in part.content():
        content.update(block.translate(None, b" \t\r\n"))
    return content.hexdigest()


def unpacked(part: Part) -> IO[bytes]:
    file = spool()
    for block in part.content():
        file.write(block)
    return file


def read_attachment(part: Part, zone: tzinfo) -> tuple[Document | None, list[Problem | Skipped]]:
    """None for a kind whose text is not read. Raises InvalidInputError if this one's cannot be."""
    name = part.filename.lower()
    if name.endswith(".pdf") or "pdf" in part.type:
        with unpacked(part) as file:
            if file.tell() > _MOST_PDF_BYTES:
                raise _too_large(_MOST_PDF_BYTES)
            return read_pdf(file, part.filename, zone)
    if part.type in _BODY_TYPES or name.endswith((".txt", ".md")):
        text, is_whole = _text(part, _MOST_TEXT_BYTES)
        if not is_whole:
            raise _too_large(_MOST_TEXT_BYTES)
        if text and not is_binary(text):
            return Document(part.filename, [Section("", text)]), []
    return None, []


def _too_large(limit: int) -> InvalidInputError:
    return InvalidInputError(f"It is over {limit:,} bytes. Save it, and import it as a file.")


def _keep_one_body(alternatives: list[Contents]) -> None:
    """The last is the richest by convention, unless it is little but pictures."""
    sizes = [len(_URL.sub("", each.body)) for each in alternatives]
    chosen = max(index for index, size in enumerate(sizes) if size * 2 >= max(sizes))
    for each in alternatives[:chosen] + alternatives[chosen + 1 :]:
        each.texts = []


def _text(part: Part, limit: int) -> tuple[str, bool]:
    data = bytearray()
    for block in part.content():
        data += block
        if len(data) > limit:
            break
    charset = codec_name(part.headers.get_content_charset())
    text = decode_text(bytes(data[:limit]), charset).replace("\0", "")
    if part.type == "text/html" or text.lstrip()[:14].lower().startswith(
        ("<html", "<!doctype html")
    ):
        from memorist.importers.html_text import html_to_text

        text = html_to_text(text)
    elif str(part.headers.get_param("format")).lower() == "flowed":
        text = _unflowed(text, str(part.headers.get_param("delsp")).lower() == "yes")
    return text.strip(), len(data) <= limit


def _unflowed(text: str, deletes_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next."""
    pieces: list[str] = []
    open_marks = None
    for line in text.split("\n"):
        rest = line.lstrip(">")
        marks, rest = line[: len(line) - len(rest)], rest.removeprefix(" ")
        if marks != open_marks or not rest:
            pieces.append(f"\n{marks} " if marks else "\n")
        open_marks = marks if rest.endswith(" ") and rest != "-- " else None
        pieces.append(rest[:-1] if deletes_space and open_marks is not None else rest)
    return "".join(pieces)
