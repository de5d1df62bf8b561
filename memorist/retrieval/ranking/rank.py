"""From the views' candidates to hits."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from memorist.domain.arrays import Floats, Ints, Vectors
from memorist.domain.policy import SIGNALS
from memorist.domain.results import Hit
from memorist.domain.sources import STATED_FACT, joint_metadata
from memorist.retrieval.hits import note_hit, source_hit
from memorist.retrieval.pool import gather, union
from memorist.retrieval.ranking.events import event_lifts, events_around
from memorist.retrieval.ranking.fusion import COLUMN, Candidates, Scores, shares
from memorist.retrieval.ranking.note_boost import boost_from_notes
from memorist.retrieval.ranking.reranker import Reranker, learnt_shares
from memorist.retrieval.ranking.signals import match_of, measure
from memorist.retrieval.ranking.stored_questions import echo_drops
from memorist.retrieval.ranking.taught import Taught, taught_shares
from memorist.retrieval.search import Search
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.search_cache import NONE

_SHARES = (*SIGNALS, "reranker", "feedback")
DIVERSIFIED = 50
"""Only this many of the best are reordered."""


def candidates_of(search: Search, nominated: Sequence[Ints]) -> Candidates:
    """The matrix of the pool. At least one view must have nominated something."""
    succession = Succession.of(search.reach)
    candidates = _measured(search, gather(search, nominated, succession), succession)
    if events := events_around(search, candidates.units, _matched(search, candidates)):
        pool = union(candidates.units, *events.values())
        if len(pool) > len(candidates.units):
            candidates = _measured(search, pool, succession)
        candidates["event"][:] = event_lifts(search, events, pool, _matched(search, candidates))
    totals = shares(candidates.values, search.policy).sum(axis=1)
    candidates["echo"][:] = -echo_drops(search, candidates.units, totals)
    return candidates


def _matched(search: Search, candidates: Candidates) -> Floats:
    """Scores apart from the kind asked for: an email may be the way to the photos."""
    parts = shares(candidates.values, search.policy)
    totals: Floats = parts.sum(axis=1) - parts[:, COLUMN["kind"]]
    return totals


def _measured(search: Search, pool: Ints, succession: Succession) -> Candidates:
    signals = measure(search, pool)
    candidates = Candidates(pool, np.zeros((len(pool), len(SIGNALS))))
    for name, values in signals.items():
        candidates[name][:] = values
    if search.cache.outlines:
        boost_from_notes(search, candidates, match_of(signals))
    for row in np.flatnonzero(succession.outdated(pool)):
        candidates["superseded"][row] = -1.0 * search.is_outdated(int(pool[row]))
    return candidates


def score(search: Search, nominated: Sequence[Ints]) -> Scores:
    """Every share but that of links."""
    if not any(map(len, nominated)):
        return Scores(np.empty(0, np.int64), *np.empty((2, 0, len(SIGNALS))))
    candidates = candidates_of(search, nominated)
    parts = shares(candidates.values, search.policy)
    _lift_successors(search, candidates, parts)
    return Scores(candidates.units, parts, candidates.values)


def rank(
    search: Search, scores: Scores, reranker: Reranker | None = None, taught: Taught | None = None
) -> list[Hit]:
    units, pool, parts = search.cache.units, scores.units, scores.parts
    is_taught = taught is not None and any(taught.values())
    if (reranker or is_taught) and len(pool):
        learnt = learnt_shares(search, scores, reranker) if reranker else np.zeros(len(pool))
        parts = np.column_stack([parts, learnt])
        if taught and is_taught:
            parts = np.column_stack([parts, taught_shares(search, pool, parts.sum(axis=1), taught)])
    totals = parts.sum(axis=1)
    is_stated = ~units["is_note"][pool] & (
        units["kind"][pool] == search.cache.kinds.get(STATED_FACT, NONE)
    )
    # Among equals: what was said, then notes, then the stated facts behind them; newest first.
    precedence = units["is_note"][pool] + 2 * is_stated
    order = np.lexsort((-units["time"][pool], precedence, -totals.round(5)))
    order = order[search.reach.eligible[pool[order]]]
    if search.policy.diversity and len(head := order[:DIVERSIFIED]):
        vectors, places = search.closest_vectors(pool[head]), np.arange(len(order))
        order = order[diversified(places, totals[head], vectors, search.policy.diversity)]
    return list(islice(_without_echoes(_hits(search, pool, parts, order)), search.k))


def _lift_successors(search: Search, candidates: Candidates, parts: Floats) -> None:
    """Whatever finds an old value finds the current one, and ranks it higher.

    Unless the question names the old value's time: "Where did I work in January?"
    """
    if not (search.policy.superseded and candidates["superseded"].any()):
        return
    successors, column = Succession.of(search.reach).successors, COLUMN["superseded"]
    pooled = set(candidates.units.tolist())
    for old in np.flatnonzero(candidates["superseded"]):
        unit = int(candidates.units[old])
        # A message may have matched for another of its facts, so its old note speaks for it.
        if not search.cache.units["is_note"][unit] and unit not in search.cache.overruling:
            continue
        unpenalised = parts[old].sum() - parts[old, column] - parts[old, COLUMN["repeats"]]
        current = [successor for successor in successors[unit] if successor in pooled]
        for new in candidates.rows(current):
            if not candidates["period"][old] == 1 > candidates["period"][new]:
                parts[new, column] += max(unpenalised - parts[new].sum(), 0)


def _hits(search: Search, pool: Ints, parts: Floats, order: Ints) -> Iterator[Hit]:
    """Read from the ledger `k` at a time."""
    cache, view = search.cache, search.view
    for start in range(0, len(order), search.k):
        rows = order[start : start + search.k]
        units = pool[rows]
        is_note = cache.units["is_note"][units]
        cited = (id for unit in units[is_note].tolist() for id in cache.outlines[unit].source_ids)
        sources = view.ledger.sources({*search.ids(units[~is_note]), *cited})
        notes = iter(view.records(units[is_note].tolist()) if is_note.any() else ())
        for unit, values in zip(units.tolist(), parts[rows].tolist(), strict=True):
            why = {name: share for name, share in zip(_SHARES, values, strict=False) if share}
            id, total, outdated = cache.ids[unit], sum(why.values()), search.is_outdated(unit)
            if unit in cache.outlines:
                hit = note_hit(next(notes).note, score=total, why=why, superseded=outdated)
                hit.metadata = joint_metadata(sources[id] for id in hit.source_ids if id in sources)
                yield hit
            else:
                yield source_hit(sources[id], score=total, why=why, superseded=outdated)


def _without_echoes(hits: Iterator[Hit]) -> Iterator[Hit]:
    """A stated fact is left out after the note that repeats it word for word."""
    shown: set[tuple[str, str]] = set()
    for hit in hits:
        if hit.layer == "note":
            shown.update((id, hit.text.strip()) for id in hit.source_ids)
        elif hit.kind == STATED_FACT and (hit.id, hit.text.strip()) in shown:
            continue
        yield hit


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
