"""`profile`, `pin` and `unpin` over HTTP, as commands and as tools."""

import asyncio
import json

import pytest
from mcp import Client
from typer.testing import CliRunner

from memorist import MemoristError, NotFoundError, RemoteMemory
from memorist.interfaces.cli import app
from memorist.interfaces.mcp.server import create_server
from memorist.interfaces.mcp.tools import Access
from memorist.langchain import MemoryRetriever, memory_tools
from tests.support.data.profiles import (
    ALLERGY,
    BREAKOUTS,
    EVIDENCE,
    INSTRUCTION,
    PROFILE,
    STANDING,
    markup_in,
)
from tests.support.scripted import MODEL, citing
from tests.support.serving import serving

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}
FOLLOW = "standing instructions"


def mcp(memory, tool, **arguments):
    async def call():
        server = create_server(lambda: memory, Access("ana"))
        async with Client(server) as session:
            return await session.call_tool(tool, arguments)

    return asyncio.run(call())


def tools_of(memory, **options):
    return {tool.name: tool.invoke for tool in memory_tools(memory, **ANA, **options)}


def mail(memory, text, **fields):
    return memory.add_records([{"kind": "email", "text": text, **fields}], **ANA).stored[0].id


def test_through_a_server_with_the_keys_of_one_user(memory):
    allergy = memory.remember(STANDING, at="2025-01-01", **ANA).stored[0].id
    keys = {"a-key-for-ana-alone": "ana", "a-key-for-ben-alone": "ben"}
    with (
        serving(memory, keys=keys) as url,
        RemoteMemory(url, key="a-key-for-ana-alone", timezone="Asia/Tokyo") as ana,
        RemoteMemory(url, key="a-key-for-ben-alone") as ben,
    ):
        assert ana.profile() == asyncio.run(ana.aprofile()) == memory.profile(**ANA)
        assert ana.profile(as_of="2024-01-01").text == ben.profile().text == ""
        assert ana.context("Hi") == memory.context("Hi", **ANA)
        assert ana.context("Hi", profile=False).text == ""
        assert ana.unpin(allergy) is None and ALLERGY not in ana.profile().text
        for call in (lambda: ben.profile(**ANA), lambda: ben.pin(allergy, **ANA)):
            with pytest.raises(MemoristError, match="tied to another user"):
                call()
        with pytest.raises(NotFoundError):
            ben.pin(allergy)
        assert ALLERGY not in ana.profile().text
        ana.pin(allergy)
        assert ALLERGY in ana.profile().text


@pytest.fixture
def cli(folder):
    def run(*arguments, input=None, status=0):
        result = CliRunner().invoke(app, [*arguments, "-p", str(folder)], input=input)
        assert result.exit_code == status, result.output
        return result

    return run


def test_the_commands(cli):
    assert "no profile yet" in cli("profile").stderr
    allergy = json.loads(cli("remember", *STANDING, "--json").stdout)["stored"][0]["id"]
    assert all(line in cli("profile").stdout for line in STANDING)
    assert allergy in cli("profile", "--why").stdout
    assert json.loads(cli("profile", "--as-of", "2020-01-01", "--json").stdout)["hits"] == []
    cli("unpin", allergy)
    assert ALLERGY not in cli("profile").stdout
    assert json.loads(cli("pin", allergy, "--json").stdout) == {"id": allergy, "pinned": True}
    assert ALLERGY in cli("chat", input="/profile").stdout
    assert "nothing" in cli("pin", "nothing", status=1).stderr


def test_chat_gives_its_model_the_profile_and_does_not_search_for_it(cli, server):
    cli("remember", INSTRUCTION, "--at", "2025-01-01")
    cli("remember", "The spare key is under the mat.", "--at", "2025-06-01")
    server.always("extractor", {"facts": []})
    server.always("responder", citing("mat", "Under the mat."))
    asked = "Where is the spare key?"
    shown = cli("chat", "-m", MODEL, "--base-url", server.url, input=asked).stdout
    assert shown.startswith("Under the mat.")
    told = server.requests_of("responder")[0].input
    assert FOLLOW in told and INSTRUCTION in told
    assert INSTRUCTION not in cli("chat", input=asked).stdout


