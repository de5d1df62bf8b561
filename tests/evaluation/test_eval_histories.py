import json
import threading
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from memorist.evaluation.histories.files import read_histories
from memorist.evaluation.histories.filler import filler_facts, store_filler
from memorist.evaluation.judging import wilson_share
from memorist.interfaces.cli import app
from tests.support.paths import CASES
from tests.support.scripted import (
    MODEL,
    Fault,
    ScriptedServer,
    fact,
    facts,
    replacing,
    verbatim,
    verdicts,
)

pytestmark = pytest.mark.slow


def session(at, *said):
    return {"at": at, "messages": [{"role": "user", "content": text} for text in said]}


ANA = {
    "user": "ana",
    "sessions": [
        session("2025-01-14T09:00", "I live in Porto.", "I keep bees."),
        session("2025-03-07T18:00", "I live in Braga."),
    ],
    "current": ["lives in Braga", "plays the cello"],
    "superseded": ["lives in Porto"],
    "must_not_store": [],
}
BEN = ANA | {"user": "ben"}
MARKS = {
    "current": {"2": {"reason": "absent", "notes": []}, "1": {"reason": "named", "notes": [2]}},
    "superseded": {"1": {"reason": "gone", "notes": []}},
    "must_not_store": {},
    "false_notes": [{"note": 1, "reason": "wasps"}, {"note": 1, "reason": "wasps"}],
    "replacements": {"1": {"reason": "she moved", "wrong": False}},
}


def run(*arguments):
    return CliRunner().invoke(app, ["eval", "histories", *map(str, arguments)])


