"""Named rules: when a question is like this, search like that. They are data, and never run."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from memorist.domain.errors import InvalidInputError
from memorist.domain.levers import (
    RANGES,
    REMOVED_SIGNALS,
    SIGNALS,
    Fusion,
    Style,
    clamped,
    refuse_removed,
)

QuestionType = Literal[
    "list", "count", "comparison", "time", "place", "person", "reason", "inference", "fact"
]
MOST_RULES = 12
_MOST_WORDS, _MOST_CHANGES, _LARGEST_FACTOR = 8, 4, 4.0


class _Data(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )


class Override(_Data):
    field: str = Field(json_schema_extra={"enum": [*RANGES]})
    value: float | Literal[Fusion, Style]

    @model_validator(mode="after")
    def _suits_the_field(self) -> Self:
        try:
            clamped({self.field: self.value})
        except InvalidInputError as error:
            raise ValueError(str(error)) from None
        return self


class Boost(_Data):
    """Multiplies a signal's weight, such as that of `place` or `people`."""

    field: str = Field(json_schema_extra={"enum": [*SIGNALS]})
    factor: float

    @field_validator("field")
    @classmethod
    def _is_a_signal(cls, field: str) -> str:
        refuse_removed([field])
        if field not in SIGNALS:
            raise ValueError(f"only these can be boosted: {', '.join(SIGNALS)}")
        return field

    @field_validator("factor")
    @classmethod
    def _in_range(cls, factor: float) -> float:
        return min(max(factor, 0.0), _LARGEST_FACTOR)


class Rule(_Data):
    """It applies to a question of `question_type` that has any of `words`, if there are any."""

    name: str = Field(min_length=1, max_length=80)
    question_type: Literal["any", QuestionType] = "any"
    words: list[Annotated[str, Field(max_length=40)]] = Field([], max_length=_MOST_WORDS)
    overrides: list[Override] = Field([], max_length=_MOST_CHANGES)
    boosts: list[Boost] = Field([], max_length=_MOST_CHANGES)
    # How the planner is to reword the question before the first search.
    rewrite: str = Field("", max_length=200)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not all(text.isprintable() for text in (self.name, self.rewrite, *self.words)):
            raise ValueError("a rule's name, words and rewrite must each be one line of plain text")
        if not all(any(map(str.isalnum, word)) for word in self.words):
            raise ValueError("each of a rule's words needs a letter or digit; they are no patterns")
        if self.question_type == "any" and not self.words:
            raise ValueError("a rule needs a question_type or words to match")
        if not (self.overrides or self.boosts or self.rewrite):
            raise ValueError("a rule needs overrides, boosts or a rewrite")
        return self

    @property
    def is_anonymous(self) -> bool:
        """Whether it holds nothing that a user could have said. A name too can give that away."""
        # A stored rule keeps its name when a removed signal is dropped from it.
        named = [part for part in self.name.split("-") if part not in REMOVED_SIGNALS]
        plain = self.plainly_named().name.split("-")
        return not (self.words or self.rewrite) and named == plain[: len(named)]

    def plainly_named(self) -> Self:
        """A copy that is named after its type and what it changes."""
        fields = sorted({o.field for o in self.overrides} | {b.field for b in self.boosts})
        return self.model_copy(update={"name": "-".join([self.question_type, *fields[:3]])})
