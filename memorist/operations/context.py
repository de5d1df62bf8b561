"""`context`: the profile, and the evidence that bears on one turn of a chat."""

from collections.abc import Mapping
from datetime import UTC
from typing import Any

from memorist.domain import checks
from memorist.domain.messages import read_messages
from memorist.domain.results import Context, Hit
from memorist.domain.times import now
from memorist.retrieval.evidence.block import EvidenceBlock
from memorist.retrieval.evidence.selection import Query, select_evidence
from memorist.retrieval.hits import with_note_metadata
from memorist.retrieval.profile.block import ProfileBlock, build_profile
from memorist.retrieval.profile.statements import Statements
from memorist.retrieval.query.follow_ups import interleaved, question_in_paste, searches
from memorist.retrieval.query.parse import ParsedQuery, read_question
from memorist.retrieval.query.types import policy_for
from memorist.services import Services
from memorist.text.split import estimate_tokens
from memorist.workflows.common.builder import Graph
from memorist.workflows.recall.conversation import (
    open_search_scope,
    read_history,
    search,
    with_swapped,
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
    """Search for the turn, then write the profile and, in the room that is left, the evidence."""
    settings, languages, owner = services.settings, services.languages, services.owner(arguments)
    text = checks.read_text(query, "query", settings, "max_query_bytes")
    room = checks.read_count(max_tokens, "max_tokens")
    wants_profile = checks.read_flag(profile, "profile")
    earlier = [said for _, said in read_history(history, settings)]
    texts = searches(text, earlier, languages) + question_in_paste(text, languages)
    k = arguments["k"]
    if k is None:
        k = min(max(10, room // _TOKENS_FOR_A_LINE), settings.max_k)
    sized = {**arguments, "k": k}

    parsed, rankings = [], []
    for one in texts:
        keys = ["hits", "parsed_query", "kinds"]
        state = recall.invoke(sized | {"query": one}, context=HITS_ONLY, output_keys=keys)
        # The caller's `kinds` may be an iterator.
        sized["kinds"] = state["kinds"]
        parsed.append(ParsedQuery(**state["parsed_query"]))
        rankings.append(list(map(Hit.model_validate, state["hits"])))
    swaps = policy_for(services.policy(owner), text, languages).entity_swap
    hits = interleaved(rankings, k)
    hits = with_swapped(hits, text, swaps, lambda query: search(recall, [query], sized), services)

    classifier = services.classifier
    queries = [Query.of(one, services.query_vector(one.text), classifier) for one in parsed if hits]
    own = next((one for one, said in zip(queries, texts, strict=False) if said == text), None)
    was_asked = bool(earlier) and earlier[-1].rstrip().endswith(("?", "？"))
    if own and was_asked and own.may_be_an_answer:
        own = None
    elif hits and text.strip() and not own and not was_asked:
        # It has no word to search for, as "ok", and answers nothing.
        bare = read_question(text, now().date(), (), languages)
        own = Query.of(bare, services.query_vector(bare.text), classifier)
    with open_search_scope(services, sized) as (view, scope):
        statements, block = Statements.of(view, classifier), ProfileBlock()
        if wants_profile:
            budget = min(settings.profile_tokens, int(room * _PROFILE_SHARE))
            block = build_profile(
                view, scope, statements, owner.user_id, languages, budget=budget, limit=room
            )
        left = room - estimate_tokens(f"{block.text}\n") if block.text else room
        evidence = EvidenceBlock(view, scope, statements, block.quotes, texts[0], languages)
        chosen = select_evidence(view, scope, statements, queries, own, hits, owner.user_id)
        written, shown = evidence.write(chosen, left, k)
        of_profile = with_note_metadata(view, block.result().hits)
    in_profile = [hit for hit in of_profile if hit.id not in {h.id for h in shown}]
    return Context(
        text="\n".join(filter(None, [block.text, written])),
        hits=shown + in_profile,
        profile=block.text,
        evidence=written,
    )
