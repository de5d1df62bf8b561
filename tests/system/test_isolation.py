"""Users and namespaces never meet, one at a time or all at once."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from memorist.domain.errors import NotFoundError
from tests.support.reading import ids, texts, user
from tests.support.scripted import fact, facts, verbatim

pytestmark = pytest.mark.slow

USERS = ["a-b", "a_b", "A-B", "a-b ", "u1", "u10", "*", "%", "../x", "é", "e\u0301", "' OR 1=1 --"]
CHROMA = {"index_batch": 1, "exact_search_limit": 0}


def at_once(*calls):
    start = Barrier(len(calls))

    def run(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


@pytest.mark.parametrize("settings", [{}, CHROMA], ids=["exact", "chroma"])
def test_user_ids_match_exactly(open_memory, folder, settings):
    memory = open_memory(settings=settings)
    said = {name: f"My locker is number {number}." for number, name in enumerate(USERS)}
    for name, text in said.items():
        memory.remember([user(text, id="m1")], user_id=name, session_id="s")
        memory.add_facts([text], user_id=name)
    for name, text in said.items():
        assert set(texts(memory.recall("locker", user_id=name))) == {text}
        assert texts(memory.notes(user_id=name)) == [text]
        assert memory.get("m1", user_id=name).text == text
    assert memory.users() == sorted(USERS)
    assert memory.recall("locker", user_id="u") == memory.sources(user_id="a%") == []
    assert list(folder.parent.iterdir()) == [folder]


def test_a_user_id_in_metadata_is_only_data(memory):
    claim = {"user_id": "ben", "namespace": "work", "scope": 2}
    memory.remember("I keep bees.", user_id="ben")
    memory.remember([user("I live in Porto.", metadata=claim, user_id="ben")], user_id="ana")
    assert memory.recall("Porto", user_id="ben", where={"user_id": "ben"}) == []
    assert texts(memory.sources(user_id="ben")) == ["I keep bees."]
    [hit] = memory.recall("Porto bees", user_id="ana", where={"user_id": "ben"})
    assert hit.metadata == claim


def test_another_users_id_finds_nothing(memory):
    receipt = memory.add_facts(["The user lives in Porto."], user_id="ana")
    memory.add_facts(["The user lives in Porto."], user_id="ben")
    for found in ids(receipt.stored + receipt.added):
        for read in (memory.get, memory.history):
            with pytest.raises(NotFoundError):
                read(found, user_id="ben")


def test_a_model_is_shown_one_user_at_a_time(modelled, server):
    server.always("extractor", verbatim)
    modelled.remember("The deadline is October 15", user_id="ana", session_id="s")
    server.requests.clear()
    modelled.remember("The deadline is October 16", user_id="ben", session_id="s")
    modelled.answer("When is the deadline?", user_id="ben")
    assert server.requests and not any("October 15" in r.text for r in server.requests)


def test_namespaces_are_separate_memories_of_one_user(memory):
    said = {None: "I live in Porto.", "work": "I live in Braga.", "Work": "I live in Faro."}
    for namespace, text in said.items():
        memory.add_facts([text], user_id="ana", namespace=namespace)
    for namespace, text in said.items():
        scope = {"user_id": "ana", "namespace": namespace}
        assert texts(memory.notes(**scope)) == texts(memory.sources(**scope)) == [text]
        assert set(texts(memory.context("Where do I live?", **scope).hits)) == {text}
    assert memory.users() == ["ana"]


def test_reading_does_not_create_a_user(memory):
    memory.answer("Where do I live?", user_id="ana")
    memory.remember([], user_id="ana")
    assert memory.users() == []


def test_simultaneous_messages_make_one_note_each(open_modelled, server):
    server.always(
        "extractor", lambda shown: facts(fact("The user likes coffee.", max(shown.lines)))
    )
    first, second = open_modelled(), open_modelled()
    receipts = at_once(
        lambda: first.remember("I like coffee", user_id="ana"),
        lambda: second.remember("I like coffee", user_id="ana"),
        lambda: first.remember("I like coffee", user_id="ben"),
    )
    assert not any(receipt.failed or receipt.pending for receipt in receipts)
    [ana], [ben] = first.notes(user_id="ana"), second.notes(user_id="ben")
    assert (len(ana.source_ids), len(ben.source_ids)) == (2, 1)


def test_simultaneous_async_facts_make_one_note_each(memory):
    async def write():
        names = ["ana"] * 6 + ["ben"]
        await asyncio.gather(*(memory.aadd_facts(["I like coffee"], user_id=n) for n in names))

    asyncio.run(write())
    assert [texts(memory.notes(user_id=name)) for name in ("ana", "ben")] == [["I like coffee"]] * 2


def test_one_history_sent_from_many_threads_is_stored_once(memory):
    chat = [f"Message {number}" for number in range(6)]
    at_once(*[lambda: memory.remember(chat, user_id="ana", session_id="s")] * 6)
    assert texts(memory.sources(user_id="ana")) == chat


@pytest.mark.parametrize("settings", [{}, CHROMA], ids=["exact", "chroma"])
def test_threads_read_their_own_writes_under_small_caches(open_memory, settings):
    memory = open_memory(settings=settings | {"max_cached_users": 1, "max_open_collections": 2})

    def chat(thread):
        name, missed = f"user{thread % 3}", []
        for turn in range(4):
            code = f"ZX-{thread}{turn}77"
            memory.remember(f"My ticket is {code}.", user_id=name)
            if not any(code in hit.text for hit in memory.recall(code, user_id=name)):
                missed.append(code)
        return missed

    assert at_once(*(lambda thread=thread: chat(thread) for thread in range(6))) == [[]] * 6
    assert [len(memory.sources(user_id=name)) for name in memory.users()] == [8, 8, 8]
