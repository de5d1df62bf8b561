"""`memorist correct`, `forget` and `forget-user`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.interfaces.cli.data.reading import Words, read_words
from memorist.interfaces.cli.options import (
    CategoryOption,
    JsonOption,
    NoteArgument,
    Setup,
    WhereOption,
    Who,
    Whose,
    open_memory,
    read_where,
)
from memorist.interfaces.cli.output import counted, plain, print_hint, print_json, say
from memorist.interfaces.cli.tracing import show_versions

if TYPE_CHECKING:
    from memorist.domain.erasure import Erasure

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]


def correct(
    setup: Setup,
    whose: Whose,
    note: NoteArgument,
    text: Words = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="From when it holds. Default: now.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Replace a note's text with your own. No model overrules it."""
    words = read_words(text, "text")
    with open_memory(setup) as memory:
        corrected = memory.correct(note, words, at=at, **whose.keywords())
    if as_json:
        print_json(corrected)
    else:
        show_versions([corrected])


def forget(
    setup: Setup,
    whose: Whose,
    ids: Annotated[list[str] | None, typer.Argument(help="Ids of sources or notes.")] = None,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="One session.", rich_help_panel="Filters")
    ] = None,
    before: Annotated[
        str | None, typer.Option(metavar="TIME", help="What is older.", rich_help_panel="Filters")
    ] = None,
    where: WhereOption = None,
    categories: CategoryOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Erase nothing, and list what would go.")
    ] = False,
    yes: Yes = False,
    as_json: JsonOption = False,
) -> None:
    """Erase sources or notes for good, with all that rests on them."""
    metadata = read_where(where)
    given = {
        "with the id": ", ".join(ids) if ids else None,
        "in the session": session,
        "from before": before,
        "in the category": ", ".join(categories) if categories else None,
        "with the metadata": ", ".join(where) if where else None,
    }
    conditions = [f"{name} {value}" for name, value in given.items() if value is not None]
    if not conditions:
        raise InvalidInputError(
            "Say what to forget: give ids, --session, --before, --where or --category. To erase "
            "all of a user's memory, use `memorist forget-user`."
        )
    space = f" (namespace {whose.namespace!r})" if whose.namespace else ""
    what = f"what the user {whose.user_id!r}{space} has {' and '.join(conditions)}"
    _confirm(what, yes or dry_run)
    with open_memory(setup) as memory:
        erasure = memory.forget(
            ids=ids or None,
            session_id=session,
            before=before,
            categories=categories or None,
            where=metadata,
            dry_run=dry_run,
            **whose.keywords(),
        )
    if dry_run and not as_json:
        _show_preview(erasure)
    else:
        _show(erasure, setup, as_json)
    if erasure.not_found:
        raise NotFoundError(
            f"The user {whose.user_id!r} has nothing with the id {', '.join(erasure.not_found)}. "
            "Check --user and --namespace."
        )


def forget_user(
    setup: Setup,
    user: Annotated[str, typer.Argument(help="The user's id.")],
    yes: Yes = False,
    as_json: JsonOption = False,
) -> None:
    """Erase all of a user's memory for good, in every namespace."""
    with open_memory(setup) as memory:
        Who(user).known_user(memory)
        _confirm(f"all that is stored for the user {user!r}", yes)
        erasure = memory.forget_user(user)
    _show(erasure, setup, as_json)


def _confirm(what: str, yes: bool) -> None:
    if not yes and _is_interactive():
        typer.confirm(plain(f"Erase {what}? This cannot be undone.").plain, abort=True, err=True)


def _is_interactive() -> bool:
    return sys.stdin.isatty()


def _show_preview(erasure: "Erasure") -> None:
    changes = [
        ("erase", "source", erasure.sources),
        ("erase", "note", erasure.notes),
        ("cut passages out of", "source", erasure.cut_sources),
        ("take versions or words from", "note", erasure.reverted_notes),
    ]
    for verb, noun, ids in changes:
        if ids:
            say(f"It would {verb} {counted(len(ids), noun)}: {', '.join(ids)}")
    say("Nothing was erased." if any(ids for *_, ids in changes) else "Nothing matches.")


def _show(erasure: "Erasure", setup: Setup, as_json: bool) -> None:
    if as_json:
        print_json(erasure)
        return
    erased = {
        "source": len(erasure.sources),
        "note": len(erasure.notes),
        "link": len(erasure.links),
    }
    counts = ", ".join(counted(count, noun) for noun, count in erased.items() if count)
    say(f"Erased {counts}." if counts else "Nothing matched, so nothing was erased.")
    if erasure.cut_sources:
        say(f"Cut passages out of {counted(len(erasure.cut_sources), 'source')}.")
    if erasure.reverted_notes:
        say(f"Took versions or words from {counted(len(erasure.reverted_notes), 'other note')}.")
    if erasure.pending:
        print_hint(f"{setup.flush_command()} rebuilds the notes and links of what is left.")
