"""What every request must pass before a route sees it."""

import codecs
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable

from anyio import to_thread
from fastapi import Request
from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memorist.domain.errors import InvalidInputError, MemoristError
from memorist.domain.settings import Settings
from memorist.interfaces.http.errors import ForbiddenError, MediaTypeError, error_response

JSON_LINES = "application/x-ndjson"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d*)?")
_READING = ("GET", "HEAD", "OPTIONS")
_PARSED_AT_ONCE_BYTES = 100_000


class Guard(ABC):
    """ASGI middleware: whatever refuses a request, it answers in the shape of every error."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    @abstractmethod
    async def check(self, request: Request) -> Receive: ...

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope, receive)
            try:
                receive = await self.check(request)
            except ClientDisconnect:
                gone = InvalidInputError("The body was cut off. Send it again.")
                return await error_response(request, gone)(scope, receive, send)
            except MemoristError as error:
                return await error_response(request, error)(scope, receive, send)
        await self._app(scope, receive, send)


class SiteGuard(Guard):
    """Keeps out other sites' pages, which a browser would let reach a server on loopback."""

    def __init__(self, app: ASGIApp, hosts: Collection[str], origins: Collection[str]) -> None:
        super().__init__(app)
        self._hosts, self._origins = {*_LOOPBACK, *hosts}, origins

    async def check(self, request: Request) -> Receive:
        host = request.headers.get("host", "").lower()
        if "*" not in self._hosts and _host_name(host) not in self._hosts:
            raise ForbiddenError(
                f"The Host {host[:80]!r} is not allowed. Start the server with --allow-host NAME."
            )
        own = (f"http://{host}", f"https://{host}")
        for origin in request.headers.getlist("origin"):
            if origin.lower() not in (*own, *self._origins):
                raise ForbiddenError(
                    f"The Origin {origin[:80]!r} is not allowed. Start the server with "
                    "--allow-origin URL."
                )
        return request.receive


class BodyGuard(Guard):
    """Reads a body only from a caller with a key, and only up to the limit."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        super().__init__(app)
        self._settings = settings

    async def check(self, request: Request) -> Receive:
        if request.method in _READING:
            return request.receive
        request.app.state.keyring.admit(request)
        is_lines = request.scope["path"].endswith("/v1/restore")
        _check_media_type(request, is_lines)
        if is_lines:
            # The route streams it to disk, so it may be of any size.
            return request.receive
        body = (await self._read(request)).removeprefix(codecs.BOM_UTF8)
        if len(body) > _PARSED_AT_ONCE_BYTES:
            await to_thread.run_sync(check_json, body)
        elif body:
            check_json(body)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def again() -> Message:
            return unread.pop() if unread else await request.receive()

        return again

    async def _read(self, request: Request) -> bytes:
        declared = request.headers.get("content-length", "")
        if declared.isdecimal():
            size = int(declared[:30])
            self._settings.enforce("max_request_bytes", size, "The body's size in bytes")
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            self._settings.enforce("max_request_bytes", len(body), "The body's size so far")
        return bytes(body)


def _check_media_type(request: Request, is_lines: bool) -> None:
    wanted = [JSON_LINES, "application/jsonl"] * is_lines + ["application/json"]
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() not in wanted:
        raise MediaTypeError(f"The content type must be JSON. Send `Content-Type: {wanted[0]}`.")
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise MediaTypeError("The body is compressed. Send it with no Content-Encoding.")


def check_json(body: bytes) -> None:
    """Stricter than Python's parser, which accepts what could not be stored or sent back."""
    try:
        body.decode()
    except UnicodeDecodeError as error:
        raise InvalidInputError(
            f"The body is not UTF-8 (at byte {error.start:,}). Encode it as UTF-8."
        ) from None
    try:
        # Infinities are found afterwards, with those that a number such as 1e999 overflows to.
        parts = [from_json(body, allow_inf_nan=True)]
    except ValueError as error:
        raise InvalidInputError(_unparsed(str(error))) from None
    while parts:
        part = parts.pop()
        if isinstance(part, float) and not math.isfinite(part):
            raise InvalidInputError("The body holds NaN or Infinity. Send null or a finite number.")
        if isinstance(part, dict | list):
            parts.extend(part.values() if isinstance(part, dict) else part)


def _unparsed(cause: str) -> str:
    if "recursion" in cause:
        return f"The body is nested too deeply ({cause}). Flatten it."
    if "surrogate" in cause or "hex escape" in cause:
        return f"The body holds a lone surrogate ({cause}). Remove that half of a character."
    return f"The body is not valid JSON ({cause}). Send one JSON object."


def _host_name(host: str) -> str | None:
    found = _HOST.fullmatch(host)
    return found and (found[1] or found[2])


def read_hosts(hosts: Iterable[str]) -> set[str]:
    names = set()
    for host in map(str.lower, hosts):
        name = host if host == "*" else _host_name(host) or _host_name(f"[{host}]")
        if not name:
            raise InvalidInputError(
                f"Cannot read the host {host!r}. Give a name such as memory.example.com."
            )
        names.add(name)
    return names


def read_origins(origins: Iterable[str]) -> list[str]:
    """As a browser writes them: in lower case, with no path and no default port."""
    read = []
    for origin in origins:
        scheme, _, host = origin.lower().rstrip("/").partition("://")
        if scheme not in ("http", "https") or not _host_name(host):
            raise InvalidInputError(
                f"Cannot read the origin {origin!r}. Give one such as https://app.example.com."
            )
        read.append(f"{scheme}://{host.removesuffix(':80' if scheme == 'http' else ':443')}")
    return read
