"""`POST /v1/<call>` for each call that takes and returns JSON. A new call is one more row."""

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints

from fastapi import APIRouter, Request

from memorist.interfaces.http import bodies
from memorist.interfaces.http.access import Access, Caller
from memorist.interfaces.http.lanes import Lane, in_lane
from memorist.interfaces.http.metrics import count_fault
from memorist.memory import Memory, services_of


@dataclass(frozen=True)
class Call:
    """The description and the result's schema are those of the `Memory` method."""

    name: str
    body: type[bodies.Body]
    lane: Lane


CALLS = [
    Call("remember", bodies.Remember, "model"),
    Call("add_facts", bodies.AddFacts, "model"),
    Call("add_records", bodies.AddRecords, "model"),
    Call("recall", bodies.Recall, "read"),
    Call("context", bodies.BuildContext, "read"),
    Call("profile", bodies.Read, "read"),
    Call("pin", bodies.Pin, "write"),
    Call("unpin", bodies.Pin, "write"),
    Call("answer", bodies.Ask, "model"),
    Call("notes", bodies.ListNotes, "read"),
    Call("sources", bodies.ListSources, "read"),
    Call("get", bodies.Get, "read"),
    Call("history", bodies.OfNote, "read"),
    Call("links", bodies.OfNote, "read"),
    Call("pending", bodies.ForOwner, "read"),
    Call("correct", bodies.Correct, "write"),
    Call("forget", bodies.Forget, "write"),
    Call("forget_user", bodies.ForUser, "write"),
    # It waits for each user's lock, which a model call may hold.
    Call("consolidate", bodies.Consolidate, "model"),
    Call("redistil", bodies.Redistil, "model"),
    Call("usage", bodies.ReadUsage, "read"),
    Call("flush", bodies.Flush, "model"),
    Call("feedback", bodies.Feedback, "write"),
    Call("reset_reranker", bodies.ForOwner, "write"),
    Call("tune", bodies.Tune, "model"),
    Call("policy", bodies.OfPolicy, "read"),
    Call("policy_history", bodies.OfPolicy, "read"),
    Call("rollback_policy", bodies.Rollback, "write"),
    Call("add_items", bodies.AddItems, "write"),
    Call("remove_items", bodies.RemoveItems, "write"),
    Call("observe", bodies.Observe, "write"),
    Call("recommend", bodies.Recommend, "model"),
]

WITHOUT_ROUTE = {
    "close": "The server owns the Memory, and closes it when it stops.",
    "reindex": "It takes a path on the server, and rebuilds every user's vectors.",
    "import_files": "It takes paths on the server. Send the records to add_records.",
}

router = APIRouter(prefix="/v1", tags=["memory"])


def arguments(name: str, body: bodies.Body, caller: Access) -> dict[str, Any]:
    """What was sent, confined to the caller's user. A body that names no user spans them all."""
    given = {field: getattr(body, field) for field in body.model_fields_set}
    caller.require_readable(given.get("also_read") or ())
    if isinstance(body, bodies.ForUser):
        return given | {"user_id": caller.user(body.user_id)}
    if isinstance(body, bodies.ForEveryone):
        return given | {"user_id": caller.user_or_everyone(body.user_id)}
    if isinstance(body, bodies.Observe):
        rows = body.interactions if isinstance(body.interactions, list) else [body.interactions]
        return given | {"interactions": [_own(row, caller) for row in rows]}
    caller.require_everyone(name)
    return given


def _own(interaction: dict[str, Any], caller: Access) -> dict[str, Any]:
    if caller.only_user is None:
        return interaction
    named = interaction.get("user_id")
    return interaction | {"user_id": caller.user(None if named is None else str(named))}


def _add_route(call: Call) -> None:
    async def endpoint(request: Request, caller: Caller, body: bodies.Body) -> Any:
        given = arguments(call.name, body, caller)
        lane = "write" if given.get("wait") is False else call.lane
        method = getattr(request.app.state.memory, call.name)
        result = await in_lane(request, lane, partial(method, **given))
        if getattr(result, "failed", None):
            count_fault(request, "unfinished")
        return result

    endpoint.__annotations__["body"] = call.body
    described = getattr(Memory, call.name)
    result = get_type_hints(described)["return"]
    router.add_api_route(
        f"/{call.name}",
        endpoint,
        methods=["POST"],
        name=call.name,
        # The sections after it speak of Python's arguments and exceptions.
        description=(inspect.getdoc(described) or "").partition("\n\nArgs:")[0],
        response_model=None if result is type(None) else result,
    )


for _call in CALLS:
    _add_route(_call)


@router.post("/users")
async def users(request: Request, caller: Caller, body: bodies.Page) -> list[str]:
    """The ids of the users who have anything stored, sorted. A tied key sees only its own."""
    memory: Memory = request.app.state.memory

    def listed() -> list[str]:
        user = caller.only_user
        if user is None:
            return memory.users(limit=body.limit, after=body.after)
        is_on_page = body.after is None or user > body.after
        return [user] if is_on_page and services_of(memory).store.owners(user) else []

    return await in_lane(request, "read", listed)