def report_of(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


def counts_of(scores):
    return {name: (share["count"], share["total"]) for name, share in scores.items()}


def lines_of(path):
    return list(map(json.loads, path.read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def write(tmp_path):
    def written(*histories):
        path = tmp_path / "histories.json"
        path.write_text(json.dumps(histories), encoding="utf-8")
        return path

    return written


@pytest.fixture
def details(tmp_path):
    return tmp_path / "details.jsonl"


@pytest.fixture
def model(server):
    server.always("extractor", verbatim)
    server.always("linker", replacing(("in Braga", "in Porto")))
    server.always("judge", MARKS)
    return ["--model", MODEL, "--base-url", server.url, "--no-cache"]


def test_the_judges_verdicts_become_scores_and_details(server, model, write, details):
    report = report_of(write(ANA, BEN), *model, "--details", details)

    assert counts_of(report["total"]["scores"]) == {
        "current_held": (2, 4),
        "outdated_still_current": (0, 2),
        "must_not_store_stored": (0, 0),
        "false_notes": (2, 4),
        "wrong_replacements": (0, 2),
    }
    assert counts_of(report["histories"]["ben"]["scores"])["current_held"] == (1, 2)
    assert server.calls("judge") == report["judge_usage"]["calls"] == 2
    assert report["total"]["calls_per_session"] == (len(server.requests) - 2) / 4
    assert report["total"]["calls_per_session_by_agent"]["extractor"] == 1
    shown = server.requests_of("judge")[0].input
    assert '[2025-01-14 09:01, Tuesday] user: "I keep bees."' in shown
    assert '2. [fact, said 2025-03-07] "I live in Braga."' in shown
    assert (
        '1. old: [fact, said 2025-01-14] "I live in Porto." new: [fact, said 2025-03-07]' in shown
    )
    judgement = lines_of(details)[0]["judgement"]
    assert judgement["current"][0] == {"label": "lives in Braga", "notes": [2], "reason": "named"}
    assert judgement["false_notes"] == [{"number": 1, "text": "I keep bees.", "reason": "wasps"}]


def test_the_text_report_has_totals_intervals_and_histories(model, write):
    words = " ".join(run(write(ANA), *model).stdout.split())

    assert "Current facts held 1 of 2 50.0% 9.4% to 90.5%" in words
    assert "ana 1/2 0/1 0/0 1/2 0/1 0" in words
    assert "(extractor 1.00," in words


def test_notes_made_with_no_judge_are_scored_later_by_another_endpoint(
    server, model, write, details
):
    made = run(write(ANA), *model, "--no-judge", "--details", details)
    assert "not judged" in made.stdout
    assert server.calls("judge") == 0

    with ScriptedServer() as other:
        other.always("judge", MARKS | {"replacements": {"1": {"wrong": True}}})
        judge = ["--judge-model", "strong", "--judge-base-url", other.url]
        later = report_of("--judge-only", details, *judge, "--no-cache")
        at_once = report_of(write(ANA), *model, *judge)

    assert later == at_once
    assert (later["models"], later["judge"]) == ([MODEL], "strong")
    assert counts_of(later["total"]["scores"])["wrong_replacements"] == (1, 1)
    assert other.requests[0].body == other.requests[1].body
    assert server.calls("judge") == 0


@pytest.mark.parametrize(
    "reply",
    [
        Fault(401),
        "All good.",
        MARKS | {"current": {"1": {"notes": [2]}}},
        MARKS | {"superseded": {"1": {"notes": [3]}}},
        MARKS | {"replacements": {}},
        {name: marks for name, marks in MARKS.items() if name != "false_notes"},
    ],
)
def test_a_judge_that_fails_gives_no_score_and_loses_no_notes(server, model, write, details, reply):
    server.always("judge", reply)

    result = run(write(ANA), *model, "--details", details)

    assert (result.exit_code, result.stdout) == (1, "")
    assert "The judge failed on 'ana'" in result.stderr
    assert "--judge-only" in result.stderr
    [kept] = lines_of(details)
    assert (len(kept["notes"]), kept["judgement"]) == (2, None)


def test_the_judge_is_told_of_a_bad_reply_once(server, model, write):
    server.queue("judge", MARKS | {"superseded": {}})

    assert report_of(write(ANA), *model)["judge_usage"]["bad_replies"] == 1
    assert "superseded needs one entry" in server.requests_of("judge")[1].text


def test_an_outage_of_the_model_is_an_error(server, model, write, details):
    server.always("linker", Fault(401))

    result = run(write(ANA), *model, "--details", details)

    assert (result.exit_code, result.stdout) == (1, "")
    assert "of 'ana' was not distilled" in result.stderr
    assert not details.exists()


def test_bad_replies_and_refused_notes_are_counted(server, model, write):
    invented = facts(fact("The user owns a yacht called Zephyr.", 1, quotes=["my yacht"]))
    server.queue("extractor", "No.", "No.", invented)
    server.always("extractor", facts())

    total = report_of(write(ANA), *model, "--no-judge")["total"]

    assert (total["usage"]["failures"], total["notes_refused"], total["notes"]) == (1, 1, 0)
    assert total["scores"] is None


def test_histories_run_side_by_side(server, model, write):
    together = threading.Barrier(3, timeout=60)

    def extract(request):
        together.wait()
        return verbatim(request)

    server.always("extractor", extract)

    report = report_of(write(ANA, BEN, ANA | {"user": "cy"}), *model, "--no-judge")

    assert list(report["histories"]) == ["ana", "ben", "cy"]


def test_two_runs_send_the_same_requests(server, model, write):
    sent = []
    for workers in (1, 2):
        report_of(write(ANA, BEN), *model, "--filler", 12, "--workers", workers)
        sent.append(sorted(json.dumps(request.body) for request in server.requests))
        server.requests.clear()

    assert sent[0] == sent[1]
    assert not any(str(datetime.now(UTC).date()) in body for body in sent[0])


def test_filler_is_stored_whole_with_no_call_and_no_work_left(modelled, server):
    start = datetime(2025, 1, 14, tzinfo=UTC)

    store_filler(modelled, "ana", filler_facts()[:20], start)
    modelled.flush()

    notes = modelled.notes(user_id="ana")
    assert [note.text for note in notes] == [one.text for one in filler_facts()[:20]]
    assert max(note.stated_at for note in notes) < start
    assert (server.requests, modelled.pending(user_id="ana")) == ([], [])


def test_no_filler_fact_outdates_another():
    slots = [(one.subject, one.attribute) for one in filler_facts()]

    assert len(set(slots)) == len(slots) > 2_000


def test_replaced_filler_is_wrong_and_the_judge_sees_none(server, model, write, details):
    filler = filler_facts()
    place, old = next((n, one.text) for n, one in enumerate(filler) if " lives in " in one.text)
    new = old.partition(" lives in ")[0] + " lives in Braga."
    history = ANA | {"sessions": [session("2025-01-14T09:00", "I keep bees.", new)]}
    server.always("router", verdicts("separate"))
    server.always("linker", replacing((new, old)))
    server.always("judge", MARKS | {"replacements": {}})

    report = report_of(write(history), *model, "--filler", place + 1, "--details", details)

    assert counts_of(report["total"]["scores"])["wrong_replacements"] == (1, 1)
    assert lines_of(details)[0]["filler_replaced"][0]["old"]["text"] == old
    assert not any(one.text in server.requests_of("judge")[0].text for one in filler)


def test_a_note_that_filler_took_in_is_still_judged(server, model, write):
    said = filler_facts()[1].text
    history = ANA | {"sessions": [session("2025-01-14T09:00", "I keep bees.", said)]}
    server.always("judge", MARKS | {"replacements": {}})

    assert report_of(write(history), *model, "--filler", 4)["total"]["notes"] == 2
    assert f'known to be true: "{said}"' in server.requests_of("judge")[0].input


@pytest.mark.parametrize(
    ("histories", "options", "words"),
    [
        ([], [], "holds no entries"),
        ([ANA, ANA], [], "2 histories have the user 'ana'"),
        ([ANA | {"current": None}], [], "current: Input should be a valid list"),
        ([ANA | {"sessions": []}], [], "sessions: List should have at least 1"),
        ([BEN, ANA | {"sessions": [session("3/4/25", "Hi")]}], [], "Entry 2 of"),
        ([ANA | {"sessions": [session("2025-01-14", " ")]}], [], "messages.0.content"),
        ([ANA], ["--filler", 100_000], "Give a smaller --filler"),
        ([ANA], ["--judge-only", "notes.jsonl"], "Leave out FILE"),
        ([ANA], ["--no-judge", "--judge-model", "strong"], "Leave one out"),
    ],
)
def test_bad_input_is_refused_before_any_call(server, model, write, histories, options, words):
    result = run(write(*histories), *model, *options)

    assert (result.exit_code, server.requests) == (2, [])
    assert words in result.stderr


def test_what_is_missing_is_named(model, write):
    assert "--model" in run(write(ANA)).stderr
    assert "--model" in run(write(ANA), "--no-judge").stderr
    assert "Name a file" in run(*model).stderr
    assert "--details` wrote" in run("--judge-only", write(ANA), *model).stderr


def test_the_labelled_histories_can_be_read_together():
    assert len(read_histories([CASES / "histories.json", CASES / "more-histories.json"])) == 16


@pytest.mark.parametrize(
    ("count", "total", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (0, 20, 0, 0.1611), (20, 20, 0.8389, 1), (0, 0, None, None)],
)
def test_wilson_intervals(count, total, low, high):
    share = wilson_share(count, total)

    assert (share.low, share.high) == (low, high)
