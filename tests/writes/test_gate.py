import json

import numpy as np
import pytest

from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.guards.differences import wording
from memorist.stores.embedder import Embedder
from memorist.writes.notes.novelty_score import (
    Decision,
    Neighbour,
    Spread,
    decide,
    decide_as_published,
)
from tests.guards.test_differences import pairs
from tests.support.paths import SHARED_DATA

pytestmark = pytest.mark.slow

EMBED = Embedder(DEFAULT_EMBEDDER).documents
LOCOMO = SHARED_DATA / "locomo/locomo10.json"


def against(texts, vectors, text, vector):
    """The decision for one text, and the stored text that it names."""
    nearest = np.argsort(-(vectors @ vector))[:20]
    neighbours = [Neighbour(texts[index], vectors[index]) for index in nearest]
    spread = Spread(len(texts), float(np.linalg.norm(vectors.mean(axis=0))))
    decision = decide(text, vector, neighbours, spread)
    return decision, None if decision.neighbour is None else neighbours[decision.neighbour].text


def gate(text, *stored):
    return against(stored, EMBED(stored), text, EMBED([text])[0])


def test_the_first_fact_is_added():
    vector = EMBED(["I like tea."])[0]
    assert decide("I like tea.", vector, [], Spread(0, 0.0)) == Decision("add", None, 1.0)
    assert decide_as_published(vector, np.empty((0, len(vector)))).action == "add"


def test_a_new_users_unrelated_fact_is_added_unasked():
    assert gate("The user plays chess.", "The user lives in Berlin.")[0].action == "add"


@pytest.mark.parametrize(("stored", "newer"), pairs("change"))
def test_a_change_is_no_repeat(stored, newer):
    """One that is worded too differently for the router is added, and left to the linker."""
    assert gate(newer, stored)[0].action != "repeat"


@pytest.mark.parametrize(
    ("stored", "newer"),
    [
        ("The user lives in Berlin.", "The user lives in Porto."),
        ("I live in Braga.", "I live in Lisbon now."),
        ("The user weighs 80 kg.", "The user now weighs 74 kg."),
        ("The user eats meat.", "The user no longer eats meat."),
    ],
)
def test_a_change_of_a_few_words_goes_to_the_router(stored, newer):
    assert gate(newer, stored)[0].action == "ask"


@pytest.mark.parametrize(("stored", "newer"), pairs("change", "distinct"))
def test_even_identical_vectors_discard_nothing(stored, newer):
    vector = EMBED([stored])[0]
    assert decide(newer, vector, [Neighbour(stored, vector)], Spread(1, 1.0)).action == "ask"


@pytest.mark.parametrize(("stored", "newer"), pairs("repeat"))
def test_a_repeat_is_never_added_unasked(stored, newer):
    assert gate(newer, stored)[0].action != "add"


@pytest.mark.parametrize("newer", ["the user is vegetarian", "The user is a vegetarian."])
def test_the_same_words_are_a_repeat(newer):
    decision, shown = gate(newer, "The user likes tea.", "The user is vegetarian.")
    assert (decision.action, shown) == ("repeat", "The user is vegetarian.")


def test_a_known_wording_is_a_repeat_however_far_its_note_has_moved():
    text, merged = "I have a dog.", "Biscuit, a beagle, turned three."
    vector, stored = EMBED([text, merged])
    decision = decide(text, vector, [Neighbour(merged, stored, [wording(text)])], Spread(1, 1))
    assert (decision.action, decision.neighbour) == ("repeat", 0)


def test_the_model_is_shown_the_note_that_may_be_replaced():
    stored = "The user's sister often spends a week in Porto.", "The user lives in Berlin."
    decision, shown = gate("The user lives in Porto.", *stored)
    assert (decision.action, shown) == ("ask", "The user lives in Berlin.")


def test_twenty_neighbours_give_the_novelty_of_the_whole_store():
    texts = sorted({text for pair in pairs("change", "distinct") for text in pair})
    text = "The user grows tomatoes."
    vectors, vector = EMBED(texts), EMBED([text])[0]
    whole = decide_as_published(vector, vectors).novelty
    assert against(texts, vectors, text, vector)[0].novelty == pytest.approx(whole, abs=1e-4)


def test_the_published_gate_drops_a_new_users_second_fact():
    first, second = EMBED(["The user likes pizza.", "The user likes sushi."])
    assert decide_as_published(second, first[None]).action == "repeat"


@pytest.mark.skipif(not LOCOMO.exists(), reason="needs the LoCoMo data set")
def test_most_of_a_real_conversations_facts_are_settled_unasked():
    sessions = json.loads(LOCOMO.read_text("utf-8"))[0]["observation"].values()
    texts = [fact for session in sessions for facts in session.values() for fact, _ in facts]
    vectors = EMBED(texts)
    actions = [
        against(texts[:n], vectors[:n], texts[n], vectors[n])[0].action
        for n in range(1, len(texts))
    ]
    assert actions.count("ask") <= 0.15 * len(actions)
