"""Chat exports made in memory, and read without a store."""

import json
from datetime import UTC
from io import BytesIO

from memorist.domain.settings import Settings
from memorist.importers.base import ImportFile, Options
from memorist.importers.formats import reader_for


def file_of(content, name):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    return ImportFile(name, lambda: BytesIO(text if isinstance(text, bytes) else text.encode()))


def items(content, name, zone=UTC, **options):
    file = file_of(content, name)
    return list(reader_for(file).read(file, Options(Settings(), zone, **options)))


def fields(found, *names):
    rows = [tuple(item.get(name) for name in names) for item in found if isinstance(item, dict)]
    return rows if len(names) > 1 else [row[0] for row in rows]


def reports(found, kind):
    return [f"{item.where}: {item.reason}" for item in found if isinstance(item, kind)]
