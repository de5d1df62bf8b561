"""`memorist serve`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from memorist.domain.errors import MissingExtraError
from memorist.interfaces.cli.options import Setup, open_memory
from memorist.interfaces.cli.output import print_hint, say


def serve(
    setup: Setup,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8765,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but a loopback address needs keys.")
    ] = "127.0.0.1",
    keys_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="KEY or KEY:USER on each line (MEMORIST_SERVER_KEYS)."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name that clients call this server by. Repeatable."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site whose pages may call it. Repeatable."),
    ] = None,
) -> None:
    """Serve the memory over HTTP: REST routes, a chat proxy and the inspector."""
    if not all(map(find_spec, ("fastapi", "prometheus_client", "uvicorn"))):
        raise MissingExtraError("memorist serve", "server")
    from memorist.interfaces.http import running
    from memorist.interfaces.http.app import create_app
    from memorist.interfaces.http.keys import load_keys
    from memorist.interfaces.http.metrics import Metrics, ModelCounter

    keys, metrics = load_keys(keys_file), Metrics()
    background = setup.settings().background
    with (
        running.listen(host, port, has_keys=bool(keys)) as listener,
        open_memory(setup, callbacks=[ModelCounter(metrics)], background=background) as memory,
    ):
        url = running.url_of(listener)
        hosts = [host, url.removeprefix("http://"), *(allow_host or ())]
        app = create_app(
            memory,
            keys=keys,
            allowed_hosts=hosts,
            allowed_origins=allow_origin or (),
            metrics=metrics,
        )
        server = running.make_server(app)
        running.stop_on_signals(server)
        say(f"Serving on {url}, {'with' if keys else 'without'} keys. Ctrl-C stops it.")
        server.run([listener])
    # Whoever read the address may have closed standard output, and that is no fault.
    print_hint("Stopped, and the store is closed.")
