"""`memorist studio` starts a real development server, which the SDK then drives."""

import json
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from langgraph_sdk import get_sync_client
from typer.testing import CliRunner

from memorist.domain.settings import Settings
from memorist.interfaces.cli import app
from memorist.interfaces.cli.develop import studio
from memorist.workflows import GRAPH_NAMES
from tests.support.paths import CHECKOUT
from tests.support.scripted import ScriptedServer, citing, verbatim
from tests.support.serving import running_studio

pytestmark = pytest.mark.slow

EDIT = "Write every fact as a lighthouse keeper would."


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    root = tmp_path_factory.mktemp("studio")
    with ScriptedServer() as model, running_studio(root, model.url) as url:
        model.always("extractor", verbatim)
        yield SimpleNamespace(client=get_sync_client(url=url), model=model, data=root / "data")


def schemas(client, graph):
    (assistant,) = client.assistants.search(graph_id=graph)
    return client.assistants.get_schemas(assistant["assistant_id"])


def recalled(client, query, user_id):
    found = client.runs.wait(None, "recall", input={"query": query, "user_id": user_id})
    return [hit["text"] for hit in found["hits"]]


def test_stepping_through_remember_with_an_edited_prompt(dev):
    client, before = dev.client, dev.model.calls("extractor")
    field = schemas(client, "remember")["context_schema"]["properties"]["extractor_prompt"]
    assert (field["langgraph_type"], field["langgraph_nodes"]) == ("prompt", ["extractor"])
    context = {"extractor_prompt": f"{EDIT}\n{field['default']}"}

    thread = client.threads.create()["thread_id"]
    given = {"user_id": "ana", "messages": [{"role": "user", "content": "I live in Porto."}]}
    calls_before = {}
    for _ in range(30):
        client.runs.wait(thread, "remember", input=given, context=context, interrupt_before="*")
        given, state = None, client.threads.get_state(thread)
        if not state["next"]:
            break
        calls_before.setdefault(state["next"][0], dev.model.calls("extractor") - before)

    assert not state["next"]
    main_line = ["commit_sources", "extractor", "ground", "gate", "commit_notes"]
    assert [node for node in calls_before if node in main_line] == main_line
    assert (calls_before["extractor"], calls_before["ground"]) == (0, 1)
    request = dev.model.requests_of("extractor")[-1]
    assert request.messages[0]["content"].startswith(EDIT)
    assert "I live in Porto." in request.input
    assert len(state["values"]["receipt"]["added"]) == 1

    dev.model.queue("responder", citing("Porto", "In Porto."))
    asked = {"user_id": "ana", "question": "Where do I live?"}
    assert client.runs.wait(None, "answer", input=asked)["answer"]["text"] == "In Porto."
    if sys.platform == "linux":
        (ledger,) = dev.data.rglob("ledger.sqlite3")
        assert ledger.parent != dev.data / "memorist" / "memory"


def test_a_dry_run_can_be_repeated_on_one_thread_and_stores_nothing(dev):
    thread = dev.client.threads.create()["thread_id"]
    given = {"user_id": "ben", "messages": "I keep bees.", "dry_run": True}
    for _ in range(2):
        result = dev.client.runs.wait(thread, "remember", input=given)
        assert [note["text"] for note in result["notes"]] == ["I keep bees."]
    assert EDIT not in dev.model.requests_of("extractor")[-1].text
    assert recalled(dev.client, "bees", "ben") == []

    dev.client.runs.wait(thread, "remember", input=given | {"dry_run": False})
    assert "I keep bees." in recalled(dev.client, "bees", "ben")


def test_consolidate_reads_its_time_anew_for_each_run_on_a_thread(dev):
    dev.client.runs.wait(
        None, "remember", input={"user_id": "cy", "facts": ["I row."], "at": "2020-01-01"}
    )
    thread, given = dev.client.threads.create()["thread_id"], {"user_id": "cy", "dry_run": True}
    for at, importance in (({"at": "2020-02-01"}, 0.45), ({}, 0.15)):
        result = dev.client.runs.wait(thread, "consolidate", input=given | at)
        assert [note["importance"] for note in result["notes"]] == [importance]


def test_every_graph_has_a_form(dev):
    for graph in GRAPH_NAMES:
        assert "user_id" in schemas(dev.client, graph)["input_schema"]["properties"]
    assert "responder_prompt" in schemas(dev.client, "answer")["context_schema"]["properties"]


def test_the_server_passes_on_the_descriptions_of_state(dev):
    fields = schemas(dev.client, "answer")["state_schema"]["properties"]
    assert all(fields[key]["description"] for key in ("question", "as_of", "hits", "cited_claim"))


def test_the_checkout_lists_the_graphs_that_the_command_serves():
    listed = json.loads((CHECKOUT / "langgraph.json").read_text())
    assert listed["graphs"] == studio.server_config()["graphs"]


def test_relative_paths_survive_the_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MEMORIST_PROMPTS_DIR", "prompts")
    environment = studio.server_environment(Settings(path="mine"))
    assert environment["MEMORIST_PATH"] == str(tmp_path.resolve() / "mine")
    assert environment["MEMORIST_PROMPTS_DIR"] == str(tmp_path.resolve() / "prompts")


def test_a_langsmith_key_turns_on_neither_tracing_nor_usage_reports(monkeypatch):
    monkeypatch.setenv("LANGSMITH_API_KEY", "made-up")
    environment = studio.server_environment(Settings()) | {"DATABASE_URI": "", "REDIS_URI": ""}
    code = (
        "from langgraph_api import config;"
        "print(bool(config.TRACING), bool(config.LANGSMITH_CONTROL_PLANE_API_KEY))"
    )
    shown = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert shown.splitlines()[-1] == "False False"


def test_a_taken_port_is_one_clear_error():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(app, ["studio", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2
    assert "--port" in result.stderr


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "langgraph_api", None)
    result = CliRunner().invoke(app, ["studio"])
    assert result.exit_code == 1
    assert ".[studio]" in result.stderr
