"""Whether one statement gives a new value for what another speaks of."""

import re
from collections.abc import Callable, Sequence

from .grammar import listed
from .subjects import (
    LIGHT,
    NOW,
    Subject,
    attributes_of,
    changes_in,
    opposed,
    same_subject,
    subject_of,
)
from .words import DETAILS, Word, keys_of, missing, of_kind, read, senses

Words = Sequence[Word]

_MANY_VALUED = senses(
    listed(
        """like love enjoy hate dislike speak know visit play own have has collect read watch
        allergic"""
    )
)
_AS = listed("as als como comme")
_IS_A = re.compile(r"is an? |(?:ist|es|est) ")
_BRIEF = 4
"""Up to this many words said of a subject, a statement is taken to hold one fact."""


def may_replace(new: str, old: str, languages: Sequence[str]) -> bool:
    """Whether the texts alone allow that one gives a new value for the other's attribute."""
    return _judged(_allows, read(new, languages), read(old, languages))


def likely_replaces(new: str, old: str, languages: Sequence[str]) -> bool:
    """Whether the texts suggest, and not merely allow, a new value for the same attribute."""
    return _judged(_suggests, read(new, languages), read(old, languages))


def _judged(
    rule: Callable[[Words, Words, Subject, Subject], bool], newer: Words, older: Words
) -> bool:
    first, second = subject_of(newer), subject_of(older)
    if first is None or second is None:
        return False
    swapped = first.head.key != second.head.key and keys_of(newer) == keys_of(older)
    if swapped and first.is_person and second.is_person:
        # "Tom owes Maria" and "Maria owes Tom" are about two people.
        return False
    if same_subject(newer, older):
        return rule(newer, older, first, second)
    # "Ana is the team lead" can replace "Eva is the team lead", as there is only one.
    ours, theirs = ([w.key for w in one.rest if w.key not in NOW] for one in (first, second))
    return ours == theirs and ours[1:2] == ["the"]


def _allows(newer: Words, older: Words, first: Subject, second: Subject) -> bool:
    ours, theirs = first.predicate, second.predicate
    own, others = missing(ours, theirs), missing(theirs, ours)
    if _adds_another(newer, older, first, second):
        return False
    # A shared name alone is no link: one can be many things at Acme.
    return bool(
        of_kind([word for word in ours if word not in own], "content", "unit")
        or any(of_kind(own, kind) and of_kind(others, kind) for kind in DETAILS)
        or attributes_of(ours) & attributes_of(theirs)
        or opposed(ours, theirs)
        or changes_in([*newer, *older])
        or of_kind([*newer, *older], "negation")
        or keys_of(first.rest[:1]) & keys_of(second.rest[:1])
        or not first.is_person
        or _two_occupations(first, second)
        or _two_occupations(second, first)
    )


def _two_occupations(working: Subject, being: Subject) -> bool:
    """ "Works as a nurse" can replace "is a teacher", though they share no word."""
    return (
        "work" in attributes_of(working.rest[:1])
        and any(word.folded in _AS for word in working.rest[1:2])
        and _IS_A.match(" ".join(word.folded for word in being.rest)) is not None
    )


def _adds_another(newer: Words, older: Words, first: Subject, second: Subject) -> bool:
    """One can speak French and Italian, so only a word of change lets one replace the other."""
    words = [*newer, *older]
    if changes_in(words) or of_kind(words, "negation") or opposed(newer, older):
        return False
    if (
        first.part
        or second.part
        or attributes_of(first.predicate[:1]) & attributes_of(second.predicate[:1])
    ):
        return False
    ours, theirs = (
        [word for word in one.rest if word.is_lexical or word.key in _MANY_VALUED]
        for one in (first, second)
    )
    if not ours or not theirs or not {ours[0].key, theirs[0].key} <= _MANY_VALUED:
        return False
    # "Has two cats" has one value; "has a cat" leaves room for a dog.
    things = [of_kind(one[1:2], "content", "name") for one in (ours, theirs)]
    other_thing = bool(missing(things[0], theirs) and missing(things[1], ours))
    return other_thing or any(word.folded in ("too", "also") for word in words)


def _suggests(newer: Words, older: Words, first: Subject, second: Subject) -> bool:
    ours, theirs = first.predicate, second.predicate
    own, others = missing(ours, theirs), missing(theirs, ours)
    shared = [word for word in ours if word not in own and word.key not in LIGHT]
    turned = bool(
        changes_in(newer) != changes_in(older)
        or bool(of_kind(newer, "negation")) != bool(of_kind(older, "negation"))
        or opposed(newer, older)
    )
    one_attribute = bool(attributes_of(ours[:2]) & attributes_of(theirs[:2]))
    new_name = bool(of_kind(own, "name") and of_kind(others, "name"))
    announced = bool(changes_in(newer) - changes_in(older))
    shorter, longer = sorted((len(ours), len(theirs)))
    if shared and max(len(own), len(others)) <= 1 + len(shared) // 3:
        return True
    if longer <= _BRIEF:
        new_amount = of_kind(shared, "unit") and of_kind(own, "number")
        return bool(
            one_attribute
            or new_amount
            or (turned and (shared or new_name or (announced and shorter == 1)))
        )
    if announced and (of_kind(shared, "name") or attributes_of(ours) & attributes_of(theirs)):
        return shorter <= _BRIEF
    return (one_attribute and new_name) or (turned and len(shared) >= max(0.6 * shorter, 2))
