"""The examples and the manual's Python run as they are written, against the scripted server."""

import io
import re
import runpy
import sys
from contextlib import ExitStack
from functools import cache, partial
from itertools import pairwise
from types import SimpleNamespace

import pytest

import memorist
from tests.support.docs import PAGES, blocks_of, is_python
from tests.support.hosts import FACT, HOST, QUESTION, calling, shown
from tests.support.labelling import labelling
from tests.support.paths import CHECKOUT
from tests.support.scripted import MODEL, verbatim
from tests.support.serving import running_studio, serving

pytestmark = pytest.mark.slow

EXAMPLES = ["create_agent_app.py", "langgraph_chatbot.py"]
_ADDRESS = re.compile(r"https?://[\w.:-]+")


@pytest.fixture(autouse=True)
def _sandbox(server, tmp_path, monkeypatch):
    """Models are the scripted one, files go in a temporary folder, and memories get closed."""
    server.always(HOST, "Noted.")
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.setenv(name, server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    with ExitStack() as opened:
        open_memory = memorist.Memory.__init__

        def open_and_close_later(memory, *arguments, **keywords):
            open_memory(memory, *arguments, **keywords)
            opened.callback(memory.close)

        monkeypatch.setattr(memorist.Memory, "__init__", open_and_close_later)
        yield


@pytest.fixture
def run_page(server, tmp_path_factory, capsys):
    """`run_page(page, **names)` runs a page's Python blocks in order, and gives what they print.

    They share their names, and errors give the page's own lines. An address in a block becomes
    that of a server started for it. A `text` block after one is what it must print.
    """

    def start(address):
        folder = tmp_path_factory.mktemp("served")
        if address == "http://127.0.0.1:2024":
            return running.enter_context(running_studio(folder, server.url))
        assert address == "http://127.0.0.1:8765", f"Start a server for {address} here."
        memory = running.enter_context(memorist.Memory(folder))
        return running.enter_context(serving(memory))

    def run(page, **names):
        names["__name__"], printed = "__main__", ""
        for block, following in pairwise([*blocks_of(page), None]):
            if not is_python(block):
                continue
            code = _ADDRESS.sub(lambda found: url_for(found[0]), block.content)
            above = "\n" * (block.map[0] + 1)
            exec(compile(above + code, str(CHECKOUT / page), "exec"), names)
            output = capsys.readouterr().out
            if following and following.info == "text":
                assert output == following.content
            printed += output
        return printed

    url_for = cache(start)
    with ExitStack() as running:
        yield run


def check_readme(run, server):
    assert run().startswith("<memorist-profile>")


def check_quickstart(run, server):
    assert run().endswith("Noted.\n")
    assert "allergic to peanuts" in shown(server)
    assert server.calls("extractor") >= 1


def check_langchain(run, server):
    assert FACT in run()
    assert QUESTION in shown(server)
    assert "Porto" in shown(server)


def check_proxy(run, server):
    run()
    assert "What am I allergic to?" in shown(server)


def check_studio(run, server):
    server.always("extractor", verbatim)
    printed = run()
    assert "next: extractor" in printed
    assert "I moved to Porto." in printed
    assert "List each fact about the user" in server.requests_of("extractor")[-1].text


SHOP = {"size 39": ("orders", [("shoe_size", 39)]), "latex": ("health", [("allergies", "latex")])}


def check_customising(run, server):
    server.always("extractor", verbatim)
    server.always("labeller", labelling(SHOP))
    assert "kept I wear size 39." in run()
    assert "(shared memory: team)" in shown(server)


def check_mem0(run, server):
    """mem0 is no dependency, so the reader's own client is a stand-in."""
    saved = {"results": [{"id": "1", "memory": "Keeps bees", "hash": "h", "user_id": "ana"}]}
    run(old_memory=SimpleNamespace(get_all=lambda filters, top_k: saved))
    with memorist.Memory("./memory") as memory:
        memory.import_files("mem0.json")
        assert [note.text for note in memory.notes(user_id="ana")] == ["Keeps bees"]


# What these pages promise, beyond running with no error.
CHECKS = {
    "README.md": check_readme,
    "docs/quickstart.md": check_quickstart,
    "docs/langchain.md": check_langchain,
    "docs/customising.md": check_customising,
    "docs/proxy.md": check_proxy,
    "docs/studio.md": check_studio,
    "docs/mem0.md": check_mem0,
}
WITH_PYTHON = {page for page in PAGES if any(map(is_python, blocks_of(page)))}


@pytest.mark.parametrize("page", sorted(WITH_PYTHON | CHECKS.keys()))
def test_a_page_runs_as_written(page, run_page, server):
    if page in CHECKS:
        CHECKS[page](partial(run_page, page), server)
    else:
        run_page(page)


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_remembers_between_runs(example, server, monkeypatch, capsys):
    def chat(user, said):
        monkeypatch.setattr(sys, "argv", [example, user])
        monkeypatch.setattr(sys, "stdin", io.StringIO(f"{said}\n\n"))
        runpy.run_path(str(CHECKOUT / "examples" / example), run_name="__main__")
        assert capsys.readouterr().out == "Noted.\n"
        return shown(server)

    with pytest.raises(SystemExit, match="MEMORIST_MODEL"):
        chat("ana", FACT)
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE", "OPENAI_API_KEY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("MEMORIST_MODEL", MODEL)
    monkeypatch.setenv("MEMORIST_BASE_URL", server.url)
    server.queue("extractor", verbatim)
    chat("ana", FACT)
    assert server.calls("extractor") >= 1
    assert "Porto" in chat("ana", QUESTION)
    assert "Porto" not in chat("ben", QUESTION)


def test_the_support_bot_keeps_a_customer_across_tickets(server, monkeypatch, capsys):
    def ticket(user, *said):
        monkeypatch.setattr(sys, "argv", ["support_bot.py", user])
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(said)))
        runpy.run_path(str(CHECKOUT / "examples" / "support_bot.py"), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.setenv("MEMORIST_MODEL", MODEL)
    monkeypatch.setenv("MEMORIST_BASE_URL", server.url)
    server.always("extractor", verbatim)
    server.always("labeller", labelling(SHOP))
    server.queue(HOST, calling("refund", order="5512"))
    printed = ticket("ana", "Refund order 5512, since I wear size 39.", "I am allergic to latex.")
    assert "Customer: plan=None language=None shoe_size=39 allergies=['latex']" in printed
    assert "allergies, from: I am allergic to latex." in printed
    assert "Urgent: Refund order 5512" in printed and "A second reading: kept, kept\n" in printed
    assert "Ignore small talk." in server.requests_of("extractor")[0].text

    ticket("ana", "Was order 5512 refunded?")
    assert "refunded to the original card" in shown(server) and "size 39" in shown(server)
    printed = ticket("ben", "Do refunds of order 5512 over 200 euros need a manager?")
    assert "shoe_size=None" in printed and "(shared memory: team)" in shown(server)
    assert "original card" not in shown(server) and "latex" not in shown(server)
