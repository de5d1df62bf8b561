"""The recommend graph: recall, follow links, rank with no model, then let one score the best."""

import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from langgraph.graph import END, START, StateGraph

from memorist.agents.recommender import Recommender
from memorist.agents.synthesizer import Synthesizer
from memorist.domain import checks
from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.domain.item_input import read_item_ids
from memorist.domain.results import Usage
from memorist.recommender.rank import prior
from memorist.services import Services
from memorist.workflows.common.agent_node import NO_TASK, add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json
from memorist.workflows.recall.state import DEFAULT_K
from memorist.workflows.recommend.agent_inputs import (
    brief_recommender,
    gather_evidence,
    next_batch,
    shortlisted,
    use_synthesis,
)
from memorist.workflows.recommend.recall import any_notes, dumped, follow_links, recall
from memorist.workflows.recommend.scores import merge, read_scores
from memorist.workflows.recommend.state import (
    RecommendInput,
    RecommendOutput,
    RecommendState,
    hits_of,
)
from memorist.workflows.recommend.tastes import distil_latest
from memorist.workflows.remember.graph import build_remember


def build_recommend(services: GetServices, *, studio: bool = False) -> Graph:
    distiller = _Distiller(cache(lambda: build_remember(services)))
    bind = with_services(services)
    graph = StateGraph(
        RecommendState,
        context_schema=prompt_context("synthesizer", "recommender"),
        input_schema=RecommendInput,
        output_schema=RecommendOutput,
    )
    graph.add_node(bind(read_request))
    graph.add_node(bind(distiller.distil))
    graph.add_node(bind(recall))
    graph.add_node(bind(follow_links))
    graph.add_node(bind(rank))
    graph.add_node(bind(gather_evidence))
    graph.add_node(bind(use_synthesis))
    graph.add_node(bind(brief_recommender))
    graph.add_node(bind(read_scores))
    graph.add_node(bind(merge))
    add_agent(graph, services, Synthesizer(), then="use_synthesis", keep_state=keep_notes)
    add_agent(graph, services, Recommender(), then="read_scores", keep_state=keep_prior)
    graph.add_edge(START, "read_request")
    graph.add_conditional_edges("read_request", bind(anything_to_rank), ["distil", "recall", END])
    graph.add_edge("distil", "recall")
    graph.add_conditional_edges("recall", bind(any_notes), ["follow_links", "rank"])
    graph.add_edge("follow_links", "rank")
    graph.add_conditional_edges("rank", bind(anything_to_judge), ["gather_evidence", END])
    graph.add_conditional_edges(
        "gather_evidence", bind(any_subgraph), ["synthesizer", "brief_recommender"]
    )
    graph.add_edge("use_synthesis", "brief_recommender")
    graph.add_edge("brief_recommender", "recommender")
    graph.add_edge("synthesizer_keep_state", "brief_recommender")
    graph.add_conditional_edges("read_scores", bind(any_left), ["brief_recommender", "merge"])
    graph.add_edge("merge", END)
    graph.add_edge("recommender_keep_state", END)
    return compile_graph(graph, "recommend", studio=studio)


def read_request(state: RecommendState, services: Services) -> Json:
    settings, instruction, k = services.settings, state.get("instruction"), state.get("k")
    services.owner(state)
    request = "" if instruction is None else instruction
    request = checks.read_text(request, "instruction", settings, "max_query_bytes").strip()
    if k is not None:
        settings.enforce("max_k", checks.read_count(k, "k"), "k")
    horizon = services.horizon(state.get("as_of"), state.get("timezone"))
    pool = _read_candidates(state.get("candidates"), services)
    return NO_TASK | {
        "pool": pool,
        "request": request,
        "wanted": k or (DEFAULT_K if pool is None else len(pool)),
        "horizon": horizon,
        "judged": [],
        "recommendations": [],
        "usage": Usage().model_dump(),
        # A Studio thread keeps its state, and the next run must not read this one's input.
        **dict.fromkeys(("candidates", "instruction", "k", "as_of")),
    }


def anything_to_rank(state: RecommendState, services: Services) -> str:
    if state["pool"] == []:
        return END
    return "distil" if "extractor" in services.chats else "recall"


@dataclass(frozen=True)
class _Distiller:
    remember: Callable[[], Graph]

    def distil(self, state: RecommendState, services: Services) -> Json:
        """What fails here stays in `pending()`, and its interactions are shown as they are."""
        receipt = distil_latest(services, self.remember(), services.owner(state), state["horizon"])
        return {"usage": receipt.usage.model_dump()}


def rank(state: RecommendState, services: Services) -> Json:
    """With no model this is the result; with one, its prior."""
    wanted, modelled = state["wanted"], "recommender" in services.chats
    activity = services.store.activity()
    with services.store.read(services.owner(state)) as view:
        ranking = prior(
            view,
            activity,
            state["pool"],
            state["request"] or None,
            state["horizon"],
            max(wanted, shortlisted(wanted)) if modelled else wanted,
            hits_of([*state["hits"], *state["linked"]]),
            services.query_vector,
            services.languages,
        )
    ranked = dumped(ranking)
    return {"prior": ranked, "recommendations": ranked[:wanted]}


def anything_to_judge(state: RecommendState, services: Services) -> str:
    """Of a user with no memories and no request, a model knows no more than the counts do."""
    if "recommender" not in services.chats or not state["prior"]:
        return END
    with services.store.read(services.owner(state)) as view:
        is_known = (view.cache.units["time"] <= state["horizon"]).any()
    return "gather_evidence" if is_known or state["request"] else END


def any_subgraph(state: RecommendState, services: Services) -> str:
    return "synthesizer" if state["subgraph"] else "brief_recommender"


def any_left(state: RecommendState, services: Services) -> str:
    return "brief_recommender" if next_batch(state) else "merge"


def keep_notes(state: RecommendState, services: Services) -> Json:
    """The recommender reads the notes as they are."""
    return {}


def keep_prior(state: RecommendState, services: Services) -> Json:
    """The whole prior stands, since one batch's scores cannot be compared with it."""
    if (fault := state["fault"]) and fault["kind"] != "bad_reply":
        message = f"These recommendations were ranked with no model. {fault['reason']}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return {}


def _read_candidates(given: object, services: Services) -> list[str] | None:
    settings, catalogue = services.settings, services.store.activity().catalogue
    if given is None:
        if catalogue.removed.all():
            raise NotFoundError("The catalogue is empty. Add items with add_items first.")
        return None
    ids = read_item_ids(given, "candidates", settings)
    settings.enforce("max_k", len(ids), "The number of candidates")
    for id, count in Counter(ids).items():
        if count > 1:
            raise InvalidInputError(f"{id!r} is among the candidates {count} times. Give it once.")
        if id not in catalogue.rows or catalogue.removed[catalogue.rows[id]]:
            raise NotFoundError(
                f"The candidate {id!r} is not in the catalogue. Add it with add_items, or leave "
                "it out."
            )
    return ids
