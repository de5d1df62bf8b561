"""The options and steps that the `eval` commands with a judge share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO, TypeVar

import typer

from memorist.domain.errors import InvalidInputError, ModelError
from memorist.interfaces.cli.options import Models
from memorist.interfaces.cli.output import print_json, progress

if TYPE_CHECKING:
    from memorist.agents.client.chat import Chat
    from memorist.evaluation.answers.accuracy import Accuracy
    from memorist.evaluation.runs.archive_runner import ArchiveRun
    from memorist.evaluation.runs.outcomes import Ranked, Run
    from memorist.prompt_tests.progress import Progress

SomeRun = TypeVar("SomeRun", "Run", "ArchiveRun")

MOST_WORKERS = 32


def _option(text: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="The judge", **details)


@dataclass(frozen=True)
class Judging:
    judge_model: Annotated[
        str | None, _option("Judge with this model, not --model.", metavar="NAME")
    ] = None
    judge_base_url: Annotated[
        str | None, _option("The judge's endpoint, if not --base-url.", metavar="URL")
    ] = None
    no_judge: Annotated[bool, _option("Ask no judge.", "--no-judge")] = False
    judge_only: Annotated[
        Path | None, _option("Only judge a file that --details wrote.", metavar="DETAILS")
    ] = None
    workers: Annotated[
        int,
        typer.Option(help="Have N model calls open at once.", min=1, max=MOST_WORKERS, metavar="N"),
    ] = 16

    def __post_init__(self) -> None:
        if self.no_judge and self.is_asked_for:
            raise InvalidInputError("--no-judge cannot go with a --judge option. Leave one out.")

    @property
    def is_asked_for(self) -> bool:
        return bool(self.judge_only or self.judge_model or self.judge_base_url)

    def models(self, given: Models) -> Models:
        model, base_url = self.judge_model or given.model, self.judge_base_url or given.base_url
        return replace(given, model=model, base_url=base_url)

    def open_judge(self, given: Models) -> "Chat | None":
        from memorist.agents.client.chat import Chat

        if self.no_judge:
            return None
        settings = self.models(given).settings()
        model = settings.model or settings.agent_models.get("responder")
        if model is None:
            raise InvalidInputError(
                "No model is named. Give --model or MEMORIST_MODEL, or --judge-model for the judge."
            )
        judge = Chat(model, settings)
        judge.load()
        return judge

    def open_answers_judge(self, given: Models) -> "Chat | None":
        """Return None for a run with no model, which has no answers."""
        from memorist.evaluation.runs.scratch import model_names

        if "responder" in model_names(given.settings()):
            return self.open_judge(given)
        if self.is_asked_for:
            raise InvalidInputError("There are no answers to judge without a model. Pass --model.")
        return None


def run_and_judge(
    work: Callable[["Progress"], SomeRun],
    name: str,
    models: Models,
    judging: Judging,
    details: Path | None,
) -> tuple[SomeRun, "Accuracy | None", int]:
    """Return the run, its accuracy, and how many model replies came from the cache."""
    from memorist.prompt_tests.cache import cached_replies

    judge = judging.open_answers_judge(models)
    with cached_replies(models.cache_folder()) as cache:
        # The answers are written before the judge is asked, so that its failure does not lose them.
        with new_file(details) as file, progress(f"Running {name}") as update:
            run = work(update)
            if file:
                file.write(_dump(run.outcomes))
        accuracy = _accuracy(run.outcomes, judge, judging.workers, details)
    return run, accuracy, cache.hits if cache else 0


def _dump(outcomes: Sequence["Ranked"]) -> str:
    return "".join(f"{outcome.model_dump_json()}\n" for outcome in outcomes)


def _accuracy(
    outcomes: Sequence["Ranked"], judge: "Chat | None", workers: int, details: Path | None
) -> "Accuracy | None":
    """Have the judge, if any, mark the answers, and add its verdicts to the details."""
    from memorist.domain.results import Usage
    from memorist.evaluation.answers.accuracy import summarise_accuracy
    from memorist.evaluation.answers.judge import judge_answers

    if judge is None:
        return summarise_accuracy(outcomes, None, Usage())
    try:
        with progress("Judging"):
            usage = judge_answers(outcomes, judge, workers)
    except ModelError as error:
        kept = f" The answers are kept: score them with --judge-only {details}" if details else ""
        raise ModelError(f"The judge failed. {error}{kept}") from error
    if details:
        details.expanduser().write_text(_dump(outcomes), encoding="utf-8")
    return summarise_accuracy(outcomes, judge.name, usage)


def judge_details(
    shape: type["Ranked"], judging: Judging, models: Models, details: Path | None, *, as_json: bool
) -> None:
    """Run `--judge-only`: judge the answers of an earlier run, and report their accuracy."""
    from memorist.interfaces.cli.evaluate.views import show_accuracy
    from memorist.prompt_tests.cache import cached_replies
    from memorist.prompt_tests.reading import read_entries

    if judging.judge_only is None:
        raise InvalidInputError("Name the data set, or give --judge-only DETAILS.")
    expected = "a file that this command wrote with --model and --details"
    outcomes = read_entries(judging.judge_only, shape, expected)
    judge = judging.open_judge(models)
    with new_file(details) as file:
        if file:
            file.write(_dump(outcomes))
    with cached_replies(judging.models(models).cache_folder()):
        accuracy = _accuracy(outcomes, judge, judging.workers, details)
    if accuracy is None:
        raise InvalidInputError(f"{judging.judge_only} holds no answers to judge. Give {expected}.")
    if as_json:
        print_json(accuracy)
    else:
        show_accuracy(accuracy)


@contextmanager
def new_file(path: Path | None) -> Iterator[TextIO | None]:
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
