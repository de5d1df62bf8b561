"""Keeping stored vectors and terms in step with the embedder and the languages."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
import sqlalchemy as sa

from memorist.domain.errors import EmbedderError, StoreError
from memorist.domain.notes import NoteRecord
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.retrieval.index import INDEX_FORMAT, item_text, note_passages, source_passages
from memorist.stores.embedder import Embedder
from memorist.stores.indexes.passages import Passage, embedded_texts
from memorist.stores.ledger import items, tables
from memorist.stores.ledger.database import batched, get_property, set_property, settle_property
from memorist.stores.ledger.ledger import Ledger, owners
from memorist.stores.opening import is_shared, open_store, release_store
from memorist.stores.store import Store, lock_all, mark_rewritten

Progress = Callable[[int, int], None]

_SAME_EMBEDDER = 0.995
_BATCH = 256


def check_embedder(store: Store, embedder: Embedder) -> bool:
    """Refuse another embedder than the store's. False if the store has none yet."""
    with store.database.read() as connection:
        built_with = get_property(connection, "embedder")
    if built_with is not None:
        _refuse_other(built_with, embedder)
    return built_with is not None


def claim_embedder(store: Store, embedder: Embedder) -> None:
    identity = _identity(embedder)
    with store.database.write() as connection:
        built_with = settle_property(connection, "embedder", identity)
    _refuse_other(built_with, embedder)


def settle_languages(store: Store, embedder: Embedder, settings: Settings) -> tuple[str, ...]:
    """The store's own languages, unless others are asked for: then it is indexed again."""
    languages, is_indexed = _languages(store, settings)
    if not is_indexed:
        _refuse_other_languages(store, languages)
        reindex(store, embedder, languages)
    return languages


def _languages(store: Store, settings: Settings) -> tuple[tuple[str, ...], bool]:
    """The languages to use, and whether the store is indexed for them."""
    with store.database.read() as connection:
        stored = get_property(connection, "indexing")
    if stored is None:
        # A new store, which other processes may be opening, and writing to, as well.
        with store.database.write() as connection:
            stored = settle_property(connection, "indexing", _indexing(settings.languages))
    asked = "languages" in settings.model_fields_set
    languages = settings.languages if asked else tuple(stored["languages"])
    return languages, stored == _indexing(languages)


def reindex_store(settings: Settings, model: object, progress: Progress | None) -> int:
    """Reindex a store that may not open, as after a change of embedder."""
    embedder = Embedder(settings.embedder if model is None else model)
    store = open_store(settings)
    try:
        languages, is_indexed = _languages(store, settings)
        if not is_indexed:
            _refuse_other_languages(store, languages)
        if _is_open_elsewhere(store):
            _refuse_change(store, embedder)
        return reindex(store, embedder, languages, progress)
    finally:
        release_store(store)


def _is_open_elsewhere(store: Store) -> bool:
    return is_shared(store) or store.database.has_other_users()


def _refuse_other_languages(store: Store, languages: Sequence[str]) -> None:
    """An open `Memory` would go on stemming its queries by the old rules."""
    with store.database.read() as connection:
        stored = get_property(connection, "indexing")
    if stored["languages"] != list(languages) and _is_open_elsewhere(store):
        raise StoreError(
            f"This store is open with the languages {', '.join(stored['languages'])}. Give the "
            "same ones, or close every Memory on it first."
        )


def _refuse_change(store: Store, embedder: Embedder) -> None:
    """An open `Memory` would go on adding the old embedder's vectors."""
    try:
        check_embedder(store, embedder)
    except EmbedderError as error:
        raise StoreError(
            f"Close every Memory on this store before re-embedding it with {embedder.name}."
        ) from error


def reindex(
    store: Store, embedder: Embedder, languages: Sequence[str], progress: Progress | None = None
) -> int:
    """Index everything again, in one transaction. Returns how many sources, notes and items."""
    with store.database.write() as connection:
        indexed = (tables.sources, tables.notes, tables.items)
        total = sum(_count(connection, table) for table in indexed)
        steps = chain(
            _redo_users(connection, embedder, languages), _redo_items(connection, embedder)
        )
        for done in accumulate(steps):
            if progress:
                progress(done, total)
        set_property(connection, "indexing", _indexing(languages))
        if total:
            set_property(connection, "embedder", _identity(embedder))
        else:
            connection.execute(
                sa.delete(tables.properties).where(tables.properties.c.name == "embedder")
            )
    store.wipe_index()
    for owner in store.owners():
        store.fill_index(owner)
    return total


def _redo_users(
    connection: sa.Connection, embedder: Embedder, languages: Sequence[str]
) -> Iterator[int]:
    """Yields the size of each batch that is done."""
    for ledger in lock_all(connection, owners(connection)):
        ledger.delete(tables.passages, "scope", [ledger.scope.key])
        for count, passages in _passages(ledger, languages):
            ledger.add_passages(passages, embedder.documents(embedded_texts(passages)))
            yield count
        mark_rewritten(ledger)


def _redo_items(connection: sa.Connection, embedder: Embedder) -> Iterator[int]:
    revision = items.lock_catalogue(connection)
    for ids in batched(items.item_ids(connection), _BATCH):
        stored = items.stored_items(connection, ids)
        vectors = embedder.documents([item_text(stored[id][0]) for id in ids])
        items.set_vectors(connection, revision, ids, vectors)
        yield len(ids)


def _passages(ledger: Ledger, languages: Sequence[str]) -> Iterator[tuple[int, list[Passage]]]:
    def of_source(body: str) -> list[Passage]:
        return source_passages(Source.model_validate_json(body), languages)

    def of_note(body: str) -> list[Passage]:
        return note_passages(NoteRecord.model_validate_json(body).note, languages)

    for table, cut in ((tables.sources, of_source), (tables.notes, of_note)):
        for keys in batched([row.key for row in ledger.rows(table, "key")], _BATCH):
            rows = sorted(ledger.rows_in(table, "key body", "key", keys))
            yield len(rows), [passage for row in rows for passage in cut(row.body)]


def _count(connection: sa.Connection, table: sa.Table) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(table)) or 0


def _indexing(languages: Sequence[str]) -> dict[str, Any]:
    return {"format": INDEX_FORMAT, "languages": list(languages)}


def _identity(embedder: Embedder) -> dict[str, Any]:
    return {"name": embedder.name, "probe": np.round(embedder.probe().astype(float), 5).tolist()}


def _refuse_other(built_with: dict[str, Any], embedder: Embedder) -> None:
    if embedder.is_named and embedder.name == built_with["name"]:
        return
    stored, probe = np.array(built_with["probe"]), embedder.probe()
    if len(stored) != len(probe) or stored @ probe < _SAME_EMBEDDER:
        raise EmbedderError(
            f"This store was built with the embedder {built_with['name']} ({len(stored)} "
            f"dimensions), and {embedder.name} ({len(probe)} dimensions) gives other vectors. Open "
            "it with the first, or re-embed it: `memorist reindex --embedder NAME`, or "
            "`Memory.reindex(path, embedder=...)`."
        )
