"""BM25 over passages, phrases, runs of turns and whole conversations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memorist.domain.arrays import Floats, Ints
from memorist.retrieval.filters import SearchScope
from memorist.stores.indexes.keywords import Postings
from memorist.stores.indexes.search_cache import NONE

# A smaller store is scored as if unrelated sources made up the number, so that a word which two
# of its three sources share still counts as a match.
LEAST_SOURCES = 30
_MOST_TERMS = 64


class Bm25(NamedTuple):
    k1: float
    b: float

    def gain(self, counts: NDArray[Any], relative_lengths: NDArray[Any]) -> Floats:
        damping = self.k1 * (1 - self.b + self.b * relative_lengths)
        gains: Floats = counts * (self.k1 + 1) / (counts + damping)
        return gains


_WORDS, _PHRASES = Bm25(0.9, 0.4), Bm25(0.5, 0.3)
_WINDOWS, _CONVERSATIONS = Bm25(0.5, 0.4), Bm25(1.2, 0.75)


def idf(holding: Ints, total: int) -> Floats:
    rarities: Floats = np.log1p((max(total, LEAST_SOURCES) - holding + 0.5) / (holding + 0.5))
    return rarities


class Matches:
    """Where a question's terms occur. Notes are scored by the statistics of the sources."""

    def __init__(self, reach: SearchScope, terms: Sequence[str]) -> None:
        cache, self._reach = reach.cache, reach
        total, mean_length = reach.passage_size
        found, term_count = _visible_postings(reach, terms)
        owners = cache.passages["unit"][found.rows]
        # An entry for each passage of a visible source, under the source's unit.
        self._held = found._replace(rows=owners).among(reach.visible_sources[owners])
        self._rarities = idf(self._held.sizes(term_count), total)
        lengths = cache.passages["length"][found.rows] / mean_length
        gains = self._rarities[found.terms] * _WORDS.gain(found.counts, lengths)
        self.words: Floats = np.zeros(cache.units.size)
        """Each unit's best passage's score."""
        np.maximum.at(self.words, owners, np.bincount(found.rows, gains)[found.rows])
        self.units: Ints = np.flatnonzero(self.words > 0)

    def windows(self, sources: Ints) -> Floats:
        """Each source's score when read with the two turns before it and the one after."""
        reach, term_count = self._reach, len(self._rarities)
        before = reach.beside(sources, "previous")
        turns = np.stack(
            [reach.beside(before, "previous"), before, sources, reach.beside(sources, "next")]
        )
        lengths = np.where(turns == NONE, 0, reach.cache.units["length"][turns]).sum(axis=0)
        passages, mean_length = reach.passage_size
        usual = len(turns) * mean_length * max(passages, 1) / max(reach.source_count, 1)
        # Each turn gets a column of its own. The extra place is NONE's.
        columns, width = np.zeros(reach.cache.units.size + 1, np.int32), turns.size + 1
        columns[turns.ravel()] = np.arange(1, width, dtype=np.int32)
        near = self._held.among(columns[self._held.rows] > 0)
        cells = near.terms * width + columns[near.rows]
        held = np.bincount(cells, near.counts, term_count * width).reshape(term_count, width)
        counts = held.take(columns[turns], axis=1).sum(axis=1)
        gains = self._rarities[:, None] * _WINDOWS.gain(counts, lengths / usual)
        scores: Floats = gains.sum(axis=0)
        return scores

    def conversations(self) -> Floats:
        """The score of each conversation, as `Reach.conversations` numbers them."""
        (numbers, lengths), held = self._reach.conversations, self._held
        if not len(held.rows):
            return np.zeros(len(lengths))
        usual = max(self._reach.horizon.term_count / len(lengths), 1.0)
        cells = held.terms * len(lengths) + numbers[held.rows]
        # They are nearly in order already, which a stable sort makes use of.
        order = cells.argsort(kind="stable")
        cells = cells[order]
        starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
        firsts = order[starts]
        counts = np.add.reduceat(held.counts[order], starts)
        talks = Postings(held.terms[firsts], numbers[held.rows[firsts]], counts)
        rarities = idf(talks.sizes(len(self._rarities)), len(lengths))
        gains = rarities[talks.terms] * _CONVERSATIONS.gain(counts, lengths[talks.rows] / usual)
        return np.bincount(talks.rows, gains, len(lengths)).astype(np.float64, copy=False)


def _visible_postings(reach: SearchScope, terms: Sequence[str]) -> tuple[Postings, int]:
    """Those of the rarest terms that occur at all, if there are many; and how many terms."""
    found, passages = reach.cache.keywords.postings(terms), reach.horizon.passages
    found = found.among(passages["source"][found.rows] | passages["note"][found.rows])
    if len(terms) <= _MOST_TERMS:
        return found, len(terms)
    sizes = found.sizes(len(terms))
    present = np.flatnonzero(sizes)
    rarest = np.sort(present[sizes[present].argsort(kind="stable")[:_MOST_TERMS]])
    found = found.among(np.isin(found.terms, rarest))
    return found._replace(terms=rarest.searchsorted(found.terms)), len(rarest)


def phrase_scores(reach: SearchScope, phrases: Sequence[str], units: Ints) -> Floats:
    """For each of `units`, which ascend."""
    cache, (_, mean_length) = reach.cache, reach.passage_size
    found = cache.facets.postings(phrases)
    if not len(found.rows):
        return np.zeros(len(units))
    holding = found.among(reach.visible_sources[found.rows]).sizes(len(phrases))
    found = found.among(units.take(units.searchsorted(found.rows), mode="clip") == found.rows)
    gains = _PHRASES.gain(found.counts, cache.units["length"][found.rows] / mean_length)
    gains *= idf(holding, reach.source_count)[found.terms]
    return np.bincount(units.searchsorted(found.rows), gains, len(units)).astype(np.float64)
