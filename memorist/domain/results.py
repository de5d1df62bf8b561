"""What the public calls return."""

import re
from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, Field

from memorist.domain.notes import Note


class Hit(BaseModel):
    """A source or a note that a search found."""

    id: str
    """The id of the source or note, for `get`, `feedback` and `forget`."""
    layer: Literal["source", "note"]
    """Whether it was stored verbatim, or distilled."""
    kind: str
    """The source's or note's kind, such as "message", "email", "fact" or "topic"."""
    text: str
    """Its text and any read from a picture, or else its title; then a row's other cells."""
    at: AwareDatetime = Field(description="When it was said or happened.")
    """A source's time, or the time of a note's latest source."""
    time_known: bool = Field(True, description="If not, `at` is only when it was stored.")
    """False for a source that came with no time of its own."""
    speaker: str | None = None
    """The name of a source's author, or else their role."""
    session_id: str | None = None
    """The conversation that a source belongs to."""
    title: str | None = None
    """A source's title, such as an email's subject."""
    place: str | None = None
    """Where a source was made, by name."""
    metadata: dict[str, Any] = {}
    """The metadata that a source was stored with. A note has its sources'; the latest wins."""
    user_id: str | None = None
    """Whose memory a search or the profile found it in."""
    namespace: str | None = None
    """Which of their memories that is. The main one is "default"."""
    score: float = 0.0
    """How well it matches; higher is better. Comparable within one search."""
    source_ids: list[str]
    """The sources that a note rests on. For a source, its own id."""
    superseded: bool = False
    """Whether something later replaced what it says."""
    why: dict[str, float] = Field({}, description="Each signal's share; they sum to `score`.")
    """The score broken down by ranking signal."""
    keywords_only: bool = False
    """Whether the embedder was down, so that the search could not go by meaning."""


class Profile(BaseModel):
    """What holds on every turn of a user's chats."""

    text: str
    """The block to put into a system message; empty if there is nothing. `str()` gives it too."""
    hits: list[Hit]
    """The notes and sources behind its lines, in the order they were said."""
    data: Any = None
    """The filled `profile_schema`: an instance of its Pydantic model, or else a dict. Or None."""
    fields: dict[str, list[Note]] = {}
    """For each field that has a value, such as "sizes.shoe", the notes that say so."""
    invalid: dict[str, str] = {}
    """The fields that are left empty since the schema refuses their value, with the reason."""

    def __str__(self) -> str:
        return self.text


class Context(BaseModel):
    """The profile and the evidence for one turn, ready for a prompt."""

    text: str
    """`profile` and `evidence` together; empty if there is neither. `str()` gives it too."""
    hits: list[Hit]
    """What the text shows: the evidence, best first, then the profile. A long hit is excerpted."""
    profile: str = ""
    """The block that holds on every turn. It changes only when something in it does."""
    evidence: str = ""
    """The block that bears on this turn; empty for small talk and unrelated tasks."""
    keywords_only: bool = False
    """Whether the embedder was down, so that the evidence is what shares the turn's words."""

    def __str__(self) -> str:
        return self.text


class AgentUsage(BaseModel):
    """What one agent's model calls cost. Tokens are estimated if the server reports none."""

    calls: int = 0
    """How many times the model was called."""
    input_tokens: int = 0
    """Tokens sent to the model."""
    output_tokens: int = 0
    """Tokens that the model wrote."""
    bad_replies: int = 0
    """Replies that were refused, whether or not a second try did better."""
    failures: int = 0
    """Tasks that were given up on."""

    def __add__(self, other: Self) -> Self:
        totals = {
            name: getattr(self, name) + getattr(other, name) for name in AgentUsage.model_fields
        }
        return self.model_copy(update=totals)


class Usage(AgentUsage):
    """Model use, in total and for each agent."""

    by_agent: dict[str, AgentUsage] = {}
    """The same counts for each agent that was used, by its name."""

    @classmethod
    def of(cls, agent: str, **counts: int) -> "Usage":
        """Return the usage of a single agent with those counts."""
        return cls(**counts, by_agent={agent: AgentUsage(**counts)})

    def __add__(self, other: Self) -> Self:
        by_agent = dict(self.by_agent)
        for agent, usage in other.by_agent.items():
            by_agent[agent] = by_agent.get(agent, AgentUsage()) + usage
        return super().__add__(other).model_copy(update={"by_agent": by_agent})


class UsageReport(Usage):
    """The model use that a store has counted: in total, for each agent, and for each user."""

    by_user: dict[str, Usage] = {}
    """Each user's share. Calls for a user who had nothing stored yet are only in the totals."""


class Answer(BaseModel):
    """A reply with the hits that it rests on."""

    text: str
    """The reply. `str()` gives it too."""
    citations: list[Hit] = []
    """The hits that it rests on; none for an abstention."""
    abstained: bool = False
    """Whether it declines to answer, since the memory does not hold the answer."""
    generated: bool = False
    """Whether a model wrote the text. If not, it quotes the evidence or is the abstention."""
    usage: Usage = Usage()
    """The model calls that it took."""

    def __str__(self) -> str:
        return self.text


