"""An open store: the ledger, the Chroma index and the catalogs of recent users."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

import sqlalchemy as sa

from memorist.domain.checks import Owner, digest
from memorist.domain.settings import Settings
from memorist.stores import tables
from memorist.stores.activity import Activity, ActivityFollower
from memorist.stores.catalog import Catalog
from memorist.stores.chroma import ChromaIndex
from memorist.stores.database import Database, get_property, set_property, settle_property
from memorist.stores.embedder import purge_embedders
from memorist.stores.keywords import term_key
from memorist.stores.ledger import REWRITE_MARK, Ledger, Scope, find_scope, lock_scope, owners
from memorist.stores.view import View


@dataclass
class _Cached:
    catalog: Catalog | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)


class Store:
    def __init__(self, url: sa.URL, folder: Path | None, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(url)
        with self.database.write() as connection:
            self.secret: str = settle_property(connection, "secret", secrets.token_hex(16))
        self.index = ChromaIndex(
            folder / "chroma" if folder else None,
            settings.chroma_url,
            settings.max_open_collections,
        )
        self._prefix = f"m{digest(self.secret, size=6)}-"
        self._cached: OrderedDict[Owner, _Cached] = OrderedDict()
        self._turns: WeakValueDictionary[Owner, threading.RLock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._activity = ActivityFollower(self.database, settings.top_rating)

    def activity(self) -> Activity:
        """Everyone's interactions and the catalogue, as they stand in the ledger."""
        return self._activity.current()

    @contextmanager
    def rows(self, owner: Owner) -> Iterator[Ledger]:
        """Read the ledger alone."""
        with self.database.read() as connection:
            yield Ledger(connection, find_scope(connection, owner))

    @contextmanager
    def read(self, owner: Owner) -> Iterator[View]:
        """Read the ledger together with a catalog that matches it."""
        with self._lock:
            cached = self._cached[owner] = self._cached.pop(owner, _Cached())
            while len(self._cached) > self.settings.max_cached_users:
                self._cached.popitem(last=False)
        with cached.lock, self.rows(owner) as ledger:
            # Put back only once whole, in case catching up is interrupted.
            catalog, cached.catalog = cached.catalog, None
            if catalog is None or not catalog.follows(ledger.scope):
                catalog = Catalog(Scope(key=ledger.scope.key, epoch=ledger.scope.epoch))
            catalog.catch_up(ledger)
            cached.catalog = catalog
            yield View(ledger, catalog, self.index, self._collection(ledger.scope), self.settings)

    @contextmanager
    def write(self, owner: Owner, *, create: bool = True) -> Iterator[Ledger]:
        with self.database.write() as connection:
            yield Ledger(connection, lock_scope(connection, owner, create=create))

    @contextmanager
    def turn(self, owner: Owner) -> Iterator[None]:
        """Let one job at a time work on a user's notes, so that no model call is wasted."""
        with self._lock:
            lock = self._turns.setdefault(owner, threading.RLock())
        with lock, self.database.exclusive(term_key(digest(owner))):
            yield

    def owners(self, user_id: str | None = None) -> list[Owner]:
        with self.database.read() as connection:
            return owners(connection, user_id)

    def index_after_write(self, owner: Owner, added: int) -> None:
        """Send passages on to Chroma whenever they complete a batch."""
        with self.read(owner) as view:
            total, batch = view.catalog.embedded.size, self.settings.index_batch
            if total // batch > (total - added) // batch:
                view.fill_index(added + 8 * batch)

    def fill_index(self, owner: Owner) -> None:
        with self.read(owner) as view:
            if view.catalog.embedded.size >= self.settings.index_batch:
                view.fill_index(view.catalog.embedded.size)

    def wipe_index(self) -> None:
        self.index.wipe(self._prefix)
        self.drop_caches()

    def drop_caches(self, owner: Owner | None = None) -> None:
        """One owner's catalog, or all of them; and the recent texts of everyone."""
        with self._lock:
            for dropped in [owner] if owner else list(self._cached):
                self._cached.pop(dropped, None)
        _purge_texts()

    def scrub(self) -> None:
        """Remove from the files whatever has been deleted from the ledger."""
        self.index.blank_unused()
        with self.database.read() as connection:
            asked = get_property(connection, REWRITE_MARK)
            if asked == get_property(connection, "scrub_done"):
                return
        # First, since it waits for older readers, who could fill an outdated collection again.
        self.database.compact()
        present = self.index.names(self._prefix)
        with self.database.read() as connection:
            scopes = connection.execute(sa.select(tables.scopes.c.key, tables.scopes.c.epoch))
            live = {self._collection(Scope(key, epoch=epoch)) for key, epoch in scopes}
        self.index.erase(present - live)
        # A call that was under way may have put forgotten text back into them.
        _purge_texts()
        with self.database.write() as connection:
            set_property(connection, "scrub_done", asked)

    def close(self) -> None:
        self.index.close()
        self.database.close()

    def _collection(self, scope: Scope) -> str:
        return self._prefix + digest(self.secret, scope.key, scope.epoch)


def _purge_texts() -> None:
    term_key.cache_clear()
    purge_embedders()


def mark_rewritten(ledger: Ledger) -> None:
    """Rows were changed or deleted: caches and the collection start again; files need a scrub."""
    ledger.advance("epoch")
    ledger.advance("notes_revision")
    set_property(ledger.connection, REWRITE_MARK, secrets.token_hex(8))
