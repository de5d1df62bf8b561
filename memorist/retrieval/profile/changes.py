"""Dropping the profile's items that were repeated, replaced or withdrawn later."""

from collections.abc import Sequence, Set
from dataclasses import replace

from memorist.retrieval.profile.classifier import TOPICS
from memorist.retrieval.profile.select import Item
from memorist.retrieval.profile.statements import LIKELY
from memorist.text.terms import terms, tokens

_ON_TOPIC = 0.25
# The least probability of a name, fact or instruction that may replace an earlier one.
_SURE = 0.7
# The least likeness of a withdrawal to the instruction that it means.
_WITHDRAWN, _WITHDRAWN_ON_TOPIC = 0.35, 0.2
_WORDS_WEIGHT = 0.5
# "Scrap that" means an instruction from within this many messages.
_JUST_SAID = 3
# The least likeness of "Actually, …" to the instruction that it replaces, and of two instructions
# on units, for both to be about the same quantity.
_REPLACED, _SAME_QUANTITY = 0.5, 0.6
# In another language, the sentence that says "stop" stays as an instruction.
_STOP_WORDING = "stop quit please anymore use answer reply respond speak write give add put keep"

Words = tuple[bool | str, ...]


def still_standing(items: Sequence[Item], languages: Sequence[str]) -> list[list[Item]]:
    """Go through items in the order they were said, and return those that hold at the end.

    Each comes with its repetitions. In doubt both stay, with their dates. Nothing here removes a
    pin or a safety constraint.
    """
    standing: dict[Words, Item] = {}
    repeats: dict[Words, list[Item]] = {}
    for item in items:
        # What is there only by its pin may be another's words, so it repeats nothing of the user's.
        words: Words = (item.kinds == {"pinned"}, *tokens(item.text))
        open_to_change = {
            key: old
            for key, old in standing.items()
            if key != words
            and old.kinds.isdisjoint({"safety", "pinned"})
            and not (old.is_judged and item.is_judged)
            and old.order[1] != item.order[1]
        }
        gone, kinds = _effect(item, open_to_change, languages)
        for key in gone:
            standing.pop(key, None)
        if words in standing and not _says_more(item, standing[words], standing, languages):
            repeats[words].append(item)
        elif kinds:
            standing.pop(words, None)
            standing[words], repeats[words] = replace(item, kinds=kinds), []
    return [[item, *repeats[words]] for words, item in standing.items()]


def _says_more(
    repeat: Item, first: Item, standing: dict[Words, Item], languages: Sequence[str]
) -> bool:
    """A repetition takes the first one's place only as a pin, or to override what came between."""
    return "pinned" in repeat.kinds or (
        "pinned" not in first.kinds
        and any(
            other.order > first.order
            and "instruction" in other.kinds & repeat.kinds
            and _likeness(repeat, other, languages) >= _REPLACED
            for other in standing.values()
        )
    )


def _effect(
    item: Item, earlier: dict[Words, Item], languages: Sequence[str]
) -> tuple[list[Words], frozenset[str]]:
    """The earlier items that it ends, and the kinds that it stands as itself."""
    kinds, gone = item.kinds - {"withdrawal"}, list[Words]()
    rules = {key: old for key, old in earlier.items() if "instruction" in old.kinds}
    if "withdrawal" in item.kinds and _is(item, "stop"):
        # After "Never use emojis", "Stop using emojis" is a reminder.
        rules = {key: old for key, old in rules.items() if not _is(old, "ban")}
        if gone := _stopped(item, rules, languages):
            kinds -= {"instruction"}
    elif "withdrawal" in item.kinds:
        gone = _withdrawn(item, rules, languages)
    sure = {kind for kind in kinds if item.is_judged or item.labels.get(kind, 0) >= _SURE}
    topics = _topics(item, sure)
    gone += [key for key, old in earlier.items() if _replaces(item, topics, old)]
    if "instruction" in kinds and _is(item, "change") and rules and not gone:
        likeness = {key: _likeness(item, old, languages) for key, old in rules.items()}
        nearest = max(likeness, key=likeness.__getitem__)
        gone = [nearest] if likeness[nearest] >= _REPLACED else []
    return gone, kinds


def _is(item: Item, form: str) -> bool:
    return item.labels.get(form, 0) >= LIKELY


def _replaces(item: Item, topics: Set[str], old: Item) -> bool:
    """Whether it gives a new value to all that the old item speaks of."""
    if _is(item, "ban"):
        # "Never use miles" does not say what to use.
        topics = topics - {"language", "units"}
    if "units" in topics and _cosine(item, old) < _SAME_QUANTITY:
        topics = topics - {"units"}
    return _covers(topics, old)


def _stopped(stop: Item, rules: dict[Words, Item], languages: Sequence[str]) -> list[Words]:
    """The instructions that name all that it names: "Stop using miles" leaves "Use metric"."""
    named = set(terms(stop.text, languages)).difference(terms(_STOP_WORDING, languages))
    return [key for key, old in rules.items() if named and named <= {*terms(old.text, languages)}]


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


def _withdrawn(withdrawal: Item, rules: dict[Words, Item], languages: Sequence[str]) -> list[Words]:
    """The instructions that it means: by topic, else by likeness, else the one just given."""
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
    return _cosine(one, other) + _WORDS_WEIGHT * shared


def _cosine(one: Item, other: Item) -> float:
    return 0.0 if one.vector is None or other.vector is None else float(one.vector @ other.vector)
