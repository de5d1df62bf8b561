"""Turning what chat apps send into sources."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from typing import Any

from memorist.domain import checks
from memorist.domain.blocks import without_blocks
from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import NOTE_PREFIX
from memorist.domain.results import ReceiptEntry
from memorist.domain.settings import Settings
from memorist.domain.sources import MESSAGE, STATED_FACT, Source
from memorist.domain.times import now, read_optional_time

_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant"}
_NOT_EVIDENCE = {
    "system": "a system prompt",
    "developer": "a system prompt",
    "tool": "tool output",
    "function": "tool output",
    "function_call": "a tool call",
    "function_call_output": "tool output",
    "reasoning": "a model's reasoning",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
# What an assistant's message may hold in place of content.
_NO_TEXT = {"tool_calls", "function_call", "refusal", "audio"}
_UUID = re.compile(r"(?:lc_)?[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
# How reasoning models open and close their thinking.
_THINKING = {f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")} | {
    "<seed:think>": "</seed:think>",
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_OPENS_THINKING = re.compile(rf"\s*({'|'.join(map(re.escape, _THINKING))})", re.IGNORECASE)
# Some chat templates open the block themselves, in the prompt.
_ONLY_CLOSED = re.compile(r"(?<![`'\" ])</think>", re.IGNORECASE)


@dataclass(frozen=True)
class Incoming:
    """A source on its way in. An empty `source.id` is made when it is stored."""

    source: Source
    timed: bool = False
    """Whether its time tells it apart from an earlier source with the same words."""
    dated: bool = False
    """Whether the call gave a time, which dates a resent history anew."""
    in_turn: bool = False
    """Whether it came with `last_turn`, where ids may be generated anew, or used again."""
    is_context: bool = False
    """Whether it only shows where the turn stands, and is not to be stored."""
    off_record: bool = False
    """Whether it was said with memory off, and must not be stored with a later turn."""
    opens_thread: bool = False
    """Whether its session was made for it, so that it may yet repeat one of any session."""
    from_call: frozenset[str] = frozenset()
    """The fields that only the call gave. A resent message keeps those that it has."""
    masked: frozenset[str] = frozenset()
    """The kinds of secret that were masked in it."""

    @property
    def has_own_id(self) -> bool:
        """Whether its id marks it as new. LangGraph gives a resent message a fresh UUID."""
        return bool(self.source.id) and not (self.in_turn and is_uuid(self.source.id))

    @property
    def may_be_resent(self) -> bool:
        """Whether only its place in the history can tell if it is new."""
        return not self.timed and (self.in_turn or not self.source.id)


@dataclass(frozen=True)
class Turn:
    role: str
    text: str
    fields: Mapping[str, Any]


def read_turns(messages: object, name: str, settings: Settings) -> list[Turn]:
    """A string, OpenAI-style dicts or LangChain messages, with our injected context removed."""
    single = (
        isinstance(messages, str | Mapping) or hasattr(messages, "content") or _is_pair(messages)
    )
    listed = [messages] if single else checks.read_batch(messages, name, settings)
    return [_read_turn(item, f"{name}[{index}]", settings) for index, item in enumerate(listed)]


def read_messages(
    messages: object, session_id: str | None, at: datetime | None, zone: tzinfo, settings: Settings
) -> tuple[list[Incoming], list[ReceiptEntry]]:
    """The messages that are evidence about the user, and why each other one is not."""
    recorded_at = now()
    turns = read_turns(messages, "messages", settings)
    evidence = [turn for turn in turns if turn.role not in _NOT_EVIDENCE and turn.text.strip()]
    incoming, skipped = [], []
    for index, turn in enumerate(turns):
        name = f"messages[{index}]"
        own_id = read_source_id(turn.fields.get("id"), f"{name}.id", settings)
        if turn.role in _NOT_EVIDENCE or not turn.text.strip():
            what = _NOT_EVIDENCE.get(turn.role, "a message with no text of its own")
            skipped.append(ReceiptEntry(id=own_id or name, reason=f"{what} is not remembered"))
            continue
        own_time = read_optional_time(turn.fields.get("at"), zone, f"{name}.at")
        source = Source(
            id=own_id,
            kind=MESSAGE,
            at=own_time or at or recorded_at.astimezone(zone),
            recorded_at=recorded_at,
            text=turn.text,
            role=turn.role,
            speaker=checks.read_optional_id(
                turn.fields.get("name") or None, f"{name}.name", settings
            ),
            session_id=session_id,
            metadata=checks.read_metadata(
                turn.fields.get("metadata"), f"{name}.metadata", settings
            ),
        )
        # A call's `at` dates a resent history anew, so it identifies only a lone message.
        timed = own_time is not None or (at is not None and len(evidence) == 1)
        off_record = checks.read_flag(turn.fields.get("off_record", False), f"{name}.off_record")
        incoming.append(Incoming(source, timed, dated=at is not None, off_record=off_record))
    return incoming, skipped


def as_last_turn(incoming: list[Incoming]) -> list[Incoming]:
    """Mark all before the user's last run of messages as context."""
    asked = [item.source.role == "user" for item in incoming]
    starts = (n for n in range(len(asked)) if asked[n] and not (n and asked[n - 1]))
    start = max(starts, default=len(asked))
    return [replace(item, in_turn=True, is_context=n < start) for n, item in enumerate(incoming)]


