"""Telling which reader a file is for."""

from importlib import import_module
from typing import cast

from memorist.importers.base import ImportFile, Reader

# The most particular come first.
_READERS = (
    "media.photos",
    "media.videos",
    "documents.pdf",
    "documents.word",
    "organisers.calendars",
    "organisers.contacts",
    "mail.emails",
    "media.sidecars",
    "chats.mem0",
    "chats.chatgpt",
    "chats.claude",
    "chats.telegram",
    "tables.json_records",
    "chats.whatsapp",
    "tables.tables",
    "documents.documents",
)
KNOWN = (
    "email, photos, video, PDF, Word (.docx), Markdown, text, CSV, Excel (.xlsx), JSON, JSON "
    "Lines, calendars (.ics), contacts (.vcf), zip, and exports of ChatGPT, Claude, WhatsApp, "
    "Telegram and mem0"
)


def reader_for(file: ImportFile) -> Reader | None:
    names = (f"memorist.importers.{name}" for name in _READERS)
    readers = (cast(Reader, import_module(name)) for name in names)
    return next((reader for reader in readers if reader.matches(file)), None)
