"""What tuning reports, and the numeric guard on each of its rounds."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from memorist.domain.checks import DEFAULT_NAMESPACE, Owner
from memorist.domain.policy import Policy
from memorist.domain.results import Usage

Decision = Literal["accept", "revert", "explore"]
Failure = Literal[
    "extraction_gap", "retrieval_miss", "wrong_entity", "time_confusion", "answer_error"
]

DEFAULT_ROUNDS = 7
# A fall below the best of more than this is never accepted.
HARMFUL_DROP = 0.02
# A round that moves the score by no more than this has changed nothing.
FLAT = 0.005


class Round(BaseModel):
    """One change, tried on the tuning questions. Round 0 is the policy that tuning began with."""

    number: int
    """Its place in the run, from 0."""
    score: float
    """The changed policy's score on the tuning questions."""
    gain: float = Field(0.0, description="Over the best policy so far, by `measure`.")
    """How much better it did than the best policy so far; negative if worse."""
    measure: Literal["retrieval", "answers"] = "retrieval"
    """Whether the gain is in the evidence retrieved or in the answers."""
    decision: Literal["start", "accept", "revert", "explore"]
    """What was done with the change. Round 0 has "start"."""
    diagnosis: str = ""
    """What the change was meant to mend."""
    changes: dict[str, Any] = Field({}, description="The new values, after clamping.")
    """The policy's fields that were changed, each brought within its allowed range."""
    notes_added: int = Field(0, description="By re-extraction. They stay, whatever is decided.")
    """How many notes came of distilling again the messages that had none."""
    proposer: Literal["diagnoser", "search"] | None = None
    """Whether a model or the numeric search proposed the change."""
    reason: str = Field("", description="Why it was so decided.")
    """The ground for `decision`, in words."""
    vetoed: Decision | None = Field(None, description="What the guard overruled.")
    """The model's decision, if the scores did not allow it."""
    faults: list[str] = Field([], description="Why an agent's part was done without it.")
    """The failures of agents in this round."""


class HeldOut(BaseModel):
    """Both policies on questions that the loop never saw, with the gain's 95% interval."""

    questions: int
    """How many questions were held out."""
    before: float
    """The mean score of the policy that tuning began with."""
    after: float
    """The mean score of the best policy found."""
    low: float
    """The lower end of the gain's interval."""
    high: float
    """The upper end of the gain's interval."""


class TuningReport(BaseModel):
    """What `tune` tried and found."""

    message: str
    """The outcome in words. `str()` gives it too."""
    promoted: bool = False
    """Whether the best policy won on the held-out questions, and is now in force."""
    version: int | None = None
    """The number of the promoted version, if there is one."""
    policy: Policy | None = None
    """The best policy that was found. It is in use only if `promoted`."""
    rounds: list[Round] = []
    """Each change that was tried, in order."""
    held_out: HeldOut | None = None
    """The check on held-out questions; None if tuning did not come to it."""
    questions: int = 0
    """How many questions there were, the held-out ones included."""
    origin: Literal["given", "feedback", "written"] = "given"
    """Whether the questions were given, taken from feedback, or written by a model."""
    resumed: bool = False
    """Whether it went on from an interrupted run."""
    usage: Usage = Usage()
    """The model calls that it took."""

    def __str__(self) -> str:
        return self.message


def guarded(wish: Decision | None, gain: float, earlier: Sequence[Round]) -> tuple[Decision, str]:
    """The meta-analyzer's wish, if the numbers allow it. A reason comes only from the guard."""
    if gain < -HARMFUL_DROP:
        return "revert", "" if wish == "revert" else f"It scored {-gain:.3f} below the best."
    last = earlier[-1]
    if abs(gain) <= FLAT and last.decision in ("accept", "revert") and abs(last.gain) <= FLAT:
        return "explore", "" if wish == "explore" else "Two rounds in a row changed nothing."
    if gain > 0 and (wish is None or (wish != "accept" and gain > HARMFUL_DROP)):
        return "accept", f"It scored {gain:.3f} above the best."
    return (wish, "") if wish else ("revert", "It scored no better than the best.")


class TuningQuestion(BaseModel):
    """It has the ids of the sources that answer it, or the answer, or both."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    question: str
    evidence: list[str] = []
    answer: str | None = None
    user_id: str
    namespace: str = DEFAULT_NAMESPACE

    @property
    def owner(self) -> Owner:
        return Owner(self.user_id, self.namespace)
