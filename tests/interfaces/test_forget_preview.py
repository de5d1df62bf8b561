"""`forget(dry_run=True)` changes nothing, and gives what the call would, through every door."""

import asyncio
import io
import json

import pytest
from mcp import Client
from typer.testing import CliRunner

from memorist import Erasure, InvalidInputError, RemoteMemory
from memorist.interfaces.cli import app
from memorist.interfaces.cli.data import erasing
from memorist.interfaces.mcp.server import create_server
from memorist.interfaces.mcp.tools import Access
from tests.support.erasing import ANA, MARKER, SECRET, note_with
from tests.support.reading import user
from tests.support.scripted import fact, facts
from tests.support.serving import serving

pytestmark = pytest.mark.slow


@pytest.fixture
def memory(open_modelled, server):
    memory = open_modelled(settings={"background": False})
    server.queue("extractor", facts(fact(SECRET), fact(f"I row with {MARKER.title()}.", 2)))
    messages = [user(f"Hello. {SECRET}", id="m1"), user("I row.", id="m2")]
    memory.remember(messages, **ANA, session_id="s")
    memory.feedback("parrot", useful=["m1"], **ANA)
    return memory


def contents(memory):
    memory.export(file := io.StringIO())
    return file.getvalue().splitlines()[1:], [set(hit.why) for hit in memory.recall("row", **ANA)]


@pytest.mark.parametrize("target", ["source", "note", "session"])
def test_it_is_what_the_call_then_returns(memory, target):
    ids = {"source": ["m1", "absent"], "note": [note_with(memory, "parrot").id]}.get(target)
    selector = {"ids": ids} if ids else {"session_id": "s"}
    before = contents(memory)
    preview = memory.forget(**selector, **ANA, dry_run=True)
    assert preview.notes and contents(memory) == before
    assert memory.forget(**selector, **ANA) == preview
    assert contents(memory) != before


def test_every_door_gives_it(memory, monkeypatch):
    async def over_mcp():
        server = create_server(lambda: memory, Access("ana"))
        async with Client(server) as session:
            return await session.call_tool("forget", {"ids": ["m1"], "dry_run": True})

    before, preview = contents(memory), memory.forget(["m1"], **ANA, dry_run=True)
    assert asyncio.run(memory.aforget(["m1"], **ANA, dry_run=True)) == preview
    assert Erasure(**asyncio.run(over_mcp()).structured_content) == preview
    monkeypatch.setattr(erasing, "_is_interactive", lambda: True)
    with serving(memory) as url, RemoteMemory(url) as remote:
        assert remote.forget(["m1"], **ANA, dry_run=True) == preview
        command = ["forget", "m1", "--user", "ana", "--url", url, "--dry-run"]
        shown, dumped = (CliRunner().invoke(app, command + more) for more in ([], ["--json"]))
        assert "It would erase 1 source: m1" in shown.stdout
        assert Erasure(**json.loads(dumped.stdout)) == preview
        assert contents(memory) == before


@pytest.mark.parametrize("flag", ["false", 0, None])
def test_a_flag_that_is_no_boolean_erases_nothing(memory, flag):
    with pytest.raises(InvalidInputError, match="dry_run"):
        memory.forget(["m1"], **ANA, dry_run=flag)
    assert memory.get("m1", **ANA)
