"""The list of commands, and how their errors end."""

import errno
import os
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from memorist.domain.errors import InvalidInputError, MemoristError
from memorist.interfaces.cli.admin import doctor, flush, mcp, migrate, reindex, serve, worker
from memorist.interfaces.cli.data import (
    chat,
    erasing,
    importing,
    inspecting,
    iterating,
    profile,
    reading,
    recommending,
    remember,
    transfer,
    tuning,
)
from memorist.interfaces.cli.develop import bench, demo, prompts, studio
from memorist.interfaces.cli.evaluate import commands as evaluate
from memorist.interfaces.cli.evaluate import histories, reranker
from memorist.interfaces.cli.evaluate import tuning as evaluate_tuning
from memorist.interfaces.cli.options import URL_VARIABLE, with_option_groups
from memorist.interfaces.cli.output import print_error, print_hint, say

# By their heading in the help.
COMMANDS: dict[str, list[Any]] = {
    "Use": [demo.demo, remember.remember, reading.recall, reading.answer, chat.chat],
    "Recommend": [recommending.observe, recommending.recommend],
    "Inspect": [
        profile.profile,
        reading.notes,
        inspecting.why,
        inspecting.history,
        inspecting.links,
        inspecting.sources,
        inspecting.get,
        inspecting.users,
        inspecting.pending,
        iterating.usage,
    ],
    "Change": [profile.pin, profile.unpin, erasing.correct, erasing.forget, erasing.forget_user],
    "Maintain": [
        flush.flush,
        flush.consolidate,
        importing.import_files,
        transfer.export,
        transfer.restore,
        reindex.reindex,
        migrate.migrate,
        doctor.doctor,
    ],
    "Improve": [tuning.feedback, tuning.tune, iterating.redistil],
    "Serve": [serve.serve, worker.worker, mcp.mcp],
    "Develop": [studio.studio, bench.bench],
}
_NAMES = {"import_files": "import"}
# The commands that cannot work through a server, and why.
_LOCAL = {
    "demo": "works in a temporary folder",
    "reindex": "needs the store to itself",
    "migrate": "needs the store to itself",
    "serve": "opens the store itself",
    "worker": "opens the store itself",
    "studio": "runs the graphs in its own process",
    "prompts": "works on this machine's prompts",
    "bench": "builds stores of its own",
    "eval": "builds stores of its own",
}


class _OneLineErrors(TyperGroup):
    """Bad input exits with 2, as a bad option does, and any other fault with 1."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if reason := _LOCAL.get(args[0]):
            cannot = f"`memorist {args[0]}` cannot work through a server: it {reason}."
            if any(argument.partition("=")[0] == "--url" for argument in args):
                raise InvalidInputError(f"{cannot} Leave out --url.")
            if os.environ.get(URL_VARIABLE):
                print_hint(f"{cannot} {URL_VARIABLE} is not used.")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (MemoristError, OSError) as error:
            # Typer ends quietly when the reader of a pipe has gone.
            if os.environ.get("MEMORIST_DEBUG") or getattr(error, "errno", 0) == errno.EPIPE:
                raise
            print_error(error)
            raise typer.Exit(2 if isinstance(error, InvalidInputError) else 1) from None


app = typer.Typer(
    cls=_OneLineErrors,
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can show local variables, which hold users' text and keys.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for heading, commands in COMMANDS.items():
    for command in commands:
        name = _NAMES.get(command.__name__, command.__name__.replace("_", "-"))
        grouped = with_option_groups(command, without=["url"] if name in _LOCAL else [])
        app.command(name, rich_help_panel=heading)(grouped)
app.add_typer(recommending.items_app, name="items", rich_help_panel="Recommend")
app.add_typer(tuning.policy_app, name="policy", rich_help_panel="Improve")
app.add_typer(prompts.app, name="prompts", rich_help_panel="Develop")
evaluate.app.command()(histories.histories)
evaluate.app.command()(reranker.reranker)
evaluate.app.command()(evaluate_tuning.tune)
app.add_typer(evaluate.app, name="eval", rich_help_panel="Develop")


def _show_version(asked: bool) -> None:
    if asked:
        say(f"memorist {version('memorist')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Long-term memory for chat apps. Start with `memorist demo`."""
