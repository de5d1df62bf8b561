"""The answer graph: recall, condense what is linked, reply with checked citations or abstain."""

from langgraph.graph import END, START

from memorist.agents.responder import Question, Responder, Response, upheld_citations
from memorist.agents.synthesizer import Synthesizer
from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Answer, Hit, Usage
from memorist.retrieval.context import excerpt
from memorist.retrieval.follow_ups import searches
from memorist.retrieval.quoting import best_quote
from memorist.retrieval.support import ANSWERS, RELEVANT, only_asks
from memorist.workflows.agent_steps import Json, add_agent, prompt_context
from memorist.workflows.answer_evidence import (
    brief_responder,
    marks_in,
    supports,
    use_synthesis,
    weigh_evidence,
)
from memorist.workflows.answer_state import AnswerInput, AnswerOutput, AnswerState
from memorist.workflows.recall import build_recall
from memorist.workflows.searching import read_history, search
from memorist.workflows.services import Services
from memorist.workflows.wiring import GetServices, Graph, Wiring

DO_NOT_KNOW = "I don't know: nothing in memory answers that."
_HISTORY_TURNS, _HISTORY_TOKENS = 6, 200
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
        context=prompt_context("synthesizer", "responder"),
    )
    wiring.nodes(read_question, recall, weigh_evidence, use_synthesis, brief_responder)
    wiring.nodes(quote_evidence, cite)
    add_agent(wiring, Synthesizer(), then="use_synthesis", keep_state=keep_evidence)
    add_agent(wiring, Responder(), then="cite", keep_state=keep_evidence, survives_outage=False)
    wiring.edges(START, "read_question", "recall", "weigh_evidence")
    wiring.branch("weigh_evidence", who_answers, "synthesizer", "brief_responder", "quote_evidence")
    wiring.edges("use_synthesis", "brief_responder", "responder")
    wiring.edges("synthesizer_keep_state", "brief_responder")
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


def who_answers(state: AnswerState, services: Services) -> str:
    if not state["hits"] or "responder" not in services.chats:
        return "quote_evidence"
    return "synthesizer" if state["task"] else "brief_responder"


def keep_evidence(state: AnswerState, services: Services) -> Json:
    """Either agent's keep-state: the evidence stands as it is."""
    return {}


def quote_evidence(state: AnswerState, services: Services) -> Json:
    """The best hit verbatim, if any seems to answer; for an old value, the current one."""
    hits = map(Hit.model_validate, state["hits"])
    weighed = [pair for pair in zip(hits, state["supports"], strict=True) if not only_asks(pair[0])]
    if all(weight < ANSWERS for _, weight in weighed):
        return _answered(state, Answer(text=DO_NOT_KNOW, abstained=True))
    best = best_quote(
        [hit for hit, weight in weighed if weight >= RELEVANT],
        marks_in(state),
        lambda texts: supports(texts, state["searches"][0], services),
        services.languages,
    )
    # As a hit of this search it has its score.
    cited = next((hit for hit, _ in weighed if hit.id == best.hit.id), best.hit)
    return _answered(state, Answer(text=best.text, citations=[cited]))


def cite(state: AnswerState, services: Services) -> Json:
    task, reply = Question.model_validate(state["task"]), Response.model_validate(state["reply"])
    lines = [state["lines"][number - 1] for number in upheld_citations(task, reply)]
    cited = {hit["id"]: hit for line in lines for hit in line["hits"]}
    citations = [Hit.model_validate(hit) for hit in cited.values()]
    # Words that cite nothing could be an invention, so they are not passed on.
    text = reply.answer.strip() if citations else DO_NOT_KNOW
    answer = Answer(text=text, citations=citations, abstained=not citations, generated=True)
    return _answered(state, answer)


def _answered(state: AnswerState, answer: Answer) -> Json:
    return {"answer": answer.model_dump(mode="json") | {"usage": state["usage"]}}
