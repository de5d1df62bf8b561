"""What the readers share: a JSON, JSON Lines or CSV file as checked entries."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError

from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.inputs.files import read_json_values, read_text_file
from memorist.importers.tables.columns import spelling
from memorist.importers.tables.delimited import read_table

Filled = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class FileEntry(BaseModel):
    """Part of a file. Published answers and ids are sometimes numbers."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


Shape = TypeVar("Shape", bound=FileEntry)


def read_entries(
    path: Path, shape: type[Shape], expected: str, *, under: str | None = None
) -> list[Shape]:
    """`expected` describes the right file, for an error. The list may be `under` a key."""
    remedy = f"Give {expected}."
    entries = []
    try:
        for number, value in enumerate(_values(path, under, remedy), 1):
            if not isinstance(value, dict):
                raise InvalidInputError(f"Entry {number} of {path} is not a JSON object. {remedy}")
            entries.append(shape.model_validate(value))
    except ValidationError as error:
        cause = f"Entry {len(entries) + 1} of {path} does not fit ({explain(error)})."
        raise InvalidInputError(f"{cause} {remedy}") from None
    if not entries:
        raise InvalidInputError(f"{path} holds no entries. {remedy}")
    return entries


def read_rows(path: Path, shape: type[Shape], expected: str) -> list[Shape]:
    """A CSV file's rows. One that cannot be read stops the run, as it would change the figures."""
    remedy = f"Give {expected}."
    names = {
        spelling(it.alias or name): it.alias or name for name, it in shape.model_fields.items()
    }
    text = read_text_file(path)
    table = read_table(text, {name: [name] for name in names.values()}) if text.strip() else None
    if table and table.problems:
        where, reason = table.problems[0]
        raise InvalidInputError(f"Cannot read {where} of {path}. {reason}")
    if not table or not table.rows:
        raise InvalidInputError(f"{path} holds no rows. {remedy}")
    fields = {column: names.get(spelling(column), column) for column in table.columns}
    entries = []
    for where, cells in table.rows:
        try:
            entries.append(shape.model_validate({fields[name]: cells[name] for name in cells}))
        except ValidationError as error:
            cause = f"In {path}, {where} does not fit ({explain(error)})."
            raise InvalidInputError(f"{cause} {remedy}") from None
    return entries


def first_keys(path: Path, *, under: str | None = None) -> set[str]:
    """The keys of a file's first entry, which tell what it holds."""
    first = next(_values(path, under, "Fetch it again."), None)
    return set(first) if isinstance(first, dict) else set()


def read_moment(text: object, layout: str) -> datetime:
    """A time in a data set's own layout or in ISO form; UTC unless it has an offset."""
    written = " ".join(str(text).split())
    try:
        moment = datetime.strptime(written, layout)
    except ValueError:
        try:
            moment = datetime.fromisoformat(written)
        except ValueError:
            example = datetime(2023, 5, 18, 13, 56).strftime(layout)
            raise ValueError(f"{written[:60]!r} is not a time such as {example!r}") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _values(path: Path, under: str | None, remedy: str) -> Iterator[Any]:
    for line, value, fault in read_json_values(read_text_file(path)):
        if fault:
            raise InvalidInputError(f"{path}, line {line} is not valid JSON ({fault}). {remedy}")
        if isinstance(value, dict):
            value = value.get(under, value)
        yield from value if isinstance(value, list) else [value]
