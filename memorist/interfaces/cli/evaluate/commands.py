"""`memorist eval`: benchmarks, each run in a temporary store."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeGuard

import typer

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.evaluate.judging import Judging, judge_details, run_and_judge
from memorist.interfaces.cli.evaluate.recommending import Protocol, RatedData, measure
from memorist.interfaces.cli.options import (
    JsonOption,
    Models,
    with_option_groups,
)
from memorist.interfaces.cli.output import print_json, progress

if TYPE_CHECKING:
    from memorist.domain.settings import Settings
    from memorist.evaluation.datasets.archives import Archive
    from memorist.evaluation.datasets.common import Dataset

app = typer.Typer(
    help="Measure Memorist on a public data set. Your own store is never opened.",
    no_args_is_help=True,
)


def _limit(text: str) -> Any:
    return typer.Option(help=text, min=1, metavar="N", rich_help_panel="A shorter run")


def _leave_out(flag: str, text: str) -> Any:
    return typer.Option(flag, help=text, rich_help_panel="A shorter run")


DataArgument = Annotated[Path, typer.Argument(metavar="PATH", help="The data set's JSON file.")]
JudgedDataArgument = Annotated[
    Path | None, typer.Argument(metavar="PATH", help="The data set's JSON file.")
]
ConversationsOption = Annotated[int | None, _limit("Only the first N conversations.")]
SessionsOption = Annotated[int | None, _limit("Only the first N sessions of each conversation.")]
DetailsOption = Annotated[
    Path | None,
    typer.Option(help="Write each question's rankings and answer as JSON Lines.", metavar="FILE"),
]


class Half(StrEnum):
    FIRST = "first"
    LAST = "last"


@dataclass(frozen=True)
class Asking:
    """Which questions are asked, and of what kind of memory."""

    sample: Annotated[int | None, _limit("N questions in all, drawn at random.")] = None
    seed: Annotated[
        int,
        typer.Option(help="The seed of --sample.", metavar="S", rich_help_panel="A shorter run"),
    ] = 0
    no_notes: Annotated[
        bool, _leave_out("--no-notes", "The model only answers, and makes no notes.")
    ] = False

    def settings(self, models: Models) -> "Settings":
        from memorist.evaluation.runs.scratch import without_notes

        return without_notes(models.settings()) if self.no_notes else models.settings()


@dataclass(frozen=True)
class Limits:
    conversations: ConversationsOption = None
    sessions: SessionsOption = None
    questions: Annotated[int | None, _limit("N questions of each, evenly spread.")] = None

    def apply(self, dataset: "Dataset") -> "Dataset":
        return dataset.limited(
            conversations=self.conversations, sessions=self.sessions, questions=self.questions
        )


@dataclass(frozen=True)
class Comparisons:
    questions: Annotated[int | None, _limit("N questions, evenly spread.")] = None
    no_ablation: Annotated[
        bool, _leave_out("--no-ablation", "Do not also store the records as free text.")
    ] = False
    no_dense: Annotated[
        bool, _leave_out("--no-dense", "Leave out the dense and RRF baselines.")
    ] = False


@app.command()
@with_option_groups
def locomo(
    limits: Limits,
    asking: Asking,
    models: Models,
    judging: Judging,
    path: JudgedDataArgument = None,
    half: Annotated[
        Half | None,
        typer.Option(
            help="Only this half of the conversations. The last is held out.",
            rich_help_panel="A shorter run",
        ),
    ] = None,
    replay_observations: Annotated[
        bool,
        typer.Option(
            "--replay-observations",
            help="Use the file's published facts as the extractor's output.",
        ),
    ] = False,
    on_servers: Annotated[
        bool,
        typer.Option(
            "--on-servers",
            help="Keep the temporary stores at MEMORIST_DATABASE_URL and MEMORIST_CHROMA_URL.",
        ),
    ] = False,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evidence recall on LoCoMo beside three baselines; with a model, answers too."""
    from memorist.evaluation.datasets.locomo import read_locomo
    from memorist.evaluation.runs.outcomes import QuestionResult

    if not _runs(path, judging):
        return judge_details(QuestionResult, judging, models, details, as_json=as_json)
    if replay_observations and asking.no_notes:
        raise InvalidInputError("--replay-observations makes notes. Leave out --no-notes.")
    whole = read_locomo(path)
    dataset = limits.apply(whole.half(held_out=half is Half.LAST) if half else whole)
    _benchmark(
        dataset,
        asking,
        models,
        judging,
        details,
        as_json=as_json,
        replay=replay_observations,
        on_servers=on_servers,
    )


