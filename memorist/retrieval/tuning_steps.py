"""The changes that the numeric search tries. All follow from the policy in hand, none from ours."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from memorist.domain.policy import RANGES, SIGNALS, Policy
from memorist.retrieval.tuning_fit import Fit, K
from memorist.stores.passages import Floats

_DEPTHS = ("keyword_depth", "dense_depth", "structured_depth", "note_depth")
# A view must nominate far more than is shown, or the other signals have nothing to choose from.
_LEAST_DEPTH = 8 * K
_FAINT = 0.001
_SHAKE = 0.4
_DIVERSITY_STEP = 0.2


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
