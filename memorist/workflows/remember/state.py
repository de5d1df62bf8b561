"""What the remember graph takes, keeps and gives."""

from collections.abc import Mapping
from typing import Any, NotRequired

from typing_extensions import TypedDict

from memorist.domain.results import Receipt
from memorist.stores.ledger.ledger import UserRevision
from memorist.workflows.common.agent_node import AgentState
from memorist.workflows.common.state import Json, Message


class RememberInput(TypedDict):
    """Give `messages`, `facts`, `records`, or the ids of pending work to `resume`."""

    user_id: str
    messages: NotRequired[list[Message] | str | None]
    facts: NotRequired[list[str] | None]
    records: NotRequired[list[Json] | None]
    session_id: NotRequired[str | None]
    at: NotRequired[str | None]
    namespace: NotRequired[str | None]
    timezone: NotRequired[str | None]
    dry_run: NotRequired[bool]
    wait: NotRequired[bool]
    resume: NotRequired[list[str] | None]


class RememberOutput(TypedDict, total=False):
    receipt: Json
    notes: list[Json]


class RememberState(RememberInput, RememberOutput, AgentState, total=False):
    # In a dry run the sources are here and not in the ledger.
    trial_sources: dict[str, Json]
    queue: list[list[Any]]
    window: list[list[Any]]
    room: list[int]
    # The scope when the window was read; an edit or a forget since then voids the window.
    read_at: list[int]
    candidates: list[Json]
    steps: list[Json]
    # Notes whose pending linking is to be resumed; and those of this window, from that list.
    relink: list[str]
    relinking: list[str]
    # This window's notes that the linker has yet to see; and the notes that an agent is shown.
    unlinked: list[str]
    shown: list[str]
    draft: Json | None


def extend_receipt(state: Mapping[str, Any], more: Receipt) -> Json:
    """The receipt so far, with more entries."""
    entries = more.model_dump(exclude={"usage"})
    so_far = state["receipt"]
    return {**so_far, **{name: so_far[name] + added for name, added in entries.items() if added}}


def same_sources(state: RememberState, scope: UserRevision) -> bool:
    """Whether nothing has been edited or forgotten since the window was read."""
    read_at = UserRevision(*state["read_at"])
    return (scope.key, scope.epoch) == (read_at.key, read_at.epoch)
