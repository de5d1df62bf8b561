"""The planner's turns: splitting or rewording a question, and looking for what is missing."""

from memorist.agents.agent import quoted
from memorist.agents.planner import Gap, Plan
from memorist.agents.responder import Response, is_missing
from memorist.retrieval.query.types import matching_rules
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.workflows.answer.evidence import LEAST_ROOM
from memorist.workflows.answer.state import AnswerState, policy_in, today_in
from memorist.workflows.common.agent_node import set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.recall.conversation import open_search_scope

_LEADS, _LEAD_CHARS = 10, 300


def after_references(state: AnswerState, services: Services) -> str:
    """Go to the planner first if the policy asks for sub-questions or a rewrite."""
    wanted = policy_in(state, services).sub_questions or _rewrites(state, services)
    return "split_question" if wanted and "planner" in services.chats else "recall"


def split_question(state: AnswerState, services: Services) -> Json:
    """Ask the planner to split or reword the question before the first search."""
    task = Gap(
        question=state["queries"][0],
        searched=list(map(quoted, state["queries"])),
        rewrites=_rewrites(state, services),
        most=policy_in(state, services).sub_questions or 1,
    )
    return set_agent_task(task)


def add_sub_questions(state: AnswerState, services: Services) -> Json:
    """Put the planner's queries beside the question."""
    plan, most = Plan.model_validate(state["plan"]), Gap.model_validate(state["task"]).most
    planned = dict.fromkeys(query.strip() for query in plan.queries)
    queries = [query for query in planned if query and query not in state["queries"]][:most]
    return {
        "queries": [*state["queries"], *queries],
        "question_variants": [*state["question_variants"], *queries],
    }


def should_search_again(state: AnswerState, services: Services) -> bool:
    """Whether something is missing or a list is still growing, and the limits allow a round."""
    reply, policy = Response.model_validate(state["reply"]), policy_in(state, services)
    is_growing = state["rounds"] and state["cited_more"] and read_wants(state["question"]).many
    return bool(
        (reply.abstains or is_missing(reply.missing) or is_growing)
        and "planner" in services.chats
        and policy.planner_queries
        and state["rounds"] < policy.search_rounds
        and state["tokens_read"] + LEAST_ROOM <= policy.answer_tokens
    )


def prepare_planner(state: AnswerState, services: Services) -> Json:
    """Show the planner what the responder lacked, the lines that it cited, and the best hits."""
    reply, lines = Response.model_validate(state["reply"]), state["lines"]
    numbers = {line["hits"][0]["id"]: number for number, line in enumerate(lines, 1)}
    ranked = [numbers[hit["id"]] for hit in state["hits"] if hit["id"] in numbers]
    leads = [lines[number - 1] for number in dict.fromkeys([*reply.citations, *ranked])][:_LEADS]
    with open_search_scope(services, state) as (_, scope):
        kinds = scope.record_kinds
    task = Gap(
        question=state["queries"][0],
        memories=[line["text"][:_LEAD_CHARS] for line in leads],
        missing=reply.missing if is_missing(reply.missing) else "",
        searched=[*map(quoted, state["queries"]), *state["searched"]],
        today=today_in(state, services),
        kinds=kinds,
        rewrites=_rewrites(state, services),
        most=policy_in(state, services).planner_queries,
    )
    return set_agent_task(task) | {
        "leads": [line["hits"][0] for line in leads],
        "rounds": state["rounds"] + 1,
    }


def read_plan(state: AnswerState) -> Json:
    """Keep the plan for the step that acts on it."""
    return {"plan": state["reply"]}


def after_plan(state: AnswerState) -> str:
    """Go to the step that the plan was made for."""
    return "search_again" if state["rounds"] else "add_sub_questions"


def after_planner_failure(state: AnswerState) -> str:
    """Search for the question as it is, or keep the answer if there already is one."""
    return "keep_answer" if state["rounds"] else "recall"


def _rewrites(state: AnswerState, services: Services) -> list[str]:
    policy = services.policy(services.owner(state))
    rules = matching_rules(policy, state["question"], services.languages)
    return [rule.rewrite for rule in rules if rule.rewrite]
