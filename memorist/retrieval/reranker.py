"""A learnt residual on the fused score, after RMM (Tan et al., 2025). See docs/learning.md.

It knows nothing of what it ranks: any rows with a score, signals and a vector will do.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from memorist.stores.passages import Floats, Vectors

# Brings a change of cosine to the size of the fused score.
_SCALE = 20.0
_TEMPERATURE = 1.0
_DRAWS = 64
_ADAPTER_RATE = 3.0 / (2 * _SCALE)
# How firmly the policy's weights hold against the first feedback.
_PRIOR = 10.0
# Old feedback fades, so that learning never comes to a stop.
_RETAINED = 0.998
_RANK, _SPARE_RANK = 32, 16
_GUARD_WINDOW = 50


@dataclass(frozen=True)
class Choices:
    """One query's candidates, a row each. `scores` are the untrained ones."""

    query: Vectors
    scores: Floats
    signals: Floats
    vectors: Vectors


@dataclass(frozen=True)
class Adapter:
    """x + Wx, where W is `left.T @ right`: a few rows in place of a square matrix."""

    left: Vectors
    right: Vectors

    def __call__(self, vector: Vectors) -> Vectors:
        adapted: Vectors = vector + (self.right @ vector) @ self.left
        return adapted

    @property
    def transposed(self) -> "Adapter":
        return Adapter(self.right, self.left)

    def plus(self, left: Floats | Vectors, right: Floats | Vectors) -> "Adapter":
        """With an outer product added. When the spare rows run out, the weakest directions go."""
        lefts = np.vstack([self.left * _RETAINED, left], dtype=np.float32)
        rights = np.vstack([self.right, right], dtype=np.float32)
        if len(lefts) <= _RANK + _SPARE_RANK:
            return Adapter(lefts, rights)
        (left_basis, a), (right_basis, b) = np.linalg.qr(lefts.T), np.linalg.qr(rights.T)
        u, strengths, v = np.linalg.svd(a @ b.T, full_matrices=False)
        return Adapter((u * strengths).T[:_RANK] @ left_basis.T, v[:_RANK] @ right_basis.T)


@dataclass(frozen=True)
class Reranker:
    """`weights` are added to the policy's. `margins` are its recent leads over no training."""

    weights: Floats
    curvature: Floats
    query_adapter: Adapter
    memory_adapter: Adapter
    margins: tuple[float, ...] = ()
    updates: int = 0

    @classmethod
    def untrained(cls, signals: int, dimensions: int) -> Self:
        none = np.zeros((0, dimensions), np.float32)
        identity = Adapter(none, none)
        return cls(np.zeros(signals), np.zeros((signals, signals)), identity, identity)

    @property
    def is_trusted(self) -> bool:
        """The guard: it has not lost to the untrained order on recent feedback."""
        return sum(self.margins) >= 0

    def residuals(self, choices: Choices) -> Floats:
        """What it adds to each score: the weights' share, and q'·m' less q·m."""
        shift = self.memory_adapter.transposed(self.query_adapter(choices.query)) - choices.query
        added: Floats = choices.signals @ self.weights + _SCALE * (choices.vectors @ shift)
        return added

    def tested(self, choices: Choices, rewards: Floats) -> Self:
        """With the guard's record of feedback that it has yet to learn from."""
        trained = choices.scores + self.residuals(choices)
        margin = _merit(trained, rewards) - _merit(choices.scores, rewards)
        return replace(self, margins=(*self.margins, margin)[-_GUARD_WINDOW:])

    def taught(self, choices: Choices, rewards: Floats, random: np.random.Generator) -> Self:
        """One step of REINFORCE. A reward is 1 if useful, -1 if useless and 0 if unknown."""
        logits = (choices.scores + self.residuals(choices)) / _TEMPERATURE
        chances = np.exp(logits - logits.max())
        chances /= chances.sum()
        pull = _policy_gradient(logits, chances, rewards, random)
        # A natural gradient, since signals differ in scale and move together.
        centred = (choices.signals - chances @ choices.signals) / _TEMPERATURE
        curvature = _RETAINED * self.curvature + (centred.T * chances) @ centred
        step = np.linalg.solve(curvature + _PRIOR * np.eye(len(curvature)), pull @ centred)
        towards = (_ADAPTER_RATE * pull @ choices.vectors).astype(np.float32)
        return replace(
            self,
            weights=self.weights + step,
            curvature=curvature,
            query_adapter=self.query_adapter.plus(self.memory_adapter(towards), choices.query),
            memory_adapter=self.memory_adapter.plus(self.query_adapter(choices.query), towards),
            updates=self.updates + 1,
        )


def _policy_gradient(
    logits: Floats, chances: Floats, rewards: Floats, random: np.random.Generator
) -> Floats:
    """(R - b) ∇ log P by each logit, over picks made with Gumbel noise; b is their mean reward."""
    picks = (logits + random.gumbel(size=(_DRAWS, len(logits)))).argmax(axis=1)
    advantages = rewards[picks] - rewards[picks].mean()
    credit = np.bincount(picks, advantages, len(logits)) / _DRAWS
    # What was useful counts as picked, however far down it stood.
    if (useful := rewards > 0).any():
        credit = credit + useful / useful.sum()
    gradient: Floats = credit - credit.sum() * chances
    return gradient


def _merit(scores: Floats, rewards: Floats) -> float:
    """The mean discounted gain of the useful rows, or with none, minus that of the useless.

    The useless are mostly what was shown, so any other order at all would win on them.
    """
    judged = rewards > 0 if (rewards > 0).any() else rewards < 0
    ahead = (scores > scores[judged, None]).sum(axis=1)
    return float(np.mean(rewards[judged] / np.log2(ahead + 2)))
