"""Measures of retrieval and of answers."""

import string
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
import Stemmer

from memorist.domain.results import Hit

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_FILLERS = frozenset({"a", "an", "the", "and"})


class Interval(NamedTuple):
    """A mean, with its 95% confidence interval."""

    mean: float
    low: float
    high: float


def ranked_sources(hits: Iterable[Hit]) -> list[str]:
    """Distinct source ids in hit order. A note spends a place on each source that it cites."""
    return list(dict.fromkeys(source_id for hit in hits for source_id in hit.source_ids))


def recall_at(k: int, ranked: Iterable[str], evidence: Collection[str]) -> float:
    """The share of `evidence` among the first `k` distinct ids."""
    wanted = set(evidence)
    if not wanted:
        raise ValueError("Recall is undefined for a question with no evidence.")
    return len(wanted.intersection(list(dict.fromkeys(ranked))[:k])) / len(wanted)


def jaccard(given: Iterable[str], wanted: Iterable[str]) -> float:
    """The share of all the ids that both sides have; 1 if neither has any."""
    first, second = set(given), set(wanted)
    return len(first & second) / len(first | second) if first or second else 1.0


def token_f1(answer: str, gold: str) -> float:
    """Overlap of Porter stems, ignoring case, punctuation, articles and "and"."""
    given, wanted = _stems(answer), _stems(gold)
    shared = (given & wanted).total()
    return 2 * shared / (given.total() + wanted.total()) if shared else 0.0


def list_f1(answer: str, gold: str) -> float:
    """For comma-separated lists: the mean, over the gold's parts, of each one's best F1."""
    given = answer.split(",")
    return fmean(max(token_f1(part, wanted) for part in given) for wanted in gold.split(","))


def paired_bootstrap(
    scores: Sequence[float], others: Sequence[float], *, resamples: int = 2000, seed: int = 0
) -> Interval:
    """How far `scores` lie above `others`, which are scores on the same questions."""
    if len(scores) != len(others) or not len(scores):
        raise ValueError("A paired bootstrap needs two equally long, non-empty lists of scores.")
    gains = np.subtract(scores, others)
    random = np.random.default_rng(seed)
    means = [random.choice(gains, len(gains)).mean() for _ in range(resamples)]
    low, high = np.percentile(means, [2.5, 97.5])
    return Interval(float(gains.mean()), float(low), float(high))


def _stems(text: str) -> Counter[str]:
    words = text.lower().translate(_NO_PUNCTUATION).split()
    return Counter(Stemmer.Stemmer("porter").stemWords([w for w in words if w not in _FILLERS]))
