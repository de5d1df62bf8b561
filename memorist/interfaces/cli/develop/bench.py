"""`memorist bench`: speed, memory and disk on this machine."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.options import EmbedderOption, JsonOption, Setup
from memorist.interfaces.cli.output import print_hint, print_json, say

SIZES = 1_000, 10_000, 100_000


class Part(StrEnum):
    CONVERSATION = "conversation"
    SIZES = "sizes"
    USERS = "users"
    INDEXED_USERS = "indexed-users"


def _count(text: str, *names: str, least: int = 1, **details: Any) -> Any:
    return typer.Option(*names, help=text, metavar="N", min=least, **details)


def bench(
    path: Annotated[
        Path | None,
        typer.Argument(metavar="PATH", help="LoCoMo's JSON file. Without it, text is generated."),
    ] = None,
    parts: Annotated[
        list[Part] | None, typer.Option("--part", help="Only this part. Repeatable.")
    ] = None,
    conversation: Annotated[int, _count("Which of the file's conversations.")] = 1,
    sizes: Annotated[
        list[int] | None,
        _count("Sources of one user. Repeatable.", "--size", show_default="1000, 10000, 100000"),
    ] = None,
    users: Annotated[int, _count("How many small users.")] = 2_000,
    queries: Annotated[int, _count("The most searches timed on a store.", max=100_000)] = 200,
    rounds: Annotated[int, _count("Turns that each system takes; the median counts.")] = 3,
    mem0: Annotated[bool, typer.Option(help="Compare with mem0, if it is installed.")] = True,
    mem0_up_to: Annotated[int, _count("The largest size that mem0 is given.", least=0)] = 1_000,
    folder: Annotated[
        Path | None,
        typer.Option(
            help="Make the temporary stores here, to measure this disk.",
            exists=True,
            file_okay=False,
            writable=True,
        ),
    ] = None,
    embedder: EmbedderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Measure ingest, recall, start-up, memory and disk, beside bare embedding and mem0."""
    from memorist.evaluation.bench.parts import Plan, run_bench
    from memorist.evaluation.bench.tables import markdown
    from memorist.evaluation.datasets.locomo import read_locomo

    held = read_locomo(path).conversations if path else (None,)
    if conversation > len(held):
        raise InvalidInputError(
            f"There is no conversation {conversation}. Give LoCoMo's file and a number up to "
            f"the count of its conversations{f', {len(held)}' if path else ''}."
        )
    plan = Plan(
        parts=parts or list(Part),
        embedder=Setup(embedder=embedder).settings().embedder,
        conversation=held[conversation - 1],
        sizes=sizes or SIZES,
        users=users,
        queries=queries,
        rounds=rounds,
        mem0=mem0,
        mem0_up_to=mem0_up_to,
    )
    report = run_bench(plan, folder, print_hint)
    if as_json:
        print_json(report)
    else:
        say(markdown(report))
