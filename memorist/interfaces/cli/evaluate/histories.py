"""`memorist eval histories`: how right a model's notes are, by a judge."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from memorist.domain.errors import InvalidInputError, ModelError
from memorist.interfaces.cli.evaluate.judging import Judging, new_file
from memorist.interfaces.cli.options import JsonOption, Models, with_option_groups
from memorist.interfaces.cli.output import console, counted, plain, print_json, progress, say

if TYPE_CHECKING:
    from memorist.agents.client.chat import Chat
    from memorist.evaluation.histories.files import HistoryRun
    from memorist.evaluation.histories.report import HistoriesReport

# Each score's name among the totals, and its column in the table by history.
_SCORES = {
    "current_held": ("Current facts held", "Held"),
    "outdated_still_current": ("Outdated facts still current", "Outdated"),
    "must_not_store_stored": ("Must not be stored, but is", "Must not"),
    "false_notes": ("False notes", "False"),
    "wrong_replacements": ("Wrong replacements", "Wrong"),
}


@with_option_groups
def histories(
    models: Models,
    judging: Judging,
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="Labelled histories, as JSON.")
    ] = None,
    filler: Annotated[
        int, typer.Option(help="First give each user N unrelated notes.", min=0, metavar="N")
    ] = 0,
    details: Annotated[
        Path | None,
        typer.Option(help="Write each history's notes and verdicts as JSON Lines.", metavar="FILE"),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run labelled chat histories through a model, and have a judge score the notes."""
    from memorist.evaluation.histories.files import dump_runs, read_histories, read_runs
    from memorist.evaluation.histories.report import summarise_histories
    from memorist.evaluation.histories.runner import run_histories
    from memorist.prompt_tests.cache import cached_replies

    if judging.judge_only and (files or filler):
        raise InvalidInputError("--judge-only makes no notes. Leave out FILE and --filler.")
    if not judging.judge_only and not files:
        raise InvalidInputError("Name a file of histories, or give --judge-only DETAILS.")
    labelled = read_histories(files) if files else []
    runs = read_runs(judging.judge_only) if judging.judge_only else []
    judge = judging.open_judge(models)
    with cached_replies(judging.models(models).cache_folder()) as cache:
        # The notes are written before the judge is asked, so that its failure does not lose them.
        with new_file(details) as file, progress("Making notes") as update:
            runs = runs or run_histories(
                labelled, models.settings(), workers=judging.workers, filler=filler, progress=update
            )
            if file:
                file.write(dump_runs(runs))
        if judge:
            runs = _judged(runs, judge, judging.workers, details)
            if details:
                details.expanduser().write_text(dump_runs(runs), encoding="utf-8")
    report = summarise_histories(runs, cache.hits if cache else 0)
    if as_json:
        print_json(report)
    else:
        _show(report)


def _judged(
    runs: list["HistoryRun"], judge: "Chat", workers: int, details: Path | None
) -> list["HistoryRun"]:
    from memorist.evaluation.histories.judge import judge_notes
    from memorist.evaluation.judging import side_by_side

    def judged(run: "HistoryRun") -> "HistoryRun":
        try:
            return run.model_copy(update={"judgement": judge_notes(run, judge)})
        except ModelError as error:
            kept = f" The notes are kept: score them with --judge-only {details}" if details else ""
            raise ModelError(f"The judge failed on {run.history.user!r}. {error}{kept}") from error

    with progress("Judging"):
        return side_by_side(judged, runs, workers)


def _show(report: "HistoriesReport") -> None:
    total = report.total
    judged = f"judged by {report.judge}" if report.judge else "not judged"
    filler = f"; {counted(report.filler, 'unrelated note')} for each user" if report.filler else ""
    say(f"Notes by {', '.join(report.models)} on {counted(total.sessions, 'session')}, {judged}")
    if total.scores:
        table = Table("", "Count", "Share", "95% interval", box=None)
        for name, share in total.scores:
            rate = "" if share.rate is None else f"{share.rate:.1%}"
            interval = rate and f"{share.low:.1%} to {share.high:.1%}"
            table.add_row(_SCORES[name][0], f"{share.count} of {share.total}", rate, interval)
        console.print(table, "")
    columns = [column for _, column in _SCORES.values()] if total.scores else ["Notes", "Replaced"]
    table = Table("History", *columns, "Refused", "Calls", box=None)
    for user, one in report.histories.items():
        shares = [f"{share.count}/{share.total}" for _, share in one.scores or ()]
        cells = shares or [str(one.notes), str(one.replacements)]
        table.add_row(plain(user), *cells, str(one.notes_refused), str(one.usage.calls))
    console.print(table, "")
    by_agent = ", ".join(f"{name} {n:.2f}" for name, n in total.calls_per_session_by_agent.items())
    say(f"Model calls per session: {total.calls_per_session:.2f} ({by_agent})")
    say(f"Notes: {total.notes:,} current, {total.notes_refused:,} refused{filler}")
    of_filler = f" ({total.filler_replaced:,} of unrelated notes)" if report.filler else ""
    say(f"Replacements made: {total.replacements:,}{of_filler}")
    say(f"Replacements and revisions refused: {total.changes_refused:,}")
    say(f"Bad replies: {total.usage.bad_replies:,}; tasks given up on: {total.usage.failures:,}")
    if report.cached_replies:
        say(f"Replies from the cache: {report.cached_replies:,}", "dim")
