"""Reading messages from text, JSON and JSON Lines."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import read_json_values, read_text_file, require_text

STANDARD_INPUT = "-"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_LOOKS_LIKE_JSON = re.compile(r'\s*(\[\s*)*\{\s*["\'}]|\s*\[\s*["\]]')
_ROLE_LABEL = re.compile(r"(user|human|assistant|ai|system)\s*[:：]\s*(?=\S)", re.IGNORECASE)
_OTHER_NAMES = {
    "text": "content",
    "speaker": "name",
    "timestamp": "at",
    "created_at": "at",
    "time": "at",
    "date": "at",
}
# A conversation hands these down to its messages.
_INHERITED = ("at", "session_id", "user_id")


class Format(StrEnum):
    AUTO = "auto"
    TEXT = "text"
    JSON = "json"
    WHOLE = "whole"


@dataclass(frozen=True)
class Message:
    """`fields` are as `Memory.remember` takes them. `place` says where they stood."""

    place: str
    fields: dict[str, Any]


def read_input(name: str) -> str:
    """The text of a file, or of standard input."""
    if name == STANDARD_INPUT:
        text = require_text(sys.stdin.buffer.read(), _shown(name))
    else:
        text = read_text_file(Path(name))
    if "\0" in text:
        raise InvalidInputError(f"{_shown(name)} is not text. Give text, JSON or JSON Lines.")
    return text


def read_message_file(name: str, form: Format = Format.AUTO) -> list[Message]:
    text, origin = read_input(name), _shown(name)
    if not text.strip():
        raise InvalidInputError(f"There is nothing to remember in {origin}. Give it some text.")
    if form is Format.AUTO:
        is_json = name.lower().endswith(JSON_SUFFIXES) or _LOOKS_LIKE_JSON.match(text)
        form = Format.JSON if is_json else Format.TEXT
    if form is Format.WHOLE:
        return [Message(origin, {"content": text.strip()})]
    if form is Format.TEXT:
        return list(_text_messages(text, origin))
    messages: list[Message] = []
    for line, value, fault in read_json_values(text):
        if fault:
            raise InvalidInputError(
                f"{origin}, line {line} is not valid JSON ({fault}). Correct it, or pass "
                "--format text to store it as it stands."
            )
        messages += _json_messages(value, f"{origin}, line {line}")
    return messages


def _text_messages(text: str, origin: str) -> Iterator[Message]:
    """In a transcript, a label such as `assistant:` holds until the next one."""
    role: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), 1):
        content = line.lstrip("\ufeff").strip()
        if label := _ROLE_LABEL.match(content):
            role, content = {"role": label[1].lower()}, content[label.end() :]
        if content:
            yield Message(f"{origin}, line {number}", {**role, "content": content})


def _json_messages(value: Any, place: str) -> Iterator[Message]:
    """A message, a conversation, or a list of either."""
    for item_place, item in _numbered(value, place, "item"):
        fields = _fields(item, item_place)
        if "messages" not in fields:
            yield Message(item_place, fields)
            continue
        inherited = {key: fields[key] for key in _INHERITED if key in fields}
        for message_place, message in _numbered(fields["messages"], item_place, "message"):
            yield Message(message_place, inherited | _fields(message, message_place))


def _numbered(value: Any, place: str, noun: str) -> list[tuple[str, Any]]:
    if not isinstance(value, list):
        return [(place, value)]
    return [(f"{place}, {noun} {number}", item) for number, item in enumerate(value, 1)]


def _fields(value: Any, place: str) -> dict[str, Any]:
    if isinstance(value, str):
        return {"content": value}
    if not isinstance(value, dict):
        raise InvalidInputError(
            f'{place} is not a message. Give a string, or {{"role": "user", "content": "..."}}.'
        )
    fields = {key.strip().lower(): item for key, item in value.items() if item is not None}
    for other, name in _OTHER_NAMES.items():
        if other in fields and name not in fields:
            fields[name] = fields.pop(other)
    return fields


def _shown(name: str) -> str:
    return "standard input" if name == STANDARD_INPUT else name
