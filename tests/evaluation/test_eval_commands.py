import json

import pytest
from typer.testing import CliRunner

from memorist.interfaces.cli import app
from tests.support.paths import CASES
from tests.support.scripted import INPUT_TOKENS, MODEL, Fault, citing, fact, facts, verdicts

pytestmark = pytest.mark.slow

LOCOMO = CASES / "locomo_shaped.json"
LONGMEMEVAL = LOCOMO.with_name("longmemeval_shaped.json")


def run(*arguments):
    return CliRunner().invoke(app, ["eval", *map(str, arguments)])


def report_of(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


@pytest.fixture
def with_model(server, tmp_path):
    return ["--model", MODEL, "--base-url", server.url, "--cache", tmp_path / "replies"]


@pytest.fixture
def first_session(with_model):
    """Three turns, one question that they answer, and one trap."""
    in_turn = ["--no-judge", "--workers", 1]
    return ["locomo", LOCOMO, "--conversations", 1, "--sessions", 1, *with_model, *in_turn]


def test_recall_stands_beside_the_baselines_and_no_store_is_touched(tmp_path, monkeypatch):
    own = tmp_path / "own"
    monkeypatch.setenv("MEMORIST_PATH", str(own))
    monkeypatch.setenv("MEMORIST_DATABASE_URL", f"sqlite:///{tmp_path}/own.db")
    details = tmp_path / "details.jsonl"
    report = report_of("locomo", LOCOMO, "--details", details)
    totals = {row["scope"]: row for row in report["recall"] if row["category"] == "all"}
    assert {scope: row["questions"] for scope, row in totals.items()} == {"all": 4, "last 1": 1}
    assert list(totals["all"]["recall"]) == ["Memorist", "BM25", "dense", "RRF"]
    assert (report["notes"], report["answers"], report["agents"]) == (None, [], {})
    kayak = json.loads(details.read_text().splitlines()[-1])
    assert kayak["rankings"]["Memorist"][0] == "D1:1"
    assert list(tmp_path.iterdir()) == [details]


def test_recall_falls_when_the_evidence_is_out_of_reach(tmp_path):
    (sample, _) = json.loads(LOCOMO.read_bytes())
    decoys = [f"Beehive {number} stands where I keep beehives." for number in range(12)]
    sample["conversation"]["session_1"] += [
        {"speaker": "Ines", "dia_id": f"D1:{number}", "text": text}
        for number, text in enumerate(decoys, 4)
    ]
    sample["qa"] = [sample["qa"][3] | {"evidence": ["D2:1"]}]
    (tmp_path / "hard.json").write_text(json.dumps(sample))
    recall = report_of("locomo", tmp_path / "hard.json")["recall"][0]["recall"]
    assert {system: scores["5"] for system, scores in recall.items()} == dict.fromkeys(recall, 0)
    assert recall["dense"]["30"] == 1


def test_replayed_observations_become_notes_and_are_called_replayed():
    report = report_of("locomo", LOCOMO, "--replay-observations")
    assert report["notes"]["notes"] == report["notes"]["grounded"] == 4
    assert report["agents"] == {}
    assert report["gains"][1]["system"] == "Memorist with notes"
    shown = run("locomo", LOCOMO, "--replay-observations", "--conversations", 1).stdout
    assert "No model extracted them" in " ".join(shown.split())


def test_a_model_is_scored_and_a_second_run_calls_it_no_more(server, first_session):
    kept = fact("Kofi plays the cello.", 2)
    invented = fact("Ines owns 9 yachts in Monaco.", 1, quotes=["my nine yachts"])
    server.always("extractor", facts(kept, invented))
    server.queue("responder", "not JSON", citing("beehives", "The roof."))
    report = report_of(*first_session)
    assert (report["notes"]["grounded"], report["notes"]["refused_as_ungrounded"]) == (1, 1)
    answers = report["answers"][0]
    assert answers["f1"] == pytest.approx(2 / 3)
    assert (answers["rightly_abstained"], answers["cited"], answers["cited_evidence"]) == (1, 1, 1)
    responder = report["agents"]["responder"]
    assert (responder["calls"], responder["bad_replies"], responder["failure_rate"]) == (3, 1, 0)
    assert responder["input_tokens"] == 3 * INPUT_TOKENS

    calls = len(server.requests)
    assert report_of(*first_session) == report | {"cached_replies": calls}
    assert len(server.requests) == calls
    assert "Failure" in run(*first_session).stdout


def test_a_failed_answer_scores_nothing(server, first_session):
    server.queue("responder", "not JSON", "nor this")
    report = report_of(*first_session)
    answers = report["answers"][0]
    assert (answers["f1"], answers["failed"], answers["cited"]) == (0, 1, 0)
    assert report["agents"]["responder"]["failure_rate"] == 0.5


def test_a_stopped_run_resumes_even_with_another_timeout(server, first_session, monkeypatch):
    server.queue("responder", citing("beehives", "On the roof."), Fault(401))
    assert run(*first_session).exit_code == 1
    calls = len(server.requests)
    monkeypatch.setenv("MEMORIST_TIMEOUT", "900")
    assert report_of(*first_session)["answers"][0]["f1"] == 1
    # Only the second question is asked again. Its abstention calls the planner.
    assert [request.agent for request in server.requests[calls:]] == ["responder", "planner"]


def test_longmemeval_leaves_abstention_questions_out_of_recall():
    report = report_of("longmemeval", LONGMEMEVAL)
    assert [(row["category"], row["questions"]) for row in report["recall"]] == [
        ("all", 1),
        ("single-session-user", 1),
    ]


def test_the_gate_keeps_a_change_that_the_published_gate_drops(tmp_path, server, with_model):
    dose = "The user takes {} mg of iron every morning."
    pairs = [("change", dose.format(50), dose.format(100)), ("repeat", *[dose.format(5)] * 2)]
    lines = [json.dumps(dict(zip(("label", "stored", "newer"), p, strict=True))) for p in pairs]
    (tmp_path / "pairs.jsonl").write_text("\n".join(lines))
    server.always("router", verdicts("separate"))
    arguments = ["gate", LOCOMO, "--pairs", tmp_path / "pairs.jsonl", *with_model]
    ours, published, modelled = report_of(*arguments)["runs"]
    assert ours["pairs"]["change"] == {"pairs": 1, "asked": 1, "added_unasked": 0, "dropped": 0}
    assert (ours["pairs"]["repeat"]["dropped"], published["pairs"]["change"]["dropped"]) == (1, 1)
    assert modelled["again"] == {"facts": 4, "added": 0, "merged": 4, "unsettled": 0, "calls": 0}
    assert modelled["agents"]["router"]["calls"] == server.calls("router") > 0
    assert "published" in run(*arguments).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["longmemeval", LOCOMO], "Give a LongMemEval file"),
        (["locomo", LOCOMO.parent], "Cannot read"),
        (["longmemeval", LONGMEMEVAL, "--sessions", 1], "Raise --sessions"),
        (["gate", LOCOMO, "--pairs", LOCOMO], "'stored' and 'newer'"),
        (["locomo", LOCOMO, "--details", LOCOMO], "a new file's name"),
    ],
)
def test_bad_input_gets_one_line(arguments, cause):
    result = run(*arguments)
    assert result.exit_code != 0
    assert cause in result.stderr
