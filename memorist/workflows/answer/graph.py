"""The answer graph: recall, reply or say what is missing, and search again while it helps."""

from langgraph.graph import END, START, StateGraph

from memorist.agents.planner import Planner
from memorist.agents.responder import Responder
from memorist.agents.synthesizer import Synthesizer
from memorist.agents.verifier import Verifier
from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.messages import read_turns
from memorist.domain.results import Answer, Usage
from memorist.retrieval.evidence.lines import excerpt
from memorist.retrieval.query.follow_ups import searches
from memorist.services import Services
from memorist.workflows.answer.evidence import (
    prepare_responder,
    use_synthesis,
    weigh_evidence,
)
from memorist.workflows.answer.plan import (
    add_sub_questions,
    after_plan,
    after_planner_failure,
    after_references,
    prepare_planner,
    read_plan,
    should_search_again,
    split_question,
)
from memorist.workflows.answer.quote import DO_NOT_KNOW, quote_evidence
from memorist.workflows.answer.search import Searches
from memorist.workflows.answer.state import (
    AnswerInput,
    AnswerOutput,
    AnswerState,
)
from memorist.workflows.answer.verify import apply_verdict, cite, prepare_verifier, verify_or_learn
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
    graph.add_node(read_plan)
    graph.add_conditional_edges("read_plan", after_plan, ["add_sub_questions", "search_again"])
    graph.add_node(bind(add_sub_questions))
    graph.add_edge("add_sub_questions", "recall")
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

    # While something is missing, the planner says where to look.
    graph.add_node(bind(prepare_planner))
    graph.add_edge("prepare_planner", "planner")
    graph.add_node(bind(searcher.search_again))
    graph.add_conditional_edges(
        "search_again", after_search_again, ["weigh_evidence", "keep_answer"]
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
    return {
        "question": question,
        "history": None,
        "recent_turns": [
            Message(role=role, content=excerpt(text, question, _HISTORY_TOKENS, services.languages))
            for role, text in turns
        ],
        "queries": searches(question, [text for _, text in turns], services.languages),
        "answer": Answer(text=DO_NOT_KNOW, abstained=True).model_dump(mode="json"),
        "cited_claim": None,
        "cited_so_far": [],
        "seen_ids": [],
        "found_later": [],
        "searched": [],
        "rounds": 0,
        "tokens_read": 0,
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


def after_cite(state: AnswerState, services: Services) -> str:
    """Search again if something is missing and the limits allow; else verify or finish."""
    if should_search_again(state, services):
        return "prepare_planner"
    return verify_or_learn(state, services)


def after_search_again(state: AnswerState) -> str:
    """Answer again if the round found more; else keep the answer."""
    return "weigh_evidence" if state["found_more"] else "keep_answer"


def keep_answer(state: AnswerState, services: Services) -> Json:
    """Keep the answer so far, as searching again added nothing."""
    return {"answer": state["answer"]}
