"""The linker and the evolver: links, replacements in any order, and guarded revisions."""

from itertools import permutations

import pytest

from tests.support.reading import ids, texts
from tests.support.scripted import (
    Fault,
    fact,
    facts,
    linking,
    replacing,
    revising,
    ruling,
    verdicts,
)
from tests.workflows.remember.test_updates import PAIRS, state

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}
TENT, HIKE = "The user bought a tent.", "The user plans a camping trip in Norway."
JOBS = {"2024-01-10": "Acme", "2024-04-10": "Birch", "2024-07-10": "Cedar"}


def tell_job(memory, server, day):
    employer = JOBS[day]
    found = fact(
        f"The user works as a night nurse at {employer}.", subject="user", attribute="employer"
    )
    server.queue("extractor", facts(found))
    return memory.remember(f"I work as a night nurse at {employer}.", at=day, session_id=day, **ANA)


def linked_pair(memory, server):
    server.always("linker", linking(("tent", "camping"), relation="intent_evolution"))
    receipt = state(memory, TENT, HIKE)
    return *memory.notes(**ANA), receipt


def test_a_link_has_a_type_a_reason_and_a_time(modelled, server):
    tent, hike, _ = linked_pair(modelled, server)
    [link] = modelled.links(tent.id, **ANA)
    assert (link.from_id, link.to_id, link.relation) == (hike.id, tent.id, "intent_evolution")
    assert (link.reason, link.model) == ("the same matter", "scripted-model")
    assert modelled.links(hike.id, **ANA) == [link]
    assert modelled.links(tent.id, as_of="2024-01-01", **ANA) == []


def test_a_reason_with_an_invented_name_is_not_kept(modelled, server):
    server.always("linker", linking(("tent", "camping"), reason="both are gifts from Henrik"))
    state(modelled, TENT, HIKE)
    [link] = modelled.links(modelled.notes(**ANA)[0].id, **ANA)
    assert link.reason == "shared topic"


@pytest.mark.parametrize("agent", ["router", "linker"])
@pytest.mark.parametrize("days", list(permutations(JOBS)))
def test_the_latest_value_holds_in_any_order_of_arrival(modelled, server, days, agent):
    replacers = {
        "router": verdicts("replace"),
        "linker": replacing(*permutations(JOBS.values(), 2), about=""),
    }
    server.always(agent, replacers[agent])
    for day in days:
        tell_job(modelled, server, day)
    for as_of, employer in (("2024-02-01", "Acme"), ("2024-05-01", "Birch"), (None, "Cedar")):
        assert texts(modelled.notes(as_of=as_of, **ANA)) == [
            f"The user works as a night nurse at {employer}."
        ]
    history = modelled.history(modelled.notes(**ANA)[0].id, **ANA)
    assert [note.superseded for note in history] == [True, True, False]
    found = modelled.recall("Where do I work?", **ANA)
    marks = {hit.text: hit.superseded for hit in found if hit.layer == "source"}
    assert marks == {
        f"I work as a night nurse at {name}.": name != "Cedar" for name in JOBS.values()
    }
    assert not any(hit.superseded for hit in modelled.recall("work", as_of="2024-02-01", **ANA))


def test_of_two_values_in_one_window_the_later_holds(modelled, server):
    def backwards(request):
        slots = {"new_about": "user: home", "other_about": "user: home"}
        return {"replacements": [{"new": 1, "other": 2, **slots}], "links": []}

    server.always("linker", backwards)
    modelled.add_facts(["The user lives in Berlin.", "The user moved to Porto."], **ANA)
    assert texts(modelled.notes(**ANA)) == ["The user moved to Porto."]


def test_the_linker_alone_cannot_retire_another_attribute(modelled, server):
    said = ["Ana is an engineer at Acme.", "Ana runs Acme's Git account."]
    server.always("linker", replacing(("engineer", "Git"), about=""))
    server.always("verifier", ruling("unsupported"))
    receipt = state(modelled, *said)
    assert texts(modelled.notes(**ANA)) == said
    assert "the verifier did not confirm" in receipt.skipped[0].reason


def test_every_change_reaches_the_model_with_the_fact_it_replaces(
    open_memory, open_modelled, server
):
    changes = [pair for pair in PAIRS if pair["label"] == "change"]
    crowd = [
        f"The user {verb} {thing}." for verb in ("likes", "owns", "visited") for thing in CROWD
    ]
    open_memory().add_facts(crowd + [pair["stored"] for pair in changes], at="2024-01-01", **ANA)
    memory, unseen = open_modelled(), []
    for pair in changes:
        server.requests.clear()
        memory.add_facts(pair["newer"], at="2024-02-01", **ANA)
        if not any(pair["stored"] in r.input and pair["newer"] in r.input for r in server.requests):
            unseen.append(pair)
    assert unseen == []


