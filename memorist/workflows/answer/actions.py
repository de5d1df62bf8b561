"""Carrying out the planner's actions. Its filters narrow the caller's, and never widen them."""

from collections.abc import Iterator
from typing import NamedTuple

from memorist.agents.agent import quoted
from memorist.agents.planner import FilteredSearch, Opening, Plan
from memorist.domain.results import Hit
from memorist.domain.times import from_micros
from memorist.retrieval.browse import having_all, hits_at, surroundings
from memorist.retrieval.evidence.relevance import RELEVANT
from memorist.retrieval.filters import read_filters
from memorist.services import Services
from memorist.text.terms import terms
from memorist.workflows.answer.evidence import weigh_hits
from memorist.workflows.answer.state import FILTERS, AnswerState, policy_in
from memorist.workflows.common.builder import Graph
from memorist.workflows.common.state import Json
from memorist.workflows.recall.conversation import open_search_scope, read_fields
from memorist.workflows.recall.conversation import search as search_for
from memorist.workflows.recall.memories import memories_of, plain_id

_SEARCH_DEPTH, _NEW_FROM_A_SEARCH, _MOST_READ = 50, 12, 100
# A line that was shown before may matter only now, beside what the search adds.
_SHOWN_AGAIN = 3
_LEAD_CHARS = 60


class Result(NamedTuple):
    """What an action found, and how the agents are told of it."""

    action: str
    hits: list[Hit]
    total: int | None = None
    """For a listing, how many records match in all."""


def carry_out(
    plan: Plan, state: AnswerState, services: Services, recall: Graph
) -> Iterator[Result]:
    """Run each of the plan's actions, up to the policy's limit for each sort."""
    most = policy_in(state, services).planner_queries
    for opening in plan.open[:most]:
        yield _open(opening, state, services)
    plain = [FilteredSearch(query=query) for query in plan.queries[:most] if query.strip()]
    for search in (*plan.filtered[:most], *plain):
        arguments = _narrowed(search, state, services)
        if arguments is None:
            yield Result(_described(search), [])
        elif search.list_all or not search.query.strip():
            yield _list(search, arguments, services)
        else:
            yield _search(search, arguments, state, services, recall)


def _open(opening: Opening, state: AnswerState, services: Services) -> Result:
    hit = Hit.model_validate(state["leads"][opening.memory - 1])
    memory = next(one for one in memories_of(services, state) if one.holds(hit))
    with open_search_scope(services, memory.arguments) as (view, scope):
        unit = view.cache.unit_at(plain_id(hit.id), scope.filters.as_of)
        units = [] if unit is None else surroundings(scope, unit, opening.what)
        hits = list(map(memory.prefixed, hits_at(view, scope, units[:_MOST_READ])))
    return Result(f"open the {opening.what} of {quoted(hit.text[:_LEAD_CHARS])}", hits)


def _list(search: FilteredSearch, arguments: Json, services: Services) -> Result:
    hits: list[Hit] = []
    total = 0
    for memory in memories_of(services, arguments):
        with open_search_scope(services, memory.arguments) as (view, scope):
            units = having_all(scope, terms(search.query, services.languages))
            hits += map(memory.prefixed, hits_at(view, scope, units[: _MOST_READ - len(hits)]))
        total += len(units)
    return Result(_described(search), hits, total)


def _search(
    search: FilteredSearch, arguments: Json, state: AnswerState, services: Services, recall: Graph
) -> Result:
    depth, seen = min(_SEARCH_DEPTH, services.settings.max_k), set(state["seen_ids"])
    found = search_for(services, recall, [search.query], arguments | {"k": depth})
    hits = [hit for rank, hit in enumerate(found) if rank < _SHOWN_AGAIN or hit.id not in seen]
    hits = hits[: _SHOWN_AGAIN + min(_NEW_FROM_A_SEARCH, state.get("k") or depth)]
    if not (search.since or search.until or search.kinds):
        weights = weigh_hits(hits, [search.query], read_fields(services, hits, state), services)
        hits = [hit for hit, weight in zip(hits, weights, strict=True) if weight >= RELEVANT]
    return Result(_described(search), hits)


def _narrowed(search: FilteredSearch, state: AnswerState, services: Services) -> Json | None:
    """Return recall's arguments for what both filters allow, or None if that is nothing."""
    zone, settings = services.zone(state.get("timezone")), services.settings
    own = read_filters(state, zone, settings)
    wanted = read_filters(
        {"since": search.since or None, "until": search.until or None}, zone, settings
    )
    since = max((f.since for f in (own, wanted) if f.since is not None), default=None)
    until = min((f.until for f in (own, wanted) if f.until is not None), default=None)
    kinds = own.kinds
    if search.kinds:
        kinds = [kind for kind in search.kinds if kind and (kinds is None or kind in kinds)]
    if kinds == [] or (since is not None and until is not None and since > until):
        return None
    bounds = {"since": since, "until": until}
    return (
        {name: state.get(name) for name in FILTERS}
        | services.owner(state)._asdict()
        | {name: from_micros(at).isoformat() for name, at in bounds.items() if at is not None}
        | {"kinds": kinds}
    )


def _described(search: FilteredSearch) -> str:
    parts = ["list" if search.list_all else "search", quoted(search.query)]
    parts += [f"since {search.since}"] * bool(search.since)
    parts += [f"until {search.until}"] * bool(search.until)
    return " ".join([*parts, *(f"kind {quoted(kind)}" for kind in search.kinds)])
