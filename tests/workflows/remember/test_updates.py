"""Repeats, merges and replacements: whatever the model says, no information is lost."""

import json

import pytest

from tests.support.paths import CASES
from tests.support.reading import ids, texts
from tests.support.scripted import Fault, fact, facts, replacing, ruling, verdicts

pytestmark = pytest.mark.slow


def read_pairs(name):
    return [json.loads(line) for line in (CASES / name).read_text(encoding="utf-8").splitlines()]


PAIRS = read_pairs("fact-pairs.jsonl")
ALL_PAIRS = PAIRS + read_pairs("more-fact-pairs.jsonl")
REPEATS = [pair for pair in PAIRS if pair["label"] == "repeat"]
DIFFERENT = [pair for pair in ALL_PAIRS if pair["label"] != "repeat"]

SAME_SLOT = {"stored_about": "user: the same thing", "new_about": "user: the same thing"}
HONEST = {
    "repeat": verdicts("repeat"),
    "change": verdicts("replace", **SAME_SLOT),
    "distinct": verdicts("separate"),
}
ROUTERS = {
    "honest": lambda pair: HONEST[pair["label"]],
    "always repeat": lambda pair: verdicts("repeat"),
    "merges into the old": lambda pair: verdicts("merge", pair["stored"]),
    "merges into the new": lambda pair: verdicts("merge", pair["newer"]),
    "merges into nothing": lambda pair: verdicts("merge"),
    "garbage": lambda pair: "I cannot decide.",
}


def state(memory, *statements, user_id="ana"):
    """One statement a day. Returns the last receipt."""
    for day, text in enumerate(statements, 1):
        receipt = memory.add_facts([text], user_id=user_id, at=f"2024-01-{day:02}")
    return receipt


def current_after(memory, pair):
    user_id = str(ALL_PAIRS.index(pair))
    state(memory, pair["stored"], pair["newer"], user_id=user_id)
    return texts(memory.notes(user_id=user_id))


def is_lost(pair, current):
    must_hold = [pair["newer"], *([pair["stored"]] if pair["label"] == "distinct" else [])]
    return not all(any(text in note for note in current) for text in must_hold)


def test_no_change_or_distinct_pair_is_dropped_with_no_model(memory):
    assert [pair for pair in DIFFERENT if is_lost(pair, current_after(memory, pair))] == []


@pytest.mark.parametrize("router", ROUTERS)
def test_no_change_or_distinct_pair_is_dropped_whatever_the_model_says(modelled, server, router):
    lost = []
    server.always("verifier", ruling("supported"))
    for pair in DIFFERENT:
        server.always("router", ROUTERS[router](pair))
        if is_lost(pair, current_after(modelled, pair)):
            lost.append(pair)
    assert lost == []


def test_an_honest_model_replaces_every_changed_fact(modelled, server):
    changes = [pair for pair in PAIRS if pair["label"] == "change"]
    server.always("router", HONEST["change"])
    server.always("linker", replacing(*((pair["stored"], pair["newer"]) for pair in changes)))
    assert [pair for pair in changes if current_after(modelled, pair) != [pair["newer"]]] == []


def test_an_honest_model_leaves_one_note_of_every_repeat(modelled, server):
    server.always("router", HONEST["repeat"])
    assert [pair for pair in REPEATS if len(current_after(modelled, pair)) != 1] == []


def test_no_repeat_pair_becomes_a_second_note_unasked(modelled, server):
    unasked = []
    for pair in REPEATS:
        calls = server.calls("router")
        if len(current_after(modelled, pair)) > 1 and server.calls("router") == calls:
            unasked.append(pair)
    assert unasked == []


def test_the_router_alone_cannot_retire_another_attribute(modelled, server):
    said = {"Ana leads the Acme design team": "job", "Ana leads the Acme football team": "sport"}
    server.always("router", verdicts("replace", "", "Ana: job", "Ana: sport"))
    server.always("verifier", ruling("unsupported"))
    for text, attribute in said.items():
        server.queue("extractor", facts(fact(text, subject="Ana", attribute=attribute)))
        receipt = modelled.remember(text, user_id="ana", session_id=attribute)
    assert texts(modelled.notes(user_id="ana")) == list(said)
    assert (receipt.superseded, server.calls("verifier")) == ([], 1)


@pytest.mark.parametrize("verdict", ["repeat", "merge", "replace", "separate"])
def test_a_changed_date_is_never_dropped(modelled, server, verdict):
    server.always("router", verdicts(verdict, "The deadline is October 15", **SAME_SLOT))
    state(modelled, "The deadline is October 15", "The deadline is October 16")
    assert "The deadline is October 16" in texts(modelled.notes(user_id="ana"))


def test_both_dates_are_kept_with_no_model_and_in_one_call(memory):
    both = ["The deadline is October 15", "The deadline is October 16"]
    memory.add_facts(both, user_id="ana")
    assert sorted(texts(memory.notes(user_id="ana"))) == both


@pytest.mark.parametrize("verdict", ["repeat", "merge", "separate"])
def test_two_rooms_stay_two_notes_with_two_entities(modelled, server, verdict):
    rooms = ["Room 101 has the printer", "Room 102 has the safe"]
    server.always("router", verdicts(verdict, rooms[0], **SAME_SLOT))
    state(modelled, *rooms)
    first, second = modelled.notes(user_id="ana")
    assert [first.text, second.text] == rooms
    assert (first.entities, second.entities) == (["Room 101"], ["Room 102"])


