"""Telling which reader a file is for."""

from importlib import import_module
from typing import cast

from memorist.importers.base import ImportFile, Reader

# The most particular come first.
_READERS = (
    "media.photos",
    "media.videos",
    "documents.pdf",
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
    "email, photos, video, PDF, Markdown, text, CSV, JSON, JSON Lines, zip, and exports of "
    "ChatGPT, Claude, WhatsApp, Telegram and mem0"
)


def reader_for(file: ImportFile) -> Reader | None:
    names = (f"memorist.importers.{name}" for name in _READERS)
    readers = (cast(Reader, import_module(name)) for name in names)
    return next((reader for reader in readers if reader.matches(file)), None)
