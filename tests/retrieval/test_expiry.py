"""What has expired leaves current reads, and stays in history."""

import io
from datetime import UTC, datetime

import pytest
from langchain.agents import create_agent

from memorist import RemoteMemory
from memorist.langchain import MemoryMiddleware
from memorist.retrieval import filters
from tests.support.doors import Host
from tests.support.scripted import fact, facts, verdicts
from tests.support.serving import serving

ANA = {"user_id": "ana"}
OSLO, ALLERGY = "The user is in Oslo.", "I am allergic to peanuts."
WEEK = {"at": "2024-03-04", "expires_at": "2024-03-08", **ANA}


def reads(memory, **when):
    """Whether each current read has Oslo."""
    asked = "Is the user in Oslo?"
    found = (
        memory.recall(asked, **when, **ANA),
        memory.context(asked, **when, **ANA).hits,
        memory.answer(asked, **when, **ANA).citations,
        memory.notes(**when, **ANA),
    )
    return {any("Oslo" in one.text for one in each) for each in found}


def test_a_fact_holds_to_the_end_of_its_last_day_and_stays_in_history(memory):
    with serving(memory) as url, RemoteMemory(url) as remote:
        [note] = remote.add_facts(OSLO, metadata={"trip": 1}, **WEEK).added
        assert reads(remote) == reads(remote, as_of="2024-03-09") == {False}
        assert reads(remote, as_of="2024-03-08") == {True}
    assert [version.expires_at.day for version in memory.history(note.id, **ANA)] == [8]
    assert len(memory.sources(where={"trip": 1}, **ANA)) == len(memory.sources(**ANA)) == 1
    assert memory.forget(where={"trip": 1}, **ANA).notes == [note.id]
    assert reads(memory, as_of="2024-03-08") == {False}


def test_it_expires_with_no_write_in_between(memory, monkeypatch):
    memory.add_facts(OSLO, expires_at="2999-01-01", **ANA)
    memory.remember(ALLERGY, expires_at="2999-01-01", **ANA)
    assert (reads(memory), ALLERGY in memory.profile(**ANA).text) == ({True}, True)
    monkeypatch.setattr(filters, "now", lambda: datetime(2999, 1, 2, tzinfo=UTC))
    assert (reads(memory), memory.profile(**ANA).text) == ({False}, "")


def test_it_outlives_an_export_and_a_correction(memory, open_memory, tmp_path):
    [note] = memory.add_facts("The user is in Olso.", **WEEK).added
    memory.correct(note.id, OSLO, at="2024-03-05", **ANA)
    memory.export(file := io.BytesIO())
    (other := open_memory(tmp_path / "other")).restore(io.BytesIO(file.getvalue()))
    assert (reads(other), reads(other, as_of="2024-03-06")) == ({False}, {True})


def test_saying_it_again_moves_its_end(memory):
    memory.add_facts(OSLO, **WEEK)
    memory.add_facts(OSLO, **WEEK | {"expires_at": "2024-03-10"})
    assert reads(memory, as_of="2024-03-10") == {True}
    memory.add_facts(OSLO, at="2024-04-01", **ANA)
    assert (reads(memory, as_of="2024-03-20"), reads(memory)) == ({False}, {True})


@pytest.mark.parametrize(("end", "lasts"), [("2024-03-08", 0), ("Friday", 1), ("2020-01-01", 1)])
def test_the_extractor_ends_a_note_and_never_its_message(modelled, server, end, lasts):
    server.queue("extractor", facts(fact(OSLO, expires_at=end)))
    modelled.remember("I am in Oslo until Friday.", at="2024-03-04", **ANA)
    assert len(modelled.notes(as_of="2024-03-08", **ANA)) == 1
    assert len(modelled.notes(**ANA)) == lasts
    assert modelled.recall("Oslo", kinds="message", **ANA)


def test_what_lasts_holds_again_afterwards(modelled, server):
    server.always("router", verdicts("replace", "", "user: city", "user: city"))
    modelled.add_facts("The user is in Porto.", at="2024-01-01", **ANA)
    modelled.add_facts(OSLO, **WEEK)
    assert server.calls("router") == 1
    assert [note.text for note in modelled.notes(**ANA)] == ["The user is in Porto."]


def test_a_run_says_when_its_turn_expires(memory):
    agent = create_agent(Host(reply="Enjoy."), middleware=[MemoryMiddleware(memory)])
    agent.invoke({"messages": [OSLO]}, context={"memory_expires_at": "2999-01-01", **ANA})
    assert [source.expires_at.year for source in memory.sources(**ANA)] == [2999, 2999]
