"""Recalling before a host's model and remembering after it, with nothing kept in its state."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from time import monotonic
from typing import Any

from cachetools import LRUCache
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.messages import is_uuid
from memorist.domain.results import Context, Receipt
from memorist.interfaces.langchain.binding import Binding, Run
from memorist.interfaces.langchain.prompting import Prompting, is_summary, is_users
from memorist.interfaces.langchain.tools import FORGET_TOOL, TOOL_NAMES
from memorist.interfaces.tool_results import read_tool_names, remember_tool_results
from memorist.interfaces.turns import learn_from_turn, recall_for_turn, remember_turn, withhold_turn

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
    context: Context | None = None
    stale_at: float = float("-inf")
    stored_ids: list[str] | None = None
    """What was stored of it before the model was called; None until that was tried."""


class Conversations:
    """The turns under way, each found by the id of any of its messages."""

    def __init__(
        self, binding: Binding, prompting: Prompting, wait: bool, store_tools: object
    ) -> None:
        self._tools = read_tool_names(store_tools)
        if own := TOOL_NAMES.intersection(self._tools):
            raise InvalidInputError(
                f"store_tools names {min(own)}, which would copy memory into itself. Leave it out."
            )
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
                    filters=run.narrowed(self._prompting.filters),
                )
                turn.context = found
                turn.profile, turn.evidence = found.profile, self._prompting.worded(found.evidence)
            except Exception as error:
                self._binding.report(error, "The model was called without memories")
        self.hold(turn, turn.messages)
        return turn

    def hold(self, turn: OpenTurn | None, messages: Sequence[BaseMessage]) -> None:
        with self._lock:
            if turn and turn.messages:
                self._open.update({(turn.run, m.id): turn for m in messages if m.id})

    def remember_question(self, turn: OpenTurn | None, messages: Sequence[BaseMessage]) -> None:
        """Store what the user said at once, since the run may never reach its end.

        So it is with a tool's result, whose deed is done by then.
        """
        if (
            turn
            and turn.run.writes
            and self._has_new_results(messages)
            and not _forgets(turn.messages)
        ):
            self._store(turn.run, [m for m in messages if not is_summary(m)], wait=False)
        if turn and turn.run.writes and turn.stored_ids is None and is_users(messages[-1]):
            spoken = [message for message in messages if not is_summary(message)]
            turn.stored_ids = [e.id for e in self._store(turn.run, spoken, wait=False).stored]

    def remember(self, messages: Sequence[BaseMessage], *, only_models: bool = False) -> None:
        """Store the finished turn. With `only_models`, leave out replies that no model wrote."""
        if not (run := self._binding.run()):
            return
        earlier, turn = self._split(run, messages)
        with self._lock:
            for message in turn.messages:
                self._open.pop((run, message.id or ""), None)
        if not run.writes or not turn.messages:
            return
        if not _forgets(turn.messages):
            said = [m for m in turn.messages if not (only_models and _is_canned(m))]
            self._store(run, [*earlier, *said], wait=self._wait)
            report = partial(self._binding.report, outcome="Nothing was learnt from the turn")
            ours = {"user_id": run.user_id, "namespace": run.namespace}
            learn_from_turn(self._binding.memory, turn.context, _plain(said), report, **ours)
        elif turn.stored_ids:
            # A request to forget something says it again.
            with self._reporting("The request to forget is still stored"):
                whose: dict[str, Any] = {"user_id": run.user_id, "namespace": run.namespace}
                self._binding.memory.forget(turn.stored_ids, **whose)

    @contextmanager
    def withholding(self, messages: Sequence[BaseMessage]) -> Iterator[None]:
        """If a model call fails while memory is off, keep its message out of the next turn."""
        try:
            yield
        except BaseException:
            # With memory off, a run needs no user.
            with suppress(InvalidInputError):
                if (run := self._binding.run(even_off=True)) and not run.writes:
                    with self._reporting("The message may be stored with the next turn"):
                        whose: dict[str, Any] = {"user_id": run.user_id, "namespace": run.namespace}
                        withhold_turn(self._binding.memory, _plain(messages), **whose)
            raise

    def _store(self, run: Run, messages: Sequence[BaseMessage], *, wait: bool) -> Receipt:
        receipt = Receipt()
        with self._reporting("The turn was not remembered"):
            receipt = remember_turn(
                self._binding.memory,
                _plain(messages),
                user_id=run.user_id,
                namespace=run.namespace,
                session_id=run.session_id,
                wait=wait,
                **run.storing,
            )
        with self._reporting("A tool's result was not remembered"):
            remember_tool_results(
                self._binding.memory,
                _plain(messages, self._tools),
                self._tools,
                receipt,
                user_id=run.user_id,
                namespace=run.namespace,
                session_id=run.session_id,
                metadata=run.metadata,
                expires_at=run.expires_at,
            )
        self._binding.report_failed(receipt)
        return receipt

    def _has_new_results(self, messages: Sequence[BaseMessage]) -> bool:
        latest = takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
        return any(message.name in self._tools for message in latest)

    @contextmanager
    def _reporting(self, outcome: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._binding.report(error, outcome)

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


def _is_canned(message: BaseMessage) -> bool:
    """Whether other middleware made it up, as it does to tell of an error or a limit."""
    if not isinstance(message, AIMessage) or message.response_metadata or message.usage_metadata:
        return False
    return not message.id or is_uuid(message.id)


def _plain(messages: Sequence[BaseMessage], tools: Sequence[str] = ()) -> list[dict[str, Any]]:
    """An agent's name is not a speaker's, so only the user's is kept."""
    plain: list[dict[str, Any]] = []
    for message in messages:
        said = {"content": message.content, "id": message.id}
        if is_users(message):
            plain.append(said | {"role": "user", "name": message.name})
        elif isinstance(message, AIMessage) or getattr(message, "role", None) == "assistant":
            plain.append(said | {"role": "assistant"})
        elif (
            isinstance(message, ToolMessage) and message.name in tools and message.status != "error"
        ):
            result = {"name": message.name, "tool_call_id": message.tool_call_id}
            plain.append({"role": "tool", "content": str(message.text), **result})
    return plain
