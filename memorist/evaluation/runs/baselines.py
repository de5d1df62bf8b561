"""Textbook retrievers, run on the same texts and questions as Memorist."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from memorist.stores.embedder import Embedder
from memorist.text.terms import terms

_K1, _B = 1.5, 0.75
_RRF_OFFSET = 60


class Baselines:
    """BM25, cosine similarity and their reciprocal-rank fusion, over texts given by id.

    With no embedder there is BM25 alone. Its terms for Chinese are pairs of characters.
    """

    def __init__(
        self, texts: Mapping[str, str], embedder: Embedder | None, languages: Sequence[str]
    ) -> None:
        self._ids, self._embedder, self._languages = list(texts), embedder, tuple(languages)
        self._vectors = embedder.documents(list(texts.values())) if embedder else np.empty(0)
        counts = [Counter(terms(text, self._languages)) for text in texts.values()]
        lengths = np.array([count.total() for count in counts])
        self._damping = _K1 * (1 - _B + _B * lengths / (lengths.mean() or 1))
        self._postings: dict[str, dict[int, int]] = defaultdict(dict)
        for row, count in enumerate(counts):
            for term, times in count.items():
                self._postings[term][row] = times

    def rank(self, query: str, depth: int) -> dict[str, list[str]]:
        """Each baseline's best ids."""
        orders = {"BM25": self._by_keywords(query)}
        if self._embedder:
            similarities = self._vectors @ self._embedder.query(query)
            orders["dense"] = np.argsort(-similarities, kind="stable").tolist()
            orders["RRF"] = _fused(*orders.values())
        return {name: [self._ids[row] for row in rows[:depth]] for name, rows in orders.items()}

    def _by_keywords(self, query: str) -> list[int]:
        scores: dict[int, float] = defaultdict(float)
        for term in dict.fromkeys(terms(query, self._languages)):
            holders = self._postings.get(term, {})
            rarity = math.log(1 + (len(self._ids) - len(holders) + 0.5) / (len(holders) + 0.5))
            for row, times in holders.items():
                scores[row] += rarity * times * (_K1 + 1) / (times + self._damping[row])
        return _best_first(scores)


def _fused(*orders: list[int]) -> list[int]:
    scores: dict[int, float] = defaultdict(float)
    for order in orders:
        for rank, row in enumerate(order, 1):
            scores[row] += 1 / (_RRF_OFFSET + rank)
    return _best_first(scores)


def _best_first(scores: Mapping[int, float]) -> list[int]:
    return sorted(scores, key=lambda row: (-scores[row], row))
