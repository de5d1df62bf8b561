"""Taking an address, and serving on it until the process is told to stop."""

import errno
import ipaddress
import signal
import socket

import uvicorn
from fastapi import FastAPI

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.http.keys import HOW_TO_MAKE, VARIABLE

_GRACE_SECONDS = 30


def listen(host: str, port: int, *, has_keys: bool) -> socket.socket:
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise InvalidInputError(
            f"Cannot find the address {host!r}. Give --host one such as 127.0.0.1."
        ) from None
    family, kind, protocol, _, address = min(found, key=lambda one: one[0] != socket.AF_INET)
    if not has_keys and not ipaddress.ip_address(address[0]).is_loopback:
        raise InvalidInputError(
            f"Other machines could reach {host}, so it needs keys. Set {VARIABLE} or give "
            f"--keys-file. {HOW_TO_MAKE}"
        )
    try:
        bound = socket.create_server(address, family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InvalidInputError(
                f"Port {port} is in use. Stop what is using it, or give another --port."
            ) from None
        raise InvalidInputError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Give another --host or --port."
        ) from None
    # asyncio sends small writes at once only on sockets that name TCP as their protocol.
    return socket.socket(family, kind, protocol, bound.detach())


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def make_server(app: FastAPI) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    return uvicorn.Server(config)


def stop_on_signals(server: uvicorn.Server) -> None:
    """uvicorn raises a signal again once it has stopped, which would skip closing the store."""

    def stop(number: int, _frame: object) -> None:
        server.should_exit = True
        # One more ends the process at once; the ledger is safe against that.
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
