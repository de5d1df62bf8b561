"""Notes and links, and the trail that says what each version's author was shown."""

from datetime import datetime
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

NOTE_PREFIX = "note_"

# A taste is inferred from what the user did; an item note tells of an item, not of the user.
NoteKind = Literal["fact", "topic", "taste", "item"]
OBSERVED_KINDS = ("taste", "item")
LABELLED_KINDS = ("fact", "topic")
NoteType = Literal[
    "episodic", "semantic", "preference", "project_state", "working_summary", "procedural"
]
ProfileMark = Literal["safety", "instruction", "name", "identity", "work", "none"]
Relation = Literal[
    "shared_topic", "complementary", "intent_evolution", "cross_domain", "supersedes"
]
LinkName = tuple[str, Relation, str]
"""What identifies a link over all its versions: `from_id`, `relation` and `to_id`."""


class Quote(BaseModel):
    """The passage of a source that supports a note."""

    source_id: str
    """The source that is quoted."""
    text: str
    """The passage, verbatim."""


class FieldValue(BaseModel):
    """What a note says of one field of the app's `profile_schema`."""

    field: str
    """The field's name. Within a nested model or a dict it is dotted, as "sizes.shoe"."""
    value: Any = None
    """The field's value, or one item of a list."""
    ended: bool = False
    """Whether the note says that this value no longer holds; with no value, that none does."""


class Note(BaseModel):
    """One version of a fact, a topic summary, a taste or a note on an item."""

    model_config = ConfigDict(extra="forbid")

    id: str
    """The same for all versions of the note."""
    version: int = 1
    """This version's number, from 1."""
    kind: NoteKind = "fact"
    """A fact, a topic's summary, a taste inferred from what the user did, or a note on an item."""
    text: str
    """What the note says."""
    type: NoteType = "semantic"
    """The sort of memory, such as an event ("episodic") or lasting knowledge ("semantic")."""
    subject: str | None = None
    """Who or what it is about."""
    attribute: str | None = None
    """Which property of the subject it gives. A later value of the same one supersedes it."""
    keywords: list[str] = []
    """Words to find it by."""
    entities: list[str] = []
    """The names in its text."""
    tags: list[str] = []
    """Broad labels for it."""
    context: str | None = None
    """A line that the evolver wrote to set it among related notes."""
    importance: float = 0.5
    """From 0 to 1. `consolidate` lowers it while the note lies idle."""
    reinforcement: float = 0.0
    """It rises from 0 as the note is said again or borne out."""
    source_ids: list[str]
    """The sources that it rests on."""
    quotes: list[Quote] = []
    """The passages of those sources that support it."""
    at: AwareDatetime = Field(description="The time it speaks of; else when it was stated.")
    """The start of `period`, if it has one; otherwise when it was stated."""
    period: str | None = Field(None, description="The days it speaks of, such as '2023-05'.")
    """The day or span that its words refer to, if any."""
    stated_at: AwareDatetime = Field(description="The time of its latest source.")
    """When it was last said. Values of one attribute are ordered by this."""
    effective_at: AwareDatetime = Field(description="The latest input its author was shown.")
    """From when a read with `as_of` sees this version."""
    recorded_at: AwareDatetime
    """When this version was written, by the clock."""
    expires_at: AwareDatetime | None = None
    """When it stops being current, as its sources or the extractor say. It stays in history."""
    change: str = Field("added", description="What made this version.")
    """How this version came about, such as "added", "merged", "evolved" or "corrected"."""
    model: str | None = None
    """The model that wrote this version, if one did."""
    prompt_hash: str | None = None
    """Identifies the prompt that the model was given."""
    profile: ProfileMark | None = None
    """The part of the profile that the extractor put it in; None if no model has judged that."""
    situations: list[str] = []
    """When it matters, such as "choosing a restaurant". They are search keys."""
    category: str | None = None
    """Which of the app's `categories` it belongs to, if any."""
    values: list[FieldValue] = []
    """What it says of the fields of the app's `profile_schema`."""
    corrected: bool = Field(False, description="Set by `correct`; no model changes it.")
    """Whether its text is the caller's own correction."""
    merged_into: str | None = None
    """The note that took this one in, if it was merged away."""
    dropped: bool = False
    """Whether `redistil` took it out of reads, since the prompts no longer make it."""
    superseded: bool = False
    """Whether a later note had replaced it, at the time that was read."""
    superseded_by: str | None = None
    """The id of that later note."""


class Link(BaseModel):
    """One version of a directed edge between two notes."""

    model_config = ConfigDict(extra="forbid")

    from_id: str
    """The note that it starts at. For "supersedes", the newer one."""
    to_id: str
    """The note that it points to."""
    relation: Relation
    """How the two are related."""
    reason: str
    """Why they are linked, in words."""
    version: int = 1
    """This version's number, from 1."""
    removed: bool = False
    """Whether this version ends the link."""
    effective_at: AwareDatetime
    """From when a read with `as_of` sees this version."""
    recorded_at: AwareDatetime
    """When this version was written, by the clock."""
    model: str | None = None
    """The model that wrote this version, if one did."""
    prompt_hash: str | None = None
    """Identifies the prompt that the model was given."""


class Provenance(BaseModel):
    """The inputs behind a version, so that forgetting one of them can find it."""

    sources: list[str] = []
    notes: list[tuple[str, int]] = []
    indirect: list[str] = Field([], exclude_if=lambda ids: not ids)
    """The sources behind notes that were seen, and have since been erased or rewritten."""

    def __add__(self, other: "Provenance") -> "Provenance":
        return Provenance(
            sources=sorted({*self.sources, *other.sources}),
            notes=sorted({*self.notes, *other.notes}),
            indirect=sorted({*self.indirect, *other.indirect}),
        )


class NoteRecord(BaseModel):
    """A note version as the ledger keeps it."""

    note: Note
    trail: Provenance = Provenance()
    uses: list[tuple[str, int]] = []
    """The notes that its text rests on, by id and version. `trail` is all that was seen."""
    text_version: int = Field(1, description="The version that last changed the text.")
    wordings: list[str] = Field([], description="Digests of the statements it stands for.")
    replaced_sources: list[str] = Field([], description="Sources that a correction overruled.")
    labelled: str = ""
    """The `labels_hash` of the settings under which its present text was labelled."""

    def revised(
        self,
        change: str,
        at: datetime,
        recorded_at: datetime,
        trail: Provenance,
        /,
        **fields: object,
    ) -> "NoteRecord":
        """Return the next version. It never takes effect before the one it was made from."""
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
        labelled = self.labelled if note.text == self.note.text else ""
        changes = {"note": note, "trail": trail, "text_version": text_version, "labelled": labelled}
        return self.model_copy(update=changes)


class LinkRecord(BaseModel):
    """A link version as the ledger keeps it."""

    link: Link
    trail: Provenance = Provenance()
