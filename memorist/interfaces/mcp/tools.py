"""The tools. Each is its arguments, its description, and the call that it makes."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from memorist.domain.checks import DEFAULT_NAMESPACE, Owner
from memorist.domain.erasure import Erasure
from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.domain.inputs.sharing import AlsoRead, name_of
from memorist.domain.notes import Note
from memorist.domain.results import Hit, Receipt
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.interfaces import relayed
from memorist.interfaces.mcp.results import (
    BriefLink,
    BriefNote,
    Evidence,
    Explanation,
    Found,
    Notes,
    Pick,
    Pinned,
    Ranking,
    Reply,
    Stored,
    UserProfile,
    Version,
)

if TYPE_CHECKING:
    from memorist.memory import Memory

_TIME = "ISO 8601, such as 2025-03-01"
_WHERE = 'Conditions on metadata, such as {"project": "alpha", "prio": {"$gte": 2}}.'
_METADATA = 'Labels to filter by later, such as {"project": "alpha"}.'
_OPENING_CHARS = 200
_NOTE_ID = "A note's id, which starts with note_. `recall` and `notes` give them."
_ANY_ID = "The id of a message or a note. `profile`, `recall` and `notes` give them."


@dataclass(frozen=True)
class Access:
    """Fixed when the server starts, and out of reach of any tool's arguments."""

    user_id: str
    namespace: str | None = None
    read_only: bool = False
    also_read: AlsoRead = ()

    @property
    def whose(self) -> dict[str, Any]:
        return {"user_id": self.user_id, "namespace": self.namespace}

    @property
    def reach(self) -> dict[str, Any]:
        return self.whose | {"also_read": self.also_read}

    def shown(self, hit: Hit) -> Evidence:
        """A shared hit has no id, since the tools take ids of the user's own memory."""
        found, owner = Evidence.of_hit(hit), Owner(str(hit.user_id), str(hit.namespace))
        if owner == (self.user_id, self.namespace or DEFAULT_NAMESPACE):
            return found
        return Evidence(**dict(found) | {"id": "", "shared_from": name_of(owner, self.user_id)})


class Tool(BaseModel):
    model_config = ConfigDict(extra="forbid")

    title: ClassVar[str]
    # A tool that "learns" may keep what it worked out, unless the server is read-only.
    effect: ClassVar[Literal["reads", "learns", "adds", "destroys"]] = "reads"

    @abstractmethod
    def run(self, memory: "Memory", access: Access) -> BaseModel: ...


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Literal["user", "assistant"] = "user"
    content: str


class Remember(Tool):
    """Store part of the conversation, word for word, for later conversations. Use it when the
    user tells you about their life, plans, preferences or decisions. Do not store what `recall`
    or `answer` returned."""

    title = "Remember messages"
    effect = "adds"

    messages: list[Message] = Field(min_length=1, description="In the order they were said.")
    session_id: str | None = Field(None, description="One name for all of this conversation.")
    at: str | None = Field(None, description=f"When they were said, if not now. {_TIME}.")
    metadata: dict[str, Any] | None = Field(None, description=_METADATA)
    expires_at: str | None = Field(None, description=f"If they hold only until then. {_TIME}.")

    def run(self, memory: "Memory", access: Access) -> Stored:
        return _stored(relayed.remember(memory, **self.model_dump(), wait=False, **access.reach))


class AddFacts(Tool):
    """Store statements as notes. Use it when the user asks you to remember something, or for a
    conclusion that no single message states. Write each as one sentence that stands alone, with
    names and dates in place of "she" or "tomorrow"."""

    title = "Add facts"
    effect = "adds"

    facts: list[str] = Field(min_length=1, description='Such as "The user lives in Porto."')
    at: str | None = Field(None, description=f"When they were stated, if not now. {_TIME}.")
    metadata: dict[str, Any] | None = Field(None, description=_METADATA)
    expires_at: str | None = Field(None, description=f"If they hold only until then. {_TIME}.")

    def run(self, memory: "Memory", access: Access) -> Stored:
        given = self.model_dump(exclude={"facts"})
        return _stored(relayed.add_facts(memory, self.facts, **given, **access.reach))


