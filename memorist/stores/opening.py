"""Opening a store: once in each process, shared by every `Memory` there."""

import os
import threading
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa
from platformdirs import user_data_path

from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.settings import Settings
from memorist.stores.store import Store

LEDGER_FILE = "ledger.sqlite3"


@dataclass
class _Shared:
    store: Store
    users: int = 0


_open: dict[object, _Shared] = {}
_opening = threading.Lock()


def store_folder(settings: Settings) -> Path | None:
    """Return the store's folder, or None if both the ledger and the index are on servers."""
    if settings.database_url and settings.chroma_url:
        return None
    return (settings.path or user_data_path("memorist") / "memory").expanduser().resolve()


def open_store(settings: Settings) -> Store:
    """Open the store that the settings name, or share it if this process has it open."""
    folder = store_folder(settings)
    url = ledger_url(settings, folder)
    # A forked child inherits this table, but must not use its connections and locks.
    place = (os.getpid(), url, folder, settings.chroma_url)
    with _opening:
        if place not in _open:
            if folder:
                _make_folder(folder)
            _open[place] = _Shared(Store(url, folder, settings))
        _open[place].users += 1
        return _open[place].store


def is_shared(store: Store) -> bool:
    """Whether more than one holder in this process has it open."""
    with _opening:
        return any(shared.store is store and shared.users > 1 for shared in _open.values())


def release_store(store: Store) -> None:
    """Give up one hold on a store. The last one closes it."""
    with _opening:
        place, shared = next(item for item in _open.items() if item[1].store is store)
        shared.users -= 1
        if shared.users:
            return
        del _open[place]
        store.close()


def ledger_url(settings: Settings, folder: Path | None) -> sa.URL:
    if not settings.database_url:
        assert folder
        return sa.URL.create("sqlite", database=str(folder / LEDGER_FILE))
    text = settings.database_url.get_secret_value()
    try:
        # An in-memory database would differ for each connection, and keep nothing.
        on_disk = text.startswith("sqlite:///") and text not in ("sqlite:///", "sqlite:///:memory:")
        if on_disk or text.startswith("postgres"):
            return sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        pass
    raise InvalidInputError(
        "Cannot use this database_url. Give one such as 'postgresql://user:password@host/name', "
        "or leave it out for SQLite."
    )


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise StoreError(
            f"Cannot write to the folder {folder}: {error}. Make it a writable folder, or choose "
            "another path."
        ) from error
