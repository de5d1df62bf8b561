"""The tune graph, with scripted agents on a real store."""

import json
import re

import pytest
import sqlalchemy as sa

from memorist import InvalidInputError, StoreError
from memorist.domain.tuning import Round, guarded
from memorist.stores.ledger import tables
from tests.support.data.tuning import FAULTY, MEND, THINGS, change, fill, halves, rule, ruling
from tests.support.scripted import MODEL, Fault, citing, fact, facts

pytestmark = pytest.mark.slow


@pytest.fixture
def open_tuner(open_memory, server, monkeypatch):
    monkeypatch.setenv("MEMORIST_POLICY", json.dumps(FAULTY))

    def opened(*agents):
        models = dict.fromkeys(agents or ("diagnoser", "meta_analyzer"), MODEL)
        monkeypatch.setenv("MEMORIST_AGENT_MODELS", json.dumps(models))
        return open_memory(base_url=server.url)

    return opened


@pytest.fixture
def tuner(open_tuner):
    return open_tuner()


@pytest.fixture
def questions(tuner):
    return fill(tuner)


def finds_the_drum(memory, user_id="ana", query="Where is the drum?"):
    return any("drum" in hit.text for hit in memory.recall(query, user_id=user_id))


def saved_runs(memory):
    with memory._runner.services().store.database.read() as connection:
        return connection.execute(sa.select(tables.tuning_runs)).all()


def interrupt_at(number):
    def progress(done):
        if done.number == number:
            raise KeyboardInterrupt

    return progress


def test_a_harmful_change_is_reverted_though_the_meta_analyzer_accepts_it(tuner, questions, server):
    server.queue("diagnoser", change("keyword_depth", 0), MEND)
    server.always("meta_analyzer", ruling("accept"))
    report = tuner.tune(questions, user_id="ana", rounds=2)
    start, harmful, mended = report.rounds
    assert harmful.score == 0 < start.score
    assert (harmful.decision, harmful.vetoed) == ("revert", "accept")
    assert harmful.diagnosis == "It needs another keyword_depth."
    assert (mended.decision, mended.vetoed, mended.score) == ("accept", None, 1)
    assert report.promoted
    assert tuner.policy(user_id="ana")["keyword_depth"] == FAULTY["keyword_depth"]
    assert finds_the_drum(tuner)
    assert not saved_runs(tuner)


def test_the_diagnoser_sees_the_missed_evidence_and_the_hits_that_beat_it(tuner, questions, server):
    server.queue("diagnoser", MEND)
    server.always("meta_analyzer", ruling("accept"))
    vague = [one | {"question": f"Which locker was it ({n})?"} for n, one in enumerate(questions)]
    tuner.tune(vague, user_id="ana", rounds=1)
    shown = server.requests_of("diagnoser")[0].input
    assert re.search(r'missed, (rank \d\d+ \(.*\)|never reached): "', shown)
    assert re.search(r'wrong, rank 1 \(\w+ [+-]\d\.\d\d.*\): "', shown)


def test_stagnation_is_perturbed(tuner, questions, server):
    server.queue("diagnoser", change("opens", 0.01), change("recency_half_life_days", 9))
    server.always("meta_analyzer", ruling("accept"))
    rounds = tuner.tune(questions, user_id="ana", rounds=3).rounds
    assert (rounds[2].decision, rounds[2].vetoed) == ("explore", "accept")
    assert rounds[3].proposer == "search"
    assert len(rounds[3].changes) > 2
    assert rounds[3].score > rounds[2].score
    assert len(server.requests_of("diagnoser")) == 2


def test_a_value_out_of_range_is_clamped(tuner, questions, server):
    blank = {"rules": [{"name": "none", "words": ["Ana"], "overrides": [], "rewrite": ""}]}
    server.queue("diagnoser", change("keyword_depth", 1e9, "place") | blank)
    report = tuner.tune(questions, user_id="ana", rounds=1)
    assert report.rounds[1].changes == {"place.keyword_depth": 1000}
    assert server.requests[0].schema["properties"]["changes"]["minItems"] == 1
    assert tuner.policy(user_id="ana")["overrides"] == {"place": {"keyword_depth": 1000}}


def test_a_new_rule_is_adopted_and_used_by_recall(tuner, questions, server):
    server.queue("diagnoser", rule(words=["Ana"]))
    assert not finds_the_drum(tuner, query="Where is Ana's drum?")
    assert tuner.tune(questions, user_id="ana", rounds=1).promoted
    assert [one["name"] for one in tuner.policy(user_id="ana")["rules"]] == ["wheres"]
    assert finds_the_drum(tuner, query="Where is Ana's drum?")
    assert not finds_the_drum(tuner, query="Where is the drum?")
    assert not tuner.policy()["rules"]


