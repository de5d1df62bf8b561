"""Arguments as the server's JSON, and its replies as results, events and errors."""

import functools
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import BaseModel, TypeAdapter, ValidationError

from memorist.domain import errors
from memorist.domain.errors import InvalidInputError, MemoristError, StoreError, explain
from memorist.domain.inputs.messages import read_turns
from memorist.domain.results import Answer, Reset
from memorist.domain.settings import Settings

KEY_VARIABLE = "MEMORIST_SERVER_KEY"

# The limits are the server's to apply.
_UNLIMITED = Settings.model_construct(max_batch=sys.maxsize - 1, max_message_bytes=sys.maxsize)


class ServerError(StoreError):
    """The server cannot be reached, does not admit the caller, or is not Memorist."""


class _Fault(BaseModel):
    type: str
    message: str


class _Refusal(BaseModel):
    error: _Fault


class _Piece(BaseModel):
    text: str


def encode(arguments: Mapping[str, Any]) -> bytes:
    given = {name: value for name, value in arguments.items() if value is not None}
    # In JSON, ("user", "Hello") would be two messages.
    for name in given.keys() & {"messages", "history"}:
        given[name] = [turn.fields for turn in read_turns(given[name], name, _UNLIMITED)]
    try:
        return json.dumps(given, default=_plain, allow_nan=False).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInputError(
            f"An argument cannot be sent as JSON ({error}). Use strings, finite numbers, times, "
            "lists and dicts."
        ) from None


def decode(body: bytes, result: Any, url: str) -> Any:
    try:
        return _adapter(result).validate_json(body)
    except ValidationError as error:
        raise ServerError(
            f"Cannot read the reply from {url} ({explain(error, 1)}). Check that it is "
            "`memorist serve`, of the same version as this client."
        ) from None


def refusal(body: bytes, status: int, url: str) -> MemoristError:
    """The error that the call raised on the server."""
    try:
        fault = _Refusal.model_validate_json(body).error
    except ValidationError:
        return ServerError(
            f"{url} answered with status {status}, and not as Memorist does. Check that it is "
            "the address of `memorist serve`."
        )
    if status == 401:
        return ServerError(f"{url} needs a key that it knows. Set {KEY_VARIABLE} to one.")
    kind = getattr(errors, fault.type, None)
    if not isinstance(kind, type) or not issubclass(kind, MemoristError):
        kind = InvalidInputError if status in (400, 413, 415, 422) else ServerError
    # Some classes build their message from parts; this one is built already.
    error = kind.__new__(kind)
    Exception.__init__(error, fault.message)
    return error


def read_events(chunks: Iterable[bytes], url: str) -> Iterator[str | Reset | Answer]:
    """Server-sent events. One of a kind that a later server adds is passed over."""
    name, data = b"", []
    for line in lines(chunks):
        field, _, value = line.rstrip(b"\r\n").partition(b":")
        if field == b"event":
            name = value.strip()
        elif field == b"data":
            data.append(value)
        elif not line.strip():
            body = b"\n".join(data)
            if name == b"error":
                raise refusal(body, 500, url)
            if name == b"text":
                yield decode(body, _Piece, url).text
            elif name in (b"reset", b"answer"):
                yield Reset() if name == b"reset" else decode(body, Answer, url)
            name, data = b"", []


def lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Whole lines, ended by line feeds alone: httpx would also split a text at U+2028."""
    rest = b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(b"\n")
        yield from (line + b"\n" for line in whole)


@functools.cache
def _adapter(result: Any) -> TypeAdapter[Any]:
    return TypeAdapter(result)


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, ZoneInfo) and value.key:
        return value.key
    if isinstance(value, tzinfo) and value.utcoffset(None) is not None:
        return f"{datetime.now(value):%z}"
    if isinstance(value, Mapping | BaseModel):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def read_profile_data(data: object, model: type[BaseModel], url: str) -> BaseModel:
    """Read the server's `Profile.data` into the caller's model."""
    remedy = "Set MEMORIST_PROFILE_SCHEMA there to this model's `model_json_schema()`."
    if data is None:
        raise ServerError(f"The server at {url} has no profile_schema. {remedy}")
    try:
        return model.model_validate_json(json.dumps(data))
    except ValidationError as error:
        cause = f"does not fit {model.__name__} ({explain(error)})"
        raise ServerError(f"The profile from {url} {cause}. {remedy}") from None
