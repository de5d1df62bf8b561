"""`memorist export` and `restore`."""

import sys
from typing import Annotated

import typer

from memorist.domain.errors import InvalidInputError, StoreError
from memorist.interfaces.cli.data.files import STANDARD_INPUT
from memorist.interfaces.cli.options import JsonOption, Setup, Who, open_memory
from memorist.interfaces.cli.output import counted, print_hint, print_json, progress, say
from memorist.interfaces.cli.views import show_skipped


def export(
    setup: Setup,
    who: Who,
    file: Annotated[str, typer.Argument(help="Standard output if left out.")] = STANDARD_INPUT,
    as_json: JsonOption = False,
) -> None:
    """Write everyone's memory, or one user's, as JSON Lines."""
    piped = file == STANDARD_INPUT
    with open_memory(setup) as memory:
        # A mistyped id must not replace a backup with an empty one.
        user_id = who.known_user(memory)
        rows = memory.export(sys.stdout.buffer if piped else file, user_id=user_id)
    summary = f"Exported {counted(rows, 'row')} of {'everyone' if user_id is None else user_id}"
    if piped:
        print_hint(f"{summary}.")
    elif as_json:
        print_json({"file": file, "user_id": user_id, "rows": rows})
    else:
        say(f"{summary} to {file}.")


def restore(
    setup: Setup,
    file: Annotated[str | None, typer.Argument(help="Standard input if left out.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Add an export to the store. What is there already, or was forgotten, is skipped."""
    if file is None and sys.stdin.isatty():
        raise InvalidInputError("There is nothing to restore. Name an export, or pipe it in.")
    with progress("Restoring"), open_memory(setup) as memory:
        piped = file is None or file == STANDARD_INPUT
        receipt = memory.restore(sys.stdin.buffer if piped else str(file))
    if as_json:
        print_json(receipt)
    else:
        sources, notes = len(receipt.stored), len(receipt.added)
        say(f"Restored {counted(sources, 'source')} and {counted(notes, 'note')}.")
        show_skipped(receipt)
    if receipt.failed:
        raise StoreError(f"It is restored, but the index is behind: {receipt.failed[0].reason}")
