import json
import threading

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.evaluation.datasets.locomo import read_locomo
from tests.evaluation.test_eval_commands import LOCOMO, LONGMEMEVAL, report_of, run
from tests.support.scripted import INPUT_TOKENS, MODEL, Fault, Raw

pytestmark = pytest.mark.slow

ANSWER = {"answer": "On the roof.", "citations": [1]}


def marks(*grades):
    return {"marks": {str(n): {"reason": "seen", "grade": g} for n, g in enumerate(grades, 1)}}


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def model(server):
    server.always("responder", ANSWER)
    server.always("verifier", {"supported": True})
    return ["--model", MODEL, "--base-url", server.url, "--no-cache"]


@pytest.fixture
def sample(model):
    return ["locomo", LOCOMO, "--sample", 4, "--no-notes", *model]


def test_a_partial_answer_is_a_miss_and_the_judge_costs_the_answers_nothing(server, sample):
    server.queue("judge", marks("correct", "partial", "wrong", "correct"))
    report = report_of(*sample)
    whole, *categories = report["accuracy"]["rows"]
    assert whole["correct"] == {"count": 2, "total": 4, "rate": 0.5, "low": 0.15, "high": 0.85}
    assert (whole["partial"], whole["wrong"], whole["unjudged"]) == (1, 1, 0)
    assert sum(row["questions"] for row in categories) == 4
    assert "adversarial" not in [row["category"] for row in categories]
    calls = (len(server.requests) - 1) / 4
    assert (whole["calls"], whole["input_tokens"]) == (calls, calls * INPUT_TOKENS)
    assert not report["accuracy"]["tokens_estimated"]
    assert (server.calls("judge"), server.calls("extractor"), report["notes"]) == (1, 0, None)


def test_answers_outlive_a_failed_judge_and_are_judged_later(server, sample, tmp_path):
    details, marked = tmp_path / "details.jsonl", tmp_path / "marked.jsonl"
    server.queue("judge", Fault(401), marks("correct"), marks("correct", *["wrong"] * 3))
    assert "--judge-only" in run(*sample, "--details", details).stderr
    asked = server.calls("responder")
    judge = ["--judge-model", "other", "--judge-base-url", server.url, "--no-cache"]
    accuracy = report_of("locomo", "--judge-only", details, "--details", marked, *judge)
    assert (accuracy["judge"], accuracy["rows"][0]["correct"]["count"]) == ("other", 1)
    assert accuracy["judge_usage"]["bad_replies"] == 1
    assert server.calls("responder") == asked
    assert [one["reply"]["verdict"]["grade"] for one in lines_of(marked)][:2] == [
        "correct",
        "wrong",
    ]


def test_answers_with_no_verdict_are_misses_and_are_named(server, sample):
    server.always("judge", "They all look fine.")
    shown = " ".join(run(*sample).stdout.split())
    assert "no verdict on 4 answers" in shown
    assert "all 4 0.0%" in shown


def test_questions_of_all_conversations_are_asked_at_once(server, sample):
    together = threading.Barrier(4, timeout=30)
    server.queue("responder", *[lambda _: (together.wait(), ANSWER)[1]] * 4)
    report = report_of(*sample, "--no-judge")
    assert report["conversations"] == 2
    assert (report["accuracy"]["rows"][0]["correct"], server.calls("judge")) == (None, 0)


def test_unreported_tokens_are_estimated_and_said_to_be(server, sample):
    message = {"role": "assistant", "content": json.dumps(ANSWER)}
    bare = {"model": MODEL, "choices": [{"index": 0, "finish_reason": "stop", "message": message}]}
    server.always("responder", Raw(json.dumps(bare), "application/json"))
    accuracy = report_of(*sample, "--no-judge")["accuracy"]
    assert accuracy["tokens_estimated"]
    assert accuracy["rows"][0]["input_tokens"] > len(server.requests[0].text) / 5


def test_the_judge_sees_an_unanswerable_question_of_longmemeval(server, model):
    server.queue("judge", marks("correct", "wrong"))
    report = report_of("longmemeval", LONGMEMEVAL, "--no-notes", *model)
    assert report["accuracy"]["rows"][0]["correct"]["total"] == 2
    assert "Gold answer: (none)" in server.requests_of("judge")[0].text


def test_an_archive_is_sampled_among_its_answered_questions(server, model, tmp_path):
    records = [{"id": n, "text": f"Hive {n} is on the roof."} for n in range(14)]
    asked = [
        {"question": f"Where is hive {n}?", "evidence": [n], "answer": "The roof" if n else None}
        for n in range(14)
    ]
    for name, lines in (("records", records), ("questions", asked)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    details = tmp_path / "details.jsonl"
    short = ["--sample", 12, "--no-notes", "--no-ablation", "--no-dense", "--no-judge"]
    assert report_of("records", tmp_path, *short, *model, "--details", details)["scores"] == []
    assert [one["question"]["answer"] for one in lines_of(details)] == ["The roof"] * 12
    server.always("judge", lambda seen: marks(*["correct"] * seen.input.count("Reply:")))
    accuracy = report_of("records", "--judge-only", details, *model)
    assert (accuracy["rows"][0]["correct"]["count"], server.calls("judge")) == (12, 2)


def test_a_sample_depends_on_its_seed_alone_and_grows_by_adding():
    whole = read_locomo(LOCOMO)

    def drawn(count, seed):
        return {q.text for one in whole.sampled(count, seed).conversations for q in one.questions}

    assert drawn(2, 7) == drawn(2, 7) < drawn(3, 7)
    assert len({frozenset(drawn(2, seed)) for seed in range(9)}) > 1
    with pytest.raises(InvalidInputError, match="Give a smaller --sample"):
        whole.sampled(50, 0)


@pytest.mark.parametrize(("half", "held_out"), [("first", False), ("last", True)])
def test_a_half_is_taken(half, held_out, tmp_path):
    report_of("locomo", LOCOMO, "--half", half, "--details", tmp_path / "details.jsonl")
    assert {one["held_out"] for one in lines_of(tmp_path / "details.jsonl")} == {held_out}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["locomo"], "Name the data set"),
        (["locomo", LOCOMO, "--judge-only", LOCOMO], "asks no questions"),
        (["records", "--judge-only", LOCOMO], "with --model and --details"),
        (["locomo", LOCOMO, "--judge-model", "other"], "Pass --model"),
        (["locomo", LOCOMO, "--no-notes", "--replay-observations"], "Leave out --no-notes"),
    ],
)
def test_options_that_conflict_are_refused(arguments, cause):
    result = run(*arguments)
    assert result.exit_code != 0
    assert cause in result.stderr
