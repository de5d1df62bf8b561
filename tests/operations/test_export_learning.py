"""Policies, feedback and the reranker in exports."""

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist import InvalidInputError, Memory
from memorist.domain.checks import Owner
from memorist.domain.policy import Policy
from memorist.domain.rules import Rule
from memorist.operations.export.learnt import KEPT
from memorist.stores.ledger import policies
from tests.support.data.exports import exported, file_of, line_of, rows_of

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}
PLACES = {"bees": "attic", "hens": "shed", "keys": "garage", "opals": "cellar", "wine": "hall"}
SAID = [
    {"role": "user", "content": f"I keep {thing} in the {place}.", "id": thing[::-1]}
    for thing, place in PLACES.items()
]
RULE = Rule(name="gems", words=["opals"], rewrite="Ask for the gems.")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("taught")) as memory:
        memory.remember(SAID, **ANA)
        store = memory._services.store
        policies.promote(store, None, Policy(recency=0.2), "tuned for everyone")
        policies.promote(store, Owner("ana", "default"), Policy().with_rule(RULE), "for opals")
        for thing in PLACES:
            others = [other[::-1] for other in PLACES if other not in (thing, "opals")]
            memory.feedback(f"where are the {thing}", useful=[thing[::-1]], useless=others, **ANA)
        yield memory


@pytest.fixture
def backup(original):
    return rows_of(exported(original))


def of_type(memory, kind):
    return [row["data"] for row in rows_of(exported(memory)) if row["type"] == kind]


def shares(memory):
    return {hit.id: hit.why.get("reranker") for hit in memory.recall("Where are the bees?", **ANA)}


def test_what_was_learnt_is_restored_once(original, backup, memory):
    assert memory.restore(file_of(backup)).skipped == []
    assert any(shares(original).values())
    assert shares(memory) == pytest.approx(shares(original), abs=1e-4)
    assert len(of_type(memory, "feedback")) == 5
    assert [len(of_type(memory, f"{whose}policy_version")) for whose in ("", "global_")] == [1, 1]
    assert KEPT not in {entry.reason for entry in memory.restore(file_of(backup)).skipped}
    assert rows_of(exported(memory))[1:] == backup[1:]


def test_one_users_export_has_their_policy_and_not_the_global_one(original):
    types = {row["type"] for row in rows_of(exported(original, **ANA))}
    assert "policy_version" in types and "global_policy_version" not in types


@pytest.mark.parametrize("size", [16, 384])
def test_under_another_embedder_the_reranker_is_learnt_again(backup, open_memory, size):
    memory = open_memory(embedder=DeterministicFakeEmbedding(size=size))
    memory.restore(file_of(backup))
    [reranker] = of_type(memory, "reranker")
    assert (reranker["updates"], reranker["shapes"][-1]) == (5, [size])


@pytest.mark.parametrize("how", ["forgotten after", "forgotten before", "redacted"])
def test_nothing_learnt_brings_back_what_is_gone(backup, open_memory, how):
    def redact(source):
        return None if "opals" in source.text else source

    memory = open_memory(redact=redact if how == "redacted" else None)
    if how == "forgotten after":
        memory.restore(file_of(backup))
    else:
        memory.remember([SAID[3]], **ANA)
    memory.forget(["slapo"], **ANA)
    receipt = memory.restore(file_of(backup))
    assert not any(word in exported(memory) for word in ("opals", "slapo", "gems"))
    assert {"feedback", "reranker"} <= {entry.id for entry in receipt.skipped}
    assert len(of_type(memory, "feedback")) == of_type(memory, "reranker")[0]["updates"] == 4


def test_the_stores_own_learning_stands_and_the_logs_are_merged(backup, memory):
    memory.remember([{"role": "user", "content": "I row.", "id": "row"}, "I sing."], **ANA)
    for owner in (None, Owner("ana", "default")):
        policies.promote(memory._services.store, owner, Policy(recency=0.5), "its own")
    memory.feedback("sport", useful=["row"], **ANA)
    own = of_type(memory, "reranker")
    receipt = memory.restore(file_of(backup))
    kept = {entry.id for entry in receipt.skipped if entry.reason == KEPT}
    assert kept == {"global policy", "policy", "reranker"}
    assert [version["reason"] for version in of_type(memory, "policy_version")] == ["its own"]
    assert [entry["query"] for entry in of_type(memory, "feedback")][4:] == [
        "where are the wine",
        "sport",
    ]
    assert of_type(memory, "reranker") == own


def test_a_reset_since_the_backup_stands(backup, memory):
    memory.restore(file_of(backup))
    memory.reset_reranker(**ANA)
    memory.restore(file_of(backup))
    assert not any(shares(memory).values())


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("policy_version", {"version": 2}, "version 2 where 1"),
        ("policy_version", {"values": {"mood": 1}}, "no field 'mood'"),
        ("global_policy_version", {"values": {"rules": [RULE.model_dump()]}}, "no words"),
        ("reranker", {"shapes": [[1]] * 7}, "reshape"),
        ("feedback", {"useful": 7}, "useful"),
    ],
)
def test_a_bad_row_names_its_line_and_nothing_is_written(backup, memory, kind, change, message):
    line = line_of(backup, kind)
    backup[line - 1]["data"] |= change
    with pytest.raises(InvalidInputError, match=f"line {line}: .*{message}"):
        memory.restore(file_of(backup))
    assert rows_of(exported(memory))[-1]["rows"] == 0
