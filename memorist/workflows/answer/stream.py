"""Streaming an answer: the responder's words as they come, withdrawn if they fail its checks."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Callable, Generator
from contextvars import copy_context

from pydantic_core import from_json

from memorist.domain.checks import encodable
from memorist.domain.results import Answer, Reset
from memorist.workflows.common.agent_node import reply_listener

Event = str | Reset | Answer

# The responder's word for having no answer; `cite` words that for the reader.
_UNKNOWN = "unknown"


class _AbandonedError(Exception):
    """Ends the model's stream once nobody is reading."""


def stream_events(answer: Callable[[], Answer]) -> Generator[Event, None, None]:
    """The text since the last `Reset` always adds up to the final answer's."""
    arrivals: queue.SimpleQueue[str | Answer | BaseException] = queue.SimpleQueue()
    abandoned = threading.Event()

    def listen(reply_so_far: str) -> None:
        if abandoned.is_set():
            raise _AbandonedError
        arrivals.put(reply_so_far)

    def run() -> None:
        reply_listener.set(("responder", listen))
        try:
            arrivals.put(answer())
        except BaseException as error:
            arrivals.put(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    sent = ""
    try:
        while True:
            arrival = arrivals.get()
            if isinstance(arrival, BaseException):
                raise arrival
            text = arrival.text if isinstance(arrival, Answer) else _answer_so_far(arrival)
            if isinstance(arrival, str) and (
                sent.startswith(text) or _UNKNOWN.startswith(text.lower())
            ):
                continue
            if not text.startswith(sent):
                yield Reset()
                sent = ""
            if text != sent:
                yield text[len(sent) :]
            sent = text
            if isinstance(arrival, Answer):
                yield arrival
                return
    finally:
        abandoned.set()


async def in_a_thread(events: Generator[Event, None, None]) -> AsyncIterator[Event]:
    # A generator cannot be closed while another thread is inside it.
    turn = threading.Lock()

    def step() -> Event | None:
        with turn:
            return next(events, None)

    def close() -> None:
        with turn:
            events.close()

    try:
        while (event := await asyncio.to_thread(step)) is not None:
            yield event
    finally:
        threading.Thread(target=close, daemon=True).start()


def _answer_so_far(reply: str) -> str:
    _, ended, said = reply.rpartition("</think>")
    if not ended and said.lstrip().startswith("<think>"):
        return ""
    try:
        value = from_json(encodable(said[said.index("{") :]), allow_partial="trailing-strings")
    except ValueError:
        return ""
    text = value.get("answer")
    return text.strip() if isinstance(text, str) else ""
