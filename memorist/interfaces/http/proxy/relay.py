"""Carrying one request to the model endpoint and its response back, while the client listens."""

import json
import logging
from collections.abc import Awaitable, Callable

import anyio
import httpx
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from memorist.interfaces.http.proxy.errors import ProxyError
from memorist.interfaces.http.proxy.memory import Exchange
from memorist.interfaces.http.proxy.replies import Reply
from memorist.interfaces.http.proxy.upstream import RawHeaders, returned_headers, unreachable

log = logging.getLogger("memorist.proxy")


class Relay(Response):
    """Calls the endpoint as it is sent, so that a client who leaves at any point ends the call."""

    def __init__(
        self,
        call: Callable[[], Awaitable[httpx.Response]],
        count_fault: Callable[[str], None],
        exchange: Exchange | None = None,
    ) -> None:
        super().__init__()
        self._call, self._count_fault, self._exchange = call, count_fault, exchange
        self._reply = exchange.reply if exchange else Reply()
        self._refused = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(_cancel_on_disconnect, receive, group.cancel_scope)
                await self._relay(send)
                group.cancel_scope.cancel()
        finally:
            await self._keep(None)

    async def _relay(self, send: Send) -> None:
        try:
            response = await self._call()
            try:
                self._refused = not response.is_success
                is_stream = "text/event-stream" in response.headers.get("content-type", "").lower()
                await (self._stream if is_stream else self._whole)(response, send)
            finally:
                with anyio.CancelScope(shield=True):
                    await response.aclose()
        except ProxyError as error:
            self._refused = True
            self._report(error)
            await self._keep(None)
            failure = JSONResponse(error.body, error.status)
            await self._start(send, failure.status_code, failure.raw_headers)
            await _write(send, bytes(failure.body), more=False)

    async def _whole(self, response: httpx.Response, send: Send) -> None:
        try:
            body = await response.aread()
        except httpx.HTTPError as error:
            raise unreachable(error) from error
        reply = self._reply
        reply.read_whole(body)
        self._refused = self._refused or reply.failed
        await self._keep(reply)
        length = (b"content-length", str(len(body)).encode())
        await self._start(send, response.status_code, [*returned_headers(response), length])
        await _write(send, body, more=False)

    async def _stream(self, response: httpx.Response, send: Send) -> None:
        await self._start(send, response.status_code, returned_headers(response))
        reply, last = self._reply, b""
        try:
            async for chunk in response.aiter_bytes():
                reply.read_stream(chunk)
                # Stored first: a client may send its next request on seeing `finish_reason`.
                if reply.ended or reply.failed:
                    await self._keep(reply)
                await _write(send, chunk)
            reply.end_stream()
        except httpx.HTTPError as error:
            # The status has gone, and a quiet end would pass for a whole reply.
            broken = unreachable(error)
            self._report(broken)
            last = f"\n\ndata: {json.dumps(broken.body)}\n\n".encode()
        await self._keep(reply)
        await _write(send, last, more=False)

    async def _keep(self, reply: Reply | None) -> None:
        if self._exchange:
            await self._exchange.keep(reply, refused=self._refused)

    async def _start(self, send: Send, status: int, headers: RawHeaders) -> None:
        ours = self._exchange.headers if self._exchange else []
        await send({"type": "http.response.start", "status": status, "headers": headers + ours})

    def _report(self, error: ProxyError) -> None:
        self._count_fault("upstream")
        log.error("%s", error)


async def _write(send: Send, body: bytes, *, more: bool = True) -> None:
    await send({"type": "http.response.body", "body": body, "more_body": more})


async def _cancel_on_disconnect(receive: Receive, scope: anyio.CancelScope) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    scope.cancel()
