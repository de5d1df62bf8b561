"""The reranker applied to a search of memory: which weights hold, and what they add."""

from collections.abc import Sequence

import numpy as np

from memorist.domain.checks import digest
from memorist.domain.policy import RANGES, SIGNALS, Policy
from memorist.retrieval.fusion import COLUMN, Scores
from memorist.retrieval.reranker import Adapter, Check, Choices, Reranker
from memorist.retrieval.search import Search
from memorist.retrieval.succession import Succession
from memorist.stores import learning
from memorist.stores.database import get_property
from memorist.stores.ledger import Ledger
from memorist.stores.passages import Floats
from memorist.stores.view import View

_FORMAT = 1
_APART_FROM_RECALL = {"version", *(name for name, lever in RANGES.items() if not lever.in_recall)}


def restore(ledger: Ledger, policy: Policy) -> tuple[Reranker | None, list[str]]:
    """The user's reranker and the queries that it has learnt from, if it fits today's search."""
    saved = learning.load(ledger)
    if saved is None or saved.basis != _basis(ledger, policy):
        return None, []
    weights, curvature = (array.astype(np.float64) for array in saved.arrays[:2])
    adapters = Adapter(*saved.arrays[2:4]), Adapter(*saved.arrays[4:6])
    checks = tuple(Check(*check) for check in saved.checks)
    reranker = Reranker(weights, curvature, *adapters, saved.arrays[6], checks, saved.updates)
    return reranker, saved.asked


def keep(ledger: Ledger, policy: Policy, reranker: Reranker, asked: Sequence[str]) -> None:
    query, memory = reranker.query_adapter, reranker.memory_adapter
    arrays = [array.astype(np.float32) for array in (reranker.weights, reranker.curvature)]
    arrays += [query.left, query.right, memory.left, memory.right, reranker.bias]
    basis, updates = _basis(ledger, policy), reranker.updates
    learning.save(ledger, learning.Saved(basis, updates, [*reranker.checks], [*asked], arrays))


def trusted_reranker(view: View, policy: Policy) -> Reranker | None:
    """Read once after each write to the scope, which is all that an untrained user pays."""
    reranker = view.catalog.remembered("reranker", policy, lambda: restore(view.ledger, policy)[0])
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


def _basis(ledger: Ledger, policy: Policy) -> str:
    embedder = get_property(ledger.connection, "embedder")
    values = policy.model_dump(mode="json", exclude=_APART_FROM_RECALL)
    return digest(_FORMAT, SIGNALS, embedder, values)
