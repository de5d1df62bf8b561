"""The answer graph's middle: from hits to the numbered lines that the responder reads."""

from collections.abc import Sequence

from memorist.agents.responder import Evidence, ResponderTask
from memorist.agents.synthesizer import Synthesis
from memorist.domain.results import Hit
from memorist.guards.question_terms import lacking
from memorist.retrieval.evidence.lines import (
    FieldsById,
    Writing,
    clocks,
    everything,
    excerpt,
    fit_lines,
    write_line,
)
from memorist.retrieval.evidence.outdated import Mark, Marks
from memorist.retrieval.evidence.relevance import ANSWERS, RELEVANT, support
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.text.split import estimate_tokens
from memorist.workflows.answer.state import AnswerState, choice_in, hits_in, policy_in, today_in
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.common.synthesis import Line, condensed, linked_notes, synthesis_task
from memorist.workflows.recall.conversation import mark_outdated, open_search_scope, read_fields

_TOKENS_FOR_A_HIT, _TOKENS_FOR_AN_ITEM = 200, 80
# With less, not even one line might fit.
_LEAST_ROOM = 100


def weigh_evidence(state: AnswerState, services: Services) -> Json:
    """Write the hits as lines within the token budget, and rate each one's relevance.

    If enough of them are linked notes, it also sets the synthesizer's task.
    """
    found, query = hits_in(state), " ".join(state["question_variants"])
    marks, fields = mark_outdated(services, found, state), read_fields(services, found, state)
    writing = Writing(query, services.languages, marks, fields, clocks(found))
    if read_wants(state["question"]).many:
        # Two photos may read alike, and both belong in a list.
        lines = [(hit, write_line(hit, _TOKENS_FOR_AN_ITEM, writing)) for hit in found]
    else:
        room = policy_in(state, services).context_tokens or _TOKENS_FOR_A_HIT * max(4, len(found))
        lines = fit_lines(found, max(room, _LEAST_ROOM), writing)
    hits = [hit for hit, _ in lines]
    return {
        "hits": [hit.model_dump(mode="json") for hit in hits],
        "relevance": weigh_hits(hits, state["question_variants"], fields, services),
        "outdated": {id: mark.model_dump(mode="json") for id, mark in marks.items()},
        "source_fields": {id: own.model_dump() for id, own in fields.items()},
        "lines": [Line(text=line, hits=[hit]).model_dump(mode="json") for hit, line in lines],
    } | _for_synthesizer(hits, state, services)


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
    weights = state["relevance"]
    if state["referents"]:
        # With "Rita" for "my sister", all that is said of Rita would seem to answer.
        weights = weigh_hits(hits_in(state), state["question_variants"][:1], {}, services)
    kept = [
        line
        for line, hit, weight in zip(plain, state["hits"], weights, strict=True)
        if hit["id"] not in used and (hit["id"] not in shown or weight >= ANSWERS)
    ]
    if not pieces or _size([*pieces, *kept]) >= _size(plain):
        return {}
    return {"lines": [line.model_dump(mode="json") for line in (*pieces, *kept)]}


def prepare_responder(state: AnswerState, services: Services) -> Json:
    """Give the responder the question and the lines, with what its reply is checked against."""
    choice = choice_in(state, services)
    weighed = zip(choice.hits, state["relevance"], strict=True)
    relevant = {hit.id for hit, weight in weighed if weight >= RELEVANT}
    relevant |= {referent.hit_id for referent in choice.referents}
    if choice.wants.many:
        relevant |= {hit.id for hit in choice.matches()}

    def evidence(line: Line) -> Evidence:
        whole = [choice.witnesses[hit.id] for hit in line.hits if hit.id in choice.witnesses]
        others = list(choice.witnesses.values())
        had = [
            name.text
            for name in choice.anchors.names
            if any(name not in lacking(choice.anchors, witness, others) for witness in whole)
        ]
        # Outside a list, the memory that explains a reference is cited beside this one.
        listed = [hit for hit in line.hits if choice.wants.many]
        meant = [referent.phrase for hit in listed for referent in choice.meant_in(hit)]
        return Evidence(
            line=line.text,
            relevant=any(hit.id in relevant for hit in line.hits),
            names=[*had, *meant],
            has_place=any(hit.place for hit in line.hits),
            listable=all(map(choice.is_listable, line.hits)),
        )

    task = ResponderTask(
        question=state["question"],
        asker=state["user_id"],
        memories=[evidence(Line.model_validate(line)) for line in state["lines"]],
        history=[(turn["role"], turn["content"]) for turn in state["recent_turns"]],
        today=today_in(state, services),
        style=policy_in(state, services).answer_style,
        languages=list(services.languages),
    )
    return set_agent_task(task)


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


def _for_synthesizer(hits: Sequence[Hit], state: AnswerState, services: Services) -> Json:
    least = policy_in(state, services).synthesis_notes
    has_models = services.chats.keys() >= {"synthesizer", "responder"}
    # A list needs each of its items, and a second search adds to what was condensed or not.
    if state["first_answer"] or read_wants(state["question"]).many:
        return NO_TASK
    # The synthesizer's pieces are dated by their notes.
    hits = [hit for hit in hits if hit.time_known]
    if not has_models or not 0 < least <= sum(hit.layer == "note" for hit in hits):
        return NO_TASK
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
