"""The one shape that every data set's reader gives, and cutting it down for a short run."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from memorist.domain.errors import InvalidInputError

Item = TypeVar("Item")


@dataclass(frozen=True)
class Turn:
    """One message. With no `at`, it has its session's time."""

    id: str
    text: str
    role: str = "user"
    speaker: str | None = None
    at: datetime | None = None


@dataclass(frozen=True)
class Fact:
    """A fact published with the data, and the turns that it cites."""

    text: str
    turn_ids: tuple[str, ...]


@dataclass(frozen=True)
class Session:
    id: str
    at: datetime
    turns: tuple[Turn, ...]
    facts: tuple[Fact, ...] = ()


@dataclass(frozen=True)
class BenchmarkQuestion:
    """`answer` is None where the right reply is to abstain, and for an everyday request.

    One that is not `is_judged` has no part in the accuracy.
    """

    text: str
    category: str
    evidence: tuple[str, ...]
    answer: str | None
    answer_is_list: bool = False
    asked_at: datetime | None = None
    is_request: bool = False
    is_judged: bool = True

    @property
    def counts_for_recall(self) -> bool:
        return (self.is_request or self.answer is not None) and bool(self.evidence)


@dataclass(frozen=True)
class Conversation:
    """One user's history, oldest session first. No setting was chosen on a `held_out` one."""

    id: str
    sessions: tuple[Session, ...]
    questions: tuple[BenchmarkQuestion, ...]
    held_out: bool = False

    @property
    def turns(self) -> list[Turn]:
        return [turn for session in self.sessions for turn in session.turns]

    @property
    def facts(self) -> list[Fact]:
        return [fact for session in self.sessions for fact in session.facts]

    @property
    def ended_at(self) -> datetime:
        return max(session.at for session in self.sessions)


@dataclass(frozen=True)
class Dataset:
    """`remarks` tell a report's reader what was left out."""

    name: str
    conversations: tuple[Conversation, ...]
    remarks: tuple[str, ...] = ()

    def limited(
        self,
        *,
        conversations: int | None = None,
        sessions: int | None = None,
        questions: int | None = None,
    ) -> "Dataset":
        """The first conversations, their first sessions, and an even sample of each's questions."""
        limits = {"conversations": conversations, "sessions": sessions, "questions": questions}
        named = [f"{name} to {most}" for name, most in limits.items() if most is not None]
        if not named:
            return self
        kept = (_shortened(one, sessions, questions) for one in self.conversations[:conversations])
        remark = f"A partial run, which limits {', '.join(named)}."
        return replace(self, conversations=tuple(kept), remarks=(*self.remarks, remark))

    def half(self, *, held_out: bool) -> "Dataset":
        """Return only the held-out conversations, or only the others."""
        kept = tuple(one for one in self.conversations if one.held_out == held_out)
        remark = f"Only the conversations that are {'' if held_out else 'not '}held out."
        return replace(self, conversations=kept, remarks=(*self.remarks, remark))

    def sampled(self, count: int | None, seed: int) -> "Dataset":
        """Keep a seeded sample of the questions that a judge marks, and their conversations."""
        if count is None:
            return self
        pool = [
            (number, asked)
            for number, one in enumerate(self.conversations)
            for asked in one.questions
            if asked.is_judged
        ]
        drawn, remark = seeded_sample(pool, count, seed)
        kept = (
            replace(one, questions=tuple(asked for owner, asked in drawn if owner == number))
            for number, one in enumerate(self.conversations)
        )
        conversations = tuple(one for one in kept if one.questions)
        return replace(self, conversations=conversations, remarks=(*self.remarks, remark))

    def require_facts(self) -> None:
        if not any(conversation.facts for conversation in self.conversations):
            raise InvalidInputError(
                f"This {self.name} file holds no observations. Use the published file, in which "
                "each conversation has an 'observation' field."
            )


def _shortened(whole: Conversation, sessions: int | None, questions: int | None) -> Conversation:
    short = replace(whole, sessions=whole.sessions[:sessions])
    asked = whole.questions
    if len(short.sessions) < len(whole.sessions):
        present = {turn.id for turn in short.turns}
        asked = tuple(q for q in asked if q.evidence and present.issuperset(q.evidence))
    if questions is not None and questions < len(asked):
        asked = evenly_spread(asked, questions)
    return replace(short, questions=asked)


def evenly_spread(
    questions: tuple[BenchmarkQuestion, ...], count: int
) -> tuple[BenchmarkQuestion, ...]:
    """Files group their questions by category, so the first few would all be alike."""
    return tuple(questions[step * len(questions) // count] for step in range(count))


def seeded_sample(questions: Sequence[Item], count: int, seed: int) -> tuple[list[Item], str]:
    """Return a sample in its first order, and a remark on it. A larger one holds a smaller one."""
    if count > len(questions):
        raise InvalidInputError(
            f"There are only {len(questions):,} questions to draw from. Give a smaller --sample."
        )
    places = list(range(len(questions)))
    random.Random(seed).shuffle(places)
    remark = f"A sample of {count:,} of {len(questions):,} questions, with seed {seed}."
    return [questions[place] for place in sorted(places[:count])], remark
