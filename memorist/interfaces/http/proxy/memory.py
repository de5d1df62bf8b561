"""Memory's part in one proxied request. Its faults are reported, and never stop the chat."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import takewhile
from typing import Any, TypeVar

import anyio.to_thread
from fastapi import Request

from memorist.domain.errors import MemoristError
from memorist.domain.results import Context
from memorist.domain.times import now
from memorist.interfaces import turns
from memorist.interfaces.http.lanes import Lane
from memorist.interfaces.http.metrics import count_fault
from memorist.interfaces.http.proxy.replies import Reply
from memorist.interfaces.http.proxy.requests import Options, role_of
from memorist.interfaces.http.proxy.upstream import RawHeaders
from memorist.memory import Memory

T = TypeVar("T")

log = logging.getLogger("memorist.proxy")

PATIENCE_SECONDS = 30.0
_RETRY_WITHIN = timedelta(hours=1)


@dataclass
class Exchange:
    request: Request
    memory: Memory
    messages: list[Any]
    user_id: str | None
    options: Options
    faults: list[str] = field(default_factory=list)
    _kept: bool = False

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
        return await self._attempt("recall", "read", lambda: self._recall(user_id))

    async def keep(self, reply: Reply | None) -> None:
        """Store the user's message, and the reply if it reached its end. Only one call counts."""
        user_id = self.user_id
        if user_id is None or self.options.mode != "on" or self._kept:
            return
        self._kept = True
        whole = reply if reply and reply.ended else None
        with anyio.CancelScope(shield=True):
            await self._attempt("remember", "write", lambda: self._remember(user_id, whole))

    def _recall(self, user_id: str) -> Context:
        return turns.recall_for_turn(
            self.memory,
            self.messages,
            user_id=user_id,
            namespace=self.options.namespace,
            session_id=self.options.session_id,
            max_tokens=self.options.max_tokens,
        )

    def _remember(self, user_id: str, reply: Reply | None) -> None:
        session = (
            self.options.session_id
            or self._unanswered_opening(user_id)
            or turns.session_for([*self.messages, *([reply.message] if reply else [])])
        )
        turns.remember_turn(
            self.memory,
            [*self.messages, *([reply.remembered] if reply else [])],
            user_id=user_id,
            namespace=self.options.namespace,
            session_id=session,
        )

    def _unanswered_opening(self, user_id: str) -> str | None:
        """The session of an earlier try at this thread's first turn, if that try was cut off.

        A thread is named after its first reply too, so the retry would store the message again.
        """
        opening = list(takewhile(lambda message: role_of(message) != "assistant", self.messages))
        if any(role_of(message) == "user" for message in self.messages[len(opening) :]):
            return None
        session = turns.session_for(opening)
        stored = self.memory.sources(
            user_id=user_id, namespace=self.options.namespace, session_id=session
        )
        waiting = stored and stored[-1].role == "user"
        return session if waiting and now() - stored[-1].recorded_at < _RETRY_WITHIN else None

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
