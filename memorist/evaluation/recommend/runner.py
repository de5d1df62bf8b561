"""Ranking each user's candidates with Memorist and the baselines, as of just before the target."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from time import perf_counter
from typing import Any

from memorist.domain.checks import digest
from memorist.domain.results import Recommendation, Usage
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.ratings import Case, Event, EventLog, moment
from memorist.evaluation.recommend.baselines import Draw, Past, Timeline
from memorist.evaluation.recommend.results import (
    MODEL,
    MODEL_OR_KEPT,
    NO_MODEL,
    RankingFailure,
    SavedResults,
    Trial,
    UserResult,
)
from memorist.evaluation.recommend.store import Loading, fingerprint, loaded_store, open_store
from memorist.evaluation.runs.scratch import model_names, without_models
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory
from memorist.prompt_tests.progress import Progress, counting


@dataclass(frozen=True)
class RecommendRunner:
    """Cases go latest first, so what one adds to the store or drops is in the next one's future."""

    log: EventLog
    settings: Settings
    draws: Sequence[Draw]
    users: int | None = None
    seed: int = 0

    def run(
        self,
        store: Path | None = None,
        results: Path | None = None,
        progress: Progress | None = None,
    ) -> tuple[list[UserResult], Loading]:
        saved, cases = SavedResults(results, self._definition()), self._cases()
        left = [case for case in cases if case.target.user not in saved.by_user]
        timeline = Timeline(self.log, SharedVectors(self.settings.embedder, self.settings))
        with ExitStack() as stack:
            folder, loading = stack.enter_context(loaded_store(self.log, self.settings, store))
            plain = stack.enter_context(open_store(folder, without_models(self.settings)))
            modelled = None
            if model_names(self.settings):
                modelled = stack.enter_context(open_store(folder, self.settings))
            advance = counting(progress, len(left))
            for case in left:
                saved.add(self._measure(case, timeline.before(case), plain, modelled))
                advance()
        return [saved.by_user[case.target.user] for case in cases], loading

    def _cases(self) -> list[Case]:
        """A random sample, of which a smaller one with the same seed is a part."""
        users = [case.target.user for case in self.log.cases]
        chosen = set(sorted(users, key=lambda user: digest(str(self.seed), user))[: self.users])
        return [case for case in self.log.cases if case.target.user in chosen]

    def _definition(self) -> dict[str, Any]:
        settings = self.settings
        targets = repr([(case.target, case.private) for case in self.log.cases])
        return {
            "data or embedder": digest(fingerprint(self.log, settings), targets),
            "candidates or negatives": self.draws,
            "seed": self.seed,
            "models": model_names(settings),
            "history": settings.distilled_interactions,
            "ablations": sorted(settings.ablations),
            "policy": settings.policy,
        }

    def _measure(
        self, case: Case, past: Past, plain: Memory, modelled: Memory | None
    ) -> UserResult:
        user = case.target.user
        if modelled:
            # Distillation reads a user's latest interactions, which must not hold the target.
            modelled.forget_user(user)
            self._observe(modelled, case.history)
        else:
            self._observe(plain, case.private)
        lists = {draw: past.candidates(draw, self.seed) for draw in self.draws}
        result = UserResult(
            user=user,
            target=case.target.item,
            trials=[_trial(plain, case, past, draw, ids) for draw, ids in lists.items() if ids],
        )
        if modelled:
            for trial in result.trials:
                result.usage += _ask_model(modelled, case, trial)
            result.notes = len(modelled.notes(user_id=user))
        return result

    def _observe(self, memory: Memory, events: Sequence[Event]) -> None:
        batch = self.settings.max_batch
        for start in range(0, len(events), batch):
            memory.observe([event.interaction() for event in events[start : start + batch]])


def _trial(memory: Memory, case: Case, past: Past, draw: Draw, candidates: list[str]) -> Trial:
    started = perf_counter()
    ranked = memory.recommend(candidates, user_id=case.target.user, as_of=_just_before(case))
    seconds = perf_counter() - started
    rankings = past.rankings(candidates) | {NO_MODEL: [one.item_id for one in ranked]}
    ranks = {system: ids.index(case.target.item) + 1 for system, ids in rankings.items()}
    return Trial(
        draw=draw,
        candidates=candidates,
        ranks=ranks,
        target_stands_out=past.target_stands_out(draw),
        seconds=seconds,
        reason=ranked[0].reason,
    )


def _ask_model(memory: Memory, case: Case, trial: Trial) -> Usage:
    """Adds the model's places to `trial`."""
    given = {"user_id": case.target.user, "as_of": _just_before(case)}
    state = memory.graphs.recommend.invoke(given | {"candidates": trial.candidates})
    ranked = list(map(Recommendation.model_validate, state["recommendations"]))
    if state["fault"]:
        trial.fault = RankingFailure.model_validate(state["fault"])
    elif not any(one.generated for one in ranked):
        trial.fault = RankingFailure(
            kind="not asked", reason="The recommender scored no candidate."
        )
    place = [one.item_id for one in ranked].index(case.target.item) + 1
    trial.ranks |= {MODEL: None if trial.fault else place, MODEL_OR_KEPT: place}
    trial.reason = ranked[0].reason
    return Usage.model_validate(state["usage"])


def _just_before(case: Case) -> str:
    return (moment(case.target.at) - timedelta(milliseconds=1)).isoformat()
