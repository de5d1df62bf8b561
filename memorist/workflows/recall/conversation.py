"""Running the recall graph for a question that is part of a conversation."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from memorist.domain.messages import read_turns
from memorist.domain.results import Hit
from memorist.domain.settings import Settings
from memorist.domain.times import now
from memorist.retrieval.evidence.anchors import read_anchors
from memorist.retrieval.evidence.lines import Fields, FieldsById
from memorist.retrieval.evidence.outdated import Marks, marks_of
from memorist.retrieval.filters import SearchScope, read_filters
from memorist.retrieval.query.follow_ups import interleaved
from memorist.services import Services
from memorist.stores.view import View
from memorist.text.terms import terms
from memorist.workflows.common.builder import Graph
from memorist.workflows.recall.state import HITS_ONLY


def read_history(history: object, settings: Settings) -> list[tuple[str, str]]:
    """Each turn's role and text, without system prompts and tool output."""
    turns = read_turns(history or [], "history", settings)
    return [(turn.role, turn.text) for turn in turns if turn.text.strip()]


def recall_hits(recall: Graph, arguments: Mapping[str, Any]) -> list[Hit]:
    """Run the recall graph for its hits alone."""
    return list(map(Hit.model_validate, recall.invoke(arguments, context=HITS_ONLY)["hits"]))


def search(recall: Graph, queries: Sequence[str], arguments: Mapping[str, Any]) -> list[Hit]:
    """Search for each query, and interleave their hits."""
    found = [recall_hits(recall, {**arguments, "query": query}) for query in queries]
    return interleaved(found, arguments["k"])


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
    with open_search_scope(services, arguments) as (view, reach):
        return marks_of(view, reach, hits, services.languages)


def mark_undated(
    services: Services, hits: Sequence[Hit], arguments: Mapping[str, Any]
) -> list[Hit]:
    """A note made only from sources of unknown time has no known time either."""
    ids = {id for hit in hits if hit.layer == "note" for id in hit.source_ids}
    if not ids:
        return list(hits)
    with services.store.read(services.owner(arguments)) as view:
        undated = {id for id, source in view.ledger.sources(ids).items() if source.at is None}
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
    ids = [hit.id for hit in hits if hit.layer == "source"]
    if not ids:
        return {}
    with services.store.read(services.owner(arguments)) as view:
        found = {id: Fields.of(source) for id, source in view.ledger.sources(ids).items()}
    return {id: fields for id, fields in found.items() if fields != Fields()}
