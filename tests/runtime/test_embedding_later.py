"""Long sources with `wait=False`, which are embedded after the call, and whom `flush` visits."""

from contextlib import contextmanager

import pytest

from memorist.memory import services_of
from memorist.runtime.background import Background
from memorist.stores.ledger import tables
from memorist.stores.store import Store
from tests.runtime.test_background import until
from tests.support.reading import texts

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}
NUTS = "I am severely allergic to peanuts."
FILLER = "The committee met again and went through the minutes of the meeting before. "
PASTE = f"{NUTS} {FILLER * 30}The zeppelin hangar reopens soon."
IN_CHROMA = {"exact_search_limit": 0, "index_batch": 1}


def vectors(memory):
    with services_of(memory).rows("ana", None) as ledger:
        return [row.vector for row in ledger.rows(tables.passages, "vector")]


def is_embedded(memory):
    return all(map(any, vectors(memory)))


@contextmanager
def no_thread():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Background, "wake", lambda *_: None)
        yield


@pytest.mark.parametrize("settings", [{}, IN_CHROMA], ids=["exact", "in Chroma"])
def test_a_paste_is_found_at_once_and_ends_as_if_waited_for(open_memory, tmp_path, settings):
    memory = open_memory(settings=settings)
    waited = open_memory(tmp_path / "waited", settings=settings)
    with no_thread():
        for one, wait in ((memory, False), (waited, True)):
            for day, said in enumerate(("I keep bees.", PASTE, "I like tea."), 1):
                assert one.remember(said, **ANA, at=f"2024-05-0{day}", wait=wait).failed == []
        assert not is_embedded(memory)
        assert "zeppelin" in memory.recall("zeppelin", **ANA)[0].text
        assert NUTS not in memory.profile(**ANA).text
        assert memory.flush().failed == []
    assert vectors(memory) == vectors(waited)
    assert NUTS in memory.profile(**ANA).text
    found, expected = (one.recall("airship", **ANA, as_of="2025-01-01") for one in (memory, waited))
    assert texts(found) == texts(expected)
    assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected])
    if settings:
        with services_of(memory).view("ana", None) as view:
            assert view.index.count(view.collection) == view.cache.embedded.size
            key = int(view.cache.passages["key"][1])
            assert view.index.holds(view.collection, key, view.vectors([1])[0])


def test_the_thread_embeds_it_with_no_model(memory):
    memory.remember(PASTE, **ANA, wait=False)
    assert until(lambda: NUTS in memory.profile(**ANA).text)


def test_close_embeds_it(open_memory):
    with no_thread():
        with open_memory() as memory:
            memory.remember(PASTE, **ANA, wait=False)
        assert is_embedded(open_memory())


def test_the_next_to_open_the_store_embeds_it(open_memory):
    with no_thread():
        open_memory().remember(PASTE, **ANA, wait=False)
    later = open_memory(settings={"idle_seconds": 0.01})
    assert until(lambda: is_embedded(later))


@pytest.mark.parametrize(("said", "settings"), [(NUTS, {}), (PASTE, {"background": False})])
def test_other_writes_are_embedded_at_once(open_memory, said, settings):
    with no_thread():
        memory = open_memory(settings=settings)
        memory.remember(said, **ANA, wait=False)
        assert is_embedded(memory)


def test_a_forgotten_paste_is_not_embedded(memory):
    with no_thread():
        memory.forget(memory.remember(PASTE, **ANA, wait=False).stored[0].id, **ANA)
        assert (memory.flush().failed, vectors(memory)) == ([], [])


def test_flush_reads_no_user_who_has_nothing_to_do(memory, monkeypatch):
    for user in ("ana", "ben"):
        memory.remember("I keep bees.", user_id=user)
    memory.flush()
    read, rows = [], Store.rows
    monkeypatch.setattr(
        Store, "rows", lambda store, owner: read.append(owner) or rows(store, owner)
    )
    memory.flush()
    assert read == []
