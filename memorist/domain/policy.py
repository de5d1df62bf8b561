"""Every retrieval setting, as one value. docs/retrieval.md explains the fields."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from memorist.domain.errors import InvalidInputError, explain


def _clamp(low: float, high: float) -> AfterValidator:
    return AfterValidator(lambda value: type(value)(min(max(value, low), high)))


Weight = Annotated[float, _clamp(0, 10)]
Depth = Annotated[int, _clamp(0, 1_000)]


class Weights(BaseModel):
    """What each signal counts for. A penalty is a negative signal, so no weight is below zero."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    words: Weight = 0.15
    meaning: Weight = 0.6
    phrase: Weight = 0.2
    window: Weight = 0.35
    answers: Weight = 0.3
    session_words: Weight = 0.4
    session_best: Weight = 0.05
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
    substance: Weight = 0.3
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


class Policy(Weights):
    """Numbers out of range are clamped. A view of depth 0 is off."""

    version: Annotated[int, _clamp(1, 2**31)] = 1
    fusion: Literal["sum", "weighted", "rrf"] = "weighted"
    keyword_depth: Depth = 100
    dense_depth: Depth = 100
    structured_depth: Depth = 100
    note_depth: Depth = 50
    neighbours: Annotated[int, _clamp(0, 5)] = 2
    link_starts: Annotated[int, _clamp(0, 100)] = 15
    link_hops: Annotated[int, _clamp(0, 2)] = 2
    recency_half_life_days: Annotated[float, _clamp(1, 3_650)] = 30.0
    answer_style: Literal["concise", "detailed"] = "concise"
    answer_depth: Annotated[int, _clamp(1, 100)] = 12
    list_depth: Annotated[int, _clamp(1, 200)] = 40
    reference_searches: Annotated[int, _clamp(0, 5)] = 2
    planner_queries: Annotated[int, _clamp(0, 3)] = 3
    synthesis_notes: Annotated[int, _clamp(0, 100)] = 5

    @classmethod
    def only(cls, **fields: Any) -> Self:
        """Nothing on but the named signals: `only(words=1)` is BM25, `only(meaning=1)` dense."""
        off: dict[str, Any] = dict.fromkeys((*SIGNALS, "structured_depth", "neighbours"), 0)
        for signal, depth in (("words", "keyword_depth"), ("meaning", "dense_depth")):
            if not fields.get(signal):
                off[depth] = 0
        if not fields.get("note"):
            off["note_depth"] = 0
        return cls(**off | fields)


def read_policy(fields: Mapping[str, Any]) -> Policy:
    known = ", ".join(Policy.model_fields)
    if unknown := [name for name in fields if name not in Policy.model_fields]:
        raise InvalidInputError(f"The policy has no field {unknown[0]!r}. Use one of: {known}.")
    try:
        return Policy(**fields)
    except ValidationError as error:
        raise InvalidInputError(
            f"Bad policy ({explain(error)}). Correct that field, or leave it out for its default."
        ) from None
