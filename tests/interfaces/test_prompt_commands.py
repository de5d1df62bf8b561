"""`memorist prompts`, against the scripted server."""

import json

import pytest
from typer.testing import CliRunner

from memorist.domain.settings import AGENT_NAMES
from memorist.interfaces.cli import app
from memorist.prompt_tests.cases import gather_cases
from memorist.prompts import shipped_text
from tests.support.scripted import INPUT_TOKENS, MODEL, Fault, ruling, verdicts

STRICT = "Be strict."
COUNT = len(gather_cases("router", None))
REPEATS = ["reworded", "amount-respelled"]
SEPARATE = ["two-people", "two-occasions", "who-did-what", "topic-and-fact", "only-a-wish"]
OWN = {
    "name": "tea",
    "task": {"pairs": [{"stored": "Ana likes tea.", "new": "Ana is fond of tea."}]},
    "expect": {"at": "verdicts.verdict", "is": "repeat"},
}


def run(*arguments):
    return CliRunner().invoke(app, ["prompts", *map(str, arguments)])


def json_of(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


def passes(trial):
    return [result["case"] for result in trial["results"] if result["passed"]]


@pytest.fixture
def prompts(tmp_path, monkeypatch):
    (tmp_path / "prompts").mkdir()
    monkeypatch.setenv("MEMORIST_PROMPTS_DIR", str(tmp_path / "prompts"))
    return tmp_path / "prompts"


@pytest.fixture
def router(server, tmp_path):
    """The router finds every pair a repeat, unless it is told to be strict."""
    server.always("router", lambda r: verdicts("separate" if STRICT in r.text else "repeat")(r))
    return ["test", "router", "-m", MODEL, "--base-url", server.url, "--cache", tmp_path / "cache"]


def test_list_and_show_follow_an_override(prompts):
    (prompts / "router.txt").write_text(STRICT)
    (prompts / "router.jsonl").write_text(json.dumps(OWN))
    rows = {row["agent"]: row for row in json_of("list")}
    assert tuple(rows) == AGENT_NAMES and rows["extractor"]["origin"] == "shipped"
    assert rows["router"]["origin"] == str(prompts / "router.txt")
    assert rows["router"]["cases"] == COUNT + 1
    assert rows["router"]["hash"] in run("list").stdout
    assert run("show", "Router").stdout == f"{STRICT}\n"
    assert run("show", "router", "--shipped").stdout == shipped_text("router")
    assert '1. stored: [fact] "Ana likes tea."' in run("show", "router", "--case", "tea").stdout


def test_ejected_files_change_nothing_until_edited(tmp_path):
    before = json_of("list")
    assert "MEMORIST_PROMPTS_DIR" in run("eject", "--to", tmp_path / "new", "--with-cases").stderr
    after = json_of("list", "--prompts-dir", tmp_path / "new")
    assert [row | {"origin": "shipped"} for row in after] == before != after
    assert (tmp_path / "new" / "router.jsonl").exists()


@pytest.mark.parametrize("name", ["router.txt", "Router.TXT"])
def test_eject_overwrites_only_with_force(prompts, name):
    (prompts / name).write_text(STRICT)
    refused = run("eject")
    assert refused.exit_code == 2 and "--force" in refused.stderr
    assert {path.name: path.read_text() for path in prompts.iterdir()} == {name: STRICT}
    assert run("eject", "router", "--force").exit_code == 0
    assert [path.read_text("utf-8") for path in prompts.iterdir()] == [shipped_text("router")]


def test_an_override_is_compared_with_the_shipped_prompt(router, prompts):
    (prompts / "router.txt").write_text(STRICT)
    report = json_of(*router)
    shipped, own = report["trials"]
    assert (passes(shipped), passes(own)) == (REPEATS, SEPARATE)
    assert (own["pass_rate"], own["usage"]["input_tokens"]) == (5 / COUNT, COUNT * INPUT_TOKENS)
    assert (report["change"]["fixed"], report["change"]["broken"]) == (SEPARATE, REPEATS)
    shown = run(*router).stdout
    assert 'verdicts.verdict should be "repeat"; got "separate"' in shown
    assert f"5 of {COUNT} ({5 / COUNT:.0%})" in shown and "5 fixed, 2 broken" in shown
    assert [trial["hash"] for trial in json_of(*router, "--alone")["trials"]] == [own["hash"]]


@pytest.mark.parametrize(
    ("agent", "case", "words"),
    [
        ("verifier", "repeats", "You check claims"),
        ("verifier", "stated", "You check an answer"),
        ("extractor", "catalogue-entries", "each numbered catalogue entry"),
        ("extractor", "tastes", 'disliked "Iron Maw [Metal]" and wrote "Loud'),
    ],
)
def test_a_case_is_shown_with_its_own_section(agent, case, words):
    assert words in run("show", agent, "--case", case).stdout


def test_an_override_of_one_section_is_compared_too(server, prompts):
    edited = shipped_text("verifier").replace("--- notes ---", f"--- notes ---\n{STRICT}")
    (prompts / "verifier.txt").write_text(edited, encoding="utf-8")
    server.queue("verifier", ruling("supported"))
    server.queue("verifier", lambda r: ruling("unsupported" if STRICT in r.text else "?")(r))
    given = ["-m", MODEL, "--base-url", server.url, "--no-cache", "--only", "merges"]
    shipped, own = (t["results"][0] for t in json_of("test", "verifier", *given)["trials"])
    assert "claim is 1" in shipped["failures"][0] and "claim is 2" in own["failures"][0]


def test_only_a_changed_prompt_costs_calls(router, server, tmp_path):
    first, again = json_of(*router), json_of(*router)
    assert first["trials"] == again["trials"] and len(first["trials"]) == 1
    assert (server.calls("router"), again["cached_replies"]) == (COUNT, COUNT)
    (tmp_path / "draft.txt").write_text(STRICT)
    report = json_of(*router, "--prompt", "shipped", "--against", tmp_path / "draft.txt")
    assert (server.calls("router"), report["change"]["fixed"]) == (2 * COUNT, REPEATS)
    json_of(*router, "--no-cache")
    assert server.calls("router") == 3 * COUNT


def test_a_bad_reply_is_retried_once_and_counted(router, server):
    server.queue("router", "No.", verdicts("repeat"), "No.", {"verdicts": []})
    [trial] = json_of(*router, "--only", "reworded", "--only", "two-people")["trials"]
    assert passes(trial) == ["reworded"] and "rejected" in server.requests[1].text
    assert [trial["usage"][name] for name in ("calls", "bad_replies", "failures")] == [4, 3, 1]
    assert "one verdict for each pair" in trial["results"][1]["failures"][-1]


def test_an_overflow_fails_its_case_but_an_outage_gives_no_rate(router, server):
    server.queue("router", Fault(400, "maximum context length exceeded"))
    assert "longer than" in json_of(*router)["trials"][0]["results"][0]["failures"][0]
    server.queue("router", Fault(401))
    stopped = run(*router)
    assert (stopped.exit_code, stopped.stdout) == (1, "") and "api_key" in stopped.stderr


def test_own_cases_are_added_and_can_gate_a_build(router, tmp_path):
    (tmp_path / "own.jsonl").write_text(json.dumps(OWN))
    own = [*router, "--cases", tmp_path / "own.jsonl"]
    assert passes(json_of(*own)["trials"][0]) == [*REPEATS, "tea"]
    assert run(*own, "--min-pass", 1).exit_code == 1
    assert run(*own, "--min-pass", 1, "--own-cases").exit_code == 0


def test_an_agents_own_model_is_the_one_tested(router, server, monkeypatch):
    monkeypatch.setenv("MEMORIST_AGENT_MODELS", '{"router": "small"}')
    assert json_of("test", "router", *router[4:])["model"] == server.requests[0].body["model"]
    assert server.requests[0].body["model"] == "small"
    assert json_of(*router)["model"] == MODEL


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["test", "router"], "MEMORIST_MODEL"),
        (["test", "rooter"], "router"),
        (["test", "router", "--only", "tea"], "reworded"),
        (["test", "router", "--own-cases"], "--cases"),
        (["test", "router", "--prompt", "missing.txt"], "missing.txt"),
        (["eject", "--to", __file__], "--to"),
    ],
)
def test_bad_input_names_its_remedy(arguments, named):
    result = run(*arguments)
    assert result.exit_code == 2 and named in result.stderr
