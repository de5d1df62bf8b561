"""Fitting the signals' weights to questions whose evidence is known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from memorist.domain.arrays import Floats, Mask
from memorist.domain.policy import RANGES, SIGNALS, Policy

K = 10
_FOLDS = 5
# Strongest first. Each is worth about that many questions' evidence for the present weights.
_PULLS = (100.0, 30.0, 10.0, 3.0, 1.0, 0.3)
_SHARPNESSES = np.geomspace(0.05, 20, 27)
_STEPS = 30
_SETTLED = 1e-4
_DEPTHS = ("keyword_depth", "dense_depth", "structured_depth", "note_depth")
# A view must nominate far more than is shown, or the other signals have nothing to choose from.
_LEAST_DEPTH = 8 * K
_FAINT = 0.001
_SHAKE = 0.4
_DIVERSITY_STEP = 0.2


@dataclass(frozen=True)
class Example:
    """One question's candidates by signals. `wanted` counts evidence outside the pool too."""

    values: Floats
    is_evidence: Mask
    wanted: int


class Fit(NamedTuple):
    """`before` and `after` are Recall@10 on the matrices; `after` is cross-validated."""

    weights: Floats
    pull: float
    before: float
    after: float


class _Batch:
    """Examples padded to one shape, with the evidence apart from its rivals."""

    def __init__(self, examples: Sequence[Example]) -> None:
        longest = max(np.count_nonzero(~one.is_evidence) for one in examples)
        self.rivals = np.zeros((len(examples), longest, examples[0].values.shape[1]))
        self.padding = np.full((len(examples), longest), -np.inf)
        for row, one in enumerate(examples):
            rivals = one.values[~one.is_evidence]
            self.rivals[row, : len(rivals)], self.padding[row, : len(rivals)] = rivals, 0
        self.evidence = np.concatenate([one.values[one.is_evidence] for one in examples])
        counts = [np.count_nonzero(one.is_evidence) for one in examples]
        self.question = np.repeat(np.arange(len(examples)), counts)
        self.worth = np.repeat([1 / one.wanted for one in examples], counts)

    def odds(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each piece of evidence's log-odds of a place in the first K, and each rival's share."""
        scores = self.rivals @ weights + self.padding
        top = scores.max(axis=1, keepdims=True)
        shares = np.exp(scores - top)
        totals = shares.sum(axis=1, keepdims=True)
        bar = (top + np.log(totals / K))[:, 0]
        return self.evidence @ weights - bar[self.question], shares / totals

    def loss(self, weights: Floats) -> float:
        return float(self.worth @ np.logaddexp(0, -self.odds(weights)[0]))

    def slopes(self, weights: Floats) -> tuple[Floats, Floats]:
        """The gradient and Hessian of `loss`."""
        odds, shares = self.odds(weights)
        missed = np.exp(-np.logaddexp(0, odds))
        usual = (shares[:, None, :] @ self.rivals)[:, 0]
        leads = self.evidence - usual[self.question]
        at_stake = np.bincount(self.question, self.worth * missed, len(shares))
        flat = self.rivals.reshape(-1, len(weights))
        spread = flat.T @ (flat * (shares * at_stake[:, None]).reshape(-1, 1))
        spread -= usual.T @ (usual * at_stake[:, None])
        curve = leads.T @ (leads * (self.worth * missed * (1 - missed))[:, None])
        return -(self.worth * missed) @ leads, curve + spread


def fit(examples: Sequence[Example], present: Floats) -> Fit | None:
    """Weights pulled towards `present`, as strongly as cross-validation likes best.

    A signal that tells no candidates apart keeps its weight. None if there is too little to go on.
    """
    usable = [one for one in examples if 0 < one.is_evidence.sum() < len(one.is_evidence)]
    if len(usable) < _FOLDS:
        return None
    live = np.any([np.ptp(one.values, axis=0) > 0 for one in usable], axis=0)
    usable = [Example(one.values[:, live], one.is_evidence, one.wanted) for one in usable]
    losses, found = np.zeros((2, len(_PULLS)))
    for fold in range(_FOLDS):
        unseen = usable[fold::_FOLDS]
        seen = [one for number, one in enumerate(usable) if number % _FOLDS != fold]
        path, check = _path(_Batch(seen), present[live]), _Batch(unseen)
        losses += [check.loss(weights) for weights in path[0]]
        found += [recalls(unseen, weights).sum() for weights in path[0]]
    chosen = int(losses.argmin())
    fitted, sharpness = _path(_Batch(usable), present[live])
    weights = present.copy()
    weights[live] = fitted[chosen] / sharpness
    before = recalls(usable, present[live]).sum()
    return Fit(weights, _PULLS[chosen], before / len(examples), found[chosen] / len(examples))


def recalls(examples: Sequence[Example], weights: Floats) -> Floats:
    """Each example's Recall@10, were its candidates ranked by these weights alone."""
    firsts = (np.argsort(-(one.values @ weights), kind="stable")[:K] for one in examples)
    pairs = zip(examples, firsts, strict=True)
    return np.array([one.is_evidence[first].sum() / one.wanted for one, first in pairs])


def _path(batch: _Batch, present: Floats) -> tuple[list[Floats], float]:
    """The fit at each pull, and the factor that turns a policy's scores into log-odds."""
    sharpness = float(min(_SHARPNESSES, key=lambda factor: batch.loss(factor * present)))
    anchor = weights = sharpness * present
    path = []
    for pull in _PULLS:
        weights = _descend(batch, weights, anchor, pull)
        path.append(weights)
    return path, sharpness if present.any() else 1.0


def _descend(batch: _Batch, weights: Floats, anchor: Floats, pull: float) -> Floats:
    """Newton's method, with no weight below zero."""

    def cost(tried: Floats) -> float:
        return batch.loss(tried) + pull / 2 * float(np.square(tried - anchor).sum())

    reached = cost(weights)
    for _ in range(_STEPS):
        gradient, hessian = batch.slopes(weights)
        gradient += pull * (weights - anchor)
        free = (weights > 0) | (gradient < 0)
        step = np.zeros(len(weights))
        curvature = hessian[np.ix_(free, free)] + pull * np.eye(int(free.sum()))
        step[free] = np.linalg.solve(curvature, gradient[free])
        for length in 0.5 ** np.arange(8):
            tried = np.maximum(weights - length * step, 0)
            if (lower := cost(tried)) < reached:
                break
        else:
            break
        weights, gained, reached = tried, reached - lower, lower
        if gained < _SETTLED * reached:
            break
    return weights


class Proposal(NamedTuple):
    changes: dict[str, Any]
    reason: str


def weights_of(policy: Policy) -> Floats:
    return np.array([getattr(policy, name) for name in SIGNALS])


def opened(policy: Policy) -> dict[str, Any]:
    """The changes after which every view nominates and every signal is measured."""
    changes: dict[str, Any] = {name: max(getattr(policy, name), _LEAST_DEPTH) for name in _DEPTHS}
    # Speakers are not looked for in a question while `person` is 0.
    changes |= {"neighbours": policy.neighbours or 1, "person": policy.person or _FAINT}
    return _news(policy, changes | {"fusion": "weighted"})


def refitted(policy: Policy, fit: Fit) -> Proposal:
    # Scaled together if one is out of range: clamping it alone would change the order.
    excess = max(1, *(w / RANGES[name].high for name, w in zip(SIGNALS, fit.weights, strict=True)))
    weights = dict(zip(SIGNALS, (fit.weights / excess).round(3).tolist(), strict=True))
    return Proposal(
        _news(policy, opened(policy) | weights),
        f"Weights fitted to the evidence, with every view on. Cross-validation chose a pull of "
        f"{fit.pull:g}, and expects Recall@{K} to go from {fit.before:.3f} to {fit.after:.3f}.",
    )


def steps(policy: Policy) -> Iterator[Proposal]:
    """One lever at a time: those that no weight can stand for."""
    moves: list[tuple[str, Any]] = [
        *((name, 2 * getattr(policy, name) or _LEAST_DEPTH) for name in _DEPTHS),
        ("neighbours", policy.neighbours + 1),
        ("neighbours", policy.neighbours - 1),
        *(("fusion", mode) for mode in RANGES["fusion"].choices),
        ("diversity", round(policy.diversity + _DIVERSITY_STEP, 3)),
        ("diversity", round(policy.diversity - _DIVERSITY_STEP, 3)),
    ]
    if policy.links:
        moves += [("link_hops", policy.link_hops + step) for step in (1, -1)]
    if policy.recency:
        moves += [("recency_half_life_days", policy.recency_half_life_days * f) for f in (4, 0.25)]
    for name, wanted in moves:
        value = getattr(policy.changed({name: wanted}), name)
        if value != getattr(policy, name):
            yield Proposal({name: value}, f"A step in {name}, from {getattr(policy, name)}.")


def shaken(policy: Policy, seed: int) -> Proposal | None:
    """Each weight in use, scaled at random."""
    weights = weights_of(policy)
    weights *= np.random.default_rng(seed).lognormal(0, _SHAKE, len(weights))
    changes = _news(policy, dict(zip(SIGNALS, weights.round(3).tolist(), strict=True)))
    return Proposal(changes, "A random step in the weights.") if changes else None


def is_clear_gain(scores: list[float], others: list[float]) -> bool:
    """Above its own standard error: of a dozen steps, some gain a little by chance."""
    gains = np.subtract(scores, others)
    return bool(gains.mean() > gains.std() / np.sqrt(max(len(gains) - 1, 1)) + 1e-9)


def _news(policy: Policy, changes: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in changes.items() if value != getattr(policy, name)}
