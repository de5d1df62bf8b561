"""What the tune graph takes, keeps and gives."""

from typing import Annotated, Literal, NotRequired, Required

import sqlalchemy as sa
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from memorist.domain.checks import Owner
from memorist.domain.errors import StoreError
from memorist.domain.policy import Policy
from memorist.domain.results import Usage
from memorist.domain.tuning import Round, TuningQuestion, TuningReport
from memorist.services import Services
from memorist.stores.ledger import tuning_runs
from memorist.stores.ledger.ledger import find_scope, lock_scope
from memorist.workflows.common.agent_node import AgentState
from memorist.workflows.common.state import Json, dump_of

# An agent may be asked twice, so it is asked only while both calls fit the budget.
_CALLS_FOR_A_TASK = 2
RUN, WRITTEN_QUESTIONS = "run", "written questions"


class QuestionInput(TypedDict, total=False):
    """A question to tune on. It needs `evidence`, an `answer`, or both."""

    question: Required[Annotated[str, Field(description="The question's text.")]]
    evidence: Annotated[list[str], Field(description="The ids of the sources that answer it.")]
    answer: Annotated[str | None, Field(description="The right answer.")]
    user_id: Annotated[str, Field(description="Whose memory it asks. The default is the run's.")]
    namespace: Annotated[str, Field(description="Its namespace. The default is the run's.")]


class TuneInput(TypedDict, total=False):
    """What to tune, on which questions, and at what cost."""

    questions: Annotated[
        list[QuestionInput] | None,
        Field(description="If null, logged feedback is used, or a model writes some."),
    ]
    user_id: Annotated[
        str | None, Field(description="The user whose policy is tuned. Null tunes the global one.")
    ]
    namespace: Annotated[str | None, Field(description="One of the users' separate memories.")]
    max_calls: Annotated[
        int | None, Field(description="The most model calls to make. Null means no limit.")
    ]
    rounds: Annotated[int | None, Field(description="How many changes to try. The default is 7.")]
    dry_run: Annotated[bool, Field(description="Report the result, but store and promote nothing.")]


class TuneOutput(TypedDict, total=False):
    """The result."""

    report: Annotated[
        Json,
        dump_of(TuningReport),
        Field(description="The rounds, the held-out check and the verdict."),
    ]


class User(TypedDict):
    """One user's memory in one namespace."""

    user_id: Annotated[str, Field(description="The user's id.")]
    namespace: Annotated[str, Field(description="The namespace.")]


class UserEpoch(User):
    """A user's memory as it stood, for noticing that something has been forgotten since."""

    key: Annotated[int, Field(description="The memory's key in the ledger.")]
    epoch: Annotated[int, Field(description="It changes when memories are forgotten or rewritten.")]


class SourceBatch(User):
    """The sources for one call to the questioner."""

    source_ids: Annotated[list[str], Field(description="The sources' ids.")]


class ProposalNotes(TypedDict):
    """Where a round's candidate policy came from."""

    proposer: Annotated[Literal["diagnoser", "search"], Field(description="Who proposed it.")]
    diagnosis: Annotated[str, Field(description="Why it might score better.")]
    notes_added: NotRequired[Annotated[int, Field(description="How many re-extraction added.")]]


class Run(BaseModel):
    """A tuning run's progress: all that resuming it needs."""

    id: str = Field(description="A digest of the questions and the starting policy.")
    start: Policy = Field(description="The policy that was in force at the start.")
    best: Policy = Field(description="The policy with the best score so far.")
    current: Policy = Field(description="The policy that the next change builds on.")
    rounds: list[Round] = Field([], description="The finished rounds.")
    answering: bool = Field(False, description="Whether the responder's answers are scored.")
    re_extracted: bool = Field(False, description="Whether the one re-extraction has been used.")


