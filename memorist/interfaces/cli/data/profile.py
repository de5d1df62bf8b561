"""`memorist profile`, `pin` and `unpin`."""

import json
from typing import Annotated

import typer

from memorist.domain.results import Profile
from memorist.interfaces.cli.options import AsOfOption, JsonOption, Setup, Whose, open_memory
from memorist.interfaces.cli.output import print_hint, print_json, say
from memorist.interfaces.cli.views import show_hits

IdArgument = Annotated[str, typer.Argument(help="The id of a source or a note.")]


def profile(
    setup: Setup,
    whose: Whose,
    as_of: AsOfOption = None,
    why: Annotated[bool, typer.Option("--why", help="List its sources, with their ids.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show what a model is told on every turn: name, constraints and standing instructions."""
    with open_memory(setup) as memory:
        found = memory.profile(as_of=as_of, **whose.keywords())
    if as_json:
        print_json(found)
        return
    show_profile(found, whose)
    _show_fields(found, why)
    if why:
        show_hits(found.hits, why=True)


def pin(setup: Setup, whose: Whose, id: IdArgument, as_json: JsonOption = False) -> None:
    """Put a source or note into the profile."""
    with open_memory(setup) as memory:
        memory.pin(id, **whose.keywords())
    _confirm(id, "Pinned to the profile.", pinned=True, as_json=as_json)


def unpin(setup: Setup, whose: Whose, id: IdArgument, as_json: JsonOption = False) -> None:
    """Keep a source or note out of the profile. It stays searchable."""
    with open_memory(setup) as memory:
        memory.unpin(id, **whose.keywords())
    _confirm(id, "Kept out of the profile. It stays searchable.", pinned=False, as_json=as_json)


def show_profile(found: Profile, whose: Whose) -> None:
    if found.text:
        say(found.text)
    else:
        print_hint(
            f"The user {whose.user_id!r} has no profile yet. It comes from what they say of "
            "themselves, and from `memorist pin`."
        )


def _show_fields(found: Profile, why: bool) -> None:
    if found.data is None:
        return
    say(json.dumps(found.data, ensure_ascii=False))
    for name, reason in found.invalid.items():
        print_hint(f"{name} is left empty: {reason}")
    for name, notes in found.fields.items() if why else ():
        for note in notes:
            quotes = " ".join(f'"{quote.text}"' for quote in note.quotes)
            say(f"{name}: {quotes} ({note.id})", "dim")


def _confirm(id: str, words: str, *, pinned: bool, as_json: bool) -> None:
    if as_json:
        print_json({"id": id, "pinned": pinned})
    else:
        say(words)
