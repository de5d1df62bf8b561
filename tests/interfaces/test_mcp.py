"""`memorist mcp`, with the SDK's own client."""

import asyncio
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, closing, contextmanager

import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from typer.testing import CliRunner

from memorist import Memory, StoreError
from memorist.interfaces.cli import app
from memorist.interfaces.mcp.server import LazyMemory, create_server
from memorist.interfaces.mcp.tools import Access
from tests.support.scripted import MODEL, Hangup, verbatim
from tests.support.serving import serving

pytestmark = pytest.mark.slow

MCP = [sys.executable, "-m", "memorist", "mcp"]
TOLD = "My cat is called Miso."
TELLING = {"messages": [{"content": TOLD}]}
KEY, BENS_KEY = "a-key-for-ana-alone", "a-key-for-ben-alone"


def over_stdio(*options):
    process = StdioServerParameters(command=MCP[0], args=[*MCP[1:], *options], env=dict(os.environ))
    return Client(stdio_client(process, errlog=sys.__stderr__))


@asynccontextmanager
async def over_http(url, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=bearer(KEY), trust_env=False, timeout=120) as client,
        Client(streamable_http_client(url, http_client=client), mode=mode) as session,
    ):
        yield session


def in_process(get_memory, user_id="ana", **access):
    server = create_server(get_memory, Access(user_id, **access))
    return Client(server)


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def within(connection, act):
    async def run():
        async with connection as session:
            return await act(session)

    return asyncio.run(run())


def call(connection, tool, **arguments):
    """One connection for one call. The client checks the result against the tool's schema."""
    result = within(connection, lambda session: session.call_tool(tool, arguments))
    if result.is_error:
        return result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def spoken_version(client):
    return client.protocol_version


def texts(found):
    return [item["text"] for item in found]


@contextmanager
def listening(*options, **variables):
    command, env = [*MCP, "--http", "--port", "0", *options], os.environ | variables
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/mcp", process.stdout.readline())[0]
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Memory(tmp_path_factory.mktemp("shared")) as memory:
        yield memory


def test_over_stdio_a_fact_outlives_the_process_and_so_does_its_work(folder, server, open_memory):
    asked, distilled = threading.Event(), threading.Event()
    server.queue("extractor", lambda _: asked.set() or Hangup(120))
    server.always("extractor", lambda request: distilled.set() or verbatim(request))
    options = ("-p", str(folder), "-u", "ana", "-m", MODEL, "--base-url", server.url)

    async def tell(session):
        assert (await session.call_tool("remember", TELLING)).structured_content["stored"]
        assert await asyncio.to_thread(asked.wait, 120)

    async def ask(session):
        assert await asyncio.to_thread(distilled.wait, 120)
        while not (await session.call_tool("notes")).structured_content["notes"]:
            await asyncio.sleep(0.05)
        return (await session.call_tool("recall", {"query": "cat"})).structured_content

    within(over_stdio(*options), tell)
    found = within(over_stdio(*options), lambda session: asyncio.wait_for(ask(session), 120))
    assert TOLD in texts(found["hits"])
    with serving(open_memory()) as url:
        assert call(over_stdio("--url", url, "-u", "ben"), "recall", query="cat") == {"hits": []}


def test_over_http_a_fact_is_shared_by_connections_and_guarded(memory):
    memory.remember("My cat is called Tofu.", user_id="ben")
    keys = f"{KEY}:ana,{BENS_KEY}:ben"
    with (
        serving(memory) as served,
        listening("--url", served, "-u", "ana", MEMORIST_SERVER_KEYS=keys) as url,
        httpx.Client(trust_env=False, headers={"Accept": "application/json"}) as client,
    ):
        assert call(over_http(url), "remember", **TELLING)["stored"]
        for mode, version in [("auto", "2026-07-28"), ("legacy", "2025-11-25")]:
            assert within(over_http(url, mode), spoken_version) == version
            assert texts(call(over_http(url, mode), "recall", query="cat")["hits"]) == [TOLD]
        for headers, status in [
            (bearer(KEY), 200),
            ({}, 401),
            (bearer(BENS_KEY), 403),
            (bearer(KEY) | {"Host": "other.example"}, 403),
            (bearer(KEY) | {"Origin": "https://other.example"}, 403),
        ]:
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            assert client.post(url, json=ping, headers=headers).status_code == status, headers
    assert TOLD not in texts(call(in_process(lambda: memory, "ben"), "recall", query="cat")["hits"])


