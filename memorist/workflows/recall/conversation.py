"""Running the recall graph for a question that is part of a conversation."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from memorist.domain.inputs.messages import read_turns
from memorist.domain.results import Hit
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.retrieval.evidence.anchors import read_anchors
from memorist.retrieval.evidence.lines import Fields, FieldsById
from memorist.retrieval.evidence.outdated import Marks, marks_of
from memorist.retrieval.filters import SearchScope, read_filters
from memorist.retrieval.hits import completed
from memorist.retrieval.query.follow_ups import interleaved
from memorist.services import Services
from memorist.stores.view import View
from memorist.text.terms import terms
from memorist.workflows.common.builder import Graph
from memorist.workflows.recall.memories import memories_of, with_prefixes
from memorist.workflows.recall.state import HITS_ONLY


def read_history(history: object, settings: Settings) -> list[tuple[str, str]]:
    """Each turn's role and text, without system prompts and tool output."""
    turns = read_turns(history or [], "history", settings)
    return [(turn.role, turn.text) for turn in turns if turn.text.strip()]


def recall_hits(recall: Graph, arguments: Mapping[str, Any]) -> list[Hit]:
    """Run the recall graph for its hits alone."""
    return list(map(Hit.model_validate, recall.invoke(arguments, context=HITS_ONLY)["hits"]))


def search(
    services: Services, recall: Graph, queries: Sequence[str], arguments: Mapping[str, Any]
) -> list[Hit]:
    """Search for each query, and interleave their hits. Those of `also_read` are prefixed."""
    found = [recall_hits(recall, {**arguments, "query": query}) for query in queries]
    return interleaved([with_prefixes(services, hits, arguments) for hits in found], arguments["k"])


def with_swapped(
    hits: list[Hit], question: str, most: int, find: Callable[[str], list[Hit]], services: Services
) -> list[Hit]:
    """Entity swap: among the hits, the best new ones for the question without its names."""
    if not most:
        return hits
    nameless = question
    for name in read_anchors(question, now().date(), services.languages).names:
        nameless = re.sub(rf"(?<!\w){re.escape(name.text)}(?:['’]s)?(?!\w) ?", "", nameless)
    if nameless == question or not terms(nameless, services.languages):
        return hits
    known = {hit.id for hit in hits}
    new = [hit for hit in find(nameless) if hit.id not in known][:most]
    return interleaved([hits, new], len(hits) + len(new))


@contextmanager
def open_search_scope(
    services: Services, arguments: Mapping[str, Any]
) -> Iterator[tuple[View, SearchScope]]:
    """The part of the store that a search with those arguments saw."""
    filters = read_filters(arguments, services.zone(arguments.get("timezone")), services.settings)
    with services.store.read(services.owner(arguments)) as view:
        yield view, SearchScope.of(view, filters)


def mark_outdated(services: Services, hits: Sequence[Hit], arguments: Mapping[str, Any]) -> Marks:
    marks = {}
    for memory in memories_of(services, arguments):
        with open_search_scope(services, memory.arguments) as (view, reach):
            found = marks_of(view, reach, memory.own(hits), services.languages)
        for id, mark in found.items():
            mark.standing = list(map(memory.prefixed, mark.standing))
            for change in mark.changes:
                change.current = change.current and memory.prefixed(change.current)
            marks[memory.prefix + id] = mark
    return marks


def mark_undated(
    services: Services, hits: Sequence[Hit], arguments: Mapping[str, Any]
) -> list[Hit]:
    """A note made only from sources of unknown time has no known time either."""
    cited = _sources(services, [hit for hit in hits if hit.layer == "note"], arguments)
    undated = {id for id, source in cited.items() if source.at is None}
    return [
        hit.model_copy(update={"time_known": False})
        if hit.source_ids and undated.issuperset(hit.source_ids)
        else hit
        for hit in hits
    ]


def read_fields(
    services: Services, hits: Sequence[Hit], arguments: Mapping[str, Any]
) -> FieldsById:
    """The people, tags and coordinates of the sources that have any."""
    sources = _sources(services, [hit for hit in hits if hit.layer == "source"], arguments)
    found = {id: Fields.of(source) for id, source in sources.items()}
    return {id: fields for id, fields in found.items() if fields != Fields()}


def for_the_caller(
    services: Services, hits: Sequence[Hit], arguments: Mapping[str, Any]
) -> list[Hit]:
    """Complete prefixed hits, and give them their own ids back."""
    found: dict[str, Hit] = {}
    for memory in memories_of(services, arguments):
        if own := memory.own(hits):
            with services.store.read(memory.owner) as view:
                found |= {memory.prefix + h.id: h for h in completed(view, memory.owner, own)}
    return [found[hit.id] for hit in hits]


def _sources(
    services: Services, hits: Sequence[Hit], arguments: Mapping[str, Any]
) -> dict[str, Source]:
    """Read the sources behind prefixed hits, by their prefixed ids."""
    found: dict[str, Source] = {}
    for memory in memories_of(services, arguments):
        if ids := {id for hit in memory.own(hits) for id in hit.source_ids}:
            with services.store.rows(memory.owner) as ledger:
                found |= {memory.prefix + id: one for id, one in ledger.sources(ids).items()}
    return found
