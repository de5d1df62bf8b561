"""Real servers on loopback: the HTTP service, in a thread or by its command, and Studio's."""

import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import httpx

from memorist.interfaces.http.app import create_app
from memorist.interfaces.http.running import listen, make_server, url_of
from tests.support.scripted import MODEL


@contextmanager
def serving(memory, **options):
    """Yields the base URL. `options` are those of `create_app`; `memory` stays open."""
    server = make_server(create_app(memory, **options))
    with listen("127.0.0.1", 0, has_keys=False) as listener:
        url = url_of(listener)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not server.started:
                assert thread.is_alive(), "The server did not start."
                time.sleep(0.005)
            yield url
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def serve_command(folder, *options):
    """Yields the process of `memorist serve` and its base URL."""
    command = [sys.executable, "-m", "memorist", "serve", "--port", "0", "-p", folder, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            found = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
            assert found, f"It exited with {process.wait(60)}; its standard error has the cause."
            yield process, found[0]
        finally:
            process.kill()


@contextmanager
def running_studio(root, model_url):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    for name in ("work", "data", "temp"):
        (root / name).mkdir()
    command = [sys.executable, "-m", "memorist", "studio", "--no-browser", "--port", str(port)]
    command += ["--model", MODEL, "--base-url", model_url]
    environment = os.environ | {"XDG_DATA_HOME": str(root / "data"), "TMPDIR": str(root / "temp")}
    url, log = f"http://127.0.0.1:{port}", root / "log"
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=root / "work", env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + 180
        while not is_up(url):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield url
    finally:
        process.terminate()
        process.wait(60)
    assert process.returncode == 0, log.read_text()
    assert not is_up(url)
    assert not list((root / "work").iterdir())
    assert not list((root / "temp").glob("memorist-studio-*"))


def is_up(url):
    try:
        return httpx.get(f"{url}/ok", trust_env=False).is_success
    except httpx.TransportError:
        return False
