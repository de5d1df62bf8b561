"""The `links` signal: the best notes lift those that they are linked to."""

import numpy as np

from memorist.retrieval.links import linked, walk
from memorist.retrieval.ranking.fusion import COLUMN, Scores
from memorist.retrieval.search import Search
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.search_cache import NONE

# The score at this rank is what a search finds anyway. Only a lead over it is passed along.
_ORDINARY_RANK = 20


def starting_notes(search: Search, scores: Scores) -> dict[int, float]:
    """Of the best notes and those behind the best sources, the linked ones, with their lead."""
    policy, cache, reach = search.policy, search.cache, search.reach
    if not (policy.links and policy.link_hops and cache.links.has_paths):
        return {}
    totals = scores.parts.sum(axis=1) - scores.parts[:, COLUMN["repeats"]]
    leads = dict(
        zip(scores.units.tolist(), (totals - _ordinary(search, scores)).tolist(), strict=True)
    )
    succession, topic = Succession.of(reach), cache.kinds.get("topic", NONE)
    starts: dict[int, float] = {}
    for unit, lead in leads.items():
        if lead <= 0 or not reach.passing[unit]:
            continue
        if cache.units["is_note"][unit]:
            starts[unit] = lead
            continue
        # A note in the pool speaks for itself: its message may have matched for another fact.
        for note in succession.notes_citing(unit):
            if note not in leads and reach.passing[note] and cache.units["kind"][note] != topic:
                starts[note] = max(lead, starts.get(note, 0))
    best = sorted(starts, key=lambda note: -starts[note])[: policy.link_starts]
    return {note: starts[note] for note in best} if any(linked(reach, n) for n in best) else {}


def follow(search: Search, scores: Scores) -> Scores:
    """Raise each linked note to what its path brings it, unless its source is there already."""
    reach, ordinary = search.reach, _ordinary(search, scores)
    successors = Succession.of(reach).successors
    own = dict(zip(scores.units.tolist(), scores.parts.sum(axis=1).tolist(), strict=True))
    lifts: dict[int, float] = {}
    for found, lead in walk(reach, starting_notes(search, scores), search.policy.link_hops).items():
        # A link to an old value leads to the current one.
        for note in successors.get(found, [found]):
            sources = [source for source in reach.cited(note) if reach.eligible[source]]
            sources.sort(key=lambda source: -own.get(source, 0))
            forms = [note, *sources] if reach.eligible[note] else sources
            forms = [unit for unit in forms if unit not in successors]
            if forms and all(own.get(unit, 0) < ordinary + lead for unit in forms):
                lift = ordinary + lead - own.get(forms[0], 0)
                lifts[forms[0]] = max(lift, lifts.get(forms[0], 0))
    widened = scores.including(list(lifts))
    rows = widened.units.searchsorted(list(lifts))
    widened.parts[rows, COLUMN["links"]] = search.policy.links * np.array(list(lifts.values()))
    return widened


def _ordinary(search: Search, scores: Scores) -> float:
    totals = np.sort(scores.parts.sum(axis=1)[search.reach.eligible[scores.units]])
    return float(totals[-_ORDINARY_RANK:][:1].max(initial=0))
