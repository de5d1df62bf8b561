"""Dropping the profile's items that were repeated, replaced or withdrawn later."""

from collections.abc import Sequence, Set

from memorist.retrieval.profile.classifier import TOPICS
from memorist.retrieval.profile.select import Item
from memorist.text.terms import terms, tokens

_ON_TOPIC = 0.25
# The least probability of a name, fact or instruction that may replace an earlier one.
_SURE = 0.7
# The least likeness of a withdrawal to the instruction that it means.
_WITHDRAWN, _WITHDRAWN_ON_TOPIC = 0.35, 0.2
_WORDS_WEIGHT = 0.5
# "Scrap that" means an instruction from within this many messages.
_JUST_SAID = 3


def still_standing(items: Sequence[Item], languages: Sequence[str]) -> list[Item]:
    """Go through items in the order they were said, and return those that hold at the end.

    In doubt both stay, with their dates. Nothing here removes a pin or a safety constraint.
    """
    standing: dict[tuple[str, ...], Item] = {}
    for item in items:
        words = tuple(tokens(item.text))
        if words in standing and "pinned" not in item.kinds:
            continue
        open_to_change = {
            key: old
            for key, old in standing.items()
            if old.kinds.isdisjoint({"safety", "pinned"})
            and not (old.is_judged and item.is_judged)
            and old.order[1] != item.order[1]
        }
        sure = {
            k
            for k in item.kinds - {"withdrawal"}
            if item.is_judged or item.labels.get(k, 0) >= _SURE
        }
        gone = [key for key, old in open_to_change.items() if _covers(_topics(item, sure), old)]
        if "withdrawal" in item.kinds:
            gone += _withdrawn(item, open_to_change, languages)
        for key in gone:
            standing.pop(key, None)
        if item.kinds - {"withdrawal"}:
            standing[words] = item
    return list(standing.values())


def _topics(item: Item, kinds: Set[str]) -> set[str]:
    """The things with one value at a time that it speaks of, and "other" for any other rule."""
    found = {"name"} & kinds
    for of, topics in TOPICS.items():
        if not kinds.isdisjoint(of):
            chances = {topic: item.labels.get(topic, 0) for topic in topics}
            least = max(_ON_TOPIC, 0.8 * max(chances.values()))
            found |= {topic for topic in topics if chances[topic] >= least}
    if "instruction" in kinds and found.isdisjoint(TOPICS["instruction", "withdrawal"]):
        found.add("other")
    return found


def _covers(topics: Set[str], old: Item) -> bool:
    """Whether all that the old item says is on those topics."""
    own = _topics(old, old.kinds)
    return bool(own) and "other" not in own and own <= topics


def _withdrawn(
    withdrawal: Item, earlier: dict[tuple[str, ...], Item], languages: Sequence[str]
) -> list[tuple[str, ...]]:
    """The instructions that it means: by topic, else by likeness, else the one just given."""
    rules = {key: old for key, old in earlier.items() if "instruction" in old.kinds}
    is_sure, topics = withdrawal.labels["withdrawal"] >= _SURE, _topics(withdrawal, {"withdrawal"})
    if not rules or (is_sure and withdrawal.labels["everything"] >= _SURE):
        return list(rules)
    likeness = {key: _likeness(withdrawal, old, languages) for key, old in rules.items()}
    least = _WITHDRAWN_ON_TOPIC if is_sure else _WITHDRAWN
    if on_topic := [k for k in rules if _covers(topics, rules[k]) and likeness[k] >= least]:
        return on_topic
    nearest, latest = max(likeness, key=likeness.__getitem__), list(rules)[-1]
    if likeness[nearest] >= _WITHDRAWN + _WITHDRAWN_ON_TOPIC * (not is_sure):
        return [nearest]
    return (
        [latest] if is_sure and withdrawal.order[1] - rules[latest].order[1] <= _JUST_SAID else []
    )


def _likeness(one: Item, other: Item, languages: Sequence[str]) -> float:
    first, second = (set(terms(item.text, languages)) for item in (one, other))
    shared = len(first & second) / max(min(len(first), len(second)), 1)
    cosine = 0.0 if one.vector is None or other.vector is None else float(one.vector @ other.vector)
    return cosine + _WORDS_WEIGHT * shared