class Reset(BaseModel):
    """In a streamed answer: discard the text so far."""


class Recommendation(BaseModel):
    """One item, with the user's own memories that speak for or against it."""

    item_id: str
    """The item's id in the catalogue."""
    title: str
    """The item's title."""
    score: float = Field(description="From 0 to 1; comparable within one call.")
    """How well it suits the user, from 0 to 1."""
    reason: str
    """Why it has that score, in words."""
    evidence: list[Hit] = []
    """The user's sources and notes behind the reason."""
    generated: bool = Field(False, description="Whether a model gave the score and the reason.")
    """False if the score and the reason are those of the ranker that needs no model."""
    why: dict[str, float] = Field({}, description="Each signal's share in the no-model ranker.")
    """That ranker's score, broken down by signal."""


ALREADY_STORED = "already stored"


class ReceiptEntry(BaseModel):
    """One line of a receipt."""

    id: str
    """A source, note or item; or what has no id, such as "input[2]", a file or "index"."""
    reason: str
    """What happened to it or why, in words."""

    @property
    def count(self) -> int:
        """How many things it stands for: 6 if its id is "chat.txt: 6 messages", and usually 1."""
        counted = re.search(r": (\d+) (?:message|row|conversation)s$", self.id)
        return int(counted[1]) if counted else 1


class Receipt(BaseModel):
    """What a write did. `stored` sources are durable, whatever else it lists."""

    stored: list[ReceiptEntry] = []
    """Sources or items that were written, new or edited."""
    skipped: list[ReceiptEntry] = []
    """What was left out, such as a resent message or a note that its source does not support."""
    masked: list[ReceiptEntry] = []
    """Sources that were stored with a key, token or card number masked."""
    undated: list[ReceiptEntry] = []
    """Sources that an import stored with no date, and why."""
    added: list[ReceiptEntry] = []
    """New notes."""
    merged: list[ReceiptEntry] = []
    """Notes that took in a repeat or a new detail."""
    superseded: list[ReceiptEntry] = []
    """Notes that a later value replaced."""
    pending: list[ReceiptEntry] = []
    """Sources and notes that are stored, and still to be distilled or linked."""
    failed: list[ReceiptEntry] = []
    """What went wrong, with the cause."""
    usage: Usage = Usage()
    """The model calls that it took."""

    def __add__(self, other: "Receipt") -> "Receipt":
        return Receipt(
            **{name: getattr(self, name) + getattr(other, name) for name in Receipt.model_fields}
        )

    def extend(self, other: "Receipt") -> None:
        """Add another receipt to this one in place, which is quicker than `+` over many batches."""
        for name in Receipt.model_fields.keys() - {"usage"}:
            getattr(self, name).extend(getattr(other, name))
        self.usage += other.usage


class NoteChange(BaseModel):
    """What today's prompts make of one note."""

    action: Literal["added", "dropped", "changed", "kept"]
    """"changed" is another text, category or profile value."""
    before: Note | None = None
    """The stored note; None if it is added."""
    after: Note | None = None
    """The note as it is then; None if it is dropped."""
    reason: str = ""
    """Why it is kept whatever the prompts say: "corrected", "pinned" or "also said elsewhere"."""


class Redistillation(BaseModel):
    """What `redistil` did, or would do."""

    changes: list[NoteChange] = []
    """The stored notes of those messages, and the new ones."""
    superseded: list[ReceiptEntry] = []
    """Notes that a new one replaced, or new ones that a later note had already replaced."""
    skipped: list[ReceiptEntry] = []
    """What the model wrote and was refused, such as a note that its source does not support."""
    failed: list[ReceiptEntry] = []
    """What went wrong. The notes of a message that could not be read stay as they are."""
    usage: Usage = Usage()
    """The model calls that it took."""


class PolicyVersion(BaseModel):
    """One version of a user's retrieval policy, or of the global one."""

    version: int
    """Its number, from 1."""
    at: AwareDatetime
    """When it came into force."""
    reason: str
    """What made it: tuning, with its scores, or a rollback."""
    values: dict[str, Any] | None
    """The policy's fields; None where a rollback went back to the untuned policy."""
    overrides: dict[str, Any] = Field({}, description="The `policy` setting at that time.")
    """What the `policy` setting was. A field of it that has changed since still applies."""


Stage = Literal["extract", "route", "link", "label"]
WorkState = Literal["queued", "waiting", "parked"]


class Pending(BaseModel):
    """A source or note whose distillation is unfinished."""

    id: str
    """The source to distil, or the note to link."""
    stage: Stage
    """What comes next: extracting notes, routing a stated fact, linking or labelling a note."""
    state: WorkState
    """"queued" is due; "waiting" is left for a call that has a model; "parked" kept failing."""
    attempts: int
    """How many times it has failed."""
    reason: str
    """Why it is unfinished, such as its last failure."""
