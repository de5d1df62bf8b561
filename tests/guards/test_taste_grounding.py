"""A taste must follow from the ratings, and an item note from the catalogue."""

import pytest

from memorist.guards.tastes import Deed, Ungrounded, describes, ground_taste

DEEDS = [
    Deed("Heat (1995). Action, Crime, Thriller", 1),
    Deed("Fargo (1996). Comedy, Crime", 0.5),
    Deed("Scream (1996). Horror, Thriller", -1),
    Deed("Casablanca (1942). Romance", 0),
    Deed("Airplane! (1980). Comedy", 1),
]


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("The user likes crime films.", [0, 1]),
        ("The user enjoys comedies.", [1, 4]),
        ("The user likes crime thrillers.", [0]),
        ("The user loves gritty crime thrillers.", [0]),
        ("The user likes action and comedy movies.", [0, 1, 4]),
        ("The user dislikes horror.", [2]),
        ("The user doesn't like horror films.", [2]),
        ("The user is not interested in horror.", [2]),
        ("The user likes crime but not horror.", [0, 1, 2]),
        ("The user likes crime, not horror.", [0, 1, 2]),
        ("The user likes crime and dislikes horror.", [0, 1, 2]),
        ("The user prefers comedy over romance.", [1, 4]),
        ("The user loved Heat.", [0]),
    ],
)
def test_a_taste_rests_on_the_items_that_show_it(text, places):
    assert ground_taste(text, DEEDS, ["en"]) == places


@pytest.mark.parametrize(
    "text",
    [
        "The user likes horror.",
        "The user dislikes crime films.",
        "The user does not enjoy comedies.",
        "The user likes crime and horror.",
        "The user likes thrillers.",
        "The user dislikes thrillers.",
        "The user likes romance.",
        "The user likes kayaks.",
        "The user likes movies.",
        "The user likes crime but not comedy.",
        "The user is a crime reporter.",
        "The user likes knitting, sailing, opera and crime.",
        "",
    ],
)
def test_a_taste_that_the_ratings_do_not_show_is_refused(text):
    assert isinstance(ground_taste(text, DEEDS, ["en"]), Ungrounded)


def test_an_item_note_keeps_to_its_entry():
    entry = DEEDS[0].item
    assert describes("An action film about crime.", entry, ["en"])
    assert not describes("A touring kayak that folds into a backpack.", entry, ["en"])
    assert not describes("The user likes crime thrillers.", entry, ["en"])
