"""Maximal marginal relevance: a hit that resembles a better one gives way to something new."""

import numpy as np

from memorist.stores.passages import Floats, Ints, Vectors

DIVERSIFIED = 50
"""Only this many of the best are reordered."""


def diversified(order: Ints, scores: Floats, vectors: Vectors, strength: float) -> Ints:
    """`order` holds rows of `scores` and of the unit `vectors`, best first. The first stays."""
    head = order[:DIVERSIFIED]
    if strength <= 0 or len(head) < 3:
        return order
    # Scaled to the range of a cosine, so that a strength means the same under any weights.
    relevance = (scores[head] - scores[head].min()) / (np.ptp(scores[head]) or 1)
    likeness = vectors[head] @ vectors[head].T
    chosen, nearest = [0], likeness[0]
    while len(chosen) < len(head):
        worth = (1 - strength) * relevance - strength * nearest
        worth[chosen] = -np.inf
        chosen.append(int(worth.argmax()))
        nearest = np.maximum(nearest, likeness[chosen[-1]])
    return np.concatenate([head[chosen], order[DIVERSIFIED:]])
