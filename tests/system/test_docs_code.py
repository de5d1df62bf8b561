"""The examples and the manual's Python run as they are written, against the scripted server."""

import io
import re
import runpy
import sys
from contextlib import ExitStack

import pytest

import memorist
from tests.support.hosts import FACT, HOST, QUESTION, shown
from tests.support.paths import CHECKOUT
from tests.support.scripted import MODEL, verbatim

EXAMPLES = ["create_agent_app.py", "langgraph_chatbot.py"]
_BLOCK = re.compile(r"^( *)```(?:python|py)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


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


def run_page(page):
    """A page's blocks run in order and share their names. Errors give the page's own lines."""
    text, names = (CHECKOUT / page).read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in _BLOCK.finditer(text):
        code = re.sub(f"(?m)^{block[1]}", "", block[2])
        above = "\n" * text.count("\n", 0, block.start(2))
        exec(compile(above + code, str(CHECKOUT / page), "exec"), names)


def test_the_readme_runs(capsys):
    run_page("README.md")
    assert "Porto" in capsys.readouterr().out


def test_the_langchain_page_runs(server, capsys):
    run_page("docs/langchain.md")
    assert QUESTION in shown(server)
    assert "Porto" in shown(server)
    assert FACT in capsys.readouterr().out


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
