"""Notes in recall: as keys to their sources, as hits, and when they are out of date."""

import pytest

from tests.support.shelf import day, small_talk


def test_a_note_leads_to_a_source_that_shares_no_word_with_the_question(shelf):
    small_talk(shelf)
    (source,) = shelf.say("Yes, since 2019", at=day(30))
    note = shelf.note("The user has been vegetarian since 2019", [source], day(30))
    assert shelf.ids("Am I vegetarian?", k=2) == [source, note]
    assert shelf.ids("Am I vegetarian?", k=1, kinds=["message"]) == [source]


def test_of_two_notes_on_one_message_the_matching_one_is_first(shelf):
    source = shelf.say("I play chess and I live in Oslo")
    notes = [shelf.note(text, source) for text in ("Plays chess", "Lives in Oslo")]
    assert shelf.ids("chess", kinds="fact") == notes
    assert shelf.ids("Oslo", kinds="fact") == notes[::-1]


def test_a_broad_topic_does_not_crowd_out_direct_evidence(shelf):
    turns = small_talk(shelf)
    direct = [
        shelf.say(text, at=day(30 + 2 * number))[0]
        for number, text in enumerate(["I planted tulips", "I planted a pear tree"])
    ]
    topic = shelf.note("The user planted things and did chores", turns[:30], day(20), kind="topic")
    assert set(shelf.ids("What have I planted?", k=2)) == set(direct)
    assert shelf.ids("What have I planted?", kinds=["topic"]) == [topic]


def test_a_stated_fact_comes_back_once_as_its_note(shelf):
    texts = [f"Room {number} has a printer" for number in range(12)]
    notes = [shelf.note(text, shelf.say(text, kind="fact", role=None)) for text in texts]
    found = shelf.ids("Room 7")
    assert found[0] == notes[7]
    assert len(found) == 10
    assert set(found) <= set(notes)


@pytest.fixture
def jobs(shelf):
    small_talk(shelf)
    ids = {}
    for number, firm in ((25, "Acme"), (100, "Birch"), (200, "Cedar")):
        (ids[f"said {firm}"],) = shelf.say(f"I work at {firm}", at=day(number))
        ids[firm] = shelf.note(f"The user works at {firm}", [ids[f"said {firm}"]], day(number))
    shelf.supersede(ids["Acme"], ids["Birch"], day(100))
    shelf.supersede(ids["Birch"], ids["Cedar"], day(200))
    names = {id: name for name, id in ids.items()}
    return lambda *query, **filters: {
        names[hit.id]: hit.superseded for hit in shelf.recall(*query, **filters) if hit.id in names
    }


@pytest.mark.parametrize("query", ["Where do I work?", "Acme"])
def test_the_current_value_outranks_those_that_it_replaced(jobs, query):
    found = jobs(query, k=20)
    assert next(iter(found)) in ("Cedar", "said Cedar")
    assert (found["Cedar"], found["Acme"], found["said Acme"]) == (False, True, True)


def test_a_value_is_current_until_it_is_replaced(jobs):
    assert jobs("Where do I work?", as_of=day(99)) == {"said Acme": False, "Acme": False}


def test_a_question_about_the_past_gets_the_value_of_that_time(jobs):
    assert next(iter(jobs("Where did I work in January 2024?").items())) == ("said Acme", True)


def test_a_source_that_a_correction_overruled_is_marked(shelf):
    (source,) = shelf.say("My birthday is on the third")
    note = shelf.note("Birthday is on the third", [source])
    fix = shelf.say("Born on the fourth", kind="fact", role=None, at=day(5))
    shelf.note("Born on the fourth", fix, day(5), replaced=[source], id=note, version=2)
    found = [(hit.id, hit.superseded) for hit in shelf.recall("my birthday")]
    assert found == [(note, False), (source, True)]
    assert not any(hit.superseded for hit in shelf.recall("my birthday", as_of=day(4)))


@pytest.mark.parametrize(
    ("weight", "fields"),
    [("importance", {"importance": 1.0}), ("reinforcement", {"reinforcement": 0.3})],
)
@pytest.mark.parametrize("value", [0.5, 5])
def test_a_policy_can_favour_notes_that_matter(open_shelf, weight, fields, value):
    shelf = open_shelf(policy={weight: value})
    favoured = shelf.note("Likes tea", shelf.say("I like tea"), **fields)
    plain = shelf.note("Likes tea", shelf.say("I like tea", at=day(9)), day(9))
    assert shelf.ids("tea", kinds="fact") == [favoured, plain]


def test_a_message_found_for_one_fact_does_not_lift_the_successor_of_another(shelf):
    small_talk(shelf)
    source = shelf.say("I work at Acme and I keep a tortoise", at=day(30))
    old = shelf.note("The user works at Acme", source, day(30))
    new = shelf.note("The user works at Birch", shelf.say("Birch hired me", at=day(60)), day(60))
    shelf.supersede(old, new, day(60))
    assert shelf.ids("tortoise", k=1) == source


def test_a_source_that_is_filtered_out_is_no_best_match_to_resemble(shelf):
    turns = small_talk(shelf)
    for text in ("The user's report took longer than expected", "The user plays chess"):
        shelf.note(text, turns[:1])
    hits = shelf.recall("What does the user play?", kinds=["fact"])
    assert [hit.why.get("like_best", 0) for hit in hits] == [0, 0]
