"""`memorist mcp`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memorist.domain.checks import read_owner
from memorist.domain.errors import InvalidInputError, MissingExtraError
from memorist.domain.inputs.sharing import AlsoRead, check_shared
from memorist.interfaces.cli.options import AlsoReadOption, Setup, Whose, open_memory, read_also
from memorist.interfaces.cli.output import say

if TYPE_CHECKING:
    from mcp.server.lowlevel import Server

_HOST, _PORT = "127.0.0.1", 8766
# A client may stop the server at any moment, and a tool call is a whole exchange already.
_IDLE_SECONDS = 2


def _http(text: str, **details: Any) -> Any:
    return typer.Option(help=text, rich_help_panel="With --http", **details)


@dataclass(frozen=True)
class Listening:
    port: Annotated[int | None, _http(f"Default: {_PORT}.", min=0, max=65535)] = None
    host: Annotated[
        str | None, _http(f"Default: {_HOST}. Any but loopback needs keys.", metavar="ADDRESS")
    ] = None
    keys_file: Annotated[Path | None, _http("As for `memorist serve`.", metavar="FILE")] = None
    allow_host: Annotated[
        list[str] | None, _http("Another name for this server. Repeatable.", metavar="NAME")
    ] = None


def mcp(
    setup: Setup,
    whose: Whose,
    listening: Listening,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Offer no tool that stores, corrects or erases.")
    ] = False,
    http: Annotated[
        bool, typer.Option("--http", help="Use streamable HTTP, not standard input and output.")
    ] = False,
    also_read: AlsoReadOption = None,
) -> None:
    """Serve one user's memory as tools for an MCP client."""
    shared = check_shared(read_also(also_read), setup.settings())
    if not find_spec("mcp"):
        raise MissingExtraError("memorist mcp", "mcp")
    read_owner(whose.user_id, whose.namespace, setup.settings())
    if http:
        _serve_http(setup, whose, read_only, shared, listening)
        return
    if given := [name for name, value in vars(listening).items() if value not in (None, [])]:
        raise InvalidInputError(f"--{given[0].replace('_', '-')} needs --http. Add it.")
    from memorist.interfaces.mcp.stdio import reserved_output, serve_stdio

    with reserved_output() as output, _server(setup, whose, read_only, shared) as server:
        serve_stdio(server, output)


def _serve_http(
    setup: Setup, whose: Whose, read_only: bool, shared: AlsoRead, listening: Listening
) -> None:
    if not all(map(find_spec, ("fastapi", "prometheus_client"))):
        raise MissingExtraError("memorist mcp --http", "server")
    from memorist.interfaces.http import running
    from memorist.interfaces.http.keys import load_keys
    from memorist.interfaces.mcp.streamable import PATH, create_app

    keys = load_keys(listening.keys_file)
    host, port = listening.host or _HOST, _PORT if listening.port is None else listening.port
    with (
        running.listen(host, port, has_keys=bool(keys)) as listener,
        _server(setup, whose, read_only, shared) as server,
    ):
        url = running.url_of(listener)
        hosts = [host, url.removeprefix("http://"), *(listening.allow_host or ())]
        app = create_app(
            server,
            whose.user_id,
            setup.settings(),
            keys=keys,
            also_read=shared,
            allowed_hosts=hosts,
        )
        web = running.make_server(app)
        running.stop_on_signals(web)
        say(f"Serving MCP on {url}{PATH} for the user {whose.user_id!r}. Ctrl-C stops it.")
        web.run([listener])


@contextmanager
def _server(
    setup: Setup, whose: Whose, read_only: bool, shared: AlsoRead
) -> Iterator["Server[Any]"]:
    from memorist.interfaces.mcp.server import LazyMemory, create_server
    from memorist.interfaces.mcp.tools import Access

    settings = setup.settings()
    idle = settings.idle_seconds if "idle_seconds" in settings.model_fields_set else _IDLE_SECONDS
    background = settings.background and not read_only
    lazy = LazyMemory(lambda: open_memory(setup, background=background, idle_seconds=idle))
    with closing(lazy) as memory:
        server = create_server(
            memory.get, Access(whose.user_id, whose.namespace, read_only, shared)
        )
        if setup.url is None:
            memory.open_soon()
        else:
            # It makes no request, and refuses a bad URL at once.
            memory.get()
        yield server