def test_a_win_on_the_tuning_questions_alone_is_refused(tuner, questions, server):
    seen, unseen = halves(questions)
    words = [text.split()[-1][:-1] for text in seen if text.startswith("Where")][:8]
    server.queue("diagnoser", rule(words=words))
    report = tuner.tune(questions, user_id="ana", rounds=1)
    assert report.rounds[1].decision == "accept"
    assert report.rounds[1].gain > 0.4
    assert report.held_out.after == report.held_out.before
    assert not report.promoted
    assert not tuner.policy_history(user_id="ana")
    shown = "".join(request.text for request in server.requests)
    assert any(text in shown for text in seen)
    assert not any(text in shown for text in unseen)


@pytest.mark.parametrize(
    "bad", [change("words", 1), change("answer_depth", 3), change("words", "rrf")]
)
def test_the_search_proposes_after_two_bad_replies(tuner, questions, server, bad):
    server.always("diagnoser", bad)
    server.always("meta_analyzer", Fault(401))
    report = tuner.tune(questions, user_id="ana", rounds=1)
    assert report.rounds[1].proposer == "search"
    assert len(report.rounds[1].faults) == 2
    assert report.usage.by_agent["diagnoser"].bad_replies == 2
    assert "without an agent" in report.message


def test_with_no_model_the_search_mends_a_policy(open_memory, monkeypatch):
    monkeypatch.setenv(
        "MEMORIST_POLICY", json.dumps(FAULTY | {"overrides": {}, "keyword_depth": 0})
    )
    memory = open_memory()
    questions = [q | {"evidence": [], "answer": str(100 + n)} for n, q in enumerate(fill(memory))]
    report = memory.tune(questions, user_id="ana", rounds=2)
    assert report.promoted
    assert (report.held_out.before, report.held_out.after, report.usage.calls) == (0, 1, 0)


@pytest.mark.parametrize("most", [1, 5])
def test_retries_stay_within_the_budget(tuner, questions, server, most):
    server.always("diagnoser", "no JSON")
    server.always("meta_analyzer", "no JSON")
    report = tuner.tune(questions, user_id="ana", rounds=2, max_calls=most)
    assert most - 1 <= len(server.requests) == report.usage.calls <= most


def test_an_answer_lever_is_scored_by_its_answers_within_the_budget(open_tuner, server):
    memory = open_tuner("diagnoser", "responder")
    questions = [
        q | {"question": f"Which locker has the {thing}?", "answer": f"locker {100 + n}"}
        for n, (thing, q) in enumerate(zip(THINGS, fill(memory), strict=True))
    ]

    def responder(request):
        thing = request.input.rpartition("has the ")[2].split("?")[0]
        number = 100 + THINGS.index(thing) if "full sentences" in request.input else ""
        return citing(thing, f"locker {number}")(request)

    server.always("responder", responder)
    server.always("diagnoser", change("answer_style", "detailed"))
    report = memory.tune(questions, user_id="ana", rounds=1, max_calls=62)
    assert report.rounds[1].measure == "answers"
    assert report.promoted
    assert report.held_out.before < report.held_out.after == 1
    assert len(server.requests) == report.usage.calls == 61

    memory.rollback_policy(user_id="ana")
    report = memory.tune(questions, user_id="ana", rounds=1, max_calls=60)
    assert not report.promoted
    assert "budget" in report.message
    assert len(server.requests) - 61 == report.usage.calls <= 60


def test_an_interrupted_run_resumes(tuner, questions, server):
    server.queue("diagnoser", change("keyword_depth", 0), MEND)
    with pytest.raises(KeyboardInterrupt):
        tuner.tune(questions, user_id="ana", rounds=2, progress=interrupt_at(1))
    told = []
    report = tuner.tune(questions, user_id="ana", rounds=2, progress=told.append)
    assert report.resumed
    assert report.promoted
    assert told == report.rounds
    assert len(server.requests_of("diagnoser")) == 2


def test_forgetting_takes_an_unfinished_run_and_stops_a_live_one(tuner, questions, server):
    server.always("diagnoser", rule(words=["Ana"]))

    def forget(done):
        assert saved_runs(tuner)
        tuner.forget(questions[0]["evidence"], user_id="ana")

    with pytest.raises(StoreError, match="Tune again"):
        tuner.tune(questions, user_id="ana", rounds=1, progress=forget)
    assert not saved_runs(tuner)
    assert not tuner.policy_history(user_id="ana")


