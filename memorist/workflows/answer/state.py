"""What the answer graph takes, keeps and gives."""

from datetime import date
from typing import NotRequired

from typing_extensions import TypedDict

from memorist.domain.policy import Policy
from memorist.domain.results import Hit
from memorist.domain.times import now, read_optional_time
from memorist.guards.question_terms import read_anchors
from memorist.retrieval.evidence.context import Fields
from memorist.retrieval.evidence.extractive import Choice
from memorist.retrieval.evidence.references import Referent
from memorist.retrieval.query.types import policy_for
from memorist.services import Services
from memorist.text.answer_type import read_wants, subject_terms
from memorist.workflows.common.agent_node import AgentState
from memorist.workflows.common.state import Json, Message

FILTERS = ("as_of", "kinds", "session_id", "since", "until", "where", "timezone")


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
    # What a hit is weighed against: the question, it with names put in, the planner's queries.
    readings: list[str]
    # Who or what its personal references mean.
    referents: list[Json]
    # The answer before the second search; None until the planner is asked.
    first_answer: Json | None
    # The planner's latest queries.
    planned: list[str]
    found_more: bool
    hits: list[Json]
    # How far each hit bears on the question.
    supports: list[float]
    # The people, tags and coordinates of the hits that have any.
    fields: dict[str, Json]
    # What is out of date in each superseded hit.
    marks: dict[str, Json]
    # The notes that the synthesizer is shown, in its order.
    subgraph: list[Json]
    # The lines that the responder is shown, in its order.
    lines: list[Json]
    # What the standing generated answer rests on; None while there is none.
    grounds: Json | None


def hits_in(state: AnswerState) -> list[Hit]:
    return [Hit.model_validate(hit) for hit in state["hits"]]


def policy_in(state: AnswerState, services: Services) -> Policy:
    return policy_for(services.policy(services.owner(state)), state["question"], services.languages)


def today_in(state: AnswerState, services: Services) -> date:
    zone = services.zone(state.get("timezone"))
    as_of = read_optional_time(state.get("as_of"), zone, "as_of", end_of_day=True)
    return (as_of or now().astimezone(zone)).date()


def choice_in(state: AnswerState, services: Services) -> Choice:
    question, today, languages = state["question"], today_in(state, services), services.languages
    wants = read_wants(question)
    return Choice(
        question=question,
        wants=wants,
        anchors=read_anchors(question, today, languages, state["user_id"], ahead=wants.many),
        subject=subject_terms(question, today, languages),
        referents=[Referent.model_validate(referent) for referent in state["referents"]],
        hits=hits_in(state),
        fields={id: Fields.model_validate(own) for id, own in state["fields"].items()},
        languages=languages,
    )
