"""An OpenAI-compatible endpoint that adds memory to the requests it passes on."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial

from fastapi import APIRouter, FastAPI, Request, Response

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.http.access import Caller
from memorist.interfaces.http.metrics import count_fault
from memorist.interfaces.http.proxy_memory import Exchange
from memorist.interfaces.http.proxy_relay import Relay
from memorist.interfaces.http.proxy_requests import (
    forwarded_body,
    read_body,
    read_options,
    read_user,
)
from memorist.interfaces.http.proxy_upstream import Upstream

_CHAT_BODY = {
    "type": "object",
    "description": "OpenAI's chat completion request. Fields not named here pass through.",
    "required": ["messages"],
    "properties": {
        "messages": {"type": "array", "items": {"type": "object"}},
        "user": {"type": "string", "description": "Whose memory to use."},
        "memorist": {"type": "object", "description": "mode, session_id, namespace, max_tokens"},
    },
}


@asynccontextmanager
async def _connected(app: FastAPI) -> AsyncIterator[None]:
    # Read once, so that the chat goes on if the memory is closed.
    app.state.proxy_settings = app.state.memory._services.settings
    async with aclosing(Upstream(app.state.proxy_settings)) as app.state.upstream:
        yield


router = APIRouter(tags=["proxy"], lifespan=_connected)


@router.post(
    "/v1/chat/completions",
    openapi_extra={
        "requestBody": {"required": True, "content": {"application/json": {"schema": _CHAT_BODY}}}
    },
)
async def chat_completions(request: Request, caller: Caller) -> Response:
    """The configured endpoint's chat completions, with the memory of the request's `user`."""
    state, raw = request.app.state, await request.body()
    body = read_body(raw)
    options = read_options(body, request.headers, state.proxy_settings)
    user_id = _user(caller, read_user(body, state.proxy_settings))
    state.upstream.check(request.headers.raw)
    count = partial(count_fault, request)
    exchange = Exchange(state.memory, body["messages"], user_id, options, count)
    forwarded = forwarded_body(raw, body, await exchange.recall())
    return _relay(request, "/chat/completions", forwarded, exchange)


@router.get("/v1/models")
async def models(request: Request, caller: Caller) -> Response:
    """The configured endpoint's models."""
    request.app.state.upstream.check(request.headers.raw)
    return _relay(request, "/models")


def _user(caller: Caller, named: str | None) -> str | None:
    try:
        return caller.user(named)
    except InvalidInputError:
        if named is None:
            return None
        raise


def _relay(
    request: Request, path: str, body: bytes | None = None, exchange: Exchange | None = None
) -> Relay:
    upstream: Upstream = request.app.state.upstream
    call = partial(upstream.open, path, request.scope["query_string"], request.headers.raw, body)
    return Relay(call, partial(count_fault, request), exchange)
