import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memorist.guards.differences import (
    details_differ,
    is_small_edit,
    names,
    new_details,
    only_adds,
    same_slot,
    same_words,
    wording,
)
from tests.support.paths import CASES


def pairs(*labels):
    """The model-labelled (stored, newer) pairs with one of these labels."""
    files = sorted((CASES).glob("*fact-pairs.jsonl"))
    rows = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]
    return [(row["stored"], row["newer"]) for row in rows if row["label"] in labels]


@pytest.mark.parametrize(("stored", "newer"), pairs("change", "distinct"))
def test_changed_and_distinct_facts_differ(stored, newer):
    assert wording(stored) != wording(newer)
    assert not same_words(stored, newer)


@pytest.mark.parametrize(
    ("text", "new"),
    [
        ("The rent in Porto is 1200.", []),
        ("The rent was due on 2025-03-07.", ["2025"]),
        ("The rent in Braga is 1,250.", ["1250", "Braga"]),
    ],
)
def test_new_details_are_the_figures_and_names_that_were_not_shown(text, new):
    assert new_details(text, ["I pay 1,200 in porto", "on 7/3"]) == new


def test_a_text_only_adds_if_it_keeps_every_word_and_sign_in_order():
    assert only_adds("Ana has a dog called Biscuit.", "Ana has a dog.")
    assert not only_adds("Ana's son has a dog.", "Ana has a dog.")
    assert not only_adds("Ana has a dog.", "Ana has a dog.")
    assert not only_adds("It is set to 18 now.", "It is set to -18.")
    assert not only_adds("Eva still owes Tom.", "Tom owes Eva.")


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("user: home", "The user's Home", True),
        ("user: favourite_food", "USER: favourite food", True),
        ("user's flight: time", "user: flight time", True),
        ("用户: 住址", "用户：住址", True),
        ("Ana: employer", "Ana: git account", False),
        ("Room 101: contents", "Room 102: contents", False),
        ("Plan A: cost", "Plan B: cost", False),
        ("user: home", "user's son: home", False),
        ("user:", "user:", False),
        ("", "", False),
    ],
)
def test_same_slot(a, b, same):
    assert same_slot(a, b) == same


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
    assert names("Room 101 is where I gave Tom 5 apples in March 2019.") == ["Room 101", "Tom"]
    assert names("The user likes hiking.") == names("Hiking is fun.") == []


@pytest.mark.slow
@settings(deadline=None)
@given(st.text(), st.text())
def test_any_text_can_be_compared(a, b):
    assert same_words(a, a) and is_small_edit(a, a) and not only_adds(a, a)
    assert details_differ(a, b) == details_differ(b, a)
    assert len(names(a)) == len(set(names(a)))


def test_a_month_that_was_named_is_no_new_figure():
    said = ["[2025-03-07] I start on the 7th of April"]
    assert new_details("It starts on 2025-04-07.", said) == []
    assert new_details("It starts on 2025-05-07.", said) == ["5"]
