"""Serving one client on standard input and output."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server


@contextmanager
def reserved_output() -> Iterator[IO[str]]:
    """The real standard output. Whatever else is printed, even by C code, goes to the errors."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n") as protocol:
        os.dup2(2, 1)
        yield protocol


def serve_stdio(server: Server[Any], output: IO[str]) -> None:
    """Returns when the client closes standard input."""

    async def serve() -> None:
        async with stdio_server(stdout=anyio.wrap_file(output)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)
