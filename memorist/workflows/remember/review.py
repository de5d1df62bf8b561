"""Putting a step's doubts to the verifier, and returning to that step with its verdicts."""

from collections.abc import Sequence

from memorist.agents.verifier import Doubt, Doubts, Rulings
from memorist.services import Services
from memorist.workflows.common.agent_node import NO_TASK, set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.remember.state import RememberState, Review, ReviewedStep


def needs_review(state: RememberState, doubts: Sequence[Doubt], services: Services) -> bool:
    """Whether the verifier has yet to be asked. With none, no doubt is cleared."""
    return bool(doubts) and not state["review"] and "verifier" in services.chats


def ask_verifier(state: RememberState, step: ReviewedStep, doubts: Doubts) -> Json:
    """Set the verifier its task, and put the other agent's aside."""
    review = Review(
        step=step, task=state["task"], reply=state["reply"], author=state["author"], supported=[]
    )
    return set_agent_task(doubts) | {"review": review}


def apply_review(state: RememberState, services: Services) -> Json:
    """Note the verifier's verdicts, and restore what the doubting step was working on."""
    rulings = Rulings.model_validate(state["reply"]).rulings
    return _back(state, supported=[r.claim - 1 for r in rulings if r.verdict == "supported"])


def leave_in_doubt(state: RememberState, services: Services) -> Json:
    """The verifier's keep-state: nothing in doubt is done, and its work stays pending."""
    assert state["fault"]
    return _back(state, failure=state["fault"]["reason"])


def supported(state: RememberState) -> list[int]:
    """The positions of the doubts that the verifier cleared."""
    return state["review"]["supported"] if state["review"] else []


def failure(state: RememberState) -> str | None:
    """Why the verifier gave no verdict, if it was asked and gave none."""
    return state["review"].get("failure") if state["review"] else None


def _back(state: RememberState, **outcome: object) -> Json:
    review = state["review"]
    assert review
    restored = {"task": review["task"], "reply": review["reply"], "author": review["author"]}
    return NO_TASK | restored | {"review": {**review, **outcome}}
