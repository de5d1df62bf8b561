"""The recall graph's nodes.

Each opens the store for itself, so a paused run keeps nobody waiting and sees every write.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import numpy as np
from langgraph.runtime import get_runtime
from langgraph.types import Command

from memorist.domain.arrays import Ints, Vectors
from memorist.domain.checks import read_count, read_text
from memorist.domain.errors import EmbedderDownError
from memorist.domain.results import Hit
from memorist.domain.times import from_micros, now
from memorist.retrieval import views
from memorist.retrieval.filters import LATEST, Filters, SearchScope, read_filters
from memorist.retrieval.hits import texts_of
from memorist.retrieval.query import parse
from memorist.retrieval.query.types import policy_for
from memorist.retrieval.ranking.across import closeness, merge_rankings, rescored
from memorist.retrieval.ranking.fusion import Scores
from memorist.retrieval.ranking.link_boost import follow, starting_notes
from memorist.retrieval.ranking.rank import rank, score
from memorist.retrieval.ranking.reranker import trusted_reranker
from memorist.retrieval.ranking.taught import JudgedQueries, Taught, current_units
from memorist.retrieval.search import Search
from memorist.services import Services
from memorist.stores.ledger.unembedded import vector_size
from memorist.stores.view import best
from memorist.workflows.common.state import Json
from memorist.workflows.recall.memories import memories_of
from memorist.workflows.recall.state import (
    DEFAULT_K,
    Candidate,
    Nomination,
    RecallContext,
    RecallState,
)
from memorist.writes.embedding import embed_some_waiting

_SHOWN_CHARS = 200
_log = logging.getLogger(__name__)


def read_question(state: RecallState, services: Services) -> Json:
    """Check the input, and parse the query into terms, names and periods."""
    settings, owner = services.settings, services.owner(state)
    text = read_text(state.get("query"), "query", settings, "max_query_bytes").strip()
    k = read_count(DEFAULT_K if state.get("k") is None else state["k"], "k")
    settings.enforce("max_k", k, "k")
    filters = _filters(state, services)
    clock = now() if filters.as_of == LATEST else from_micros(filters.as_of)
    today = clock.astimezone(services.zone(state.get("timezone"))).date()
    policy = policy_for(services.policy(owner), text, services.languages)
    with services.store.read(owner) as view:
        scope = SearchScope.of(view, filters)
        speakers, kinds = scope.speakers if policy.person else [], scope.record_kinds
        has_sources = view.cache.units.size > 0
        judged = JudgedQueries.of(view, services.languages)
    parsed = parse.read_question(text, today, speakers, services.languages, kinds)
    # Either may have been an iterator, which only one step could read.
    listed = {"kinds": filters.kinds, "categories": filters.categories}
    update: Json = {"k": k, **listed, "parsed_query": parsed.model_dump(), "hits": []}
    update["taught"] = Taught(first=[], useful=[], useless=[])
    if parsed.text and has_sources:
        try:
            # The embedder keeps the vector, so that no view waits for it while it holds the cache.
            services.query_vector(parsed.text)
            # A trial must not be told the answers to its own questions.
            if not services.on_trial:
                update["taught"] = judged.taught(text, services.query_vector)
        except EmbedderDownError as error:
            # The hits say so too, but there may be none.
            _log.warning("Searching by keywords alone. %s", error)
            return update | {"keywords_only": True}
        embed_some_waiting(services, owner)
    return update | {"keywords_only": False}


def keyword_view(state: RecallState, services: Services) -> Json:
    """Nominate what shares the query's words."""
    return {"by_keywords": _nominate(views.by_keywords, state, services)}


def dense_view(state: RecallState, services: Services) -> Json:
    """Nominate what is nearest to the query in meaning."""
    if state["keywords_only"]:
        return {"by_meaning": Nomination(best=[], ids=[])}
    return {"by_meaning": _nominate(views.by_meaning, state, services)}


def structured_view(state: RecallState, services: Services) -> Json:
    """Nominate what has the time, place, people or kind that the query names."""
    return {"by_structure": _nominate(views.by_structure, state, services)}


def fuse(state: RecallState, services: Services) -> Command[str]:
    """Score every candidate, and go to `follow_links` if any of the best notes has links."""
    with open_search(state, services) as search:
        scores = _fused_scores(state, search)
        linked = [search.cache.ids[note] for note in starting_notes(search, scores)]
        update = {"ranking": _ranking(search, scores), "linked_notes": linked}
    # A `Command` costs less than a conditional edge.
    return Command(update=update, goto="follow_links" if linked else "rerank")


def follow_links(state: RecallState, services: Services) -> Json:
    """Lift the notes that the best ones are linked to."""
    with open_search(state, services) as search:
        return {"ranking": _ranking(search, scores_of(state, search))}


