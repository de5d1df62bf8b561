"""What feedback gains: simulated from gold evidence on half the questions, tested on the rest."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from statistics import fmean
from typing import Literal, NamedTuple

from pydantic import BaseModel

from memorist.domain.errors import InvalidInputError
from memorist.domain.policy import Policy
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.common import BenchmarkQuestion, Conversation, Dataset
from memorist.evaluation.plots import line_chart
from memorist.evaluation.runs import scratch
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory
from memorist.prompt_tests.progress import Advance, Progress, counting
from memorist.workflows.tune.metrics import Interval, paired_bootstrap, recall_at

Quality = Literal["right", "flipped", "random"]

_SHOWN = 5
_FLIPPED = 0.15
_BASES = {"dense-only": Policy.only(meaning=1), "default": Policy()}
_QUALITIES: dict[str, tuple[Quality, ...]] = {
    "dense-only": ("right", "flipped", "random"),
    "default": ("right", "random"),
}
# The shares of the feedback after which the other half is asked.
_STOPS: dict[Quality, tuple[float, ...]] = {"right": (0.25, 1), "flipped": (1,), "random": (1,)}


class Result(BaseModel):
    """Recall@5. `curve` pairs a conversation's mean count of feedback with it."""

    base: str
    feedback: Quality
    untrained: float
    trained: float
    gain: Interval
    held_out_gain: float | None
    curve: list[tuple[float, float]]


class RerankerReport(BaseModel):
    dataset: str
    questions: int
    seeds: int
    remarks: list[str]
    results: list[Result]

    def chart(self) -> str:
        return line_chart(
            {f"{one.base}, {one.feedback} feedback": one.curve for one in self.results},
            title=f"{self.dataset}: feedback simulated from gold evidence",
            x_label="Questions with feedback, for each conversation",
            y_label="Recall@5 on other questions",
        )


class _Asked(NamedTuple):
    """One test question under one seed: its recall untrained, then at each stop."""

    question: tuple[str, int]
    held_out: bool
    taught: int
    recalls: list[float]


def measure_reranker(
    dataset: Dataset, settings: Settings, seeds: int, progress: Progress | None = None
) -> RerankerReport:
    conversations = [one for one in dataset.conversations if len(_usable(one)) > 1]
    if not conversations:
        raise InvalidInputError(
            f"No conversation in this part of {dataset.name} has two questions with evidence. "
            "Check that the file labels its evidence."
        )
    advance = counting(progress, len(conversations) * seeds * sum(map(len, _QUALITIES.values())))
    asked: dict[tuple[str, Quality], list[_Asked]] = defaultdict(list)
    for conversation in conversations:
        vectors = SharedVectors(settings.embedder, settings)
        for base, policy in _BASES.items():
            chosen = settings.model_copy(update={"policy": policy.model_dump()})
            with scratch.scratch_memory(scratch.without_models(chosen), vectors) as memory:
                trials = _trials(memory, conversation, _QUALITIES[base], seeds, advance)
            for quality, outcomes in trials.items():
                asked[base, quality] += outcomes
    return RerankerReport(
        dataset=dataset.name,
        questions=sum(len(_usable(one)) for one in conversations),
        seeds=seeds,
        remarks=["Feedback is simulated from gold evidence.", *dataset.remarks],
        results=[_result(base, quality, outcomes) for (base, quality), outcomes in asked.items()],
    )


def simulated(
    shown: Sequence[str], evidence: Sequence[str], quality: Quality, random: Random
) -> dict[str, bool]:
    """Whether each id is called useful. Random feedback tosses a coin for each hit shown."""
    if quality == "random":
        return {id: random.random() < 0.5 for id in shown}
    wrong = _FLIPPED if quality == "flipped" else 0
    judged = dict.fromkeys([*shown, *evidence])
    return {id: (id in evidence) != (random.random() < wrong) for id in judged}


def _trials(
    memory: Memory,
    conversation: Conversation,
    qualities: Sequence[Quality],
    seeds: int,
    advance: Advance,
) -> dict[Quality, list[_Asked]]:
    for session in conversation.sessions:
        scratch.remember_session(memory, session)
    questions = _usable(conversation)
    untrained, half = [_recall(memory, question) for question in questions], len(questions) // 2
    asked: dict[Quality, list[_Asked]] = defaultdict(list)
    for quality in qualities:
        for seed in range(seeds):
            random = Random(f"{conversation.id} {seed}")
            order = random.sample(range(len(questions)), len(questions))
            recalls, given = {number: [untrained[number]] for number in order[half:]}, 0
            for stop in (round(share * half) for share in _STOPS[quality]):
                for number in order[given:stop]:
                    _give_feedback(memory, questions[number], quality, random)
                for number, so_far in recalls.items():
                    so_far.append(_recall(memory, questions[number]))
                given = stop
            asked[quality] += [
                _Asked((conversation.id, number), conversation.held_out, half, found)
                for number, found in recalls.items()
            ]
            memory.reset_reranker(user_id=scratch.USER)
            advance()
    return asked


def _give_feedback(
    memory: Memory, question: BenchmarkQuestion, quality: Quality, random: Random
) -> None:
    shown = scratch.recall_sources(memory, question, _SHOWN)
    if verdicts := simulated(shown, question.evidence, quality, random):
        memory.feedback(
            question.text,
            useful=[id for id, helped in verdicts.items() if helped],
            useless=[id for id, helped in verdicts.items() if not helped],
            user_id=scratch.USER,
        )


def _result(base: str, quality: Quality, asked: Sequence[_Asked]) -> Result:
    means = [fmean(column) for column in zip(*(one.recalls for one in asked), strict=True)]
    taught = fmean({one.question[0]: one.taught for one in asked}.values())
    held_out = [one.recalls[-1] - one.recalls[0] for one in asked if one.held_out]
    # A question that several seeds test is resampled as one.
    gains: dict[tuple[str, int], float] = defaultdict(float)
    for one in asked:
        gains[one.question] += one.recalls[-1] - one.recalls[0]
    scaled = [gain * len(gains) / len(asked) for gain in gains.values()]
    return Result(
        base=base,
        feedback=quality,
        untrained=means[0],
        trained=means[-1],
        gain=paired_bootstrap(scaled, [0] * len(scaled)),
        held_out_gain=fmean(held_out) if held_out else None,
        curve=[(s * taught, mean) for s, mean in zip((0, *_STOPS[quality]), means, strict=True)],
    )


def _usable(conversation: Conversation) -> list[BenchmarkQuestion]:
    """A question that the data repeats is kept once, or it could fall in both halves."""
    counted = (question for question in conversation.questions if question.counts_for_recall)
    return list({question.text.strip().casefold(): question for question in counted}.values())


def _recall(memory: Memory, question: BenchmarkQuestion) -> float:
    return recall_at(_SHOWN, scratch.recall_sources(memory, question, _SHOWN), question.evidence)
