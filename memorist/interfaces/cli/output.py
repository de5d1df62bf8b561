"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

# What a terminal would act on: control characters, and the marks that reorder a line.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# The library's remedies name its calls and arguments.
_AS_COMMANDS = {
    "user_id, namespace and as_of": "--user, --namespace and --as-of",
    "`notes()` and `sources()`": "`memorist notes` and `memorist sources`",
    "with add_items or `memorist items add`": "with `memorist items add`",
    "with add_items": "with `memorist items add`",
    "flush(parked=True)": "`memorist flush --parked`",
    "flush()": "`memorist flush`",
}

console = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Text from a store, a file or a model, with nothing in it that Rich or a terminal obeys."""
    return Text(_ACTIVE.sub(lambda match: ascii(match[0])[1:-1], _lines(str(text))), style)


def say(text: object = "", style: str = "") -> None:
    console.print(plain(text, style), soft_wrap=True)


def print_json(value: Any, *, indent: int | None = 2) -> None:
    """Pydantic models, dataclasses and times may stand anywhere in `value`."""
    ascii_only = not console.encoding.startswith("utf")
    text = json.dumps(to_jsonable_python(value), ensure_ascii=ascii_only, indent=indent)
    print(_ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def print_hint(message: str) -> None:
    errors.print(plain(message, "dim"), soft_wrap=True)


def in_command_terms(message: str) -> str:
    for call, command in _AS_COMMANDS.items():
        message = message.replace(call, command)
    return message


def print_error(message: object) -> None:
    line = plain(in_command_terms(" ".join(str(message).split())))
    errors.print(Text.assemble(("Error: ", "bold red"), line), soft_wrap=True)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """A bar that pulses until it is given `(done, total)`. Only a terminal shows it."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=errors,
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(description, total=None)
    with bar:
        yield lambda done, total: bar.update(task, completed=done, total=total)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n")