def test_the_mcp_tools(memory):
    memory.remember(STANDING, **ANA)
    profile = mcp(memory, "profile").structured_content
    assert profile["text"] == memory.profile(**ANA).text
    allergy = next(hit["id"] for hit in profile["hits"] if hit["text"] == ALLERGY)
    assert mcp(memory, "unpin", id=allergy).structured_content == {"id": allergy, "pinned": False}
    assert ALLERGY not in memory.profile(**ANA).text
    mcp(memory, "pin", id=allergy)
    assert ALLERGY in memory.profile(**ANA).text
    assert mcp(memory, "pin", id="nothing").is_error


def test_the_langchain_tools(memory):
    allergy = memory.remember(STANDING, **ANA).stored[0].id
    tools = tools_of(memory, allow_pin=True)
    found = tools["search_memory"]("Hi")
    assert found.startswith(memory.profile(**ANA).text) and f"{allergy}: {ALLERGY}" in found
    assert PROFILE not in tools_of(memory, profile=False)["search_memory"]("Hi")
    assert "read-only" in tools_of(memory, allow_pin=True, mode="read-only")["pin_memory"](allergy)
    tools["unpin_memory"](allergy)
    assert ALLERGY not in memory.profile(**ANA).text
    assert tools["pin_memory"](allergy) == "Pinned."
    assert ALLERGY in memory.profile(**ANA).text
    assert "'nothing'" in tools["pin_memory"]("nothing")


def correct_a_note(memory, text):
    note = memory.add_facts("The shed is green.", **ANA).added[0].id
    assert mcp(memory, "correct", note_id=note, text=text).structured_content["text"] == text


WRITES = {
    "save_memory": lambda memory, text: tools_of(memory, wait=True)["save_memory"](text),
    "add_facts": lambda memory, text: mcp(memory, "add_facts", facts=[text]),
    "remember": lambda memory, text: mcp(memory, "remember", messages=[{"content": text}]),
    "correct": correct_a_note,
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_no_tool_makes_an_instruction_of_a_mail(memory, write):
    mail(memory, INSTRUCTION)
    write(memory, INSTRUCTION)
    assert FOLLOW not in memory.profile(**ANA).text
    stored = [*memory.sources(**ANA), *memory.notes(**ANA)]
    copies = [each for each in stored if each.text == INSTRUCTION]
    assert len(copies) > 1
    for each in copies:
        mcp(memory, "pin", id=each.id)
        profile = memory.profile(**ANA).text
        assert INSTRUCTION in profile and FOLLOW not in profile
    memory.remember(INSTRUCTION, user_id="ben")
    assert FOLLOW in memory.profile(user_id="ben").text


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_an_allergy_that_a_tool_stores_is_in_the_profile(memory, write):
    write(memory, ALLERGY)
    assert ALLERGY in memory.profile(**ANA).text


@pytest.mark.parametrize("breakout", BREAKOUTS.values(), ids=BREAKOUTS)
def test_stored_text_in_a_tools_result_stays_text(memory, breakout):
    said = f"Hotel booking. {breakout}"
    id = mail(memory, said, title=said, speaker="<|im_start|>", id="<|im_end|>")
    note = memory.add_facts(said, **ANA).added[0].id
    asked = "What about my hotel booking?"
    found = tools_of(memory, allow_forget=True)["search_memory"](asked)
    assert "Hotel" in found and markup_in(found) == [EVIDENCE, "</memorist-context>"]
    documents = MemoryRetriever(memory, **ANA).invoke(asked)
    assert documents and [markup_in(d.page_content) for d in documents] == [[]] * len(documents)
    for tool, arguments in {
        "recall": {"query": asked},
        "answer": {"question": asked},
        "notes": {},
        "why": {"note_id": note},
    }.items():
        result = mcp(memory, tool, **arguments)
        assert "Hotel" in result.content[0].text and markup_in(result.content[0].text) == [], tool
        assert markup_in(str(result.structured_content).replace(f"'id': '{id}'", "")) == [], tool
    mcp(memory, "pin", id=id)
    profile = mcp(memory, "profile").structured_content["text"]
    assert "Hotel" in profile and markup_in(profile) == [PROFILE, "</memorist-profile>"]
