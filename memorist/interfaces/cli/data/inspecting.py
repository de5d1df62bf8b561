"""`memorist sources`, `users`, `get`, `history`, `links`, `why` and `pending`."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Link, Note
from memorist.domain.sources import Source
from memorist.interfaces.cli import tracing
from memorist.interfaces.cli.options import (
    AsOfOption,
    JsonOption,
    NoteArgument,
    Setup,
    WhereOption,
    Whose,
    open_memory,
    read_where,
)
from memorist.interfaces.cli.output import print_hint, print_json, say

if TYPE_CHECKING:
    from memorist.memory import Memory

T = TypeVar("T")

Limit = Annotated[int | None, typer.Option(min=1, help="List at most this many.")]
After = Annotated[str | None, typer.Option(metavar="ID", help="Start after this id.")]


def sources(
    setup: Setup,
    whose: Whose,
    session: Annotated[str | None, typer.Option(metavar="ID", help="One session.")] = None,
    where: WhereOption = None,
    as_of: AsOfOption = None,
    limit: Limit = None,
    after: After = None,
    as_json: JsonOption = False,
) -> None:
    """List what was stored, word for word."""
    with open_memory(setup) as memory:
        listed = memory.sources(
            where=read_where(where),
            session_id=session,
            as_of=as_of,
            limit=limit,
            after=after,
            **whose.keywords(),
        )
    _list(listed, tracing.show_sources, f"Nothing found for the user {whose.user_id!r}.", as_json)


def users(
    setup: Setup, limit: Limit = None, after: After = None, as_json: JsonOption = False
) -> None:
    """List the users who have anything stored."""
    with open_memory(setup) as memory:
        listed = memory.users(limit=limit, after=after)
    _list(listed, lambda ids: say("\n".join(ids)), "No users found.", as_json)


def get(
    setup: Setup,
    whose: Whose,
    id: Annotated[str, typer.Argument(help="The id of a source or a note.")],
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show one source or note, with all its fields."""
    with open_memory(setup) as memory:
        found = memory.get(id, as_of=as_of, **whose.keywords())
    (print_json if as_json else tracing.show_fields)(found)


def history(
    setup: Setup,
    whose: Whose,
    note: NoteArgument,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a note's versions, with those of the notes before and after it."""
    with open_memory(setup) as memory:
        versions = memory.history(note, as_of=as_of, **whose.keywords())
    (print_json if as_json else tracing.show_versions)(versions)


def links(
    setup: Setup,
    whose: Whose,
    note: NoteArgument,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the links into and out of a note, with their reasons."""
    scope: dict[str, Any] = whose.keywords() | {"as_of": as_of}
    with open_memory(setup) as memory:
        listed = memory.links(note, **scope)
        own, linked = _note(memory, note, scope).id, _linked(memory, listed, scope)
    _list(listed, lambda all: tracing.show_links(all, linked, own), "It has no links.", as_json)


def why(
    setup: Setup,
    whose: Whose,
    note: NoteArgument,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Explain a note: the words it came from, how it changed, and what it is linked to."""
    scope: dict[str, Any] = whose.keywords() | {"as_of": as_of}
    with open_memory(setup) as memory:
        found = _note(memory, note, scope)
        cited = (memory.get(id, **scope) for id in found.source_ids)
        listed = memory.links(note, **scope)
        account = tracing.Account(
            note=found,
            sources=[source for source in cited if isinstance(source, Source)],
            versions=memory.history(note, **scope),
            links=listed,
            linked=_linked(memory, listed, scope),
        )
    (print_json if as_json else tracing.show_account)(account)


def pending(setup: Setup, whose: Whose, as_json: JsonOption = False) -> None:
    """List what is stored and searchable, but not yet distilled."""
    with open_memory(setup) as memory:
        listed = memory.pending(**whose.keywords())
    _list(listed, tracing.show_pending, "Nothing is pending.", as_json)
    if listed and not as_json:
        parked = any(item.state == "parked" for item in listed)
        print_hint(f"{setup.flush_command(parked=parked)} does this work.")


def _list(listed: Sequence[T], show: Callable[[Sequence[T]], None], no: str, as_json: bool) -> None:
    if as_json:
        print_json(listed)
    elif listed:
        show(listed)
    else:
        print_hint(no)


def _note(memory: "Memory", id: str, scope: dict[str, Any]) -> Note:
    found = memory.get(id, **scope)
    if not isinstance(found, Note):
        raise InvalidInputError(
            f"{id!r} is a source, not a note. `memorist get` shows it, and `memorist notes` "
            "lists the notes' ids."
        )
    return found


def _linked(memory: "Memory", links: Iterable[Link], scope: dict[str, Any]) -> dict[str, Note]:
    ids = dict.fromkeys(id for link in links for id in (link.from_id, link.to_id))
    return {id: _note(memory, id, scope) for id in ids}
