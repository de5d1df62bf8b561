"""What the recommend graph takes, keeps and gives."""

from typing import Required

from typing_extensions import TypedDict

from memorist.domain.results import Hit, Recommendation
from memorist.workflows.common.agent_node import AgentFault, AgentState
from memorist.workflows.common.state import Json


class RecommendInput(TypedDict, total=False):
    user_id: Required[str]
    namespace: str | None
    candidates: list[str] | None
    instruction: str | None
    k: int | None
    as_of: str | None
    timezone: str | None


class RecommendOutput(TypedDict, total=False):
    recommendations: list[Json]
    # Why the recommender gave no scores, if it was asked.
    fault: AgentFault | None
    usage: Json


class RecommendState(RecommendInput, AgentState, total=False):
    # The input as it was read: candidates, instruction, k, and as_of in microseconds.
    pool: list[str] | None
    request: str
    wanted: int
    horizon: int
    # What recall found, and then the notes that links lead to.
    hits: list[Json]
    linked: list[Json]
    # The no-model ranking, and those of its best that the recommender has scored so far.
    prior: list[Json]
    judged: list[Json]
    subgraph: list[Json]
    # The lines that every batch is shown, and all those of the present batch.
    lines: list[Json]
    shown: list[Json]
    recommendations: list[Json]


def hits_of(dumped: list[Json]) -> list[Hit]:
    return [Hit.model_validate(hit) for hit in dumped]


def recommendations_of(dumped: list[Json]) -> list[Recommendation]:
    return [Recommendation.model_validate(each) for each in dumped]
