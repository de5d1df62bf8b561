"""The answer graph's middle: from hits to the numbered lines that the responder reads."""

from collections.abc import Sequence

from memorist.agents.responder import Evidence, Question
from memorist.agents.synthesizer import Synthesis
from memorist.domain.results import Hit
from memorist.domain.text import estimate_tokens
from memorist.domain.times import now, read_optional_time
from memorist.retrieval.context import excerpt, fit_lines
from memorist.retrieval.outdating import Mark, Marks
from memorist.retrieval.support import ANSWERS, RELEVANT, support
from memorist.workflows.agent_steps import NO_TASK, Json, assign
from memorist.workflows.answer_state import AnswerState
from memorist.workflows.searching import mark_outdated, reaching
from memorist.workflows.services import Services
from memorist.workflows.synthesizing import Line, condensed, linked_notes, synthesis_task

_TOKENS_FOR_A_HIT = 200


def weigh_evidence(state: AnswerState, services: Services) -> Json:
    query, languages = state["searches"][0], services.languages
    found = [Hit.model_validate(hit) for hit in state["hits"]]
    marks = mark_outdated(services, found, state)
    lines = fit_lines(found, query, _TOKENS_FOR_A_HIT * max(4, len(found)), languages, marks)
    hits = [hit for hit, _ in lines]
    return {
        "hits": [hit.model_dump(mode="json") for hit in hits],
        "supports": supports([_weighed_text(h, query, services) for h in hits], query, services),
        "marks": {id: mark.model_dump(mode="json") for id, mark in marks.items()},
        "lines": [Line(text=line, hits=[hit]).model_dump(mode="json") for hit, line in lines],
    } | _for_synthesizer(hits, state, services)


def use_synthesis(state: AnswerState, services: Services) -> Json:
    """The pieces replace the notes, if that is shorter. A note that seems to answer never goes."""
    notes = [Hit.model_validate(note) for note in state["subgraph"]]
    reply = Synthesis.model_validate(state["reply"])
    pieces = condensed(reply, notes, marks_in(state), services.languages)
    used = {hit.id for piece in pieces for hit in piece.hits}
    plain = [Line.model_validate(line) for line in state["lines"]]
    shown = {note.id for note in notes}
    kept = [
        line
        for line, hit, weight in zip(plain, state["hits"], state["supports"], strict=True)
        if hit["id"] not in used and (hit["id"] not in shown or weight >= ANSWERS)
    ]
    if not pieces or _size([*pieces, *kept]) >= _size(plain):
        return {}
    return {"lines": [line.model_dump(mode="json") for line in (*pieces, *kept)]}


def brief_responder(state: AnswerState, services: Services) -> Json:
    zone = services.zone(state.get("timezone"))
    as_of = read_optional_time(state.get("as_of"), zone, "as_of", end_of_day=True)
    weighed = zip(state["hits"], state["supports"], strict=True)
    relevant = {hit["id"] for hit, weight in weighed if weight >= RELEVANT}
    task = Question(
        question=state["question"],
        memories=[
            Evidence(line=line.text, relevant=any(hit.id in relevant for hit in line.hits))
            for line in map(Line.model_validate, state["lines"])
        ],
        history=[(role, text) for role, text in state["turns"]],
        today=(as_of or now().astimezone(zone)).date(),
        style=services.policy(services.owner(state)).answer_style,
        languages=list(services.languages),
    )
    return assign(task)


def supports(texts: Sequence[str], query: str, services: Services) -> list[float]:
    """How far each text bears on the query."""
    if not texts:
        return []
    cosines = services.vectors(texts) @ services.query_vector(query)
    return [
        round(support(query, text, float(cosine), services.languages), 4)
        for text, cosine in zip(texts, cosines, strict=True)
    ]


def marks_in(state: AnswerState) -> Marks:
    return {id: Mark.model_validate(mark) for id, mark in state["marks"].items()}


def _for_synthesizer(hits: Sequence[Hit], state: AnswerState, services: Services) -> Json:
    least = services.policy(services.owner(state)).synthesis_notes
    has_models = services.chats.keys() >= {"synthesizer", "responder"}
    if not has_models or not 0 < least <= sum(hit.layer == "note" for hit in hits):
        return NO_TASK
    with reaching(services, state) as (view, reach):
        notes, links = linked_notes(view, reach, hits, least)
    if not notes:
        return NO_TASK
    task = synthesis_task(state["searches"][0], notes, links, services.languages)
    return assign(task) | {"subgraph": [note.model_dump(mode="json") for note in notes]}


def _weighed_text(hit: Hit, query: str, services: Services) -> str:
    about = [hit.title, hit.place, None if hit.speaker in ("user", "assistant") else hit.speaker]
    text = excerpt(hit.text, query, _TOKENS_FOR_A_HIT // 2, services.languages)
    return ": ".join(filter(None, [*about, text]))


def _size(lines: Sequence[Line]) -> int:
    return sum(estimate_tokens(line.text) for line in lines)
