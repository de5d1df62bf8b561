"""One consistent look at a scope: its ledger rows, its search cache and its vectors."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memorist.domain.arrays import Ints, Mask, Vectors
from memorist.domain.errors import StoreError
from memorist.domain.notes import Note, NoteRecord
from memorist.domain.settings import Settings
from memorist.stores.indexes.chroma import MAX_BATCH, ChromaIndex
from memorist.stores.indexes.link_graph import Edge
from memorist.stores.indexes.passages import VECTOR, read_vectors
from memorist.stores.indexes.search_cache import SearchCache
from memorist.stores.ledger import tables
from memorist.stores.ledger.items import stored_vectors
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.unembedded import is_marked, vector_size

_ALWAYS_CACHED = 8_192
_MOST_BORROWED = 4_096
# Chroma cannot filter cheaply, so it is asked for more and used only when enough would pass.
_LEAST_SHARE_FOR_INDEX = 0.1
# One more result from Chroma costs about as much as comparing this many vectors here.
_COMPARISONS_FOR_A_RESULT = 30


@dataclass
class View:
    ledger: Ledger
    cache: SearchCache
    index: ChromaIndex
    collection: str
    settings: Settings
    # How many vectors the other scopes hold in memory.
    cached_elsewhere: int = 0
    _nominated: tuple[object, Ints] | None = field(default=None, init=False)

    def records(self, units: Iterable[int]) -> list[NoteRecord]:
        """Read those note versions from the ledger."""
        keys = self.cache.units["key"][list(units)].tolist()
        found = self.ledger.notes(keys)
        return [found[key] for key in keys]

    def notes(self, units: Iterable[int], as_of: int) -> list[Note]:
        """Read those note versions, marked if they had been superseded by then."""
        notes = [record.note for record in self.records(units)]
        for note in notes:
            if edge := self.cache.links.successor(note.id, as_of):
                note.superseded, note.superseded_by = True, edge.from_id
        return notes

    def successors(self, as_of: int) -> dict[str, Edge]:
        return self.cache.memoize("successors", as_of, lambda: self.cache.links.successors(as_of))

    def vectors(self, passages: Ints) -> Vectors:
        return self.cache.vectors.at(self._slots(passages))

    def nearest(self, queries: Vectors, allowed: Mask, count: int, depth: int = 0) -> list[Ints]:
        """For each query, up to `count` of the allowed passages, nearest first.

        Searches of the same queries that give the same `depth` share one request to Chroma.
        """
        total = int(np.count_nonzero(allowed))
        if not total:
            return [np.empty(0, np.int64) for _ in queries]
        if needed := self.index_depth(allowed, count):
            depth = max(depth, needed)
            while self.index.is_usable():
                try:
                    shortlist = self._shortlist(queries, allowed, depth)
                except StoreError as error:
                    if not self.index.is_remote:
                        raise
                    # The ledger has every vector, so the results are exact, only slower.
                    self.index.mark_down(error)
                    break
                if len(shortlist) >= min(count, total):
                    return self._ranked(queries, shortlist, count)
                depth *= 2
                if depth * _COMPARISONS_FOR_A_RESULT > total:
                    break
        return self._ranked(queries, np.flatnonzero(allowed), count)

    def index_depth(self, allowed: Mask, count: int) -> int:
        """How many to ask Chroma for, so that `count` are allowed; 0 if it is not to be asked."""
        total = int(np.count_nonzero(allowed))
        share = total / max(len(allowed), 1)
        if total > self.settings.exact_search_limit and share >= _LEAST_SHARE_FOR_INDEX:
            return int(count / share * 1.2)
        return 0

    def fill_index(self, most: int = MAX_BATCH) -> int:
        """Give Chroma the next passages, and return how many it holds.

        Passages enter in order, so a collection's size says exactly which ones it has. None
        enters before an earlier one has been embedded.
        """
        held = self._held()
        end = min(self.cache.embedded.size, held + most)
        for start in range(held, end, MAX_BATCH):
            batch = self.cache.embedded["passage"][start : min(end, start + MAX_BATCH)]
            vectors = self._stored_vectors(batch)
            zeros = np.flatnonzero(~vectors.any(axis=1))
            ready = int(zeros[0]) if len(zeros) and is_marked(self.ledger) else len(batch)
            keys = self.cache.passages["key"][batch[:ready]].tolist()
            if keys and not self.index.add(self.collection, keys, vectors[:ready], after=start):
                # It was emptied meanwhile.
                end = 0
                break
            if ready < len(batch):
                end = start + ready
                break
        self.cache.indexed = end
        return end

    def _held(self) -> int:
        """Count the passages that Chroma holds, erasing the collection if it is out of step.

        A ledger restored from a backup uses keys again, so the last vector is compared.
        """
        held = min(self.index.count(self.collection), self.cache.embedded.size)
        if held:
            last = self.cache.embedded["passage"][held - 1 : held]
            key = int(self.cache.passages["key"][last[0]])
            if not self.index.holds(self.collection, key, self._stored_vectors(last)[0]):
                self.index.erase({self.collection})
                return 0
        return held

    def _shortlist(self, queries: Vectors, allowed: Mask, depth: int) -> Ints:
        """Return the allowed passages that are worth comparing exactly.

        Chroma never gets the passages that borrow a vector, so the newest of those are added.
        """
        asked = (queries.tobytes(), depth)
        if self._nominated is None or self._nominated[0] != asked:
            self._nominated = asked, self._from_index(queries, depth)
        found, borrowing = self._nominated[1], self.cache.borrowing["passage"]
        return np.union1d(found[allowed[found]], borrowing[allowed[borrowing]][-_MOST_BORROWED:])

    def _from_index(self, queries: Vectors, depth: int) -> Ints:
        """Chroma's candidates, plus the newest passages, which it has yet to receive."""
        held, keys = self.cache.indexed, self.cache.passages["key"]
        embedded = self.cache.embedded["passage"]
        if held and self.index.is_remote:
            held = min(held, self.index.count(self.collection))
        if len(embedded) - held >= self.settings.index_batch:
            held = self.fill_index()
        found = self.index.nearest(self.collection, queries, depth) if held else []
        if held and not self.index.is_remote:
            # Another process may have emptied it, even since the search began.
            held = self.cache.indexed = min(held, self.index.count(self.collection))
        indexed = keys.searchsorted([key for near in found for key in near])
        return np.append(indexed[indexed < len(keys)], embedded[held:])

    def _ranked(self, queries: Vectors, passages: Ints, count: int) -> list[Ints]:
        blocks = np.array_split(passages, len(passages) // 8_192 + 1)
        cache = self.cache.vectors
        scores = np.concatenate([cache.cosines(self._slots(block), queries) for block in blocks])
        return [passages[best(scores[:, column], count)] for column in range(len(queries))]

    def _slots(self, passages: Ints) -> Ints:
        total, shared = self.cache.passages.size, self.settings.max_cached_vectors
        # No scope evicts another's, or two large ones would take turns at reading all theirs.
        most = max(shared - self.cached_elsewhere, min(shared, _ALWAYS_CACHED))
        return self.cache.vectors.load(passages, total, most, self._stored_vectors)

    def _stored_vectors(self, passages: Ints) -> Vectors:
        keys = self.cache.passages["key"][passages].tolist()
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
            size = vector_size(connection)
            found |= dict.fromkeys(unknown, bytes(size * VECTOR.itemsize))
        return {row.id: found[row.item_id] for row in rows}


def best(scores: NDArray[Any], count: int) -> Ints:
    """Positions of the highest scores, highest first."""
    if len(scores) <= count:
        return np.argsort(-scores, kind="stable")
    top = np.sort(np.argpartition(-scores, count)[:count])
    return top[np.argsort(-scores[top], kind="stable")]
