"""The Chroma index: passage keys and vectors only, one collection for each scope."""

import shutil
import sqlite3
import struct
import threading
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from memorist.domain.errors import MemoristError, StoreError
from memorist.stores.passages import Vectors

MAX_BATCH = 2_048
_HNSW = {"space": "cosine", "ef_search": 200, "sync_threshold": 200}
# How hnswlib's header begins: its format, then how many slots are in use and the size of one.
_HEADER = struct.Struct("<i16xQQ")


class ChromaIndex:
    """Embedded in `folder`, or on the server at `url`. Chroma is imported on first use."""

    def __init__(self, folder: Path | None, url: str | None, max_open: int) -> None:
        self._folder, self._url, self._max_open = None if url else folder, url, max_open
        self._client: Any = None
        self._open: dict[str, Any] = {}
        self._lock = threading.RLock()
        if self._folder and self._unfinished.exists():
            # A process died while writing. The files may be torn; the ledger can refill them.
            self.wipe("")

    @property
    def _unfinished(self) -> Path:
        assert self._folder
        return self._folder / "unfinished-write"

    def count(self, name: str) -> int:
        with self._using(name) as collection:
            return int(collection.count())

    def keys(self, name: str) -> set[int]:
        with self._using(name) as collection:
            pages = range(0, collection.count(), MAX_BATCH)
            found = (collection.get(include=[], limit=MAX_BATCH, offset=at) for at in pages)
            return {int(key) for page in found for key in page["ids"]}

    def add(self, name: str, keys: list[int], vectors: Vectors) -> None:
        with self._writing(), self._using(name) as collection:
            collection.upsert(ids=[str(key) for key in keys], embeddings=vectors)

    def nearest(self, name: str, vectors: Vectors, count: int) -> list[list[int]]:
        with self._using(name) as collection:
            found = collection.query(query_embeddings=vectors, n_results=count, include=[])
        return [[int(key) for key in keys] for keys in found["ids"]]

    def names(self, prefix: str) -> set[str]:
        if self._folder and not self._folder.exists():
            return set()
        with self._lock, self._explained():
            found = self._connect().list_collections()
            return {collection.name for collection in found if collection.name.startswith(prefix)}

    def erase(self, names: Collection[str]) -> None:
        """Drop collections and, when embedded, their bytes: Chroma's own delete leaves those."""
        if not names:
            return
        with self._lock, self._writing(), self._explained():
            for name in names:
                self._connect().delete_collection(name)
            self.close()
            if self._folder:
                _scrub(self._folder)

    def blank_unused(self) -> None:
        """Chroma fills a new index's empty slots with this process's freed memory, text and all."""
        if self._folder:
            with self._lock, self._explained():
                for header in self._folder.glob("*/header.bin"):
                    _blank_unused(header)

    def wipe(self, prefix: str) -> None:
        """Start again from nothing, even if the embedded files are unreadable."""
        with self._lock, self._explained():
            if not self._folder:
                self.erase(self.names(prefix))
            elif self._folder.exists():
                self.close()
                shutil.rmtree(self._folder)

    def close(self) -> None:
        with self._lock:
            self._open.clear()
            if self._client is not None and self._folder:
                self._client.close()
            self._client = None

    @contextmanager
    def _using(self, name: str) -> Iterator[Any]:
        # An embedded client may be closed to free memory, so it has one user at a time.
        with self._lock if self._folder else nullcontext(), self._explained():
            with self._lock:
                if name not in self._open:
                    if len(self._open) >= self._max_open:
                        # Chroma cannot close one collection, and each costs megabytes and 4 files.
                        self.close()
                    self._open[name] = self._connect().get_or_create_collection(
                        name, configuration={"hnsw": _HNSW}, embedding_function=None
                    )
                collection = self._open[name]
            yield collection

    @contextmanager
    def _writing(self) -> Iterator[None]:
        if not self._folder:
            yield
            return
        with self._lock, self._explained():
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
            raise StoreError(
                f"The Chroma index at {self._url or self._folder} failed: {error}. The ledger is "
                f"intact. {remedy}; `memorist reindex` rebuilds the index."
            ) from error

    def _connect(self) -> Any:
        if self._client is None:
            import chromadb

            quiet = chromadb.config.Settings(anonymized_telemetry=False)
            if self._url:
                url = urlsplit(self._url)
                secure = url.scheme == "https"
                port = url.port or (443 if secure else 8000)
                self._client = chromadb.HttpClient(url.hostname or "", port, secure, settings=quiet)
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


def _blank_unused(header: Path) -> None:
    start = header.read_bytes()[: _HEADER.size]
    version, used, slot_size = _HEADER.unpack(start.ljust(_HEADER.size, b"\0"))
    if version != 1:
        return
    for name, size in (("data_level0.bin", slot_size), ("length.bin", 4)):
        with header.with_name(name).open("r+b") as file:
            file.seek(used * size)
            if (unused := file.read()).strip(b"\0"):
                file.seek(used * size)
                file.write(bytes(len(unused)))


def _scrub(folder: Path) -> None:
    with closing(sqlite3.connect(folder / "chroma.sqlite3", isolation_level=None)) as database:
        live = {segment for (segment,) in database.execute("SELECT id FROM segments")}
        database.execute("VACUUM")
    for segment in folder.iterdir():
        if segment.is_dir() and segment.name not in live:
            shutil.rmtree(segment)