def test_the_global_policy_is_tuned_on_counts_alone(tuner, questions, server):
    questions += fill(tuner, "bo", "Bo")
    server.queue("diagnoser", rule(words=["Ana"]), rule(question_type="place", name="Ana's"))
    with pytest.raises(KeyboardInterrupt):
        tuner.tune(questions, rounds=1, progress=interrupt_at(1))
    (row,) = saved_runs(tuner)
    shown = [row.body, *(request.input for request in server.requests)]
    assert not any(word in text for word in ("Ana", "Bo'", "locker", "drum") for text in shown)
    assert tuner.tune(questions, rounds=1).promoted
    assert [one["name"] for one in tuner.policy()["rules"]] == ["place-keyword_depth"]
    assert finds_the_drum(tuner, "bo")


def test_the_questioner_sees_one_user_at_a_time(open_tuner, server):
    memory = open_tuner("questioner", "diagnoser")
    fill(memory)
    fill(memory, "bo", "Bo")

    def questioner(request):
        said = {number: request.quoted(number)[1].split() for number in request.lines}
        return {
            "questions": [
                {"record": n, "question": f"Where is {words[0]}'s {words[3]}?", "answer": words[-1]}
                for n, words in said.items()
            ]
        }

    server.always("questioner", questioner)
    server.queue("diagnoser", MEND)
    with pytest.raises(KeyboardInterrupt):
        memory.tune(rounds=1, progress=interrupt_at(0))
    assert all(row.scope or "Where" not in row.body for row in saved_runs(memory))
    report = memory.tune(rounds=1)
    assert (report.origin, report.questions, report.resumed) == ("written", 60, True)
    assert report.promoted
    inputs = [request.input for request in server.requests_of("questioner")]
    assert [("Ana" in text) + ("Bo" in text) for text in inputs] == [1] * 8
    assert not saved_runs(memory)


def test_logged_feedback_gives_the_questions(tuner, questions, server):
    for one in questions:
        tuner.feedback(one["question"], useful=one["evidence"], user_id="ana")
    server.queue("diagnoser", MEND)
    report = tuner.tune(user_id="ana", rounds=1)
    assert (report.origin, report.questions, report.promoted) == ("feedback", 30, True)


def test_re_extraction_reads_uncovered_sources_and_sees_no_question(open_tuner, server):
    memory = open_tuner("diagnoser", "extractor")
    server.queue("extractor", facts(fact("Ana left the anvil in locker 100.", 1)))
    questions = [q | {"answer": "a secret"} for q in fill(memory)]
    before = len(server.requests_of("extractor"))
    server.always(
        "extractor",
        lambda request: facts(*(fact(request.quoted(n)[0], n) for n in list(request.lines)[-1:])),
    )
    server.queue("diagnoser", {"diagnosis": "Notes are missing.", "re_extract": True})
    report = memory.tune(questions, user_id="ana", rounds=1, max_calls=3)
    shown = "".join(request.input for request in server.requests_of("extractor")[before:])
    assert "banjo" in shown
    assert "secret" not in shown
    assert "Where" not in shown
    assert report.rounds[1].notes_added == len(memory.notes(user_id="ana")) - 1 > 0
    assert len(server.requests) - before == report.usage.calls <= 3
    assert not [item for item in memory.pending(user_id="ana") if item.stage == "extract"]


def test_unusable_questions_are_named(tuner, questions, server):
    assert "needs 20, so 15 more" in tuner.tune(questions[:5] * 6, user_id="ana").message
    assert "log more feedback" in tuner.tune(user_id="ana").message
    with pytest.raises(InvalidInputError, match="'nowhere'"):
        tuner.tune([*questions, {"question": "Why?", "evidence": ["nowhere"]}], user_id="ana")
    assert not server.requests


def test_a_dry_run_keeps_nothing(tuner, questions, server):
    server.queue("diagnoser", MEND)
    given = {"questions": questions, "user_id": "ana", "rounds": 1, "dry_run": True}
    report = tuner.graphs.tune.invoke(given)["report"]
    assert report["held_out"]["low"] > 0
    assert not report["promoted"]
    assert not finds_the_drum(tuner)


@pytest.mark.parametrize(
    ("wish", "gain", "gain_before", "decision"),
    [
        ("accept", -0.021, 0.1, "revert"),
        ("accept", -0.01, 0.1, "accept"),
        ("revert", 0.01, 0.1, "revert"),
        ("revert", 0.05, 0.1, "accept"),
        ("explore", 0.05, 0.1, "accept"),
        ("explore", -0.01, 0.1, "explore"),
        ("revert", 0.004, -0.004, "explore"),
        (None, 0.01, 0.1, "accept"),
        (None, 0, 0.1, "revert"),
    ],
)
def test_the_guard(wish, gain, gain_before, decision):
    earlier = [Round(number=1, score=0.5, gain=gain_before, decision="accept")]
    assert guarded(wish, gain, earlier)[0] == decision
