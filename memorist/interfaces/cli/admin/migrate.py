"""`memorist migrate`."""

from typing import Annotated

import typer

from memorist.interfaces.cli.options import JsonOption, PathOption, Setup
from memorist.interfaces.cli.output import counted, print_hint, print_json, progress, say


def migrate(
    path: PathOption = None,
    database_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="An empty PostgreSQL database (MEMORIST_DATABASE_URL)."),
    ] = None,
    chroma_url: Annotated[
        str | None, typer.Option(metavar="URL", help="A Chroma server (MEMORIST_CHROMA_URL).")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy a store's folder to PostgreSQL and a Chroma server. It is safe to run again."""
    from memorist.operations import migrate as migrating

    servers = {"database_url": database_url, "chroma_url": chroma_url}
    settings = Setup(path=path).settings(**{k: v for k, v in servers.items() if v is not None})
    with progress("Migrating") as report:
        moved = migrating.migrate(settings, report)
    if as_json:
        print_json(moved)
        return
    outcome = "Copied to" if moved.copied else "Already in"
    rows = counted(sum(moved.rows.values()), "row")
    say(f"{outcome} {moved.target}: {counted(moved.rows['sources'], 'source')}, {rows} verified.")
    print_hint(
        f"{moved.source} is unchanged, and forgetting on the servers will not reach it. Delete it "
        "once they are in use and backed up."
    )
