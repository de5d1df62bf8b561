"""BM25 over passages, phrases, runs of turns and whole conversations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memorist.retrieval.filters import Reach
from memorist.stores.catalog import NONE
from memorist.stores.passages import Floats, Ints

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


class _Term(NamedTuple):
    """A term's rarity, and the visible sources that hold it: one entry for each passage."""

    idf: float
    sources: Ints
    counts: Ints


def idf(holding: int, total: int) -> float:
    return float(np.log1p((max(total, LEAST_SOURCES) - holding + 0.5) / (holding + 0.5)))


class Matches:
    """Where a question's terms occur. Notes are scored by the statistics of the sources."""

    def __init__(self, reach: Reach, terms: Sequence[str]) -> None:
        catalog, self._reach = reach.catalog, reach
        owner, length = catalog.passages["unit"], catalog.passages["length"]
        total, mean_length = reach.passage_size
        postings = []
        for passages, counts in map(catalog.keywords.postings, terms):
            if (seen := reach.visible[owner[passages]]).any():
                postings.append((passages[seen], counts[seen]))
        scores = np.zeros(catalog.passages.size)
        self._terms: list[_Term] = []
        for passages, counts in sorted(postings, key=lambda found: len(found[0]))[:_MOST_TERMS]:
            units = owner[passages]
            in_source = reach.visible_sources[units]
            rarity = idf(int(np.count_nonzero(in_source)), total)
            scores[passages] += rarity * _WORDS.gain(counts, length[passages] / mean_length)
            self._terms.append(_Term(rarity, units[in_source], counts[in_source]))
        matched = np.flatnonzero(scores > 0)
        self.words: Floats = np.zeros(catalog.units.size)
        """Each unit's best passage's score."""
        np.maximum.at(self.words, owner[matched], scores[matched])
        self.units: Ints = np.flatnonzero(self.words > 0)

    def windows(self, sources: Ints) -> Floats:
        """Each source's score when read with the two turns before it and the one after."""
        reach = self._reach
        before = reach.beside(sources, "previous")
        turns = np.stack(
            [reach.beside(before, "previous"), before, sources, reach.beside(sources, "next")]
        )
        lengths = np.where(turns == NONE, 0, reach.catalog.units["length"][turns]).sum(axis=0)
        passages, mean_length = reach.passage_size
        usual = len(turns) * mean_length * max(passages, 1) / max(reach.source_count, 1)
        scores = np.zeros(len(sources))
        # The extra place is NONE's, and stays zero.
        held = np.zeros(reach.catalog.units.size + 1, np.int64)
        for term in self._terms:
            np.add.at(held, term.sources, term.counts)
            scores += term.idf * _WINDOWS.gain(held[turns].sum(axis=0), lengths / usual)
            held[term.sources] = 0
        return scores

    def conversations(self) -> Floats:
        """The score of each conversation, as `Reach.conversations` numbers them."""
        numbers, lengths = self._reach.conversations
        usual = max(lengths.sum() / max(len(lengths), 1), 1.0)
        scores = np.zeros(len(lengths))
        for term in self._terms:
            counts = np.bincount(numbers[term.sources], term.counts)
            holding = np.flatnonzero(counts > 0)
            gains = _CONVERSATIONS.gain(counts[holding], lengths[holding] / usual)
            scores[holding] += idf(len(holding), len(lengths)) * gains
        return scores


def phrase_scores(reach: Reach, phrases: Sequence[str], units: Ints) -> Floats:
    catalog, (_, mean_length) = reach.catalog, reach.passage_size
    scores = np.zeros(catalog.units.size)
    for holders, counts in map(catalog.facets.postings, phrases):
        if len(holders):
            rarity = idf(int(np.count_nonzero(reach.visible_sources[holders])), reach.source_count)
            lengths = catalog.units["length"][holders] / mean_length
            scores[holders] += rarity * _PHRASES.gain(counts, lengths)
    return scores[units]
