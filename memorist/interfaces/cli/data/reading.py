"""`memorist recall`, `answer` and `notes`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Note
from memorist.interfaces.cli.data.files import STANDARD_INPUT, read_input
from memorist.interfaces.cli.options import (
    AsOfOption,
    CategoryOption,
    FilterOptions,
    JsonOption,
    Setup,
    WhereOption,
    Whose,
    has_model,
    open_memory,
    read_where,
)
from memorist.interfaces.cli.output import print_hint, print_json, progress
from memorist.interfaces.cli.views import show_answer, show_hits, show_notes

if TYPE_CHECKING:
    from memorist.memory import Memory

Words = Annotated[list[str] | None, typer.Argument(help="Read from standard input if left out.")]

_PAGE = 500


def recall(
    setup: Setup,
    whose: Whose,
    filters: FilterOptions,
    query: Words = None,
    k: Annotated[int, typer.Option("-k", "--limit", help="How many hits.")] = 10,
    why: Annotated[bool, typer.Option("--why", help="Show ids and each signal's share.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Search messages and notes. No model is called."""
    text = read_words(query, "query")
    with open_memory(setup) as memory:
        hits = memory.recall(text, k=k, **whose.keywords(), **filters.keywords())
    if as_json:
        print_json(hits)
    elif hits:
        show_hits(hits, why=why, whose=bool(filters.also_read))
    else:
        print_hint(f"Nothing found for the user {whose.user_id!r}.")


def answer(
    setup: Setup,
    whose: Whose,
    filters: FilterOptions,
    question: Words = None,
    as_json: JsonOption = False,
) -> None:
    """Answer a question from memory, with citations."""
    text = read_words(question, "question")
    with progress("Answering"), open_memory(setup) as memory:
        reply = memory.answer(text, **whose.keywords(), **filters.keywords())
    if as_json:
        print_json(reply)
        return
    show_answer(reply, whose=bool(filters.also_read))
    if reply.citations and not reply.generated:
        unnamed = "No model is named (--model)" if setup.url is None else "The server has no model"
        asked = reply.usage.calls or (setup.url is None and has_model(setup.settings()))
        cause = "The model gave no usable reply" if asked else unnamed
        print_hint(f"{cause}, so this is the best evidence, word for word.")


def notes(
    setup: Setup,
    whose: Whose,
    as_of: AsOfOption = None,
    categories: CategoryOption = None,
    where: WhereOption = None,
    limit: Annotated[int | None, typer.Option(min=1, help="List at most this many.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List a user's current notes."""
    with open_memory(setup) as memory:
        filters: dict[str, Any] = {"where": read_where(where), "categories": categories or None}
        listed = list_notes(memory, whose, as_of=as_of, limit=limit, **filters)
    if as_json:
        print_json(listed)
    elif listed:
        show_notes(listed, ids=True)
    elif categories:
        print_hint(f"No note is in {', '.join(categories)}. `memorist flush` labels older notes.")
    else:
        print_hint(no_notes(whose))


def list_notes(
    memory: "Memory",
    whose: Whose,
    *,
    as_of: str | None = None,
    limit: int | None = None,
    **filters: Any,
) -> list[Note]:
    listed: list[Note] = []
    while limit is None or len(listed) < limit:
        after = listed[-1].id if listed else None
        page = memory.notes(as_of=as_of, limit=_PAGE, after=after, **whose.keywords(), **filters)
        listed += page
        if len(page) < _PAGE:
            break
    return listed[:limit]


def no_notes(whose: Whose) -> str:
    return (
        f"The user {whose.user_id!r} has no notes. They come from messages when a model is named, "
        "and from `memorist remember --facts`."
    )


def read_words(words: list[str] | None, name: str) -> str:
    piped = words == [STANDARD_INPUT] or (not words and not sys.stdin.isatty())
    text = read_input(STANDARD_INPUT) if piped else " ".join(words or ())
    if not text.strip():
        raise InvalidInputError(f"The {name} is empty. Give it as an argument, or pipe it in.")
    return text.strip()
