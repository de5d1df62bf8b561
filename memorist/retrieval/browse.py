"""Finding memories by where they stand, not by rank. Nothing outside the scope is returned."""

import numpy as np

from memorist.domain.results import Hit
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.hits import note_hit, source_hit
from memorist.retrieval.links import linked
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.link_graph import SUPERSEDES
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.view import View

_TURNS_EACH_WAY = 3


def surroundings(scope: SearchScope, unit: int, what: str) -> list[int]:
    """Return a memory's "turns", "session", "day", "links" or "history", the nearest first.

    A note stands for its sources in the first three, and a source for its notes in the others.
    """
    is_note = scope.cache.units["is_note"][unit]
    if what in ("links", "history"):
        notes = [unit] if is_note else Succession.of(scope).notes_citing(unit)
        follow = linked if what == "links" else _values
        others = [other for note in notes for other in follow(scope, note)]
        found = [*notes, *others, *(source for note in others for source in scope.cited(note))]
    else:
        sources = scope.cited(unit) if is_note else [unit]
        found = [near for source in sources for near in _beside(scope, source, what)]
    return [unit for unit in dict.fromkeys(found) if scope.eligible[unit]]


def having_all(scope: SearchScope, terms: list[str]) -> list[int]:
    """Return the sources that have every term, oldest first."""
    cache, found = scope.cache, np.flatnonzero(scope.sources)
    for term in terms:
        found = np.intersect1d(found, cache.passages["unit"][cache.keywords.any_of([term])])
    in_order: list[int] = found[np.argsort(cache.units["time"][found], kind="stable")].tolist()
    return in_order


def hits_at(view: View, scope: SearchScope, units: list[int]) -> list[Hit]:
    """Read those units as hits with no score."""
    ids, is_note, outdated = view.cache.ids, view.cache.units["is_note"], Succession.of(scope)
    sources = view.ledger.sources(ids[unit] for unit in units if not is_note[unit])
    notes = iter(view.records(unit for unit in units if is_note[unit]))
    return [
        note_hit(next(notes).note, superseded=unit in outdated.replaced)
        if is_note[unit]
        else source_hit(sources[ids[unit]], superseded=unit in outdated.replaced)
        for unit in units
    ]


def _beside(scope: SearchScope, source: int, what: str) -> list[int]:
    units = scope.cache.units
    in_session = what == "session" and units["session"][source] != NONE
    column = units["day" if what == "day" else "session" if in_session else "conversation"]
    members = np.flatnonzero(scope.visible_sources & (column == column[source]))
    if column[source] == NONE or source not in members:
        return [source]
    in_order: list[int] = members[np.argsort(units["time"][members], kind="stable")].tolist()
    own, reach = in_order.index(source), _TURNS_EACH_WAY if what == "turns" else len(in_order)
    rows = range(max(own - reach, 0), min(own + reach + 1, len(in_order)))
    return [in_order[row] for row in sorted(rows, key=lambda row: abs(row - own))]


def _values(scope: SearchScope, note: int) -> list[int]:
    """Return the notes that this one replaced or was replaced by, however many steps away."""
    cache, as_of, chain = scope.cache, scope.filters.as_of, [note]
    for known in chain:
        for id in cache.aliases(cache.ids[known], as_of):
            edges = [edge for edge in cache.links.around(id, as_of) if edge.relation == SUPERSEDES]
            others = {cache.resolve(edge.other(id), as_of) for edge in edges}
            chain += sorted(unit for unit in others if unit is not None and unit not in chain)
    return chain[1:]
