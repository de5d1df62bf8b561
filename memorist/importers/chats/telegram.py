"""Telegram Desktop's `result.json`, of one chat or of a whole account."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from memorist.domain.checks import digest
from memorist.domain.sources import PARTICIPANT
from memorist.importers.base import ImportFile, Item, Options, Record, Skipped
from memorist.importers.chats import common
from memorist.importers.chats.common import Json, LeftOut

_LISTS = ("chats", "left_chats")
_WITH_ONE_OTHER = ("personal_chat", "bot_chat")
_KINDS = (
    *(*_WITH_ONE_OTHER, "saved_messages", "private_group"),
    *("private_supergroup", "public_supergroup", "private_channel", "public_channel"),
)
_NAMELESS = "Deleted Account"
_NESTED = ("author", "block", "blocks", "items", "rows", "articles", "caption", "credit")
_TICKS = {"checked": "[x] ", "unchecked": "[ ] "}


def matches(file: ImportFile) -> bool:
    export = file.json
    if not isinstance(export, dict):
        return False
    is_account = "about" in export and "personal_information" in export
    return is_account or any(map(_is_chat, common.dicts(_chats(export))))


def _is_chat(chat: Json) -> bool:
    return isinstance(chat.get("messages"), list) and (
        chat.get("type") in _KINDS
        or any("date_unixtime" in m for m in common.dicts(chat["messages"]))
    )


def _chats(export: Json) -> list[Any]:
    if "messages" in export:
        return [export]
    lists = common.dicts([export.get(name) for name in _LISTS])
    return [chat for each in lists if isinstance(each.get("list"), list) for chat in each["list"]]


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    own_id = _plain_id((file.json.get("personal_information") or {}).get("user_id"))
    listed, speakers, has_user = _chats(file.json), set(), False
    for item in common.read_each(listed, lambda chat, left: _messages(chat, left, own_id, options)):
        if isinstance(item, dict):
            speakers.add(item["speaker"])
            has_user = has_user or item["role"] == "user"
        yield item
    if not any(chat.get("messages") for chat in common.dicts(listed)):
        yield Skipped("", "it holds no messages")
    if not has_user:
        yield from common.unmatched_me(speakers, options)


def _messages(chat: Json, left_out: LeftOut, own_id: str, options: Options) -> Iterator[Item]:
    session_id = (
        f"telegram-{_plain_id(chat.get('id')) or digest(chat.get('name'), chat['messages'][:1])}"
    )
    own_id = own_id or _user_in(chat)
    seen: Counter[object] = Counter()
    for said in chat["messages"]:
        if said.get("type") == "service":
            left_out["service messages, such as calls, pins and joins"] += 1
            continue
        fields = {"text": _text(said), **_location(said)}
        if not fields["text"]:
            left_out["media with no caption, or other content with no text"] += 1
            continue
        written = said.get("date_unixtime") or said.get("date")
        id = _plain_id(said.get("id")) or digest(written, fields)
        seen[id] += 1
        id = id if seen[id] == 1 else f"{id}-{seen[id]}"
        fields |= _voice(said, chat, own_id, options)
        yield from common.timed(
            common.message("telegram", session_id, id, **fields), written, options
        )


def _voice(said: Json, chat: Json, own_id: str, options: Options) -> Record:
    """Forwarded words are their first author's."""
    speaker = common.person(said.get("from") or _NAMELESS)
    is_user = _is_from_user(said, chat, own_id, options)
    metadata = {"chat": chat["name"]} if chat.get("name") else {}
    if "forwarded_from" in said and said["forwarded_from"] != said.get("from"):
        metadata["forwarded_by"] = speaker
        speaker, is_user = common.person(said["forwarded_from"] or _NAMELESS), False
    return {"speaker": speaker, "role": "user" if is_user else PARTICIPANT, "metadata": metadata}


def _is_from_user(said: Json, chat: Json, own_id: str, options: Options) -> bool:
    """Ids outrank `me`, since two people may share a name."""
    sender = _plain_id(said.get("from_id"))
    if sender and own_id:
        return sender == own_id
    if chat.get("type") == "saved_messages" and not sender:
        return True
    return common.is_me(said.get("from"), options)


def _user_in(chat: Json) -> str:
    """Saved Messages has the user's id, and a chat with one other has the other's."""
    senders = {_plain_id(said.get("from_id")) for said in common.dicts(chat["messages"])} - {""}
    chat_id = _plain_id(chat.get("id"))
    # Old exports number chats and people apart.
    if chat_id not in senders:
        return ""
    if chat.get("type") in _WITH_ONE_OTHER and len(senders) == 2:
        return (senders - {chat_id}).pop()
    return chat_id if chat.get("type") == "saved_messages" else ""


def _plain_id(id: object) -> str:
    return str(id or "").removeprefix("user").removesuffix(".0")


def _text(said: Json) -> str:
    contact, poll = said.get("contact_information") or {}, said.get("poll") or {}
    card = " ".join(filter(None, map(contact.get, ("first_name", "last_name", "phone_number"))))
    answers = " / ".join(_flat(answer.get("text")) for answer in common.dicts(poll.get("answers")))
    venue = ", ".join(filter(None, map(said.get, ("place_name", "address"))))
    return common.paragraphs(
        [
            _flat(said.get("text") or said.get("text_entities")),
            _rich(said.get("rich_message")),
            _checklist(said.get("todo_list") or {}),
            poll and f"[Poll: {_flat(poll.get('question'))} {answers}]",
            card and f"[Contact: {card}]",
            f"[Location: {venue}]" if venue else _location(said) and "[Location]",
            common.attached([_file_name(said)]),
        ]
    )


def _flat(text: object) -> str:
    """Rich text is a list of strings and marked spans."""
    if isinstance(text, list):
        return "".join(map(_flat, text))
    if isinstance(text, dict):
        words, link = _flat(text.get("text") or text.get("source")), text.get("href")
        return f"{words} ({link})" if link and link.rstrip("/") != words.rstrip("/") else words
    return "" if text is None else str(text)


def _rich(block: object) -> str:
    """The text of a rich message, whose blocks nest: a line for each, and for a table's row."""
    if isinstance(block, list):
        return "\n".join(filter(None, map(_rich, block)))
    if not isinstance(block, dict):
        return _flat(block)
    if "cells" in block:
        return " | ".join(map(_rich, block["cells"]))
    own = _flat(block) if "text" in block else block.get("formula") or block.get("source")
    parts = [_rich(block.get("title")), own, *(_rich(block.get(key)) for key in _NESTED)]
    text = "\n".join(filter(None, parts))
    return text and _TICKS.get(block.get("task_state", ""), "") + text


def _checklist(checklist: Json) -> str:
    tasks = (_flat(task.get("text")) for task in common.dicts(checklist.get("answers")))
    lines = [f"[Checklist: {_flat(checklist.get('title'))}]", *(f"- {task}" for task in tasks)]
    return "\n".join(lines) if checklist else ""


def _file_name(said: Json) -> str | None:
    """Only documents and music have names that a person gave."""
    if said.get("media_type") not in (None, "audio_file"):
        return None
    path = said.get("file") or ""
    # A file that was not downloaded has a remark in brackets for its path.
    return said.get("file_name") or (None if path.startswith("(") else PurePosixPath(path).name)


def _location(said: Json) -> Record:
    point = said.get("location_information") or {}
    lat, lon = point.get("latitude"), point.get("longitude")
    return {} if lat is None or lon is None else {"lat": lat, "lon": lon}
