"""Recall follows links for two hops, within its filters and never into the future."""

from itertools import pairwise

import pytest

from memorist.retrieval.index import note_passages
from tests.support.shelf import day, small_talk

pytestmark = pytest.mark.slow

QUERY = "What present should I buy for my sister?"
CHAIN = [
    "The user's sister is called Rita",
    "Rita moved to Tromsø",
    "Tromsø gets no daylight in December",
    "Vitamin D levels fall without sunshine",
]


def fill(shelf):
    """Four notes, each from a session and a day of its own, among many others.

    None opens its session, so that only the first scores enough to start a walk.
    """
    turns = small_talk(shelf)
    shelf.add_notes([shelf.record(f"Chore {n} is done", [id]) for n, id in enumerate(turns[::2])])
    notes = []
    for n, text in enumerate(CHAIN):
        _, said = shelf.say("Hello", text, session_id=f"chain{n}", at=day(30 + n))
        notes.append(shelf.note(text, [said], day(30 + n)))
    return notes


def join(shelf, notes):
    for start, end in ((0, 1), (2, 1), (2, 3)):
        shelf.link(notes[start], notes[end], day(40))
    return notes


def lifted(shelf, k=10, **filters):
    return [hit.id for hit in shelf.recall(QUERY, k=k, **filters) if "links" in hit.why]


def test_a_note_two_links_away_is_found_and_one_three_away_is_not(shelf):
    notes = fill(shelf)
    before = shelf.recall(QUERY)
    assert notes[2] not in [hit.id for hit in before]
    join(shelf, notes)
    after = shelf.recall(QUERY)
    (found,) = [hit for hit in after if hit.id == notes[2]]
    assert found.why["links"] > 0 and sum(found.why.values()) == pytest.approx(found.score)
    assert after[0] == before[0]
    assert notes[3] not in lifted(shelf, k=200)


@pytest.mark.parametrize(
    ("policy", "hops"),
    [({"link_hops": 1}, 1), ({"link_hops": 9}, 2), ({"links": 0}, 0), ({"link_starts": 0}, 0)],
)
def test_the_policy_bounds_the_walk(open_shelf, policy, hops):
    shelf = open_shelf(policy=policy)
    notes = join(shelf, fill(shelf))
    assert lifted(shelf, k=200) == notes[1 : 1 + hops]


def test_a_link_counts_only_while_it_holds(shelf):
    notes = fill(shelf)
    unlinked = shelf.recall(QUERY, as_of=day(39))
    join(shelf, notes)
    shelf.link(notes[2], notes[1], day(50), removed=True, version=2)
    assert shelf.recall(QUERY, as_of=day(39)) == unlinked
    assert lifted(shelf, as_of=day(49)) == notes[1:3]
    assert lifted(shelf) == notes[1:2]


def test_a_link_leads_to_the_version_of_that_time(shelf):
    notes = join(shelf, fill(shelf))
    source = shelf.say("Dark in January too", at=day(60))
    shelf.note("Tromsø is dark until January", source, day(60), id=notes[2], version=2)
    assert CHAIN[2] in [hit.text for hit in shelf.recall(QUERY, as_of=day(59))]
    assert "Tromsø is dark until January" in [hit.text for hit in shelf.recall(QUERY)]


def test_a_note_that_the_filters_bar_is_no_stepping_stone(shelf):
    notes = join(shelf, fill(shelf))
    assert lifted(shelf, k=200, exclude_session="chain1") == []
    assert lifted(shelf, k=200, until=day(31)) == notes[1:2]


def test_where_notes_are_not_wanted_a_link_leads_to_the_source(shelf):
    join(shelf, fill(shelf))
    hits = shelf.recall(QUERY, kinds=["message"])
    assert {hit.layer for hit in hits} == {"source"}
    assert CHAIN[2] in [hit.text for hit in hits if "links" in hit.why]


def test_links_pass_to_the_note_that_absorbed_theirs(shelf):
    notes = join(shelf, fill(shelf))
    source = shelf.say("She lives up north", at=day(45))
    heir = shelf.note("Rita lives in Tromsø", source, day(45))
    shelf.note(CHAIN[1], source, day(50), id=notes[1], version=2, merged_into=heir)
    assert lifted(shelf) == [heir, notes[2]]
    assert lifted(shelf, as_of=day(49)) == notes[1:3]


def test_a_link_to_an_old_value_lifts_the_current_one(shelf):
    notes = join(shelf, fill(shelf))
    new = shelf.note("Rita moved to Cadiz", shelf.say("Cadiz now", at=day(50)), day(50))
    shelf.supersede(notes[1], new, day(50))
    found = lifted(shelf, k=200)
    assert new in found and notes[1] not in found


def test_the_step_runs_only_when_there_is_a_link_to_follow(shelf):
    def steps():
        run = shelf.graph.stream({"query": QUERY, "user_id": "ana"})
        return [name for step in run for name in step]

    notes = fill(shelf)
    assert steps()[-2] == "fuse"
    join(shelf, notes)
    assert steps()[-3:] == ["fuse", "follow_links", "rerank"]


def test_a_note_is_also_found_by_the_meaning_of_its_tags_and_context(open_shelf):
    shelf = open_shelf(policy={"keyword_depth": 0})
    source = shelf.say("Some things to keep")
    labels = {"tags": ["veterinary"], "context": "The puppy's vaccination"}
    records = [
        shelf.record("The appointment is at nine", source, **labels),
        shelf.record("The appointment is at ten", source),
        shelf.record("The zoo opens in spring", source),
    ]
    shelf.add_notes(records)
    assert shelf.ids("dog doctor", kinds="fact")[0] == records[0].note.id
    tagged, bare, _ = ([p.text for p in note_passages(r.note, ["en"])] for r in records)
    assert tagged[0] == "The appointment is at nine" and "veterinary" in tagged[1]
    assert bare == ["The appointment is at ten"]


def test_the_links_that_the_linker_makes_are_followed(modelled, server):
    def chain(request):
        numbers = [request.number_of(text) for text in CHAIN[:3]]
        pairs = pairwise(numbers)
        return {"links": [{"new": a, "other": b, "relation": "shared_topic"} for a, b in pairs]}

    gifts = ["scarf", "novel", "teapot", "lamp", "kite", "puzzle", "vase", "clock", "mug", "pen"]
    wishes = [f"The shop {verb} a {gift}" for gift in gifts for verb in ("sells", "wraps")]
    modelled.add_facts(wishes, user_id="ana", at=day(1))
    server.queue("linker", chain)
    modelled.add_facts(CHAIN[:3], user_id="ana", at=day(2))
    hits = modelled.recall("What is my sister called?", user_id="ana")
    assert CHAIN[2] in [hit.text for hit in hits if "links" in hit.why]
