"""`context`: the profile, and the evidence that bears on one turn of a chat."""

from collections.abc import Mapping, Sequence
from datetime import UTC
from typing import Any

from memorist.domain import checks
from memorist.domain.inputs.messages import read_messages
from memorist.domain.notes import Quote
from memorist.domain.results import Context, Hit
from memorist.domain.times import now
from memorist.retrieval.evidence.block import EvidenceBlock, Written, join_evidence
from memorist.retrieval.evidence.selection import Choice, Query, select_evidence
from memorist.retrieval.filters import read_filters
from memorist.retrieval.profile.block import profile_text
from memorist.retrieval.profile.statements import Statements
from memorist.retrieval.query.follow_ups import interleaved, question_in_paste, searches
from memorist.retrieval.query.parse import ParsedQuery, read_question
from memorist.retrieval.query.types import policy_for
from memorist.retrieval.ranking.across import closeness, merge_rankings
from memorist.services import Services
from memorist.text.split import estimate_tokens
from memorist.workflows.common.builder import Graph
from memorist.workflows.recall.conversation import (
    for_the_caller,
    open_search_scope,
    read_history,
    search,
    with_swapped,
)
from memorist.workflows.recall.memories import Searched, memories_of
from memorist.workflows.recall.profile import (
    SearchProfile,
    classifier_or_none,
    profile_for,
    statements_of,
)
from memorist.workflows.recall.state import HITS_ONLY
from memorist.writes.sources.commit import clean
from memorist.writes.sources.threads import find_first_shown

_TOKENS_FOR_A_LINE = 40
# The most of `max_tokens` that goes to who the user is and what they are working on.
_PROFILE_SHARE = 2 / 3


def exclude_shown(services: Services, shown: object, given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the filters that leave out what a model sees of its chat, or was edited out of it."""
    settings = services.settings
    session_id = checks.read_optional_id(given["exclude_session"], "exclude_session", settings)
    chat, _ = clean(read_messages(shown, None, None, UTC, settings)[0], services)
    with services.store.rows(services.owner(given)) as ledger:
        first = find_first_shown(ledger, [item.source for item in chat], session_id)
    return dict(zip(("exclude_session", "exclude_from"), first or (None, None), strict=True))


def gather_context(
    services: Services,
    recall: Graph,
    query: object,
    history: object,
    max_tokens: object,
    arguments: Mapping[str, Any],
    profile: object,
) -> Context:
    """Write the profile and, in the room that is left, the evidence for the turn."""
    settings = services.settings
    text = checks.read_text(query, "query", settings, "max_query_bytes")
    room = checks.read_count(max_tokens, "max_tokens")
    earlier = [said for _, said in read_history(history, settings)]
    k = arguments["k"]
    if k is None:
        k = min(max(10, room // _TOKENS_FOR_A_LINE), settings.max_k)
    # The caller's `kinds` and `categories` may be iterators.
    filters = read_filters(arguments, services.zone(arguments.get("timezone")), settings)
    sized = {**arguments, "k": k, "kinds": filters.kinds, "categories": filters.categories}
    memories, found = memories_of(services, sized), SearchProfile([], [], [])
    if checks.read_flag(profile, "profile"):
        budget = min(settings.profile_tokens, int(room * _PROFILE_SHARE))
        found = profile_for(services, memories, budget, room)
    block = profile_text(found.lines)
    left = room - estimate_tokens(f"{block}\n") if block else room
    rankings, keywords_only = [], False
    for number, memory in enumerate(memories):
        quotes = [] if memory.shared else found.quotes
        rated, was_down = _evidence(services, recall, memory, text, earlier, quotes, left)
        keywords_only |= was_down
        rankings.append([((number, line), value) for line, value in rated])
    lines = [line for line, _ in merge_rankings(rankings)]
    evidence, hits = join_evidence(lines, left, k, is_shared=len(memories) > 1)
    hits += [hit for hit in found.hits if hit.id not in {shown.id for shown in hits}]
    return Context(
        text="\n".join(filter(None, [block, evidence])),
        hits=for_the_caller(services, hits, sized),
        profile=block,
        evidence=evidence,
        keywords_only=keywords_only,
    )


def _evidence(
    services: Services,
    recall: Graph,
    memory: Searched,
    text: str,
    earlier: Sequence[str],
    in_profile: Sequence[Quote],
    room: int,
) -> tuple[list[tuple[Written, float]], bool]:
    """Write one memory's lines, best first. Beside other memories, rate how close each is.

    Also return whether the embedder was down, so that they were found by keywords alone.
    """
    languages, arguments, k = services.languages, memory.arguments, memory.arguments["k"]
    texts = searches(text, earlier, languages) + question_in_paste(text, languages)
    parsed, rankings, is_down = [], [], False
    for one in texts:
        keys = ["hits", "parsed_query", "keywords_only"]
        state = recall.invoke(arguments | {"query": one}, context=HITS_ONLY, output_keys=keys)
        is_down |= state["keywords_only"]
        parsed.append(ParsedQuery(**state["parsed_query"]))
        rankings.append(list(map(Hit.model_validate, state["hits"])))
    hits = with_swapped(
        interleaved(rankings, k),
        text,
        policy_for(services.policy(memory.owner), text, languages).entity_swap,
        lambda query: search(services, recall, [query], arguments),
        services,
    )
    if not hits:
        return [], is_down
    if is_down:
        return _by_keywords(services, memory, hits, texts[0], in_profile, room), True
    classifier, vectors = services.classifier, [services.query_vector(one.text) for one in parsed]
    queries = [Query.of(*pair, classifier) for pair in zip(parsed, vectors, strict=True)]
    own = next((one for one, said in zip(queries, texts, strict=True) if said == text), None)
    was_asked = bool(earlier) and earlier[-1].rstrip().endswith(("?", "？"))
    if own and was_asked and own.may_be_an_answer:
        own = None
    elif text.strip() and not own and not was_asked:
        # It has no word to search for, as "ok", and answers nothing.
        bare = read_question(text, now().date(), (), languages)
        own = Query.of(bare, services.query_vector(bare.text), classifier)
    with open_search_scope(services, arguments) as (view, scope):
        statements, rated = Statements.of(view, classifier), []
        evidence = EvidenceBlock(view, scope, statements, in_profile, texts[0], languages)
        chosen = select_evidence(view, scope, statements, queries, own, hits, memory.owner.user_id)
        as_of, query = scope.filters.as_of, (parsed[0].text, vectors[0])
        for line in evidence.write(chosen, room, k, memory.mark):
            value = closeness(view, as_of, line.hit, query, languages) if memory.mark else 0.0
            rated.append((line._replace(hit=memory.prefixed(line.hit)), value))
    return rated, False


def _by_keywords(
    services: Services,
    memory: Searched,
    hits: Sequence[Hit],
    query: str,
    in_profile: Sequence[Quote],
    room: int,
) -> list[tuple[Written, float]]:
    """Write the hits as they were ranked: with no vectors, nothing tells which bear on the turn."""
    classifier = classifier_or_none(services)
    with open_search_scope(services, memory.arguments) as (view, scope):
        units = ((hit, view.cache.unit_at(hit.id, scope.filters.as_of)) for hit in hits)
        chosen = [Choice(hit, unit) for hit, unit in units if unit is not None]
        statements = statements_of(view, classifier)
        evidence = EvidenceBlock(view, scope, statements, in_profile, query, services.languages)
        lines = evidence.write(chosen, room, memory.arguments["k"], memory.mark)
        return [(line._replace(hit=memory.prefixed(line.hit)), line.hit.score) for line in lines]
