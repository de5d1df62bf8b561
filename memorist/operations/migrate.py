"""Moving an embedded store to PostgreSQL and a Chroma server."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

import sqlalchemy as sa

from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.settings import Settings
from memorist.stores.ledger.database import Database
from memorist.stores.ledger.moving import copy_ledger, count_rows, refuse_open_ledger
from memorist.stores.opening import LEDGER_FILE, open_store, release_store, store_folder
from memorist.stores.store import Store

Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Migration:
    """What `migrate` did.

    `copied` is false if an earlier run had copied the ledger. `rows` are by table.
    """

    source: str
    target: str
    copied: bool
    rows: dict[str, int]


def migrate(settings: Settings, progress: Progress = lambda done, total: None) -> Migration:
    """Copy the store at `path` to `database_url` and `chroma_url`. The folder is only read."""
    url = _target_url(settings)
    # The folder's ledger with the server's index, so that the folder's own is never opened.
    embedded = settings.model_copy(update={"database_url": None})
    folder = store_folder(embedded)
    if folder is None or not (folder / LEDGER_FILE).is_file():
        raise InvalidInputError(f"There is no store in {folder}. Name its folder with --path.")
    refuse_open_ledger(folder / LEDGER_FILE)
    with _opened(embedded) as source:
        rows = count_rows(source.database)
        # Each row is copied, and each passage is then indexed.
        done, total = 0, sum(rows.values()) + rows["passages"]

        def advance(count: int) -> None:
            nonlocal done
            done += count
            progress(done, total)

        with closing(Database(url)) as target:
            # An earlier copy's collections have the same names, and may hold other vectors.
            copied = copy_ledger(
                source.database, target, before_copying=source.wipe_index, advance=advance
            )
        _fill_index(settings, lambda share: progress(done + int(share * (total - done)), total))
    return Migration(str(folder), str(target.name), copied, rows)


def _fill_index(settings: Settings, report: Callable[[float], None]) -> None:
    try:
        with _opened(settings) as store:
            owners = store.owners()
            for done, owner in enumerate(owners, 1):
                store.fill_index(owner)
                report(done / len(owners))
    except StoreError as error:
        raise StoreError(
            "The ledger is copied and verified, but its index is unfinished: run `memorist "
            f"migrate` again. {error}"
        ) from error


def _target_url(settings: Settings) -> sa.URL:
    if not settings.database_url or not settings.chroma_url:
        raise InvalidInputError(
            "Name both servers to move to: --database-url and --chroma-url, or "
            "MEMORIST_DATABASE_URL and MEMORIST_CHROMA_URL."
        )
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(settings.database_url.get_secret_value())
        if url.drivername.startswith("postgres"):
            return url
    raise InvalidInputError(
        "A store can only move to PostgreSQL. Give a --database-url such as "
        "'postgresql://user:password@host/name'."
    )


@contextmanager
def _opened(settings: Settings) -> Iterator[Store]:
    store = open_store(settings)
    try:
        yield store
    finally:
        release_store(store)
