"""The answer graph's middle: from hits to the numbered lines that the responder reads."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

from memorist.agents.planner import Plan
from memorist.agents.responder import Evidence, ResponderTask
from memorist.agents.synthesizer import Synthesis
from memorist.domain.results import Hit
from memorist.retrieval.evidence.lines import (
    FieldsById,
    LineBudget,
    Writing,
    clocks,
    everything,
    excerpt,
    write_line,
)
from memorist.retrieval.evidence.order import by_conversation
from memorist.retrieval.evidence.outdated import Mark, Marks
from memorist.retrieval.evidence.relevance import ANSWERS, support
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.text.split import estimate_tokens
from memorist.workflows.answer.state import AnswerState, hits_in, policy_in, today_in
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.common.synthesis import Line, condensed, linked_notes, synthesis_task
from memorist.workflows.recall.conversation import mark_outdated, open_search_scope, read_fields
from memorist.workflows.recall.memories import Searched, memories_of, plain
from memorist.workflows.recall.profile import profile_for

_TOKENS_FOR_A_HIT, _TOKENS_FOR_AN_ITEM = 200, 80
# The best hits may be read at more length.
_LEADING_HITS, _TOKENS_FOR_A_LEADING_HIT = 3, 500
_SHARED = "From a shared memory, in which the user may be someone else:"
LEAST_ROOM = 100
"""With fewer tokens, not even one line might fit."""
CLOSE_HITS = 12
"""How many of the best hits may be quoted or condensed."""
# The responder's instructions, the profile, the question and the reply.
_TOKENS_BESIDE_MEMORIES = 2_500


def weigh_evidence(state: AnswerState, services: Services) -> Json:
    """Write the hits as lines until the token budget is full, and rate the best ones' relevance.

    If enough of those are linked notes that bear on the question, it sets the synthesizer's task.
    """
    found, policy = hits_in(state), policy_in(state, services)
    query = " ".join([*state["question_variants"], *_planned_queries(state)])
    marks, fields = mark_outdated(services, found, state), read_fields(services, found, state)
    memories = memories_of(services, state)
    whose = {hit.id: one.mark for one in memories for hit in found if one.holds(hit)}
    writing = Writing(query, services.languages, marks, fields, clocks(found), whose)
    # Two photos may read alike, and both belong in a list.
    listed, others = found[: state["listed"]], found[state["listed"] :]
    lines = [(hit, write_line(hit, _TOKENS_FOR_AN_ITEM, writing)) for hit in listed]
    room = policy.context_tokens or _TOKENS_FOR_A_HIT * max(4, len(found))
    if state["rounds"]:
        room = min(room, policy.answer_tokens - state["tokens_read"])
    if window := services.settings.context_window:
        room = min(room, window - _TOKENS_BESIDE_MEMORIES)
    budget = LineBudget(max(room, LEAST_ROOM), len(others), writing)
    is_list = read_wants(state["question"]).many
    for rank, hit in enumerate(others):
        most = _TOKENS_FOR_A_LEADING_HIT if rank < _LEADING_HITS else _TOKENS_FOR_A_HIT
        if line := budget.take(hit, max(most, room // len(others)), may_repeat=is_list):
            lines.append((hit, line))
    hits = [hit for hit, _ in lines]
    close = hits[:CLOSE_HITS] if "responder" in services.chats else hits
    relevance = weigh_hits(close, state["question_variants"], fields, services)
    return {
        "hits": [hit.model_dump(mode="json") for hit in hits],
        "relevance": relevance,
        "outdated": {id: mark.model_dump(mode="json") for id, mark in marks.items()},
        "source_fields": {id: own.model_dump() for id, own in fields.items()},
        "lines": [Line(text=line, hits=[hit]).model_dump(mode="json") for hit, line in lines],
    } | _for_synthesizer(close, relevance, state, services)


def use_synthesis(state: AnswerState, services: Services) -> Json:
    """Replace notes by the synthesizer's summaries, if those are shorter.

    A note that seems to answer the question is dropped only if a summary cites it.
    """
    notes = [Hit.model_validate(note) for note in state["notes_to_condense"]]
    reply = Synthesis.model_validate(state["reply"])
    pieces = condensed(reply, notes, marks_in(state), services.languages)
    used = {hit.id for piece in pieces for hit in piece.hits}
    plain = [Line.model_validate(line) for line in state["lines"]]
    shown = {note.id for note in notes}
    close, weights = hits_in(state)[:CLOSE_HITS], state["relevance"]
    if state["referents"]:
        # With "Rita" for "my sister", all that is said of Rita would seem to answer.
        weights = weigh_hits(close, state["question_variants"][:1], {}, services)
    used |= {
        hit.id for hit, w in zip(close, weights, strict=True) if hit.id in shown and w < ANSWERS
    }
    kept = [line for line in plain if line.hits[0].id not in used]
    if not pieces or _size([*pieces, *kept]) >= _size(plain):
        return {}
    return {"lines": [line.model_dump(mode="json") for line in (*pieces, *kept)]}


def prepare_responder(state: AnswerState, services: Services) -> Json:
    """Give the responder the profile, and the lines by conversation in the order they were said."""
    found, memories = list(map(Line.model_validate, state["lines"])), memories_of(services, state)
    profile = profile_for(services, memories, services.settings.profile_tokens)
    headed = [
        (heading, [Line(text=text.removeprefix("- "), hits=[hit]) for _, text, hit in group])
        for heading, group in groupby(profile.lines, itemgetter(0))
    ]
    placed = set[str]()
    for memory in memories:
        heading = _SHARED if memory.shared else "What the search found:" if headed else ""
        for number, group in enumerate(_conversations(found, memory, services)):
            headed.append(("" if number else heading, group))
            placed.update(line.hits[0].id for line in group)
    lines = [line for _, group in headed for line in group]
    task = ResponderTask(
        question=state["question"],
        memories=[
            Evidence(line=line.text, heading=None if row else heading)
            for heading, group in headed
            for row, line in enumerate(group)
        ],
        history=[(turn["role"], turn["content"]) for turn in state["recent_turns"]],
        today=today_in(state, services),
        style=policy_in(state, services).answer_style,
        searched=state["searched"],
    )
    read = (hit.id for line in found if line.hits[0].id in placed for hit in line.hits)
    return set_agent_task(task) | {
        "lines": [line.model_dump(mode="json") for line in lines],
        "profile_lines": len(profile.lines),
        "seen_ids": list(dict.fromkeys([*state["seen_ids"], *read])),
        "tokens_read": state["tokens_read"] + _size(lines),
    }


def weigh_hits(
    hits: Sequence[Hit], variants: Sequence[str], fields: FieldsById, services: Services
) -> list[float]:
    """Rate how far each hit bears on the variant of the question that suits it best."""
    query, size = " ".join(variants), _TOKENS_FOR_A_HIT // 2
    texts = [everything(h, fields, excerpt(h.text, query, size, services.languages)) for h in hits]
    return supports(texts, variants, services)


def supports(texts: Sequence[str], queries: Sequence[str], services: Services) -> list[float]:
    """Rate how far each text bears on any of the queries."""
    if not texts:
        return []
    asked = [(query, services.query_vector(query)) for query in queries]
    return [
        round(max(support(q, text, float(vector @ v), services.languages) for q, v in asked), 4)
        for text, vector in zip(texts, services.vectors(texts), strict=True)
    ]


def marks_in(state: AnswerState) -> Marks:
    """Return what is out of date in each superseded hit, as models."""
    return {id: Mark.model_validate(mark) for id, mark in state["outdated"].items()}


def _conversations(lines: Sequence[Line], memory: Searched, services: Services) -> list[list[Line]]:
    """Group one memory's lines, less any that was forgotten since the search."""
    own = [(line, plain(line.hits[0])) for line in lines if memory.holds(line.hits[0])]
    with open_search_scope(services, memory.arguments) as (view, scope):
        units = [(line, hit, view.cache.unit_at(hit.id, scope.filters.as_of)) for line, hit in own]
        placed = [(line, hit, unit) for line, hit, unit in units if unit is not None]
        groups = by_conversation(view.cache, placed, lambda one: one[1:])
    return [[line for line, _, _ in group] for group in groups]


