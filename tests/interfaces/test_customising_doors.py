"""Categories, the profile's data, `redistil` and `usage` through each interface."""

import json

import httpx
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from memorist import MemoristError, RemoteMemory
from memorist.interfaces.cli import app
from memorist.langchain import MemoryRetriever
from tests.interfaces.test_profile_doors import mcp
from tests.support import browsing
from tests.support.labelling import CATEGORIES, Customer, labelling
from tests.support.scripted import MODEL, fact, facts, verbatim
from tests.support.serving import serving
from tests.support.upstream import Upstream, whole

pytestmark = pytest.mark.slow
browser, visit = browsing.browser, browsing.visit

ANA = {"user_id": "ana"}
PLAN, ALLERGY = "I am on the pro plan.", "I am allergic to latex."
DATA = {"plan": "pro", "allergies": ["latex"]}
KEYS = {"a-key-for-ana-alone": "ana", "a-key-for-ben-alone": "ben"}


@pytest.fixture
def shop(open_modelled, server):
    server.always("extractor", verbatim)
    server.always("labeller", labelling())
    quiet = {"background": False}
    memory = open_modelled(categories=CATEGORIES, profile_schema=Customer, settings=quiet)
    memory.remember([PLAN, ALLERGY], session_id="s", at="2024-01-01", **ANA)
    return memory


@pytest.fixture
def url(shop):
    with serving(shop) as base:
        yield base


@pytest.fixture
def run(shop, server, folder, monkeypatch):
    """Runs a command on the shop's folder, with its settings in variables."""
    variables = {"PATH": str(folder), "USER": "ana", "MODEL": MODEL, "BASE_URL": server.url}
    variables["CATEGORIES"] = json.dumps(CATEGORIES)
    variables["PROFILE_SCHEMA"] = json.dumps(Customer.model_json_schema())
    for name, value in variables.items():
        monkeypatch.setenv(f"MEMORIST_{name}", value)

    def invoke(*arguments, code=0):
        result = CliRunner().invoke(app, list(map(str, arguments)))
        assert result.exit_code == code, result.output
        return result.stdout if code == 0 else result.output

    return invoke


def test_through_a_server_with_tied_keys(shop):
    with (
        serving(shop, keys=KEYS) as url,
        RemoteMemory(url, key="a-key-for-ana-alone", profile_schema=Customer) as ana,
        RemoteMemory(url, key="a-key-for-ben-alone") as ben,
    ):
        assert ana.profile() == shop.profile(**ANA) and ana.profile().data == Customer(**DATA)
        assert ben.profile().data == Customer().model_dump()
        assert [note.text for note in ana.notes(categories="health")] == [ALLERGY]
        assert [hit.text for hit in ana.recall("plan", categories=["health"])] == [ALLERGY]
        assert [c.action for c in ana.redistil(session_id="s", dry_run=True).changes] == [
            "kept"
        ] * 2
        assert ana.usage() == shop.usage(**ANA) and ana.usage().calls and not ben.usage().calls
        for call in (ben.usage, ben.redistil):
            with pytest.raises(MemoristError, match="another user"):
                call(**ANA)
        ana.forget(categories="health")
        assert ana.profile().data == Customer(plan="pro")


def test_through_tools_and_the_retriever(shop):
    assert DATA.items() <= mcp(shop, "profile").structured_content["data"].items()
    [note] = mcp(shop, "notes", categories=["health"]).structured_content["notes"]
    assert (note["text"], note["category"]) == (ALLERGY, "health")
    retriever = MemoryRetriever(memory=shop, filters={"categories": ["account"]}, **ANA)
    assert [PLAN in found.page_content for found in retriever.invoke("My plan?")] == [True]


def test_as_commands(run, server):
    assert json.loads(run("profile", "--json"))["data"] == DATA
    assert f'plan: "{PLAN}"' in run("profile", "--why")
    listed = run("notes", "--category", "health")
    assert "(fact, health, note_" in listed and PLAN not in listed
    assert ALLERGY not in run("recall", "latex", "--category", "account")
    server.queue("extractor", facts(fact("The user has the pro plan.", 1)))
    preview = run("redistil", "--session", "s", "--dry-run")
    assert "-> The user has the pro plan.  [account, plan=pro]" in preview
    assert "0 added, 1 dropped, 1 changed, 0 kept. Nothing was changed." in preview
    table = [line.split() for line in run("usage").splitlines()]
    assert ["labeller", "2", "200", "20", "0", "0"] in table
    run("forget", "--category", "health", "--yes")
    assert json.loads(run("profile", "--json"))["data"] == {"plan": "pro"}


def test_a_corrected_note_becomes_a_case_that_its_extraction_fails(run, shop, server, tmp_path):
    wrong = facts(fact("The user lives in Voss.", 1))
    server.queue("extractor", wrong)
    [added] = shop.remember("I left Voss for Bergen.", session_id="t", **ANA).added
    shop.correct(added.id, "The user lives in Bergen.", **ANA)
    line = run("prompts", "case", added.id)
    task = json.loads(line)["task"]
    assert task["messages"] == ["user: I left Voss for Bergen."] and PLAN in task["known"]
    (tmp_path / "own.jsonl").write_text(line)
    test = ["prompts", "test", "extractor", "--own-cases", "--cases", tmp_path / "own.jsonl"]
    for reply, code in ((wrong, 1), (facts(), 1), (facts(fact("The user is in Bergen.", 1)), 0)):
        server.queue("extractor", reply)
        run(*test, "--no-cache", "--min-pass", 1, code=code)
    own = json.loads(run("prompts", "case", added.id, "--lacks", "Voss"))
    assert own["expect"] == [{"at": "facts.text", "lacks": ["Voss"]}]
    [stated] = shop.add_facts("The user rows.", **ANA).added
    assert "no window behind it" in run("prompts", "case", stated.id, code=2)


def test_the_inspector_shows_usage_and_categories(visit):
    page = visit("user=ana&view=usage")
    row = page.get_by_role("row").filter(has_text="labeller")
    expect(row.get_by_role("cell")).to_have_text(["1", "100", "10", "0", "0"])
    browsing.open_tab(page, "Notes")
    expect(browsing.card(page, ALLERGY)).to_contain_text("health")


def test_through_the_proxy(shop, open_memory):
    with Upstream() as upstream, serving(open_memory(base_url=upstream.url)) as url:
        upstream.script = [whole("Pro.")]
        body = {"user": "ana", "messages": [{"role": "user", "content": "Which plan am I on?"}]}
        headers = {"X-Memorist-Categories": '["account"]'}
        httpx.post(f"{url}/v1/chat/completions", json=body, headers=headers, trust_env=False)
    shown = json.dumps(upstream.got[-1].body)
    assert PLAN in shown and ALLERGY not in shown
