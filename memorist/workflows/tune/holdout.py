"""What keeps tuning honest: questions that it never sees, and a test of a win on them."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from memorist.domain.tuning import TuningQuestion
from memorist.workflows.tune.metrics import paired_bootstrap

# With fewer, the held-out half is too small for a bootstrap's interval to mean much.
LEAST_QUESTIONS = 20


class Comparison(NamedTuple):
    """The mean gain on the same questions, with its 95% interval."""

    gain: float
    low: float
    high: float
    wins: bool


def split(
    questions: Sequence[TuningQuestion], seed: int = 0
) -> tuple[list[TuningQuestion], list[TuningQuestion]]:
    """Halves to tune on and to hold out, whatever the order given.

    A question that is asked twice stays on one side, or the held-out half would have been seen.
    """
    keys = [_shuffle_key(question, seed) for question in questions]
    distinct = sorted(set(keys))
    to_tune = set(distinct[: len(distinct) // 2])
    keyed = sorted(zip(keys, questions, strict=True), key=lambda pair: pair[0])
    return [q for key, q in keyed if key in to_tune], [q for key, q in keyed if key not in to_tune]


def wins(candidate_scores: Sequence[float], incumbent_scores: Sequence[float]) -> Comparison:
    """A candidate wins only if the whole interval of its gain lies above zero."""
    gain, low, high = paired_bootstrap(candidate_scores, incumbent_scores)
    enough = len(candidate_scores) >= LEAST_QUESTIONS // 2
    return Comparison(gain, low, high, enough and low > 0)


def _shuffle_key(question: TuningQuestion, seed: int) -> bytes:
    wording = " ".join(question.question.casefold().split())
    return hashlib.sha256(f"{seed} {wording}".encode(errors="replace")).digest()
