"""The two files: labelled histories, and the details that a run writes and a judge reads."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Usage
from memorist.domain.times import read_time
from memorist.prompt_tests.reading import FileEntry, Filled, read_entries


class Message(FileEntry):
    model_config = ConfigDict(extra="forbid")

    role: Literal["user", "assistant"]
    content: Filled


class Session(FileEntry):
    at: Annotated[datetime, BeforeValidator(lambda value: read_time(value, UTC, "at"))]
    messages: list[Message] = Field(min_length=1)

    def timed_messages(self) -> list[tuple[datetime, Message]]:
        """Each message with its time, a minute after the one before."""
        return [(self.at + timedelta(minutes=n), one) for n, one in enumerate(self.messages)]


class History(FileEntry):
    """One user's sessions, and labels that say what the notes should hold after the last."""

    user: Filled
    sessions: list[Session] = Field(min_length=1)
    # No defaults, since a misspelt key would then pass for a history with nothing to get wrong.
    current: list[Filled]
    superseded: list[Filled]
    must_not_store: list[Filled]


class DatedNote(BaseModel):
    """A note as the judge sees it."""

    kind: str
    text: str
    stated_on: date
    period: str | None = None


class Replacement(BaseModel):
    old: DatedNote
    new: DatedNote


class LabelVerdict(BaseModel):
    """`notes` are those that state the label, by their number from 1."""

    label: str
    notes: list[int]
    reason: str


class Finding(BaseModel):
    """A false note or a wrong replacement, by its number from 1."""

    number: int
    text: str
    reason: str


class Judgement(BaseModel):
    judge: str
    current: list[LabelVerdict]
    superseded: list[LabelVerdict]
    must_not_store: list[LabelVerdict]
    false_notes: list[Finding]
    wrong_replacements: list[Finding]
    usage: Usage


class HistoryRun(FileEntry):
    """What a model made of one history: a line of the details file."""

    history: History
    models: dict[str, str]
    """The model of each agent that was called."""
    notes: list[DatedNote]
    """The current facts and topics, less those that rest on filler alone."""
    replacements: list[Replacement]
    filler: int
    filler_replaced: list[Replacement]
    """Replacements of filler, which are wrong without a judge."""
    filler_merged: list[str]
    """Filler that one of `notes` rests on, which the judge must know to be true."""
    refused_notes: list[str]
    refused_changes: list[str]
    """Why each replacement or revision that a model proposed was not made."""
    usage: Usage
    judgement: Judgement | None = None


def read_histories(paths: Sequence[Path]) -> list[History]:
    expected = (
        "a JSON list of histories, each with 'user', 'sessions' (each with 'at' and 'messages'), "
        "and the lists 'current', 'superseded' and 'must_not_store'"
    )
    histories = [one for path in paths for one in read_entries(path, History, expected)]
    _require_distinct_users(histories)
    return histories


def read_runs(path: Path) -> list[HistoryRun]:
    runs = read_entries(path, HistoryRun, "a file that `eval histories --details` wrote")
    _require_distinct_users(run.history for run in runs)
    return runs


def dump_runs(runs: Iterable[HistoryRun]) -> str:
    return "".join(f"{run.model_dump_json()}\n" for run in runs)


def _require_distinct_users(histories: Iterable[History]) -> None:
    [(user, count)] = Counter(history.user for history in histories).most_common(1)
    if count > 1:
        raise InvalidInputError(
            f"{count} histories have the user {user!r}. Give each a user of its own, and name "
            "each file once."
        )
