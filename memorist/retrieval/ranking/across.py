"""One ranking from those of several memories.

A score says how far a hit stands out in its own memory, so two memories' scores cannot be compared.
Closeness to the query can.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import TypeVar

import numpy as np

from memorist.domain.arrays import Vectors
from memorist.domain.results import Hit
from memorist.retrieval.evidence.relevance import support
from memorist.stores.view import View

T = TypeVar("T")


def closeness(
    view: View, as_of: int, hit: Hit, query: tuple[str, Vectors], languages: Sequence[str]
) -> float:
    """Rate a hit that is in the view against a query's text and vector."""
    passages, _ = view.cache.passages_of(np.array([view.cache.unit_at(hit.id, as_of)], np.int64))
    return support(query[0], hit.text, float((view.vectors(passages) @ query[1]).max()), languages)


def merge_rankings(rankings: Sequence[Sequence[tuple[T, float]]]) -> list[tuple[T, float]]:
    """Merge by closeness. Each ranking keeps its order: an item is as close as any after it."""
    merged: list[tuple[T, float]] = []
    for ranking in rankings:
        levels = list(accumulate((value for _, value in reversed(ranking)), max))
        merged += zip((item for item, _ in ranking), reversed(levels), strict=True)
    return sorted(merged, key=lambda pair: -pair[1])


def rescored(hit: Hit, score: float) -> Hit:
    """Give a hit its score in a merged ranking, with a share that keeps `why` adding up to it."""
    why = hit.why | {"across_memories": score - hit.score}
    return hit.model_copy(update={"score": score, "why": why})
