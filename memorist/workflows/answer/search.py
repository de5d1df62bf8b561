"""The answer graph's searches. Each obeys the call's filters and `as_of`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from memorist.agents.planner import Plan
from memorist.domain import checks
from memorist.domain.results import Hit
from memorist.retrieval.evidence.references import references, resolve, with_names, wordings
from memorist.retrieval.query.follow_ups import interleaved
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.workflows.answer.actions import carry_out
from memorist.workflows.answer.evidence import CLOSE_HITS
from memorist.workflows.answer.state import FILTERS, AnswerState, choice_in, hits_in, policy_in
from memorist.workflows.common.builder import Graph
from memorist.workflows.common.state import Json
from memorist.workflows.recall.conversation import (
    for_the_caller,
    mark_undated,
    read_fields,
    search,
    with_swapped,
)
from memorist.workflows.recall.feedback import learn_from_citations

_REFERENCE_DEPTH = 20
_DEEPER, _KEPT_HITS = 4, 6
# More lines than this would crowd a model's context.
_MOST_FOR_A_MODEL = 200


@dataclass(frozen=True)
class Searches:
    """The nodes that run the recall graph."""

    recall_graph: Graph

    def learn(self, state: AnswerState, services: Services) -> Json:
        """Train the reranker on the citations, then complete them and add the run's usage."""
        if state["cited_claim"] and not (state.get("dry_run") or services.on_trial):
            ids = [hit["id"] for hit in state["answer"]["citations"]]
            learn_from_citations(
                services,
                self.recall_graph,
                services.owner(state),
                state["queries"][0],
                state["cited_claim"]["shown_ids"],
                ids,
                {name: state.get(name) for name in FILTERS if name != "also_read"},
                by_search=not set(ids).isdisjoint(state["found_later"]),
            )
        cited = list(map(Hit.model_validate, state["answer"]["citations"]))
        citations = _dumped(for_the_caller(services, cited, state))
        return {"answer": state["answer"] | {"citations": citations, "usage": state["usage"]}}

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
        matches: list[Hit] = []
        if read_wants(state["question"]).many:
            matches, others = self._list(state, services)
            hits = [*matches, *others]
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
        # At the very end, they would be the first to be left out.
        split = max(len(matches), CLOSE_HITS - len(extra))
        return {
            "hits": _dumped([*hits[:split], *extra, *hits[split:]]),
            "listed": min(len(matches), len(hits)),
        }

    def search_again(self, state: AnswerState, services: Services) -> Json:
        """Carry out the plan. What it finds joins what was cited, and the best earlier hits."""
        plan, seen = Plan.model_validate(state["plan"]), set(state["seen_ids"])
        results = list(carry_out(plan, state, services, self.recall_graph))
        found = interleaved([one.hits for one in results], sum(len(one.hits) for one in results))
        found = mark_undated(services, found, state)
        cited = list(map(Hit.model_validate, state["cited_so_far"]))
        kept = {hit.id: hit for hit in (*cited, *hits_in(state)[:_KEPT_HITS], *found)}
        log = []
        for action, hits, count in results:
            total = "" if count is None else f"{count} records match in all, "
            log.append(f"{action}: {total}{sum(hit.id not in seen for hit in hits)} new")
        is_counted = any(one.total for one in results) and not set(log) <= set(state["searched"])
        return {
            "found_later": [
                *state["found_later"],
                *(hit.id for hit in found if hit.id not in seen),
            ],
            "found_more": is_counted or any(hit.id not in seen for hit in found),
            "hits": _dumped(list(kept.values())),
            "listed": len(cited) * read_wants(state["question"]).many,
            "searched": [*state["searched"], *log],
        }

    def _list(self, state: AnswerState, services: Services) -> tuple[list[Hit], list[Hit]]:
        """Search ever deeper while matches keep coming. Return them, and others for a model."""
        choice, given = choice_in(state, services), state.get("k")
        modelled, settings = "responder" in services.chats, services.settings
        most = min(_MOST_FOR_A_MODEL if modelled else settings.max_k, settings.max_k)
        first = min(max(policy_in(state, services).list_depth, _depth(state, services)), most)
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
        return matches, others[: max(first - len(matches), first // _DEEPER)]

    def _find(
        self, queries: Sequence[str], k: int, state: AnswerState, services: Services
    ) -> list[Hit]:
        filters = {name: state.get(name) for name in FILTERS}
        arguments = filters | services.owner(state)._asdict() | {"k": k}
        return mark_undated(
            services, search(services, self.recall_graph, queries, arguments), state
        )


def _depth(state: AnswerState, services: Services) -> int:
    """With no model, only a close hit could be quoted."""
    most = services.settings.max_k if "responder" in services.chats else CLOSE_HITS
    k, depth = state.get("k"), policy_in(state, services).answer_depth
    return min(depth, most, services.settings.max_k) if k is None else k


def _dumped(hits: Sequence[Hit]) -> list[Json]:
    return [hit.model_dump(mode="json") for hit in hits]
