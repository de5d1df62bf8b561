"""One piece of feedback decides the same or a reworded query, and no other."""

import pytest

from memorist.interfaces import implicit_feedback
from memorist.stores.ledger import learning
from tests.support.doors import open_doors
from tests.support.reading import ids, user

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}
ASKED, REWORDED = "Where did Rui leave the bicycle?", "Where has Rui left the bike?"


@pytest.fixture
def told(memory):
    noise = [f"Rui rode the bicycle to lesson {n} and left it there." for n in range(150)]
    memory.remember(noise, **ANA, session_id="noise", at="2025-01-01")
    memory.remember([user("It is in Zed's cellar.", id="it")], **ANA, at="2025-02-01")
    assert "it" not in ids(memory.recall(ASKED, **ANA, k=30))
    memory.feedback(ASKED, useful=["it"], **ANA)
    return memory


def best(memory, query, **filters):
    return ids(memory.recall(query, **ANA, k=5, **filters))


def test_the_same_and_a_reworded_query_get_it(told):
    assert best(told, ASKED)[0] == "it" and "it" in best(told, REWORDED)
    assert "cellar" in told.context(REWORDED, **ANA).evidence


@pytest.mark.parametrize("query", ["Where did Lia leave the bicycle?", "When is Rui's lesson?"])
def test_another_question_does_not(told, query):
    assert not any("feedback" in hit.why for hit in told.recall(query, **ANA, k=30))


@pytest.mark.parametrize("filters", [{"as_of": "2025-01-15"}, {"session_id": "noise"}])
def test_the_filters_hold(told, filters):
    assert "it" not in best(told, ASKED, **filters)


def test_a_later_verdict_wins(told):
    leading = best(told, ASKED)[:2]
    told.feedback(ASKED, useless=leading, **ANA)
    assert set(leading).isdisjoint(best(told, ASKED))


def test_a_reset_removes_it(told):
    told.reset_reranker(**ANA)
    assert "it" not in best(told, ASKED)


def test_forgetting_removes_the_key(told):
    told.forget(["it"], **ANA)
    told.remember([user("Something else.", id="it")], **ANA)
    assert "it" not in best(told, ASKED)


@pytest.mark.parametrize("door", ["middleware", "proxy"])
@pytest.mark.parametrize(("mode", "learns"), [("on", True), ("read-only", False)])
def test_a_reply_that_uses_a_memory_teaches_the_reranker(open_memory, door, mode, learns):
    with open_doors(open_memory) as (memory, doors):
        memory.remember("I left the spare key under the blue flowerpot.", **ANA, session_id="a")
        memory.remember("I left my key fob at work on Monday.", **ANA, session_id="b")
        asked = [user("Where did I leave the spare key?")]
        doors[door]("ana", asked, "t", "Under the blue flowerpot.", mode)
        implicit_feedback._learner.submit(int).result()
        with memory._services.rows("ana", None) as ledger:
            assert (bool(learning.load(ledger)), learning.read_log(ledger)) == (learns, [])
