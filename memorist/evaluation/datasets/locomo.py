"""Reading LoCoMo (Maharana et al., 2024): long conversations between two people."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from memorist.evaluation.datasets.common import (
    BenchmarkQuestion,
    Conversation,
    Dataset,
    Fact,
    Session,
    Turn,
)
from memorist.prompt_tests.reading import FileEntry, Filled, read_entries, read_moment

_EXPECTED = "LoCoMo's locomo10.json: a JSON list whose entries have 'conversation' and 'qa'"
_CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop", 5: "adversarial"}
_MULTI_HOP, _OPEN_DOMAIN, _ADVERSARIAL = 1, 3, 5
_SESSION_KEY = re.compile(r"session_\d+")
# Some citations hold several ids, a stray colon or a leading zero.
_TURN_ID = re.compile(r"D:?0*(\d+):0*(\d+)")

_Citations = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
_Moment = Annotated[datetime, BeforeValidator(lambda v: read_moment(v, "%I:%M %p on %d %B, %Y"))]


class _Turn(FileEntry):
    speaker: Filled
    dia_id: Filled
    text: str
    blip_caption: str | None = None


class _Session(FileEntry):
    date_time: _Moment
    turns: list[_Turn]


class _Question(FileEntry):
    question: Filled
    category: int = Field(ge=min(_CATEGORIES), le=max(_CATEGORIES))
    evidence: _Citations
    answer: str | None = None

    @model_validator(mode="after")
    def _answered(self) -> Self:
        if self.answer is None and self.category != _ADVERSARIAL:
            raise ValueError("a question outside category 5 needs an 'answer'")
        return self


class _Sample(FileEntry):
    sample_id: str | None = None
    conversation: dict[str, _Session]
    qa: list[_Question]
    observation: dict[str, dict[str, list[tuple[Filled, _Citations]]]] | None = None

    @field_validator("conversation", mode="before")
    @classmethod
    def _with_their_times(cls, flat: Any) -> Any:
        if not isinstance(flat, dict):
            return flat
        keys = sorted(filter(_SESSION_KEY.fullmatch, flat), key=lambda key: (len(key), key))
        if undated := [key for key in keys if f"{key}_date_time" not in flat]:
            raise ValueError(f"{undated[0]}_date_time is missing")
        return {key: {"turns": flat[key], "date_time": flat[f"{key}_date_time"]} for key in keys}

    @model_validator(mode="after")
    def _distinct_turns(self) -> Self:
        ids = Counter(turn.dia_id for one in self.conversation.values() for turn in one.turns)
        if not ids:
            raise ValueError("'conversation' has no turns under keys such as 'session_1'")
        if repeated := [turn_id for turn_id, count in ids.items() if count > 1]:
            raise ValueError(f"two turns have the dia_id {repeated[0]!r}")
        return self


def read_locomo(path: Path) -> Dataset:
    """The second half of the file is held out: settings are chosen on the first."""
    samples = read_entries(path, _Sample, _EXPECTED)
    conversations = (
        _conversation(sample, number, held_out=number > (len(samples) + 1) // 2)
        for number, sample in enumerate(samples, 1)
    )
    return Dataset("LoCoMo", tuple(conversations))


def _conversation(sample: _Sample, number: int, *, held_out: bool) -> Conversation:
    known = {turn.dia_id for session in sample.conversation.values() for turn in session.turns}
    sessions = []
    for key, session in sample.conversation.items():
        by_speaker = (sample.observation or {}).get(f"{key}_observation", {})
        observed = (pair for pairs in by_speaker.values() for pair in pairs)
        facts = tuple(Fact(text, _resolved(cited, known)) for text, cited in observed)
        if session.turns:
            sessions.append(
                Session(key, session.date_time, tuple(map(_turn, session.turns)), facts)
            )
    questions = tuple(_question(asked, known) for asked in sample.qa)
    return Conversation(sample.sample_id or str(number), tuple(sessions), questions, held_out)


def _turn(turn: _Turn) -> Turn:
    photo = f" [photo: {turn.blip_caption}]" if turn.blip_caption else ""
    return Turn(turn.dia_id, turn.text + photo, speaker=turn.speaker)


def _question(asked: _Question, known: Collection[str]) -> BenchmarkQuestion:
    answer = None if asked.category == _ADVERSARIAL else asked.answer
    if answer and asked.category == _OPEN_DOMAIN:
        # What follows the semicolon is the labeller's reasoning.
        answer = answer.partition(";")[0].strip()
    return BenchmarkQuestion(
        text=asked.question,
        category=_CATEGORIES[asked.category],
        evidence=_resolved(asked.evidence, known),
        answer=answer,
        answer_is_list=asked.category == _MULTI_HOP,
        # Published accuracies leave these out.
        is_judged=asked.category != _ADVERSARIAL,
    )


def _resolved(citations: Iterable[str], known: Collection[str]) -> tuple[str, ...]:
    named = (
        turn_id
        for cited in citations
        for turn_id in (cited.strip(), *(f"D{s}:{t}" for s, t in _TURN_ID.findall(cited)))
    )
    return tuple(dict.fromkeys(turn_id for turn_id in named if turn_id in known))
