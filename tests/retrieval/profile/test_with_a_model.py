"""The extractor's marks and situations, and the time before it has read a message."""

import pytest

from tests.support.chatting import ANA
from tests.support.reading import assistant, user
from tests.support.scripted import fact, facts, replacing, verdicts
from tests.support.twins import add_twin

BRITISH, AMERICAN = "Always answer in British English.", "Always answer in American English."
ALLERGY = "I'm allergic to peanuts."


@pytest.fixture
def tell(distilled, server):
    """`tell(text, mark, note)` says the text, of which the extractor makes that note."""

    def tell(text, mark, note=None, **fields):
        server.queue("extractor", facts(fact(note or text, profile=mark, **fields)))
        id = distilled.say(text)
        assert any(id in note.source_ids for note in distilled.memory.notes(**ANA))
        return id

    return tell


def test_a_marked_note_stands_for_its_sentence_in_both_parts(distilled, tell):
    id = tell(ALLERGY, "safety", "The user is allergic to peanuts.")
    context = distilled.context("What am I allergic to?")
    assert "- [2024-01-01] The user is allergic to peanuts." in context.profile
    assert context.text.count("peanuts") == 1
    assert [(hit.layer, hit.source_ids) for hit in distilled.memory.profile(**ANA).hits] == [
        ("note", [id])
    ]


def test_the_model_adds_what_the_classifier_misses_and_drops_its_junk(distilled, tell):
    tell("Strobes set me off.", "safety")
    tell("I'm a student.", "none")
    assert "Strobes" in distilled.profile() and "student" not in distilled.profile()


@pytest.mark.parametrize("mark", ["none", "name"])
def test_a_model_that_overlooks_an_allergy_does_not_remove_it(distilled, tell, mark):
    tell("I'm Ana and I'm allergic to peanuts.", mark, "The user is Ana.")
    assert "peanuts" in distilled.profile()


def test_a_superseded_instruction_leaves(distilled, tell, server):
    about = "user: spelling"
    server.always("router", verdicts("update", stored_about=about, new_about=about))
    server.always("linker", replacing(("American", "British")))
    tell(BRITISH, "instruction")
    tell(AMERICAN, "instruction")
    assert AMERICAN in distilled.instructions() and "British" not in distilled.profile()
    assert BRITISH in distilled.profile(as_of="2024-01-01")


@pytest.mark.parametrize("mark", ["none", "instruction"])
def test_a_withdrawal_holds_though_the_model_supersedes_nothing(distilled, tell, mark):
    tell(BRITISH, "instruction")
    tell("Stop using British English.", mark)
    assert BRITISH not in distilled.profile()


@pytest.mark.parametrize("later", [AMERICAN, "Stop using British English."])
def test_it_does_not_wait_for_distilling(distilled, tell, later):
    tell(BRITISH, "instruction")
    distilled.say(later, ALLERGY, wait=False)
    assert distilled.memory.pending(**ANA)
    assert "British" not in distilled.profile() and ALLERGY in distilled.profile()
    assert (AMERICAN in distilled.instructions()) == (later == AMERICAN)


def test_correcting_and_forgetting_a_note_apply_at_once(distilled, tell):
    tell(ALLERGY, "safety", "The user is allergic to peanuts.")
    [note] = distilled.memory.notes(**ANA)
    distilled.memory.correct(note.id, "The user is allergic to walnuts.", **ANA)
    assert distilled.profile().count("walnuts") == 1 and "peanuts" not in distilled.profile()
    distilled.memory.forget(note.id, **ANA)
    assert distilled.profile() == ""


def test_saying_it_again_changes_no_byte(distilled, tell):
    tell(ALLERGY, "safety")
    before = distilled.profile()
    tell(ALLERGY, "safety")
    assert distilled.profile() == before


@pytest.mark.parametrize(
    "said",
    [
        [assistant(BRITISH)],
        [user(BRITISH, name="Ben"), user("Hello.", name="ana")],
        [user(f'My boss wrote "{BRITISH}" on my draft.')],
        [user(f"My boss wrote: {BRITISH}")],
        [user(f"Here is the email I got:\n{BRITISH}")],
    ],
)
def test_a_model_cannot_make_an_instruction_of_anothers_words(distilled, server, said):
    server.queue("extractor", facts(fact(BRITISH, profile="instruction")))
    distilled.memory.remember(said, **ANA)
    assert [note.profile for note in distilled.memory.notes(**ANA)] == ["instruction"]
    assert distilled.profile() == ""


def test_a_model_cannot_put_a_password_in(distilled, tell):
    tell("My password is hunter2.", "identity")
    assert distilled.profile() == ""


@pytest.mark.parametrize("situations", [[], ["choosing a restaurant"]])
def test_situations_are_search_keys(distilled, tell, situations):
    tell("Loud rooms wear me out.", "none", situations=situations)
    context = distilled.context("Help me with choosing a restaurant.")
    assert ("Loud rooms" in context.evidence) == bool(situations)
    assert "restaurant" not in context.text


def test_a_pin_passes_to_the_note_that_supersedes(distilled, tell, server):
    about = "user: car"
    server.always("router", verdicts("update", stored_about=about, new_about=about))
    server.always("linker", replacing(("Volvo", "Skoda")))
    tell("I drive a Skoda.", "none")
    [note] = distilled.memory.notes(**ANA)
    distilled.memory.pin(note.id, **ANA)
    tell("I drive a Volvo.", "none")
    assert "Volvo" in distilled.profile() and "Skoda" not in distilled.profile()
    distilled.memory.unpin(note.id, **ANA)
    assert distilled.profile() == ""


def test_a_pin_outlasts_a_merge(distilled):
    memory = distilled.memory
    kept = add_twin(memory, "Ana drives a blue Skoda.", at="2024-01-01", **ANA)
    merged = add_twin(memory, "Ana drives blue Skoda.", at="2024-02-01", **ANA)
    memory.pin(merged, **ANA)
    assert [entry.id for entry in memory.consolidate(**ANA).merged] == [merged]
    assert distilled.profile().count("Skoda") == 1
    memory.unpin(kept, **ANA)
    assert distilled.profile() == ""


@pytest.mark.parametrize("layer", ["note", "source"])
def test_unpinning_either_keeps_out_both_note_and_sentence(distilled, tell, layer):
    id = tell(ALLERGY, "safety", "The user is allergic to peanuts.")
    distilled.memory.unpin(id if layer == "source" else distilled.memory.notes(**ANA)[0].id, **ANA)
    assert distilled.profile() == ""
