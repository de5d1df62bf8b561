"""A real uvicorn on loopback: in a thread, or started by the command."""

import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

from memorist.interfaces.http.app import create_app
from memorist.interfaces.http.running import listen, make_server, url_of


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
