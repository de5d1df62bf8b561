"""A learnt residual on the fused score, after RMM (Tan et al., 2025). See docs/learning.md.

It knows nothing of what it ranks: any rows with a score, signals and a vector will do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from memorist.domain.arrays import Floats, Vectors
from memorist.domain.checks import digest
from memorist.domain.policy import RANGES, SIGNALS, Policy
from memorist.retrieval.ranking.fusion import COLUMN, Scores
from memorist.retrieval.search import Search
from memorist.retrieval.superseded import Succession
from memorist.stores.ledger import learning, policies
from memorist.stores.ledger.database import get_property
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.view import View

# Brings a change of cosine to the size of the fused score.
_SCALE = 20.0
_TEMPERATURE = 1.0
_DRAWS = 64
_ADAPTER_RATE = 0.0375
# How firmly the policy's weights hold against the first feedback.
_PRIOR = 50.0
# Old feedback fades, so that learning never comes to a stop.
_RETAINED = 0.998
_RANK, _SPARE_RANK = 32, 16
_GUARD_WINDOW = 100
# A loss counts once it is this many standard errors.
_CLEAR_LOSS = 1.5
# Random feedback is foreseen 0 on average. A new reranker starts with some credit.
_LEAST_FORESIGHT, _CREDIT = 0.17, 2.0
_TOP, _LEAST_RIGHT = 5, 0.25
_FORMAT = 1
_APART_FROM_RECALL = {"version", *(name for name, lever in RANGES.items() if not lever.in_recall)}
# Release 0.1.0's signals, in the order of its rerankers' weights, and its defaults that differ.
_RELEASED_SIGNALS = (
    *("words", "meaning", "phrase", "window", "answers", "session_words", "session_best"),
    *("like_best", "person", "people", "role", "entity", "period", "place", "kind", "event"),
    *("when", "opens", "asks", "echo", "substance", "long", "recency", "note", "links"),
    *("importance", "reinforcement", "breadth", "superseded", "repeats"),
)
_RELEASED_DEFAULTS = {"window": 0.35, "session_best": 0.05, "substance": 0.3}


class Check(NamedTuple):
    """How it did on one piece of feedback before learning from it."""

    margin: float
    foresight: float
    was_right: float = 1.0
    """1 if the untrained order already had something useful among its best five."""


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
    """`weights` are added to the policy's. `checks` are the guard's recent record."""

    weights: Floats
    curvature: Floats
    query_adapter: Adapter
    memory_adapter: Adapter
    # Added to every adapted query: what this user finds useful, whatever the question.
    bias: Vectors
    checks: tuple[Check, ...] = ()
    updates: int = 0

    @classmethod
    def untrained(cls, signals: int, dimensions: int) -> Self:
        none = np.zeros((0, dimensions), np.float32)
        identity, bias = Adapter(none, none), np.zeros(dimensions, np.float32)
        return cls(np.zeros(signals), np.zeros((signals, signals)), identity, identity, bias)

    @property
    def is_trusted(self) -> bool:
        """The guard: it has not lost to the untrained order, and the feedback is not noise."""
        margins, foresight, was_right = np.reshape(self.checks, (-1, 3)).T
        # People mostly report misses, on which any change wins and no harm to the rest shows.
        if was_right.sum() < _LEAST_RIGHT * len(was_right):
            return False
        loses = margins.sum() < -_CLEAR_LOSS * np.linalg.norm(margins)
        return not loses and bool(foresight.sum() + _CREDIT >= _LEAST_FORESIGHT * len(foresight))

    def residuals(self, choices: Choices) -> Floats:
        """What it adds to each score: the weights' share, and q'·m' less q·m."""
        query = self.query_adapter(choices.query) + self.bias
        shift = self.memory_adapter.transposed(query) - choices.query
        added: Floats = choices.signals @ self.weights + _SCALE * (choices.vectors @ shift)
        return added

    def tested(self, choices: Choices, rewards: Floats) -> Self:
        """With the guard's record of feedback that it has yet to learn from."""
        trained = choices.scores + self.residuals(choices)
        margin = _merit(trained, rewards) - _merit(choices.scores, rewards)
        was_right = (rewards[np.argsort(-choices.scores)[:_TOP]] > 0).any()
        check = Check(margin, _foresight(trained, rewards), float(was_right))
        return replace(self, checks=(*self.checks, check)[-_GUARD_WINDOW:])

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
        # The adapters' gradients to first order, so that neither can feed the other's growth.
        towards = (_ADAPTER_RATE * pull @ choices.vectors).astype(np.float32)
        return replace(
            self,
            weights=self.weights + step,
            curvature=curvature,
            query_adapter=self.query_adapter.plus(towards, choices.query),
            memory_adapter=self.memory_adapter.plus(choices.query, towards),
            bias=_RETAINED * self.bias + towards,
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


def _foresight(scores: Floats, rewards: Floats) -> float:
    """From -1 to 1: whether the best few rows have the useful ahead of the useless.

    People judge what they are shown, so the order in use wins on merit even if they toss coins.
    """
    top = rewards[np.argsort(-scores, kind="stable")[:_TOP]]
    useful = np.flatnonzero(top > 0)
    useless = np.flatnonzero(top < 0 if (rewards < 0).any() else top == 0)
    if len(useful) and len(useless):
        return float(np.sign(useless - useful[:, None]).mean())
    # With nothing called useful there is no telling, so the record stays as it stands.
    return 0.0 if (rewards > 0).any() else _LEAST_FORESIGHT


def restore(ledger: Ledger, policy: Policy) -> tuple[Reranker | None, list[str]]:
    """The user's reranker and the queries that it has learnt from, if it fits today's search."""
    saved = learning.load(ledger)
    if saved is None:
        return None, []
    weights, curvature = (array.astype(np.float64) for array in saved.arrays[:2])
    if saved.basis != _basis(ledger, SIGNALS, policy.model_dump(mode="json")):
        if saved.basis != _basis(ledger, _RELEASED_SIGNALS, _as_released(ledger, policy)):
            return None, []
        kept = [_RELEASED_SIGNALS.index(name) for name in SIGNALS]
        weights, curvature = weights[kept], curvature[np.ix_(kept, kept)]
    adapters = Adapter(*saved.arrays[2:4]), Adapter(*saved.arrays[4:6])
    checks = tuple(Check(*check) for check in saved.checks)
    reranker = Reranker(weights, curvature, *adapters, saved.arrays[6], checks, saved.updates)
    return reranker, saved.asked


def keep(ledger: Ledger, policy: Policy, reranker: Reranker, asked: Sequence[str]) -> None:
    learning.save(ledger, to_saved(ledger, policy, reranker, asked))


def to_saved(
    ledger: Ledger, policy: Policy, reranker: Reranker, asked: Sequence[str]
) -> learning.Saved:
    """Return a reranker as the ledger keeps it."""
    query, memory = reranker.query_adapter, reranker.memory_adapter
    arrays = [array.astype(np.float32) for array in (reranker.weights, reranker.curvature)]
    arrays += [query.left, query.right, memory.left, memory.right, reranker.bias]
    basis, updates = _basis(ledger, SIGNALS, policy.model_dump(mode="json")), reranker.updates
    return learning.Saved(basis, updates, [*reranker.checks], [*asked], arrays)


def has_sizes(saved: learning.Saved, dimensions: int) -> bool:
    """Return whether its arrays are for today's signals, and for vectors of that size."""
    shapes, signals = [array.shape for array in saved.arrays], len(SIGNALS)
    adapters = [(*shape[:1], dimensions) for shape in shapes[2:6:2] for _side in range(2)]
    return len(adapters) == 4 and shapes == [
        (signals,),
        (signals, signals),
        *adapters,
        (dimensions,),
    ]


def trusted_reranker(view: View, policy: Policy) -> Reranker | None:
    """Read once after each write to the scope, which is all that an untrained user pays."""
    reranker = view.cache.memoize("reranker", policy, lambda: restore(view.ledger, policy)[0])
    return reranker if reranker and reranker.is_trusted else None


def choices_of(search: Search, scores: Scores) -> Choices:
    vectors, signals = search.closest_vectors(scores.units), scores.signals.copy()
    # Links are followed after fusion, so their share is their only value.
    signals[:, COLUMN["links"]] = scores.parts[:, COLUMN["links"]]
    return Choices(search.vector, scores.parts.sum(axis=1), signals, vectors)


def learnt_shares(search: Search, scores: Scores, reranker: Reranker) -> Floats:
    """What it adds to each score. No feedback lifts an old value over the one that replaced it."""
    choices = choices_of(search, scores)
    shares = reranker.residuals(choices)
    # Only differences matter, and this keeps the share small beside the others in `why`.
    shares -= np.median(shares)
    rows = {unit: row for row, unit in enumerate(scores.units.tolist())}
    successors = Succession.of(search.reach).successors
    for unit in filter(successors.__contains__, rows):
        for new in (rows[successor] for successor in successors[unit] if successor in rows):
            if choices.scores[new] >= choices.scores[rows[unit]]:
                shares[rows[unit]] = min(shares[rows[unit]], shares[new])
    return shares


def _basis(ledger: Ledger, signals: Sequence[str], fields: Mapping[str, Any]) -> str:
    """Name what a reranker is learnt on: the signals, the embedder and the policy's `fields`."""
    embedder = get_property(ledger.connection, "embedder")
    values = {name: value for name, value in fields.items() if name not in _APART_FROM_RECALL}
    return digest(_FORMAT, signals, embedder, values)


def _as_released(ledger: Ledger, policy: Policy) -> dict[str, Any]:
    """Return the fields that release 0.1.0 had for this user, given today's `policy` setting."""
    stored, fields = policies.tuned_as_stored(ledger), policy.model_dump(mode="json")
    without_setting = Policy(**policies.known_fields(stored)).model_dump(mode="json")
    return fields | {
        name: value
        for name, value in (_RELEASED_DEFAULTS | stored).items()
        if fields.get(name) == without_setting.get(name)
    }