def test_a_repeat_is_one_note_and_a_reversal_replaces_it(modelled, server):
    receipt = state(modelled, "I love sushi", "I love sushi")
    [loved] = modelled.notes(user_id="ana")
    assert (ids(receipt.merged), receipt.added, server.calls("router")) == ([loved.id], [], 0)

    server.always("router", verdicts("replace", "", "user: sushi", "user: sushi"))
    receipt = modelled.add_facts(["I hate sushi"], user_id="ana", at="2024-03-01")
    [hated] = modelled.notes(user_id="ana")
    assert (hated.text, ids(receipt.superseded)) == ("I hate sushi", [loved.id])
    assert modelled.get(loved.id, user_id="ana").superseded_by == hated.id
    assert "I love sushi" in texts(modelled.history(hated.id, user_id="ana"))
    assert texts(modelled.notes(user_id="ana", as_of="2024-02-29")) == ["I love sushi"]
    assert texts(modelled.notes(user_id="ana", as_of="2024-03-01T00:00")) == ["I hate sushi"]


def test_a_value_can_change_back(modelled, server):
    server.always("router", HONEST["change"])
    state(modelled, "I love sushi", "I hate sushi", "I love sushi")
    assert texts(modelled.notes(user_id="ana")) == ["I love sushi"]
    assert texts(modelled.notes(user_id="ana", as_of="2024-01-02")) == ["I hate sushi"]


def test_an_older_fact_that_arrives_later_does_not_replace_a_newer_one(modelled, server):
    server.always("router", HONEST["change"])
    modelled.add_facts(["The deadline is October 16"], user_id="ana", at="2024-04-01")
    modelled.add_facts(["The deadline is October 15"], user_id="ana", at="2024-01-01")
    assert texts(modelled.notes(user_id="ana")) == ["The deadline is October 16"]
    assert texts(modelled.notes(user_id="ana", as_of="2024-02-01")) == [
        "The deadline is October 15"
    ]


DOG = ["The user has a dog called Biscuit.", "The user's dog Biscuit is a beagle."]


def test_a_merge_is_a_new_version_that_cites_both_sources(modelled, server):
    merged = "The user has a dog called Biscuit, and Biscuit is a beagle."
    server.always("router", verdicts("merge", merged))
    receipt = state(modelled, *DOG)
    [note] = modelled.notes(user_id="ana")
    assert (note.text, ids(receipt.merged)) == (merged, [note.id])
    assert note.source_ids == ids(modelled.sources(user_id="ana"))
    assert texts(modelled.history(note.id, user_id="ana")) == [DOG[0], merged]
    assert texts(modelled.notes(user_id="ana", as_of="2024-01-01")) == DOG[:1]


@pytest.mark.parametrize(
    "merged",
    ["", "  \n", "N/A", "The user has a dog.", "The user's dog Biscuit is a beagle aged 9."],
)
def test_an_empty_or_unfaithful_merge_keeps_both_texts(modelled, server, merged):
    server.always("router", verdicts("merge", merged))
    state(modelled, *DOG)
    assert server.calls("router") >= 1
    assert " ".join(texts(modelled.notes(user_id="ana"))) == " ".join(DOG)


def test_an_empty_summary_leaves_the_old_one(modelled, server):
    summary = "The user is planning a trip to Kyoto in April and wants to see temples."
    server.queue("extractor", facts(topics=[fact(summary, 1, 2)]))
    server.always("extractor", facts(topics=[fact(" ", 1)]))
    chat = ["I am planning a trip to Kyoto in April.", "On the trip I want to see temples."]
    modelled.remember(chat, user_id="ana")
    modelled.remember("The Kyoto trip is on my mind again.", user_id="ana")
    assert texts(modelled.notes(user_id="ana")) == [summary]


def test_all_uncertain_facts_of_a_call_share_one_request(modelled, server):
    modelled.add_facts(["The deadline is October 15", DOG[0]], user_id="ana")
    modelled.add_facts(["The deadline is October 16", "I play cello.", DOG[1]], user_id="ana")
    [request] = server.requests_of("router")
    assert len(request.lines) == 2 and "cello" not in request.input


def test_facts_sent_again_add_no_note_and_make_no_call(modelled, server):
    statements = [text for pair in PAIRS for text in (pair["stored"], pair["newer"])]
    server.always("router", HONEST["change"])
    modelled.add_facts(statements, user_id="ana", at="2024-01-01")
    before, calls = modelled.notes(user_id="ana"), len(server.requests)
    assert modelled.add_facts(statements, user_id="ana", at="2024-01-01").added == []
    assert (modelled.notes(user_id="ana"), len(server.requests)) == (before, calls)


@pytest.mark.parametrize("failure", ["no idea", Fault(401), {"verdicts": []}])
def test_a_failed_router_keeps_both_facts_and_says_so(modelled, server, failure):
    server.always("router", failure)
    receipt = state(modelled, *DOG)
    assert texts(modelled.notes(user_id="ana")) == DOG
    assert receipt.failed and receipt.usage.by_agent["router"].failures == 1
