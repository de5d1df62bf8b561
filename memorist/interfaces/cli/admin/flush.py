"""`memorist flush` and `consolidate`."""

from typing import Annotated

import typer

from memorist.domain.errors import ModelError, StoreError
from memorist.interfaces.cli.options import JsonOption, Setup, Who, open_memory
from memorist.interfaces.cli.output import counted, print_hint, print_json, progress, say
from memorist.interfaces.cli.views import note_changes, show_usage, unfinished


def flush(
    setup: Setup,
    parked: Annotated[bool, typer.Option("--parked", help="Also retry what kept failing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Make notes from what was stored with no model, or while the model was failing."""
    with progress("Distilling"), open_memory(setup) as memory:
        receipt = memory.flush(parked=parked)
    if as_json:
        print_json(receipt)
    else:
        say(note_changes(receipt) or "No note changed.")
        show_usage(receipt.usage)
    if setup.lacks_model():
        print_hint("No model is named (--model), so messages were not distilled.")
    if problem := unfinished(receipt):
        raise ModelError(problem)


def consolidate(
    setup: Setup,
    who: Who,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Only this one.")] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Default: now.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Merge duplicate notes, fade old ones and reinforce recurring ones. No source is deleted."""
    with progress("Consolidating"), open_memory(setup) as memory:
        receipt = memory.consolidate(user_id=who.known_user(memory), namespace=namespace, at=at)
    if as_json:
        print_json(receipt)
    else:
        say(f"Consolidated; {counted(len(receipt.merged), 'note')} merged.")
    if receipt.failed:
        raise StoreError(receipt.failed[0].reason)
