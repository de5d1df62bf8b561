"""`memorist eval`: benchmarks, each run in a temporary store."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.evaluate.recommending import Protocol, RatedData, measure
from memorist.interfaces.cli.options import (
    JsonOption,
    Models,
    with_option_groups,
)
from memorist.interfaces.cli.output import print_json, progress

if TYPE_CHECKING:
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
ConversationsOption = Annotated[int | None, _limit("Only the first N conversations.")]
SessionsOption = Annotated[int | None, _limit("Only the first N sessions of each conversation.")]
DetailsOption = Annotated[
    Path | None,
    typer.Option(help="Write each question's rankings and answer as JSON Lines.", metavar="FILE"),
]


@dataclass(frozen=True)
class Limits:
    conversations: ConversationsOption = None
    sessions: SessionsOption = None
    questions: Annotated[int | None, _limit("N questions of each, evenly spread.")] = None


@dataclass(frozen=True)
class Comparisons:
    questions: Annotated[int | None, _limit("N questions, evenly spread.")] = None
    no_ablation: Annotated[
        bool, _leave_out("--no-ablation", "Do not also store the records as free text.")
    ] = False
    no_dense: Annotated[
        bool, _leave_out("--no-dense", "Leave out the dense and RRF baselines.")
    ] = False
    judge_model: Annotated[
        str | None,
        typer.Option(help="Judge open answers with this model, not --model.", metavar="NAME"),
    ] = None


@app.command()
@with_option_groups
def locomo(
    path: DataArgument,
    limits: Limits,
    models: Models,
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

    dataset = read_locomo(path).limited(**asdict(limits))
    _benchmark(
        dataset, models, details, as_json=as_json, replay=replay_observations, on_servers=on_servers
    )


@app.command()
@with_option_groups
def longmemeval(
    path: DataArgument,
    limits: Limits,
    models: Models,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """The same on LongMemEval, where each question has a conversation of its own."""
    from memorist.evaluation.datasets.longmemeval import read_longmemeval

    _benchmark(read_longmemeval(path).limited(**asdict(limits)), models, details, as_json=as_json)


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

    _benchmark(read_prefeval(path).limited(**asdict(limits)), models, details, as_json=as_json)


@app.command()
@with_option_groups
def records(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", help="Holds records.jsonl and questions.jsonl.")
    ],
    comparisons: Comparisons,
    models: Models,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Evidence recall on any archive of records, beside the same records as free text."""
    from memorist.evaluation.datasets.archives import read_archive

    archive = read_archive(folder, models.settings())
    _measure_archive(archive, comparisons, models, details, as_json=as_json)


@app.command()
@with_option_groups
def atm(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="ATM-Bench's folder, or a question file in it.")
    ],
    comparisons: Comparisons,
    models: Models,
    question_file: Annotated[
        Path | None, typer.Option(help="Ask these, not atm-bench.json.", metavar="FILE")
    ] = None,
    details: DetailsOption = None,
    as_json: JsonOption = False,
) -> None:
    """The same on ATM-Bench's photos, videos and email; with a model, QS and Joint@10 too."""
    from memorist.evaluation.datasets.atm import read_atm

    archive = read_atm(path, models.settings(), question_file)
    _measure_archive(archive, comparisons, models, details, as_json=as_json)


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


def _benchmark(
    dataset: "Dataset",
    models: Models,
    details: Path | None,
    *,
    as_json: bool,
    replay: bool = False,
    on_servers: bool = False,
) -> None:
    from memorist.evaluation.runs.report import summarise
    from memorist.evaluation.runs.runner import Runner
    from memorist.interfaces.cli.evaluate.views import show_report
    from memorist.prompt_tests.cache import cached_replies

    settings = models.settings()
    runner = Runner(dataset, settings, replay=replay, on_servers=on_servers)
    with _new_file(details) as file, cached_replies(models.cache_folder()) as cache:
        with progress(f"Running {dataset.name}") as update:
            run = runner.run(update)
        if file:
            file.writelines(f"{outcome.model_dump_json()}\n" for outcome in run.outcomes)
    hits = cache.hits if cache else 0
    report = summarise(dataset, run, settings, replay=replay, cached_replies=hits)
    if as_json:
        print_json(report)
    else:
        show_report(report)


def _measure_archive(
    whole: "Archive", asked: Comparisons, models: Models, details: Path | None, *, as_json: bool
) -> None:
    from memorist.evaluation.runs.archive_report import summarise_archive
    from memorist.evaluation.runs.archive_runner import ArchiveRunner
    from memorist.interfaces.cli.evaluate.views import show_archive_report
    from memorist.prompt_tests.cache import cached_replies

    settings, archive = models.settings(), whole.limited(asked.questions)
    runner = ArchiveRunner(
        archive,
        settings,
        ablation=not asked.no_ablation,
        dense=not asked.no_dense,
        judge_model=asked.judge_model,
    )
    with _new_file(details) as file, cached_replies(models.cache_folder()) as cache:
        with progress(f"Running {archive.name}") as update:
            run = runner.run(update)
        if file:
            file.writelines(f"{outcome.model_dump_json()}\n" for outcome in run.outcomes)
    report = summarise_archive(archive, run, settings, cache.hits if cache else 0)
    if as_json:
        print_json(report)
    else:
        show_archive_report(report)


@contextmanager
def _new_file(path: Path | None) -> Iterator[TextIO | None]:
    """Opened before the run, so that a bad path costs none. A run that stops leaves no file."""
    if path is None:
        yield None
        return
    try:
        file = path.expanduser().open("x", encoding="utf-8")
    except OSError as error:
        raise InvalidInputError(
            f"Cannot write {path}: {error.strerror}. Give a new file's name."
        ) from error
    try:
        with file:
            yield file
    except BaseException:
        path.expanduser().unlink()
        raise
