"""`memorist eval reranker`: what the reranker gains from simulated feedback."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from memorist.interfaces.cli.options import EmbedderOption, JsonOption, Setup
from memorist.interfaces.cli.output import console, print_json, progress, say

if TYPE_CHECKING:
    from memorist.evaluation.runs.reranking import RerankerReport


def reranker(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="LoCoMo's JSON file.")],
    seeds: Annotated[int, typer.Option(help="Split the questions N ways.", min=1, metavar="N")] = 3,
    conversations: Annotated[
        int | None, typer.Option(help="Only the first N conversations.", min=1, metavar="N")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the learning curves as SVG.", metavar="FILE")
    ] = None,
    embedder: EmbedderOption = None,
    as_json: JsonOption = False,
) -> None:
    """Recall@5 on LoCoMo before and after feedback, simulated from gold evidence."""
    from memorist.evaluation.datasets.locomo import read_locomo
    from memorist.evaluation.runs.reranking import measure_reranker
    from memorist.interfaces.cli.evaluate.judging import new_file

    dataset = read_locomo(path).limited(conversations=conversations)
    with new_file(plot) as file, progress("Giving feedback") as update:
        report = measure_reranker(dataset, Setup(embedder=embedder).settings(), seeds, update)
        if file:
            file.write(report.chart())
    if as_json:
        print_json(report)
    else:
        _show(report)


def _show(report: "RerankerReport") -> None:
    say(f"{report.dataset}: Recall@5, {report.questions:,} questions, mean of {report.seeds} seeds")
    table = Table("Base", "Feedback", "Untrained", "Trained", "Points (95%)", "Held out", box=None)
    for one in report.results:
        gain, low, high = (f"{100 * value:+.1f}" for value in one.gain)
        held_out = "" if one.held_out_gain is None else f"{100 * one.held_out_gain:+.1f}"
        recalls = f"{one.untrained:.3f}", f"{one.trained:.3f}"
        table.add_row(one.base, one.feedback, *recalls, f"{gain} ({low} to {high})", held_out)
    console.print(table)
    for remark in report.remarks:
        say(remark, "dim")
