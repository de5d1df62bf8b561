"""The keyword index: one user's postings, in memory, built from the ledger's passages."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Ints, Mask
from memorist.stores.indexes.passages import TERM


@lru_cache(maxsize=200_000)
def term_key(term: str) -> int:
    """Hash a term to the 64-bit key under which it is stored, and which loads without parsing."""
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), signed=True)


_NOTHING: Ints = np.empty(0, np.int64)


class _Segment(NamedTuple):
    terms: Ints
    rows: Ints


class Postings(NamedTuple):
    """An entry for each term and row that holds it. `terms` ascend, and number those asked for."""

    terms: Ints
    rows: Ints
    counts: Ints

    def among(self, entries: Mask) -> "Postings":
        if entries.all():
            return self
        kept = np.flatnonzero(entries)
        return Postings(self.terms[kept], self.rows[kept], self.counts[kept])

    def sizes(self, term_count: int) -> Ints:
        """How many entries each term has."""
        bounds = self.terms.searchsorted(np.arange(term_count + 1))
        return bounds[1:] - bounds[:-1]


class KeywordIndex:
    """An inverted index, in sorted segments that merge as they grow, so one write stays cheap."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []

    def add(self, rows: Ints, blobs: Sequence[bytes]) -> None:
        """Index each blob of term keys under its row. A row's blobs must be adjacent."""
        counts = [len(blob) // TERM.itemsize for blob in blobs]
        terms, owners = np.frombuffer(b"".join(blobs), TERM), np.repeat(rows, counts)
        if not len(terms):
            return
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
        return np.concatenate([_NOTHING, *(rows for _, rows in self._runs(wanted))])

    def postings(self, wanted: Sequence[str]) -> Postings:
        runs = sorted(self._runs(wanted), key=lambda run: run[0])
        if not runs:
            return Postings(_NOTHING, _NOTHING, _NOTHING)
        terms = np.repeat([term for term, _ in runs], [len(rows) for _, rows in runs])
        rows = np.concatenate([rows for _, rows in runs])
        opens = np.ones(len(rows) + 1, np.bool_)
        opens[1:-1] = (rows[1:] != rows[:-1]) | (terms[1:] != terms[:-1])
        edges = np.flatnonzero(opens)
        return Postings(terms[edges[:-1]], rows[edges[:-1]], edges[1:] - edges[:-1])

    def _runs(self, wanted: Iterable[str]) -> Iterator[tuple[int, Ints]]:
        """For each segment in turn, the number of each term that occurs there, and its rows."""
        keys = np.array([term_key(term) for term in wanted], TERM)
        for terms, rows in self._segments if len(keys) else ():
            starts, ends = terms.searchsorted(keys), terms.searchsorted(keys, "right")
            for term in (starts < ends).nonzero()[0].tolist():
                yield term, rows[starts[term] : ends[term]]
