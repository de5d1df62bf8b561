"""Memory's part in one proxied request. Its faults are reported, and never stop the chat."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import anyio.to_thread
from fastapi import Request

from memorist.domain.errors import MemoristError
from memorist.domain.results import Context
from memorist.interfaces import turns
from memorist.interfaces.http.lanes import Lane
from memorist.interfaces.http.metrics import count_fault
from memorist.interfaces.http.proxy.replies import Reply
from memorist.interfaces.http.proxy.requests import Options
from memorist.interfaces.http.proxy.upstream import RawHeaders
from memorist.interfaces.tool_results import remember_tool_results
from memorist.memory import Memory

T = TypeVar("T")

log = logging.getLogger("memorist.proxy")

PATIENCE_SECONDS = 30.0


@dataclass
class Exchange:
    request: Request
    memory: Memory
    messages: list[Any]
    user_id: str | None
    options: Options
    reply: Reply = field(default_factory=Reply)
    # Given the user, namespace and session: the session, and the messages that the endpoint holds.
    find_earlier: Callable[[str, str | None, str | None], tuple[str | None, list[Any]]] | None = (
        None
    )
    faults: list[str] = field(default_factory=list)
    _kept: bool = False
    _context: Context | None = None

    @property
    def headers(self) -> RawHeaders:
        mode = self.options.mode
        status = "no-user" if self.user_id is None and mode != "off" else mode
        faults = [(b"x-memorist-fault", ", ".join(self.faults).encode())] if self.faults else []
        return [(b"x-memorist-memory", status.encode()), *faults]

    async def recall(self) -> Context | None:
        user_id = self.user_id
        if user_id is None or self.options.mode == "off":
            return None
        self._context = await self._attempt("recall", "read", lambda: self._recall(user_id))
        return self._context

    async def keep(self, reply: Reply | None, *, refused: bool = False) -> None:
        """Store the user's message, and the reply if it reached its end. Only one call counts.

        With memory off, a message that got no reply will come again, and is marked to stay out.
        """
        user_id, whole = self.user_id, reply if reply and reply.ended and not refused else None
        if user_id is None or self._kept:
            return
        self._kept = True
        if self.options.mode != "on":
            whose: dict[str, Any] = {"user_id": user_id, "namespace": self.options.namespace}
            work = (
                None if whole else partial(turns.withhold_turn, self.memory, self.messages, **whose)
            )
        else:
            work = None if refused else partial(self._remember, user_id, whole)
        if work:
            with anyio.CancelScope(shield=True):
                await self._attempt("remember", "write", work)

    def _recall(self, user_id: str) -> Context:
        if self.find_earlier:
            options = self.options
            session_id, earlier = self.find_earlier(user_id, options.namespace, options.session_id)
            self.options = replace(options, session_id=session_id)
            self.messages = [*earlier, *self.messages]
        return turns.recall_for_turn(
            self.memory,
            self.messages,
            user_id=user_id,
            namespace=self.options.namespace,
            session_id=self.options.session_id,
            max_tokens=self.options.max_tokens,
            filters={
                "where": self.options.where,
                "categories": self.options.categories,
                "also_read": self.options.also_read,
            },
        )

    def _remember(self, user_id: str, reply: Reply | None) -> None:
        receipt = turns.remember_turn(
            self.memory,
            [*self.messages, *([reply.remembered] if reply else [])],
            user_id=user_id,
            namespace=self.options.namespace,
            session_id=self.options.session_id,
            metadata=self.options.metadata,
            expires_at=self.options.expires_at,
            also_read=self.options.also_read,
        )
        remember_tool_results(
            self.memory,
            self.messages,
            self.options.store_tools,
            receipt,
            user_id=user_id,
            namespace=self.options.namespace,
            session_id=self.options.session_id,
            metadata=self.options.metadata,
            expires_at=self.options.expires_at,
        )
        if reply:
            whose = {"user_id": user_id, "namespace": self.options.namespace}
            report = partial(log.error, "Memory failed to learn from a turn: %r")
            chat = [*self.messages, reply.remembered]
            turns.learn_from_turn(self.memory, self._context, chat, report, **whose)

    async def _attempt(self, step: str, lane: Lane, work: Callable[[], T]) -> T | None:
        # Not `in_lane`, which would wait for ever for a store that hangs.
        limiter = self.request.app.state.lanes[lane]
        try:
            with anyio.fail_after(PATIENCE_SECONDS):
                return await anyio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)
        except Exception as error:
            self.faults.append(f"{step}:{type(error).__name__}")
            count_fault(self.request, step)
            log.error(
                "Memory failed to %s, and the chat went on without it: %r",
                step,
                error,
                exc_info=not isinstance(error, MemoristError | TimeoutError),
            )
            return None
