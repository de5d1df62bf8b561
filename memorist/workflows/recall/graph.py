"""recall: read the question, let three views nominate candidates, fuse them, follow links."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Required, cast

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command
from typing_extensions import TypedDict

from memorist.domain.arrays import Ints
from memorist.domain.checks import read_count, read_text
from memorist.domain.times import from_micros, now
from memorist.retrieval import views
from memorist.retrieval.filters import LATEST, Filters, SearchScope, read_filters
from memorist.retrieval.query import parse
from memorist.retrieval.query.types import policy_for
from memorist.retrieval.ranking.fusion import Scores
from memorist.retrieval.ranking.link_boost import follow, starting_notes
from memorist.retrieval.ranking.rank import rank, score
from memorist.retrieval.ranking.reranker import trusted_reranker
from memorist.retrieval.search import Search
from memorist.services import Services
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.recall.shared_search import held

DEFAULT_K = 10


class RecallInput(TypedDict, total=False):
    query: Required[str]
    user_id: Required[str]
    namespace: str | None
    k: int | None
    as_of: str | None
    kinds: list[str] | None
    session_id: str | None
    since: str | None
    until: str | None
    where: dict[str, Any] | None
    exclude_session: str | None
    timezone: str | None


class RecallOutput(TypedDict):
    hits: list[dict[str, Any]]


class RecallState(RecallInput, RecallOutput):
    reading: dict[str, Any]
    filters: dict[str, Any]
    keyword_ids: list[str]
    dense_ids: list[str]
    structured_ids: list[str]
    # The notes whose links are to be followed.
    start_ids: list[str]


def read_question(state: RecallState, services: Services) -> dict[str, Any]:
    settings, owner = services.settings, services.owner(state)
    text = read_text(state.get("query"), "query", settings, "max_query_bytes").strip()
    k = read_count(DEFAULT_K if state.get("k") is None else state["k"], "k")
    settings.enforce("max_k", k, "k")
    zone = services.zone(state.get("timezone"))
    filters = read_filters(state, zone, settings)
    clock = now() if filters.as_of == LATEST else from_micros(filters.as_of)
    policy = policy_for(services.policy(owner), text, services.languages)
    with services.store.read(owner) as view:
        reach = SearchScope.of(view.cache, filters)
        speakers, kinds = reach.speakers if policy.person else [], reach.record_kinds
        has_sources = view.cache.units.size > 0
    reading = parse.read_question(
        text, clock.astimezone(zone).date(), speakers, services.languages, kinds
    )
    if reading.text and has_sources:
        # The embedder keeps the vector, so that no view waits for it while it holds the cache.
        services.query_vector(reading.text)
    return {"k": k, "reading": reading.model_dump(), "filters": filters.model_dump(), "hits": []}


def keyword_view(state: RecallState, services: Services) -> dict[str, Any]:
    return {"keyword_ids": _nominate(views.by_keywords, state, services)}


def dense_view(state: RecallState, services: Services) -> dict[str, Any]:
    return {"dense_ids": _nominate(views.by_meaning, state, services)}


def structured_view(state: RecallState, services: Services) -> dict[str, Any]:
    return {"structured_ids": _nominate(views.by_structure, state, services)}


def fuse(state: RecallState, services: Services) -> Command[str]:
    with _search(state, services) as search:
        scores = _scores(state, search)
        if starts := [search.cache.ids[note] for note in starting_notes(search, scores)]:
            return Command(update={"start_ids": starts}, goto="follow_links")
        return Command(update={"start_ids": [], "hits": _hits(search, scores, state, services)})


def follow_links(state: RecallState, services: Services) -> dict[str, Any]:
    with _search(state, services) as search:
        return {"hits": _hits(search, follow(search, _scores(state, search)), state, services)}


def build_recall(services: GetServices, *, studio: bool = False) -> Graph:
    bind = with_services(services)
    graph = StateGraph(RecallState, input_schema=RecallInput, output_schema=RecallOutput)
    graph.add_node(bind(read_question))
    graph.add_node(bind(keyword_view))
    graph.add_node(bind(dense_view))
    graph.add_node(bind(structured_view))
    graph.add_node(bind(follow_links))
    graph.add_node(bind(fuse), destinations=("follow_links", END))
    # The views are independent, but each holds the cache's lock, so threads would only add cost.
    graph.add_edge(START, "read_question")
    graph.add_edge("read_question", "keyword_view")
    graph.add_edge("keyword_view", "dense_view")
    graph.add_edge("dense_view", "structured_view")
    graph.add_edge("structured_view", "fuse")
    graph.add_edge("follow_links", END)
    return compile_graph(graph, "recall", studio=studio)


@contextmanager
def scored(arguments: Mapping[str, Any], services: Services) -> Iterator[tuple[Search, Scores]]:
    """The graph's steps short of the reranker, for learning from its candidates."""
    state = cast(
        RecallState, {**arguments, **read_question(cast(RecallState, arguments), services)}
    )
    with _opened(state, services) as search:
        every = (views.by_keywords, views.by_meaning, views.by_structure)
        scores = score(search, [view(search) for view in every if search.question.text])
        yield search, follow(search, scores) if starting_notes(search, scores) else scores


def _nominate(view: Callable[[Search], Ints], state: RecallState, services: Services) -> list[str]:
    if not state["reading"]["text"]:
        return []
    with _search(state, services) as search:
        return search.ids(view(search))


def _scores(state: RecallState, search: Search) -> Scores:
    """The search cache keeps the matrix between steps, since graph state is plain JSON."""
    nominated = (state["keyword_ids"], state["dense_ids"], state["structured_ids"])
    key = (state["reading"], search.filters.model_dump_json(), search.policy, nominated)
    return search.cache.memoize(
        "scores", key, lambda: score(search, [search.units(ids) for ids in nominated])
    )


def _hits(
    search: Search, scores: Scores, state: RecallState, services: Services
) -> list[dict[str, Any]]:
    policy = services.policy(services.owner(state))
    reranker = None if services.on_trial else trusted_reranker(search.view, policy)
    return [hit.model_dump(mode="json") for hit in rank(search, scores, reranker)]


def _search(state: RecallState, services: Services) -> AbstractContextManager[Search]:
    return held(state["reading"], lambda: _opened(state, services))


@contextmanager
def _opened(state: RecallState, services: Services) -> Iterator[Search]:
    owner = services.owner(state)
    reading, filters = parse.ParsedQuery(**state["reading"]), Filters(**state["filters"])
    policy = policy_for(services.policy(owner), state["query"], services.languages)
    k = state["k"] or DEFAULT_K
    with services.store.read(owner) as view:
        yield Search(view, reading, filters, policy, k, services.query_vector, services.languages)
