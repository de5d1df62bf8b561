"""The ledger's work for one more write, counted in SQLite's instructions and not in seconds."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist.stores.ledger import work
from tests.support.scripted import fact, facts

OPENING = ["Good morning to you.", "I have a question about bees."]
WRITES = {
    "a turn": lambda name: {"messages": f"Turn {name}.", "session_id": "today"},
    "a turn with no session": lambda name: {"messages": f"Turn {name}."},
    "a turn with an id": lambda name: {"messages": {"content": "Yes.", "id": name}},
    "a timed turn": lambda name: {"messages": f"Turn {name}.", "at": "2024-05-01T09:00"},
    "a resent history": lambda name: {"messages": [*OPENING, name], "session_id": "today"},
}


@pytest.fixture
def memory(open_memory):
    return open_memory(embedder=DeterministicFakeEmbedding(size=8))


@contextmanager
def instructions(memory):
    """A list that grows by one for each instruction that SQLite runs."""
    counted, engine = [], memory._services.store.database.engine

    def watch(connection, *_):
        connection.set_progress_handler(lambda: counted.append(1), 1)

    sa.event.listen(engine, "checkout", watch)
    try:
        yield counted
    finally:
        sa.event.remove(engine, "checkout", watch)
        engine.dispose()


def fill(memory, user_id, count):
    for session_id in (None, "earlier", "regretted"):
        said = [f"In {session_id} I said thing number {number}." for number in range(count)]
        memory.remember(said, user_id=user_id, session_id=session_id)
    memory.forget(session_id="regretted", user_id=user_id)
    memory.remember(OPENING, user_id=user_id, session_id="today")


def test_a_write_does_not_walk_the_history(memory, monkeypatch):
    # Whether a user has outgrown exact search is the store's own, bounded, count.
    monkeypatch.setattr(memory._services.store, "index_after_write", lambda *_: None)
    fill(memory, "new", 10)
    fill(memory, "old", 300)
    for name, write in WRITES.items():
        costs = {}
        for user_id in ("new", "old"):
            with instructions(memory) as counted:
                assert len(memory.remember(**write(name), user_id=user_id).stored) == 1
            costs[user_id] = len(counted)
        assert 0 < costs["old"] < 1.2 * costs["new"], name


def test_nor_does_distilling_it(memory, open_modelled, server, monkeypatch):
    monkeypatch.setattr(memory._services.store, "index_after_write", lambda *_: None)
    modelled = open_modelled(embedder=DeterministicFakeEmbedding(size=8))
    costs = {}
    for user_id, count in (("new", 10), ("old", 300)):
        fill(memory, user_id, count)
        # The first of these loads the user's search cache, and the last is the one that counts.
        for animal in ("bees", "goats", "hens"):
            server.queue("extractor", facts(fact(f"The user keeps {animal}.", 1)))
            with instructions(memory) as counted:
                receipt = modelled.remember(f"I keep {animal}.", user_id=user_id, session_id=animal)
            assert len(receipt.added) == 1
        costs[user_id] = len(counted)
    assert 0 < costs["old"] < 1.2 * costs["new"]


def test_queued_work_is_seen_only_by_its_user_and_stage(open_memory):
    memory = open_memory(settings={"background": False})
    memory.add_facts("Ana keeps bees.", user_id="ana", wait=False)
    memory.remember("I keep goats.", user_id="ben", wait=False)

    def has_queued(user_id, *stages):
        with memory._services.rows(user_id, None) as ledger:
            assert bool(work.queued(ledger, stages)) == work.has_queued(ledger, stages)
            return work.has_queued(ledger, stages)

    assert has_queued("ana", "extract", "route")
    assert not has_queued("ana", "extract")
    assert not has_queued("ben", "extract", "route")
