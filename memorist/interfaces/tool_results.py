"""Storing the results of chosen tools, as records that are never the user's words."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.domain.results import ALREADY_STORED, Receipt
from memorist.domain.sources import Source
from memorist.domain.times import now

if TYPE_CHECKING:
    from memorist.memory import Memory

TOOL_RESULT = "tool_result"


def read_tool_names(names: object) -> tuple[str, ...]:
    if not isinstance(names, list | tuple | set) or not all(isinstance(n, str) for n in names):
        raise InvalidInputError("store_tools must be a list of tools' names, such as ['refund'].")
    return tuple(names)


def remember_tool_results(
    memory: "Memory",
    messages: Sequence[Any],
    tools: Collection[str],
    turn: Receipt,
    *,
    session_id: str | None,
    metadata: Mapping[str, Any] | None,
    expires_at: object,
    **whose: Any,
) -> Receipt:
    """Store, once each, what those tools gave since the user's last message.

    `messages` are OpenAI-style dicts. `turn` is the receipt of the turn, whose session they join.
    """
    results = list(_results(messages, tools))
    if not results:
        return Receipt()
    held = [*turn.stored, *(entry for entry in turn.skipped if entry.reason == ALREADY_STORED)]
    if session_id is None and held and (said := _find(memory, held[0].id, whose)):
        session_id = said.session_id
    shared = {"kind": TOOL_RESULT, "role": "tool", "at": now(), "session_id": session_id}
    shared |= {"metadata": metadata, "expires_at": expires_at}
    records = [
        {"id": id, "speaker": tool, "text": text, **shared}
        for call, tool, text in results
        if not _find(memory, id := "tool_" + digest(session_id, call, tool, text), whose)
    ]
    return memory.add_records(records, wait=False, **whose) if records else Receipt()


def _find(memory: "Memory", id: str, whose: Mapping[str, Any]) -> Source | None:
    try:
        found = memory.get(id, **whose)
    except NotFoundError:
        return None
    return found if isinstance(found, Source) else None


def _results(messages: Sequence[Any], tools: Collection[str]) -> Iterator[tuple[str, str, str]]:
    """Yield each result's call id, tool and text."""
    chat = [message for message in messages if isinstance(message, Mapping)] if tools else []
    start = max((n for n, message in enumerate(chat) if message.get("role") == "user"), default=0)
    names = {
        call.get("id"): (call.get("function") or {}).get("name")
        for message in chat[start:]
        for call in message.get("tool_calls") or ()
    }
    for message in chat[start:]:
        call, text = message.get("tool_call_id"), message.get("content") or ""
        tool = names.get(call) or message.get("name")
        if message.get("role") == "tool" and tool in tools:
            if isinstance(text, list):
                text = "\n".join(part["text"] for part in text if "text" in part)
            if text.strip():
                yield str(call), str(tool), text
