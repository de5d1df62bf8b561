"""Feedback through the public calls, on a real store."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, NotFoundError, StoreError
from memorist.domain.policy import Policy
from memorist.evaluation.runs.reranking import simulated
from memorist.stores.ledger import learning as stored
from memorist.workflows.recall import feedback
from memorist.workflows.tune.score import recall_under
from tests.support.shelf import day

QUERY, ANA = "What do I drink in the morning?", Owner("ana")
TEXTS = ["I drink coffee every morning.", "I like green tea.", "Orange juice is too sweet."]


def fill(memory, user="ana"):
    turns = [{"id": f"m{n}", "role": "user", "content": text} for n, text in enumerate(TEXTS)]
    memory.remember(turns, user_id=user)


def ranked(memory, user="ana"):
    return [(hit.id, hit.score) for hit in memory.recall(QUERY, user_id=user)]


def teach(memory):
    for _ in range(8):
        memory.feedback(QUERY, useful=["m2"], useless=["m0"], user_id="ana")


def saved(shelf):
    with shelf.services.store.rows(ANA) as ledger:
        return stored.load(ledger)


def is_reranked(shelf):
    hits = shelf.graph.invoke({"query": QUERY, "user_id": "ana"})["hits"]
    return any("reranker" in hit["why"] for hit in hits)


def give(shelf, useful, useless=(), query=QUERY):
    feedback.feedback(shelf.services, shelf.graph, ANA, query, useful, useless)


def test_feedback_reorders_for_one_user_survives_a_restart_and_resets(open_memory):
    memory = open_memory()
    fill(memory)
    fill(memory, "ben")
    before = ranked(memory)
    teach(memory)
    after, best = ranked(memory), memory.recall(QUERY, user_id="ana")[0]
    assert (before[0][0], best.id) == ("m0", "m2")
    assert best.why["reranker"] > 0
    assert best.score == pytest.approx(sum(best.why.values()))
    assert ranked(memory, "ben") == before
    memory.close()
    memory = open_memory()
    assert ranked(memory) == after
    memory.reset_reranker(user_id="ana")
    assert ranked(memory) == before


def test_a_forget_that_no_feedback_touched_leaves_what_was_learnt(memory, open_shelf):
    fill(memory)
    teach(memory)
    before = ranked(memory)
    [thanks] = memory.remember("Thanks, bye.", user_id="ana", session_id="other").stored
    memory.forget(thanks.id, user_id="ana")
    assert [id for id, _ in ranked(memory)] == [id for id, _ in before]
    shelf = open_shelf()
    assert is_reranked(shelf) and saved(shelf).updates == 8
    assert feedback.logged_questions(shelf.services, ANA)


@pytest.mark.parametrize(
    ("query", "useful", "useless"),
    [("Anything hot?", ["m1"], []), ("Anything hot?", ["m0"], ["m1"]), ("Which teas?", ["m0"], [])],
)
def test_a_forget_takes_the_feedback_that_touches_it(memory, open_shelf, query, useful, useless):
    fill(memory)
    teach(memory)
    memory.feedback(query, useful=useful, useless=useless, user_id="ana")
    memory.forget("m1", user_id="ana")
    shelf = open_shelf()
    assert saved(shelf).updates == 8
    with shelf.services.store.rows(ANA) as ledger:
        assert [entry.query for entry in stored.read_log(ledger)] == [QUERY] * 8
    memory.forget("m2", user_id="ana")
    assert saved(shelf) is None


def test_a_forget_does_not_undo_a_reset(memory, open_shelf):
    fill(memory)
    teach(memory)
    memory.reset_reranker(user_id="ana")
    memory.feedback(QUERY, useful=["m0"], user_id="ana")
    memory.forget("m1", user_id="ana")
    assert saved(open_shelf()).updates == 1


def test_concurrent_updates_all_count_and_a_repeat_is_checked_once(shelf):
    ids = shelf.say(*TEXTS)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: give(shelf, ids[1:2]), range(8)))
    assert (saved(shelf).updates, len(saved(shelf).checks)) == (8, 1)


@pytest.mark.parametrize("change", ["policy", "signals", "embedder"])
def test_weights_from_another_search_are_ignored_then_replaced(shelf, monkeypatch, change):
    ids = shelf.say(*TEXTS)
    give(shelf, ids[1:2])
    give(shelf, ids[1:2])
    assert is_reranked(shelf)
    if change == "policy":
        monkeypatch.setattr(shelf.services, "policy", lambda owner: Policy(words=1))
    elif change == "signals":
        monkeypatch.setattr("memorist.retrieval.ranking.reranker.SIGNALS", ("words",))
    else:
        monkeypatch.setattr(
            "memorist.retrieval.ranking.reranker.get_property", lambda *_: "another"
        )
    shelf.services.store.drop_caches()
    assert not is_reranked(shelf)
    give(shelf, ids[1:2])
    assert saved(shelf).updates == 1


def test_a_policy_on_trial_has_no_reranker(shelf):
    give(shelf, shelf.say(*TEXTS)[1:2])
    hits = recall_under(Policy(), shelf.services).invoke({"query": QUERY, "user_id": "ana"})["hits"]
    assert hits and not any("reranker" in hit["why"] for hit in hits)
    assert is_reranked(shelf)


def test_feedback_never_lifts_an_old_value_over_the_new(shelf):
    sources = shelf.say("I drink coffee in the morning.", "Now I drink tea in the morning.")
    old = shelf.note("Ana drinks coffee in the morning.", sources[:1])
    new = shelf.note("Ana drinks tea in the morning.", sources[1:], at=day(1))
    shelf.supersede(old, new, day(1))
    for _ in range(8):
        give(shelf, [old], [new])
    ids = [hit["id"] for hit in shelf.graph.invoke({"query": QUERY, "user_id": "ana"})["hits"]]
    assert is_reranked(shelf)
    assert ids.index(new) < ids.index(old)


def test_bad_feedback_is_refused_and_leaves_nothing(shelf):
    ids = shelf.say(*TEXTS)
    for arguments in (([], []), (ids, ids[:1]), (ids, [], " "), ([3], []), (ids, [], None)):
        with pytest.raises(InvalidInputError):
            give(shelf, *arguments)
    with pytest.raises(NotFoundError, match="nope"):
        give(shelf, [ids[0], "nope"])
    assert saved(shelf) is None


def test_the_log_gives_the_latest_verdicts_as_sources_and_is_redacted(shelf):
    ids = shelf.say(*TEXTS)
    note = shelf.note("Ana likes green tea.", ids[1:2])
    shelf.services.redact = lambda source: source.model_copy(update={"text": "drinks"})
    give(shelf, [ids[0], note])
    give(shelf, [], ids[:1])
    feedback.learn_from_citations(shelf.services, shelf.graph, ANA, "juice", ids, ids[2:], {})
    (question,) = feedback.logged_questions(shelf.services, ANA)
    assert (question.question, question.evidence) == ("drinks", ids[1:2])
    assert saved(shelf).updates == 3


def test_a_failure_to_learn_from_citations_is_a_warning(shelf, monkeypatch):
    def full(*_):
        raise StoreError("The disk is full.")

    ids = shelf.say(*TEXTS)
    monkeypatch.setattr(stored, "save", full)
    with pytest.warns(RuntimeWarning, match="disk is full"):
        feedback.learn_from_citations(shelf.services, shelf.graph, ANA, QUERY, ids, ids[:1], {})


def test_simulated_feedback_is_as_wrong_as_it_says():
    shown, evidence = [str(number) for number in range(2_000)], ["0", "unseen"]
    right = simulated(shown, evidence, "right", Random(0))
    flipped = simulated(shown, evidence, "flipped", Random(0))
    assert [id for id in right if right[id]] == evidence
    assert sum(right[id] != flipped[id] for id in right) == pytest.approx(300, abs=50)
    assert "unseen" not in simulated(shown, evidence, "random", Random(0))
