"""Each user's result, saved as it comes so that a stopped run can go on."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Usage
from memorist.evaluation.recommend.baselines import Draw

NO_MODEL = "Memorist, no model"
MODEL = "Memorist, model (a failure is a miss)"
MODEL_OR_KEPT = "Memorist, model or kept state"


class RankingFailure(BaseModel):
    kind: str
    reason: str


class Trial(BaseModel):
    """One list of candidates. `ranks` is the target's place by system, from 1; None is a miss."""

    draw: Draw
    candidates: list[str]
    ranks: dict[str, int | None]
    target_stands_out: bool
    seconds: float
    fault: RankingFailure | None = None
    reason: str = ""


class UserResult(BaseModel):
    user: str
    target: str
    trials: list[Trial]
    notes: int = 0
    usage: Usage = Usage()

    @property
    def met_an_outage(self) -> bool:
        return any(trial.fault and trial.fault.kind == "outage" for trial in self.trials)


class SavedResults:
    """JSON Lines: what defines the run, then a line for each user. With no path, none is kept."""

    def __init__(self, path: Path | None, run: dict[str, Any]) -> None:
        self._path = path
        self.by_user: dict[str, UserResult] = {}
        if path is None:
            return
        try:
            if path.exists() and (content := path.read_bytes()):
                self._resume(path, content, json.loads(json.dumps(run)))
            else:
                path.write_text(f"{json.dumps(run)}\n", encoding="utf-8")
        except OSError as error:
            raise InvalidInputError(
                f"Cannot use {path}: {error.strerror}. Give --results another file."
            ) from error

    def add(self, result: UserResult) -> None:
        self.by_user[result.user] = result
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"{result.model_dump_json()}\n")

    def _resume(self, path: Path, content: bytes, run: dict[str, Any]) -> None:
        remedy = "Give --results a new file."
        *whole, torn = content.split(b"\n")
        try:
            saved = json.loads(whole[0])
            differing = [name for name in run if saved[name] != run[name]]
            results = [UserResult.model_validate_json(line) for line in whole[1:]]
        except (ValueError, LookupError, TypeError, ValidationError):
            raise InvalidInputError(f"{path} does not hold such results. {remedy}") from None
        if differing:
            raise InvalidInputError(
                f"{path} is of a run that differs in: {', '.join(differing)}. {remedy}"
            )
        # An endpoint that was down says nothing of its model, so those users are asked again.
        self.by_user = {result.user: result for result in results if not result.met_an_outage}
        if torn:
            with path.open("r+b") as file:
                file.truncate(len(content) - len(torn))
