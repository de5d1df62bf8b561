"""Keeping stored vectors and terms in step with the embedder and the languages."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
import sqlalchemy as sa

from memorist.domain.cells import is_row
from memorist.domain.errors import EmbedderError, StoreError
from memorist.domain.settings import Settings
from memorist.retrieval.index import INDEX_FORMAT, item_text, note_passages, source_passages
from memorist.retrieval.profile.statements import sentence_passages
from memorist.stores.embedder import Embedder, same_probe
from memorist.stores.indexes.passages import Passage, embedded_texts
from memorist.stores.ledger import items, unembedded
from memorist.stores.ledger.database import (
    batched,
    delete_property,
    get_property,
    set_property,
    settle_property,
)
from memorist.stores.ledger.ledger import Ledger, owners
from memorist.stores.ledger.notes import note_keys
from memorist.stores.ledger.overview import count_indexed_rows
from memorist.stores.ledger.sources import source_keys, sources_by_key
from memorist.stores.opening import is_shared, open_store, release_store
from memorist.stores.store import Store, lock_all, mark_rewritten

Progress = Callable[[int, int], None]

_BATCH = 256
_FORMAT_WITHOUT_SENTENCES = 3
_UPGRADED_FORMATS = (_FORMAT_WITHOUT_SENTENCES, 4)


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
        if built_with == identity and unembedded.marked_scopes(connection):
            for ledger in filter(unembedded.is_marked, lock_all(connection, owners(connection))):
                unembedded.resize(ledger, len(identity["probe"]))
                mark_rewritten(ledger)
    _refuse_other(built_with, embedder)


def settle_languages(store: Store, embedder: Embedder, settings: Settings) -> tuple[str, ...]:
    """The store's own languages, unless others are asked for: then it is indexed again."""
    languages, is_indexed = _languages(store, settings)
    if not is_indexed:
        _refuse_other_languages(store, languages)
        if not _upgrade(store, embedder, languages):
            reindex(store, embedder, languages)
    return languages


def _upgrade(store: Store, embedder: Embedder, languages: Sequence[str]) -> bool:
    """Add the sentences and rows' cells that an older index lacks. False if it lacks more."""
    with store.database.write() as connection:
        stored = get_property(connection, "indexing")
        if stored["languages"] != list(languages) or stored["format"] not in _UPGRADED_FORMATS:
            # Another process may have upgraded it meanwhile.
            return bool(stored == _indexing(languages))
        lacks_sentences = stored["format"] == _FORMAT_WITHOUT_SENTENCES
        for ledger in lock_all(connection, owners(connection)):
            has_rows = False
            for keys in batched(list(source_keys(ledger).values()), _BATCH):
                by_key, passages = sources_by_key(ledger, keys), []
                rows = [source.id for source in by_key.values() if is_row(source)]
                for source in map(by_key.__getitem__, keys):
                    if is_row(source):
                        passages += source_passages(source, languages)
                    elif lacks_sentences:
                        passages += sentence_passages(source)
                ledger.delete_passages(rows)
                ledger.add_passages(passages, embedder.documents(embedded_texts(passages)))
                has_rows = has_rows or bool(rows)
            if has_rows:
                mark_rewritten(ledger)
        set_property(connection, "indexing", _indexing(languages))
    return True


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
    embedder = Embedder(settings.embedder if model is None else model, settings)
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
        total = count_indexed_rows(connection)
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
            delete_property(connection, "embedder")
    store.wipe_index()
    for owner in store.owners():
        store.fill_index(owner)
    return total


def _redo_users(
    connection: sa.Connection, embedder: Embedder, languages: Sequence[str]
) -> Iterator[int]:
    """Yields the size of each batch that is done."""
    for ledger in lock_all(connection, owners(connection)):
        ledger.delete_all_passages()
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
    for keys in batched(list(source_keys(ledger).values()), _BATCH):
        sources = sources_by_key(ledger, keys)
        yield len(keys), [p for key in keys for p in source_passages(sources[key], languages)]
    for keys in batched(note_keys(ledger), _BATCH):
        records = ledger.notes(keys)
        yield len(keys), [p for key in keys for p in note_passages(records[key].note, languages)]


def _indexing(languages: Sequence[str]) -> dict[str, Any]:
    return {"format": INDEX_FORMAT, "languages": list(languages)}


def _identity(embedder: Embedder) -> dict[str, Any]:
    probe = np.round(embedder.probe().astype(float), 5).tolist()
    prefixes = {"prefixes": list(embedder.prefixes)} if any(embedder.prefixes) else {}
    return {"name": embedder.name, "probe": probe, **prefixes}


def _refuse_other(built_with: dict[str, Any], embedder: Embedder) -> None:
    embedder.use_prefixes(built_with.get("prefixes", ("", "")))
    if embedder.is_named and embedder.name == built_with["name"]:
        return
    stored, probe = np.array(built_with["probe"]), embedder.probe()
    if not same_probe(stored, probe):
        raise EmbedderError(
            f"This store was built with the embedder {built_with['name']} ({len(stored)} "
            f"dimensions), and {embedder.name} ({len(probe)} dimensions) gives other vectors. Open "
            "it with the first, or re-embed it: `memorist reindex --embedder NAME`, or "
            "`Memory.reindex(path, embedder=...)`."
        )
