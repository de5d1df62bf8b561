"""Telling a chat client's own requests, such as for a title, from what its user says."""

from collections.abc import Mapping, Sequence
from typing import Any

from memorist.interfaces.http.proxy.replies import text_of

TASK_HEADER = "x-memorist-task"
OPEN_WEBUI_USER, OPEN_WEBUI_CHAT = "x-openwebui-user-id", "x-openwebui-chat-id"

# How each default task prompt begins, and what else it holds.
_TASK_PROMPTS = (
    # Open WebUI: titles, tags, follow-ups, search queries, image prompts and autocompletion.
    ("### Task:\n", "</chat_history>"),
    (
        "You have been provided with a set of responses from various models",
        "Responses from models:",
    ),
    # LibreChat: titles.
    ("Provide a concise, 5-word-or-less title for the conversation", "Conversation:"),
    ("Analyze this conversation and provide:\n", "A concise title in the detected language"),
)


def is_task(messages: Sequence[Any], headers: Mapping[str, str]) -> bool:
    """Whether the client wrote the request itself."""
    last = messages[-1] if messages else None
    text = text_of(last.get("content")) if isinstance(last, dict) else ""
    is_known = any(text.startswith(start) and part in text for start, part in _TASK_PROMPTS)
    return is_known or bool(headers.get(TASK_HEADER))


def is_temporary(headers: Mapping[str, str]) -> bool:
    """Whether it is one of Open WebUI's temporary chats, which the user does not want kept."""
    return headers.get(OPEN_WEBUI_CHAT, "").partition(":")[0] in ("temporary", "local")
