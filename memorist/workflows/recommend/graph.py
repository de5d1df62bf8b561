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
from memorist.domain.inputs.item_input import read_item_ids
from memorist.domain.results import Usage
from memorist.domain.times import now, read_optional_time
from memorist.recommender.rank import prior
from memorist.services import Services
from memorist.stores.ledger.item_weights import stored_fits
from memorist.workflows.common.agent_node import NO_TASK, add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json
from memorist.workflows.recall.state import DEFAULT_K
from memorist.workflows.recommend.agent_inputs import (
    gather_evidence,
    next_batch,
    prepare_recommender,
    shortlisted,
    use_synthesis,
)
from memorist.workflows.recommend.recall import after_recall, dumped, follow_links, recall
from memorist.workflows.recommend.scores import merge, read_scores
from memorist.workflows.recommend.state import (
    RecommendInput,
    RecommendOutput,
    RecommendState,
    hits_of,
    horizon_in,
)
from memorist.workflows.recommend.tastes import distil_latest
from memorist.workflows.remember.graph import build_remember


def build_recommend(services: GetServices, *, studio: bool = False) -> Graph:
    """Build and compile the recommend graph."""
    distiller = _Distiller(cache(lambda: build_remember(services)))
    bind = with_services(services)
    graph = StateGraph(
        RecommendState,
        context_schema=prompt_context("synthesizer", "recommender"),
        input_schema=RecommendInput,
        output_schema=RecommendOutput,
    )

    # Rank with no model.
    graph.add_edge(START, "read_request")
    graph.add_node(bind(read_request))
    graph.add_conditional_edges("read_request", bind(after_request), ["distil", "recall", END])
    graph.add_node(bind(distiller.distil))
    graph.add_edge("distil", "recall")
    graph.add_node(bind(recall))
    graph.add_conditional_edges("recall", bind(after_recall), ["follow_links", "rank"])
    graph.add_node(bind(follow_links))
    graph.add_edge("follow_links", "rank")
    graph.add_node(bind(rank))
    graph.add_conditional_edges("rank", bind(after_rank), ["gather_evidence", END])

    # Gather the memories that a model is shown.
    graph.add_node(bind(gather_evidence))
    graph.add_conditional_edges(
        "gather_evidence", after_evidence, ["synthesizer", "prepare_recommender"]
    )
    add_agent(graph, services, Synthesizer(), then="use_synthesis", keep_state=keep_notes)
    graph.add_edge("synthesizer_keep_state", "prepare_recommender")
    graph.add_node(bind(use_synthesis))
    graph.add_edge("use_synthesis", "prepare_recommender")

    # Let it score the best, a batch at a time.
    graph.add_node(bind(prepare_recommender))
    graph.add_edge("prepare_recommender", "recommender")
    add_agent(graph, services, Recommender(), then="read_scores", keep_state=keep_prior)
    graph.add_edge("recommender_keep_state", END)
    graph.add_node(bind(read_scores))
    graph.add_conditional_edges("read_scores", after_scores, ["prepare_recommender", "merge"])
    graph.add_node(bind(merge))
    graph.add_edge("merge", END)
    return compile_graph(graph, "recommend", studio=studio)


def read_request(state: RecommendState, services: Services) -> Json:
    """Check the input, and fill in its defaults."""
    settings, instruction, k = services.settings, state.get("instruction"), state.get("k")
    services.owner(state)
    request = "" if instruction is None else instruction
    request = checks.read_text(request, "instruction", settings, "max_query_bytes").strip()
    if k is not None:
        settings.enforce("max_k", checks.read_count(k, "k"), "k")
    zone = services.zone(state.get("timezone"))
    cutoff = read_optional_time(state.get("as_of"), zone, "as_of", end_of_day=True)
    ids = _read_candidates(state.get("candidates"), services)
    return NO_TASK | {
        "candidate_ids": ids,
        "request": request,
        "count": k or (DEFAULT_K if ids is None else len(ids)),
        "cutoff": cutoff and cutoff.isoformat(),
        "today": (cutoff or now()).astimezone(zone).date().isoformat(),
        "scored": [],
        "recommendations": [],
        "usage": Usage().model_dump(),
        # A Studio thread keeps its state, and the next run must not read this one's input.
        **dict.fromkeys(("candidates", "instruction", "k", "as_of")),
    }


def after_request(state: RecommendState, services: Services) -> str:
    """End if the candidates are an empty list; else distil first if there is an extractor."""
    if state["candidate_ids"] == []:
        return END
    return "distil" if "extractor" in services.chats else "recall"


@dataclass(frozen=True)
class _Distiller:
    """The node that runs the remember graph, which is built on first use."""

    remember: Callable[[], Graph]

    def distil(self, state: RecommendState, services: Services) -> Json:
        """Make notes of the user's tastes from their latest interactions.

        What fails stays in `pending()`, and its interactions are shown as they are.
        """
        receipt = distil_latest(services, self.remember(), services.owner(state), horizon_in(state))
        return {"usage": receipt.usage.model_dump()}


def rank(state: RecommendState, services: Services) -> Json:
    """Rank the items with no model. This is the result, unless a model then scores the best."""
    wanted, modelled = state["count"], "recommender" in services.chats
    store = services.store
    activity = store.activity()
    with stored_fits(store.database) as fits, store.read(services.owner(state)) as view:
        ranking = prior(
            view,
            activity,
            fits,
            state["candidate_ids"],
            state["request"] or None,
            horizon_in(state),
            max(wanted, shortlisted(wanted)) if modelled else wanted,
            hits_of([*state["hits"], *state["linked_hits"]]),
            services.query_vector,
            services.languages,
        )
    ranked = dumped(ranking)
    return {"prior": ranked, "recommendations": ranked[:wanted]}


def after_rank(state: RecommendState, services: Services) -> str:
    """Go on to the model if there is one, and a memory or a request to show it."""
    if "recommender" not in services.chats or not state["prior"]:
        return END
    with services.store.read(services.owner(state)) as view:
        is_known = (view.cache.units["time"] <= horizon_in(state)).any()
    return "gather_evidence" if is_known or state["request"] else END


def after_evidence(state: RecommendState) -> str:
    """Go to the synthesizer if there are linked notes to condense."""
    return "synthesizer" if state["notes_to_condense"] else "prepare_recommender"


def after_scores(state: RecommendState) -> str:
    """Score the next batch, or merge once there is none."""
    return "prepare_recommender" if next_batch(state) else "merge"


def keep_notes(state: RecommendState, services: Services) -> Json:
    """Change nothing: when the synthesizer fails, the recommender reads the notes as they are."""
    return {}


def keep_prior(state: RecommendState, services: Services) -> Json:
    """Keep the no-model ranking when the recommender fails, and warn if the call itself did.

    Earlier batches' scores are dropped, since they cannot be compared with that ranking's.
    """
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
