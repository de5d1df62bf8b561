"""Fixtures for all tests: real stores and embedder in a temporary folder, and a scripted model."""

import os
from contextlib import ExitStack, closing
from functools import cache

import pytest

from tests.support import on_servers
from tests.support.scripted import MODEL, ScriptedServer

_CLEARED = ("MEMORIST_", "OPENAI_", "LANGSMITH_", "LANGCHAIN_")


def pytest_configure(config):
    config.addinivalue_line("markers", "cluster: needs PostgreSQL or a Chroma server")


def pytest_addoption(parser):
    parser.addoption(
        "--cluster",
        action="store_true",
        help="run the tests that need servers, and the store and workflow tests on those servers",
    )


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if config.getoption("--cluster"):
            return item.get_closest_marker("cluster") or on_servers.runs_on_servers(item)
        return not item.get_closest_marker("cluster")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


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
    from tests.support.shelf import Shelf

    with ExitStack() as opened:
        yield lambda path=folder, **settings: opened.enter_context(closing(Shelf(path, **settings)))


@pytest.fixture
def shelf(open_shelf):
    return open_shelf()


@pytest.fixture(scope="session")
def _running():
    """`_running(kind)` gives this process's one server of that kind, started on first use."""
    with ExitStack() as started:
        yield cache(lambda kind: started.enter_context(kind()))


@pytest.fixture(scope="module", autouse=True)
def _on_servers(request, _running):
    with ExitStack() as stack:
        if request.config.getoption("--cluster") and request.path.name in on_servers.FILES:
            from tests.support.cluster import Chroma, Postgres

            stack.enter_context(on_servers.redirected(_running(Postgres), _running(Chroma)))
        yield


@pytest.fixture
def postgres(_running):
    from tests.support.cluster import Postgres

    yield _running(Postgres)
    _running(Postgres).start()


@pytest.fixture
def chroma(_running):
    from tests.support.cluster import Chroma

    yield _running(Chroma)
    _running(Chroma).start()


@pytest.fixture
def servers(postgres, chroma):
    """The arguments of a `Memory` on an empty database and the Chroma server."""
    return {"database_url": postgres.new_database(), "chroma_url": chroma.url}
