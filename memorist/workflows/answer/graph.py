"""The answer graph: recall, reply with checked citations or abstain, perhaps search again."""

from collections.abc import Sequence

from langgraph.graph import END, START, StateGraph

from memorist.agents.planner import Planner
from memorist.agents.responder import Responder, ResponderTask, Response, upheld_citations
from memorist.agents.synthesizer import Synthesizer
from memorist.agents.verifier import Verifier
from memorist.domain import checks
from memorist.domain.blocks import PROFILE_TAG
from memorist.domain.errors import InvalidInputError
from memorist.domain.messages import read_turns
from memorist.domain.results import Answer, Hit, Usage
from memorist.retrieval.evidence.extractive import best_quote, short_quote
from memorist.retrieval.evidence.lines import excerpt, place_of
from memorist.retrieval.query.follow_ups import searches
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.workflows.answer.evidence import (
    marks_in,
    prepare_responder,
    supports,
    use_synthesis,
    weigh_evidence,
)
from memorist.workflows.answer.plan import (
    after_plan,
    after_planner_failure,
    after_references,
    prepare_planner,
    read_plan,
    split_question,
)
from memorist.workflows.answer.search import Searches
from memorist.workflows.answer.state import (
    AnswerInput,
    AnswerOutput,
    AnswerState,
    choice_in,
    policy_in,
)
from memorist.workflows.answer.verify import (
    DO_NOT_KNOW,
    apply_verdict,
    cited_claim,
    prepare_verifier,
    verify_or_learn,
)
from memorist.workflows.common.agent_node import add_agent, prompt_context
from memorist.workflows.common.builder import GetServices, Graph, compile_graph, with_services
from memorist.workflows.common.state import Json, Message
from memorist.workflows.recall.graph import build_recall

_HISTORY_TURNS, _HISTORY_TOKENS = 6, 200


def build_answer(services: GetServices, *, studio: bool = False) -> Graph:
    """Build and compile the answer graph."""
    searcher = Searches(build_recall(services))
    bind = with_services(services)
    graph = StateGraph(
        AnswerState,
        context_schema=prompt_context("synthesizer", "responder", "planner", "verifier"),
        input_schema=AnswerInput,
        output_schema=AnswerOutput,
    )

    # Find the evidence.
    graph.add_edge(START, "read_question")
    graph.add_node(bind(read_question))
    graph.add_edge("read_question", "resolve_references")
    graph.add_node(bind(searcher.resolve_references))
    graph.add_conditional_edges(
        "resolve_references", bind(after_references), ["split_question", "recall"]
    )
    graph.add_node(bind(split_question))
    graph.add_edge("split_question", "planner")
    add_agent(graph, services, Planner(), then="read_plan", keep_state=keep_evidence)
    graph.add_conditional_edges(
        "planner_keep_state", after_planner_failure, ["recall", "keep_answer"]
    )
    graph.add_node(bind(read_plan))
    graph.add_conditional_edges("read_plan", after_plan, ["recall", "search_again"])
    graph.add_node(bind(searcher.recall))
    graph.add_edge("recall", "weigh_evidence")
    graph.add_node(bind(weigh_evidence))
    graph.add_conditional_edges(
        "weigh_evidence",
        bind(after_weighing),
        ["synthesizer", "prepare_responder", "quote_evidence"],
    )

    # Answer with a model, or else with a quote.
    add_agent(graph, services, Synthesizer(), then="use_synthesis", keep_state=keep_evidence)
    graph.add_edge("synthesizer_keep_state", "prepare_responder")
    graph.add_node(bind(use_synthesis))
    graph.add_edge("use_synthesis", "prepare_responder")
    graph.add_node(bind(prepare_responder))
    graph.add_edge("prepare_responder", "responder")
    add_agent(
        graph, services, Responder(), then="cite", keep_state=keep_evidence, survives_outage=False
    )
    graph.add_edge("responder_keep_state", "quote_evidence")
    graph.add_node(bind(quote_evidence))
    graph.add_conditional_edges(
        "quote_evidence", bind(verify_or_learn), ["prepare_verifier", "learn"]
    )
    graph.add_node(bind(cite))
    graph.add_conditional_edges(
        "cite", bind(after_cite), ["prepare_planner", "prepare_verifier", "learn"]
    )

    # Search once more, by way of the planner, if something is missing.
    graph.add_node(bind(prepare_planner))
    graph.add_edge("prepare_planner", "planner")
    graph.add_node(bind(searcher.search_again))
    graph.add_conditional_edges(
        "search_again", after_second_search, ["weigh_evidence", "keep_answer"]
    )
    graph.add_node(bind(keep_answer))
    graph.add_conditional_edges("keep_answer", bind(verify_or_learn), ["prepare_verifier", "learn"])

    # Verify a doubtful answer, and learn from what was cited.
    graph.add_node(bind(prepare_verifier))
    graph.add_edge("prepare_verifier", "verifier")
    add_agent(graph, services, Verifier(), then="apply_verdict", keep_state=keep_evidence)
    graph.add_edge("verifier_keep_state", "learn")
    graph.add_node(bind(apply_verdict))
    graph.add_edge("apply_verdict", "learn")
    graph.add_node(bind(searcher.learn))
    graph.add_edge("learn", END)
    return compile_graph(graph, "answer", studio=studio)


