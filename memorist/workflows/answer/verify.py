"""From the responder's reply to an answer. Code raises doubts, and the verifier settles them."""

from collections.abc import Sequence

from memorist.agents.responder import ResponderTask, Response
from memorist.agents.verifier import Claim, Ruling
from memorist.domain.results import Answer, Hit
from memorist.guards.differences import new_details
from memorist.retrieval.evidence.anchors import Witness, in_period
from memorist.retrieval.evidence.extractive import Choice
from memorist.retrieval.evidence.lines import day_of
from memorist.retrieval.evidence.relevance import RELEVANT
from memorist.services import Services
from memorist.text.dates.english_words import MONTHS, WEEKDAYS
from memorist.text.terms import terms
from memorist.workflows.answer.evidence import weigh_hits
from memorist.workflows.answer.quote import DO_NOT_KNOW, listed_ids
from memorist.workflows.answer.state import AnswerState, CitedClaim, choice_in, policy_in
from memorist.workflows.common.agent_node import set_agent_task
from memorist.workflows.common.state import Json

# Dates are shown in figures, and may be answered in words.
_DATE_WORDS = " ".join([*MONTHS, *WEEKDAYS])
# In a longer answer, the first word has a capital whether it is a name or not.
_BARE_WORDS = 2
_MOST_UNCITED = 4


def cite(state: AnswerState, services: Services) -> Json:
    """Make the reply an answer with the citations that it gave, or an abstention in its words."""
    task = ResponderTask.model_validate(state["task"])
    reply, earlier = Response.model_validate(state["reply"]), state["answer"]
    numbers = list(dict.fromkeys(reply.citations))
    cited = {hit["id"]: hit for n in numbers for hit in state["lines"][n - 1]["hits"]}
    known = {hit["id"] for hit in state["cited_so_far"]}
    new = [hit for id, hit in cited.items() if id not in known]
    update = {"cited_so_far": [*state["cited_so_far"], *new], "cited_more": bool(new)}
    if reply.abstains and not earlier["abstained"]:
        return update
    citations = [] if reply.abstains else list(map(Hit.model_validate, cited.values()))
    choice = choice_in(state, services)
    records = list(filter(choice.is_listable, citations)) if choice.wants.ids else []
    text = listed_ids(records) or (DO_NOT_KNOW if reply.is_wordless else reply.answer.strip())
    answer = Answer(text=text, citations=citations, abstained=reply.abstains, generated=True)
    lines, rows = [memory.line for memory in task.memories], _with_context(task, numbers, state)
    # Ids claim nothing in words, and a request is met from general knowledge.
    makes_a_claim = not (records or reply.is_wordless or reply.basis == "general")
    unseen = _unseen(text, task, [lines[row] for row in rows]) if makes_a_claim else []
    # A right answer may cite too little, so the verifier also sees where such a detail stands.
    elsewhere = [row for row, line in enumerate(lines) if any(detail in line for detail in unseen)]
    claim = Claim(
        question=state["queries"][0],
        answer=text,
        memories=[lines[row] for row in sorted({*rows, *elsewhere[:_MOST_UNCITED]})],
        today=task.today,
        inference=reply.inference,
    )
    if not makes_a_claim or answer.abstained:
        is_doubtful = bool(unseen and _unseen(text, task, lines))
    else:
        is_doubtful = (
            bool(unseen)
            or _is_about_something_else(claim, citations, choice)
            or _is_weak(state, claim, [lines[number - 1] for number in numbers], answer, services)
        )
    shown = list(dict.fromkeys(hit["id"] for line in state["lines"] for hit in line["hits"]))
    checked = CitedClaim(claim=claim, is_doubtful=is_doubtful, shown_ids=shown)
    return update | {
        "answer": answer.model_dump(mode="json"),
        "cited_claim": checked.model_dump(mode="json"),
    }


def _with_context(task: ResponderTask, numbers: Sequence[int], state: AnswerState) -> list[int]:
    """Return the rows of the profile, the cited lines, and the line before each in its group."""
    rows = {number - 1 for number in numbers}
    before = {row - 1 for row in rows if row and task.memories[row].heading is None}
    return sorted({*range(state["profile_lines"]), *rows, *before})


def _unseen(answer: str, task: ResponderTask, lines: Sequence[str]) -> list[str]:
    """Return the answer's names and figures that neither those lines nor the conversation has."""
    known = [task.question, str(task.today), _DATE_WORDS, *(text for _, text in task.history)]
    return new_details(answer, [*known, *lines], skip=len(answer.split()) > _BARE_WORDS)


def _is_about_something_else(claim: Claim, citations: Sequence[Hit], choice: Choice) -> bool:
    """Whether the memories lack a name in the question, or are all from outside its period."""
    together = Witness("\n".join([*claim.memories, *(hit.text for hit in citations)]))
    dated = (Witness(hit.text, day_of(hit)) for hit in citations)
    return not (
        all(map(together.has, choice.anchors.names))
        and any(in_period(choice.anchors, witness, choice.languages) for witness in dated)
    )


def _is_weak(
    state: AnswerState, claim: Claim, cited: Sequence[str], answer: Answer, services: Services
) -> bool:
    """Whether the cited lines resemble neither question nor answer, or miss the policy's bar."""
    languages = services.languages
    said = set(terms(claim.answer, languages)) - set(terms(claim.question, languages))
    held = len(said.intersection(terms(" ".join(cited), languages))) / max(len(said), 1)
    support = max(weigh_hits(answer.citations, state["question_variants"], {}, services), default=0)
    # Code cannot check that an inference is true.
    confidence = (min(max(support, 0), 1) + held) / (4 if claim.inference else 2)
    return (not held and support < RELEVANT) or confidence < policy_in(state, services).verify_below


def verify_or_learn(state: AnswerState, services: Services) -> str:
    """Go to the verifier if code has a doubt about a generated answer."""
    is_doubtful = state["cited_claim"] and state["cited_claim"]["is_doubtful"]
    return "prepare_verifier" if is_doubtful and "verifier" in services.chats else "learn"


def prepare_verifier(state: AnswerState, services: Services) -> Json:
    """Give the verifier the answer and the memories that it cites."""
    return set_agent_task(CitedClaim.model_validate(state["cited_claim"]).claim)


def apply_verdict(state: AnswerState, services: Services) -> Json:
    """Withdraw the answer if the verifier found it unsupported."""
    ruling = Ruling.model_validate(state["reply"])
    if ruling.verdict == "supported":
        return {}
    withdrawn = Answer(text=ruling.instead.strip() or DO_NOT_KNOW, abstained=True, generated=True)
    return {"answer": withdrawn.model_dump(mode="json"), "cited_claim": None}
