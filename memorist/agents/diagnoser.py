"""The diagnoser: why questions fail, and the change to the policy that may mend them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, field_validator

from memorist.agents.agent import Agent, numbered
from memorist.agents.meta_analyzer import Tried
from memorist.agents.replies import BadReplyError, OptionalText, Within
from memorist.domain.errors import InvalidInputError
from memorist.domain.policy import RANGES, Policy
from memorist.domain.rules import Override, QuestionType, Rule
from memorist.domain.tuning import Failure

MOST_CHANGES = 2
_EFFECTS = ("overrides", "boosts", "rewrite")


class Cluster(BaseModel):
    """`types` counts its questions by predicted type. `examples` are one user's, or none."""

    failure: Failure
    types: dict[str, int]
    examples: list[str] = []

    def __str__(self) -> str:
        types = ", ".join(f"{count} {type}" for type, count in self.types.items())
        return "\n  ".join([f"{self.failure}: {types}", *self.examples])


class Findings(BaseModel):
    """`signals` is each one's share of the missed evidence's score, less that of wrong hits."""

    policy: Policy = Policy()
    levers: list[str]
    clusters: list[Cluster]
    signals: dict[str, float] = {}
    unreached: int = 0
    earlier: list[Tried] = []
    # Sources that no note covers; 0 if they cannot be read again.
    uncovered: int = 0
    anonymous: bool = False


class Change(Override):
    question_type: Literal["any", QuestionType] = "any"

    @property
    def name(self) -> str:
        return self.field if self.question_type == "any" else f"{self.question_type}.{self.field}"


class Diagnosis(BaseModel):
    diagnosis: OptionalText
    # A small model leaves the list empty if it may. Restating a value is a way to change nothing.
    changes: Annotated[list[Change], Within("changes")] = Field(
        [], json_schema_extra={"minItems": 1}
    )
    rules: Annotated[list[Rule], Within("rules")] = []
    re_extract: bool = False

    @field_validator("rules", mode="before")
    @classmethod
    def _without_blanks(cls, rules: Any) -> Any:
        """A rule that does nothing is a small model's way of giving none."""
        if not isinstance(rules, list):
            return rules
        return [r for r in rules if not isinstance(r, dict) or any(map(r.get, _EFFECTS))]


class Diagnoser(Agent[Findings, Diagnosis]):
    name = "diagnoser"
    task_type = Findings
    reply_type = Diagnosis

    def show(self, task: Findings) -> dict[str, str]:
        signals = ", ".join(f"{name} {lead:+.2f}" for name, lead in task.signals.items())
        special = task.policy.model_dump_json(include={"overrides", "rules"}, exclude_defaults=True)
        limits = [f"{task.uncovered} sources have no note." if task.uncovered else "No re_extract."]
        limits += ["A rule may have no words and no rewrite."] if task.anonymous else []
        return {
            "levers": "\n".join(_lever(name, task.policy) for name in task.levers),
            "rules": "(none)" if special == "{}" else special,
            "earlier": numbered([str(tried) for tried in task.earlier]) or "(nothing)",
            "failures": "\n".join(map(str, task.clusters)) or "(none)",
            "signals": signals or "(not known)",
            "unreached": str(task.unreached),
            "limits": " ".join(limits),
        }

    def bounds(self, task: Findings) -> dict[str, int]:
        return {"changes": MOST_CHANGES, "rules": 1}

    def check(self, task: Findings, reply: Diagnosis) -> None:
        if len(reply.changes) + len(reply.rules) > MOST_CHANGES or len(reply.rules) > 1:
            raise BadReplyError("give at most two changes, or one rule and one change")
        named = [*reply.changes, *(part for r in reply.rules for part in r.overrides)]
        if unshown := [part.field for part in named if part.field not in task.levers]:
            raise BadReplyError(f"{unshown[0]} has no effect here. Use a setting that is listed")
        if task.anonymous and not all(r.plainly_named().is_anonymous for r in reply.rules):
            raise BadReplyError("a rule may have no words and no rewrite here")
        if any(rule.rewrite for rule in reply.rules) and "sub_questions" not in task.levers:
            raise BadReplyError("a rewrite has no effect here. Leave it empty")
        if reply.re_extract and not task.uncovered:
            raise BadReplyError("re_extract must be false here")
        try:
            proposed = applied(task, reply)
        except InvalidInputError:
            raise BadReplyError("there are too many rules. Reuse the name of one") from None
        if proposed == task.policy and not reply.re_extract:
            raise BadReplyError("it changes nothing. Give a setting a new value")
        if described(differences(task.policy, proposed)) in (t.change for t in task.earlier):
            raise BadReplyError("that was tried before. Propose something else")


def applied(task: Findings, reply: Diagnosis) -> Policy:
    """The policy with the reply's changes, clamped."""
    policy = task.policy.changed({change.name: change.value for change in reply.changes})
    for rule in reply.rules:
        policy = policy.with_rule(rule.plainly_named() if task.anonymous else rule)
    return policy


def differences(old: Policy, new: Policy) -> dict[str, Any]:
    before = flattened(old)
    return {name: value for name, value in flattened(new).items() if before.get(name) != value}


def flattened(policy: Policy) -> dict[str, Any]:
    """Levers by name, a type's overrides as `time.period`, and each rule as `rule NAME`."""
    values = policy.model_dump(include=set(RANGES))
    for type, overrides in policy.overrides.items():
        values |= {f"{type}.{name}": value for name, value in overrides.items()}
    for rule in policy.rules:
        values[f"rule {rule.name}"] = rule.model_dump(exclude={"name"}, exclude_defaults=True)
    return values


def described(changes: Mapping[str, Any]) -> str:
    if len(changes) > 2 * MOST_CHANGES:
        return f"{len(changes)} settings at once"
    return ", ".join(f"{name}={value}" for name, value in changes.items())


def _lever(name: str, policy: Policy) -> str:
    allowed = RANGES[name]
    bounds = "|".join(allowed.choices) or f"{allowed.low:g}-{allowed.high:g}"
    return f"{name}={getattr(policy, name)} ({bounds}) {allowed.meaning}"
