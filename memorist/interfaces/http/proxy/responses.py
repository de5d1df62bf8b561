"""The Responses API: its requests and replies, and the threads that the endpoint keeps."""

from collections.abc import Mapping
from typing import Any

from memorist.domain.checks import read_owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Context
from memorist.domain.sources import MESSAGE
from memorist.interfaces.http.proxy.replies import Reply, objects_in, parse_object, text_of
from memorist.interfaces.http.proxy.requests import role_of
from memorist.interfaces.turns import appended
from memorist.memory import Memory, services_of
from memorist.stores.ledger.sources import last_user_message, session_sources


class ResponseReply(Reply):
    """A response, read from its body or from the last event of its stream."""

    def _read(self, data: bytes, field: str) -> bool:
        event = parse_object(data) or {}
        [response, *_] = objects_in([event.get("response"), event])
        status = response.get("status")
        self.failed = bool(response.get("error")) or event.get("type") == "error"
        if self.failed or status not in ("completed", "incomplete"):
            return False
        said = [item for item in objects_in(response.get("output")) if role_of(item) == "assistant"]
        self._texts = ["\n\n".join(text_of(item.get("content")) for item in said)]
        self._id, self._cut_short, self.ended = response.get("id"), status == "incomplete", True
        return True


def read_input(body: Mapping[str, Any]) -> list[Any]:
    """Return the request's messages, and the output of each function call that it holds."""
    messages, names = [], {}
    for item in objects_in(_items(body)):
        call = str(item.get("call_id"))
        if role_of(item):
            messages.append({"role": role_of(item), "content": item.get("content")})
        elif item.get("type") == "function_call":
            names[call] = item.get("name")
        elif call in names and isinstance(output := item.get("output"), str):
            result = {"name": names[call], "tool_call_id": call}
            messages.append({"role": "tool", "content": output, **result})
    return messages


def conversation_of(body: Mapping[str, Any]) -> object:
    given = body.get("conversation")
    return given.get("id") if isinstance(given, dict) else given


def with_context(body: Mapping[str, Any], context: Context) -> dict[str, Any]:
    """Add the profile to the instructions, and the evidence to the last user message."""
    changed, items = dict(body), _items(body)
    if context.profile:
        changed["instructions"] = appended(body.get("instructions"), context.profile)
    places = [index for index, item in enumerate(items) if role_of(item) == "user"]
    if context.evidence and places:
        content = items[places[-1]].get("content")
        if isinstance(content, list):
            content = [{"type": "input_text", "text": context.evidence}, *content]
        else:
            content = f"{context.evidence}\n\n{content}"
        items[places[-1]] = items[places[-1]] | {"content": content}
        changed["input"] = items
    return changed


def earlier_messages(
    memory: Memory,
    body: Mapping[str, Any],
    user_id: str,
    namespace: str | None,
    session_id: str | None,
) -> tuple[str | None, list[Any]]:
    """Return the session that a request continues, and the messages that it does not send again.

    A reply is stored under its response's id, so any process finds the thread.
    """
    previous = body.get("previous_response_id")
    if not (isinstance(previous, str) or conversation_of(body)):
        return session_id, []
    services = services_of(memory)
    with services.store.rows(read_owner(user_id, namespace, services.settings)) as ledger:
        last = ledger.sources([previous]).get(previous) if isinstance(previous, str) else None
        if last:
            session_id = session_id or last.session_id
        elif not session_id and any(map(_is_tool_output, _items(body))):
            # A response that only calls tools leaves no reply to find it by.
            asked = last_user_message(ledger)
            session_id = asked.session_id if asked else None
        stored = session_sources(ledger, session_id) if session_id else []
    stored.sort(key=lambda source: source.position or 0)
    if last in stored:
        del stored[stored.index(last) + 1 :]
    said = [source for source in stored if source.kind == MESSAGE]
    return session_id, [{"role": source.role, "content": source.text} for source in said]


def _items(body: Mapping[str, Any]) -> list[Any]:
    given = body.get("input")
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    if not isinstance(given, list | None):
        raise InvalidInputError("The body's 'input' must be text or a list of items.")
    return list(given or ())


def _is_tool_output(item: object) -> bool:
    return isinstance(item, dict) and str(item.get("type")).endswith("_output")
