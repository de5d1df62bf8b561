"""The answer graph's end: verifying a doubtful answer, and learning from what was cited."""

from collections.abc import Sequence

from pydantic import BaseModel

from memorist.agents.responder import ResponderTask, Response
from memorist.agents.verifier import Claim, Ruling
from memorist.domain.results import Answer
from memorist.services import Services
from memorist.text.answer_type import read_wants
from memorist.text.terms import terms
from memorist.workflows.answer.state import FILTERS, AnswerState, policy_in
from memorist.workflows.common.agent_node import set_agent_task
from memorist.workflows.common.state import Json
from memorist.workflows.recall.feedback import learn_from_citations
from memorist.workflows.recall.graph import build_recall

DO_NOT_KNOW = "I don't know: nothing in memory answers that."


class Grounds(BaseModel):
    claim: Claim
    confidence: float
    shown_ids: list[str]


def confidence(claim: Claim, support: float, languages: Sequence[str]) -> float:
    """The mean of the citations' best support and the share of the answer's words they hold."""
    said = set(terms(claim.answer, languages)) - set(terms(claim.question, languages))
    held = said.intersection(terms(" ".join(claim.memories), languages))
    mean = (min(max(support, 0), 1) + len(held) / max(len(said), 1)) / 2
    # Code cannot check that an inference is true.
    return mean / 2 if claim.inference else mean


def grounds_of(state: AnswerState, task: ResponderTask, reply: Response, cited: list[Json]) -> Json:
    claim = Claim(
        question=state["searches"][0],
        answer=reply.answer.strip(),
        memories=[line["text"] for line in cited],
        today=task.today,
        inference=reply.inference,
    )
    weights = dict(zip((hit["id"] for hit in state["hits"]), state["supports"], strict=True))
    best = max(weights.get(hit["id"], 0) for line in cited for hit in line["hits"])
    shown = dict.fromkeys(hit["id"] for line in state["lines"] for hit in line["hits"])
    sure = confidence(claim, best, task.languages)
    return Grounds(claim=claim, confidence=sure, shown_ids=list(shown)).model_dump(mode="json")


def any_doubt(state: AnswerState, services: Services) -> str:
    """A list of ids makes no claim in words, and code has checked each of its items."""
    grounds = state["grounds"]
    if not grounds or "verifier" not in services.chats or read_wants(state["question"]).ids:
        return "learn"
    doubtful = grounds["confidence"] < policy_in(state, services).verify_below
    return "brief_verifier" if doubtful else "learn"


def brief_verifier(state: AnswerState, services: Services) -> Json:
    return set_agent_task(Grounds.model_validate(state["grounds"]).claim)


def heed_verifier(state: AnswerState, services: Services) -> Json:
    if Ruling.model_validate(state["reply"]).verdict == "supported":
        return {}
    withdrawn = Answer(text=DO_NOT_KNOW, abstained=True, generated=True)
    return {"answer": withdrawn.model_dump(mode="json"), "grounds": None}


def learn(state: AnswerState, services: Services) -> Json:
    """Every answer ends here, so this also settles its usage."""
    if state["grounds"] and not (state.get("dry_run") or services.on_trial):
        learn_from_citations(
            services,
            build_recall(lambda: services),
            services.owner(state),
            state["searches"][0],
            state["grounds"]["shown_ids"],
            [hit["id"] for hit in state["answer"]["citations"]],
            {name: state.get(name) for name in FILTERS},
        )
    return {"answer": state["answer"] | {"usage": state["usage"]}}