def _planned_queries(state: AnswerState) -> list[str]:
    if not state["rounds"]:
        return []
    plan = Plan.model_validate(state["plan"])
    return [*plan.queries, *(search.query for search in plan.filtered)]


def _for_synthesizer(
    hits: Sequence[Hit], relevance: Sequence[float], state: AnswerState, services: Services
) -> Json:
    least = policy_in(state, services).synthesis_notes
    has_models = services.chats.keys() >= {"synthesizer", "responder"}
    # A list needs each of its items, and a later round adds to what was condensed or not.
    if state["rounds"] or read_wants(state["question"]).many or not (has_models and least):
        return NO_TASK
    weighed = zip(hits, relevance, strict=True)
    if sum(hit.layer == "note" and weight >= ANSWERS for hit, weight in weighed) < least:
        return NO_TASK
    # The synthesizer's pieces are dated by their notes.
    hits = [hit for hit in hits if hit.time_known]
    with open_search_scope(services, state) as (view, reach):
        notes, links = linked_notes(view, reach, hits, least)
    if not notes:
        return NO_TASK
    task = synthesis_task(state["queries"][0], notes, links, services.languages)
    return set_agent_task(task) | {
        "notes_to_condense": [note.model_dump(mode="json") for note in notes]
    }


def _size(lines: Sequence[Line]) -> int:
    return sum(estimate_tokens(line.text) for line in lines)
