"""`memorist feedback`, `tune` and `policy`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.evaluation.plots import line_chart
from memorist.interfaces.cli.options import (
    JsonOption,
    Setup,
    Who,
    Whose,
    open_memory,
    with_option_groups,
)
from memorist.interfaces.cli.output import errors, plain, print_json, say
from memorist.interfaces.cli.views import show_usage

NamespaceOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="One of the user's separate memories.")
]
policy_app = typer.Typer(
    no_args_is_help=True, help="A user's retrieval policy or, with no user, the global one."
)


def feedback(
    setup: Setup,
    whose: Whose,
    query: Annotated[str | None, typer.Argument(help="What was searched for.")] = None,
    useful: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A hit that helped. Repeatable.")
    ] = None,
    useless: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A hit that did not. Repeatable.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Undo all that it has learnt.")] = False,
) -> None:
    """Teach the user's reranker which hits helped."""
    if reset == bool(query or useful or useless):
        raise InvalidInputError("Give a query with --useful or --useless, or --reset alone.")
    with open_memory(setup) as memory:
        if reset:
            memory.reset_reranker(**whose.keywords())
        else:
            memory.feedback(
                query or "", useful=useful or (), useless=useless or (), **whose.keywords()
            )
    say("The reranker is untrained again." if reset else "Noted.")


def tune(
    setup: Setup,
    who: Who,
    questions: Annotated[
        Path | None,
        typer.Argument(help="CSV or JSON Lines. Else logged feedback, or the model writes them."),
    ] = None,
    namespace: NamespaceOption = None,
    rounds: Annotated[int, typer.Option(min=1, help="The most rounds.")] = 7,
    max_calls: Annotated[int, typer.Option(min=0, help="The most model calls.")] = 200,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the trajectory as SVG.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Search for a better retrieval policy, and keep it if it wins on held-out questions."""
    with errors.status("Tuning") as spinner, open_memory(setup) as memory:
        report = memory.tune(
            questions,
            user_id=who.user_id,
            namespace=namespace,
            rounds=rounds,
            max_calls=max_calls,
            progress=lambda done: spinner.update(
                plain(f"Tuning: {done.score:.3f}, {done.decision}")
            ),
        )
    if as_json:
        print_json(report)
    else:
        for number, each in enumerate(report.rounds):
            say(f"{number}  {each.score:.3f}  {each.decision}  {_listed(each.changes)}", "bold")
            if each.diagnosis:
                say(f"   {each.diagnosis}", "dim")
        say(report.message, "green" if report.promoted else "")
        show_usage(report.usage)
    if plot:
        scores = {"tuning questions": [(n, each.score) for n, each in enumerate(report.rounds)]}
        chart = line_chart(scores, title="Tuning", x_label="round", y_label="score")
        plot.expanduser().write_text(chart, encoding="utf-8")


@policy_app.command()
@with_option_groups
def show(
    setup: Setup, who: Who, namespace: NamespaceOption = None, as_json: JsonOption = False
) -> None:
    """Print the policy that is in force."""
    with open_memory(setup) as memory:
        values = memory.policy(user_id=who.user_id, namespace=namespace)
    if as_json:
        print_json(values)
    else:
        say("\n".join(f"{name}: {value}" for name, value in values.items()))


@policy_app.command()
@with_option_groups
def history(
    setup: Setup, who: Who, namespace: NamespaceOption = None, as_json: JsonOption = False
) -> None:
    """List the versions, oldest first."""
    with open_memory(setup) as memory:
        versions = memory.policy_history(user_id=who.user_id, namespace=namespace)
    if as_json:
        print_json(versions)
    else:
        lines = (f"{each.version}  {each.at:%Y-%m-%d %H:%M}  {each.reason}" for each in versions)
        say("\n".join(["0  untuned", *lines]))


@policy_app.command()
@with_option_groups
def diff(
    setup: Setup,
    who: Who,
    old: Annotated[int | None, typer.Argument(help="Default: the version before NEW.")] = None,
    new: Annotated[int | None, typer.Argument(help="Default: the latest.")] = None,
    namespace: NamespaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what differs between two versions. Version 0 is the untuned policy."""
    from memorist.domain.policy import read_policy

    with open_memory(setup) as memory:
        versions = memory.policy_history(user_id=who.user_id, namespace=namespace)
    new = len(versions) if new is None else new
    old = max(0, new - 1) if old is None else old
    if not 0 <= min(old, new) <= max(old, new) <= len(versions):
        raise NotFoundError(f"There is no such version. Give 0 to {len(versions)}.")
    untuned = read_policy(versions[0].overrides if versions else {}).model_dump(mode="json")
    before, after = ((n and versions[n - 1].values) or untuned for n in (old, new))
    changed = {
        name: [before.get(name), value]
        for name, value in after.items()
        if name != "version" and before.get(name) != value
    }
    if as_json:
        print_json(changed)
    else:
        say("\n".join(f"{name}: {a} -> {b}" for name, (a, b) in changed.items()) or "No change.")


@policy_app.command()
@with_option_groups
def rollback(
    setup: Setup,
    who: Who,
    to: Annotated[int | None, typer.Argument(help="Default: the one before the latest.")] = None,
    namespace: NamespaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put an earlier version in force again, as a new one."""
    with open_memory(setup) as memory:
        version = memory.rollback_policy(to, user_id=who.user_id, namespace=namespace)
    if as_json:
        print_json(version)
    else:
        say(f"Version {version.version}: {version.reason}.")


def _listed(changes: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in changes.items())
