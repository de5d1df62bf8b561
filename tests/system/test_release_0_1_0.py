"""A store and an export that Memorist 0.1.0 wrote still open whole.

The files in `tests/cases/release-0.1.0` were made by that release, with the default embedder and
the scripted model. Never make them again with later code. Ana chats in two sessions, which gives
facts, a topic, a link and a move from Porto to Oslo; states two facts and corrects one; has a
message forgotten; imports a CSV row; rates one of three films, as does Ben; gives feedback; and
leaves a message pending.

- `ledger.sql`: the closed ledger, from `sqlite3`'s `iterdump`. The vector index is rebuilt from it.
- `export.jsonl`: `Memory.export`, for everyone.
- `reads.json`: what the release's `sources`, `notes`, `history`, `links` and `pending` returned.
"""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.paths import CASES
from tests.support.scripted import verbatim

RELEASE = CASES / "release-0.1.0"
READS = json.loads((RELEASE / "reads.json").read_text("utf-8"))
ANA = {"user_id": "ana"}


@pytest.fixture
def opened(open_modelled, folder):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "ledger.sqlite3")) as ledger:
        ledger.executescript((RELEASE / "ledger.sql").read_text("utf-8"))
    return open_modelled(settings={"background": False})


@pytest.fixture
def restored(open_modelled):
    memory = open_modelled(settings={"background": False})
    assert not memory.restore(RELEASE / "export.jsonl").failed
    return memory


@pytest.fixture(params=["opened", "restored"])
def upgraded(request):
    return request.getfixturevalue(request.param)


def assert_same(found, released):
    """Fields that were added since the release are not compared."""
    assert len(found) == len(released)
    for now, then in zip(found, released, strict=True):
        assert now.model_dump(mode="json", include=set(then)) == then


def test_every_read_gives_what_the_release_gave(upgraded):
    assert upgraded.users() == list(READS)
    for user_id, reads in READS.items():
        for call in ("sources", "notes", "pending"):
            assert_same(getattr(upgraded, call)(user_id=user_id), reads[call])
        for call in ("history", "links"):
            for note_id, released in reads[call].items():
                assert_same(getattr(upgraded, call)(note_id, user_id=user_id), released)


def test_it_is_searched_and_recommends(upgraded):
    def texts(query, **filters):
        return " ".join(hit.text for hit in upgraded.recall(query, k=3, **filters, **ANA))

    assert "quince" in texts("Which insects do I look after?")
    assert "walnuts" in texts("What am I allergic to?")
    assert "molar" in texts("dentist", where={"clinic": "Solli"})
    assert "Oslo" in texts("Where do I live?")
    earlier = texts("Where do I live?", as_of="2024-02-01")
    assert "Porto" in earlier and "Oslo" not in earlier
    assert "7391" not in texts("locker code")
    assert [found.item_id for found in upgraded.recommend(**ANA)] == ["thing", "airplane"]


def test_pending_work_is_finished(upgraded, server):
    server.always("extractor", verbatim)
    assert not upgraded.flush().failed
    assert upgraded.pending(**ANA) == []
    assert any("cello" in note.source_ids for note in upgraded.notes(**ANA))


def test_forgetting_a_message_takes_its_notes(upgraded):
    upgraded.forget(["honey"], **ANA)
    assert not [note for note in upgraded.notes(**ANA) if "market" in note.text]


def test_the_store_still_refuses_a_resend_of_what_it_forgot(opened):
    resent = [{"id": "locker", "role": "user", "content": "My locker code is 7391."}]
    receipt = opened.remember(resent, session_id="spring", at="2024-03-18T09:00+01:00", **ANA)
    assert (receipt.stored, [entry.id for entry in receipt.skipped]) == ([], ["locker"])


def test_the_store_keeps_what_feedback_taught(opened):
    hits = {hit.id: hit for hit in opened.recall("What do I sell?", **ANA)}
    assert hits["honey"].why["reranker"] > 0


def test_it_has_a_profile(upgraded):
    assert "walnuts" in upgraded.profile(**ANA).text
    assert "Porto" not in upgraded.profile(**ANA).text


def test_opening_adds_sentences_once_and_keeps_the_other_passages(opened, open_modelled, folder):
    def passages(ledger):
        with closing(ledger):
            return set(ledger.execute("SELECT * FROM passages"))

    released = sqlite3.connect(":memory:")
    released.executescript((RELEASE / "ledger.sql").read_text("utf-8"))
    opened.close()
    upgraded = passages(sqlite3.connect(folder / "ledger.sqlite3"))
    assert passages(released) < upgraded
    open_modelled(settings={"background": False}).close()
    assert passages(sqlite3.connect(folder / "ledger.sqlite3")) == upgraded