class ReadProfile(Tool):
    """Get what holds in every conversation: what to call the user, their allergies and other
    constraints, and their standing instructions. Call it once, before your first reply."""

    title = "Read the profile"

    as_of: str | None = Field(None, description=f"The profile as it stood then. {_TIME}.")

    def run(self, memory: "Memory", access: Access) -> UserProfile:
        found = memory.profile(as_of=self.as_of, **access.whose)
        return UserProfile(text=found.text, hits=list(map(_opening, found.hits)), data=found.data)


class Pin(Tool):
    """Put a message or note into the profile. Use it when the user wants something kept in mind
    in every conversation. It does not make the text an instruction."""

    title = "Pin to the profile"
    effect = "adds"

    id: str = Field(description=_ANY_ID)

    def run(self, memory: "Memory", access: Access) -> Pinned:
        memory.pin(self.id, **access.whose)
        return Pinned(id=self.id, pinned=True)


class Unpin(Tool):
    """Keep a message or note out of the profile, only when the user asks. It stays searchable."""

    title = "Unpin from the profile"
    effect = "destroys"

    id: str = Field(description=_ANY_ID)

    def run(self, memory: "Memory", access: Access) -> Pinned:
        memory.unpin(self.id, **access.whose)
        return Pinned(id=self.id, pinned=False)


class Recall(Tool):
    """Search what the user said in earlier conversations, and the notes made from it. Use it
    before you reply to anything that may depend on the user's past or preferences. It is quick,
    and calls no model. Where hits disagree, prefer the later one."""

    title = "Search memory"

    query: str = Field(description="A question or a few words that stand alone.")
    k: int = Field(10, ge=1, le=100, description="How many hits.")
    categories: list[str] | None = Field(None, description="Only notes in these categories.")
    since: str | None = Field(None, description=f"Only from this time on. {_TIME}.")
    until: str | None = Field(None, description=f"Only up to this time. {_TIME}.")
    as_of: str | None = Field(None, description=f"Search the memory as it stood then. {_TIME}.")
    where: dict[str, Any] | None = Field(None, description=_WHERE)

    def run(self, memory: "Memory", access: Access) -> Found:
        hits = memory.recall(**self.model_dump(), **access.reach)
        return Found(hits=list(map(access.shown, hits)))


class Ask(Tool):
    """Answer a question about the user from memory, with citations, or abstain. It is slower than
    `recall`, as it may call a model; use it when you want a conclusion and not the evidence."""

    title = "Answer from memory"
    effect = "learns"

    question: str = Field(description="A question that stands alone.")
    as_of: str | None = Field(None, description=f"Use only what was known then. {_TIME}.")
    where: dict[str, Any] | None = Field(None, description=_WHERE)

    def run(self, memory: "Memory", access: Access) -> Reply:
        answer = memory.answer(**self.model_dump(), learn=not access.read_only, **access.reach)
        citations = list(map(access.shown, answer.citations))
        return Reply(**answer.model_dump() | {"citations": citations})


class Recommend(Tool):
    """Rank items of the catalogue for the user, with reasons. Use it when they ask what to watch,
    read or buy. It draws on what they have rated, had and said."""

    title = "Recommend items"
    # With a model, it first makes notes of the user's latest interactions.
    effect = "adds"

    instruction: str | None = Field(None, description="What the user wants now, in their words.")
    candidates: list[str] | None = Field(
        None, description="Items' ids to rank. By default, items that the user has not had."
    )
    k: int | None = Field(None, ge=1, le=100, description="By default, 10 or all candidates.")

    def run(self, memory: "Memory", access: Access) -> Ranking:
        picks = (
            item.model_dump()
            | {"score": round(item.score, 3), "evidence": map(Evidence.of_hit, item.evidence)}
            for item in memory.recommend(**self.model_dump(), **access.whose)
        )
        return Ranking(items=list(map(Pick.model_validate, picks)))


class Observe(Tool):
    """Store what the user did with an item of the catalogue, or thought of it. Later
    recommendations take it into account."""

    title = "Record an interaction"
    effect = "adds"

    item_id: str = Field(description="An item's id, as `recommend` gives it.")
    action: str | None = Field(None, description="Such as viewed, bought, liked or disliked.")
    rating: float | None = Field(None, description="Only if the user gave one; usually out of 5.")
    text: str | None = Field(None, description="The user's own words about it.")
    at: str | None = Field(None, description=f"When it happened, if not now. {_TIME}.")

    def run(self, memory: "Memory", access: Access) -> Stored:
        did = self.model_dump() | {"user_id": access.user_id, "at": self.at or now()}
        return _stored(memory.observe([did], namespace=access.namespace, wait=False))


