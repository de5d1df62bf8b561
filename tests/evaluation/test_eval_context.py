"""What the evaluations say of the default context, and `eval prefeval`."""

import json

import pytest

from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs.contexts import score_context
from memorist.evaluation.runs.scratch import USER
from tests.evaluation.test_eval_commands import LOCOMO, LONGMEMEVAL, report_of, run
from tests.support.scripted import MODEL

pytestmark = pytest.mark.slow

PREFERENCE = "I never stay in hotels, only on campsites."
REQUEST = "Which hotels or campsites should I stay in near Lyon?"


def message(id, content, minute=0, role="user"):
    at = f"2025-01-01T10:{minute:02}:00"
    return {"id": id, "role": role, "content": content, "session": 1, "at": at}


def prefeval(folder, messages, evidence=("said",)):
    requests = [{"request": REQUEST, "evidence": evidence}]
    path = folder / "users.json"
    path.write_text(json.dumps([{"user_id": "u", "messages": messages, "requests": requests}]))
    return path


def test_held_evidence_is_told_from_evidence_that_is_whole(memory):
    texts = {
        "short": 'I moved my beehives yesterday.\nThe "big" one is on the roof.',
        "long": " ".join(f"Beehive {number} gave me {number} jars." for number in range(600)),
        "later": "I sold the beehives.",
    }
    for (id, text), day in zip(texts.items(), ("01", "02", "20"), strict=True):
        memory.remember(
            [{"id": id, "role": "user", "content": text}], user_id=USER, at=f"2024-03-{day}"
        )
    query, as_of = "Where are my beehives, and how many jars did they give me?", "2024-03-10"
    score = score_context(
        memory, BenchmarkQuestion(query, "", tuple(texts), "", asked_at=as_of), texts
    )
    assert (score.held, score.verbatim) == (2 / 3, 1 / 3)
    assert score.characters == len(memory.context(query, user_id=USER, as_of=as_of).text)


def test_prefeval_reports_the_context_and_recall(tmp_path):
    path = prefeval(tmp_path, [message("said", PREFERENCE), message("ok", "OK.", 1, "assistant")])
    row = report_of("prefeval", path)["recall"][0]
    context = row["context"]["Memorist"]
    assert (row["questions"], row["recall"]["Memorist"]["10"], context["verbatim"]) == (1, 1, 1)
    assert context["characters"] > len(PREFERENCE)
    assert "Held word for word" in run("prefeval", path).stdout


def test_a_request_is_not_answered(tmp_path, server):
    path = prefeval(tmp_path, [message("said", PREFERENCE)])
    with_model = ["--model", MODEL, "--base-url", server.url, "--cache", tmp_path / "replies"]
    report = report_of("prefeval", path, *with_model)
    assert list(report["recall"][0]["context"]) == ["Memorist", "Memorist with notes"]
    assert (report["answers"], server.calls("responder")) == ([], 0)


@pytest.mark.parametrize("arguments", [("locomo", LOCOMO), ("longmemeval", LONGMEMEVAL)])
def test_the_report_averages_each_questions_context(tmp_path, arguments):
    details = tmp_path / "details.jsonl"
    context = report_of(*arguments, "--details", details)["recall"][0]["context"]["Memorist"]
    outcomes = map(json.loads, details.read_text().splitlines())
    sizes = [one["contexts"]["Memorist"]["characters"] for one in outcomes if one["contexts"]]
    assert context["characters"] == pytest.approx(sum(sizes) / len(sizes))
    assert context["held"] >= context["verbatim"] > 0


def test_an_archives_absent_evidence_is_not_held(tmp_path):
    record = {"id": "r", "kind": "note", "text": "The boiler was serviced.", "at": "2024-01-05"}
    question = {"question": "When was the boiler serviced?", "evidence": ["r", "gone"]}
    (tmp_path / "records.jsonl").write_text(json.dumps(record))
    (tmp_path / "questions.jsonl").write_text(json.dumps(question))
    contexts = report_of("records", tmp_path)["recall"][0]["context"]
    assert [(one["held"], one["verbatim"]) for one in contexts.values()] == [(0.5, 0.5)] * 2


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([message("other", "Hello.")], "'said' is no message's id"),
        ([message("said", "Hello."), message("said", "Again.")], "two messages have the id"),
        ([message("said", "Hello.") | {"at": "soon"}], "is not a time"),
        ([], "Give a PrefEval file"),
    ],
)
def test_a_bad_prefeval_file_is_refused(tmp_path, messages, cause):
    result = run("prefeval", prefeval(tmp_path, messages))
    assert result.exit_code != 0
    assert cause in " ".join(result.stderr.split())
