"""`memorist remember`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Annotated, Any

import typer

from memorist.domain.checks import read_optional_id
from memorist.domain.errors import InvalidInputError, ModelError
from memorist.domain.inputs.messages import read_messages, read_turns
from memorist.domain.results import Receipt
from memorist.domain.settings import Settings
from memorist.domain.times import read_zone
from memorist.interfaces.cli.data.files import (
    JSON_SUFFIXES,
    STANDARD_INPUT,
    Format,
    Message,
    read_message_file,
)
from memorist.interfaces.cli.options import (
    AlsoReadOption,
    JsonOption,
    Setup,
    Whose,
    open_memory,
    read_also,
    read_metadata,
)
from memorist.interfaces.cli.output import print_hint, print_json, progress
from memorist.interfaces.cli.views import show_receipt, unfinished
from memorist.text.split import is_wide

_FILE_SUFFIXES = (*JSON_SUFFIXES, ".txt", ".md")
_READ_FIELDS = {"role", "type", "content", "id", "name", "at", "metadata", "session_id", "user_id"}


def remember(
    setup: Setup,
    whose: Whose,
    texts: Annotated[
        list[str] | None,
        typer.Argument(help="Messages, or .txt, .md, .json or .jsonl files. Else standard input."),
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--file", "-f", metavar="FILE", help="A file of any name. Repeatable."),
    ] = None,
    form: Annotated[
        Format,
        typer.Option("--format", help="text: a message a line. whole: one message for each file."),
    ] = Format.AUTO,
    facts: Annotated[
        bool, typer.Option("--facts", help="Each is a fact, and becomes a note with no model.")
    ] = False,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="The conversation that they belong to.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When they were said. Default: now.")
    ] = None,
    metadata: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="For --where. Repeatable.")
    ] = None,
    expires_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When they leave current reads.")
    ] = None,
    also_read: AlsoReadOption = None,
    as_json: JsonOption = False,
) -> None:
    """Store messages or facts from arguments, files or standard input."""
    if facts and session:
        raise InvalidInputError("Facts belong to no session. Leave out --session or --facts.")
    settings = setup.settings()
    inputs = _read_inputs(texts or [], files or [], form)
    messages = [message for messages in inputs for message in messages]
    if not messages:
        raise InvalidInputError("There is nothing to remember. Give text, a file or piped input.")
    for message in messages:
        _check(message, whose, settings, facts)
    read = {"role", "content", "at", "user_id"} if facts else _READ_FIELDS
    if ignored := sorted({key for message in messages for key in message.fields} - read):
        print_hint(f"These fields are not stored: {', '.join(ignored)}.")

    # The messages of one call share a session, and the facts of one call a time.
    shared, default = ("at", at) if facts else ("session_id", session)
    common: dict[str, Any] = whose.keywords() | {"metadata": read_metadata(metadata)}
    common |= {"also_read": read_also(also_read), "expires_at": expires_at}
    receipt, done = Receipt(), 0
    watchers = _watchers(setup, lambda shown: report(max(shown, done), len(messages)))
    with progress("Remembering") as report, open_memory(setup, callbacks=watchers) as memory:
        for value, batch in _batches(inputs, shared, default, settings.max_batch):
            if facts:
                stated = [turn.text for turn in read_turns(batch, "facts", settings)]
                receipt += memory.add_facts(stated, at=value, **common)
            else:
                session_id = _session_id(value)
                receipt += memory.remember(batch, session_id=session_id, at=at, **common)
            done += len(batch)
            report(done, len(messages))
    if as_json:
        print_json(receipt)
    else:
        show_receipt(receipt, "fact" if facts else "message")
    if problem := unfinished(receipt):
        raise ModelError(problem)


def _watchers(setup: Setup, report: Callable[[int], None]) -> list[Any]:
    """A server's model calls cannot be watched, and LangChain is slow to import."""
    if setup.url is not None:
        return []
    from memorist.interfaces.cli.data.watching import ExtractionWatcher

    return [ExtractionWatcher(report)]


def _read_inputs(texts: list[str], files: list[str], form: Format) -> list[list[Message]]:
    """The messages of each file, then those on the command line."""
    names = [*files, *filter(_names_a_file, texts)]
    said = [text for text in texts if not _names_a_file(text)]
    if not names and not said and not sys.stdin.isatty():
        names = [STANDARD_INPUT]
    # A sentence that was typed without quotes.
    if all(len(text.split()) == 1 and not is_wide(text) for text in said):
        said = [" ".join(said)]
    arguments = [Message("the command line", {"content": text}) for text in said if text.strip()]
    return [*(read_message_file(name, form) for name in names), arguments]


def _names_a_file(text: str) -> bool:
    """A mistyped file name is an error, and not a message."""
    if not text.lower().endswith(_FILE_SUFFIXES) or "://" in text:
        return text == STANDARD_INPUT
    # Unlike Path.is_file, this takes a message that is too long to be a name.
    return len(text.split()) == 1 or os.path.isfile(text)  # noqa: PTH113


def _check(message: Message, whose: Whose, settings: Settings, facts: bool) -> None:
    """Every message is checked before the first is stored, and a fault names its line."""
    fields, zone = message.fields, read_zone(settings.timezone)
    try:
        read_messages(fields, None, None, zone, settings)
        read_optional_id(_session_id(fields.get("session_id")), "session_id", settings)
        if facts and not read_turns(fields, "messages", settings)[0].text.strip():
            raise InvalidInputError("it states no fact. Give a sentence, or leave it out.")
        if (owner := str(fields.get("user_id", whose.user_id))) != whose.user_id:
            raise InvalidInputError(
                f"it belongs to the user {owner!r}, not {whose.user_id!r}. Store each user's "
                "messages in a call of their own, with --user."
            )
    except InvalidInputError as error:
        fault = str(error).replace("messages[0].", "").replace("messages[0]", "the message")
        raise InvalidInputError(f"In {message.place}: {fault} Nothing was stored.") from None


def _session_id(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _batches(
    inputs: Sequence[Sequence[Message]], shared: str, default: str | None, size: int
) -> Iterator[tuple[Any, list[dict[str, Any]]]]:
    """Runs as long as a call may be, so that a history that is sent again is recognised."""
    for messages in inputs:
        listed = (message.fields for message in messages)
        for value, run in groupby(listed, lambda fields: fields.get(shared, default)):
            batch = list(run)
            for start in range(0, len(batch), size):
                yield value, batch[start : start + size]
