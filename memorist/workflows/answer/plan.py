"""The planner's two turns: splitting or rewording a question, and looking for what is missing."""

from memorist.agents.planner import Gap, Plan, new_queries
from memorist.agents.responder import Response
from memorist.retrieval.query.types import matching_rules
from memorist.services import Services
from memorist.workflows.answer.state import AnswerState, policy_in
from memorist.workflows.common.agent_node import set_agent_task
from memorist.workflows.common.state import Json

_PLANNER_LINES = 12


def plans_first(state: AnswerState, services: Services) -> str:
    wanted = policy_in(state, services).sub_questions or _rewrites(state, services)
    return "split_question" if wanted and "planner" in services.chats else "recall"


def split_question(state: AnswerState, services: Services) -> Json:
    task = Gap(
        question=state["searches"][0],
        searched=state["searches"],
        rewrites=_rewrites(state, services),
        most=policy_in(state, services).sub_questions or 1,
    )
    return set_agent_task(task)


def brief_planner(state: AnswerState, services: Services) -> Json:
    reply = Response.model_validate(state["reply"])
    numbers = dict.fromkeys([*reply.citations, *range(1, len(state["lines"]) + 1)])
    task = Gap(
        question=state["searches"][0],
        memories=[state["lines"][number - 1]["text"] for number in numbers][:_PLANNER_LINES],
        missing=reply.missing if reply.wants_more else "",
        searched=state["searches"],
        rewrites=_rewrites(state, services),
        most=policy_in(state, services).planner_queries,
    )
    return set_agent_task(task) | {"first_answer": state["answer"]}


def read_plan(state: AnswerState, services: Services) -> Json:
    """Before the first search, its queries are searched for beside the question."""
    queries = new_queries(Gap.model_validate(state["task"]), Plan.model_validate(state["reply"]))
    if state["first_answer"]:
        return {"planned": queries}
    return {"searches": [*state["searches"], *queries], "readings": [*state["readings"], *queries]}


def which_search(state: AnswerState, services: Services) -> str:
    return "search_again" if state["first_answer"] else "recall"


def without_a_plan(state: AnswerState, services: Services) -> str:
    return "keep_answer" if state["first_answer"] else "recall"


def _rewrites(state: AnswerState, services: Services) -> list[str]:
    policy = services.policy(services.owner(state))
    rules = matching_rules(policy, state["question"], services.languages)
    return [rule.rewrite for rule in rules if rule.rewrite]
