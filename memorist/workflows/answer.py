"""The answer graph: recall, then reply with checked citations, or abstain."""

from typing import NotRequired

from langgraph.graph import END, START
from typing_extensions import TypedDict

from memorist.agents.responder import Evidence, Question, Responder, Response, upheld_citations
from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Answer, Hit, Usage
from memorist.domain.times import now, read_optional_time
from memorist.retrieval.context import excerpt, fit_lines
from memorist.retrieval.follow_ups import searches
from memorist.retrieval.support import ANSWERS, RELEVANT, only_asks, support
from memorist.workflows.agent_steps import (
    NO_TASK,
    AgentState,
    Json,
    add_agent,
    assign,
    prompt_context,
)
from memorist.workflows.recall import build_recall
from memorist.workflows.remember_state import Message
from memorist.workflows.searching import read_history, search
from memorist.workflows.services import Services
from memorist.workflows.wiring import GetServices, Graph, Wiring

DO_NOT_KNOW = "I don't know: nothing in memory answers that."
_HISTORY_TURNS, _HISTORY_TOKENS = 6, 200
_TOKENS_FOR_A_HIT = 200


class AnswerInput(TypedDict):
    question: str
    user_id: str
    history: NotRequired[list[Message] | None]
    namespace: NotRequired[str | None]
    k: NotRequired[int | None]
    as_of: NotRequired[str | None]
    kinds: NotRequired[list[str] | None]
    session_id: NotRequired[str | None]
    since: NotRequired[str | None]
    until: NotRequired[str | None]
    where: NotRequired[Json | None]
    timezone: NotRequired[str | None]
    dry_run: NotRequired[bool]


class AnswerOutput(TypedDict, total=False):
    answer: Json


class AnswerState(AnswerInput, AnswerOutput, AgentState, total=False):
    turns: list[list[str]]
    searches: list[str]
    hits: list[Json]
    # How far each hit bears on the question.
    supports: list[float]


_FILTERS = ("as_of", "kinds", "session_id", "since", "until", "where", "timezone")


def build_answer(services: GetServices, *, studio: bool = False) -> Graph:
    recall_graph = build_recall(services)

    def recall(state: AnswerState, services: Services) -> Json:
        owner = services.owner(state)
        k = services.policy(owner).answer_depth if state.get("k") is None else state["k"]
        arguments = {name: state.get(name) for name in _FILTERS} | owner._asdict() | {"k": k}
        hits = search(recall_graph, state["searches"], arguments)
        return {"hits": [hit.model_dump(mode="json") for hit in hits]}

    wiring = Wiring(
        services,
        AnswerState,
        takes=AnswerInput,
        gives=AnswerOutput,
        context=prompt_context("responder"),
    )
    wiring.nodes(read_question, recall, weigh_evidence, quote_evidence, cite)
    add_agent(wiring, Responder(), then="cite", keep_state=keep_evidence, survives_outage=False)
    wiring.edges(START, "read_question", "recall", "weigh_evidence")
    wiring.branch("weigh_evidence", who_answers, "responder", "quote_evidence")
    wiring.edges("responder_keep_state", "quote_evidence", END)
    wiring.edges("cite", END)
    return wiring.compile("answer", studio=studio)


def read_question(state: AnswerState, services: Services) -> Json:
    settings = services.settings
    question = checks.read_text(state.get("question"), "question", settings, "max_query_bytes")
    if not question.strip():
        raise InvalidInputError("question is empty. Give the text of a question.")
    turns = read_history(state.get("history"), settings)[-_HISTORY_TURNS:]
    return {
        "question": question,
        "history": None,
        "turns": [
            [role, excerpt(text, question, _HISTORY_TOKENS, services.languages)]
            for role, text in turns
        ],
        "searches": searches(question, [text for _, text in turns], services.languages),
        "usage": Usage().model_dump(),
    }


def weigh_evidence(state: AnswerState, services: Services) -> Json:
    query, languages = state["searches"][0], services.languages
    found = [Hit.model_validate(hit) for hit in state["hits"]]
    lines = fit_lines(found, query, _TOKENS_FOR_A_HIT * max(4, len(found)), languages)
    if not lines:
        return NO_TASK | {"hits": [], "supports": []}
    texts = [_weighed_text(hit, query, services) for hit, _ in lines]
    cosines = services.vectors(texts) @ services.query_vector(query)
    supports = [
        round(support(query, text, float(cosine), languages), 4)
        for text, cosine in zip(texts, cosines, strict=True)
    ]
    update = {"hits": [hit.model_dump(mode="json") for hit, _ in lines], "supports": supports}
    if "responder" not in services.chats:
        return NO_TASK | update
    zone = services.zone(state.get("timezone"))
    as_of = read_optional_time(state.get("as_of"), zone, "as_of", end_of_day=True)
    task = Question(
        question=state["question"],
        memories=[
            Evidence(line=line, relevant=weight >= RELEVANT)
            for (_, line), weight in zip(lines, supports, strict=True)
        ],
        history=[(role, text) for role, text in state["turns"]],
        today=(as_of or now().astimezone(zone)).date(),
        style=services.policy(services.owner(state)).answer_style,
        languages=list(languages),
    )
    return assign(task) | update


def who_answers(state: AnswerState, services: Services) -> str:
    return "responder" if state["task"] else "quote_evidence"


def keep_evidence(state: AnswerState, services: Services) -> Json:
    """The responder's keep-state: the evidence stands, and is quoted."""
    return {}


def quote_evidence(state: AnswerState, services: Services) -> Json:
    """The best hit verbatim, if any seems to answer."""
    hits = map(Hit.model_validate, state["hits"])
    weighed = [pair for pair in zip(hits, state["supports"], strict=True) if not only_asks(pair[0])]
    if all(weight < ANSWERS for _, weight in weighed):
        return _answered(state, Answer(text=DO_NOT_KNOW, abstained=True))
    relevant = (hit for hit, weight in weighed if weight >= RELEVANT)
    best = min(relevant, key=lambda hit: hit.superseded)
    return _answered(state, Answer(text=best.text, citations=[best]))


def cite(state: AnswerState, services: Services) -> Json:
    task, reply = Question.model_validate(state["task"]), Response.model_validate(state["reply"])
    citations = [Hit.model_validate(state["hits"][n - 1]) for n in upheld_citations(task, reply)]
    # Words that cite nothing could be an invention, so they are not passed on.
    text = reply.answer.strip() if citations else DO_NOT_KNOW
    answer = Answer(text=text, citations=citations, abstained=not citations, generated=True)
    return _answered(state, answer)


def _weighed_text(hit: Hit, query: str, services: Services) -> str:
    about = [hit.title, hit.place, None if hit.speaker in ("user", "assistant") else hit.speaker]
    text = excerpt(hit.text, query, _TOKENS_FOR_A_HIT // 2, services.languages)
    return ": ".join(filter(None, [*about, text]))


def _answered(state: AnswerState, answer: Answer) -> Json:
    return {"answer": answer.model_dump(mode="json") | {"usage": state["usage"]}}
