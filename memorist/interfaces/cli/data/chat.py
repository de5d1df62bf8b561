"""`memorist chat`."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Annotated

import typer
from rich.live import Live
from rich.spinner import Spinner

from memorist.domain.errors import MemoristError, ModelError
from memorist.domain.inputs.files import require_text
from memorist.domain.notes import Note
from memorist.domain.results import Answer, Receipt
from memorist.domain.times import now
from memorist.interfaces.cli.data.profile import show_profile
from memorist.interfaces.cli.data.reading import list_notes, no_notes
from memorist.interfaces.cli.data.turns import asks, courtesy
from memorist.interfaces.cli.options import JsonOption, Setup, Whose, open_memory
from memorist.interfaces.cli.output import (
    errors,
    plain,
    print_error,
    print_hint,
    print_json,
    progress,
    say,
)
from memorist.interfaces.cli.views import show_answer, show_notes, unfinished

if TYPE_CHECKING:
    from memorist.memory import Memory

_HELP = (
    "Tell me things, or ask about them. /profile shows what I always keep in mind; /notes lists "
    "your notes; /quit or Ctrl-D leaves."
)
_HISTORY_MESSAGES = 8


@dataclass
class Exchange:
    message: str
    reply: str = ""
    answer: Answer | None = None
    receipt: Receipt | None = None
    error: str | None = None


class Conversation:
    """Only the user's side is stored: a reply restates memory, and would echo in later searches."""

    def __init__(self, memory: "Memory", whose: Whose, session_id: str, *, wait: bool) -> None:
        self._memory, self._whose, self._session_id = memory, whose.keywords(), session_id
        self._history: deque[dict[str, str]] = deque(maxlen=_HISTORY_MESSAGES)
        self._wait, self._is_behind = wait, False

    def take(self, message: str, show: Callable[[str], None]) -> Exchange:
        """A question is stored after it is answered, so that it is not its own evidence."""
        exchange = Exchange(message)
        try:
            if asks(message):
                exchange.answer = self._answer(message, show)
                exchange.reply = exchange.answer.text
        except MemoristError as error:
            exchange.error = str(error)
        finally:
            self._remember(exchange)
        if exchange.receipt:
            self._history.append({"role": "user", "content": message})
        if exchange.answer:
            self._history.append({"role": "assistant", "content": exchange.answer.text})
        return exchange

    def catch_up(self) -> bool:
        """Distil the turns that were left to the background. Returns whether that worked."""
        if not self._is_behind:
            return True
        self._is_behind = False
        with progress("Making notes"):
            failed = self._memory.flush().failed
        # `flush` reports on every user.
        own = {item.id for item in self._memory.pending(**self._whose)}
        if problem := unfinished(Receipt(failed=[entry for entry in failed if entry.id in own])):
            print_error(problem)
        return problem is None

    def _answer(self, question: str, show: Callable[[str], None]) -> Answer:
        """`show` is given the text so far, each time that it changes."""
        text = ""
        for event in self._memory.stream_answer(question, history=self._history, **self._whose):
            if isinstance(event, Answer):
                return event
            text = text + event if isinstance(event, str) else ""
            show(text)
        raise ModelError("The answer broke off. Ask again.")

    def _remember(self, exchange: Exchange) -> None:
        try:
            exchange.receipt = self._memory.remember(
                exchange.message, session_id=self._session_id, wait=self._wait, **self._whose
            )
        except MemoristError as error:
            exchange.error = str(error)
            return
        self._is_behind |= not self._wait and bool(exchange.receipt.pending)
        if not asks(exchange.message):
            exchange.reply = courtesy(exchange.message) or self._acknowledgement(exchange.receipt)
        exchange.error = exchange.error or unfinished(exchange.receipt)

    def _acknowledgement(self, receipt: Receipt) -> str:
        """What the turn changed, in the notes' own words."""
        changes = {
            "Noted": receipt.added,
            "It is in my notes": receipt.merged,
            "It replaces": receipt.superseded,
        }
        lines = [
            f"{label}: {note.text}"
            for label, entries in changes.items()
            for note in (self._memory.get(entry.id, **self._whose) for entry in entries)
            if isinstance(note, Note) and note.kind == "fact"
        ]
        return "\n".join(lines) or ("Got it. I'll remember that." if receipt.stored else "Got it.")


def chat(
    setup: Setup,
    whose: Whose,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="The session to add to. Default: a new one.")
    ] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Make notes at each turn, and say what changed.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Talk to the memory: what you say is remembered, and questions get cited answers."""
    failed = False
    with open_memory(setup, background=not wait) as memory:
        session_id = f"chat-{now():%Y%m%d-%H%M%S}" if session is None else session
        # Refuses a bad user or session id before anything has been typed.
        memory.sources(session_id=session_id, limit=1, **whose.keywords())
        conversation = Conversation(memory, whose, session_id, wait=wait)
        if sys.stdin.isatty():
            unwritten = " No model is named, so answers are quotations."
            print_hint(_HELP + (unwritten if setup.lacks_model() else ""))
        for line in _lines():
            if line in ("/quit", "/exit"):
                break
            if line.startswith("/") and line[1:].isalpha():
                failed |= line == "/notes" and not conversation.catch_up()
                _obey(line, memory, whose, as_json)
                continue
            with _growing_text() as show:
                exchange = conversation.take(line, show)
            _show(exchange, as_json)
            failed |= exchange.error is not None
        failed |= not conversation.catch_up()
    if failed:
        raise typer.Exit(1)


@contextmanager
def _growing_text() -> Iterator[Callable[[str], None]]:
    """Only a terminal shows it, and only until the checked answer takes its place."""
    with Live(Spinner("dots"), console=errors, transient=True, redirect_stdout=False) as live:
        yield lambda text: live.update(plain(text) if text else Spinner("dots"))


def _lines() -> Iterator[str]:
    lines = _typed_lines() if sys.stdin.isatty() else _piped_lines()
    return filter(None, (line.lstrip("\ufeff").strip() for line in lines))


def _piped_lines() -> Iterator[str]:
    """A file is decoded whole. A pipe goes by line, as its writer may be waiting for a reply."""
    stream = sys.stdin.buffer
    for data in [stream.read()] if stream.seekable() else stream:
        yield from require_text(data, "standard input").split("\n")


def _typed_lines() -> Iterator[str]:
    is_shown = sys.stdout.isatty()
    if is_shown:
        # Gives `input` line editing and history, where the platform has it.
        with suppress(ImportError):
            import_module("readline")
    with suppress(EOFError):
        while True:
            yield input("\nyou> " if is_shown else "")
    if is_shown:
        say()


def _obey(command: str, memory: "Memory", whose: Whose, as_json: bool) -> None:
    if command == "/profile" and as_json:
        print_json({"profile": memory.profile(**whose.keywords())}, indent=None)
    elif command == "/profile":
        show_profile(memory.profile(**whose.keywords()), whose)
    elif command != "/notes":
        print_hint(_HELP)
    elif as_json:
        print_json({"notes": list_notes(memory, whose)}, indent=None)
    elif listed := list_notes(memory, whose):
        show_notes(listed)
    else:
        print_hint(no_notes(whose))


def _show(exchange: Exchange, as_json: bool) -> None:
    if as_json:
        print_json(exchange, indent=None)
    elif exchange.answer:
        show_answer(exchange.answer)
    elif exchange.reply:
        say(exchange.reply, "green")
    if exchange.error:
        print_error(exchange.error)
