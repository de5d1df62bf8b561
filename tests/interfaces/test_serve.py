"""`memorist serve`: its keys, its address, and how it stops."""

import signal
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from typer.testing import CliRunner

from memorist import InvalidInputError
from memorist.interfaces.cli import app
from memorist.interfaces.cli.admin import serve
from memorist.interfaces.http.keys import VARIABLE, load_keys
from tests.support.scripted import MODEL, verbatim
from tests.support.serving import serve_command

pytestmark = pytest.mark.slow

A, B, C = ("a" * 16, "b" * 15 + "_", "c" * 16 + "==")


def refused(folder, *arguments):
    given = ["serve", *map(str, ("-p", folder, *arguments))]
    result = CliRunner().invoke(app, given, catch_exceptions=False)
    assert result.exit_code and not folder.exists()
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_keys_come_from_the_variable_and_a_file(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv(VARIABLE, f"{A}, {B}:auth0:ben,")
    file = tmp_path / "keys"
    file.write_bytes(f"# Keys\r\n\r\n  {C} : José Sá \r\n{A}".encode(encoding))
    assert load_keys(file) == {A: None, B: "auth0:ben", C: "José Sá"}


@pytest.mark.parametrize(
    "line",
    [
        *(f"{B}{rest}" for rest in (" ana", "=ana", ",ana", ";ana", "\tana", ":", ":ana # hers")),
        f'{B}:"ana"',
        f"ana:{B}",
        f"{A}:ana",
    ],
)
def test_an_unclear_line_is_refused_without_showing_its_key(tmp_path, line):
    (file := tmp_path / "keys").write_text(f"{A}\n{line}\n")
    with pytest.raises(InvalidInputError, match="line 2") as raised:
        load_keys(file)
    assert A not in str(raised.value) and B not in str(raised.value)


def test_keys_that_were_meant_but_are_missing_do_not_open_the_server(folder, tmp_path, monkeypatch):
    file = tmp_path / "keys"
    assert "Cannot read" in refused(folder, "--keys-file", file)
    file.write_text("# none yet\n")
    assert "holds no key" in refused(folder, "--keys-file", file)
    monkeypatch.setenv(VARIABLE, " , ")
    assert "holds no key" in refused(folder)


def test_an_address_that_others_could_reach_needs_keys(folder, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("It was bound."))
    assert VARIABLE in refused(folder, "--host", "0.0.0.0")


def test_a_port_in_use_is_one_line(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refused(folder, "--port", port)


def test_a_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setattr(serve, "find_spec", lambda name: None)
    assert "'server' extra" in refused(folder)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to handle.")
def test_stopping_finishes_the_call_under_way_and_closes_the_store(folder, server, monkeypatch):
    monkeypatch.setenv(VARIABLE, f"{A}:ana")
    asked, release = threading.Event(), threading.Event()
    server.always(
        "extractor", lambda request: (asked.set(), release.wait(60), verbatim(request))[2]
    )
    with (
        ThreadPoolExecutor(1) as pool,
        serve_command(folder, "--model", MODEL, "--base-url", server.url) as (process, url),
    ):
        try:
            said = {"url": f"{url}/v1/remember", "json": {"messages": "I row."}, "timeout": 120}
            assert httpx.post(**said).status_code == 401
            reply = pool.submit(httpx.post, **said, headers={"Authorization": f"Bearer {A}"})
            assert asked.wait(120)
            # As when a supervisor reads the address and no more.
            process.stdout.close()
            process.send_signal(signal.SIGTERM)
            release.set()
            assert reply.result().json()["added"]
            assert process.wait(60) == 0
        finally:
            release.set()
    # SQLite removes its log when the last connection is closed.
    assert any(folder.iterdir()) and not list(folder.glob("*-wal"))
