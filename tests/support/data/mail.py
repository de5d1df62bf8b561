"""Making email and PDF files, and reading them as an import does but with no store."""

import io
from datetime import UTC
from email.message import EmailMessage

from pypdf import PdfWriter
from pypdf.generic import DictionaryObject, NameObject, StreamObject

from memorist.domain.results import Receipt, ReceiptEntry
from memorist.domain.settings import Settings
from memorist.importers.base import Options
from memorist.importers.driver import Importer

ENVELOPE = b"From ana@example.org Tue May  7 10:00:00 2024\n"


def mail(body="Hello", *, html=None, files=(), **headers):
    message = EmailMessage()
    usual = {"From": "Ana Lima <ana@example.org>", "To": "ben@example.org", "Subject": "Porto"}
    for name, value in (usual | {"Date": "Tue, 07 May 2024 10:00:00 +0100"} | headers).items():
        if value is not None:
            message[name.replace("_", "-")] = value
    message.set_content(body)
    if html:
        message.add_alternative(html, subtype="html")
    for name, content in files:
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def mbox(*messages):
    return b"".join(ENVELOPE + message + b"\n" for message in messages)


def pdf(*pages, password=None, padding=b"", **metadata):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(name) for key, name in font.items()})
    for text in pages:
        page, stream = writer.add_blank_page(600, 800), StreamObject()
        fonts = DictionaryObject({NameObject("/F"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream.set_data(f"BT /F 9 Tf 9 700 Td ({text}) Tj ET".encode() if text else b"")
        page.replace_contents(stream)
    writer.add_metadata({f"/{key}": value for key, value in metadata.items()})
    if padding:
        writer.add_attachment("padding", padding)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(file := io.BytesIO())
    return file.getvalue()


def read_paths(*paths, add=None, **options):
    """The records, and the receipt."""
    records = []

    def store(user_id, batch):
        (add or records.extend)(batch)
        return Receipt(stored=[ReceiptEntry(id=record["id"], reason="") for record in batch])

    return records, Importer(store, Options(Settings(), UTC, "ana", **options)).run(paths)


def read_files(folder, files, **options):
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_paths(*(folder / name for name in files), **options)


def reasons(entries):
    return " | ".join(f"{entry.id}: {entry.reason}" for entry in entries)
