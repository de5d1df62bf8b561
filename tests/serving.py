"""A real uvicorn on loopback, in a thread."""

import socket
import threading
import time
from contextlib import contextmanager

import uvicorn

from memorist.interfaces.http.app import create_app


@contextmanager
def serving(memory, **options):
    """Yields the base URL. `options` are those of `create_app`; `memory` stays open."""
    config = uvicorn.Config(
        create_app(memory, **options), log_config=None, ws="none", timeout_graceful_shutdown=10
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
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
