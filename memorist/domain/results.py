"""What the public calls return."""

from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field


class Hit(BaseModel):
    """A source or a note that a search found."""

    id: str
    layer: Literal["source", "note"]
    kind: str
    text: str
    at: AwareDatetime = Field(description="When it was said or happened.")
    time_known: bool = Field(True, description="If not, `at` is only when it was stored.")
    speaker: str | None = None
    session_id: str | None = None
    title: str | None = None
    place: str | None = None
    metadata: dict[str, Any] = {}
    score: float = 0.0
    source_ids: list[str]
    superseded: bool = False
    why: dict[str, float] = Field({}, description="Each signal's share; they sum to `score`.")


class Context(BaseModel):
    """Dated evidence, ready for a prompt."""

    text: str
    hits: list[Hit]

    def __str__(self) -> str:
        return self.text


class AgentUsage(BaseModel):
    """`bad_replies` counts every reply that was refused; `failures`, tasks given up on."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    bad_replies: int = 0
    failures: int = 0

    def __add__(self, other: Self) -> Self:
        totals = {
            name: getattr(self, name) + getattr(other, name) for name in AgentUsage.model_fields
        }
        return self.model_copy(update=totals)


class Usage(AgentUsage):
    """Model use, in total and for each agent."""

    by_agent: dict[str, AgentUsage] = {}

    @classmethod
    def of(cls, agent: str, **counts: int) -> "Usage":
        return cls(**counts, by_agent={agent: AgentUsage(**counts)})

    def __add__(self, other: Self) -> Self:
        by_agent = dict(self.by_agent)
        for agent, usage in other.by_agent.items():
            by_agent[agent] = by_agent.get(agent, AgentUsage()) + usage
        return super().__add__(other).model_copy(update={"by_agent": by_agent})


class Answer(BaseModel):
    """A reply with the hits that it rests on."""

    text: str
    citations: list[Hit] = []
    abstained: bool = False
    generated: bool = False
    usage: Usage = Usage()

    def __str__(self) -> str:
        return self.text


class Reset(BaseModel):
    """In a streamed answer: discard the text so far."""


class Recommendation(BaseModel):
    """One item, with the user's own memories that speak for or against it."""

    item_id: str
    title: str
    score: float = Field(description="From 0 to 1; comparable within one call.")
    reason: str
    evidence: list[Hit] = []
    generated: bool = Field(False, description="Whether a model gave the score and the reason.")
    why: dict[str, float] = Field({}, description="Each signal's share in the no-model ranker.")


ALREADY_STORED = "already stored"


class ReceiptEntry(BaseModel):
    """One line of a receipt."""

    id: str
    reason: str


class Receipt(BaseModel):
    """What a write did. `stored` sources are durable, whatever else it lists."""

    stored: list[ReceiptEntry] = []
    skipped: list[ReceiptEntry] = []
    added: list[ReceiptEntry] = []
    merged: list[ReceiptEntry] = []
    superseded: list[ReceiptEntry] = []
    pending: list[ReceiptEntry] = []
    failed: list[ReceiptEntry] = []
    usage: Usage = Usage()

    def __add__(self, other: "Receipt") -> "Receipt":
        return Receipt(
            **{name: getattr(self, name) + getattr(other, name) for name in Receipt.model_fields}
        )

    def extend(self, other: "Receipt") -> None:
        """Like `+`, in place, which stays quick over many batches."""
        for name in Receipt.model_fields.keys() - {"usage"}:
            getattr(self, name).extend(getattr(other, name))
        self.usage += other.usage


class PolicyVersion(BaseModel):
    """`values` is None where a rollback went back to the untuned policy."""

    version: int
    at: AwareDatetime
    reason: str
    values: dict[str, Any] | None
    overrides: dict[str, Any] = Field({}, description="The `policy` setting at that time.")


Stage = Literal["extract", "route", "link"]
WorkState = Literal["queued", "waiting", "parked"]


class Pending(BaseModel):
    """Unfinished distillation. `waiting` was stored with no model; `parked` kept failing."""

    id: str
    stage: Stage
    state: WorkState
    attempts: int
    reason: str
