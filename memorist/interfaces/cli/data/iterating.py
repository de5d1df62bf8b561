"""`memorist redistil` and `usage`."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated

import typer
from rich.table import Table

from memorist.domain.notes import Note
from memorist.domain.results import AgentUsage, NoteChange
from memorist.interfaces.cli.options import AsOfOption, JsonOption, Setup, Who, Whose, open_memory
from memorist.interfaces.cli.output import (
    console,
    plain,
    print_error,
    print_hint,
    print_json,
    progress,
    say,
)
from memorist.interfaces.cli.views import show_rows, show_usage

_COLOURS = {"added": "green", "dropped": "red", "changed": "yellow", "kept": "dim"}


def redistil(
    setup: Setup,
    whose: Whose,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="One session. Default: all of the user's.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Call the model, but change no note.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Make notes again with today's prompts, and show them beside the stored ones."""
    with progress("Distilling"), open_memory(setup) as memory:
        result = memory.redistil(session_id=session, dry_run=dry_run, **whose.keywords())
    if as_json:
        print_json(result)
    else:
        show_rows(
            (plain(f"{c.action:7}", _COLOURS[c.action]), plain(_told(c))) for c in result.changes
        )
        for entry in result.superseded + result.skipped:
            say(f"{entry.id}: {entry.reason}", "dim")
        counts = Counter[str](change.action for change in result.changes)
        summary = ", ".join(f"{counts[action]:,} {action}" for action in _COLOURS)
        say(f"Notes: {summary}.{' Nothing was changed.' if dry_run else ''}")
        show_usage(result.usage)
    if result.failed:
        print_error(f"Not all could be distilled again: {result.failed[0].reason}")
        raise typer.Exit(1)


def usage(
    setup: Setup,
    who: Who,
    namespace: Annotated[str | None, typer.Option(metavar="NAME", help="Default: all.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this time on.")] = None,
    as_of: AsOfOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show model calls and tokens by agent and by user, background work included."""
    with open_memory(setup) as memory:
        user_id = who.known_user(memory)
        report = memory.usage(user_id=user_id, namespace=namespace, since=since, as_of=as_of)
    if as_json:
        print_json(report)
    elif not report.by_agent:
        print_hint("No model call has been counted.")
    else:
        _show_table("Agent", report.by_agent | {"all": report})
        if user_id is None and report.by_user:
            say()
            _show_table("User", report.by_user)


def _told(change: NoteChange) -> str:
    if change.before and change.after and change.action == "changed":
        return f"{_labelled(change.before)}\n-> {_labelled(change.after)}"
    note = change.after or change.before
    assert note
    return _labelled(note) + (f"  ({change.reason})" if change.reason else "")


def _labelled(note: Note) -> str:
    values = [f"{one.field}{'!=' if one.ended else '='}{one.value}" for one in note.values]
    labels = ", ".join(filter(None, [note.category, *values]))
    return f"{note.text}  [{labels}]" if labels else note.text


def _show_table(heading: str, rows: Mapping[str, AgentUsage]) -> None:
    table = Table(heading, box=None, pad_edge=False)
    for name in ("Calls", "Tokens in", "Tokens out", "Rejected", "Given up"):
        table.add_column(name, justify="right")
    for name, spent in rows.items():
        table.add_row(plain(name), *(f"{getattr(spent, n):,}" for n in AgentUsage.model_fields))
    console.print(table)
