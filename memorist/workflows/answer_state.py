"""What the answer graph takes, keeps and gives."""

from typing import NotRequired

from typing_extensions import TypedDict

from memorist.workflows.agent_steps import AgentState, Json
from memorist.workflows.remember_state import Message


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
    # What is out of date in each superseded hit.
    marks: dict[str, Json]
    # The notes that the synthesizer is shown, in its order.
    subgraph: list[Json]
    # The lines that the responder is shown, in its order.
    lines: list[Json]
