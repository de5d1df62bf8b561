"""Exact labels on a source or a note. Their prefixes keep them apart from words and phrases."""

import json
import re
from collections.abc import Iterable

from memorist.text.english import STOP_WORDS
from memorist.text.terms import tokens

PERSON, ENTITY = "person:", "entity:"
FIRST_NAME, PLACE, LOCATED = "first name:", "place:", "located:"
FILLS_A_FIELD = "fills:a field"
_TITLES = frozenset(["mr", "mrs", "ms", "miss", "dr", "prof", "aunt", "uncle"])
_LONGEST_NAME = 4
# "Bob's sister" and "Bob moved" speak of Bob; "Thanks, Bob" and "Hey Bob how..." speak to him.
_SPOKEN_OF = re.compile(
    r"(?=[^\W\d_a-z])(?<!, )(?<![Hh]ey )(?<![Hh]i )(?<![Hh]ello )(?<![Tt]hanks )(?<![Tt]hank you )"
    r"\b([^\W\d_a-z][^\W\d_]{1,30})(?=['’]s\b| (?!you)[a-z])"
)


def person_facet(name: str) -> str:
    return PERSON + " ".join(tokens(name)[:_LONGEST_NAME])


def first_name_facet(name: str) -> str:
    """Of "Ana Silva" and "Silva, Ana" it is Ana; of "Dr. Silva", Silva."""
    words = [word for word in tokens(name.rpartition(",")[2]) if word not in _TITLES]
    return FIRST_NAME + "".join(words[:1])


def category_facet(name: str) -> str:
    return f"category:{name}"


def day_facet(ordinal: int) -> str:
    return f"day:{ordinal}"


def entity_facet(name: str) -> str:
    return ENTITY + " ".join(tokens(name)[:_LONGEST_NAME])


def mention_facet(name: str) -> str:
    return "mention:" + name.replace("_", " ").partition(" ")[0].casefold()


def metadata_facet(key: str, value: object) -> str:
    # Reading whole floats back as integers makes 1.0 equal 1, at any depth.
    plain = json.loads(json.dumps(value), parse_float=_number)
    return "metadata:" + json.dumps([key, plain], sort_keys=True)


def mention_facets(text: str) -> list[str]:
    """One for each capitalised word that the text speaks of."""
    words = (word for word in _SPOKEN_OF.findall(text) if word[0].isupper())
    return [mention_facet(word) for word in words if word.casefold() not in STOP_WORDS]


def possible_names(text: str) -> Iterable[str]:
    """Every short run of words, spelt as the facets of people and entities spell it."""
    words = tokens(text)
    runs = (
        words[start : start + size]
        for size in range(1, _LONGEST_NAME + 1)
        for start in range(len(words) - size + 1)
    )
    return dict.fromkeys(" ".join(run) for run in runs if not STOP_WORDS.issuperset(run))


def _number(spelling: str) -> float:
    value = float(spelling)
    return int(value) if value.is_integer() else value
