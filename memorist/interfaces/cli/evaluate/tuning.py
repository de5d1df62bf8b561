"""`memorist eval tune`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.options import EmbedderOption, JsonOption, Setup
from memorist.interfaces.cli.output import counted, print_hint, print_json, say

if TYPE_CHECKING:
    from memorist.domain.tuning import Round
    from memorist.evaluation.runs.tuning import TuningResult


class StartChoice(StrEnum):
    DEFAULT = "default"
    BM25 = "bm25"


def tune(
    path: Annotated[
        Path,
        typer.Argument(metavar="PATH", help="LoCoMo's JSON file, or a folder for `eval records`."),
    ],
    start: Annotated[
        StartChoice, typer.Option(help="The policy to begin with.")
    ] = StartChoice.DEFAULT,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the trajectory in a new SVG file.", metavar="FILE")
    ] = None,
    embedder: EmbedderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Tune retrieval with no model, and measure it on questions that tuning never saw."""
    from memorist.evaluation.datasets.archives import read_archive
    from memorist.evaluation.datasets.locomo import read_locomo
    from memorist.evaluation.runs.tuning import tune_on_archive, tune_on_conversations

    plot = plot and plot.expanduser()
    if plot and (plot.exists() or not plot.parent.is_dir()):
        raise InvalidInputError(f"Cannot write {plot}. Give --plot a new name in a real folder.")
    settings = Setup(embedder=embedder).settings()
    if path.expanduser().is_dir():
        result = tune_on_archive(read_archive(path, settings), settings, start.value, _show_round)
    else:
        result = tune_on_conversations(read_locomo(path), settings, start.value, _show_round)
    if as_json:
        print_json(result)
    else:
        _show(result)
    if plot:
        plot.write_text(result.chart(), encoding="utf-8")


def _show_round(round: "Round") -> None:
    print_hint(f"Round {round.number}: {round.score:.3f}, {round.decision}. {round.diagnosis}")


def _show(result: "TuningResult") -> None:
    say(result.report.message)
    if others := result.other_users:
        say(
            f"Recall@10 on {counted(others.questions, 'question')} of other users: "
            f"{others.start:.3f} at the start, {others.tuned:.3f} after tuning, and "
            f"{others.default:.3f} by default. Tuned less default: "
            f"{others.tuned - others.default:+.3f} "
            f"(95% interval {others.low:+.3f} to {others.high:+.3f})."
        )
