"""What the order of words says: who does what to whom, and which word stands in for which."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from memorist.text.split import is_wide

from . import grammar
from .words import Word, keys_of, of_kind

_THIRD_PERSON = grammar.spellings("is/am/m has/have/ve does/do")
_NO_PIVOT = grammar.CONJUNCTIONS | grammar.listed("s is are was has have of in on at")


def _order(words: Sequence[Word]) -> list[str]:
    kept = (
        w.key for w in _owner_first(words) if w.kind != "function" or w.key not in grammar.ARTICLES
    )
    return [_THIRD_PERSON.get(key, key) for key in kept]


def _owner_first(words: Sequence[Word]) -> list[Word]:
    """ "Die Tochter des Nutzers" has the order of "meine Tochter"."""
    ordered = list(words)
    for index in range(3, len(words)):
        article, thing, of, owner = words[index - 3 : index + 1]
        genitive = of.folded in ("des", "der") and article.folded in grammar.ARTICLES
        if genitive and owner.kind == "user":
            ordered[index - 2], ordered[index] = owner, thing
    return ordered


def swapped(first: Sequence[Word], second: Sequence[Word]) -> bool:
    """Whether they are the same words with two exchanged, as in "tea to coffee"."""
    ours, theirs = _order(first), _order(second)
    if ours == theirs or sorted(ours) != sorted(theirs):
        return False
    moved = [index for index, key in enumerate(ours) if key != theirs[index]]
    stretch = set(ours[moved[0] : moved[-1] + 1])
    # "tea and coffee" and "3 March" may be turned round.
    if len(moved) == 2 and stretch & (grammar.CONJUNCTIONS | keys_of(of_kind(first, "date"))):
        return len(stretch) > 3
    return len(moved) == 2 or is_wide("".join(stretch))


def reordered(first: Sequence[Word], second: Sequence[Word]) -> bool:
    """Whether numbers changed places, or two words did so around a third."""
    numbers = [[word.key for word in of_kind(words, "number")] for words in (first, second)]
    if numbers[0] != numbers[1] and sorted(numbers[0]) == sorted(numbers[1]):
        return True
    ours, theirs = _order(first), _order(second)
    counts = Counter([*ours, *theirs])
    places = {key: index for index, key in enumerate(theirs) if counts[key] == 2}
    falling: list[int] = []
    for key in ours:
        if key in places and key not in _NO_PIVOT:
            at = bisect_left(falling, -places[key])
            falling[at : at + 1] = [-places[key]]
    return len(falling) >= 3 or swapped(first, second)


def frames(words: Sequence[Word], chosen: Sequence[Word]) -> set[tuple[str, str]]:
    """The keys on either side of each run of chosen words; "" at an end."""
    keys = ["", *_order(words), ""]
    wanted = keys_of(chosen)
    kept = [index for index, key in enumerate(keys) if key not in wanted]
    return {(keys[a], keys[b]) for a, b in pairwise(kept) if b - a > 1}
