"""An open store: the ledger, the Chroma index and the search caches of recent users."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

import sqlalchemy as sa
from cachetools import FIFOCache

from memorist.domain.checks import Owner, digest
from memorist.domain.settings import Settings
from memorist.stores.embedder import purge_embedders
from memorist.stores.indexes.chroma import ChromaIndex
from memorist.stores.indexes.keywords import term_key
from memorist.stores.indexes.passages import SENTENCE
from memorist.stores.indexes.search_cache import SearchCache
from memorist.stores.ledger import tables
from memorist.stores.ledger.activity import Activity, ActivityFollower
from memorist.stores.ledger.database import Database, get_property, set_property, settle_property
from memorist.stores.ledger.ledger import (
    ACTIVITY_MARK,
    REWRITE_MARK,
    Ledger,
    UserRevision,
    find_scope,
    lock_scope,
    owners,
)
from memorist.stores.ledger.overview import with_more_passages
from memorist.stores.view import View

# How often a process that is in use looks whether another has forgotten something.
_LOOK_SECONDS = 1.0
_PASSAGE_PAST_LIMIT = (
    sa.select(tables.passages.c.key)
    .where(tables.passages.c.scope == sa.bindparam("scope"), tables.passages.c.version != SENTENCE)
    .offset(sa.bindparam("most"))
    .limit(1)
)


@dataclass
class _Cached:
    cache: SearchCache | None = None
    lock: threading.RLock = field(default_factory=threading.RLock)


class Store:
    def __init__(self, url: sa.URL, folder: Path | None, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(url)
        offered = secrets.token_hex(16)
        # Read first, so that opening does not wait for another process's write.
        with self.database.read() as connection:
            self.secret: str = get_property(connection, "secret")
        if not self.secret:
            with self.database.write() as connection:
                self.secret = settle_property(connection, "secret", offered)
        self.index = ChromaIndex(
            folder / "chroma" if folder else None,
            settings.chroma_url,
            settings.max_open_collections,
        )
        if self.secret == offered and not self.index.is_remote:
            # Whatever the folder's index holds belonged to another ledger.
            self.index.wipe("")
        self._prefix = f"m{digest(self.secret, size=6)}-"
        self._cached: FIFOCache[Owner, _Cached] = FIFOCache(settings.max_cached_users)
        self._written: FIFOCache[Owner, None] = FIFOCache(settings.max_cached_users)
        self._user_locks: WeakValueDictionary[Owner, threading.RLock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._activity = ActivityFollower(self.database, settings.top_rating)
        # Each empties a cache that may hold words of forgotten text.
        self.purges: set[Callable[[], None]] = {term_key.cache_clear, purge_embedders}
        self._rewrite_seen: str | None = None
        self._next_look = 0.0

    def activity(self) -> Activity:
        """Everyone's interactions and the catalogue, as they stand in the ledger."""
        return self._activity.current()

    @contextmanager
    def rows(self, owner: Owner) -> Iterator[Ledger]:
        """Read the ledger alone."""
        with self.database.read() as connection:
            self._look_for_rewrites(connection)
            yield Ledger(connection, find_scope(connection, owner))

    @contextmanager
    def read(self, owner: Owner) -> Iterator[View]:
        """Read the ledger together with a search cache that matches it."""
        with self._lock:
            # Put in again at each use, so the user who has waited longest is dropped first.
            cached = self._cached[owner] = self._cached.pop(owner, _Cached())
            others = (other.cache for other in self._cached.values() if other is not cached)
            elsewhere = sum(other.vectors.count for other in others if other)
        with cached.lock, self.rows(owner) as ledger:
            # Put back only once whole, in case catching up is interrupted.
            cache, cached.cache = cached.cache, None
            if cache is None or not cache.follows(ledger.scope):
                cache = SearchCache(UserRevision(key=ledger.scope.key, epoch=ledger.scope.epoch))
            cache.catch_up(ledger)
            cached.cache = cache
            collection = self._collection(ledger.scope)
            yield View(ledger, cache, self.index, collection, self.settings, elsewhere)

    @contextmanager
    def write(self, owner: Owner, *, create: bool = True) -> Iterator[Ledger]:
        """Open a transaction in which this is the owner's only writer."""
        with self._lock:
            self._written[owner] = None
        with self.database.write() as connection:
            self._look_for_rewrites(connection)
            yield Ledger(connection, lock_scope(connection, owner, create=create))

    @contextmanager
    def user_lock(self, owner: Owner) -> Iterator[None]:
        """Let one job at a time work on a user's notes, so that no model call is wasted."""
        with self._lock:
            lock = self._user_locks.setdefault(owner, threading.RLock())
        with lock, self.database.exclusive(self._lock_key(owner)):
            yield

    def is_busy(self, owner: Owner) -> bool:
        """Whether another process holds that user's lock."""
        return self.database.held_elsewhere(self._lock_key(owner))

    def owners(self, user_id: str | None = None) -> list[Owner]:
        with self.database.read() as connection:
            return owners(connection, user_id)

    def index_after_write(self, owner: Owner, added: int) -> None:
        """Send passages on to Chroma whenever they complete a batch, if a search would ask it."""
        with self.rows(owner) as ledger:
            bounds = {"scope": ledger.scope.key, "most": self.settings.exact_search_limit}
            if ledger.connection.scalar(_PASSAGE_PAST_LIMIT, bounds) is None:
                return
        with self.read(owner) as view:
            total, batch = view.cache.embedded.size, self.settings.index_batch
            if total // batch > (total - added) // batch and self.index.claim():
                view.fill_index(added + 8 * batch)

    def take_owners_to_index(self) -> list[Owner]:
        """List those whose searches ask Chroma, and the latest to write since the last call."""
        with self.database.read() as connection:
            large = with_more_passages(connection, self.settings.exact_search_limit)
        with self._lock:
            written = list(self._written)
            self._written.clear()
        return sorted({*large, *written})

    def fill_index(self, owner: Owner) -> None:
        with self.read(owner) as view:
            if view.cache.embedded.size >= self.settings.index_batch and self.index.claim():
                view.fill_index(view.cache.embedded.size)

    def wipe_index(self) -> None:
        self.index.wipe(self._prefix)
        self.drop_caches()

    def drop_caches(self, owner: Owner | None = None) -> None:
        """One owner's search cache, or all of them; and the recent texts of everyone."""
        with self._lock:
            for dropped in [owner] if owner else list(self._cached):
                self._cached.pop(dropped, None)
        self._purge_texts()

    def scrub(self) -> None:
        """Remove from the files whatever has been deleted from the ledger."""
        is_blank = self.index.blank_unused()
        with self.database.read() as connection:
            self._look_for_rewrites(connection, now=True)
            asked = get_property(connection, REWRITE_MARK)
            if asked == get_property(connection, "scrub_done"):
                return
        # First, since it waits for older readers, who could fill an outdated collection again.
        self.database.compact()
        if not is_blank:
            # The ledger holds every vector, so the index is built again when it is next needed.
            self.index.wipe(self._prefix)
            self.drop_caches()
        present = self.index.names(self._prefix)
        with self.database.read() as connection:
            scopes = connection.execute(sa.select(tables.scopes.c.key, tables.scopes.c.epoch))
            live = {self._collection(UserRevision(key, epoch=epoch)) for key, epoch in scopes}
        self.index.erase(present - live)
        # A call that was under way may have put forgotten text back into them.
        self._purge_texts()
        with self.database.write() as connection:
            set_property(connection, "scrub_done", asked)

    def close(self) -> None:
        self.index.close()
        self.database.close()

    def _collection(self, scope: UserRevision) -> str:
        return self._prefix + digest(self.secret, scope.key, scope.epoch)

    def _lock_key(self, owner: Owner) -> int:
        return int(digest(self.secret, owner, size=7), 16)

    def _look_for_rewrites(self, connection: sa.Connection, *, now: bool = False) -> None:
        """Let go of what another process has forgotten. No read depends on this."""
        if not now and time.monotonic() < self._next_look:
            return
        self._next_look = time.monotonic() + _LOOK_SECONDS
        if (mark := get_property(connection, REWRITE_MARK)) == self._rewrite_seen:
            return
        with self._lock:
            held = {o: found.scope for o, c in self._cached.items() if (found := c.cache)}
        scopes = tables.scopes.c
        theirs = scopes.key.in_([scope.key for scope in held.values()])
        rows = connection.execute(sa.select(scopes.key, scopes.epoch).where(theirs))
        live = set(map(tuple, rows))
        with self._lock:
            for owner, scope in held.items():
                if (scope.key, scope.epoch) not in live:
                    self._cached.pop(owner, None)
        self._purge_texts()
        self._rewrite_seen = mark

    def _purge_texts(self) -> None:
        for purge in list(self.purges):
            purge()


def lock_all(connection: sa.Connection, in_order: list[Owner]) -> list[Ledger]:
    """Lock those owners' scopes, all before any is changed: see `mark_rewritten`."""
    return [Ledger(connection, lock_scope(connection, owner, create=False)) for owner in in_order]


def mark_rewritten(ledger: Ledger) -> None:
    """Record that rows were changed or deleted, so caches start again and files get a scrub."""
    ledger.advance("epoch")
    ledger.advance("notes_revision")
    # Every writer locks its scopes first, then these in this order, so none waits in a circle.
    for mark in (ACTIVITY_MARK, REWRITE_MARK):
        set_property(ledger.connection, mark, secrets.token_hex(8))
