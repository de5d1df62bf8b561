"""The answer graph's end: verifying a doubtful answer, and learning from what was cited."""

from collections.abc import Sequence

from memorist.agents.responder import ResponderTask, Response
from memorist.agents.verifier import Claim, Ruling
from memorist.domain.results import Answer
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.text.terms import terms
from memorist.workflows.answer.state import AnswerState, CitedClaim, policy_in
from memorist.workflows.common.agent_node import set_agent_task
from memorist.workflows.common.state import Json

DO_NOT_KNOW = "I don't know: nothing in memory answers that."


def confidence(claim: Claim, support: float, languages: Sequence[str]) -> float:
    """Return the mean of the citations' best relevance and the share of the answer they hold."""
    said = set(terms(claim.answer, languages)) - set(terms(claim.question, languages))
    held = said.intersection(terms(" ".join(claim.memories), languages))
    mean = (min(max(support, 0), 1) + len(held) / max(len(said), 1)) / 2
    # Code cannot check that an inference is true.
    return mean / 2 if claim.inference else mean


def cited_claim(
    state: AnswerState, task: ResponderTask, reply: Response, cited: list[Json]
) -> Json:
    """Pair a reply with the lines that it cites, and rate their support for it."""
    claim = Claim(
        question=state["queries"][0],
        answer=reply.answer.strip(),
        memories=[line["text"] for line in cited],
        today=task.today,
        inference=reply.inference,
    )
    weights = dict(zip((hit["id"] for hit in state["hits"]), state["relevance"], strict=True))
    best = max(weights.get(hit["id"], 0) for line in cited for hit in line["hits"])
    shown = dict.fromkeys(hit["id"] for line in state["lines"] for hit in line["hits"])
    sure = confidence(claim, best, task.languages)
    return CitedClaim(claim=claim, confidence=sure, shown_ids=list(shown)).model_dump(mode="json")


def verify_or_learn(state: AnswerState, services: Services) -> str:
    """Go to the verifier if a generated answer's confidence is below the policy's bar.

    A list of ids makes no claim in words, and code has checked each of its items.
    """
    cited = state["cited_claim"]
    if not cited or "verifier" not in services.chats or read_wants(state["question"]).ids:
        return "learn"
    doubtful = cited["confidence"] < policy_in(state, services).verify_below
    return "prepare_verifier" if doubtful else "learn"


def prepare_verifier(state: AnswerState, services: Services) -> Json:
    """Give the verifier the answer and the memories that it cites."""
    return set_agent_task(CitedClaim.model_validate(state["cited_claim"]).claim)


def apply_verdict(state: AnswerState, services: Services) -> Json:
    """Withdraw the answer if the verifier found it unsupported."""
    if Ruling.model_validate(state["reply"]).verdict == "supported":
        return {}
    withdrawn = Answer(text=DO_NOT_KNOW, abstained=True, generated=True)
    return {"answer": withdrawn.model_dump(mode="json"), "cited_claim": None}
