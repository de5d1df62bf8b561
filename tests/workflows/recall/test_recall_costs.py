"""What one recall asks of the embedder and the ledger, and what it keeps others waiting for."""

import asyncio
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver

from memorist.domain.checks import Owner
from memorist.domain.errors import EmbedderError
from memorist.retrieval.pool import union
from memorist.workflows.recall.graph import build_recall
from memorist.workflows.recall.state import HITS_ONLY
from tests.support.shelf import day, small_talk

ASKED = {"query": "What did Maya say about the garden?", "user_id": "ana"}


class Words:
    """Embeds a text as its hashed words, and calls `on_query` with each query."""

    def on_query(self, text):
        pass

    def embed_documents(self, texts):
        columns = [[zlib.crc32(word.encode()) % 32 for word in text.split()] for text in texts]
        return [np.bincount(words, minlength=32) for words in columns]

    def embed_query(self, text):
        self.on_query(text)
        return self.embed_documents([text])[0]


class Before(BaseCallbackHandler):
    raise_error = True

    def __init__(self, step, act):
        self._step, self._act = step, act

    def on_chain_start(self, serialized, inputs, *, name=None, **_):
        if name == self._step:
            self._act()


@pytest.fixture
def words():
    return Words()


@pytest.fixture
def shelf(open_shelf, words):
    shelf = open_shelf(embedder=words)
    small_talk(shelf)
    roses, shed = shelf.say("The garden needs roses", "The shed leaks", speaker="Maya", at=day(30))
    shelf.link(shelf.note("Maya wants roses in the garden", [roses]), shelf.note("A leak", [shed]))
    shelf.recall("warm up")
    return shelf


@pytest.fixture
def reads(shelf, monkeypatch):
    """Each opening and closing of the search cache."""
    store, events = shelf.services.store, []
    read = store.read

    @contextmanager
    def noted(owner):
        with read(owner) as view:
            events.append("open")
            try:
                yield view
            finally:
                events.append("close")

    monkeypatch.setattr(store, "read", noted)
    return events


def free_for_another_thread(shelf):
    def look():
        with shelf.services.store.read(Owner("ana")) as view:
            return view.cache.units.size > 0

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(look).result(timeout=60)
    finally:
        pool.shutdown(wait=False)


def test_a_question_is_embedded_once_and_outside_any_transaction(shelf, words, reads):
    words.on_query = reads.append
    shelf.graph.invoke(ASKED)
    assert reads[:3] == ["open", "close", "What did say about the garden?"]
    assert set(reads[3:]) == {"open", "close"}


def test_a_run_finds_what_its_steps_find_one_by_one(shelf):
    steps = [step for update in shelf.graph.stream(ASKED) for step in update.items()]
    last = steps[-1][1]
    assert [name for name, _ in steps[-3:]] == ["fuse", "follow_links", "rerank"]
    assert len(last["hits"]) == 10
    assert shelf.graph.invoke(ASKED) == asyncio.run(shelf.graph.ainvoke(ASKED)) == last


def test_each_step_shows_its_best_candidates_with_their_text(shelf):
    *_, state = shelf.graph.stream(ASKED, stream_mode="values")
    for view in ("by_keywords", "by_meaning", "by_structure"):
        assert [best["id"] for best in state[view]["best"]] == state[view]["ids"][:10]
    assert "The garden needs roses" in [best["text"] for best in state["by_structure"]["best"]]
    assert {best["text"] for best in state["ranking"]} == {hit["text"] for hit in state["hits"]}
    assert shelf.graph.invoke(ASKED, context=HITS_ONLY)["hits"] == state["hits"]


def test_editing_a_views_candidates_changes_the_hits(shelf):
    graph = build_recall(lambda: shelf.services, studio=True)
    graph.checkpointer, thread = InMemorySaver(), {"configurable": {"thread_id": "t"}}
    [only] = shelf.say("A lone remark", session_id="lone", at=day(60))
    graph.invoke(ASKED, thread, interrupt_before=["fuse"])
    edit = {
        view: {"best": [], "ids": [only]} for view in ("by_keywords", "by_meaning", "by_structure")
    }
    graph.update_state(thread, edit)
    assert [hit["id"] for hit in graph.invoke(None, thread)["hits"]] == [only]


def test_a_paused_stream_keeps_nobody_waiting(shelf):
    assert [free_for_another_thread(shelf) for _ in shelf.graph.stream(ASKED)] == [True] * 7


def test_steps_that_run_on_other_threads_free_the_cache(shelf):
    streamed = shelf.graph.invoke(ASKED, stream_mode=["custom", "values"])
    assert streamed[-1] == ("values", shelf.graph.invoke(ASKED))
    assert free_for_another_thread(shelf)


def test_a_failed_run_frees_the_cache(shelf, words):
    def fail(text):
        raise ConnectionError("it is down")

    def lose_the_embedder():
        shelf.services.embedder.purge()
        words.on_query = fail

    with pytest.raises(EmbedderError, match="it is down"):
        shelf.graph.invoke(ASKED, {"callbacks": [Before("dense_view", lose_the_embedder)]})
    assert free_for_another_thread(shelf)


def test_a_callback_may_write_and_read_in_the_middle_of_a_run(shelf):
    def write():
        shelf.say("say about the garden", id="late", speaker="Maya", at=day(31))
        assert "late" in shelf.ids("garden")

    found = shelf.graph.invoke(ASKED, {"callbacks": [Before("dense_view", write)]})
    assert "late" in [hit["id"] for hit in found["hits"]]


def test_a_callback_that_asks_for_another_user_never_gets_this_ones_search(shelf):
    expected, theirs = shelf.graph.invoke(ASKED), []
    shelf.user = "bo"
    (own,) = shelf.say("My garden is a balcony")

    def ask():
        *_, last = shelf.graph.stream(ASKED | {"user_id": "bo"}, stream_mode="values")
        theirs.extend(hit["id"] for hit in last["hits"])

    assert shelf.graph.invoke(ASKED, {"callbacks": [Before("fuse", ask)]}) == expected
    assert theirs == [own]


@pytest.mark.parametrize("groups", [[[]], [[3]], [[5, 1, 5], [], [1, 0]]])
def test_a_union_is_ascending_and_leaves_its_groups_alone(groups):
    arrays = [np.array(group, np.int64) for group in groups]
    assert union(*arrays).tolist() == sorted({unit for group in groups for unit in group})
    assert [array.tolist() for array in arrays] == groups
