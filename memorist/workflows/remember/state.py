"""What the remember graph takes, keeps and gives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from memorist.domain.checks import Owner
from memorist.domain.notes import Note, NoteRecord
from memorist.domain.results import NoteChange, Receipt
from memorist.domain.sources import Source
from memorist.stores.ledger.ledger import UserRevision
from memorist.workflows.common.agent_node import AgentState, Author
from memorist.workflows.common.state import Json, Message, UserInput, dump_of
from memorist.workflows.remember.windows import SourceSpan, WindowLimit
from memorist.writes.notes.draft import Draft
from memorist.writes.notes.novelty import Step


class LockingCaller:
    """The context of a run whose caller takes the user's lock and keeps background work off."""


@dataclass
class EmbeddingCaller:
    """The context of a run whose caller sees to it that long sources are embedded later."""

    embed_later: Callable[[Owner], None]


class SourcesVersion(TypedDict):
    """One state of a user's sources. Adding a source does not change it."""

    user_key: Annotated[int, Field(description="Changes when the whole user is forgotten.")]
    rewrites: Annotated[int, Field(description="How many edits and forgets there have been.")]


ReviewedStep = Literal["gate", "route", "link"]


class Review(TypedDict):
    """A step's doubts while the verifier has them, and after."""

    step: Annotated[ReviewedStep, Field(description="The node to return to.")]
    task: Annotated[Json | None, Field(description="What the doubted agent was shown.")]
    reply: Annotated[Json | None, Field(description="What it replied.")]
    author: Annotated[Author, Field(description="Its model and prompt.")]
    supported: Annotated[list[int], Field(description="The doubts that were cleared, from 0.")]
    failure: NotRequired[Annotated[str, Field(description="Why there is no verdict.")]]


class _Given(TypedDict, total=False):
    messages: Annotated[
        list[Message] | str | None, Field(description="Chat messages, or one user message's text.")
    ]
    facts: Annotated[list[str] | None, Field(description="Ready-made statements.")]
    records: Annotated[list[Json] | None, Field(description="Dicts with a Source's fields.")]
    resume: Annotated[list[str] | None, Field(description="The ids of pending work to do.")]
    session_id: Annotated[str | None, Field(description="The messages' conversation.")]
    at: Annotated[str | None, Field(description="When it was said, as an ISO time (now).")]
    metadata: Annotated[Json | None, Field(description="For every message or fact.")]
    also_read: Annotated[
        list[Json] | None, Field(description="Shared memories, whose echoes are not stored.")
    ]
    expires_at: Annotated[str | None, Field(description="When they stop being current.")]
    last_turn: Annotated[bool | None, Field(description="Store only the chat's last turn.")]
    redistil: Annotated[
        bool | None, Field(description="Make the notes of `session_id`, or of all messages, again.")
    ]
    dry_run: Annotated[bool, Field(description="Call the model, but store nothing.")]


class RememberInput(UserInput, _Given):
    """Give `messages`, `facts`, `records`, or the ids of pending work to `resume`."""

    wait: NotRequired[Annotated[bool, Field(description="False only stores, and queues the rest.")]]


class RememberOutput(TypedDict, total=False):
    """What the run did."""

    receipt: Annotated[
        Json, dump_of(Receipt), Field(description="What was stored, added, merged or left.")
    ]
    notes: Annotated[
        list[Annotated[Json, dump_of(Note)]], Field(description="The note versions written.")
    ]
    changes: Annotated[
        list[Annotated[Json, dump_of(NoteChange)]],
        Field(description="With `redistil`: each note before and after."),
    ]


class RememberState(RememberInput, RememberOutput, AgentState, total=False):
    """Sources move from `queue` to `window`, become `candidates`, and end as notes in `draft`."""

    redistilling: Annotated[bool, Field(description="Whether this run was given `redistil`.")]
    pending_ids: Annotated[list[str], Field(description="The work that this run is to do.")]
    dry_run_sources: Annotated[
        dict[str, Annotated[Json, dump_of(Source)]],
        Field(description="A dry run's sources, which are not in the ledger, by id."),
    ]
    queue: Annotated[list[SourceSpan], Field(description="What is left for later windows.")]
    window: Annotated[list[SourceSpan], Field(description="What is being distilled now.")]
    window_limit: Annotated[WindowLimit, Field(description="The most that one window holds.")]
    read_at: Annotated[
        SourcesVersion,
        Field(description="When the window was read. An edit or a forget since then voids it."),
    ]
    candidates: Annotated[
        list[Annotated[Json, dump_of(NoteRecord)]],
        Field(description="The window's notes, before the novelty gate."),
    ]
    doubtful: Annotated[
        list[str], Field(description="The candidates that stand only if the verifier says so.")
    ]
    extractor_saw: Annotated[
        str, Field(description="The window and known notes, which the verifier judges them by.")
    ]
    review: Annotated[Review | None, Field(description="Set while a step's doubts are settled.")]
    gate_decisions: Annotated[
        list[Annotated[Json, dump_of(Step)]],
        Field(description="For each candidate: add it, count it a repeat, or ask the router."),
    ]
    link_queue: Annotated[
        list[str], Field(description="Stored notes still to link or label, for later windows.")
    ]
    link_window: Annotated[list[str], Field(description="Those of them in this window.")]
    unlinked: Annotated[
        list[str], Field(description="This window's notes that the linker has yet to see.")
    ]
    labels_notes: Annotated[bool, Field(description="Whether the labeller is in use.")]
    shown_notes: Annotated[
        list[str], Field(description="The notes that the next agent sees, in its order.")
    ]
    draft: Annotated[
        Annotated[Json, dump_of(Draft)] | None,
        Field(description="The notes and links that `commit_notes` will write."),
    ]


def source_ids(spans: Iterable[SourceSpan]) -> list[str]:
    """The ids of those spans' sources, each once and in order."""
    return list(dict.fromkeys(span["source_id"] for span in spans))


def extend_receipt(state: Mapping[str, Any], more: Receipt) -> Json:
    """The receipt so far, with more entries."""
    entries = more.model_dump(exclude={"usage"})
    so_far = state["receipt"]
    return {**so_far, **{name: so_far[name] + added for name, added in entries.items() if added}}


def sources_version(revision: UserRevision) -> SourcesVersion:
    return SourcesVersion(user_key=revision.key, rewrites=revision.epoch)


def same_sources(state: RememberState, revision: UserRevision) -> bool:
    """Whether nothing has been edited or forgotten since the window was read."""
    return state["read_at"] == sources_version(revision)