class TuneState(TuneInput, TuneOutput, AgentState, total=False):
    """The tune graph's state. During a run, `user_id` is whose text the next agent is shown."""

    scorer_id: Annotated[
        str, Field(description="Names this run's cache of scores, which is not JSON.")
    ]
    target: Annotated[
        User | None, Field(description="Whose policy is tuned. Null means the global one.")
    ]
    user_epochs: Annotated[
        list[UserEpoch], Field(description="Each user's memory as it stood when the run began.")
    ]
    origin: Annotated[
        Literal["given", "feedback", "written"], Field(description="Where the questions came from.")
    ]
    question_set: Annotated[
        list[Annotated[Json, dump_of(TuningQuestion)]],
        Field(description="All the questions, for tuning and held out."),
    ]
    unread_batches: Annotated[
        list[SourceBatch], Field(description="The sources that the questioner has yet to read.")
    ]
    run: Annotated[
        Annotated[Json, dump_of(Run)] | None, Field(description="The policies and rounds so far.")
    ]
    resumed: Annotated[bool, Field(description="Whether `run` was taken up from an earlier call.")]
    candidate: Annotated[
        Json, dump_of(Policy), Field(description="The policy that this round tries.")
    ]
    proposal: Annotated[ProposalNotes, Field(description="Who proposed `candidate`, and why.")]
    re_extract: Annotated[
        bool, Field(description="Whether the diagnoser asked to read sources again.")
    ]
    trial: Annotated[
        Annotated[Json, dump_of(Round)] | None,
        Field(description="This round once it is scored, before the decision."),
    ]
    chance_gain: Annotated[
        bool, Field(description="Whether it is a random step with no clear gain.")
    ]
    faults: Annotated[list[str], Field(description="The agents' failures since the last round.")]
    lost_calls: Annotated[
        int, Field(description="Calls that got no reply, which `usage` does not count.")
    ]
    stop_reason: Annotated[
        str, Field(description="Why the rounds ended early. Empty if they did not.")
    ]


def owner_of(user: User) -> Owner:
    """Read a user from state."""
    return Owner(user["user_id"], user["namespace"])


def run_in(state: TuneState) -> Run:
    return Run.model_validate(state["run"])


def target_in(state: TuneState) -> Owner | None:
    return owner_of(state["target"]) if state["target"] else None


def questions_in(state: TuneState) -> list[TuningQuestion]:
    return [TuningQuestion.model_validate(question) for question in state["question_set"]]


def usage_in(state: TuneState) -> Usage:
    return Usage.model_validate(state["usage"])


def calls_left(state: TuneState) -> float:
    """Return how many model calls the budget still allows."""
    most = state.get("max_calls")
    return float("inf") if most is None else most - usage_in(state).calls - state["lost_calls"]


def can_ask(agent: str, state: TuneState, services: Services, reserve: float = 0) -> bool:
    """Tell whether the agent has a model, and its task fits the budget less `reserve`."""
    return agent in services.chats and calls_left(state) - reserve >= _CALLS_FOR_A_TASK


def record_fault(state: TuneState, services: Services) -> Json:
    """Record an agent's failure. The run goes on without its reply."""
    fault = state["fault"]
    assert fault
    return {
        "faults": [*state["faults"], fault["reason"]],
        "lost_calls": state["lost_calls"] + (fault["kind"] != "bad_reply"),
    }


def epochs_now(services: Services, owners: list[Owner]) -> list[UserEpoch]:
    """Return each user's present epoch."""
    with services.store.database.read() as connection:
        return [_epoch(connection, owner) for owner in owners]


def check_nothing_forgotten(state: TuneState, connection: sa.Connection) -> None:
    """Raise `StoreError` if a memory was forgotten since the run began.

    What the run holds may stem from that text, so it must not be stored.
    """
    if any(_epoch(connection, owner_of(before)) != before for before in state["user_epochs"]):
        raise StoreError(
            "Memories were forgotten or rewritten during tuning, so nothing was promoted. "
            "Tune again."
        )


def load(state: TuneState, services: Services, owner: Owner | None, id: str) -> str | None:
    """Return a saved run or saved questions as JSON, if there are any."""
    if state.get("dry_run"):
        return None
    with services.store.database.read() as connection:
        scope = None if owner is None else find_scope(connection, owner).key
        return tuning_runs.load(connection, scope, id)


def save(
    state: TuneState, services: Services, owner: Owner | None, id: str, body: str | None
) -> None:
    """Save a run or written questions. With no body, delete them."""
    if state.get("dry_run"):
        return
    with services.store.database.write() as connection:
        scope = None if owner is None else lock_scope(connection, owner, create=False).key
        check_nothing_forgotten(state, connection)
        tuning_runs.save(connection, scope, id, body)


def _epoch(connection: sa.Connection, owner: Owner) -> UserEpoch:
    scope = find_scope(connection, owner)
    return UserEpoch(
        user_id=owner.user_id, namespace=owner.namespace, key=scope.key, epoch=scope.epoch
    )
