"""Claude's `conversations.json`: what was said, and the text of what was attached."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from memorist.domain.checks import digest
from memorist.domain.inputs.records import DOCUMENT
from memorist.importers.base import ImportFile, Item, Options, Problem, Skipped
from memorist.importers.chats import common
from memorist.importers.chats.common import Json, LeftOut

_OTHER_FILES = {
    "users.json": "Claude account details",
    "projects.json": "Claude projects' instructions and files are not read",
    "memories.json": "Claude's own summary of the conversations",
}
_ROLES = {"human": "user", "user": "user", "assistant": "assistant"}
_ROOT = "00000000-0000-4000-8000-000000000000"
# What the flat `text` has in place of a tool's block.
_PLACEHOLDER = "```\nThis block is not supported on your current device yet.\n```"


def matches(file: ImportFile) -> bool:
    return (
        common.accompanies_conversations(file, _OTHER_FILES)
        or _is_project(file)
        or any("chat_messages" in chat for chat in common.dicts(common.conversations(file)))
    )


def _is_project(file: ImportFile) -> bool:
    """Newer exports have a file for each project, in a folder."""
    is_in_folder = PurePosixPath(file.label.replace("\\", "/")).parent.name.lower() == "projects"
    marks = {"prompt_template", "is_starter_project", *(["docs", "creator"] * is_in_folder)}
    projects = common.dicts(common.conversations(file))
    return any("uuid" in project and marks & project.keys() for project in projects)


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    if common.accompanies_conversations(file, _OTHER_FILES):
        yield Skipped("", _OTHER_FILES[file.name.lower()])
        return
    if _is_project(file):
        yield Skipped("", _OTHER_FILES["projects.json"])
        return
    yield from common.read_each(
        common.conversations(file),
        lambda chat, left: common.with_title(_messages(chat, left, options), chat.get("name")),
    )


def _messages(chat: Json, left_out: LeftOut, options: Options) -> Iterator[Item]:
    turns = {
        said.get("uuid") or str(number): said
        for number, said in enumerate(chat["chat_messages"] or [])
    }
    session_id = (
        f"claude-{chat.get('uuid') or digest(chat.get('created_at'), [*turns.values()][:1])}"
    )
    path = _active_branch(turns, chat.get("current_leaf_message_uuid"))
    left_out["not on the active branch"] += len(turns) - len(path)
    for id in path:
        said = turns[id]
        sender = str(said.get("sender")).strip().lower()
        role, text = _ROLES.get(sender), _text(said)
        if text and not role and sender not in ("system", "tool"):
            yield Problem(id, f"Its sender {sender!r} is not 'human' or 'assistant'. Correct it.")
            continue
        if not role or not text:
            left_out["only thinking, tool or system content, or no text"] += 1
            continue
        record = common.message("claude", session_id, id, role=role, text=text)
        yield from common.timed(record, said.get("created_at"), options)
        for number, file in enumerate(common.dicts(said.get("attachments")), 1):
            # As a document it is searched, but its "I" is not taken for the user.
            if content := common.paragraphs([file.get("extracted_content")]):
                fields = {"kind": DOCUMENT, "title": file.get("file_name"), "text": content}
                document = common.message("claude", session_id, f"{id}-file{number}", **fields)
                yield from common.timed(document, said.get("created_at"), options)


def _active_branch(turns: Json, leaf: str | None) -> list[str]:
    """Older exports name no parents, and only some name the leaf."""
    parents: dict[str, str | None] = {}
    previous = None
    has_tree = any(said.get("parent_message_uuid") in turns for said in turns.values())
    for id, said in turns.items():
        parent = said.get("parent_message_uuid", previous)
        # A parent that the export lacks must not cut off all that came before.
        is_placed = has_tree and (parent in turns or parent in (None, _ROOT))
        parents[id] = parent if is_placed else previous
        previous = id
    if not has_tree or leaf not in turns:
        inner = set(parents.values())
        leaves = (id for id in reversed(parents) if id not in inner)
        leaf = max(leaves, key=lambda id: str(turns[id].get("created_at") or ""), default=None)
    return common.branch(parents, leaf)


def _text(said: Json) -> str:
    # Where there are blocks, the flat text may repeat the thinking.
    if blocks := common.dicts(said.get("content")):
        spoken = (block for block in blocks if block.get("type") in ("text", "voice_note"))
        parts = [block.get("text") or block.get("transcript") for block in spoken]
    else:
        parts = [said.get("text") or said.get("content")]
    files = [*common.dicts(said.get("attachments")), *common.dicts(said.get("files"))]
    names = [file.get("file_name") for file in files]
    if not any(names) and any(file.get("extracted_content") for file in files):
        names = ["pasted text"]
    text = common.paragraphs(parts).replace(_PLACEHOLDER, "")
    return common.paragraphs([text, common.attached(names)])
