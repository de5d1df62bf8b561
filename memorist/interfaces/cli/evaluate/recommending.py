"""`memorist eval recommend`: its options, and its report as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.cli.output import counted, print_json, progress, say

if TYPE_CHECKING:
    from memorist.domain.settings import Settings
    from memorist.evaluation.recommend.report import DrawReport, RecommendReport


class RatedData(StrEnum):
    MOVIELENS = "movielens"
    AMAZON = "amazon"


class NegativesChoice(StrEnum):
    UNIFORM = "uniform"
    POPULARITY = "popularity"


class AblationChoice(StrEnum):
    ATOMIC_FIELDS = "atomic_fields"
    LINKS = "links"
    EVOLUTION = "evolution"
    LINK_RETRIEVAL = "link_retrieval"


def _option(text: str, **details: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="Protocol", **details)


@dataclass(frozen=True)
class Protocol:
    candidates: Annotated[
        list[int] | None,
        _option("Repeatable. By default 10 and 20; with a model, 10.", min=2, metavar="N"),
    ] = None
    negatives: Annotated[
        list[NegativesChoice] | None,
        _option("Repeatable. By default both; with a model, uniform."),
    ] = None
    users: Annotated[int | None, _option("Only N users, at random.", min=1, metavar="N")] = None
    history: Annotated[
        int | None, _option("The model distils a user's latest N interactions.", min=0, metavar="N")
    ] = None
    without: Annotated[
        list[AblationChoice] | None, _option("Switch off a part of the model's path. Repeatable.")
    ] = None
    seed: Annotated[int, _option("For the users and the negatives.", min=0, metavar="N")] = 0
    store: Annotated[
        Path | None, _option("Keep the loaded store here, or start from it.", metavar="FOLDER")
    ] = None
    results: Annotated[
        Path | None, _option("Save each user's result here, and resume from it.", metavar="FILE")
    ] = None

    def applied_to(self, settings: "Settings") -> "Settings":
        changes: dict[str, Any] = {}
        if self.history is not None:
            changes["distilled_interactions"] = self.history
        if self.without:
            changes["ablations"] = settings.ablations | {one.value for one in self.without}
        return settings.model_copy(update=changes)


def measure(
    dataset: RatedData,
    folder: Path,
    protocol: Protocol,
    settings: "Settings",
    replies: Path | None,
    *,
    as_json: bool,
) -> None:
    from memorist.evaluation.datasets.ratings import read_amazon, read_movielens
    from memorist.evaluation.recommend.baselines import Draw
    from memorist.evaluation.recommend.report import summarise_recommendations
    from memorist.evaluation.recommend.runner import RecommendRunner
    from memorist.evaluation.runs.scratch import model_names
    from memorist.prompt_tests.cache import cached_replies

    has_model = bool(model_names(settings))
    if not has_model and (protocol.without or protocol.history is not None):
        raise InvalidInputError(
            "--without and --history change only what a model does. Add --model, or leave them out."
        )
    sizes = protocol.candidates or ([10] if has_model else [10, 20])
    kinds = protocol.negatives or ([NegativesChoice.UNIFORM] if has_model else NegativesChoice)
    settings.enforce("max_k", max(sizes), "--candidates")
    draws = list(dict.fromkeys(Draw(size, kind.value) for size in sizes for kind in kinds))
    log = (read_movielens if dataset is RatedData.MOVIELENS else read_amazon)(folder)
    runner = RecommendRunner(
        log, protocol.applied_to(settings), draws, protocol.users, protocol.seed
    )
    store, saved = (path and path.expanduser() for path in (protocol.store, protocol.results))
    with cached_replies(replies) as cache, progress(f"Running {log.name}") as update:
        results, loading = runner.run(store, saved, update)
    report = summarise_recommendations(runner, results, loading, cache.hits if cache else 0)
    if as_json:
        print_json(report)
    else:
        _show(report)


def _show(report: "RecommendReport") -> None:
    from memorist.interfaces.cli.evaluate.views import AGENT_HEADERS, agent_cells

    users, load = counted(report.users, "user"), report.loading
    say(f"{report.dataset}: {users}, seed {report.seed}, embedded with {report.embedder}", "bold")
    for remark in report.remarks:
        say(remark)
    if report.ablations:
        say(f"Without: {', '.join(report.ablations)}.")
    say(
        f"Loading{', when the kept store was built' if load.reused else ''}: "
        f"{counted(load.items, 'item')} in {load.item_seconds:.1f} s, "
        f"{counted(load.interactions, 'interaction')} in {load.interaction_seconds:.1f} s."
    )
    for draw in report.draws:
        _show_draw(draw)
    if report.agents:
        models = ", ".join(dict.fromkeys(row.model for row in report.agents.values()))
        say(f"\nModel use ({models}), which left {counted(report.notes, 'note')}", "bold")
        _markdown(AGENT_HEADERS, agent_cells(report.agents))
    if report.cached_replies:
        say(f"Replies read from the cache, and counted above: {report.cached_replies:,}.")


def _show_draw(draw: "DrawReport") -> None:
    from memorist.evaluation.recommend.report import MAIN_MEASURE, MEASURES

    users = counted(draw.users, "user")
    say(f"\n{draw.candidates} candidates, {draw.negatives} negatives ({users})", "bold")
    _markdown(
        ["", *MEASURES, "95% interval"],
        (
            [system, *row.scores.values(), f"{row.low:.3f} to {row.high:.3f}"]
            for system, row in draw.systems.items()
        ),
    )
    for gain in draw.gains:
        among = f", on the {gain.users:,} targets that could have been drawn as negatives"
        say(
            f"- {MAIN_MEASURE}, {gain.system} over {gain.over}{among * gain.plain_targets}: "
            f"{gain.mean:+.3f} (95% interval {gain.low:+.3f} to {gain.high:+.3f})"
        )
    if draw.failure_rate is not None:
        kinds = ", ".join(f"{kind}: {count}" for kind, count in draw.failures.items())
        say(f"- Failure rate of the model: {draw.failure_rate:.3f}{kinds and f' ({kinds})'}")
    else:
        say(
            f"- A call with no model: {draw.median_ms:.1f} ms at the median, "
            f"{draw.p95_ms:.1f} ms at the 95th percentile"
        )


def _markdown(headers: Sequence[str], rows: Iterable[Sequence[str | int | float | None]]) -> None:
    from memorist.interfaces.cli.evaluate.views import written

    say()
    for row in (headers, ["---"] * len(headers), *rows):
        say(f"| {' | '.join(map(written, row))} |")
    say()
