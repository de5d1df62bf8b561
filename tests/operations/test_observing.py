"""Interactions are sources: found, resent, edited, redacted and forgotten like any other."""

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist import InvalidInputError
from memorist.domain.erasure import cut
from memorist.domain.items import liking
from tests.support.data.stock import FILMS, counted, had, reasons
from tests.support.reading import ids, stored_bytes, user

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}


@pytest.fixture
def stocked(memory):
    memory.add_items(FILMS)
    return memory


class Listening(DeterministicFakeEmbedding):
    heard: list[str] = []  # noqa: RUF012

    def embed_documents(self, texts):
        self.heard += texts
        return super().embed_documents(texts)


@pytest.mark.parametrize(
    ("action", "rating", "top", "expected"),
    [
        (None, 5, 5, 1),
        (None, 3, 5, 0),
        (None, 0.5, 5, -1),
        (None, 8, 10, 0.5),
        ("like", 2, 5, -0.5),
        ("Thumbs down", None, 5, -1),
        ("borrowed", None, 5, 0.5),
    ],
)
def test_liking(action, rating, top, expected):
    assert liking(action, rating, top) == expected


def test_each_user_gets_their_own_sources(stocked):
    given = [had("alien", rating="4.5", action="watch", text="Tense."), had("up", user_id=7)]
    stocked.observe(given, namespace="tv", timezone="Asia/Tokyo")
    (source,) = stocked.sources(**ANA, namespace="tv")
    assert (source.kind, source.title, source.text) == ("interaction", "Alien (1979)", "Tense.")
    assert source.metadata == {"item_id": "alien", "action": "watch", "rating": 4.5}
    assert source.at.isoformat() == "2024-01-01T00:00:00+09:00"
    assert [s.title for s in stocked.sources(user_id="7", namespace="tv")] == ["Up"]


def test_only_words_are_embedded(open_memory):
    embedder = Listening(size=8)
    memory = open_memory(embedder=embedder, settings={"index_batch": 1})
    memory.add_items(FILMS)
    embedder.heard.clear()
    memory.observe([had("alien", rating=5), had("up", text="Lovely."), had("heat")])
    assert embedder.heard == ["Up. Lovely."]
    memory.flush()
    with memory._services.view("ana", None) as view:
        assert view.index.count(view.collection) == 1


@pytest.mark.parametrize("exact_search_limit", [0, 4096])
def test_recall_finds_them_by_title_tag_and_meaning(open_memory, exact_search_limit):
    memory = open_memory(settings={"exact_search_limit": exact_search_limit, "index_batch": 2})
    memory.add_items(FILMS)
    memory.observe([had("alien", 1), had("up", 3), had("heat", 5)])
    said = ["My bike has a flat tyre.", "I bake bread on Sundays.", "The rent went down."]
    memory.remember(list(map(user, said)), **ANA)
    found = {"heat": "Heat", "horror": "Alien (1979)", "floating home, elderly man": "Up"}
    assert {query: memory.recall(query, **ANA)[0].title for query in found} == found
    assert memory.recall("bicycle puncture", **ANA)[0].text == said[0]
    assert [hit.title for hit in memory.recall("film", **ANA, where={"item_id": "up"})] == ["Up"]


def test_a_record_of_an_unknown_item_is_found_and_counts_once_the_item_is_added(memory):
    memory.add_records({"kind": "interaction", "title": "Up", "metadata": {"item_id": "up"}}, **ANA)
    assert memory.recall("a film", **ANA)[0].title == "Up"
    assert counted(memory) == []
    memory.add_items(FILMS)
    assert counted(memory) == [("up", 0.5)]


def test_a_resend_stores_nothing_even_after_the_item_changed(stocked):
    given = [had("up", 1, rating=4), had("up", 2, rating=4), had("up", 2, rating=4)]
    first = stocked.observe(given)
    assert (len(first.stored), reasons(first.skipped)) == (2, ["given twice"])
    stocked.add_items({"id": "up", "title": "Up!", "tags": ["Family"]})
    assert not stocked.observe(given).stored
    assert len(counted(stocked)) == 2


def test_another_rating_for_the_same_moment_corrects_it(stocked):
    stocked.observe(had("up", rating=5))
    assert counted(stocked) == [("up", 1)]
    assert reasons(stocked.observe(had("up", rating=1)).stored) == ["edited"]
    assert counted(stocked) == [("up", -1)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (had("absent"), "no item 'absent'. Add items first"),
        (had("up", rating=9), r"interactions\[1\].rating .* 0 to 5.*top_rating"),
        (had("up", rating=-1), "from 0 to 5"),
        (had("up", rating="good"), "must be a number"),
        (had("up", rating=True), "must be a number"),
        (had("up", at=None), "has no 'at'"),
        (had("up", at="soon"), "as a time"),
        (had("up", user_id=""), "has no 'user_id'"),
        (had("up", stars=3), "unknown field 'stars'"),
        (had("up", metadata={"rating": 3}), "as a field"),
        (had("up", id="m1"), "belongs to session"),
        ("up", "must be a dict"),
    ],
)
def test_one_bad_interaction_stores_none_for_anyone(stocked, bad, message):
    stocked.remember([user("Hello.", id="m1")], **ANA, session_id="chat")
    with pytest.raises(InvalidInputError, match=message):
        stocked.observe([had("heat", user_id="bo"), bad])
    assert counted(stocked) == []


def test_redact_sees_all_before_any_is_stored(open_memory):
    def redact(source):
        if source.text == "raise":
            raise RuntimeError("no")
        return None if source.title == "Heat" else source.model_copy(update={"text": ""})

    memory = open_memory(redact=redact)
    memory.add_items(FILMS)
    with pytest.raises(InvalidInputError, match="redact failed"):
        memory.observe([had("alien", user_id="bo"), had("up", text="raise")])
    receipt = memory.observe([had("heat"), had("up", text="Call 555 0100.")])
    assert reasons(receipt.skipped) == ["dropped by redact"]
    assert [source.content for source in memory.sources(**ANA)] == ["Up"]
    assert counted(memory) == [("up", 0.5)]


def test_a_forgotten_one_stays_gone_but_the_item_may_be_had_again(stocked, folder):
    review = had("up", rating=5, text="Saw it with Zorblax.")
    stocked.forget(ids(stocked.observe(review).stored), **ANA)
    stocked.add_items({"id": "up", "title": "Up!"})
    assert reasons(stocked.observe(review).skipped) == ["it was forgotten"]
    stocked.forget(ids(stocked.observe(had("alien", 2)).stored), **ANA)
    assert counted(stocked) == []
    assert len(stocked.observe([had("alien", 2), had("alien", 3)]).stored) == 1
    stocked.flush()
    assert b"Zorblax" not in stored_bytes(folder)


def test_cutting_a_reviews_words_keeps_the_rating_and_cutting_the_title_does_not(stocked):
    stocked.observe(had("heat", rating=5, text="Saw it in Porto."))
    (source,) = stocked.sources(**ANA)
    assert cut(source, ["Saw it in Porto."]) == source.model_copy(update={"text": ""})
    assert cut(source, ["Heat"]) is None
