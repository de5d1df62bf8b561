"""The planner's two turns: splitting or rewording a question, and looking for what is missing."""

from memorist.agents.planner import Gap, Plan, new_queries
from memorist.agents.responder import Response
from memorist.retrieval.query.types import matching_rules
from memorist.services import Services
from memorist.workflows.answer.state import AnswerState, policy_in
from memorist.workflows.common.agent_node import set_agent_task
from memorist.workflows.common.state import Json

_PLANNER_LINES = 12


def after_references(state: AnswerState, services: Services) -> str:
    """Go to the planner first if the policy asks for sub-questions or a rewrite."""
    wanted = policy_in(state, services).sub_questions or _rewrites(state, services)
    return "split_question" if wanted and "planner" in services.chats else "recall"


def split_question(state: AnswerState, services: Services) -> Json:
    """Ask the planner to split or reword the question before the first search."""
    task = Gap(
        question=state["queries"][0],
        searched=state["queries"],
        rewrites=_rewrites(state, services),
        most=policy_in(state, services).sub_questions or 1,
    )
    return set_agent_task(task)


def prepare_planner(state: AnswerState, services: Services) -> Json:
    """Ask the planner for queries that would find what the responder lacked."""
    reply = Response.model_validate(state["reply"])
    numbers = dict.fromkeys([*reply.citations, *range(1, len(state["lines"]) + 1)])
    task = Gap(
        question=state["queries"][0],
        memories=[state["lines"][number - 1]["text"] for number in numbers][:_PLANNER_LINES],
        missing=reply.missing if reply.wants_more else "",
        searched=state["queries"],
        rewrites=_rewrites(state, services),
        most=policy_in(state, services).planner_queries,
    )
    return set_agent_task(task) | {"first_answer": state["answer"]}


def read_plan(state: AnswerState, services: Services) -> Json:
    """Keep the planner's new queries: beside the question, or for the second search."""
    queries = new_queries(Gap.model_validate(state["task"]), Plan.model_validate(state["reply"]))
    if state["first_answer"]:
        return {"planned_queries": queries}
    return {
        "queries": [*state["queries"], *queries],
        "question_variants": [*state["question_variants"], *queries],
    }


def after_plan(state: AnswerState) -> str:
    """Go to the search that the plan was made for."""
    return "search_again" if state["first_answer"] else "recall"


def after_planner_failure(state: AnswerState) -> str:
    """Search for the question as it is, or keep the answer if there already is one."""
    return "keep_answer" if state["first_answer"] else "recall"


def _rewrites(state: AnswerState, services: Services) -> list[str]:
    policy = services.policy(services.owner(state))
    rules = matching_rules(policy, state["question"], services.languages)
    return [rule.rewrite for rule in rules if rule.rewrite]
