"""What the recommend graph takes, keeps and gives."""

from datetime import datetime
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from memorist.domain.results import Hit, Recommendation, Usage
from memorist.domain.times import micros
from memorist.retrieval.filters import LATEST
from memorist.workflows.common.agent_node import AgentFault, AgentState
from memorist.workflows.common.state import Json, UserInput, dump_of
from memorist.workflows.common.synthesis import Line

_Hits = list[Annotated[Json, dump_of(Hit)]]
_Lines = list[Annotated[Json, dump_of(Line)]]
_Ranking = list[Annotated[Json, dump_of(Recommendation)]]


class RecommendInput(UserInput, total=False):
    """What to rank for one user."""

    candidates: Annotated[
        list[str] | None,
        Field(description="The ids of the items to rank. The default is the catalogue."),
    ]
    instruction: Annotated[str | None, Field(description="What the user wants now, in words.")]
    k: Annotated[
        int | None, Field(description="How many to return. The default is all candidates, or 10.")
    ]
    as_of: Annotated[str | None, Field(description="Use only what was known at this ISO time.")]


class RecommendOutput(TypedDict, total=False):
    """The ranking."""

    recommendations: Annotated[
        _Ranking, Field(description="The items with their reasons, best first.")
    ]
    fault: Annotated[
        AgentFault | None, Field(description="Why the recommender gave no scores, if it was asked.")
    ]
    usage: Annotated[Json, dump_of(Usage), Field(description="The run's calls and tokens.")]


class RecommendState(RecommendInput, AgentState, total=False):
    """The recommend graph's state, in the order that it is filled."""

    candidate_ids: Annotated[
        list[str] | None, Field(description="`candidates`, once checked. Null means the catalogue.")
    ]
    request: Annotated[str, Field(description="`instruction`, once checked. It may be empty.")]
    count: Annotated[int, Field(description="How many items to return.")]
    today: Annotated[str, Field(description="The date that the recommender is told.")]
    cutoff: Annotated[
        str | None, Field(description="`as_of` as an exact ISO time. Null means no limit.")
    ]
    hits: Annotated[_Hits, Field(description="The memories that the search found.")]
    linked_hits: Annotated[_Hits, Field(description="The notes that their links lead to.")]
    prior: Annotated[_Ranking, Field(description="The ranking made with no model.")]
    notes_to_condense: Annotated[
        _Hits, Field(description="The notes that the synthesizer is shown, in order.")
    ]
    shared_lines: Annotated[
        _Lines, Field(description="The memories shown with every batch of candidates.")
    ]
    batch_lines: Annotated[
        _Lines, Field(description="All the memories shown with the present batch.")
    ]
    scored: Annotated[
        _Ranking, Field(description="The top of `prior`, as far as the recommender has scored it.")
    ]
    recommendations: Annotated[
        _Ranking, Field(description="The items with their reasons, best first.")
    ]


def horizon_in(state: RecommendState) -> int:
    """Return the last moment that the run may see, in the store's microseconds."""
    return LATEST if state["cutoff"] is None else micros(datetime.fromisoformat(state["cutoff"]))


def hits_of(dumped: list[Json]) -> list[Hit]:
    """Read hits from state."""
    return [Hit.model_validate(hit) for hit in dumped]


def recommendations_of(dumped: list[Json]) -> list[Recommendation]:
    """Read recommendations from state."""
    return [Recommendation.model_validate(each) for each in dumped]
