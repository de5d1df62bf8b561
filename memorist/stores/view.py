"""One consistent look at a scope: its ledger rows, its catalog and its vectors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memorist.domain.notes import Note, NoteRecord
from memorist.domain.settings import Settings
from memorist.stores import tables
from memorist.stores.catalog import Catalog
from memorist.stores.chroma import MAX_BATCH, ChromaIndex
from memorist.stores.database import get_property
from memorist.stores.items import stored_vectors
from memorist.stores.ledger import Ledger
from memorist.stores.link_graph import Edge
from memorist.stores.passages import VECTOR, Ints, Mask, Vectors, read_vectors

_CACHED_VECTORS = 262_144
_MOST_BORROWED = 4_096
# Chroma cannot filter cheaply, so it is asked for more and used only when enough would pass.
_LEAST_SHARE_FOR_INDEX = 0.1


@dataclass
class View:
    ledger: Ledger
    catalog: Catalog
    index: ChromaIndex
    collection: str
    settings: Settings

    def records(self, units: Iterable[int]) -> list[NoteRecord]:
        keys = self.catalog.units["key"][list(units)].tolist()
        found = self.ledger.notes(keys)
        return [found[key] for key in keys]

    def notes(self, units: Iterable[int], as_of: int) -> list[Note]:
        """Those note versions, marked if they had been superseded by then."""
        notes = [record.note for record in self.records(units)]
        for note in notes:
            if edge := self.catalog.links.successor(note.id, as_of):
                note.superseded, note.superseded_by = True, edge.from_id
        return notes

    def successors(self, as_of: int) -> dict[str, Edge]:
        return self.catalog.remembered(
            "successors", as_of, lambda: self.catalog.links.successors(as_of)
        )

    def vectors(self, passages: Ints) -> Vectors:
        return self.catalog.vectors.at(self._slots(passages))

    def nearest(self, queries: Vectors, allowed: Mask, count: int) -> list[Ints]:
        """For each query, up to `count` of the allowed passages, nearest first."""
        total = int(np.count_nonzero(allowed))
        if not total:
            return [np.empty(0, np.int64) for _ in queries]
        share = total / len(allowed)
        if total > self.settings.exact_search_limit and share >= _LEAST_SHARE_FOR_INDEX:
            shortlist = self._shortlist(queries, allowed, int(count / share * 1.2))
            if len(shortlist) >= min(count, total):
                return self._ranked(queries, shortlist, count)
        return self._ranked(queries, np.flatnonzero(allowed), count)

    def fill_index(self, most: int = MAX_BATCH) -> int:
        """Give Chroma the next passages, and return how many it holds.

        Passages enter in order, so a collection's size says exactly which ones it has.
        """
        held = self._held()
        end = min(self.catalog.embedded.size, held + most)
        for start in range(held, end, MAX_BATCH):
            batch = self.catalog.embedded["passage"][start : min(end, start + MAX_BATCH)]
            keys = self.catalog.passages["key"][batch].tolist()
            if not self.index.add(self.collection, keys, self._stored_vectors(batch), after=start):
                # It was emptied meanwhile.
                end = 0
                break
        self.catalog.indexed = end
        return end

    def _held(self) -> int:
        """A ledger restored from a backup uses keys again, so the last vector is compared."""
        held = min(self.index.count(self.collection), self.catalog.embedded.size)
        if held:
            last = self.catalog.embedded["passage"][held - 1 : held]
            key = int(self.catalog.passages["key"][last[0]])
            if not self.index.holds(self.collection, key, self._stored_vectors(last)[0]):
                self.index.erase({self.collection})
                return 0
        return held

    def _shortlist(self, queries: Vectors, allowed: Mask, count: int) -> Ints:
        """Chroma's candidates, plus the newest passages, which it has yet to receive.

        It never gets those that borrow a vector, of which the newest are compared here.
        """
        held, keys = self.catalog.indexed, self.catalog.passages["key"]
        embedded = self.catalog.embedded["passage"]
        if held and self.index.is_remote:
            held = min(held, self.index.count(self.collection))
        if len(embedded) - held >= self.settings.index_batch:
            held = self.fill_index()
        found = self.index.nearest(self.collection, queries, count) if held else []
        indexed = keys.searchsorted([key for near in found for key in near])
        borrowing = self.catalog.borrowing["passage"]
        unindexed = np.append(embedded[held:], borrowing[allowed[borrowing]][-_MOST_BORROWED:])
        shortlist = np.union1d(indexed[indexed < len(keys)], unindexed)
        kept: Ints = shortlist[allowed[shortlist]]
        return kept

    def _ranked(self, queries: Vectors, passages: Ints, count: int) -> list[Ints]:
        blocks = np.array_split(passages, len(passages) // 8_192 + 1)
        cache = self.catalog.vectors
        scores = np.concatenate([cache.cosines(self._slots(block), queries) for block in blocks])
        return [passages[best(scores[:, column], count)] for column in range(len(queries))]

    def _slots(self, passages: Ints) -> Ints:
        total = self.catalog.passages.size
        return self.catalog.vectors.load(passages, total, _CACHED_VECTORS, self._stored_vectors)

    def _stored_vectors(self, passages: Ints) -> Vectors:
        keys = self.catalog.passages["key"][passages].tolist()
        rows = self.ledger.rows_in(tables.passages, "key id vector", "key", keys)
        borrowed = self._item_vectors([row.id for row in rows if not row.vector])
        blobs = {row.key: row.vector or borrowed[row.id] for row in rows}
        return read_vectors([blobs[key] for key in keys])

    def _item_vectors(self, source_ids: list[str]) -> dict[str, bytes]:
        """For each interaction its item's vector, or zeros if the catalogue lacks the item."""
        if not source_ids:
            return {}
        connection = self.ledger.connection
        rows = self.ledger.rows_in(tables.sources, "id item_id", "id", source_ids)
        found = stored_vectors(connection, {row.item_id for row in rows})
        if unknown := {row.item_id for row in rows} - found.keys():
            size = len(get_property(connection, "embedder")["probe"])
            found |= dict.fromkeys(unknown, bytes(size * VECTOR.itemsize))
        return {row.id: found[row.item_id] for row in rows}


def best(scores: NDArray[Any], count: int) -> Ints:
    """Positions of the highest scores, highest first."""
    if len(scores) <= count:
        return np.argsort(-scores, kind="stable")
    top = np.sort(np.argpartition(-scores, count)[:count])
    return top[np.argsort(-scores[top], kind="stable")]
