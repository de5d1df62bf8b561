"""`RemoteMemory` and `--url`, against real servers on loopback."""

import asyncio
import inspect
import io
import json
import socket
import subprocess
import sys
from datetime import date, datetime, timedelta, timezone

import pytest
from langchain_core.messages import AIMessage
from typer.testing import CliRunner

from memorist import Answer, InvalidInputError, Memory, Note, NotFoundError, Source
from memorist.domain.errors import LimitError, MemoristError
from memorist.interfaces import remote_files
from memorist.interfaces.cli import app
from memorist.interfaces.remote import CALLS, RemoteMemory
from memorist.interfaces.remote_wire import ServerError
from tests.support.scripted import citing
from tests.support.serving import serving

pytestmark = pytest.mark.slow

KEY, BENS_KEY = "a-key-for-every-user", "a-key-for-ben-alone"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with (
        Memory(tmp_path_factory.mktemp("served"), settings={"max_k": 50}) as memory,
        serving(memory, keys={KEY: None, BENS_KEY: "ben"}) as url,
    ):
        yield url


@pytest.fixture
def remote(url):
    with RemoteMemory(url, key=KEY) as remote:
        yield remote


@pytest.fixture
def closed_url():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def run(*arguments, input=None, **variables):
    return CliRunner().invoke(app, arguments, input=input, env=variables, catch_exceptions=False)


def test_it_has_every_call_of_memory_with_its_positional_arguments():
    public = {name for name in vars(Memory) if not name.startswith("_")}
    assert public - set(vars(RemoteMemory)) == {"graphs", "reindex"}
    for name, call in CALLS.items():
        parameters = list(inspect.signature(getattr(Memory, name)).parameters.values())[1:]
        by_position = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        assert list(call.positional) == by_position, name
        zoned = any(p.name == "timezone" or p.kind is p.VAR_KEYWORD for p in parameters)
        assert call.takes_timezone == zoned, name


def test_commands_print_the_same_locally_and_through_a_server(open_memory, folder, tmp_path):
    with open_memory() as seeded:
        seeded.add_facts(["I live in Porto.", "I keep bees."], user_id="ana", at="2024-01-05")
        note, other = (note.id for note in seeded.notes(user_id="ana"))
        seeded.export(seed := tmp_path / "seed.jsonl")
    mem0 = tmp_path / "mem0.json"
    mem0.write_text(json.dumps([{"id": "x1", "memory": "Likes tea", "user_id": "cy"}]))
    said = {"id": "m1", "content": "My cat\u2028is called Miso 猫.", "at": "2024-02-01T09:00"}
    (tmp_path / "said.json").write_text(json.dumps(said))
    commands = [
        (0, "restore", str(seed)),
        (0, "get", note, "--json"),
        (0, "why", note, "--json"),
        (0, "remember", str(tmp_path / "said.json"), "--timezone", "Asia/Tokyo", "--json"),
        (0, "remember", "--facts", "I play the oboe.", "--at", "2024-03-01"),
        (0, "recall", "cat", "-k", "2", "--kind", "message"),
        (0, "recall", "cat", "--until", "2024-02-01T01:00+00:00", "--since", "2024-01-31"),
        (0, "answer", "Where do I live?"),
        (0, "notes", "--as-of", "2024-01-31", "--json"),
        (0, "sources", "--limit", "3"),
        (0, "links", note),
        (0, "pending", "--json"),
        (0, "correct", note, "I live in Oslo.", "--at", "2024-04-01"),
        (0, "history", note),
        (0, "chat"),
        (0, "consolidate", "--at", "2024-05-01"),
        (0, "flush", "--json"),
        (0, "export", str(tmp_path / "out.jsonl")),
        (0, "import", str(mem0), "--user", "cy"),
        (0, "users"),
        (1, "forget", other, "nothing", "--json"),
        (1, "get", other),
        (2, "recall", "cat", "--since", "soon"),
        (1, "forget-user", "nobody"),
        (0, "forget-user", "cy"),
    ]
    with serving(open_memory(tmp_path / "served")) as url:
        held = open_memory(tmp_path / "local", settings={"background": False})
        for status, *command in commands:
            here, there = (
                run(*command, *place, input="What do I keep?\n", MEMORIST_USER="ana")
                for place in (("--path", str(tmp_path / "local")), ("--url", url))
            )
            assert (here.exit_code, there.exit_code) == (status, status), there.output
            assert there.stdout == here.stdout, command
            assert there.stderr == here.stderr or status == 0, command
        assert held.users() == ["ana"]


def test_python_values_mean_what_they_mean_locally(remote):
    pair = remote.remember(("assistant", "Hello."), user_id="values", at=date(2024, 5, 7))
    later = (message for message in [("user", "I row."), AIMessage("Good.", id="a1")])
    zone = timezone(timedelta(hours=-3))
    remote.remember(later, user_id="values", at=datetime(2024, 5, 8, 9), timezone=zone)
    assert [(s.role, s.text, s.at.isoformat()) for s in remote.sources(user_id="values")] == [
        ("assistant", "Hello.", "2024-05-07T00:00:00+00:00"),
        ("user", "I row.", "2024-05-08T09:00:00-03:00"),
        ("assistant", "Good.", "2024-05-08T09:00:00-03:00"),
    ]
    assert isinstance(remote.get(pair.stored[0].id, user_id="values"), Source)
    [added] = remote.add_facts({"I fence."}, user_id="values").added
    assert isinstance(asyncio.run(remote.aget(added.id, user_id="values")), Note)
    assert "I row." in remote.context("rowing", user_id="values").text


