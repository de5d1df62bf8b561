"""Notes and links, and the trail that says what each version's author was shown."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

NOTE_PREFIX = "note_"

# A taste is inferred from what the user did; an item note tells of an item, not of the user.
NoteKind = Literal["fact", "topic", "taste", "item"]
OBSERVED_KINDS = ("taste", "item")
NoteType = Literal[
    "episodic", "semantic", "preference", "project_state", "working_summary", "procedural"
]
Relation = Literal[
    "shared_topic", "complementary", "intent_evolution", "cross_domain", "supersedes"
]
LinkName = tuple[str, Relation, str]
"""What identifies a link over all its versions: `from_id`, `relation` and `to_id`."""


class Quote(BaseModel):
    """The passage of a source that supports a note."""

    source_id: str
    text: str


class Note(BaseModel):
    """One version of a fact, a topic summary, a taste or a note on an item."""

    model_config = ConfigDict(extra="forbid")

    id: str
    version: int = 1
    kind: NoteKind = "fact"
    text: str
    type: NoteType = "semantic"
    subject: str | None = None
    attribute: str | None = None
    keywords: list[str] = []
    entities: list[str] = []
    tags: list[str] = []
    context: str | None = None
    importance: float = 0.5
    reinforcement: float = 0.0
    source_ids: list[str]
    quotes: list[Quote] = []
    at: AwareDatetime = Field(description="The time it speaks of; else when it was stated.")
    period: str | None = Field(None, description="The days it speaks of, such as '2023-05'.")
    stated_at: AwareDatetime = Field(description="The time of its latest source.")
    effective_at: AwareDatetime = Field(description="The latest input its author was shown.")
    recorded_at: AwareDatetime
    change: str = Field("added", description="What made this version.")
    model: str | None = None
    prompt_hash: str | None = None
    corrected: bool = Field(False, description="Set by `correct`; no model changes it.")
    merged_into: str | None = None
    superseded: bool = False
    superseded_by: str | None = None


class Link(BaseModel):
    """One version of a directed edge between two notes."""

    model_config = ConfigDict(extra="forbid")

    from_id: str
    to_id: str
    relation: Relation
    reason: str
    version: int = 1
    removed: bool = False
    effective_at: AwareDatetime
    recorded_at: AwareDatetime
    model: str | None = None
    prompt_hash: str | None = None


class Provenance(BaseModel):
    """The inputs behind a version, so that forgetting one of them can find it."""

    sources: list[str] = []
    notes: list[tuple[str, int]] = []

    def __add__(self, other: "Provenance") -> "Provenance":
        sources, notes = {*self.sources, *other.sources}, {*self.notes, *other.notes}
        return Provenance(sources=sorted(sources), notes=sorted(notes))


class NoteRecord(BaseModel):
    """A note version as the ledger keeps it."""

    note: Note
    trail: Provenance = Provenance()
    text_version: int = Field(1, description="The version that last changed the text.")
    wordings: list[str] = Field([], description="Digests of the statements it stands for.")
    replaced_sources: list[str] = Field([], description="Sources that a correction overruled.")

    def revised(
        self,
        change: str,
        at: datetime,
        recorded_at: datetime,
        trail: Provenance,
        /,
        **fields: object,
    ) -> "NoteRecord":
        """The next version. It never takes effect before the one it was made from."""
        stamp = {
            "version": self.note.version + 1,
            "change": change,
            "effective_at": max(at, self.note.effective_at),
            "recorded_at": recorded_at,
            "model": None,
            "prompt_hash": None,
            "superseded": False,
            "superseded_by": None,
        }
        note = self.note.model_copy(update=stamp | fields)
        text_version = self.text_version if note.text == self.note.text else note.version
        return self.model_copy(update={"note": note, "trail": trail, "text_version": text_version})


class LinkRecord(BaseModel):
    """A link version as the ledger keeps it."""

    link: Link
    trail: Provenance = Provenance()