def read_question(state: AnswerState, services: Services) -> Json:
    """Check the question, and make the first queries from it and the recent turns."""
    settings = services.settings
    question = checks.read_text(state.get("question"), "question", settings, "max_query_bytes")
    if not question.strip():
        raise InvalidInputError("question is empty. Give the text of a question.")
    history = read_turns(state.get("history") or [], "history", settings)
    turns = [(turn.role, turn.text) for turn in history if turn.text.strip()][-_HISTORY_TURNS:]
    # A system message that is the user's profile is shown to the responder, and not searched for.
    system = [str(turn.fields.get("content")) for turn in history if turn.role == "system"]
    profile = [text for text in system if text.startswith(f"<{PROFILE_TAG}>")][-1:]
    return {
        "question": question,
        "history": None,
        "recent_turns": [Message(role="system", content=text) for text in profile]
        + [
            Message(role=role, content=excerpt(text, question, _HISTORY_TOKENS, services.languages))
            for role, text in turns
        ],
        "queries": searches(question, [text for _, text in turns], services.languages),
        "first_answer": None,
        "cited_claim": None,
        "usage": Usage().model_dump(),
    }


def after_weighing(state: AnswerState, services: Services) -> str:
    """Quote if there is no model or no hit; else go to the synthesizer if it has a task."""
    if not state["hits"] or "responder" not in services.chats:
        return "quote_evidence"
    return "synthesizer" if state["task"] else "prepare_responder"


def keep_evidence(state: AnswerState, services: Services) -> Json:
    """Change nothing: when an agent fails, the evidence and any answer stand."""
    return {}


def quote_evidence(state: AnswerState, services: Services) -> Json:
    """Answer with no model: a list's matches, a place, or the best hit's own words."""
    choice, question, languages = choice_in(state, services), state["question"], services.languages
    matches = choice.matches() if choice.wants.many else []
    if matches:
        quotes = dict.fromkeys(short_quote(hit.text, question, languages) for hit in matches)
        text = _ids(matches) if choice.wants.ids else "\n".join(quotes)
        return _answered(state, Answer(text=text, citations=matches))
    candidates = choice.candidates(
        state["relevance"], lambda text, query: supports([text], [query], services)[0]
    )
    if choice.wants.ids or not candidates:
        return _answered(state, Answer(text=DO_NOT_KNOW, abstained=True))
    best = best_quote(
        candidates,
        marks_in(state),
        lambda texts: supports(texts, state["question_variants"], services),
        languages,
    )
    # As a hit of this search it has its score.
    cited = next((hit for hit in choice.hits if hit.id == best.hit.id), best.hit)
    text, place = short_quote(best.text, question, languages), place_of(cited, choice.fields)
    if place and (not text or (choice.wants.place and cited.kind in ("photo", "video"))):
        text = place
    elif place and choice.wants.place and place not in text:
        text = f"{text} ({place})"
    meant = choice.meant_in(cited) if cited in choice.hits else []
    explaining = [h for h in choice.hits if h != cited and any(r.hit_id == h.id for r in meant)]
    return _answered(state, Answer(text=text or cited.id, citations=[cited, *explaining]))


def cite(state: AnswerState, services: Services) -> Json:
    """Make the responder's reply an answer with its valid citations, or abstain if it has none."""
    task, reply = (
        ResponderTask.model_validate(state["task"]),
        Response.model_validate(state["reply"]),
    )
    lines = [state["lines"][number - 1] for number in upheld_citations(task, reply)]
    cited = {hit["id"]: hit for line in lines for hit in line["hits"]}
    citations = [Hit.model_validate(hit) for hit in cited.values()]
    text = _ids(citations) if read_wants(task.question).ids else reply.answer.strip()
    # Words that cite nothing could be an invention, so they are not passed on.
    text = text if citations else DO_NOT_KNOW
    answer = Answer(text=text, citations=citations, abstained=not citations, generated=True)
    claim = cited_claim(state, task, reply, lines) if citations else state["cited_claim"]
    return _answered(state, answer) | {"cited_claim": claim}


def after_cite(state: AnswerState, services: Services) -> str:
    """Plan a second search if something is missing and none was made; else verify or finish."""
    wanted = state["answer"]["abstained"] or Response.model_validate(state["reply"]).wants_more
    allowed = "planner" in services.chats and policy_in(state, services).planner_queries
    if wanted and allowed and not state["first_answer"]:
        return "prepare_planner"
    return verify_or_learn(state, services)


def after_second_search(state: AnswerState) -> str:
    """Answer again if the second search found more; else keep the answer."""
    return "weigh_evidence" if state["found_more"] else "keep_answer"


def keep_answer(state: AnswerState, services: Services) -> Json:
    """Keep the first answer, as the second search added nothing."""
    return _answered(state, Answer.model_validate(state["answer"]))


def _ids(hits: Sequence[Hit]) -> str:
    return ", ".join(hit.id for hit in hits)


def _answered(state: AnswerState, answer: Answer) -> Json:
    """Set the answer, unless an abstention or a mere quote would replace a partial one."""
    first = state["first_answer"]
    if first and not first["abstained"] and (answer.abstained or not answer.generated):
        answer = Answer.model_validate(first)
    return {"answer": answer.model_dump(mode="json")}
