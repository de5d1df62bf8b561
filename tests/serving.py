"""A real uvicorn on loopback, in a thread."""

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
