"""What the tune graph takes, keeps and gives."""

from typing import Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel
from typing_extensions import TypedDict

from memorist.domain.checks import Owner
from memorist.domain.errors import StoreError
from memorist.domain.policy import Policy
from memorist.domain.questions import TuningQuestion
from memorist.domain.results import Usage
from memorist.domain.tuning import Round
from memorist.services import Services
from memorist.stores.ledger import tuning_runs
from memorist.stores.ledger.ledger import find_scope, lock_scope
from memorist.workflows.common.agent_node import AgentState
from memorist.workflows.common.state import Json

# An agent may be asked twice, so it is asked only while both calls fit the budget.
_CALLS_FOR_A_TASK = 2
RUN, WRITTEN_QUESTIONS = "run", "written questions"


class TuneInput(TypedDict, total=False):
    """With no `user_id` the global policy is tuned, and each question names its own user."""

    questions: list[Json] | None
    user_id: str | None
    namespace: str | None
    max_calls: int | None
    rounds: int | None
    dry_run: bool


class TuneOutput(TypedDict, total=False):
    report: Json


class TuneState(TuneInput, TuneOutput, AgentState, total=False):
    # Names this run's bench.
    token: str
    # Whose policy is tuned. `user_id` is whose text the next agent is shown.
    target: list[str] | None
    # Each user, with the key and the epoch of their scope when the run began.
    scopes: list[list[Any]]
    origin: Literal["given", "feedback", "written"]
    asked: list[Json]
    # The questioner's tasks to come: a user, and the ids of some sources.
    unread: list[list[Any]]
    run: Json | None
    resumed: bool
    # The round under way, and the policy that it tries.
    trial: Json | None
    candidate: Json | None
    re_extract: bool
    # Whether it is a random step that gained no more than chance would.
    lucky: bool
    faults: list[str]
    # Calls that got no reply, which `usage` does not count.
    lost_calls: int
    # Why the loop ended early.
    stopped: str


class Run(BaseModel):
    """All that resuming needs. `current` is what the next change builds on."""

    id: str
    start: Policy
    best: Policy
    current: Policy
    rounds: list[Round] = []
    # Whether the responder's answers are scored.
    answering: bool = False
    re_extracted: bool = False


def run_in(state: TuneState) -> Run:
    return Run.model_validate(state["run"])


def target_in(state: TuneState) -> Owner | None:
    return Owner(*state["target"]) if state["target"] else None


def questions_in(state: TuneState) -> list[TuningQuestion]:
    return [TuningQuestion.model_validate(question) for question in state["asked"]]


def usage_in(state: TuneState) -> Usage:
    return Usage.model_validate(state["usage"])


def calls_left(state: TuneState) -> float:
    most = state.get("max_calls")
    return float("inf") if most is None else most - usage_in(state).calls - state["lost_calls"]


def can_ask(agent: str, state: TuneState, services: Services, reserve: float = 0) -> bool:
    return agent in services.chats and calls_left(state) - reserve >= _CALLS_FOR_A_TASK


def noted_fault(state: TuneState) -> Json:
    """What every keep-state adds to the state."""
    fault = state["fault"]
    assert fault
    return {
        "faults": [*state["faults"], fault["reason"]],
        "lost_calls": state["lost_calls"] + (fault["kind"] != "bad_reply"),
    }


def scopes_now(services: Services, owners: list[Owner]) -> list[list[Any]]:
    with services.store.database.read() as connection:
        return [_mark(connection, owner) for owner in owners]


def check_nothing_forgotten(state: TuneState, connection: sa.Connection) -> None:
    """What a run holds may stem from text that has since been forgotten, so it must not last."""
    if any(_mark(connection, Owner(*mark[:2])) != mark for mark in state["scopes"]):
        raise StoreError(
            "Memories were forgotten or rewritten during tuning, so nothing was promoted. "
            "Tune again."
        )


def load(state: TuneState, services: Services, owner: Owner | None, id: str) -> str | None:
    if state.get("dry_run"):
        return None
    with services.store.database.read() as connection:
        scope = None if owner is None else find_scope(connection, owner).key
        return tuning_runs.load(connection, scope, id)


def save(
    state: TuneState, services: Services, owner: Owner | None, id: str, body: str | None
) -> None:
    """With no body, the row goes."""
    if state.get("dry_run"):
        return
    with services.store.database.write() as connection:
        scope = None if owner is None else lock_scope(connection, owner, create=False).key
        check_nothing_forgotten(state, connection)
        tuning_runs.save(connection, scope, id, body)


def _mark(connection: sa.Connection, owner: Owner) -> list[Any]:
    scope = find_scope(connection, owner)
    return [*owner, scope.key, scope.epoch]
