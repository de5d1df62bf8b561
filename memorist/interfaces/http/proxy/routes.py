"""An OpenAI-compatible endpoint that adds memory to the requests it passes on."""

from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from functools import partial

from fastapi import APIRouter, FastAPI, Request, Response

from memorist.interfaces.http.access import Caller
from memorist.interfaces.http.metrics import count_fault
from memorist.interfaces.http.proxy.errors import CHAT_PATH, MODELS_PATH
from memorist.interfaces.http.proxy.memory import Exchange
from memorist.interfaces.http.proxy.relay import Relay
from memorist.interfaces.http.proxy.requests import (
    forwarded_body,
    read_body,
    read_options,
    read_user,
)
from memorist.interfaces.http.proxy.upstream import Upstream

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
    async with aclosing(Upstream(app.state.settings)) as app.state.upstream:
        yield


router = APIRouter(
    tags=["proxy"],
    lifespan=_connected,
    responses={
        424: {"description": "No model endpoint is configured."},
        "default": {"description": "The model endpoint's own response."},
    },
)


@router.post(
    CHAT_PATH,
    openapi_extra={
        "requestBody": {"required": True, "content": {"application/json": {"schema": _CHAT_BODY}}}
    },
)
async def chat_completions(request: Request, caller: Caller) -> Response:
    """The configured endpoint's chat completions, with the memory of the request's `user`."""
    state, raw = request.app.state, await request.body()
    body = read_body(raw)
    options = read_options(body, request.headers, state.settings)
    user_id = caller.user_or_everyone(read_user(body, state.settings))
    exchange = Exchange(request, state.memory, body["messages"], user_id, options)
    forwarded = forwarded_body(raw, body, await exchange.recall())
    return _relay(request, "/chat/completions", forwarded, exchange)


@router.get(MODELS_PATH)
async def models(request: Request, caller: Caller) -> Response:
    """The configured endpoint's models."""
    return _relay(request, "/models")


def _relay(
    request: Request, path: str, body: bytes | None = None, exchange: Exchange | None = None
) -> Relay:
    upstream: Upstream = request.app.state.upstream
    call = partial(upstream.open, path, request.scope["query_string"], request.headers.raw, body)
    return Relay(call, partial(count_fault, request), exchange)
