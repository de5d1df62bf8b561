"""Finding the memories that bear on a recommendation: starting notes, then their links."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel

from memorist.domain.arrays import Ints, Vectors
from memorist.domain.policy import Policy
from memorist.domain.results import Hit
from memorist.domain.times import from_micros, now
from memorist.retrieval import views
from memorist.retrieval.filters import LATEST, Filters, SearchScope
from memorist.retrieval.hits import note_hit
from memorist.retrieval.links import walk
from memorist.retrieval.query.follow_ups import interleaved
from memorist.retrieval.query.parse import ParsedQuery, read_question
from memorist.retrieval.ranking.rank import rank, score
from memorist.retrieval.ranking.reranker import trusted_reranker
from memorist.retrieval.search import Search
from memorist.retrieval.superseded import Succession
from memorist.services import Services
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.ledger.activity import Activity
from memorist.stores.view import View
from memorist.text.terms import terms
from memorist.workflows.common.state import Json
from memorist.workflows.recommend.state import RecommendState, hits_of, horizon_in

_ITEMS_IN_A_QUERY, _LEAST_SOURCES, _MOST_LINKED = 20, 5, 15
# A title's year is no period to search in.
_NUMBER = re.compile(r"\d+")

Query = tuple[ParsedQuery, Callable[[str], Vectors]]


def recall(state: RecommendState, services: Services) -> Json:
    """Search the user's memory by the request, and by the items' own words.

    The second search is made with no request, or for a model, which needs more than it names.
    """
    owner, activity = services.owner(state), services.store.activity()
    policy, filters = services.policy(owner), Filters(as_of=horizon_in(state))
    queries = [_request_query(state, services)] if state["request"] else []
    with services.store.read(owner) as view:
        if not queries or "recommender" in services.chats:
            rows = _query_items(state, activity, view.ledger.scope.key)
            queries += [_items_query(rows, activity, services.languages)] if len(rows) else []
        if not SearchScope.of(view, filters).visible.any():
            return {"hits": [], "linked_hits": []}
        depth = max(policy.link_starts, _LEAST_SOURCES)
        found = [
            _best_hits(Search(view, question, filters, policy, depth, embed, services.languages))
            for question, embed in queries
        ]
    notes = interleaved([each for each, _ in found], policy.link_starts)
    sources = interleaved([each for _, each in found], max(depth - len(notes), _LEAST_SOURCES))
    hits = sorted([*notes, *sources], key=lambda hit: -hit.score)
    return {"hits": dumped(hits), "linked_hits": []}


def after_recall(state: RecommendState, services: Services) -> str:
    """Follow links if the search found a note."""
    follows = "link_retrieval" not in services.settings.ablations
    has_notes = any(hit["layer"] == "note" for hit in state["hits"])
    return "follow_links" if follows and has_notes else "rank"


def follow_links(state: RecommendState, services: Services) -> Json:
    """Add the notes that are linked to those found."""
    owner = services.owner(state)
    starts = [hit for hit in hits_of(state["hits"]) if hit.layer == "note"]
    policy = services.policy(owner)
    with services.store.read(owner) as view:
        return {"linked_hits": dumped(_linked_hits(view, starts, horizon_in(state), policy))}


def dumped(models: Sequence[BaseModel]) -> list[Json]:
    """Return the models as JSON, for state."""
    return [model.model_dump(mode="json") for model in models]


def _request_query(state: RecommendState, services: Services) -> Query:
    text, horizon = state["request"], horizon_in(state)
    clock = now() if horizon == LATEST else from_micros(horizon)
    today = clock.astimezone(services.zone(state.get("timezone"))).date()
    vector = services.query_vector(text)
    return read_question(text, today, [], services.languages), lambda _: vector


def _query_items(state: RecommendState, activity: Activity, person: int) -> Ints:
    """Some of the candidates, or with none the items that the user liked last."""
    if state["candidate_ids"] is not None:
        rows = np.sort([activity.catalogue.rows[id] for id in state["candidate_ids"]])
        return rows[:: -(-len(rows) // _ITEMS_IN_A_QUERY)]
    own = np.flatnonzero(activity.person == person)
    liked = own[(activity.time[own] <= horizon_in(state)) & (activity.liking[own] > 0)]
    return activity.item[liked[-_ITEMS_IN_A_QUERY:]]


def _items_query(rows: Ints, activity: Activity, languages: Sequence[str]) -> Query:
    """The items' own words and vectors, so that nothing is embedded."""
    catalogue = activity.catalogue
    words = [word for row in rows for word in (*catalogue.tags[row], catalogue.titles[row])]
    text = _NUMBER.sub("", ", ".join(dict.fromkeys(words)))
    centre = catalogue.vectors[rows].mean(axis=0)
    vector = centre / max(float(np.linalg.norm(centre)), 1e-9)
    blank = read_question("", now().date(), [], languages)
    wording = {"text": text, "terms": list(dict.fromkeys(terms(text, languages)))}
    return blank.model_copy(update=wording), lambda _: vector


def _best_hits(search: Search) -> tuple[list[Hit], list[Hit]]:
    """The best current notes and sources, in the reranker's order. Not the assistant's words."""
    scores = score(search, [views.by_keywords(search), views.by_meaning(search)])
    units, pool = search.cache.units, scores.units
    assistant = units["role"][pool] == search.cache.roles.get("assistant", NONE - 1)
    usable = ~assistant & ~Succession.of(search.reach).outdated(pool)
    reranker, is_note = trusted_reranker(search.view, search.policy), units["is_note"][pool]
    notes, sources = (
        rank(search, scores.among(usable & layer), reranker) if (usable & layer).any() else []
        for layer in (is_note, ~is_note)
    )
    return notes, sources


def _linked_hits(view: View, starts: Sequence[Hit], as_of: int, policy: Policy) -> list[Hit]:
    """The notes within reach of the starts, those of the best starts and shortest paths first."""
    reach = SearchScope.of(view, Filters(as_of=as_of))
    units = [unit for hit in starts if (unit := view.cache.unit_at(hit.id, as_of)) is not None]
    strengths = walk(reach, {u: 1 / place for place, u in enumerate(units, 1)}, policy.link_hops)
    successors = Succession.of(reach).successors
    # A link to an old value leads to the current one.
    current = dict.fromkeys(
        note
        for found in sorted(strengths, key=lambda unit: -strengths[unit])
        for note in successors.get(found, [found])
    )
    new = [note for note in current if note not in units][:_MOST_LINKED]
    return [note_hit(record.note) for record in view.records(new)]
