"""Dropping the profile's items that were repeated, replaced or withdrawn later."""

from collections.abc import Sequence

from memorist.retrieval.profile.classifier import TOPICS
from memorist.retrieval.profile.select import Item
from memorist.text.terms import terms, tokens

_ON_TOPIC = 0.5
# The least likeness of a withdrawal to the instruction that it means.
_WITHDRAWN = 0.42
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
        gone = [key for key, old in open_to_change.items() if _replaces(item, old)]
        if "withdrawal" in item.kinds:
            gone += _withdrawn(item, open_to_change, languages)
        for key in gone:
            standing.pop(key, None)
        if item.kinds - {"withdrawal"}:
            standing[words] = item
    return list(standing.values())


def _topics(item: Item) -> set[str]:
    """The things with one value at a time that it speaks of, and "other" for any other rule."""
    found = {"name"} & item.kinds
    for kinds, topics in TOPICS.items():
        if not item.kinds.isdisjoint(kinds):
            found |= {t for t in topics if item.labels.get(t, 0) >= _ON_TOPIC}
    if "instruction" in item.kinds and found.isdisjoint(TOPICS["instruction", "withdrawal"]):
        found.add("other")
    return found


def _replaces(new: Item, old: Item) -> bool:
    """It must give a new value for all that the old one says."""
    topics = _topics(old)
    return bool(topics) and "other" not in topics and topics <= _topics(new)


def _withdrawn(
    withdrawal: Item, earlier: dict[tuple[str, ...], Item], languages: Sequence[str]
) -> list[tuple[str, ...]]:
    instructions = {key: old for key, old in earlier.items() if "instruction" in old.kinds}
    if "everything" in _topics(withdrawal):
        return list(instructions)
    if not instructions or any(_replaces(withdrawal, old) for old in instructions.values()):
        return []
    likeness = {key: _likeness(withdrawal, old, languages) for key, old in instructions.items()}
    nearest, latest = max(likeness, key=likeness.__getitem__), list(instructions)[-1]
    if likeness[nearest] >= _WITHDRAWN:
        return [nearest]
    return [latest] if withdrawal.order[1] - instructions[latest].order[1] <= _JUST_SAID else []


def _likeness(one: Item, other: Item, languages: Sequence[str]) -> float:
    first, second = (set(terms(item.text, languages)) for item in (one, other))
    shared = len(first & second) / max(min(len(first), len(second)), 1)
    cosine = 0.0 if one.vector is None or other.vector is None else float(one.vector @ other.vector)
    return cosine + _WORDS_WEIGHT * shared