CROWD = [
    f"a {colour} {thing}"
    for colour in ("small", "famous", "quiet")
    for thing in ("garden", "museum", "boat", "bakery", "library", "farm", "theatre")
]


def test_a_note_on_the_same_attribute_is_shown_however_it_is_worded(modelled, server):
    slot = {"subject": "user", "attribute": "commute"}
    said = ["The user cycles.", "The user's season ticket covers the ferry."]
    for day, text in enumerate(said, 1):
        modelled.add_facts([f"The user has a ticket for {x} {day}." for x in CROWD], **ANA)
        server.queue("extractor", facts(fact(text, **slot)))
        modelled.remember(text, session_id=str(day), **ANA)
    assert all(text in server.requests_of("linker")[-1].input for text in said)


def test_a_failed_linker_leaves_the_notes_and_pending_links(modelled, server):
    server.queue("linker", "no", "still no")
    tent, hike, receipt = linked_pair(modelled, server)
    assert ids(receipt.added) == ids(receipt.pending) == ids(receipt.failed) == [hike.id]
    assert [(item.id, item.stage) for item in modelled.pending(**ANA)] == [(hike.id, "link")]
    modelled.flush()
    assert (len(modelled.links(tent.id, **ANA)), modelled.pending(**ANA)) == (1, [])


def test_facts_stored_with_no_model_are_linked_by_a_later_flush(open_memory, open_modelled, server):
    plain = open_memory()
    state(plain, "The user lives in Berlin.", "The user moved to Porto.")
    assert plain.pending(**ANA) == []
    server.always("linker", replacing(("Berlin", "Porto")))
    open_modelled().flush()
    assert texts(plain.notes(**ANA)) == ["The user moved to Porto."]


def test_evolving_makes_a_version_and_keeps_the_text_and_its_time(modelled, server):
    labels = {
        "context": "Gear for the trip to Norway.",
        "keywords": ["bivouac"],
        "tags": ["outdoors"],
    }
    server.always("evolver", revising("tent", **labels))
    tent, *_ = linked_pair(modelled, server)
    first, second = modelled.history(tent.id, **ANA)
    assert second.model_dump(include=set(labels)) == labels
    assert (second.text, second.at, second.change) == (TENT, first.at, "evolved")
    assert modelled.notes(as_of="2024-01-01", **ANA) == [first]
    assert modelled.recall("bivouac", **ANA)[0].id == tent.id


@pytest.mark.parametrize(
    "reply",
    [{"notes": [{"note": 3, "tags": ["x"]}]}, {"notes": [{"note": 0, "tags": ["x"]}]}],
)
def test_the_evolver_cannot_name_a_note_it_was_not_shown(modelled, server, reply):
    modelled.add_facts("Der Zug fährt um acht.", at="2023-01-01", **ANA)
    server.always("evolver", reply)
    *notes, receipt = linked_pair(modelled, server)
    assert [(note.version, note.tags) for note in notes] == [(1, [])] * 3
    assert receipt.usage.by_agent["evolver"].failures == 1
    assert "evolver" in receipt.failed[0].reason


def test_evolving_keeps_the_language(modelled, server):
    said = ["我周末带狗去公园", "我的狗叫豆豆"]
    server.always("linker", linking(("公园", "豆豆"), reason="都关于狗"))
    server.always("evolver", revising("公园", context="Walks the dog.", keywords=["遛狗", "park"]))
    state(modelled, *said)
    walk, dog = modelled.notes(**ANA)
    assert (walk.text[:8], walk.context, walk.keywords, dog.text) == (
        said[0],
        None,
        ["遛狗"],
        said[1],
    )


def test_an_invented_detail_is_refused_and_reported(modelled, server):
    server.always("evolver", revising("tent", context="It cost 400 euros."))
    tent, _, receipt = linked_pair(modelled, server)
    assert (tent.version, tent.context) == (1, None)
    assert "number" in receipt.skipped[0].reason


@pytest.mark.parametrize(("relation", "left"), [("none", []), ("complementary", ["complementary"])])
def test_the_evolver_can_correct_a_link(modelled, server, relation, left):
    server.always("evolver", {"notes": [], "links": [{"link": 1, "relation": relation}]})
    tent, *_ = linked_pair(modelled, server)
    assert [link.relation for link in modelled.links(tent.id, **ANA)] == left


def test_an_outage_while_linking_is_asked_about_once(open_modelled, server):
    server.always("linker", Fault(401))
    receipt = open_modelled().add_facts([f"The user likes {thing}." for thing in CROWD * 2], **ANA)
    assert server.calls("linker") == 1
    assert len(receipt.pending) == len(receipt.added) == len(CROWD)
