"""`memorist flush`."""

from memorist.domain.errors import ModelError
from memorist.interfaces.cli.options import JsonOption, Setup, has_model, open_memory
from memorist.interfaces.cli.output import print_hint, print_json, progress, say
from memorist.interfaces.cli.views import note_changes, show_usage, unfinished


def flush(setup: Setup, as_json: JsonOption = False) -> None:
    """Make notes from what was stored with no model, or while the model was failing."""
    with progress("Distilling"), open_memory(setup) as memory:
        receipt = memory.flush()
    if as_json:
        print_json(receipt)
    else:
        say(note_changes(receipt) or "No note changed.")
        show_usage(receipt.usage)
    if not has_model(setup.settings()):
        print_hint("No model is named (--model), so messages were not distilled.")
    if problem := unfinished(receipt):
        raise ModelError(problem)
