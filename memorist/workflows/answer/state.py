"""What the answer graph takes, keeps and gives."""

from datetime import date
from typing import Annotated, Required

from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from memorist.agents.planner import Plan
from memorist.agents.verifier import Claim
from memorist.domain.policy import Policy
from memorist.domain.results import Answer, Hit
from memorist.domain.times import now, read_optional_time
from memorist.retrieval.evidence.anchors import read_anchors
from memorist.retrieval.evidence.extractive import Choice
from memorist.retrieval.evidence.lines import Fields
from memorist.retrieval.evidence.outdated import Mark
from memorist.retrieval.evidence.references import Referent
from memorist.retrieval.query.types import policy_for
from memorist.services import Services
from memorist.text.answer_type import read_wants, subject_terms
from memorist.workflows.common.agent_node import AgentState
from memorist.workflows.common.state import FilterInput, Json, Message, UserInput, dump_of
from memorist.workflows.common.synthesis import Line

FILTERS = (
    "as_of",
    "kinds",
    "categories",
    "session_id",
    "since",
    "until",
    "where",
    "timezone",
    "also_read",
)


class CitedClaim(BaseModel):
    """A generated answer with the memories that it cites."""

    claim: Claim = Field(description="What the verifier would be shown.")
    is_doubtful: bool = Field(description="Whether code could not confirm it.")
    shown_ids: list[str] = Field(description="Every hit that the responder saw, cited or not.")


class AnswerInput(UserInput, FilterInput, total=False):
    """A question to answer from one user's memory."""

    question: Required[Annotated[str, Field(description="The question to answer.")]]
    history: Annotated[
        list[Message] | None,
        Field(description="The chat so far, for a question that refers back to it."),
    ]
    k: Annotated[
        int | None, Field(description="How many hits to read. The default is the policy's.")
    ]
    dry_run: Annotated[bool, Field(description="Do not train the reranker on what is cited.")]


class AnswerOutput(TypedDict, total=False):
    """The answer."""

    answer: Annotated[
        Json, dump_of(Answer), Field(description="The text and its citations, or an abstention.")
    ]


class AnswerState(AnswerInput, AnswerOutput, AgentState, total=False):
    """The answer graph's state, in the order that it is filled."""

    recent_turns: Annotated[
        list[Message], Field(description="The end of `history`, shortened for the responder.")
    ]
    queries: Annotated[list[str], Field(description="What is searched for. The first leads.")]
    question_variants: Annotated[
        list[str], Field(description="The wordings that hits are weighed against.")
    ]
    referents: Annotated[
        list[Annotated[Json, dump_of(Referent)]],
        Field(description='Who or what references such as "my mum" mean.'),
    ]
    hits: Annotated[
        list[Annotated[Json, dump_of(Hit)]], Field(description="The evidence found so far.")
    ]
    listed: Annotated[
        int, Field(description="How many of the first `hits` match a list, and are all shown.")
    ]
    relevance: Annotated[
        list[float], Field(description="How far each of the first `hits` bears on the question.")
    ]
    source_fields: Annotated[
        dict[str, Annotated[Json, dump_of(Fields)]],
        Field(description="People, tags and coordinates, by the id of the hit."),
    ]
    outdated: Annotated[
        dict[str, Annotated[Json, dump_of(Mark)]],
        Field(description="What is out of date, by the id of the superseded hit."),
    ]
    notes_to_condense: Annotated[
        list[Annotated[Json, dump_of(Hit)]],
        Field(description="The notes that the synthesizer is shown, in order."),
    ]
    lines: Annotated[
        list[Annotated[Json, dump_of(Line)]],
        Field(description="The lines that the responder is shown, in order."),
    ]
    profile_lines: Annotated[
        int, Field(description="How many of the first `lines` are the profile.")
    ]
    cited_claim: Annotated[
        Annotated[Json, dump_of(CitedClaim)] | None,
        Field(description="The generated answer that stands, to verify and learn from."),
    ]
    cited_so_far: Annotated[
        list[Annotated[Json, dump_of(Hit)]],
        Field(description="What the responder cited in any round. It is shown in every later one."),
    ]
    cited_more: Annotated[bool, Field(description="Whether the last reply added to those.")]
    seen_ids: Annotated[list[str], Field(description="Every hit that the responder has read.")]
    found_later: Annotated[list[str], Field(description="The hits that only later rounds found.")]
    tokens_read: Annotated[int, Field(description="Estimated tokens of memories that it has read.")]
    rounds: Annotated[int, Field(description="How often the planner was asked to search again.")]
    leads: Annotated[
        list[Annotated[Json, dump_of(Hit)]],
        Field(description="The hits that the planner is shown, in order."),
    ]
    plan: Annotated[Json, dump_of(Plan), Field(description="The planner's latest actions.")]
    searched: Annotated[list[str], Field(description="Each action so far, with its result.")]
    found_more: Annotated[bool, Field(description="Whether the last round found anything new.")]


def hits_in(state: AnswerState) -> list[Hit]:
    """Return the state's hits as models."""
    return [Hit.model_validate(hit) for hit in state["hits"]]


def policy_in(state: AnswerState, services: Services) -> Policy:
    """Return the user's policy, with its rules for this question applied."""
    return policy_for(services.policy(services.owner(state)), state["question"], services.languages)


def today_in(state: AnswerState, services: Services) -> date:
    """Return the date of `as_of`, or today's, in the user's zone."""
    zone = services.zone(state.get("timezone"))
    as_of = read_optional_time(state.get("as_of"), zone, "as_of", end_of_day=True)
    return (as_of or now().astimezone(zone)).date()


def choice_in(state: AnswerState, services: Services) -> Choice:
    """Return the question and its hits in the form that code chooses quotes from."""
    question, today, languages = state["question"], today_in(state, services), services.languages
    wants = read_wants(question)
    return Choice(
        question=question,
        wants=wants,
        anchors=read_anchors(question, today, languages, state["user_id"], ahead=wants.many),
        subject=subject_terms(question, today, languages),
        referents=[Referent.model_validate(referent) for referent in state["referents"]],
        hits=hits_in(state),
        fields={id: Fields.model_validate(own) for id, own in state["source_fields"].items()},
        languages=languages,
    )
