"""The answer graph's searches. Each obeys the call's filters and `as_of`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from memorist.domain import checks
from memorist.domain.results import Hit
from memorist.retrieval.evidence.references import references, resolve, with_names, wordings
from memorist.retrieval.evidence.relevance import RELEVANT
from memorist.retrieval.query.follow_ups import interleaved
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.workflows.answer.evidence import weigh_hits
from memorist.workflows.answer.state import FILTERS, AnswerState, choice_in, hits_in, policy_in
from memorist.workflows.common.builder import Graph
from memorist.workflows.common.state import Json
from memorist.workflows.recall.conversation import mark_undated, read_fields, search, with_swapped
from memorist.workflows.recall.feedback import learn_from_citations

_REFERENCE_DEPTH = 20
_DEEPER = 4
# More lines than this would crowd a model's context.
_MOST_FOR_A_MODEL = 200


@dataclass(frozen=True)
class Searches:
    """The nodes that run the recall graph."""

    recall_graph: Graph

    def learn(self, state: AnswerState, services: Services) -> Json:
        """Train the reranker on the citations, and add the run's usage to the answer."""
        if state["cited_claim"] and not (state.get("dry_run") or services.on_trial):
            learn_from_citations(
                services,
                self.recall_graph,
                services.owner(state),
                state["queries"][0],
                state["cited_claim"]["shown_ids"],
                [hit["id"] for hit in state["answer"]["citations"]],
                {name: state.get(name) for name in FILTERS},
            )
        return {"answer": state["answer"] | {"usage": state["usage"]}}

    def resolve_references(self, state: AnswerState, services: Services) -> Json:
        """Look up who references such as "my mum" mean, and add a query with their names."""
        question, searches = state["question"], state["queries"]
        most = policy_in(state, services).reference_searches
        referents = []
        defining: dict[str, Hit] = {}
        for reference in references(question)[:most]:
            queries = [wordings(reference), *([] if reference.owner else searches)]
            depth = min(_REFERENCE_DEPTH, services.settings.max_k)
            hits = self._find(queries, depth, state, services)
            if found := resolve(reference, hits, searches[0], state["user_id"], services.languages):
                referents.append(found)
                defining |= {hit.id: hit for hit in hits if hit.id == found.hit_id}
        named = [with_names(question, referents)] if referents else []
        return {
            "queries": [*searches, *named],
            "question_variants": [searches[0], *named],
            "referents": [referent.model_dump() for referent in referents],
            "hits": _dumped(list(defining.values())),
            "source_fields": {},
        }

    def recall(self, state: AnswerState, services: Services) -> Json:
        """Search for the queries, and add the hits that explain the question's references."""
        k, defining = state.get("k"), hits_in(state)
        if read_wants(state["question"]).many:
            hits = self._list(state, services)
        else:
            hits = self._find(state["queries"], _depth(state, services), state, services)
            hits = with_swapped(
                hits,
                state["question"],
                policy_in(state, services).entity_swap,
                lambda query: self._find([query], _depth(state, services), state, services),
                services,
            )[:k]
        known = {hit.id for hit in hits}
        extra = [hit for hit in defining if hit.id not in known]
        if k is not None:
            extra = extra[: k - 1]
            hits = hits[: k - len(extra)]
        return {"hits": _dumped([*hits, *extra])}

    def search_again(self, state: AnswerState, services: Services) -> Json:
        """Search for the planner's queries, and add the new hits that bear on one of them."""
        queries, depth = state["planned_queries"], _depth(state, services)
        known = {hit["id"] for hit in state["hits"]}
        wider = min(depth * (1 + len(queries)), services.settings.max_k)
        new = [hit for hit in self._find(queries, wider, state, services) if hit.id not in known]
        weights = weigh_hits(new, queries, read_fields(services, new, state), services)
        new = [hit for hit, weight in zip(new, weights, strict=True) if weight >= RELEVANT]
        hits = [*hits_in(state), *new[:depth]]
        if policy_in(state, services).context_tokens:
            # At the end, the new hits would be the first to be left out.
            hits = interleaved([hits_in(state), new[:depth]], len(hits))
        return {
            "found_more": bool(new),
            "hits": _dumped(hits),
            "question_variants": [*state["question_variants"], *queries],
        }

    def _list(self, state: AnswerState, services: Services) -> list[Hit]:
        """Search ever deeper while matches keep coming. They lead; a model judges the rest."""
        choice, given = choice_in(state, services), state.get("k")
        modelled, settings = "responder" in services.chats, services.settings
        most = min(_MOST_FOR_A_MODEL if modelled else settings.max_k, settings.max_k)
        first = min(policy_in(state, services).list_depth, most)
        depth, most = (first, most) if given is None else (given, given)
        kinds = list(choice.wants.kinds) or None
        if state.get("kinds") is not None:
            allowed = checks.read_ids(state["kinds"], "kinds", settings)
            kinds = [kind for kind in allowed if kinds is None or kind in kinds] or allowed
        while True:
            hits = self._find(state["queries"], depth, {**state, "kinds": kinds}, services)
            matches = replace(
                choice, hits=hits, fields=read_fields(services, hits, state)
            ).matches()
            matching = {hit.id for hit in matches}
            if depth >= most or matching.isdisjoint(hit.id for hit in hits[depth // 2 :]):
                break
            depth = min(depth * _DEEPER, most)
        others = [hit for hit in hits if hit.id not in matching]
        return [*matches, *others[: max(first - len(matches), first // _DEEPER)]]

    def _find(
        self, queries: Sequence[str], k: int, state: AnswerState, services: Services
    ) -> list[Hit]:
        filters = {name: state.get(name) for name in FILTERS}
        arguments = filters | services.owner(state)._asdict() | {"k": k}
        return mark_undated(services, search(self.recall_graph, queries, arguments), state)


def _depth(state: AnswerState, services: Services) -> int:
    k = state.get("k")
    return policy_in(state, services).answer_depth if k is None else k


def _dumped(hits: Sequence[Hit]) -> list[Json]:
    return [hit.model_dump(mode="json") for hit in hits]
