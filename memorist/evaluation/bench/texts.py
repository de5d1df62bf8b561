"""Endless generated chat: the same for the same seed, with no text twice.

Every slot is drawn by Zipf's law, so some words stand in a large share of the turns and most are
rare, as in real text. Names and things have a long tail of invented words, so the vocabulary
keeps growing with the store.
"""

import random
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import accumulate, count, islice, product
from string import Formatter

from memorist.evaluation.datasets.common import Session, Turn

SESSION_TURNS = 20
_FIRST_SESSION = datetime(2021, 1, 4, 9, tzinfo=UTC)
_BETWEEN_SESSIONS = timedelta(hours=7)
_INVENTED = 20_000
_SYLLABLES = "ba da ka la ma na ra sa ta vi li mi ni ri ti do ko lo mo ro len mar ton der sen bel"

_WORDS = {
    "name": "Ana Ben Maria Tom Sara David Lena Omar Julia Peter Nina Sam Rosa Ivan Mei Paul Emma "
    "Hugo Priya Leo Clara Marco Yuki Adam Grace Felix Nora Victor Alice Jonas",
    "thing": "book car phone bike table camera guitar jacket laptop garden cake ticket lamp piano "
    "boat watch sofa painting tent bag desk radio mirror ladder kettle carpet map drum scarf clock "
    "oven basket helmet printer violin blanket canoe puzzle vase telescope hammock stove ring kite",
    "place": "London Paris Berlin Porto Madrid Rome Tokyo Boston Lisbon Vienna Oslo Dublin Cairo "
    "Lima Seoul Prague Denver Athens Nairobi Sydney Geneva Toronto Naples Kyoto Bergen Austin",
    "kin": "friend sister brother mother father neighbour boss cousin doctor teacher aunt coach",
    "did": "bought found sold fixed lost made borrowed painted ordered cleaned broke packed "
    "returned tested moved rented designed wrapped delivered measured",
    "hobby": "running cooking reading swimming hiking chess yoga tennis pottery dancing fishing "
    "climbing baking sailing knitting boxing singing skiing rowing gardening",
    "kind": "new old small big red cheap blue heavy green lovely black wooden strange white quiet "
    "expensive yellow broken tiny famous",
    "when": "yesterday,today,last week,on Monday,last month,on Friday,last year,two days ago,"
    "in March,on Sunday,in October,three weeks ago",
    "month": "May June March October January July April December August February",
}
_STATEMENTS = (
    "I {did} a {kind} {thing} in {place} {when}.",
    "My {kin} {name} {did} the {kind} {thing}.",
    "{name} and I talked about {hobby} and the {thing}.",
    "The {kind} {thing} from {place} cost {number} euros.",
    "Did {name} ever get that {thing} back from {place}?",
    "{name} took up {hobby} in {place} {when}.",
    "I like {hobby} with {name}, but not in {place}.",
    "We keep {number} {kind} boxes next to the {thing}.",
    "That sounds great! Tell {name} about your {kind} {thing}.",
    "{name} is moving to {place} with my {kin} in {month}.",
    "Sorry, I never {did} the {thing} for {name}.",
    "After {hobby}, {name} {did} a {thing} for my {kin}.",
)
_QUESTIONS = (
    "What did {name} do with the {kind} {thing}?",
    "When did my {kin} {name} go to {place}?",
    "How much did the {thing} from {place} cost?",
    "Who {did} the {kind} {thing}?",
    "Where does {name} go for {hobby}?",
    "What happened to the {thing} in {place} in {month} 2021?",
    "Which {thing} did {name} mention most recently?",
)


def statements(seed: int = 0) -> Iterator[str]:
    return _distinct(_STATEMENTS, random.Random(f"statements {seed}"))


def questions(seed: int = 0) -> Iterator[str]:
    """Questions in the words of the statements. Not every one has an answer among them."""
    return _distinct(_QUESTIONS, random.Random(f"questions {seed}"))


def sessions(seed: int = 0, turns: int = SESSION_TURNS) -> Iterator[Session]:
    """The statements as sessions, oldest first, in which a user and an assistant take turns."""
    said = statements(seed)
    for number in count():
        made = (
            Turn(f"s{number}:{position}", text, "assistant" if position % 2 else "user")
            for position, text in enumerate(islice(said, turns))
        )
        yield Session(f"s{number}", _FIRST_SESSION + number * _BETWEEN_SESSIONS, tuple(made))


def _distinct(templates: Sequence[str], chance: random.Random) -> Iterator[str]:
    slots = {one: [slot for _, slot, _, _ in Formatter().parse(one) if slot] for one in templates}
    seen: set[str] = set()
    while True:
        template = chance.choice(templates)
        text = template.format_map({slot: _draw(slot, chance) for slot in slots[template]})
        if text not in seen:
            seen.add(text)
            yield text


def _draw(slot: str, chance: random.Random) -> str:
    words, weights = _vocabulary(slot)
    return chance.choices(words, cum_weights=weights)[0]


@cache
def _vocabulary(slot: str) -> tuple[list[str], list[float]]:
    """A slot's words, commonest first, and their cumulative weights."""
    if slot == "number":
        words = [str(number) for number in range(2, 1_000)]
    else:
        words = _WORDS[slot].split("," if slot == "when" else None)
    if slot in ("name", "thing"):
        syllables = _SYLLABLES.split()
        tail = ["".join(parts) for parts in product(syllables, syllables, syllables, ("", "s"))]
        tail = random.Random(slot).sample(tail, _INVENTED)
        words += map(str.title, tail) if slot == "name" else tail
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
