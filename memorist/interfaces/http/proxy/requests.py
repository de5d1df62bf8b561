"""What the proxy reads from a chat request, and the little that it changes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.sharing import AlsoRead, check_shared
from memorist.domain.results import Context
from memorist.domain.settings import Settings
from memorist.domain.times import read_optional_time
from memorist.domain.where import Where, read_where
from memorist.interfaces.http.proxy import clients
from memorist.interfaces.tool_results import read_tool_names
from memorist.interfaces.turns import Mode, appended, prepended, read_mode

OPTIONS_FIELD = "memorist"
_HEADERS = {
    "mode": "x-memorist-mode",
    "session_id": "x-memorist-session",
    "namespace": "x-memorist-namespace",
    "max_tokens": "x-memorist-max-tokens",
    "metadata": "x-memorist-metadata",
    "where": "x-memorist-where",
    "categories": "x-memorist-categories",
    "store_tools": "x-memorist-store-tools",
    "expires_at": "x-memorist-expires-at",
    "also_read": "x-memorist-also-read",
}
_USER_HEADER = "x-memorist-user"
_KNOWN_HEADERS = (*_HEADERS.values(), _USER_HEADER, clients.TASK_HEADER)
USER_FIELDS = ("user", "safety_identifier")
_PLACEHOLDER = re.compile(r"\{\{\w+\}\}")
_JSON_HEADERS = ("metadata", "where", "categories", "also_read", "store_tools")
_CONTEXT_TOKENS = 1500


@dataclass(frozen=True)
class Options:
    mode: Mode
    session_id: str | None
    namespace: str | None
    max_tokens: int
    metadata: dict[str, Any]
    where: Where
    categories: list[str] | None
    store_tools: tuple[str, ...]
    expires_at: str | None
    also_read: AlsoRead


def read_body(raw: bytes) -> dict[str, Any]:
    try:
        body = json.loads(raw.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"The body is not JSON ({error}). Send a JSON object.") from None
    if not isinstance(body, dict):
        raise InvalidInputError("The body must be a JSON object.")
    return body


def read_messages(body: Mapping[str, Any]) -> list[Any]:
    if not isinstance(messages := body.get("messages"), list):
        raise InvalidInputError("The body must be a JSON object with a list of 'messages'.")
    return messages


def read_user(body: Mapping[str, Any], headers: Mapping[str, str], limits: Settings) -> str | None:
    """Return the user that the request names. Our own header wins over what a client fills in."""
    for name in (_USER_HEADER, *USER_FIELDS, clients.OPEN_WEBUI_USER):
        given = body.get(name) if name in USER_FIELDS else _as_utf8(headers.get(name, ""))
        if given in (None, ""):
            continue
        user = checks.read_id(given, name, limits)
        if _PLACEHOLDER.search(user):
            raise InvalidInputError(
                f"{name} holds a placeholder that the client did not fill in, so all its users "
                "would share one memory. Check its spelling, and the client's version."
            )
        return user
    return None


def read_options(
    body: Mapping[str, Any],
    headers: Mapping[str, str],
    messages: Sequence[Any],
    limits: Settings,
    session_id: object = None,
) -> Options:
    """The body wins over a header. An unknown name is refused, since it may have meant "off"."""
    in_body = {} if body.get(OPTIONS_FIELD) is None else body[OPTIONS_FIELD]
    if not isinstance(in_body, dict) or in_body.keys() - _HEADERS.keys():
        raise InvalidInputError(
            f"'{OPTIONS_FIELD}' must be an object with no fields but {', '.join(_HEADERS)}."
        )
    for name in headers:
        if name.startswith("x-memorist-") and name not in _KNOWN_HEADERS:
            raise InvalidInputError(f"There is no header {name}. Use {', '.join(_KNOWN_HEADERS)}.")
    given: dict[str, Any] = {
        field: _as_utf8(headers[name]) for field, name in _HEADERS.items() if name in headers
    }
    given |= {field: _as_json(given[field], field) for field in _JSON_HEADERS if field in given}
    given |= {field: value for field, value in in_body.items() if value is not None}
    tokens = given.get("max_tokens", _CONTEXT_TOKENS)
    if isinstance(tokens, str) and tokens.isdecimal() and len(tokens) < 10:
        tokens = int(tokens)
    mode, chat = read_mode(given.get("mode")), headers.get(clients.OPEN_WEBUI_CHAT, "")
    if clients.is_task(messages, headers):
        mode = "off"
    elif mode == "on" and clients.is_temporary(headers):
        mode = "read-only"
    if chat and not _PLACEHOLDER.search(chat):
        session_id = chat
    read_optional_time(given.get("expires_at"), UTC, "expires_at")
    return Options(
        mode=mode,
        session_id=checks.read_optional_id(
            given.get("session_id", session_id), "session_id", limits
        ),
        namespace=checks.read_optional_id(given.get("namespace"), "namespace", limits),
        max_tokens=checks.read_count(tokens, "The context's max_tokens"),
        metadata=checks.read_metadata(given.get("metadata"), "metadata", limits),
        where=read_where(given.get("where"), limits),
        categories=checks.read_categories(given.get("categories"), limits),
        store_tools=read_tool_names(given.get("store_tools", ())),
        expires_at=given.get("expires_at"),
        also_read=check_shared(given.get("also_read"), limits),
    )


def without(body: Mapping[str, Any], *fields: str) -> dict[str, Any]:
    return {field: value for field, value in body.items() if field not in fields}


def encoded(body: Mapping[str, Any]) -> bytes:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def with_context(body: Mapping[str, Any], context: Context) -> dict[str, Any]:
    messages = _with_evidence(body["messages"], context.evidence)
    return {**body, "messages": _with_profile(messages, context.profile)}


def role_of(message: object) -> object:
    return message.get("role") if isinstance(message, dict) else None


def _with_profile(messages: list[Any], profile: str) -> list[Any]:
    """Many chat templates allow one system message, in first place, so an app's own is extended."""
    if not profile:
        return messages
    if not messages or role_of(messages[0]) not in ("system", "developer"):
        return [{"role": "system", "content": profile}, *messages]
    first, *rest = messages
    return [first | {"content": appended(first.get("content"), profile)}, *rest]


def _with_evidence(messages: list[Any], evidence: str) -> list[Any]:
    """It begins the last user message, so that all before it can stay in a prompt cache."""
    places = [index for index, message in enumerate(messages) if role_of(message) == "user"]
    if not evidence or not places:
        return messages
    shown, said = list(messages), messages[places[-1]]
    shown[places[-1]] = said | {"content": prepended(said.get("content"), evidence)}
    return shown


def _as_json(header: str, field: str) -> Any:
    try:
        return json.loads(header)
    except (ValueError, RecursionError):
        raise InvalidInputError(f"The header {_HEADERS[field]} is not JSON. Correct it.") from None


def _as_utf8(header: str) -> str:
    """Servers read headers as Latin-1, which would make "é" another id here than in a body."""
    try:
        return header.encode("latin-1").decode()
    except UnicodeError:
        return header
