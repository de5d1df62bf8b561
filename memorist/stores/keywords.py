"""The keyword index: one user's postings, in memory, built from the ledger's passages."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from memorist.stores.passages import TERM, Ints


@lru_cache(maxsize=200_000)
def term_key(term: str) -> int:
    """Terms are stored as 64-bit hashes, which load without parsing."""
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)


class _Segment(NamedTuple):
    terms: Ints
    rows: Ints


class KeywordIndex:
    """Sorted segments that merge as they grow, so one more write stays cheap."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []

    def add(self, rows: Ints, blobs: Sequence[bytes]) -> None:
        """Index each blob of term keys under its row. A row's blobs must be adjacent."""
        counts = [len(blob) // TERM.itemsize for blob in blobs]
        terms, owners = np.frombuffer(b"".join(blobs), TERM), np.repeat(rows, counts)
        while self._segments and len(self._segments[-1].terms) <= 2 * len(terms):
            older = self._segments.pop()
            terms = np.concatenate([older.terms, terms])
            owners = np.concatenate([older.rows, owners])
        order = np.argsort(terms, kind="stable")
        self._segments.append(_Segment(terms[order], owners[order]))

    def occurrences(self, term: str) -> Ints:
        """The rows that hold `term`, in the order added, once for each time they hold it."""
        return self.rows_with(term_key(term))

    def rows_with(self, key: int) -> Ints:
        found = [
            rows[terms.searchsorted(key) : terms.searchsorted(key, "right")]
            for terms, rows in self._segments
        ]
        return np.concatenate(found) if found else np.empty(0, np.int64)

    def any_of(self, wanted: Iterable[str]) -> Ints:
        """The rows that hold any of those terms, with repeats. Quick when few of them occur."""
        keys = np.array([term_key(term) for term in wanted], TERM)
        found = [np.empty(0, np.int64)]
        for terms, rows in self._segments:
            spans = zip(terms.searchsorted(keys), terms.searchsorted(keys, "right"), strict=True)
            found += [rows[start:end] for start, end in spans if start < end]
        return np.concatenate(found)

    def postings(self, term: str) -> tuple[Ints, Ints]:
        """The distinct rows that hold `term`, and how often each does."""
        rows = self.occurrences(term)
        if not len(rows):
            return rows, rows
        edges = np.flatnonzero(np.concatenate([[True], rows[1:] != rows[:-1], [True]]))
        return rows[edges[:-1]], edges[1:] - edges[:-1]