class ListNotes(Tool):
    """List the current notes about the user, oldest first. Use it when the user asks what you
    know about them. Messages that have not become notes are found only by `recall`."""

    title = "List notes"

    limit: int = Field(50, ge=1, le=500)
    categories: list[str] | None = Field(None, description="Only notes in these categories.")
    after: str | None = Field(None, description="The `next` of the page before.")
    where: dict[str, Any] | None = Field(None, description=_WHERE)

    def run(self, memory: "Memory", access: Access) -> Notes:
        listed = memory.notes(
            limit=self.limit + 1,
            where=self.where,
            after=self.after,
            categories=self.categories,
            **access.whose,
        )
        page = listed[: self.limit]
        return Notes(notes=list(map(_brief, page)), next=page[-1].id if page != listed else None)


class Why(Tool):
    """Explain a note: the words that it came from, how it changed, and what it is linked to."""

    title = "Explain a note"

    note_id: str = Field(description=_NOTE_ID)

    def run(self, memory: "Memory", access: Access) -> Explanation:
        note = memory.get(self.note_id, **access.whose)
        if not isinstance(note, Note):
            raise InvalidInputError(f"{self.note_id!r} is a source, not a note. Use `notes`.")
        cited = (memory.get(id, **access.whose) for id in note.source_ids)
        return Explanation(
            note=_brief(note),
            sources=[Evidence.of_source(each) for each in cited if isinstance(each, Source)],
            versions=[
                Version(date=version.effective_at.date().isoformat(), **version.model_dump())
                for version in memory.history(note.id, **access.whose)
            ],
            links=list(map(BriefLink.model_validate, memory.links(note.id, **access.whose))),
        )


class Correct(Tool):
    """Replace the text of a note that the user says is wrong. The old text stays in the note's
    history. If it was true and has since changed, use `add_facts`."""

    title = "Correct a note"
    effect = "destroys"

    note_id: str = Field(description=_NOTE_ID)
    text: str = Field(description="The whole new statement.")

    def run(self, memory: "Memory", access: Access) -> BriefNote:
        return _brief(relayed.correct(memory, self.note_id, self.text, **access.whose))


class Forget(Tool):
    """Erase messages or notes for good, with all that rests on them. It cannot be undone, so
    use it only when the user asks. Find the ids with `recall` first."""

    title = "Forget"
    effect = "destroys"

    ids: list[str] = Field(min_length=1, description="Ids from `recall`, `notes` or `why`.")
    dry_run: bool = Field(False, description="Erase nothing, and list what would go.")

    def run(self, memory: "Memory", access: Access) -> Erasure:
        erasure = memory.forget(self.ids, dry_run=self.dry_run, **access.whose)
        if erasure.not_found and not self.dry_run:
            others = "The others are erased" if set(self.ids) - set(erasure.not_found) else ""
            raise NotFoundError(
                f"There is nothing with the id {', '.join(erasure.not_found)}. "
                f"{others or 'Nothing was erased'}. `recall` and `notes` give the ids."
            )
        return erasure


TOOLS: dict[str, type[Tool]] = {
    "recall": Recall,
    "answer": Ask,
    "notes": ListNotes,
    "why": Why,
    "profile": ReadProfile,
    "remember": Remember,
    "add_facts": AddFacts,
    "recommend": Recommend,
    "observe": Observe,
    "pin": Pin,
    "unpin": Unpin,
    "correct": Correct,
    "forget": Forget,
}


def _stored(receipt: Receipt) -> Stored:
    return Stored(
        stored=[entry.id for entry in receipt.stored],
        notes=[entry.id for entry in receipt.added + receipt.merged],
        superseded=[entry.id for entry in receipt.superseded],
        skipped=receipt.skipped,
        masked=receipt.masked,
        unfinished=receipt.failed,
    )


def _opening(hit: Hit) -> Evidence:
    """Enough to tell which id is whose. One line of the profile may come from a long paste."""
    text = hit.text if len(hit.text) <= _OPENING_CHARS else f"{hit.text[:_OPENING_CHARS]}…"
    return Evidence.of_hit(hit.model_copy(update={"text": text}))


def _brief(note: Note) -> BriefNote:
    return BriefNote(date=note.stated_at.date().isoformat(), **note.model_dump())
