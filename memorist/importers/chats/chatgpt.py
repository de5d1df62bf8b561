"""ChatGPT's `conversations.json`: what was said on each conversation's active branch."""

import re
from collections.abc import Iterator

from memorist.domain.checks import digest
from memorist.importers.base import ImportFile, Item, Options, Skipped
from memorist.importers.chats import common
from memorist.importers.chats.common import Json, LeftOut

_OTHER_FILES = {
    "chat.html": "a copy of the ChatGPT conversations, which are read from their JSON file",
    "user.json": "ChatGPT account details",
    "user_settings.json": "ChatGPT settings",
    "message_feedback.json": "ratings of ChatGPT's replies",
    "model_comparisons.json": "ChatGPT replies that were only compared",
    "shared_conversations.json": "a list of shared ChatGPT links",
    "export_manifest.json": "a list of the export's files",
    "group_chats.json": "ChatGPT group chats are not read",
    "shopping.json": "ChatGPT shopping data is not read",
    "sora.json": "Sora's data is not read",
}
_OPTED_OUT = "in a conversation that is marked not to be remembered (is_do_not_remember)"
_SPOKEN = ("text", "multimodal_text")
# Citations and widgets are set between private-use characters, or in lenticular brackets.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue201]*\ue201')
_MARKUP = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue203-\ue206]| ?【[\\d:]+†[^【】]*】")


def matches(file: ImportFile) -> bool:
    if common.accompanies_conversations(file, _OTHER_FILES):
        return True
    if file.name.lower() == "conversations.json" and file.json == []:
        return True
    return any(map(_is_conversation, common.dicts(common.conversations(file))))


def _is_conversation(value: Json) -> bool:
    nodes = value.get("mapping")
    if not isinstance(nodes, dict):
        return False
    return "current_node" in value or any("message" in n for n in common.dicts([*nodes.values()]))


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    if common.accompanies_conversations(file, _OTHER_FILES):
        yield Skipped("", _OTHER_FILES[file.name.lower()])
    elif not common.conversations(file):
        yield Skipped("", "it holds no conversations")
    else:
        yield from common.read_each(
            common.conversations(file),
            lambda chat, left: common.with_title(_messages(chat, left, options), chat.get("title")),
        )


def _messages(chat: Json, left_out: LeftOut, options: Options) -> Iterator[Item]:
    nodes = chat["mapping"]
    parents = {id: node.get("parent") for id, node in nodes.items()}
    leaf = chat.get("current_node")
    path = common.branch(parents, leaf if leaf in nodes else _newest_leaf(nodes))
    own_id = chat.get("conversation_id") or chat.get("id")
    session_id = f"chatgpt-{own_id or digest(chat.get('create_time'), path[:2])}"
    others = nodes.keys() - set(path)
    if chat.get("is_do_not_remember"):
        said = (nodes[id].get("message") for id in path)
        left_out[_OPTED_OUT] += sum(_is_shown(each) for each in said if each)
        return
    left_out["not on the active branch"] += sum(bool(nodes[id].get("message")) for id in others)
    for id in path:
        if not (said := nodes[id].get("message")):
            continue
        if not _is_shown(said):
            left_out["hidden, system, tool or reasoning content"] += 1
        elif text := _text(said):
            record = common.message("chatgpt", session_id, id, role=_role(said), text=text)
            yield from common.timed(record, said.get("create_time"), options)
        else:
            left_out["no text"] += 1


def _newest_leaf(nodes: Json) -> str | None:
    inner = {node.get("parent") for node in nodes.values()}
    return max(
        (id for id in reversed(list(nodes)) if id not in inner),
        key=lambda id: float((nodes[id].get("message") or {}).get("create_time") or 0),
        default=None,
    )


def _role(said: Json) -> str:
    return str((said.get("author") or {}).get("role")).strip().lower()


def _is_shown(said: Json) -> bool:
    metadata = said.get("metadata") or {}
    return (
        _role(said) in ("user", "assistant")
        and said.get("recipient") in (None, "all")
        and said.get("channel") != "analysis"
        and (said.get("content") or {}).get("content_type", "text") in _SPOKEN
        and not metadata.get("is_visually_hidden_from_conversation")
        and not metadata.get("is_user_system_message")
        and not metadata.get("is_thinking_preamble_message")
    )


def _text(said: Json) -> str:
    """A spoken part is an object with its transcript in `text`."""
    parts = (said.get("content") or {}).get("parts") or []
    parts = parts if isinstance(parts, list) else [parts]
    text = common.paragraphs(part.get("text") if isinstance(part, dict) else part for part in parts)
    if _role(said) == "assistant":
        return _MARKUP.sub("", _ENTITY.sub(r"\1", text)).strip()
    files = common.dicts((said.get("metadata") or {}).get("attachments"))
    return common.paragraphs([text, common.attached(file.get("name") for file in files)])
