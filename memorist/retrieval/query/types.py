"""The type of a question, told from its words, and the policy that holds for it."""

import re
from collections.abc import Sequence

from memorist.domain.levers import clamped
from memorist.domain.policy import Policy
from memorist.domain.rules import QuestionType, Rule
from memorist.text.answer_type import read_wants
from memorist.text.dates import asks_when
from memorist.text.terms import ideographs, terms, tokens

_READ_CHARS = 2_000
_COUNT = re.compile(r"\bhow (?:many|much|often)\b|多少|几[次个张天]|いくつ|いくら|何回")
_COMPARISON = re.compile(
    r"\b(?:both|in common|compared?|differ\w*|(?:more|less|\w+er) than)\b"
    r"|\b(?:which|who)\b.{0,80}\b(?:more|less|first|\w+er)\b.{0,80} or |相比|区别|共同|どちら"
)
_DURATION = re.compile(r"\bhow long\b|多久|多长时间")
_PERSON = re.compile(r"^\W*(?:(?:with|to|from|for) )?who(?:m|se)?\b|谁|誰")
_REASON = re.compile(
    r"\bwhy\b|\bhow come\b|\bwhat (?:made|caused|inspired|motivated)\b|为什么|为何|なぜ|どうして"
)
_INFERENCE = re.compile(r"^\W*(?:would|could|might|should)\b(?! you\b)|\blikely\b|可能|会不会")


def predict(text: str, languages: Sequence[str]) -> QuestionType:
    """The first type that fits. The cues are the same whatever the languages."""
    return _type_of(" ".join(text[:_READ_CHARS].lower().split()))


def matching_rules(policy: Policy, text: str, languages: Sequence[str]) -> list[Rule]:
    if not policy.rules:
        return []
    type, asked = predict(text, languages), _words(text[:_READ_CHARS], languages)
    return [
        rule
        for rule in policy.rules
        if rule.question_type in ("any", type)
        and (not rule.words or any(_has(asked, word, languages) for word in rule.words))
    ]


def policy_for(policy: Policy, text: str, languages: Sequence[str]) -> Policy:
    """The type's overrides, then each matching rule's. The result has none left to apply."""
    if not (policy.overrides or policy.rules):
        return policy
    changes = dict(policy.overrides.get(predict(text, languages), {}))
    for rule in matching_rules(policy, text, languages):
        changes |= clamped({override.field: override.value for override in rule.overrides})
        for boost in rule.boosts:
            weight = float(changes.get(boost.field, getattr(policy, boost.field)))
            changes |= clamped({boost.field: weight * boost.factor})
    return policy.model_copy(update={**changes, "overrides": {}, "rules": ()})


def _type_of(folded: str) -> QuestionType:
    wants = read_wants(folded)
    cues: dict[QuestionType, object] = {
        "count": _COUNT.search(folded),
        "list": wants.many,
        "comparison": _COMPARISON.search(folded),
        "reason": _REASON.search(folded),
        "person": _PERSON.search(folded),
        "time": asks_when(folded) or _DURATION.search(folded),
        "place": wants.place,
        "inference": _INFERENCE.search(folded),
    }
    return next((type for type, cue in cues.items() if cue), "fact")


def _words(text: str, languages: Sequence[str]) -> set[str]:
    return {*tokens(text), *terms(text, languages), *ideographs(text)}


def _has(asked: set[str], phrase: str, languages: Sequence[str]) -> bool:
    """Each of its words is there, as it is or by its stem."""
    forms = [{word, *terms(word, languages)} for word in tokens(phrase)]
    return bool(forms) and all(asked & form for form in forms)