@app.command()
@with_option_groups
def longmemeval(
    limits: Limits,
    asking: Asking,
    models: Models,
    judging: Judging,
    path: JudgedDataArgument = None,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """The same on LongMemEval, where each question has a conversation of its own."""
    from memorist.evaluation.datasets.longmemeval import read_longmemeval
    from memorist.evaluation.runs.outcomes import QuestionResult

    if not _runs(path, judging):
        return judge_details(QuestionResult, judging, models, details, as_json=as_json)
    _benchmark(
        limits.apply(read_longmemeval(path)), asking, models, judging, details, as_json=as_json
    )


@app.command()
@with_option_groups
def prefeval(
    path: DataArgument,
    limits: Limits,
    models: Models,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """How often the context for an everyday request holds a preference said earlier (PrefEval)."""
    from memorist.evaluation.datasets.prefeval import read_prefeval

    dataset = limits.apply(read_prefeval(path))
    _benchmark(dataset, Asking(), models, Judging(no_judge=True), details, as_json=as_json)


@app.command()
@with_option_groups
def records(
    comparisons: Comparisons,
    asking: Asking,
    models: Models,
    judging: Judging,
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="FOLDER", help="Holds records.jsonl and questions.jsonl."),
    ] = None,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evidence recall on any archive of records, beside the same records as free text."""
    from memorist.evaluation.datasets.archives import read_archive
    from memorist.evaluation.runs.archive_runner import ArchiveOutcome

    if not _runs(folder, judging):
        return judge_details(ArchiveOutcome, judging, models, details, as_json=as_json)
    archive = read_archive(folder, models.settings())
    _measure_archive(archive, comparisons, asking, models, judging, details, as_json=as_json)


@app.command()
@with_option_groups
def atm(
    comparisons: Comparisons,
    asking: Asking,
    models: Models,
    judging: Judging,
    path: Annotated[
        Path | None,
        typer.Argument(metavar="PATH", help="ATM-Bench's folder, or a question file in it."),
    ] = None,
    question_file: Annotated[
        Path | None, typer.Option(help="Ask these, not atm-bench.json.", metavar="FILE")
    ] = None,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """The same on ATM-Bench's photos, videos and email; with a model, QS and Joint@10 too."""
    from memorist.evaluation.datasets.atm import read_atm
    from memorist.evaluation.runs.archive_runner import ArchiveOutcome

    if not _runs(path, judging):
        return judge_details(ArchiveOutcome, judging, models, details, as_json=as_json)
    archive = read_atm(path, models.settings(), question_file)
    _measure_archive(archive, comparisons, asking, models, judging, details, as_json=as_json)


@app.command()
@with_option_groups
def gate(
    path: DataArgument,
    models: Models,
    pairs: Annotated[
        Path | None,
        typer.Option(help="Also try these labelled pairs of facts (JSON Lines).", metavar="FILE"),
    ] = None,
    conversations: ConversationsOption = None,
    sessions: SessionsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Feed LoCoMo's published facts twice to the novelty gate, and to the gate as published."""
    from memorist.evaluation.datasets.locomo import read_locomo
    from memorist.evaluation.datasets.pairs import read_pairs
    from memorist.evaluation.runs.gate import GateRunner
    from memorist.interfaces.cli.evaluate.views import show_gate_report
    from memorist.prompt_tests.cache import cached_replies

    dataset = read_locomo(path).limited(conversations=conversations, sessions=sessions)
    runner = GateRunner(dataset, read_pairs(pairs) if pairs else [], models.settings())
    with cached_replies(models.cache_folder()), progress("Feeding facts") as update:
        report = runner.run(update)
    if as_json:
        print_json(report)
    else:
        show_gate_report(report)


@app.command()
@with_option_groups
def recommend(
    dataset: Annotated[RatedData, typer.Argument(help="The layout of the files.")],
    folder: Annotated[Path, typer.Argument(metavar="PATH", help="The data set's folder.")],
    protocol: Protocol,
    models: Models,
    as_json: JsonOption = False,
) -> None:
    """Rank each user's next item among others, beside the baselines; with a model, by it too."""
    measure(dataset, folder, protocol, models.settings(), models.cache_folder(), as_json=as_json)


def _runs(data: Path | None, judging: Judging) -> TypeGuard[Path]:
    """Tell whether a data set is to be run, rather than an earlier run judged."""
    if data and judging.judge_only:
        raise InvalidInputError(f"--judge-only asks no questions. Leave out {data}.")
    return data is not None


def _benchmark(
    dataset: "Dataset",
    asking: Asking,
    models: Models,
    judging: Judging,
    details: Path | None,
    *,
    as_json: bool,
    replay: bool = False,
    on_servers: bool = False,
) -> None:
    from memorist.evaluation.runs.report import summarise
    from memorist.evaluation.runs.runner import Runner
    from memorist.interfaces.cli.evaluate.views import show_report

    settings, dataset = asking.settings(models), dataset.sampled(asking.sample, asking.seed)
    runner = Runner(
        dataset, settings, replay=replay, on_servers=on_servers, workers=judging.workers
    )
    run, accuracy, hits = run_and_judge(runner.run, dataset.name, models, judging, details)
    report = summarise(dataset, run, settings, accuracy, replay=replay, cached_replies=hits)
    if as_json:
        print_json(report)
    else:
        show_report(report)


def _measure_archive(
    whole: "Archive",
    asked: Comparisons,
    asking: Asking,
    models: Models,
    judging: Judging,
    details: Path | None,
    *,
    as_json: bool,
) -> None:
    from memorist.evaluation.runs.archive_report import summarise_archive
    from memorist.evaluation.runs.archive_runner import ArchiveRunner
    from memorist.interfaces.cli.evaluate.views import show_archive_report

    settings = asking.settings(models)
    archive = whole.limited(asked.questions).sampled(asking.sample, asking.seed)
    runner = ArchiveRunner(
        archive,
        settings,
        ablation=not asked.no_ablation,
        dense=not asked.no_dense,
        workers=judging.workers,
    )
    run, accuracy, hits = run_and_judge(runner.run, archive.name, models, judging, details)
    report = summarise_archive(archive, run, settings, accuracy, hits)
    if as_json:
        print_json(report)
    else:
        show_archive_report(report)
