"""Memory for one turn of a chat whose app sends the history every time.

Only the latest turn is stored. Earlier ones had their chance, and may have been said with memory
off, or been forgotten, trimmed or summarised since.
"""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.messages import Turn, read_turns
from memorist.domain.results import Context, Receipt
from memorist.domain.settings import Settings
from memorist.domain.times import now

if TYPE_CHECKING:
    from memorist.memory import Memory

Mode = Literal["on", "read-only", "off"]
MODES: tuple[Mode, ...] = get_args(Mode)

# The memory enforces its own limits, on the little that it is sent.
_UNLIMITED = Settings.model_construct(max_message_bytes=sys.maxsize, max_batch=sys.maxsize - 1)
_QUERY_CHARS = 2_000
_HISTORY_TURNS = 4


def read_mode(value: object) -> Mode:
    """None is "on". Anything unknown is refused, since it may have meant "off"."""
    if value is None:
        return "on"
    if isinstance(value, bool):
        return "on" if value else "off"
    for mode in MODES:
        if isinstance(value, str) and value.strip().lower().replace("_", "-") == mode:
            return mode
    raise InvalidInputError(f"The memory mode is {value!r}. Use 'on', 'read-only' or 'off'.")


def recall_for_turn(
    memory: "Memory",
    messages: Iterable[Any],
    *,
    user_id: str,
    namespace: str | None = None,
    session_id: str | None = None,
    max_tokens: int = 1500,
    profile: bool = True,
    filters: Mapping[str, Any] | None = None,
) -> Context:
    """The profile, and the evidence for what the user said last. With no words, no evidence."""
    chat = _read_chat(messages)
    start = _turn_start(chat)
    question = "\n".join(turn.text for turn in chat[start:] if turn.role == "user").strip()
    session = session_id or _session_of(chat)
    # A thread's own messages are worth their tokens only once the model no longer sees them all.
    # Until then they stay out of the profile too, so the system message does not change.
    shown = {turn.text for turn in chat}
    stored = memory.sources(
        user_id=user_id, namespace=namespace, session_id=session, limit=len(chat) + 1
    )
    in_view = len(stored) <= len(chat) and all(source.text in shown for source in stored)
    earlier = [turn for turn in chat[:start] if question and turn.text.strip()][-_HISTORY_TURNS:]
    return memory.context(
        as_query(question),
        user_id=user_id,
        namespace=namespace,
        max_tokens=max_tokens,
        history=[{"role": turn.role, "content": as_query(turn.text)} for turn in earlier],
        exclude_session=session if stored and in_view else None,
        profile=profile,
        **(filters or {}),
    )


def appended(content: object, block: str) -> Any:
    """A message's content, which is text or a list of parts, with a block at its end."""
    if isinstance(content, list):
        return [*content, {"type": "text", "text": block}]
    return f"{content}\n\n{block}" if content else block


def prepended(content: object, block: str) -> Any:
    """A message's content with a block at its head."""
    if isinstance(content, list):
        return [{"type": "text", "text": block}, *content]
    return f"{block}\n\n{content}" if content else block


def remember_turn(
    memory: "Memory",
    messages: Iterable[Any],
    *,
    user_id: str,
    namespace: str | None = None,
    session_id: str | None = None,
    wait: bool = False,
) -> Receipt:
    """Store what the user said last, and the replies to it. A retry stores nothing twice."""
    chat = _read_chat(messages)
    session, start = session_id or _session_of(chat), _turn_start(chat)
    # Apps' ids change between sends, so a message is named by all that led up to it. The day
    # tells a retry from the same words said again by an app that sends no history.
    trail, fresh = digest(session, now().date()), []
    for index, turn in enumerate(chat):
        if not turn.text.strip():
            continue
        trail = digest(trail, turn.role, turn.text)
        if index >= start:
            said = {"role": turn.role, "content": turn.text, "name": turn.fields.get("name")}
            fresh.append(said | {"id": f"msg_{trail}"})
    if not fresh:
        return Receipt()
    return memory.remember(
        fresh, user_id=user_id, namespace=namespace, session_id=session, wait=wait
    )


def session_for(messages: Iterable[Any]) -> str:
    """The session that a thread with no id is stored under."""
    return _session_of(_read_chat(messages))


def as_query(text: str) -> str:
    """The question in a long paste is at one of its ends."""
    half = _QUERY_CHARS // 2
    return text if len(text) <= _QUERY_CHARS else f"{text[:half]}\n{text[-half:]}"


def _read_chat(messages: Iterable[Any]) -> list[Turn]:
    turns = read_turns(messages, "messages", _UNLIMITED)
    return [turn for turn in turns if turn.role in ("user", "assistant")]


def _turn_start(chat: Sequence[Turn]) -> int:
    """Where the last run of user messages begins; the chat's end if there is none."""
    asked = [index for index, turn in enumerate(chat) if turn.role == "user"]
    start = asked[-1] if asked else len(chat)
    while asked and start and chat[start - 1].role == "user":
        start -= 1
    return start


def _session_of(chat: Sequence[Turn]) -> str:
    """Named after the opening exchange: many threads begin with the same "Hi"."""
    opening: list[object] = []
    asked = False
    for turn in chat:
        opening.append(turn.text.strip() or _call_ids(turn))
        if asked and turn.role == "assistant":
            break
        asked = asked or turn.role == "user"
    return f"chat_{digest(*opening, size=8)}"


def _call_ids(turn: Turn) -> list[object]:
    calls = turn.fields.get("tool_calls")
    listed = calls if isinstance(calls, list) else []
    return [call.get("id") for call in listed if isinstance(call, Mapping)]