def with_metadata(item: Incoming, metadata: Mapping[str, Any]) -> Incoming:
    """Give a message or fact its call's metadata. Its own keys win."""
    if not metadata:
        return item
    source = item.source.model_copy(update={"metadata": {**metadata, **item.source.metadata}})
    from_call = item.from_call if item.source.metadata else item.from_call | {"metadata"}
    return replace(item, source=source, from_call=from_call)


def with_expiry(item: Incoming, expires_at: datetime | None) -> Incoming:
    """Give a message or fact its call's `expires_at`."""
    if expires_at is None:
        return item
    source = item.source.model_copy(update={"expires_at": expires_at})
    return replace(item, source=source, from_call=item.from_call | {"expires_at"})


def is_uuid(id: str) -> bool:
    return _UUID.fullmatch(id) is not None


def without_thinking(reply: str) -> str:
    """Remove the thinking with which a reasoning model begins its reply, finished or not."""
    start = 0
    if (closing := _ONLY_CLOSED.search(reply)) and "<think>" not in reply[
        : closing.start()
    ].lower():
        start = closing.end()
    while opening := _OPENS_THINKING.match(reply, start):
        end = re.compile(re.escape(_THINKING[opening[1].lower()]), re.IGNORECASE)
        start = closing.end() if (closing := end.search(reply, start)) else len(reply)
    return reply[start:].strip() if start else reply


def read_facts(
    texts: object, at: datetime | None, zone: tzinfo, settings: Settings
) -> list[Incoming]:
    recorded_at = now()
    listed = [texts] if isinstance(texts, str) else checks.read_batch(texts, "texts", settings)
    incoming = []
    for index, value in enumerate(listed):
        text = checks.read_text(value, f"texts[{index}]", settings, "max_message_bytes")
        if not text.strip():
            raise InvalidInputError(f"texts[{index}] is empty. Give a sentence, or leave it out.")
        time = at or recorded_at.astimezone(zone)
        source = Source(id="", kind=STATED_FACT, at=time, recorded_at=recorded_at, text=text)
        incoming.append(Incoming(source, timed=True))
    return incoming


def read_source_id(value: object, name: str, settings: Settings) -> str:
    if value is None:
        return ""
    source_id = checks.read_id(str(value) if type(value) is int else value, name, settings)
    if source_id.startswith(NOTE_PREFIX):
        raise InvalidInputError(
            f"{name} starts with {NOTE_PREFIX!r}, which is reserved for notes. Choose another id."
        )
    return source_id


def _is_pair(value: object) -> bool:
    """Tells `("user", "Hello")` from a tuple of two messages."""
    return isinstance(value, tuple) and len(value) == 2 and value[0] in (*_ROLES, *_NOT_EVIDENCE)


def _read_turn(message: object, name: str, settings: Settings) -> Turn:
    fields = _fields(message, name)
    given = fields.get("role", fields.get("type", "user"))
    role = given.lower().removesuffix("messagechunk") if isinstance(given, str) else ""
    if role not in _ROLES and role not in _NOT_EVIDENCE:
        raise InvalidInputError(
            f"{name} has the role {given!r}. Use 'user', 'assistant', 'system' or 'tool', and "
            "put a speaker's name in 'name'."
        )
    if "content" not in fields and role not in _NOT_EVIDENCE and not fields.keys() & _NO_TEXT:
        raise InvalidInputError(f"{name} has no 'content'. Put the message's text there.")
    content = _content(fields.get("content"), name)
    if role in _NOT_EVIDENCE:
        return Turn(role, "", fields)
    text = checks.read_text(content, f"{name}.content", settings, "max_message_bytes")
    text = without_thinking(text) if _ROLES[role] == "assistant" else text
    return Turn(_ROLES[role], without_blocks(text), fields)


def _fields(message: object, name: str) -> Mapping[str, Any]:
    if isinstance(message, str):
        return {"content": message}
    if isinstance(message, Mapping):
        # LangChain's `message_to_dict` puts the fields under "data".
        nested = message.get("data")
        return nested if isinstance(nested, Mapping) and "content" not in message else message
    if isinstance(message, tuple) and len(message) == 2:
        return {"role": message[0], "content": message[1]}
    if hasattr(message, "content"):
        wanted = ("role", "type", "content", "id", "name")
        return {key: getattr(message, key) for key in wanted if hasattr(message, key)}
    raise InvalidInputError(
        f"{name} is of type {type(message).__name__}. Give a string, a dict with 'role' and "
        "'content', or a LangChain message."
    )


def _content(content: object, name: str) -> str:
    if isinstance(content, str | None):
        return content or ""
    if not isinstance(content, list) or not all(isinstance(p, str | Mapping) for p in content):
        raise InvalidInputError(f"{name}.content must be a string or a list of content parts.")
    if any(isinstance(part, Mapping) and "text" in part and "type" not in part for part in content):
        raise InvalidInputError(f'{name} has a part with no \'type\'. Add "type": "text".')
    texts = [
        part if isinstance(part, str) else part.get("text")
        for part in content
        if isinstance(part, str) or part.get("type") in _TEXT_PARTS
    ]
    if not all(isinstance(text, str) for text in texts):
        raise InvalidInputError(f"{name} has a text part without a string in 'text'. Add one.")
    return "\n".join(str(text) for text in texts)
