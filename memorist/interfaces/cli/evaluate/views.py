"""Evaluation reports as tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table

from memorist.evaluation.answers.accuracy import Accuracy, AccuracyRow
from memorist.evaluation.runs.archive_report import ArchiveReport
from memorist.evaluation.runs.gate import GateReport, GateRun
from memorist.evaluation.runs.outcomes import ALL, DEPTHS
from memorist.evaluation.runs.report import (
    MAIN_DEPTH,
    AgentRow,
    AnswerRow,
    Gain,
    RecallRow,
    Report,
)
from memorist.interfaces.cli.output import console, counted, plain, say

Cell = str | int | float | None
AGENT_HEADERS = [
    "",
    "Calls",
    "Tokens in",
    "Tokens out",
    "Bad replies",
    "Failed tasks",
    "Failure rate",
]


def show_report(report: Report) -> None:
    _heading(report)
    for scope in dict.fromkeys(row.scope for row in report.recall):
        name = "all conversations" if scope == ALL else f"the {scope}"
        _show_recall([row for row in report.recall if row.scope == scope], name)
    _show_gains(report.gains)
    if notes := report.notes:
        say(
            f"{counted(notes.notes, 'note')}, of which {notes.grounded:,} quote a turn that they "
            f"cite; {notes.refused_as_ungrounded:,} more refused as ungrounded; "
            f"{counted(notes.turns_not_distilled, 'turn')} not distilled."
        )
    if report.answers:
        _show_answers(report.answers)
    _show_model_use(report)


def show_archive_report(report: ArchiveReport) -> None:
    _heading(report)
    if report.recall:
        _show_recall(report.recall, "all records")
    _show_gains(report.gains)
    if report.scores:
        _table(
            "Answers",
            ["", "Type", "Asked", "QS", f"Joint@{MAIN_DEPTH}", "Abstained", "Not judged"],
            (list(row.model_dump().values()) for row in report.scores),
        )
    _show_model_use(report)


def show_accuracy(accuracy: Accuracy) -> None:
    marks = ["Correct", "95% interval", "Partial", "Wrong"] if accuracy.judge else []
    judged = f"judged by {accuracy.judge}" if accuracy.judge else "not judged"
    for system in dict.fromkeys(row.system for row in accuracy.rows):
        rows = [row for row in accuracy.rows if row.system == system]
        _table(
            f"Accuracy and mean cost of an answer, {system}, {judged}",
            ["", "Asked", *marks, "Calls", "Tokens in"],
            (
                [
                    row.category,
                    row.questions,
                    *_marks(row),
                    f"{row.calls:.2f}",
                    round(row.input_tokens),
                ]
                for row in rows
            ),
        )
        if accuracy.judge and (left := rows[0].unjudged):
            say(f"The judge gave no verdict on {counted(left, 'answer')}, counted as missed.")
    if accuracy.tokens_estimated:
        say("Tokens are estimated from the text, as the endpoint reported none.")


def _marks(row: AccuracyRow) -> list[Cell]:
    if (share := row.correct) is None:
        return []
    return [f"{share.rate:.1%}", f"{share.low:.1%} to {share.high:.1%}", row.partial, row.wrong]


def _show_gains(gains: Sequence[Gain]) -> None:
    for gain in gains:
        say(
            f"Recall@{gain.depth}, {gain.system} over {gain.over}: {gain.mean:+.3f} "
            f"(95% interval {gain.low:+.3f} to {gain.high:+.3f})"
        )


def _show_model_use(report: Report | ArchiveReport) -> None:
    if report.accuracy:
        show_accuracy(report.accuracy)
    _show_agents(report.agents)
    if report.cached_replies:
        say(f"Replies read from the cache, and counted above: {report.cached_replies:,}.")


def show_gate_report(report: GateReport) -> None:
    _heading(report)
    columns = [_gate_figures(run) for run in report.runs]
    names = [f"{run.gate} with {run.model}" if run.model else run.gate for run in report.runs]
    rows = ([label, *(column[label] for column in columns)] for label in columns[0])
    _table("Novelty gate", ["", *names], rows)
    for run in report.runs:
        _show_agents(run.agents)


def _heading(report: Report | GateReport | ArchiveReport) -> None:
    if isinstance(report, ArchiveReport):
        size = counted(report.records, "record")
    else:
        size = counted(report.conversations, "conversation")
    say(f"{report.dataset}: {size}, embedded with {report.embedder}", "bold")
    for remark in report.remarks:
        say(remark)
    if not isinstance(report, GateReport) and report.policy:
        say(f"Policy changes: {report.policy}")


def _show_recall(rows: Sequence[RecallRow], scope: str) -> None:
    whole = rows[0]
    _table(
        f"Evidence recall, {scope} ({counted(whole.questions, 'question')})",
        ["", *(f"Recall@{depth}" for depth in DEPTHS)],
        ([system, *by_depth.values()] for system, by_depth in whole.recall.items()),
    )
    _table(
        f"Evidence in the default context, {scope}",
        ["", "Held", "Held word for word", "Mean characters"],
        (
            [system, score.held, score.verbatim, round(score.characters)]
            for system, score in whole.context.items()
        ),
    )
    if len(rows[1:]) == 1:
        return
    _table(
        f"Recall@{MAIN_DEPTH} by category, {scope}",
        ["", "Questions", *whole.recall],
        (
            [row.category, row.questions, *(scores[MAIN_DEPTH] for scores in row.recall.values())]
            for row in rows[1:]
        ),
    )


def _show_answers(rows: Sequence[AnswerRow]) -> None:
    abstentions = ["Rightly abstained", "Wrongly abstained"]
    _table(
        "Answers",
        ["", "Asked", "F1", *abstentions, "Failed", "Cited", "Cited evidence"],
        (
            [
                *(row.category, row.questions, row.f1),
                f"{row.rightly_abstained} of {row.should_abstain}",
                *(row.wrongly_abstained, row.failed, row.cited, row.cited_evidence),
            ]
            for row in rows
        ),
    )


def _show_agents(agents: dict[str, AgentRow]) -> None:
    if agents:
        models = ", ".join(dict.fromkeys(row.model for row in agents.values()))
        _table(f"Model use ({models})", AGENT_HEADERS, agent_cells(agents))


def agent_cells(agents: dict[str, AgentRow]) -> list[list[Cell]]:
    return [
        [
            *(agent, row.calls, row.input_tokens, row.output_tokens),
            *(row.bad_replies, row.failures, row.failure_rate),
        ]
        for agent, row in agents.items()
    ]


def _gate_figures(run: GateRun) -> dict[str, Cell]:
    figures: dict[str, Cell] = {"Facts": run.first.facts, "Share settled alone": run.settled}
    for name, feed in (("First feed", run.first), ("Fed again", run.again)):
        figures[f"{name}: notes added"] = feed.added
        figures[f"{name}: merged into a note"] = feed.merged
        figures[f"{name}: left for a model"] = feed.unsettled
        figures[f"{name}: model calls"] = feed.calls if run.model else None
    for label, counts in run.pairs.items():
        name = counted(counts.pairs, f"{label} pair")
        figures[f"{name}: for the model"] = counts.asked
        figures[f"{name}: added unasked"] = counts.added_unasked
        figures[f"{name}: dropped"] = counts.dropped
    return figures


def _table(title: str, headers: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for number, header in enumerate(headers):
        table.add_column(plain(header), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(plain(written(cell)) for cell in row))
    say(f"\n{title}", "bold")
    console.print(table)


def written(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}"
    return f"{cell:,}" if isinstance(cell, int) else "-" if cell is None else cell
