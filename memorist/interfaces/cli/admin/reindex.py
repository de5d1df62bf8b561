"""`memorist reindex`."""

from typing import Annotated

import typer

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.options import EmbedderOption, JsonOption, PathOption, Setup
from memorist.interfaces.cli.output import print_json, progress, say


def reindex(
    path: PathOption = None,
    embedder: EmbedderOption = None,
    languages: Annotated[
        str | None, typer.Option(metavar="CODES", help="For stemming and dates, such as en,de.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Rebuild the indexes from the ledger, with another embedder if one is named."""
    from memorist.memory import Memory
    from memorist.stores.opening import LEDGER_FILE, store_folder

    overrides = {"languages": languages} if languages else {}
    settings = Setup(path=path, embedder=embedder).settings(**overrides)
    folder = store_folder(settings)
    if folder and not settings.database_url and not (folder / LEDGER_FILE).exists():
        raise InvalidInputError(f"There is no store in {folder}. Name its folder with --path.")
    with progress("Reindexing") as report:
        count = Memory.reindex(settings=settings, progress=report)
    if as_json:
        print_json({"reindexed": count, "embedder": settings.embedder})
    else:
        say(f"Sources and notes reindexed with {settings.embedder}: {count:,}.")
