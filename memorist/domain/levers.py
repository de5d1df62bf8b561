"""The numbers and choices of a policy, with their bounds. docs/retrieval.md explains them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from memorist.domain.errors import InvalidInputError, explain

Fusion = Literal["sum", "weighted", "rrf"]
Style = Literal["concise", "detailed"]
Value = int | float | str


@dataclass(frozen=True)
class Clamp:
    low: float
    high: float

    def __call__(self, value: float) -> float:
        return type(value)(min(max(value, self.low), self.high))


def _clamp(low: float, high: float) -> AfterValidator:
    return AfterValidator(Clamp(low, high))


Weight = Annotated[float, _clamp(0, 10)]
Depth = Annotated[int, _clamp(0, 1_000)]
Share = Annotated[float, _clamp(0, 1)]
Version = Annotated[int, _clamp(1, 2**31)]


class Weights(BaseModel):
    """What each signal counts for. A penalty is a negative signal, so no weight is below zero."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    words: Weight = 0.15
    meaning: Weight = 0.6
    phrase: Weight = 0.2
    window: Weight = 0.4
    answers: Weight = 0.3
    session_words: Weight = 0.4
    like_best: Weight = 0.15
    person: Weight = 2.5
    people: Weight = 1.5
    role: Weight = 1.0
    entity: Weight = 1.0
    period: Weight = 5.0
    place: Weight = 4.0
    kind: Weight = 5.0
    event: Weight = 0.8
    when: Weight = 1.0
    opens: Weight = 0.7
    asks: Weight = 0.3
    echo: Weight = 1.0
    long: Weight = 0.7
    recency: Weight = 0.0
    note: Weight = 0.5
    links: Weight = 1.0
    importance: Weight = 0.5
    reinforcement: Weight = 0.5
    breadth: Weight = 1.0
    superseded: Weight = 1.0
    repeats: Weight = 3.0


SIGNALS = tuple(Weights.model_fields)
REMOVED_SIGNALS = ("session_best", "substance")
"""Signals of release 0.1.0 that added nothing. What it stored may still name them."""


def refuse_removed(names: Iterable[str]) -> None:
    """Raise `InvalidInputError` if any of the names is that of a removed signal."""
    for name in names:
        if name in REMOVED_SIGNALS:
            raise InvalidInputError(
                f"The signal {name!r} was removed after release 0.1.0, as it did not improve "
                "recall. Take it out of the policy."
            )


class Levers(Weights):
    """All that tuning, an override or a rule may set."""

    fusion: Fusion = "weighted"
    keyword_depth: Depth = 100
    dense_depth: Depth = 100
    structured_depth: Depth = 100
    note_depth: Depth = 50
    neighbours: Annotated[int, _clamp(0, 5)] = 2
    link_starts: Annotated[int, _clamp(0, 100)] = 15
    link_hops: Annotated[int, _clamp(0, 2)] = 2
    recency_half_life_days: Annotated[float, _clamp(1, 3_650)] = 30.0
    answer_style: Style = "concise"
    answer_depth: Annotated[int, _clamp(1, 100)] = 100
    list_depth: Annotated[int, _clamp(1, 200)] = 40
    reference_searches: Annotated[int, _clamp(0, 5)] = 2
    planner_queries: Annotated[int, _clamp(0, 3)] = 3
    synthesis_notes: Annotated[int, _clamp(0, 100)] = 5
    diversity: Share = 0.0
    context_tokens: Annotated[int, _clamp(0, 20_000)] = 4_000
    search_rounds: Annotated[int, _clamp(0, 6)] = 2
    answer_tokens: Annotated[int, _clamp(0, 100_000)] = 12_000
    entity_swap: Annotated[int, _clamp(0, 20)] = 0
    sub_questions: Annotated[int, _clamp(0, 3)] = 0
    verify_below: Share = 0.0


@dataclass(frozen=True)
class Range:
    """Bounds for a number, or else `choices`."""

    meaning: str
    low: float = 0
    high: float = 0
    choices: tuple[str, ...] = ()
    whole: bool = False
    needs_model: bool = False
    # False if it acts only after `recall`, in `answer` or `context`.
    in_recall: bool = True


