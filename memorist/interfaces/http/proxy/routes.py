"""An OpenAI-compatible endpoint that adds memory to the requests it passes on."""

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, FastAPI, Request, Response

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Context
from memorist.interfaces.http.access import Caller
from memorist.interfaces.http.metrics import count_fault
from memorist.interfaces.http.proxy import requests, responses
from memorist.interfaces.http.proxy.errors import CHAT_PATH, MODELS_PATH, RESPONSES_PATH
from memorist.interfaces.http.proxy.memory import Exchange
from memorist.interfaces.http.proxy.relay import Relay
from memorist.interfaces.http.proxy.upstream import Upstream


def _described(kind: str, properties: dict[str, Any], **more: Any) -> dict[str, Any]:
    schema = {
        "type": "object",
        "description": f"OpenAI's {kind} request. Fields not named here pass through.",
        "properties": {
            **properties,
            "user": {"type": "string", "description": "Whose memory to use."},
            "memorist": {
                "type": "object",
                "description": "Options, such as mode and session_id.",
            },
        },
        **more,
    }
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


_ITEMS = {"type": "array", "items": {"type": "object"}}
_CHAT_BODY = _described("chat completion", {"messages": _ITEMS}, required=["messages"])
_RESPONSE_BODY = _described("Responses", {"input": {"anyOf": [{"type": "string"}, _ITEMS]}})


@asynccontextmanager
async def _connected(app: FastAPI) -> AsyncIterator[None]:
    async with aclosing(Upstream(app.state.settings)) as app.state.upstream:
        yield


router = APIRouter(
    tags=["proxy"],
    lifespan=_connected,
    responses={
        404: {"description": "The model endpoint has no such model or route."},
        424: {"description": "No model endpoint is configured."},
        "default": {"description": "The model endpoint's own response."},
    },
)


@router.post(CHAT_PATH, openapi_extra=_CHAT_BODY)
async def chat_completions(request: Request, caller: Caller) -> Response:
    """The configured endpoint's chat completions, with the memory of the request's `user`."""
    body = requests.read_body(await request.body())
    exchange = _exchange(request, caller, body, requests.read_messages(body))
    return await _converse("/chat/completions", body, exchange, requests.with_context)


@router.post(RESPONSES_PATH, openapi_extra=_RESPONSE_BODY)
async def create_response(request: Request, caller: Caller) -> Response:
    """The configured endpoint's Responses API, with the memory of the request's `user`."""
    body = requests.read_body(await request.body())
    messages, session_id = responses.read_input(body), responses.conversation_of(body)
    exchange = _exchange(request, caller, body, messages, session_id)
    exchange.reply = responses.ResponseReply()
    exchange.find_earlier = partial(responses.earlier_messages, exchange.memory, body)
    return await _converse("/responses", body, exchange, responses.with_context)


@router.get(MODELS_PATH)
async def models(request: Request, caller: Caller) -> Response:
    """The configured endpoint's models."""
    return _relay(request, "/models")


@router.get(MODELS_PATH + "/{model:path}")
async def retrieve_model(request: Request, caller: Caller, model: str) -> Response:
    """One of the configured endpoint's models."""
    # Such a path would reach the endpoint's other routes, with the server's key.
    if {"", ".", ".."} & set(model.split("/")):
        raise InvalidInputError(f"That is not a model's id. {MODELS_PATH} lists them.")
    return _relay(request, f"/models/{quote(model, safe='/:@')}")


def _exchange(
    request: Request,
    caller: Caller,
    body: dict[str, Any],
    messages: list[Any],
    session_id: object = None,
) -> Exchange:
    state, headers = request.app.state, request.headers
    options = requests.read_options(body, headers, messages, state.settings, session_id)
    user_id = caller.user_or_everyone(requests.read_user(body, headers, state.settings))
    caller.require_readable(options.also_read)
    return Exchange(request, state.memory, messages, user_id, options)


async def _converse(
    path: str,
    body: dict[str, Any],
    exchange: Exchange,
    with_context: Callable[[dict[str, Any], Context], dict[str, Any]],
) -> Relay:
    changed = requests.without(body, requests.OPTIONS_FIELD)
    if context := await exchange.recall():
        changed = with_context(changed, context)
    forwarded = await exchange.request.body() if changed == body else requests.encoded(changed)
    return _relay(exchange.request, path, forwarded, exchange)


def _relay(
    request: Request, path: str, body: bytes | None = None, exchange: Exchange | None = None
) -> Relay:
    upstream: Upstream = request.app.state.upstream
    call = partial(upstream.open, path, request.scope["query_string"], request.headers.raw, body)
    return Relay(call, partial(count_fault, request), exchange)