def test_a_note_is_added_listed_explained_corrected_and_forgotten(shared):
    def use(tool, user_id="ana", **arguments):
        return call(in_process(lambda: shared, user_id, namespace="home"), tool, **arguments)

    facts = ["The user lives in Porto.", "The user keeps bees."]
    porto, bees = use("add_facts", facts=facts, at="2024-01-05")["notes"]
    first = use("notes", limit=1)
    second = use("notes", limit=1, after=first["next"])
    assert sorted(texts(first["notes"] + second["notes"])) == sorted(facts)
    assert "next" not in second
    assert shared.notes(user_id="ana") == []
    assert "Porto" in use("answer", question="Where does the user live?")["text"]
    assert use("correct", note_id=porto, text="The user lives in Oslo.")["id"] == porto
    why = use("why", note_id=porto)
    assert texts(why["versions"]) == [facts[0], "The user lives in Oslo."]
    assert "is a source" in use("why", note_id=why["sources"][0]["id"])
    assert "Nothing was erased" in use("forget", "ben", ids=[bees])
    assert use("forget", ids=[bees])["notes"] == [bees]
    assert texts(use("notes")["notes"]) == ["The user lives in Oslo."]


@pytest.mark.parametrize(
    ("tool", "arguments", "remedy"),
    [
        ("recall", {"query": "cat", "user_id": "ben"}, "recall takes: query, k"),
        ("recall", {"query": "cat", "since": "last week"}, "'2024-05-07'"),
        ("forget", {"ids": []}, "at least 1 item"),
        ("forget_user", {}, "Use recall, answer"),
    ],
)
def test_a_bad_call_is_a_tool_error_with_a_remedy(shared, tool, arguments, remedy):
    result = within(in_process(lambda: shared), lambda session: session.call_tool(tool, arguments))
    assert result.is_error
    assert remedy in result.content[0].text


def test_tools_say_what_they_change_and_read_only_changes_nothing(shared):
    def listed(**access):
        return within(in_process(lambda: shared, **access), Client.list_tools).tools

    assert {t.name for t in listed() if t.annotations.destructive_hint} == {
        "unpin",
        "correct",
        "forget",
    }
    assert not re.search(r"user_id|namespace|\$ref", str([t.input_schema for t in listed()]))
    hints = {tool.name: tool.annotations.read_only_hint for tool in listed(read_only=True)}
    assert hints == dict.fromkeys(["recall", "answer", "notes", "why", "profile"], True)
    assert "--read-only" in call(in_process(lambda: shared, "cy", read_only=True), "remember")
    assert "cy" not in shared.users()


def test_a_store_that_is_busy_is_reported_and_tried_again(shared):
    faults = [StoreError("The disk is full.")]

    @contextmanager
    def opener():
        if faults:
            raise faults.pop()
        yield shared

    with closing(LazyMemory(opener)) as lazy:
        assert "disk is full" in call(in_process(lazy.get, "dee"), "notes")
        assert call(in_process(lazy.get, "dee"), "notes") == {"notes": []}


def test_only_the_protocol_reaches_standard_output():
    script = (
        "import os; from memorist.interfaces.mcp.stdio import reserved_output\n"
        "with reserved_output() as out: print('python'); os.write(1, b'c'); out.write('protocol')"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, "python" in done.stderr) == ("protocol", True)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--http", "--host", "0.0.0.0"], "needs keys"),
        (["--port", "0"], "needs --http"),
        (["--user", " "], "user_id is empty"),
    ],
)
def test_bad_options_stop_it_before_it_serves(options, said):
    refused = CliRunner().invoke(app, ["mcp", *options], catch_exceptions=False)
    assert (refused.exit_code, said in refused.stderr) == (2, True)
