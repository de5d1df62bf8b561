"""What tuning reports, and the numeric guard on each of its rounds."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, Field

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
    score: float
    gain: float = Field(0.0, description="Over the best policy so far, by `measure`.")
    measure: Literal["retrieval", "answers"] = "retrieval"
    decision: Literal["start", "accept", "revert", "explore"]
    diagnosis: str = ""
    changes: dict[str, Any] = Field({}, description="The new values, after clamping.")
    notes_added: int = Field(0, description="By re-extraction. They stay, whatever is decided.")
    proposer: Literal["diagnoser", "search"] | None = None
    reason: str = Field("", description="Why it was so decided.")
    vetoed: Decision | None = Field(None, description="What the guard overruled.")
    faults: list[str] = Field([], description="Why an agent's part was done without it.")


class HeldOut(BaseModel):
    """Both policies on questions that the loop never saw, with the gain's 95% interval."""

    questions: int
    before: float
    after: float
    low: float
    high: float


class TuningReport(BaseModel):
    """`policy` is the best that was found. It is in use only if `promoted`."""

    message: str
    promoted: bool = False
    version: int | None = None
    policy: Policy | None = None
    rounds: list[Round] = []
    held_out: HeldOut | None = None
    questions: int = 0
    origin: Literal["given", "feedback", "written"] = "given"
    resumed: bool = False
    usage: Usage = Usage()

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
