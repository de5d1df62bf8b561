"""Reading LongMemEval (Wu et al., 2025): one user-and-assistant history for each question."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, model_validator

from memorist.evaluation.datasets.common import (
    BenchmarkQuestion,
    Conversation,
    Dataset,
    Session,
    Turn,
)
from memorist.prompt_tests.reading import FileEntry, Filled, read_entries, read_moment

_EXPECTED = (
    "a LongMemEval file such as longmemeval_s.json: a JSON list whose entries have 'question' "
    "and 'haystack_sessions'"
)
_ABSTAIN_SUFFIX = "_abs"

_Moment = Annotated[datetime, BeforeValidator(lambda v: read_moment(v, "%Y/%m/%d (%a) %H:%M"))]


class _Turn(FileEntry):
    role: Literal["user", "assistant"]
    content: str
    has_answer: bool | None = None


class _Instance(FileEntry):
    question_id: Filled
    question_type: Filled
    question: Filled
    answer: str
    question_date: _Moment
    haystack_dates: list[_Moment]
    haystack_sessions: list[list[_Turn]]

    @model_validator(mode="after")
    def _dated_sessions(self) -> Self:
        if len(self.haystack_dates) != len(self.haystack_sessions):
            raise ValueError("haystack_dates must hold one date for each of haystack_sessions")
        if not any(self.haystack_sessions):
            raise ValueError("haystack_sessions holds no turns")
        return self


def read_longmemeval(path: Path) -> Dataset:
    instances = read_entries(path, _Instance, _EXPECTED)
    return Dataset("LongMemEval", tuple(map(_conversation, instances)))


def _conversation(instance: _Instance) -> Conversation:
    dated = zip(instance.haystack_dates, instance.haystack_sessions, strict=True)
    sessions, evidence = [], []
    # The file's own session ids are not used, as those with evidence start with "answer".
    for number, (at, turns) in enumerate(sorted(dated, key=lambda pair: pair[0]), 1):
        by_id = {f"S{number}:{place}": turn for place, turn in enumerate(turns, 1)}
        evidence += [turn_id for turn_id, turn in by_id.items() if turn.has_answer]
        said = tuple(Turn(turn_id, turn.content, turn.role) for turn_id, turn in by_id.items())
        if said:
            sessions.append(Session(f"S{number}", at, said))
    question = BenchmarkQuestion(
        text=instance.question,
        category=instance.question_type,
        evidence=tuple(evidence),
        answer=None if instance.question_id.endswith(_ABSTAIN_SUFFIX) else instance.answer,
        # The whole history is meant to be known, even a session dated after the question.
        asked_at=max(instance.question_date, sessions[-1].at),
    )
    return Conversation(instance.question_id, tuple(sessions), (question,))
