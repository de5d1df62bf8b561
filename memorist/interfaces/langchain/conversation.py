"""Recalling before a host's model and remembering after it, with nothing kept in its state."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

from cachetools import LRUCache
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage

from memorist.interfaces.langchain.binding import Binding, Run
from memorist.interfaces.langchain.prompting import Prompting, is_summary, is_users
from memorist.interfaces.langchain.tools import FORGET_TOOL
from memorist.interfaces.turns import recall_for_turn, remember_turn

# A run that fails, or is never resumed, does not close its turn.
_MOST_HELD_MESSAGES = 4096
# A run that waited for a person must not show what was forgotten in the meantime.
_FRESH_SECONDS = 300


@dataclass(eq=False)
class OpenTurn:
    """A turn between its tool rounds. `messages` begin with the user's."""

    run: Run
    messages: list[BaseMessage]
    profile: str = ""
    evidence: str = ""
    stale_at: float = float("-inf")


class Conversations:
    """The turns under way, each found by the id of any of its messages."""

    def __init__(self, binding: Binding, prompting: Prompting, wait: bool) -> None:
        self._binding, self._prompting, self._wait = binding, prompting, wait
        self._open: LRUCache[tuple[Run, str], OpenTurn] = LRUCache(_MOST_HELD_MESSAGES)
        self._lock = threading.Lock()

    def recall(self, messages: Sequence[BaseMessage]) -> OpenTurn | None:
        """The turn with its context, which is searched for once however many rounds it has."""
        if not (run := self._binding.run()):
            return None
        earlier, turn = self._split(run, messages)
        if monotonic() > turn.stale_at or _forgets(turn.messages) or is_users(turn.messages[-1]):
            turn.profile, turn.evidence, turn.stale_at = "", "", monotonic() + _FRESH_SECONDS
            try:
                found = recall_for_turn(
                    self._binding.memory,
                    _plain([*earlier, *turn.messages]),
                    user_id=run.user_id,
                    namespace=run.namespace,
                    session_id=run.session_id,
                    max_tokens=self._prompting.max_tokens,
                    profile=self._prompting.profile,
                    filters=self._prompting.filters,
                )
                turn.profile, turn.evidence = found.profile, self._prompting.worded(found.evidence)
            except Exception as error:
                self._binding.report(error, "The model was called without memories")
        self.hold(turn, turn.messages)
        return turn

    def hold(self, turn: OpenTurn | None, messages: Sequence[BaseMessage]) -> None:
        with self._lock:
            if turn and turn.messages:
                self._open.update({(turn.run, m.id): turn for m in messages if m.id})

    def remember(self, messages: Sequence[BaseMessage]) -> None:
        if not (run := self._binding.run()):
            return
        earlier, turn = self._split(run, messages)
        with self._lock:
            for message in turn.messages:
                self._open.pop((run, message.id or ""), None)
        # A request to forget something says it again.
        if not run.writes or not turn.messages or _forgets(turn.messages):
            return
        try:
            receipt = remember_turn(
                self._binding.memory,
                _plain([*earlier, *turn.messages]),
                user_id=run.user_id,
                namespace=run.namespace,
                session_id=run.session_id,
                wait=self._wait,
            )
        except Exception as error:
            self._binding.report(error, "The turn was not remembered")
        else:
            self._binding.report_failed(receipt)

    def _split(
        self, run: Run, messages: Sequence[BaseMessage]
    ) -> tuple[list[BaseMessage], OpenTurn]:
        """The messages before the turn, and the turn, with any part that the host has dropped."""
        spoken = [message for message in messages if not is_summary(message)]
        start = _last(spoken)
        own = spoken[start or 0 :]
        with self._lock:
            keys = [(run, message.id or "") for message in (own if start is None else own[:1])]
            turn = next((self._open[key] for key in keys if key in self._open), None)
        if start is not None:
            turn = turn or OpenTurn(run, own)
            turn.messages = own
            return spoken[:start], turn
        if turn:
            shown = {message.id for message in own}
            turn.messages = [m for m in turn.messages if m.id not in shown] + own
        return [], turn or OpenTurn(run, [])


def _last(messages: Sequence[BaseMessage]) -> int | None:
    return max((i for i, message in enumerate(messages) if is_users(message)), default=None)


def _forgets(messages: Sequence[BaseMessage]) -> bool:
    replies = [message for message in messages if isinstance(message, AIMessage)]
    return any(call["name"] == FORGET_TOOL for reply in replies for call in reply.tool_calls)


def _plain(messages: Sequence[BaseMessage]) -> list[dict[str, Any]]:
    """An agent's name is not a speaker's, so only the user's is kept."""
    plain: list[dict[str, Any]] = []
    for message in messages:
        if is_users(message):
            plain.append({"role": "user", "content": message.content, "name": message.name})
        elif isinstance(message, AIMessage):
            calls = message.tool_calls
            plain.append({"role": "assistant", "content": message.content, "tool_calls": calls})
        elif isinstance(message, ChatMessage) and message.role == "assistant":
            plain.append({"role": "assistant", "content": message.content})
    return plain
