"""Prompts and their test results as tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich import box
from rich.table import Column, Table

from memorist.interfaces.cli.output import console, counted, plain, say
from memorist.prompt_tests.trials import Trial, TrialReport


@dataclass(frozen=True)
class Listed:
    agent: str
    origin: str
    hash: str
    characters: int
    placeholders: list[str]
    cases: int


def show_listing(listed: Sequence[Listed]) -> None:
    rows = ([row.agent, row.origin, row.hash, f"{row.characters:,}", row.cases] for row in listed)
    _table(["Agent", "Prompt", "Hash", "Characters", "Cases"], rows)


def show_trials(report: TrialReport) -> None:
    trials = report.trials
    say(f"The {report.agent} on {report.model}, {counted(len(trials[0].results), 'case')}", "bold")
    marks = [
        [results[0].case, *("pass" if result.passed else "FAIL" for result in results)]
        for results in zip(*(trial.results for trial in trials), strict=True)
    ]
    figures = [_figures(trial) for trial in trials]
    totals = [[label, *(column[label] for column in figures)] for label in figures[0]]
    _table(["Case", *(trial.prompt for trial in trials)], [*marks, [], *totals])
    for trial in trials:
        for result in trial.results:
            if not result.passed:
                say(f"{result.case} failed with {trial.prompt}", "bold")
                say("\n".join(f"  {failure}" for failure in result.failures), "red")
                say(f"  Reply: {result.reply_text()}\n", "dim")
    if change := report.change:
        say(
            f"{trials[-1].prompt} against {trials[0].prompt}: {len(change.fixed)} fixed, "
            f"{len(change.broken)} broken, {change.input_tokens:+,} input and "
            f"{change.output_tokens:+,} output tokens."
        )
    if report.cached_replies:
        say(f"Replies read from the cache, and counted above: {report.cached_replies:,}.")


def _figures(trial: Trial) -> dict[str, str]:
    return {
        "Passed": f"{trial.passed} of {len(trial.results)} ({trial.pass_rate:.0%})",
        "Calls": f"{trial.usage.calls:,}",
        "Bad replies": f"{trial.usage.bad_replies:,}",
        "Input tokens": f"{trial.usage.input_tokens:,}",
        "Output tokens": f"{trial.usage.output_tokens:,}",
        "Hash": trial.hash,
    }


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*(Column(plain(name), overflow="fold") for name in headings), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(plain, row))
    console.print(table)
