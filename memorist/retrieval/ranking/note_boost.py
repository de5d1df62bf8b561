"""Notes as extra keys to their sources, and as hits in their own right."""

import numpy as np

from memorist.domain.arrays import Floats, Ints
from memorist.domain.sources import STATED_FACT
from memorist.retrieval.ranking.fusion import COLUMN, Candidates, shares
from memorist.retrieval.search import Search
from memorist.stores.indexes.search_cache import NONE

# A summary of more turns than this says less about any one of them.
_NARROW = 2


def boost_from_notes(search: Search, candidates: Candidates, match: Floats) -> None:
    """Raise the score of each source that a better-matching note cites, by the difference.

    A topic summary divides that boost among its messages. The note itself takes the signals of
    its best source, with its own match in place of the boost.
    """
    cache, units = search.cache, candidates.units
    notes, sources = _citations(search, candidates)
    kind = cache.units["kind"][units]
    is_topic = kind[notes] == cache.kinds.get("topic", NONE)
    is_stated = kind[sources] == cache.kinds.get(STATED_FACT, NONE)
    breadth = np.where(is_topic, np.maximum(np.bincount(notes)[notes] / _NARROW, 1), 1)
    boosts = np.maximum(match[notes] - np.maximum(match[sources], 0), 0) / np.sqrt(breadth)

    rows = candidates.values[sources]
    rows[:, COLUMN["note"]] = boosts + np.minimum(match[notes] - match[sources], 0)
    rows[:, COLUMN["breadth"]] = -np.log(breadth)
    rows[:, COLUMN["repeats"]] = -1.0 * (search.reach.eligible[units[sources]] & ~is_stated)
    for name in ("period", "person", "entity", "place"):
        rows[:, COLUMN[name]] = np.maximum(rows[:, COLUMN[name]], candidates[name][notes])
    if len(notes):
        best_last = np.lexsort((shares(rows, search.policy).sum(axis=1), notes))
        anchors = best_last[np.append(np.diff(notes[best_last]) != 0, True)]
        candidates.values[notes[anchors]] = rows[anchors]

    # A stated fact is better shown as its note, so it gets no boost.
    np.maximum.at(candidates["note"], sources, boosts * ~is_stated)
    for name, usual in (("importance", 0.5), ("reinforcement", 0.0)):
        own = cache.units[name][units[notes]] - usual
        candidates[name][notes] = own
        np.maximum.at(candidates[name], sources, own)


def _citations(search: Search, candidates: Candidates) -> tuple[Ints, Ints]:
    """The rows of each note and source in the pool such that the one cites the other."""
    notes, sources = search.cache.citations_among(candidates.units)
    return candidates.rows(notes), candidates.rows(sources)
