"""Streaming an answer: the responder's words as they come, withdrawn if they do not stand."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextvars import copy_context
from typing import Any

from pydantic_core import from_json

from memorist.agents.responder import NO_ANSWER, is_missing
from memorist.domain.checks import encodable
from memorist.domain.results import Answer, Reset
from memorist.workflows.common.agent_node import ReplyStream

Event = str | Reset | Answer


def stream_events(stream_graph: Callable[..., Iterator[Any]]) -> Generator[Event, None, None]:
    """Yield an answer's text in pieces, a `Reset` where text is withdrawn, and last the answer.

    The text since the last `Reset` always adds up to the final answer's.

    Args:
        stream_graph: The answer graph's `stream`, with its input already given.
    """
    arrivals: queue.SimpleQueue[str | Answer | BaseException] = queue.SimpleQueue()
    replies = ReplyStream("responder")

    def run() -> None:
        try:
            for mode, chunk in stream_graph(stream_mode=["custom", "values"], context=replies):
                if mode == "custom":
                    arrivals.put(chunk)
                else:
                    state = chunk
            arrivals.put(Answer.model_validate(state["answer"]))
        except BaseException as error:
            arrivals.put(error)

    # The run has its own thread, so that a reader who pauses cannot keep the memory open.
    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    sent = ""
    try:
        while True:
            arrival = arrivals.get()
            if isinstance(arrival, BaseException):
                raise arrival
            text = arrival.text if isinstance(arrival, Answer) else _answer_so_far(arrival)
            if isinstance(arrival, str) and (
                sent.startswith(text) or NO_ANSWER.startswith(text.lower())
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
        replies.closed.set()


async def in_a_thread(events: Generator[Event, None, None]) -> AsyncIterator[Event]:
    """Yield the same events without blocking the event loop."""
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
    text, missing = value.get("answer"), value.get("missing")
    # Another round may follow, and replace this answer.
    is_interim = isinstance(missing, str) and is_missing(missing)
    return text.strip() if isinstance(text, str) and not is_interim else ""
