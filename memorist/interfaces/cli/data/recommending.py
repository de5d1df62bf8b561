"""`memorist items`, `observe` and `recommend`."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer
from rich.text import Text

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Receipt, Recommendation
from memorist.interfaces.cli.data.files import STANDARD_INPUT, read_input
from memorist.interfaces.cli.data.loading import Sheets, show_records, store_rows
from memorist.interfaces.cli.data.tuning import NamespaceOption
from memorist.interfaces.cli.options import (
    USER_OPTIONS,
    USER_VARIABLE,
    AsOfOption,
    JsonOption,
    Setup,
    Whose,
    open_memory,
    with_option_groups,
)
from memorist.interfaces.cli.output import counted, plain, print_hint, print_json, progress, say
from memorist.interfaces.cli.views import day_of, hit_text, show_receipt, show_rows, show_skipped

items_app = typer.Typer(no_args_is_help=True, help="The catalogue that all users share.")


@items_app.command()
@with_option_groups
def add(setup: Setup, sheets: Sheets, as_json: JsonOption = False) -> None:
    """Add or replace items. The fields are id, title, description and tags."""
    from memorist.importers.tables.item_rows import read_item_rows

    rows, left = sheets.read(partial(read_item_rows, settings=setup.settings()))
    if sheets.dry_run:
        return show_records(rows)
    with open_memory(setup) as memory:
        _show(left + store_rows(rows, memory.add_items, "item"), "item", as_json)


@items_app.command()
@with_option_groups
def remove(
    setup: Setup,
    ids: Annotated[list[str], typer.Argument(help="Items' ids; - reads one from each line.")],
    as_json: JsonOption = False,
) -> None:
    """Take items out of the catalogue. Users' interactions with them stay."""
    with open_memory(setup) as memory:
        receipt = memory.remove_items(_read_ids(ids))
    if as_json:
        print_json(receipt)
    else:
        say(f"Removed {counted(len(receipt.stored), 'item')}.")
        show_skipped(receipt)


def observe(
    setup: Setup,
    sheets: Sheets,
    user_id: Annotated[
        str | None,
        typer.Option(
            *USER_OPTIONS,
            envvar=USER_VARIABLE,
            metavar="ID",
            help="The user of rows that name none. Other users' rows are left out.",
        ),
    ] = None,
    namespace: NamespaceOption = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="The time of rows that have none.")
    ] = None,
    action: Annotated[
        str | None, typer.Option(metavar="WORD", help="The action of rows that have none.")
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy", help="For dates such as 03/04/2024.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Store what users did with items: user_id, item_id, at, action, rating and text."""
    from memorist.importers.driver import read_options
    from memorist.importers.tables.interaction_rows import read_interaction_rows

    options = read_options(setup.settings(), user_id, None, date_order, None)
    defaults = {name: value for name, value in {"at": at, "action": action}.items() if value}
    rows, left = sheets.read(partial(read_interaction_rows, options=options, defaults=defaults))
    if sheets.dry_run:
        return show_records(rows)
    with open_memory(setup) as memory:
        stored = store_rows(rows, partial(memory.observe, namespace=namespace), "interaction")
        _show(left + stored, "interaction", as_json)


def recommend(
    setup: Setup,
    whose: Whose,
    instruction: Annotated[
        list[str] | None, typer.Argument(help="What the user wants now, if anything.")
    ] = None,
    candidates: Annotated[
        list[str] | None,
        typer.Option(
            "--candidate",
            "-c",
            metavar="ID",
            help="Rank these, and not the catalogue. Repeatable; - reads one from each line.",
        ),
    ] = None,
    k: Annotated[
        int | None, typer.Option("-k", "--limit", help="How many: 10, or all candidates.")
    ] = None,
    as_of: AsOfOption = None,
    why: Annotated[
        bool, typer.Option("--why", help="Show the evidence and each signal's share.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Rank items for a user, and say why."""
    ids = _read_ids(candidates) if candidates else None
    wish = " ".join(instruction or ()).strip() or None
    with progress("Recommending"), open_memory(setup) as memory:
        ranked = memory.recommend(ids, instruction=wish, k=k, as_of=as_of, **whose.keywords())
    if as_json:
        print_json(ranked)
    elif ranked:
        _show_ranked(ranked, why)
    else:
        print_hint("There is no item that this user has not had. `memorist items add` adds some.")
    is_named = setup.url is None and not setup.lacks_model()
    if is_named and ranked and not any(item.generated for item in ranked):
        print_hint("The model did not score these, so this is the ranking without it.")


def _read_ids(given: Sequence[str]) -> list[str]:
    if STANDARD_INPUT not in given:
        return list(given)
    piped = [line.strip() for line in read_input(STANDARD_INPUT).split("\n") if line.strip()]
    if not piped:
        raise InvalidInputError("Standard input holds no ids. Give one on each line.")
    return [id for id in given if id != STANDARD_INPUT] + piped


def _show(receipt: Receipt, noun: str, as_json: bool) -> None:
    if as_json:
        print_json(receipt)
    else:
        show_receipt(receipt, noun)


def _show_ranked(ranked: Sequence[Recommendation], why: bool) -> None:
    width = len(str(len(ranked)))
    show_rows(
        (plain(f"{number:>{width}}. {item.score:.2f}", "cyan"), _described(item, why))
        for number, item in enumerate(ranked, 1)
    )


def _described(item: Recommendation, why: bool) -> Text:
    lines = [plain(item.title, "bold") + plain(f"  ({item.item_id})", "dim"), plain(item.reason)]
    if why:
        lines += (
            plain(f"{day_of(hit)} ", "cyan") + hit_text(hit, False) + plain(f"  ({hit.id})", "dim")
            for hit in item.evidence
        )
        shares = (f"{signal} {share:+.2f}" for signal, share in item.why.items())
        lines.append(plain(", ".join(shares), "dim"))
    return Text("\n").join(lines)
