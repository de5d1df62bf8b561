"""Fixtures for all tests: real stores and embedder in a temporary folder, and a scripted model."""

import os
from contextlib import ExitStack, closing

import pytest

from tests.scripted import MODEL, ScriptedServer

_CLEARED = ("MEMORIST_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")


@pytest.fixture(scope="session", autouse=True)
def _clean_environment(tmp_path_factory):
    """Session-wide, so that fixtures of any scope and subprocesses are covered too."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith(_CLEARED) and not name.startswith("MEMORIST_LIVE_"):
                patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def data_home(tmp_path_factory, monkeypatch):
    """Where the default folder is during this test, in place of the user's own."""
    home = tmp_path_factory.mktemp("data")
    monkeypatch.setenv("XDG_DATA_HOME", str(home))
    monkeypatch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home))
    return home


@pytest.fixture
def server():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture
def folder(tmp_path):
    """The folder that `open_memory` uses unless it is given another."""
    return tmp_path / "memory"


@pytest.fixture
def open_memory(folder):
    """`open_memory(path=folder, **arguments)` gives a `Memory` that is closed after the test."""
    from memorist import Memory

    with ExitStack() as opened:
        yield lambda path=folder, **arguments: opened.enter_context(Memory(path, **arguments))


@pytest.fixture
def open_modelled(open_memory, server):
    """Like `open_memory`, with the scripted server as the model."""
    defaults = {"model": MODEL, "base_url": server.url}
    return lambda *path, **arguments: open_memory(*path, **defaults | arguments)


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def modelled(open_modelled):
    return open_modelled()


@pytest.fixture
def open_shelf(folder):
    """`open_shelf(**settings)` gives a store that a test of recall fills directly."""
    from tests.shelf import Shelf

    with ExitStack() as opened:
        yield lambda path=folder, **settings: opened.enter_context(closing(Shelf(path, **settings)))


@pytest.fixture
def shelf(open_shelf):
    return open_shelf()
