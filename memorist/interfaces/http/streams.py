"""The calls whose body or result is not one JSON value: streamed answers, export and restore."""

import json
import logging
from collections.abc import AsyncIterator, Iterator
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from anyio import wrap_file
from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from starlette.requests import ClientDisconnect

from memorist.domain.errors import InvalidInputError, MemoristError
from memorist.domain.results import Answer, Receipt
from memorist.interfaces.http import bodies
from memorist.interfaces.http.access import Caller
from memorist.interfaces.http.calls import arguments
from memorist.interfaces.http.errors import report
from memorist.interfaces.http.guards import JSON_LINES
from memorist.interfaces.http.lanes import in_lane
from memorist.memory import Memory, runner_of
from memorist.operations.export.read import read_export
from memorist.operations.export.restore import restore_checked
from memorist.operations.export.spool import open_spool
from memorist.workflows.answer.stream import Event

_EVENTS = "text/event-stream"
_IN_MEMORY_BYTES = 16_000_000
_CHUNK_BYTES = 262_144

router = APIRouter(prefix="/v1", tags=["memory"])


def _text(media_type: str, description: str) -> dict[str, Any]:
    return {"description": description, "content": {media_type: {"schema": {"type": "string"}}}}


@router.post(
    "/stream_answer",
    response_class=StreamingResponse,
    responses={200: _text(_EVENTS, "`text` events, perhaps `reset`, then `answer` or `error`.")},
)
async def stream_answer(request: Request, caller: Caller, body: bodies.Ask) -> StreamingResponse:
    """`answer` as server-sent events. A fault before the first event has its usual status."""
    memory: Memory = request.app.state.memory
    events = memory.stream_answer(**arguments("stream_answer", body, caller))
    step = partial(in_lane, request, "model", partial(next, events, None))

    async def rest(event: Event | None) -> AsyncIterator[str]:
        try:
            while event is not None:
                yield _as_event(event)
                event = None if isinstance(event, Answer) else await step()
        except Exception as error:
            if not isinstance(error, MemoristError):
                logging.getLogger(__name__).exception("A streamed answer failed.")
            yield _event("error", report(request, error))
        finally:
            events.close()

    unbuffered = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(rest(await step()), media_type=_EVENTS, headers=unbuffered)


def _as_event(event: Event) -> str:
    if isinstance(event, str):
        return _event("text", {"text": event})
    return _event("answer" if isinstance(event, Answer) else "reset", event.model_dump(mode="json"))


def _event(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"


@router.post(
    "/export",
    response_class=StreamingResponse,
    responses={200: _text(JSON_LINES, "JSON Lines. The last row counts the others.")},
)
async def export(request: Request, caller: Caller, body: bodies.ForEveryone) -> StreamingResponse:
    """One user's memory, or everyone's."""
    memory: Memory = request.app.state.memory
    given = arguments("export", body, caller)
    # Written whole first: a fault then has a status, and a slow reader holds no transaction open.
    file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
    try:
        await in_lane(request, "write", partial(memory.export, file, **given))
    except BaseException:
        file.close()
        raise
    size = {"Content-Length": str(file.tell())}
    return StreamingResponse(_chunks(file), media_type=JSON_LINES, headers=size)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(partial(file.read, _CHUNK_BYTES), b"")


@router.post(
    "/restore",
    openapi_extra={"requestBody": _text(JSON_LINES, "What export gave.") | {"required": True}},
)
async def restore(request: Request, caller: Caller) -> Receipt:
    """Add what `export` gave. A key tied to a user can restore only that user's export."""
    memory: Memory = request.app.state.memory

    def restored(body: IO[bytes]) -> Receipt:
        body.seek(0)
        with runner_of(memory).call() as services, read_export(body, services.settings) as export:
            if caller.only_user is not None:
                for owner in export.sections:
                    caller.user(owner.user_id)
                # A restore adds the items that the catalogue lacks, and changes no other.
                if export.items.keys() - services.store.activity().catalogue.rows.keys():
                    caller.require_everyone("Restoring items that the catalogue lacks")
                if export.global_policy:
                    caller.require_everyone("Restoring the global policy")
            return restore_checked(services, memory.graphs.recall, export)

    # Received whole first, so that a slow sender holds no thread.
    with open_spool() as file:
        try:
            async for chunk in request.stream():
                await wrap_file(file).write(chunk)
        except ClientDisconnect:
            raise InvalidInputError("The body was cut off. Send it again.") from None
        return await in_lane(request, "write", partial(restored, file))