_OF_RECALL = {
    "words": "weight of shared keywords",
    "meaning": "weight of similar meaning",
    "phrase": "weight of shared phrases",
    "window": "weight of keywords in the turns nearby",
    "answers": "weight of replying to a matching question",
    "session_words": "weight of keywords in the whole conversation",
    "like_best": "weight of resembling the best matches",
    "person": "weight of being said by or about the speaker named",
    "people": "weight of a record's people being named",
    "role": "weight of being from the side of the chat asked about",
    "entity": "weight of a labelled entity being named",
    "period": "weight of being in the period named",
    "place": "weight of being at the place named",
    "kind": "weight of being the kind of record asked for",
    "event": "weight of sharing an event with a good match",
    "when": "weight of naming a time when one is asked for",
    "opens": "weight of opening a conversation",
    "asks": "penalty for holding a question",
    "echo": "penalty for only repeating the query",
    "long": "penalty for long text",
    "recency": "weight of being recent",
    "note": "weight of a matching note, added to its sources",
    "links": "weight of being linked to a good note",
    "importance": "weight of a note's importance",
    "reinforcement": "weight of a note's being repeated",
    "breadth": "penalty for a topic of many turns",
    "superseded": "penalty for being out of date",
    "repeats": "penalty for a note whose source can be shown",
    "fusion": "how the match signals combine",
    "keyword_depth": "candidates by keywords; 0 is off",
    "dense_depth": "candidates by meaning; 0 is off",
    "structured_depth": "candidates by period, place, kind and person; 0 is off",
    "note_depth": "notes among the candidates; 0 is off",
    "neighbours": "turns pooled on each side of a candidate",
    "link_starts": "notes whose links are followed",
    "link_hops": "links followed in a row",
    "recency_half_life_days": "days in which recency halves",
    "diversity": "how far hits that resemble better ones fall; 0 is off",
}
_OF_ANSWERS = {
    "answer_depth": "the most hits that fill an answer's tokens",
    "list_depth": "hits that a list starts with",
    "reference_searches": "references such as 'my mum' that are looked up",
    "context_tokens": "tokens of memories in one call of the responder; 0 allows 200 a hit",
    "entity_swap": "hits added by searching again without the names; 0 is off",
}
_OF_AGENTS = {
    "answer_style": "how fully the responder answers",
    "planner_queries": "the planner's actions of each sort in a round; 0 is off",
    "search_rounds": "rounds of searching again when something is missing; 0 is off",
    "answer_tokens": "tokens of memories over all rounds, past which no round starts",
    "synthesis_notes": "linked notes that call for the synthesizer; 0 is off",
    "sub_questions": "parts that the planner splits a question into first; 0 is off",
    "verify_below": "the confidence under which an answer is verified even with no doubt",
}


def _range(name: str) -> Range:
    field = Levers.model_fields[name]
    bounds = field.metadata[0].func if field.metadata else Clamp(0, 0)
    return Range(
        meaning=(_OF_RECALL | _OF_ANSWERS | _OF_AGENTS)[name],
        low=bounds.low,
        high=bounds.high,
        choices=get_args(field.annotation),
        whole=field.annotation is int,
        needs_model=name in _OF_AGENTS,
        in_recall=name in _OF_RECALL,
    )


RANGES = {name: _range(name) for name in Levers.model_fields}


def clamped(changes: Mapping[str, Any]) -> dict[str, Value]:
    """The changes, each within its range, and rounded where a whole number is needed."""
    refuse_removed(changes)
    if unknown := [name for name in changes if name not in RANGES]:
        raise InvalidInputError(
            f"The policy has no lever {unknown[0]!r}. Use one of: {', '.join(RANGES)}."
        )
    try:
        levers = Levers(**{name: _whole(value, RANGES[name]) for name, value in changes.items()})
    except ValidationError as error:
        raise InvalidInputError(f"Bad policy ({explain(error)}). Correct that value.") from None
    return {name: getattr(levers, name) for name in sorted(changes)}


def _whole(value: object, allowed: Range) -> object:
    if allowed.whole and isinstance(value, float) and math.isfinite(value):
        return round(min(max(value, allowed.low), allowed.high))
    return value
