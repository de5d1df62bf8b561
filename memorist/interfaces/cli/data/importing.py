"""`memorist import`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from memorist.domain.errors import StoreError
from memorist.domain.results import Receipt
from memorist.interfaces.cli.options import (
    USER_OPTIONS,
    USER_VARIABLE,
    JsonOption,
    Setup,
    open_memory,
)
from memorist.interfaces.cli.output import (
    counted,
    errors,
    plain,
    print_error,
    print_hint,
    print_json,
)
from memorist.interfaces.cli.views import show_receipt

_MOST_NAMED = 20


def import_files(
    setup: Setup,
    paths: Annotated[list[Path], typer.Argument(help="Files, folders or zip archives.")],
    user_id: Annotated[
        str | None,
        typer.Option(
            *USER_OPTIONS,
            envvar=USER_VARIABLE,
            metavar="ID",
            help="Whose memory it goes to. Needed unless the file names its users.",
        ),
    ] = None,
    namespace: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of the user's separate memories.")
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy", help="For dates such as 03/04/2024.")
    ] = None,
    me: Annotated[
        str | None, typer.Option(metavar="NAME", help="The user's own name in chats.")
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The encoding of text files, if it is guessed wrongly."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Import email, photos, chats, documents and tables. Running it again stores nothing twice."""
    with errors.status("Importing") as spinner, open_memory(setup) as memory:

        def show(file: str, count: int) -> None:
            spinner.update(plain(f"Importing: {counted(count, 'record')}, at {Path(file).name}"))

        receipt = memory.import_files(
            paths,
            user_id=user_id,
            namespace=namespace,
            date_order=date_order,
            me=me,
            encoding=encoding,
            progress=show,
        )
    if as_json:
        print_json(receipt)
    else:
        show_receipt(receipt, "record")
    if receipt.failed:
        _name_failures(receipt)
        rest = (
            "all else is imported" if receipt.stored or receipt.skipped else "nothing was imported"
        )
        raise StoreError(f"{counted(len(receipt.failed), 'part')} failed; {rest}.")


def _name_failures(receipt: Receipt) -> None:
    """A fault that many share, such as a missing extra, is said once."""
    counts = Counter(entry.reason for entry in receipt.failed)
    first = {entry.reason: entry.id for entry in reversed(receipt.failed)}
    for reason, count in list(counts.items())[:_MOST_NAMED]:
        more = f" and {count - 1:,} more" if count > 1 else ""
        print_error(f"{first[reason]}{more}: {reason}")
    if (unnamed := len(counts) - _MOST_NAMED) > 0:
        print_hint(f"Not shown: {counted(unnamed, 'other cause')}. --json lists all.")
