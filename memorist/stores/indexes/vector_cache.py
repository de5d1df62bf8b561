"""The vectors of one scope's passages that are held in memory."""

from collections.abc import Callable

import numpy as np

from memorist.domain.arrays import Ints, Vectors
from memorist.stores.indexes.columns import NONE, Columns

# A search reads about a thousand, so one question from the command line stays below this.
_IN_REGULAR_USE = 4_096
_BLOCK = 4_096
# So many rows are copied at a time as fit the processor's cache.
_COMPARED_AT_ONCE = 256


class VectorCache:
    """Holds passages' vectors in memory, reading them on demand at first.

    Once a scope is in regular use, all the rest are read together. Otherwise each new question in a
    large scope would fetch most of its vectors from the ledger.
    """

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.count = 0
        self._passages = Columns(slot=(np.int64, NONE))
        self._rows: Vectors = np.empty((0, 0), np.float32)
        self._read_all = False
        self._zeros: list[int] = []

    def drop_zeros(self, borrowing: Ints) -> None:
        """Let go of the passages that had no vector yet, so that they are read again."""
        if self._zeros:
            self._passages["slot"][np.setdiff1d(self._zeros, borrowing)] = NONE
            self._zeros = []

    def load(self, passages: Ints, total: int, most: int, read: Callable[[Ints], Vectors]) -> Ints:
        """Bring passages' vectors into memory, and return their slots, good until the next call.

        `total` is how many passages the scope has.
        """
        if self.count > most:
            self.clear()
        self._passages.extend(total - self._passages.size)
        slots = self._passages["slot"]
        found: Ints = slots[passages]
        if found.min(initial=0) != NONE:
            return found
        missing = np.unique(passages[found == NONE])
        if self.count >= _IN_REGULAR_USE and total <= most and not self._read_all:
            missing, self._read_all = np.flatnonzero(slots == NONE), True
        room = self.count + len(missing)
        for start in range(0, len(missing), _BLOCK):
            block = missing[start : start + _BLOCK]
            self._keep(block, read(block), room)
        found = slots[passages]
        return found

    def at(self, slots: Ints) -> Vectors:
        return self._rows.take(slots, axis=0)

    def cosines(self, slots: Ints, queries: Vectors) -> Vectors:
        """Compare vectors with queries: a row for each slot and a column for each query."""
        if 2 * len(slots) > self.count:
            cosines: Vectors = (self._rows[: self.count] @ queries.T)[slots]
            return cosines
        starts = range(0, len(slots), _COMPARED_AT_ONCE)
        blocks = (slots[start : start + _COMPARED_AT_ONCE] for start in starts)
        return np.concatenate([self.at(block) @ queries.T for block in blocks])

    def _keep(self, passages: Ints, vectors: Vectors, room: int) -> None:
        start, end = self.count, self.count + len(passages)
        if room > len(self._rows):
            grown = np.empty((room * 3 // 2, vectors.shape[1]), np.float32)
            grown[:start] = self._rows[:start].reshape(start, vectors.shape[1])
            self._rows = grown
        self._rows[start:end], self.count = vectors, end
        self._passages["slot"][passages] = np.arange(start, end)
        self._zeros += passages[~vectors.any(axis=1)].tolist()