def test_errors_come_back_as_their_own_classes(remote):
    with pytest.raises(NotFoundError, match="nothing"):
        remote.get("nothing", user_id="ana")
    with pytest.raises(LimitError, match="max_k"):
        remote.recall("cat", user_id="ana", k=51)
    with pytest.raises(InvalidInputError, match="sesion_id"):
        remote.forget(user_id="ana", sesion_id="s1")
    with pytest.raises(InvalidInputError, match="cannot be sent as JSON"):
        remote.recall("cat", user_id="ana", where={"stars": float("nan")})


def test_a_streamed_answer_adds_up_to_the_answer(modelled, server):
    modelled.add_facts("The user lives in Porto.", user_id="ana")
    server.always("responder", citing("Porto", "You live in Porto."))

    async def collect(remote):
        return [event async for event in remote.astream_answer("Where do I live?", user_id="ana")]

    with serving(modelled) as url, RemoteMemory(url) as remote:
        *pieces, answer = asyncio.run(collect(remote))
        with pytest.raises(InvalidInputError, match="as_of"):
            list(remote.stream_answer("Where?", user_id="ana", as_of="soon"))
    assert isinstance(answer, Answer)
    assert "".join(pieces) == answer.text == "You live in Porto."


def test_a_failed_export_leaves_the_earlier_file(remote, closed_url, tmp_path):
    remote.add_facts("I like 猫.", user_id="backup")
    (backups := tmp_path / "backups").mkdir()
    rows = remote.export(file := backups / "all.jsonl", user_id="backup")
    whole = file.read_bytes()
    assert (whole.count(b"\n"), file.stat().st_mode & 0o077) == (rows + 2, 0)
    with RemoteMemory(closed_url) as gone, pytest.raises(ServerError):
        gone.export(file)
    with pytest.raises(ServerError, match="incomplete"), remote_files.writing(file) as write:
        remote_files.copy_export([whole[:-5]], write, remote.url)
    assert ([*backups.iterdir()], file.read_bytes()) == ([file], whole)
    remote.export(text := io.StringIO(), user_id="backup")
    assert "猫" in text.getvalue()
    assert remote.restore(io.StringIO(text.getvalue())).skipped


def test_a_server_takes_back_an_export_beyond_its_limit_on_bodies(remote, url, tmp_path):
    for number in range(18):
        said = {"role": "user", "content": f"Note {number}", "metadata": {"pad": "x" * 950_000}}
        remote.remember([said], user_id="large")
    remote.export(file := tmp_path / "large.jsonl", user_id="large")
    assert file.stat().st_size > 17_000_000
    remote.forget_user("large")
    with RemoteMemory(url, key="unknown") as stranger, pytest.raises(MemoristError, match="key"):
        stranger.restore(file)
    assert len(remote.restore(file).stored) == 18
    remote.forget_user("large")


def test_keys_come_from_the_variable_and_loopback_ignores_proxies(url, closed_url):
    given = {"MEMORIST_URL": f"{url}/v1/", "http_proxy": closed_url, "no_proxy": "", "NO_PROXY": ""}
    refused = run("users", **given)
    assert (refused.exit_code, "MEMORIST_SERVER_KEY" in refused.stderr) == (1, True)
    given["MEMORIST_SERVER_KEY"] = BENS_KEY
    assert run("remember", "I sail.", "-u", "ben", **given).exit_code == 0
    assert run("doctor", **given).exit_code == 0
    assert run("chat", "-u", "ben", input="I ski.\n/notes\n", **given).exit_code == 0
    assert "another user" in run("recall", "sail", "-u", "ana", **given).stderr


def test_no_server_is_one_line_and_needs_no_heavy_library(closed_url):
    command = [sys.executable, "-X", "importtime", "-m", "memorist", "remember", "Hello there."]
    done = subprocess.run([*command, "--url", closed_url], capture_output=True, text=True)
    timings = [line for line in done.stderr.splitlines() if line.startswith("import time:")]
    [error] = set(done.stderr.splitlines()) - set(timings)
    assert done.returncode == 1
    assert error.startswith(f"Error: Cannot reach a Memorist server at {closed_url}")
    imported = {line.split("|")[-1].strip().split(".")[0] for line in timings}
    assert "httpx" in imported
    assert not imported & {"langchain_core", "langgraph", "sqlalchemy", "numpy", "chromadb"}


def test_another_kind_of_server_is_named_as_such(server):
    with RemoteMemory(server.url) as remote, pytest.raises(ServerError, match="memorist serve"):
        remote.recall("cat", user_id="ana")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        *((name, "cannot work through") for name in ("reindex", "studio", "demo", "serve")),
        ("eval locomo", "cannot work through"),
        ("prompts list", "cannot work through"),
        *((f"notes --{name} x", f"--{name} cannot go") for name in ("path", "model", "embedder")),
        ("mcp --base-url x", "--base-url cannot go"),
    ],
)
def test_what_cannot_go_with_a_url_is_refused(command, said, closed_url):
    refused = run(*command.split(), "--url", closed_url)
    assert (refused.exit_code, said in refused.stderr) == (2, True), refused.output


def test_a_local_command_says_that_it_passes_over_the_variable(closed_url):
    assert "MEMORIST_URL is not used" in run("prompts", "list", MEMORIST_URL=closed_url).stderr


@pytest.mark.parametrize("bad", ["", "localhost:8765", "http://[", "http://a:secret@127.0.0.1"])
def test_a_bad_url_is_refused_and_not_repeated(bad):
    with pytest.raises(InvalidInputError, match="URL") as refusal:
        RemoteMemory(bad)
    assert "secret" not in str(refusal.value)