def rerank(state: RecallState, services: Services) -> Json:
    """Add what the user's reranker has learnt, if it is trusted, and return the best `k`.

    The memories of `also_read` are searched here in the same way, and their hits merged in.
    """
    others = [] if state.get("also_read") is None else memories_of(services, state)[1:]
    ranking = _ranked(state, services, rate=bool(others))
    if others:
        theirs = [
            _ranked(_searched(one.arguments, services), services, rate=True) for one in others
        ]
        merged = merge_rankings([ranking, *theirs])[: state["k"]]
        ranking = [(rescored(hit, value), value) for hit, value in merged]
    flag = {"keywords_only": state["keywords_only"]}
    return {"hits": [hit.model_dump(mode="json") | flag for hit, _ in ranking]}


def _ranked(state: RecallState, services: Services, *, rate: bool) -> list[tuple[Hit, float]]:
    """One memory's hits, each with its score or, with `rate`, its closeness to the query."""
    owner = services.owner(state)
    policy = services.policy(owner)
    with open_search(state, services) as search:
        view, as_of = search.view, search.filters.as_of
        reranker = None if services.on_trial else trusted_reranker(view, policy)
        hits = rank(search, scores_of(state, search), reranker, state["taught"])
        for hit in hits:
            hit.user_id, hit.namespace = owner
        if not (rate and hits):
            return [(hit, hit.score) for hit in hits]
        query = search.question.text, search.vector
        return [(hit, closeness(view, as_of, hit, query, services.languages)) for hit in hits]


def _searched(arguments: Json, services: Services) -> RecallState:
    """Run the steps before `rerank` on another memory."""
    state = dict(arguments)
    for step in (read_question, keyword_view, dense_view, structured_view):
        state |= step(cast(RecallState, state), services)
    return cast(RecallState, state | cast(Json, fuse(cast(RecallState, state), services).update))


@contextmanager
def open_search(state: RecallState, services: Services) -> Iterator[Search]:
    """Open the store, and yield the search that the state describes.

    What an earlier step worked out is reused, unless a write or another search came between.
    """
    owner, parsed = services.owner(state), state["parsed_query"]
    with services.store.read(owner) as view:

        def prepare() -> tuple[Json, Search]:
            policy = policy_for(services.policy(owner), state["query"], services.languages)
            query, filters = parse.ParsedQuery(**parsed), _filters(state, services)
            k = state["k"] or DEFAULT_K
            embed: Callable[[str], Vectors] = services.query_vector
            if state["keywords_only"]:
                embed = partial(_zeros, vector_size(view.ledger.connection))
            return parsed, Search(view, query, filters, policy, k, embed, services.languages)

        # Each run has its own `parsed`. The cache keeps it alive, so no other takes its id.
        _, search = view.cache.memoize("search", id(parsed), prepare)
        search.view = view
        yield search


def scores_of(state: RecallState, search: Search) -> Scores:
    """The scores that the reranker is given: fused, then lifted along links."""
    scores = _fused_scores(state, search)
    if not state["linked_notes"]:
        return scores
    return search.cache.memoize(
        "linked", (search, _nominated(state)), lambda: follow(search, scores)
    )


def _fused_scores(state: RecallState, search: Search) -> Scores:
    nominated, useful = _nominated(state), state["taught"]["first"] + state["taught"]["useful"]
    return search.cache.memoize(
        "fused",
        (search, nominated),
        lambda: score(search, [*map(search.units, nominated), current_units(search, useful)]),
    )


def _zeros(size: int, text: str) -> Vectors:
    """A query's vector that is as near to one passage as to any other."""
    return np.zeros(size, np.float32)


def _nominated(state: RecallState) -> list[list[str]]:
    return [
        view["ids"] for view in (state["by_keywords"], state["by_meaning"], state["by_structure"])
    ]


def _filters(state: RecallState, services: Services) -> Filters:
    return read_filters(state, services.zone(state.get("timezone")), services.settings)


def _nominate(view: Callable[[Search], Ints], state: RecallState, services: Services) -> Nomination:
    if not state["parsed_query"]["text"]:
        return Nomination(best=[], ids=[])
    with open_search(state, services) as search:
        units = view(search)
        return Nomination(best=_with_text(search, units[: _shown_count()]), ids=search.ids(units))


def _ranking(search: Search, scores: Scores) -> list[Candidate]:
    if not (count := _shown_count()):
        return []
    scores = scores.among(search.reach.eligible[scores.units])
    totals = scores.parts.sum(axis=1)
    rows = best(totals, count)
    shown = zip(_with_text(search, scores.units[rows]), totals[rows].tolist(), strict=True)
    return [{**candidate, "score": round(total, 3)} for candidate, total in shown]


def _with_text(search: Search, units: Ints) -> list[Candidate]:
    if not len(units):
        return []
    texts = zip(search.ids(units), texts_of(search.view, units), strict=True)
    return [Candidate(id=id, text=text[:_SHOWN_CHARS]) for id, text in texts]


def _shown_count() -> int:
    context = get_runtime().context
    # A subgraph is given its host's context.
    return (context if isinstance(context, RecallContext) else RecallContext()).show_candidates
