"""Forgetting or editing one thing loses nothing else, and revives nothing outdated."""

import pytest

from tests.support.erasing import ANA, MARKER, SECRET, current, every_read, note_with
from tests.support.reading import ids, texts, user
from tests.support.scripted import fact, facts, linking, verbatim, verdicts

pytestmark = pytest.mark.slow

JOBS = [
    "I work as a night nurse at Acme.",
    "I work as a night nurse at Birch.",
    "I work as a night nurse at Cedar.",
]
REPLACE = verdicts("replace", stored_about="user: employer", new_about="user: employer")


@pytest.fixture
def memory(modelled, server):
    server.always("extractor", verbatim)
    return modelled


def tell(memory, day, *messages):
    return memory.remember(list(messages), **ANA, session_id=f"s{day}", at=f"2024-01-0{day}")


def stages(memory):
    return {item.id: item.stage for item in memory.pending(**ANA)}


def test_the_other_source_of_a_note_that_goes_is_queued(memory, open_memory, server):
    server.queue("extractor", facts(fact("The user keeps a parrot and bees.", 1, 2)))
    tell(memory, 1, user(SECRET, id="m1"), user("I keep bees.", id="m2"))
    modelless = open_memory()
    assert modelless.forget(ids=["m1"], **ANA).pending == ["m2"]
    assert (current(memory), stages(memory)) == ([], {"m2": "extract"})
    memory.flush()
    assert (current(memory), stages(memory)) == (["I keep bees."], {})


def test_a_stated_fact_has_its_note_back_at_once(memory, server):
    tell(memory, 1, user("I keep bees.", id="m1"))
    [stated] = memory.add_facts(["I keep bees."], **ANA, at="2024-01-02").stored
    assert len(memory.notes(**ANA)) == 1
    calls = len(server.requests)
    erasure = memory.forget(ids=["m1"], **ANA)
    assert [note.source_ids for note in memory.notes(**ANA)] == [[stated.id]]
    assert len(server.requests) == calls and stated.id not in erasure.pending


@pytest.mark.parametrize(
    ("reason", "left"), [("both are pets", "both are pets"), (f"like {MARKER}", "shared topic")]
)
def test_a_link_made_in_sight_of_it_stays_less_its_words(memory, server, reason, left):
    server.always("linker", linking(("bird", "canary"), reason=reason))
    tell(memory, 1, user(SECRET, id="m1"))
    memory.add_facts("I love every bird.", **ANA, at="2024-01-02")
    memory.add_facts("My canary sings.", **ANA, at="2024-01-03")
    memory.forget(ids=["m1"], **ANA)
    assert [link.reason for link in memory.links(note_with(memory, "bird").id, **ANA)] == [left]


@pytest.mark.parametrize("days", [(1, 2, 3), (1, 3, 2), (3, 2, 1)])
@pytest.mark.parametrize("how", ["source", "note", "edit"])
def test_a_chain_closes_over_its_middle(memory, server, days, how):
    server.always("router", REPLACE)
    added = {day: tell(memory, day, user(JOBS[day - 1], id=f"m{day}")).added for day in days}
    assert current(memory) == JOBS[2:]
    if how == "edit":
        memory.remember([user("Hello.", id="m2")], **ANA, session_id="s2", wait=False)
    else:
        memory.forget(ids=["m2" if how == "source" else added[2][0].id], **ANA)
    assert current(memory) == JOBS[2:]
    assert current(memory, as_of="2024-01-02") == JOBS[:1]
    assert texts(memory.history(note_with(memory, "Cedar").id, **ANA)) == [JOBS[0], JOBS[2]]


def test_forgetting_the_latest_value_makes_the_one_before_current(memory, server):
    server.always("router", REPLACE)
    for day, job in enumerate(JOBS, 1):
        tell(memory, day, user(job, id=f"m{day}"))
    memory.forget(ids=["m3"], **ANA)
    assert current(memory) == [JOBS[1]]


@pytest.mark.parametrize("mate", [0, 1])
@pytest.mark.parametrize("how", ["forget", "edit"])
def test_a_window_mate_keeps_its_place_in_a_chain(memory, server, mate, how):
    server.always("router", REPLACE)
    server.always("extractor", facts())
    for index, name in enumerate(["Acme", "Birch"]):
        labels = {
            "subject": "user",
            "attribute": "employer",
            "keywords": [MARKER] * (index == mate),
        }
        server.queue(
            "extractor", facts(fact(f"The user works as a night nurse at {name}.", 1, **labels))
        )
        secret = [user(SECRET, id="secret")] if index == mate else []
        tell(memory, index + 1, user(JOBS[index], id=name), *secret)
    [birch] = memory.notes(**ANA)
    if how == "edit":
        memory.remember([user("Hi.", id="secret")], **ANA, session_id=f"s{mate + 1}", wait=False)
    else:
        memory.forget(ids=["secret"], **ANA)
    assert ids(memory.notes(**ANA)) == [birch.id]
    assert MARKER not in every_read(memory)
    assert {hit.id: hit.superseded for hit in memory.recall("work at Acme", **ANA)}["Acme"]
    server.queue(
        "extractor",
        facts(fact(f"The user works as a night nurse at {['Acme', 'Birch'][mate]}.", 1)),
    )
    memory.flush()
    assert ids(memory.notes(**ANA)) == [birch.id]


def test_a_stated_fact_that_was_merged_into_an_outdated_note_stays_outdated(memory, server):
    tell(memory, 1, user(JOBS[0], id="m1"))
    assert memory.add_facts(JOBS[0], **ANA, at="2024-01-02").merged
    server.always("router", REPLACE)
    tell(memory, 3, JOBS[1])
    assert current(memory) == [JOBS[1]]
    memory.forget(ids=["m1"], **ANA)
    assert (current(memory), current(memory, as_of="2024-01-02")) == ([JOBS[1]], [JOBS[0]])


def test_an_edit_of_metadata_alone_keeps_the_notes(memory):
    tell(memory, 1, user(JOBS[0], id="m1"))
    before = memory.notes(**ANA)
    memory.remember([user(JOBS[0], id="m1", metadata={"a": 1})], **ANA, session_id="s1")
    assert memory.notes(**ANA) == before
    assert memory.forget(where={"a": 1}, **ANA).notes == ids(before)
