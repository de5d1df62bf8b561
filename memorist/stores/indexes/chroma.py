"""The Chroma index: passage keys and vectors only, one collection for each scope."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from memorist.domain.arrays import Vectors
from memorist.domain.errors import MemoristError, StoreError
from memorist.stores.indexes.chroma_files import Segment, blank_all_unused, remove_dropped
from memorist.stores.indexes.chroma_server import ServerClient, answers, shown_url
from memorist.stores.locks import SharedLock, file_lock, try_lock

T = TypeVar("T")

MAX_BATCH = 2_048
# In seconds, for one request to a server.
TIMEOUT = 60.0
# How long searches leave a server alone after it has failed, and a health check waits for it.
RETRY_SECONDS, _HEARTBEAT_SECONDS = 30.0, 2.0
_HNSW = {"space": "cosine", "ef_search": 200, "sync_threshold": 200}


class _Opened(NamedTuple):
    collection: Any
    # None on a server.
    segment: Segment | None


class ChromaIndex:
    """The vector index, embedded in `folder` or on the server at `url`.

    Embedded Chroma keeps its state in memory, so only the process that has claimed the folder
    fills and searches it. Any other may erase from it between two of that one's calls, and leaves
    a mark, upon which that one loads it again. Chroma is imported on first use.
    """

    def __init__(self, folder: Path | None, url: str | None, max_open: int) -> None:
        self._folder, self._url, self._max_open = None if url else folder, url, max_open
        self._client: Any = None
        self._open: dict[str, _Opened] = {}
        self._lock = threading.RLock()
        self._down_until, self._in_turn = 0.0, False
        if self._folder:
            self._claimed = file_lock(self._folder.with_name("lock"))
            self._turns = SharedLock(self._folder.with_suffix(".lock"))
            self._changed = self._folder.with_suffix(".changed")

    @property
    def _unfinished(self) -> Path:
        assert self._folder
        return self._folder / "unfinished-write"

    @property
    def is_remote(self) -> bool:
        """Whether it is on a server, where others may fill or empty it at any time."""
        return self._folder is None

    def claim(self) -> bool:
        """Take the embedded index until `close`. Returns False if another process has it."""
        if self.is_remote or self._claimed.is_locked:
            return True
        with self._lock, self._explained():
            return try_lock(self._claimed)

    def is_usable(self) -> bool:
        """Whether a search should ask it."""
        return time.monotonic() >= self._down_until and self.claim()

    def mark_down(self, error: StoreError) -> None:
        """Keep searches off the server for a while."""
        self._down_until = time.monotonic() + RETRY_SECONDS
        logging.getLogger("memorist").warning("Searching the ledger alone for now. %s", error)

    def is_down(self) -> bool:
        """Whether the server has lately failed a search, or does not answer now."""
        return bool(self._url and not (self.is_usable() and answers(self._url, _HEARTBEAT_SECONDS)))

    def count(self, name: str) -> int:
        return int(self._with(name, lambda collection: collection.count()))

    def keys(self, name: str) -> set[int]:
        def read(collection: Any) -> set[int]:
            pages = range(0, collection.count(), MAX_BATCH)
            found = (collection.get(include=[], limit=MAX_BATCH, offset=at) for at in pages)
            return {int(key) for page in found for key in page["ids"]}

        return self._with(name, read)

    def holds(self, name: str, key: int, vector: Vectors) -> bool:
        found = self._with(name, lambda c: c.get([str(key)], include=["embeddings"]))["embeddings"]
        return any(
            stored.shape == vector.shape and np.allclose(stored, vector, atol=1e-4)
            for stored in found
        )

    def add(self, name: str, keys: list[int], vectors: Vectors, *, after: int = 0) -> bool:
        """Append vectors, or return False if the collection no longer holds `after` of them."""

        def upsert(collection: Any) -> bool:
            if after and collection.count() < after:
                return False
            collection.upsert(ids=[str(key) for key in keys], embeddings=vectors)
            return True

        self.claim()
        with self._writing():
            return self._with(name, upsert)

    def nearest(self, name: str, vectors: Vectors, count: int) -> list[list[int]]:
        found = self._with(name, lambda c: c.query(vectors, n_results=count, include=[]))
        return [[int(key) for key in keys] for keys in found["ids"]]

    def names(self, prefix: str) -> set[str]:
        with self._turn():
            if self._folder and not self._folder.exists():
                return set()
            found = self._connect().list_collections()
            return {collection.name for collection in found if collection.name.startswith(prefix)}

    def erase(self, names: Collection[str]) -> None:
        """Drop collections and, when embedded, their bytes: Chroma's own delete leaves those."""
        if not names:
            return
        from chromadb.errors import NotFoundError

        with self._turn(), self._writing():
            for name in names:
                # Another process may be erasing it too.
                with suppress(NotFoundError):
                    self._connect().delete_collection(name)
            self._close_collections()
            if self._folder:
                remove_dropped(self._folder)

    def blank_unused(self) -> bool:
        """Zero the empty slots of all collections, in case a process died before it did its own.

        Returns whether that was possible.
        """
        with self._turn():
            return not self._folder or blank_all_unused(self._folder)

    def wipe(self, prefix: str) -> None:
        """Start again from nothing, even if the embedded files are unreadable."""
        with self._turn():
            if not self._folder:
                self.erase(self.names(prefix))
            elif self._folder.exists():
                self._disconnect()
                self._mark_changed()
                # A process that dies halfway leaves the rest to the next.
                self._unfinished.touch()
                for path in set(self._folder.iterdir()) - {self._unfinished}:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
                shutil.rmtree(self._folder)

    def close(self) -> None:
        with self._lock:
            self._disconnect()
            if self._folder:
                self._claimed.release()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Keep other threads out and, if the index is embedded, other processes too."""
        with self._lock, self._explained():
            if self.is_remote or self._in_turn:
                yield
                return
            with self._turns:
                self._in_turn = True
                try:
                    if self._claimed.is_locked and self._changed.exists():
                        self._disconnect()
                        self._changed.unlink()
                    if self._unfinished.exists():
                        # A process died while writing. The ledger can refill the torn files.
                        self.wipe("")
                    yield
                finally:
                    self._in_turn = False
                    if not self._claimed.is_locked:
                        self._disconnect()

    def _mark_changed(self) -> None:
        if self._folder and not self._claimed.is_locked:
            self._changed.touch()

    def _disconnect(self) -> None:
        self._open.clear()
        client, self._client = self._client, None
        if client is not None:
            client.close()

    def _close_collections(self) -> None:
        # Embedded Chroma cannot close just one, and each costs megabytes and 4 files.
        if self._folder:
            self._disconnect()
        self._open.clear()

    def _with(self, name: str, act: Callable[[Any], T]) -> T:
        # An embedded client may be closed to free memory, so it has one user at a time.
        self.claim()
        with self._turn() if self._folder else self._explained():
            if self.is_remote:
                from chromadb.errors import NotFoundError
                from httpx import NetworkError, RemoteProtocolError

                # The collection was dropped, or the server restarted, since its last use.
                with suppress(NotFoundError, NetworkError, RemoteProtocolError):
                    return act(self._opened(name).collection)
                self._open.pop(name, None)
            collection, segment = self._opened(name)
            try:
                return act(collection)
            finally:
                if segment:
                    segment.blank_unused()

    def _opened(self, name: str) -> _Opened:
        if opened := self._open.get(name):
            return opened
        if len(self._open) >= self._max_open:
            self._close_collections()
        collection = self._connect().get_or_create_collection(
            name, configuration={"hnsw": _HNSW}, embedding_function=None
        )
        segment = Segment.of(self._folder, collection.id) if self._folder else None
        opened = self._open[name] = _Opened(collection, segment)
        return opened

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if not self._folder:
            yield
            return
        with self._turn():
            self._folder.mkdir(exist_ok=True)
            self._unfinished.touch()
            try:
                yield
            except BaseException:
                self.wipe("")
                raise
            self._unfinished.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except MemoristError:
            raise
        except Exception as error:
            self._open.clear()
            remedy = "Check that the server is running" if self._url else "Check free disk space"
            place = shown_url(self._url) if self._url else self._folder
            raise StoreError(
                f"The Chroma index at {place} failed: {error}. The ledger is "
                f"intact. {remedy}; `memorist reindex` rebuilds the index."
            ) from error

    def _connect(self) -> Any:
        with self._lock:
            if self._client is None:
                from chromadb.config import Settings

                # The host app's .env is for its own Chroma.
                quiet = Settings(anonymized_telemetry=False, _env_file=None)
                self._mark_changed()
                if self._url:
                    self._client = ServerClient(self._url, quiet, TIMEOUT)
                else:
                    self._client = _embedded(str(self._folder), quiet)
            return self._client


def _embedded(path: str, settings: Any) -> Any:
    from chromadb import PersistentClient
    from chromadb.api.shared_system_client import SharedSystemClient

    # The host app's CHROMA_API_IMPL would otherwise send our vectors to its server.
    settings.chroma_api_impl = "chromadb.api.rust.RustBindingsAPI"
    try:
        return PersistentClient(path, settings=settings)
    except BaseException:
        # Chroma keeps a system that failed to start, and its public reset drops the host's too.
        getattr(SharedSystemClient, "_identifier_to_system", {}).pop(path, None)
        raise
