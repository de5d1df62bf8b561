import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memorist.guards.differences import (
    conflicts,
    differs_materially,
    keeps_details,
    may_replace,
    names,
    same_slot,
    wording,
)
from tests.support.paths import CASES

EN = ("en",)
# Rewordings that words alone cannot tell from a change, so they are kept apart.
KEPT_APART = {
    "The user is 34.",
    "The user takes 50mg of sertraline every day.",
    "The user does not like olives.",
    "El usuario trabaja como médico.",
}


def pairs(*labels):
    """The model-labelled (stored, newer) pairs with one of these labels."""
    files = sorted((CASES).glob("*fact-pairs.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]
    return [(row["stored"], row["newer"]) for row in rows if row["label"] in labels]


@pytest.mark.parametrize(("stored", "newer"), pairs("change", "distinct"))
def test_changed_and_distinct_facts_differ(stored, newer):
    assert wording(stored) != wording(newer)
    assert differs_materially(stored, newer, EN)
    assert differs_materially(newer, stored, EN)


@pytest.mark.parametrize(("stored", "newer"), pairs("change", "distinct"))
def test_neither_of_two_different_facts_can_stand_for_both(stored, newer):
    both = [stored, newer]
    assert conflicts(stored, newer, EN) or not keeps_details(stored, both, EN)


@pytest.mark.parametrize(("stored", "newer"), pairs("repeat"))
def test_rewordings_do_not_differ(stored, newer):
    assert differs_materially(stored, newer, EN) == (newer in KEPT_APART)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("The user has a dog.", "The user has a dog called Biscuit."),
        ("The user is allergic to peanuts.", "The user is allergic to peanuts and shellfish."),
        ("The user moved to Porto.", "The user moved to Porto in 2021."),
    ],
)
def test_added_detail_differs_but_does_not_conflict(short, long):
    assert differs_materially(short, long, EN)
    assert not conflicts(short, long, EN)
    assert keeps_details(long, [short, long], EN)
    assert not keeps_details(short, [short, long], EN)


@pytest.mark.parametrize(
    ("merged", "kept"),
    [
        ("The user has a 3-year-old beagle called Biscuit, who does not bark.", True),
        ("The user has a beagle called Biscuit, who does not bark.", False),
        ("The user has a 3-year-old beagle who does not bark.", False),
        ("The user has a 3-year-old beagle called Biscuit, who barks.", False),
        ("The user has a 3-year-old beagle called Biscuit in Oslo, who does not bark.", False),
        ("", False),
        (" . ", False),
    ],
)
def test_a_merge_keeps_every_detail_and_adds_none(merged, kept):
    originals = [
        "The user has a beagle called Biscuit.",
        "The user's 3-year-old beagle does not bark.",
    ]
    assert keeps_details(merged, originals, EN) == kept


@pytest.mark.parametrize(("stored", "newer"), pairs("change"))
def test_every_change_may_replace(stored, newer):
    assert may_replace(newer, stored, EN)
    assert may_replace(stored, newer, EN)


@pytest.mark.parametrize(
    ("stored", "newer"),
    [
        ("Ana is an engineer at Acme", "Ana runs Acme's Git account"),
        ("Ana works at Acme.", "Ana organises the Acme book club."),
        ("Room 101 has the printer", "Room 102 has the safe"),
        ("The user's sister Ana lives in Madrid.", "The user's sister Eva lives in Lyon."),
        ("The user lives in Berlin.", "The user's son lives in Porto."),
        ("The user lives in Berlin.", "Sam moved to Porto."),
        ("The user plays the guitar.", "The user collects stamps."),
        ("Tom owes Maria 40 euros.", "Maria owes Tom 40 euros."),
        ("Ines speaks French.", "Ines speaks Italian."),
        ("The user likes pizza.", "The user loves sushi."),
        ("The user has a dog called Biscuit.", "The user has a cat called Biscuit."),
        ("The user is allergic to peanuts.", "The user is allergic to penicillin."),
        ("The user plays tennis on Mondays.", "The user plays tennis on Fridays too."),
        ("The user's flight leaves at 8 am.", "The user's meeting starts at 9 am."),
        ("用户的哥哥住在上海。", "用户的弟弟住在北京。"),
    ],
)
def test_another_subject_or_attribute_may_not_replace(stored, newer):
    assert not may_replace(newer, stored, EN)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (("I", "home"), ("The user", "Home"), True),
        (("user", "favourite_foods"), ("USER", "favourite food"), True),
        (("user's flight", "time"), ("user", "flight time"), True),
        (("user", "current employer"), ("user", "employer"), True),
        (("用户", "住址"), ("我", "住址"), True),
        (("Ana", "employer"), ("Ana", "git account"), False),
        (("Room 101", "contents"), ("Room 102", "contents"), False),
        (("Plan A", "cost"), ("Plan B", "cost"), False),
        (("user", "home"), ("user's son", "home"), False),
        (("user", "taste for sushi"), ("user", "taste for pizza"), False),
        (("user", ""), ("user", ""), False),
        ((None, "home"), (None, "home"), False),
    ],
)
def test_same_slot(a, b, same):
    assert same_slot(a, b, EN) == same


def test_wording_ignores_only_case_spacing_and_closing_punctuation():
    assert wording("I like  Coffee.\n") == wording("i like coffee") == wording("I LIKE COFFEE!")
    assert wording("Flight TP1351 at 5 PM") == wording("flight tp1351 at 5 pm")
    assert wording("我住在 杭州。") == wording("我住在杭州")
    for a, b in [("-5", "5"), ("1.5", "15"), ("1 23", "12 3"), ("5 mW", "5 MW"), ("ok?", "ok")]:
        assert wording(a) != wording(b)


def test_names():
    assert names("Ana Silva met Tom, Eva and Tom in New York on Monday.") == [
        "Ana Silva",
        "Tom",
        "Eva",
        "New York",
    ]
    assert names("The user likes hiking.") == names("Hiking is fun.") == []


@pytest.mark.slow
@settings(deadline=None)
@given(st.text(), st.text())
def test_any_text_can_be_compared(a, b):
    assert not differs_materially(a, a, EN)
    assert may_replace(a, b, EN) in (True, False)
    assert conflicts(a, b, EN) <= differs_materially(a, b, EN)
    assert len(names(a)) == len(set(names(a)))
