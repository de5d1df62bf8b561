"""Every retrieval setting, as one value. docs/retrieval.md explains the fields."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator

from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.levers import (
    RANGES,
    SIGNALS,
    Levers,
    Range,
    Value,
    Version,
    Weights,
    clamped,
    refuse_removed,
)
from memorist.domain.rules import MOST_RULES, QuestionType, Rule

__all__ = ["RANGES", "SIGNALS", "Policy", "Range", "Weights", "read_policy"]


class Policy(Levers):
    """Numbers out of range are clamped. A view of depth 0 is off."""

    version: Version = 1
    overrides: dict[QuestionType, dict[str, Value]] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = Field((), max_length=MOST_RULES)

    @field_validator("overrides")
    @classmethod
    def _in_range(cls, overrides: dict[str, dict[str, Value]]) -> dict[str, dict[str, Value]]:
        return {type: clamped(overrides[type]) for type in sorted(overrides) if overrides[type]}

    @field_validator("rules")
    @classmethod
    def _named_once(cls, rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        if len({rule.name for rule in rules}) < len(rules):
            raise ValueError("two rules have the same name")
        return rules

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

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

    def changed(self, changes: Mapping[str, Any]) -> "Policy":
        """A copy. A name such as `time.period` sets `period` for questions of that type only."""
        fields = self.model_dump()
        fields |= {name: value for name, value in changes.items() if "." not in name}
        fields |= clamped({name: value for name, value in changes.items() if name in RANGES})
        overrides: dict[str, Any] = read_policy(fields).model_dump()["overrides"]
        for name, value in changes.items():
            type, dot, lever = name.partition(".")
            if dot:
                overrides.setdefault(type, {})[lever] = value
        return read_policy(fields | {"overrides": overrides})

    def with_rule(self, rule: Rule) -> "Policy":
        """A copy, in which the rule comes last and replaces any of its name."""
        others = [other for other in self.rules if other.name != rule.name]
        if len(others) >= MOST_RULES:
            raise InvalidInputError(
                f"A policy holds at most {MOST_RULES} rules. Give this one the name of one to "
                f"replace: {', '.join(other.name for other in others)}."
            )
        return self.model_copy(update={"rules": (*others, rule)})


def read_policy(fields: Mapping[str, Any]) -> Policy:
    refuse_removed(fields)
    known = ", ".join(Policy.model_fields)
    if unknown := [name for name in fields if name not in Policy.model_fields]:
        raise InvalidInputError(f"The policy has no field {unknown[0]!r}. Use one of: {known}.")
    try:
        return Policy(**fields)
    except ValidationError as error:
        raise InvalidInputError(
            f"Bad policy ({explain(error)}). Correct that field, or leave it out for its default."
        ) from None
