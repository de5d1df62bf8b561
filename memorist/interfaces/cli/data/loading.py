"""Loading files of items or interactions: all rows are checked, then stored in batches."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memorist.domain.errors import InvalidInputError, LimitError
from memorist.domain.results import Receipt, ReceiptEntry
from memorist.interfaces.cli.data.files import STANDARD_INPUT
from memorist.interfaces.cli.output import counted, print_error, print_hint, print_json, progress

if TYPE_CHECKING:
    from memorist.importers.tables.sheets import Placed, Reading

Store = Callable[[list[dict[str, Any]]], Receipt]

_BATCH_ROWS, _BATCH_BYTES = 10_000, 4_000_000
_MOST_NAMED = 10


@dataclass(frozen=True)
class Sheets:
    """The files of a command, and how to read them."""

    files: Annotated[
        list[str] | None,
        typer.Argument(help="CSV, Excel, JSON or JSON Lines. Standard input if left out."),
    ] = None
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            "-c",
            metavar="FIELD=NAME",
            help="A field's column, in place of a guess; FIELD= for none. Repeatable.",
        ),
    ] = None
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Leave out rows that cannot be read, and go on.")
    ] = False
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the rows as JSON Lines, and store nothing.")
    ] = False

    def read(
        self, reader: Callable[[bytes, dict[str, str]], "Reading"]
    ) -> tuple[list["Placed"], Receipt]:
        """The rows of all the files, and a receipt of what is left out."""
        if not self.files and sys.stdin.isatty():
            raise InvalidInputError("No file is named. Name one, or pipe it in.")
        chosen = dict(map(_read_column, self.columns or ()))
        rows: list[Placed] = []
        left, faults = Receipt(), list[ReceiptEntry]()
        for file in self.files or [STANDARD_INPUT]:
            name, data = _contents(file)
            try:
                reading = reader(data, chosen)
            except InvalidInputError as error:
                raise InvalidInputError(f"{name}: {error}") from None
            print_hint(_columns_used(name, reading))
            rows += (row._replace(where=f"{name}, {row.where}") for row in reading.rows)
            left.skipped += (
                ReceiptEntry(id=f"{name}, {at}", reason=why) for at, why in reading.skipped
            )
            faults += (ReceiptEntry(id=f"{name}, {at}", reason=why) for at, why in reading.problems)
        for fault in faults[:_MOST_NAMED]:
            (print_hint if self.skip_bad else print_error)(f"{fault.id}: {fault.reason}")
        if faults and not (self.skip_bad and rows):
            rest = ", or give --skip-bad to store the others" if rows else ""
            raise InvalidInputError(
                f"{counted(len(faults), 'row')} cannot be read, so nothing was stored. "
                f"Correct that{rest}."
            )
        left.skipped += (
            ReceiptEntry(id=fault.id, reason="a row that cannot be read") for fault in faults
        )
        return rows, left


def show_records(rows: Sequence["Placed"]) -> None:
    for row in rows:
        print_json(row.record, indent=None)


def store_rows(rows: Sequence["Placed"], store: Store, noun: str) -> Receipt:
    """Each batch is committed by itself. One that is past a limit is halved."""
    receipt, done, size = Receipt(), 0, _BATCH_ROWS
    with progress(f"Storing {noun}s") as show:
        while batch := list(_fitting(rows[done : done + size])):
            try:
                receipt.extend(store([row.record for row in batch]))
            except InvalidInputError as error:
                if not isinstance(error, LimitError) or len(batch) == 1:
                    raise _refused(error, batch, done, noun) from None
                size = len(batch) // 2
                continue
            done += len(batch)
            show(done, len(rows))
    return receipt


def _fitting(rows: Sequence["Placed"]) -> Iterator["Placed"]:
    size = 0
    for row in rows:
        yield row
        size += len(json.dumps(row.record))
        if size > _BATCH_BYTES:
            return


def _refused(
    error: InvalidInputError, batch: Sequence["Placed"], done: int, noun: str
) -> InvalidInputError:
    """The library counts rows within a call, and a person needs the line."""
    message = str(error).removesuffix(" Nothing was stored.")
    if numbered := re.search(rf"\b{noun}s\[(\d+)\](\.?)", message):
        where = batch[int(numbered[1])].where
        message = message.replace(numbered[0], f"{where}: " if numbered[2] else where, 1)
    kept = (
        f"The first {counted(done, 'row')} went in; running it again stores nothing twice."
        if done
        else "Nothing was stored."
    )
    return InvalidInputError(f"{message} {kept}")


def _read_column(pair: str) -> tuple[str, str]:
    name, equals, heading = pair.partition("=")
    if not equals:
        raise InvalidInputError(f"Cannot read --column {pair!r}. Write it as FIELD=NAME.")
    return name.strip().lower(), heading.strip()


def _contents(file: str) -> tuple[str, bytes]:
    if file == STANDARD_INPUT:
        return "standard input", sys.stdin.buffer.read()
    try:
        return file, Path(file).expanduser().read_bytes()
    except OSError as error:
        raise InvalidInputError(f"Cannot read {file}: {error.strerror}. Check the path.") from None


def _columns_used(name: str, reading: "Reading") -> str:
    used = ", ".join(f"{field}={column}" for field, column in reading.columns.items())
    unused = f"; not used: {', '.join(reading.unused)}" if reading.unused else ""
    return f"Columns of {name}: {used}{unused}"
