"""Memory for one turn of a chat whose app sends the history every time.

Only the latest turn is stored. Earlier ones had their chance, and may have been said with memory
off, or been forgotten, trimmed or summarised since.
"""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.messages import Turn, read_turns
from memorist.domain.notes import NOTE_PREFIX
from memorist.domain.results import Context, Receipt
from memorist.domain.settings import Settings
from memorist.interfaces.implicit_feedback import learn_from_reply

if TYPE_CHECKING:
    from memorist.memory import Memory

Mode = Literal["on", "read-only", "off"]
MODES: tuple[Mode, ...] = get_args(Mode)

# The memory enforces its own limits, on the little that it is sent.
_UNLIMITED = Settings.model_construct(max_message_bytes=sys.maxsize, max_batch=sys.maxsize - 1)
_QUERY_CHARS = 2_000
_HISTORY_TURNS, _ID_CHARS = 4, 200
# As many earlier messages as are sent to show where a turn stands, and the longest of them.
_CONTEXT_MESSAGES, _CONTEXT_CHARS = 8, 100_000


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
    question = _question(chat[start:])
    # A thread's own messages are worth their tokens only once the model no longer sees them.
    # Until then they stay out of the profile too, so the system message does not change.
    shown = [_message(t) for t in chat if t.text.strip() and len(t.text) <= _CONTEXT_CHARS]
    del shown[_CONTEXT_MESSAGES:-_CONTEXT_MESSAGES]
    earlier = [turn for turn in chat[:start] if question and turn.text.strip()][-_HISTORY_TURNS:]
    return memory.context(
        as_query(question),
        user_id=user_id,
        namespace=namespace,
        max_tokens=max_tokens,
        history=[{"role": turn.role, "content": as_query(turn.text)} for turn in earlier],
        exclude_session=session_id,
        shown=shown,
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
    **options: Any,
) -> Receipt:
    """Store what the user said last, and the replies to it. A retry stores nothing twice.

    `options` are further keywords of `remember`, such as `metadata`.
    """
    chat = _read_chat(messages)
    start = _turn_start(chat)
    turn = [_message(one) for one in chat[start:] if one.text.strip()]
    if not turn:
        return Receipt()
    earlier = [one for one in chat[:start] if one.text.strip()][-_CONTEXT_MESSAGES:]
    context = [_message(one) for one in earlier if len(one.text) <= _CONTEXT_CHARS]
    # A reply with no text ended the turn before, all the same.
    while context and context[-1]["role"] == "user":
        context.pop()
    whose: dict[str, Any] = {"user_id": user_id, "namespace": namespace, "session_id": session_id}
    # After a picture, there are no words of the user's to place the reply by.
    if turn[0]["role"] != "user":
        return memory.remember(turn, **whose, **options, wait=wait)
    return memory.remember(context + turn, **whose, **options, wait=wait, last_turn=True)


def learn_from_turn(
    memory: "Memory",
    context: Context | None,
    messages: Iterable[Any],
    report: Callable[[Exception], object],
    **whose: Any,
) -> None:
    """Teach the user's reranker, in the background, which of the evidence the replies used."""
    if context and context.evidence:
        chat = _read_chat(messages)
        turn = chat[_turn_start(chat) :]
        question = as_query(_question(turn))
        replies = [one.text for one in turn if one.role == "assistant"]
        learn_from_reply(memory, context, question, replies, report, **whose)


def withhold_turn(
    memory: "Memory", messages: Iterable[Any], *, user_id: str, namespace: str | None = None
) -> None:
    """Keep the user's last message, which got no reply with memory off, out of the next turn."""
    chat = _read_chat(messages)
    if chat and chat[-1].role == "user":
        said = {"content": chat[-1].text, "off_record": True}
        memory.remember([said], user_id=user_id, namespace=namespace, wait=False)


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


def _question(turn: Sequence[Turn]) -> str:
    return "\n".join(one.text for one in turn if one.role == "user").strip()


def _message(turn: Turn) -> dict[str, Any]:
    id = turn.fields.get("id")
    is_usable = isinstance(id, str) and id.isprintable() and 0 < len(id.strip()) <= _ID_CHARS
    said = {"role": turn.role, "content": turn.text, "name": turn.fields.get("name")}
    return said | {"id": id if is_usable and not str(id).startswith(NOTE_PREFIX) else None}
