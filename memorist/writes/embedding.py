"""Embedding the passages that were stored with no vector."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import sqlalchemy as sa

from memorist.domain.checks import Owner
from memorist.domain.errors import EmbedderDownError, StoreError
from memorist.retrieval.index import note_passages, source_passages
from memorist.services import Services
from memorist.stores.ledger import unembedded
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.notes import note_keys

_BATCH = 256
_IDENTITY = ("id", "version", "traits", "terms")


def embed_waiting(services: Services, owner: Owner) -> None:
    """Embed all of the user's passages that wait. Raises `EmbedderDownError` if it still is."""
    after: int | None = 0
    while after is not None:
        after = _embed_batch(services, owner, after)


def embed_some_waiting(services: Services, owner: Owner) -> None:
    """Embed one batch on the way to other work. If that fails it waits on, and `flush` says why."""
    if services.embedder.is_hosted:
        with suppress(EmbedderDownError, StoreError):
            _embed_batch(services, owner, 0)


def _embed_batch(services: Services, owner: Owner, after: int) -> int | None:
    """Return the key to go on after, or None if nothing is left."""
    with services.store.rows(owner) as ledger:
        if not unembedded.is_marked(ledger):
            return None
    # First, since a store's first embedder rewrites the zeros.
    services.bind_embedder()
    with services.store.rows(owner) as ledger:
        rows, read_at = unembedded.oldest(ledger, _BATCH, after), ledger.scope
        texts = _texts(ledger, rows, services.languages)
    vectors = dict(zip(texts, services.vectors(list(texts.values())), strict=True))
    last = rows[:_BATCH][-1].key if rows else after
    with services.store.write(owner, create=False) as ledger:
        if (ledger.scope.key, ledger.scope.epoch) != (read_at.key, read_at.epoch):
            # They may have been edited or forgotten meanwhile.
            return after
        unembedded.set_vectors(ledger, vectors)
        if unembedded.oldest(ledger, 1, last):
            return last
        unembedded.unmark(ledger)
        return None


def _texts(ledger: Ledger, rows: Sequence[sa.Row[Any]], languages: Sequence[str]) -> dict[int, str]:
    """Work out each passage's text, which is not stored, by its key."""
    ids = {row.id for row in rows}
    sources = ledger.sources(ids)
    made = [p for source in sources.values() for p in source_passages(source, languages)]
    if note_ids := ids - sources.keys():
        notes = (record.note for record in ledger.notes(note_keys(ledger)).values())
        made += [p for note in notes if note.id in note_ids for p in note_passages(note, languages)]
    texts: dict[tuple[Any, ...], list[str]] = {}
    for passage in made:
        stored = passage.row(None)
        texts.setdefault(tuple(stored[name] for name in _IDENTITY), []).append(passage.text)
    # A note's further passages look alike, and are told apart by their order.
    alike = ((row.key, texts.get(tuple(getattr(row, n) for n in _IDENTITY))) for row in rows)
    return {key: left.pop(0) for key, left in alike if left}
