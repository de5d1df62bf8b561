"""The pool: the views' candidates and what they lead to. Only the pool is ranked."""

from collections.abc import Sequence

import numpy as np

from memorist.domain.arrays import Ints
from memorist.domain.sources import STATED_FACT
from memorist.retrieval.search import Search
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.search_cache import NONE

# Only this many of each view's best bring their neighbouring turns along.
_WITH_NEIGHBOURS = 40
_MOST_CITED = 40


def gather(search: Search, nominated: Sequence[Ints], succession: Succession) -> Ints:
    """Visible units, ascending. Those that the filters bar are there to inform the others."""
    reach, units = search.reach, search.cache.units
    found = list(nominated)
    leading = np.concatenate([view[:_WITH_NEIGHBOURS] for view in nominated])
    for side in ("previous", "next"):
        turns = leading
        for _ in range(search.policy.neighbours):
            turns = reach.beside(turns, side)
            found.append(turns[turns != NONE])
    pool = union(*found)
    if not (search.policy.note_depth and search.cache.outlines):
        return pool
    stated = pool[units["kind"][pool] == search.cache.kinds.get(STATED_FACT, NONE)]
    outdated = pool[succession.outdated(pool)].tolist()
    related = [
        *(
            note
            for source in [*stated.tolist(), *outdated]
            for note in succession.notes_citing(source)
        ),
        *(new for old in outdated for new in succession.successors[old]),
    ]
    pool = union(pool, np.array(related, np.int64))
    notes = pool[units["is_note"][pool]].tolist()
    cited = [source for note in notes for source in reach.cited(note)[-_MOST_CITED:]]
    return union(pool, np.array(cited, np.int64))


def union(*groups: Ints) -> Ints:
    """Ascending. For a few hundred units, sorting is several times quicker than `np.unique`."""
    units = np.concatenate(groups)
    units.sort()
    is_first = np.ones(len(units), np.bool_)
    is_first[1:] = units[1:] != units[:-1]
    return units[is_first]
