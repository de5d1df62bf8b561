"""A store and an export that Memorist 0.1.0 wrote still open whole.

The files in `tests/cases/release-0.1.0` were made by that release, with the default embedder and
the scripted model. Never make them again with later code. Ana chats in two sessions, which gives
facts, a topic, a link and a move from Porto to Oslo; states two facts and corrects one; has a
message forgotten; imports a CSV row; rates one of three films, as does Ben; gives feedback; and
leaves a message pending.

- `ledger.sql`: the closed ledger, from `sqlite3`'s `iterdump`. The vector index is rebuilt from it.
- `tuned.sql`: what the release then wrote for a global policy and one of Ana's, which name signals
  that have since been removed, and for her feedback under it. `tuned.json` has that reranker's
  weights by signal.
- `export.jsonl`: `Memory.export`, for everyone.
- `reads.json`: what the release's `sources`, `notes`, `history`, `links` and `pending` returned.
"""

import json
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from memorist.domain.checks import Owner
from memorist.domain.policy import SIGNALS
from memorist.interfaces.cli import app
from memorist.memory import services_of
from memorist.retrieval.ranking.reranker import restore
from tests.support.labelling import CATEGORIES, Customer, labelling
from tests.support.paths import CASES
from tests.support.scripted import verbatim

RELEASE = CASES / "release-0.1.0"
READS = json.loads((RELEASE / "reads.json").read_text("utf-8"))
ANA = {"user_id": "ana"}


def write_ledger(folder, *scripts):
    folder.mkdir()
    with closing(sqlite3.connect(folder / "ledger.sqlite3")) as ledger:
        for script in scripts:
            ledger.executescript((RELEASE / script).read_text("utf-8"))


@pytest.fixture
def opened(open_modelled, folder):
    write_ledger(folder, "ledger.sql")
    return open_modelled(settings={"background": False})


@pytest.fixture
def tuned(open_modelled, folder):
    write_ledger(folder, "ledger.sql", "tuned.sql")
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


def test_operators_work_on_the_metadata_that_it_stored(upgraded):
    def clinics(test):
        found = upgraded.sources(user_id="ana", where={"clinic": test})
        return [source.metadata["clinic"] for source in found]

    assert clinics({"$gte": "S"}) == clinics({"$in": ["Solli", "Ris"]}) == ["Solli"]
    assert clinics({"$lt": "S"}) == []


def test_pending_work_is_finished(upgraded, server):
    server.always("extractor", verbatim)
    assert not upgraded.flush().failed
    assert upgraded.pending(**ANA) == []
    assert any("cello" in note.source_ids for note in upgraded.notes(**ANA))


@pytest.mark.parametrize("id", ["honey", "bees", "reply"])
def test_forgetting_a_message_takes_its_notes_and_no_others(upgraded, id):
    before = upgraded.notes(**ANA)
    upgraded.forget([id], **ANA)
    assert upgraded.notes(**ANA) == [note for note in before if id not in note.source_ids]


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
    # An imported row is indexed again, with its cells.
    before = passages(released)
    assert {passage[2] for passage in before - upgraded} == {"visit"}
    assert len(upgraded) > len(before)
    open_modelled(settings={"background": False}).close()
    assert passages(sqlite3.connect(folder / "ledger.sqlite3")) == upgraded


def reranker_of(memory):
    services, owner = services_of(memory), Owner("ana")
    policy = services.policy(owner)
    with services.store.read(owner) as view:
        return restore(view.ledger, policy)[0]


def test_a_tuned_policy_loses_only_the_removed_signals(tuned):
    policy = tuned.policy(**ANA)
    assert (policy["words"], policy["window"], "substance" in policy) == (0.3, 0.35, False)
    assert policy["overrides"] == {"time": {"when": 3}}
    (prices,) = policy["rules"]
    assert prices["overrides"] == [{"field": "recency", "value": 1}]
    assert prices["boosts"] == [{"field": "kind", "factor": 1.5}]


def test_old_versions_of_a_policy_are_compared_and_put_back(tuned, folder):
    assert tuned.rollback_policy(1).values["rules"][0]["boosts"] == [{"field": "when", "factor": 2}]
    tuned.forget(["honey"], **ANA)
    assert (tuned.policy(**ANA)["words"], tuned.policy(**ANA)["rules"]) == (0.3, [])
    tuned.close()
    arguments = ["policy", "diff", "--user", "ana", "--json"]
    result = CliRunner().invoke(app, arguments, env={"MEMORIST_PATH": str(folder)})
    assert json.loads(result.stdout)["words"] == [0.15, 0.3]


def test_a_reranker_keeps_its_weight_for_each_remaining_signal(tuned):
    learnt = json.loads((RELEASE / "tuned.json").read_text("utf-8"))
    assert reranker_of(tuned).weights.tolist() == [learnt[name] for name in SIGNALS]
    tuned.feedback("What do I sell?", useful=["honey"], **ANA)
    assert reranker_of(tuned).updates == 2


def test_a_reranker_is_still_ignored_under_another_policy(open_modelled, folder):
    write_ledger(folder, "ledger.sql")
    memory = open_modelled(settings={"background": False, "policy": {"window": 2}})
    assert reranker_of(memory) is None


def test_old_notes_get_categories_and_fill_a_schema_and_can_be_made_again(
    upgraded, open_modelled, server
):
    labels = {town: ("account", [("city", town)]) for town in ("Oslo", "Porto")}
    server.always("labeller", labelling(labels))
    memory = open_modelled(
        categories=CATEGORIES, profile_schema=Customer, settings={"background": False}
    )
    assert not memory.usage().calls and not memory.flush().failed
    profile = memory.profile(**ANA)
    assert profile.data.city == "Oslo" and "Oslo" in profile.fields["city"][0].quotes[0].text
    assert profile.fields["city"][0] in memory.notes(categories="account", **ANA)
    server.always("extractor", verbatim)
    result = memory.redistil(**ANA)
    assert not result.failed and "changed" in {change.action for change in result.changes}
    assert memory.usage().calls == len(server.requests)
