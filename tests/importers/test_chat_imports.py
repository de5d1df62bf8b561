"""The JSON exports of ChatGPT, Claude and Telegram."""

import json
import zipfile
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from memorist.importers.base import Problem, Skipped
from tests.support.data.chat_files import fields, items, reports

AT = datetime(2024, 3, 25, 13, 30, tzinfo=UTC)


def node(parent, role, *parts, kind="text", later=0, **more):
    content = {"content_type": kind, "parts": parts}
    said = {"author": {"role": role}, "content": content, "create_time": AT.timestamp() + later}
    return {"parent": parent, "message": said | more}


def chatgpt(leaf=None, id="c", **nodes):
    mapping = {"root": {"parent": None, "message": None}, **nodes}
    return {"id": id, "title": "Moving", "current_node": leaf, "mapping": mapping}


def read(*conversations):
    return items(conversations, "conversations.json")


@pytest.mark.parametrize(("leaf", "reply"), [("old", "Faro"), (None, "Porto")])
def test_chatgpt_follows_the_active_branch_or_else_the_newest(leaf, reply):
    nodes = {
        "ask": node("root", "user", "Where?"),
        "new": node("ask", "assistant", "Porto", later=9),
        "old": node("ask", "assistant", "Faro"),
    }
    found = read(chatgpt(leaf, **nodes))
    assert fields(found, "role", "title", "text") == [
        ("user", None, "Where?"),
        ("assistant", "Moving", reply),
    ]
    assert fields(found, "at")[0] == AT
    assert reports(found, Skipped) == ["1 message: not on the active branch"]


def test_chatgpt_keeps_only_what_was_said():
    voice = {"content_type": "audio_transcription", "text": "I sing."}
    cited = 'Try \ue200entity\ue202["city","Porto",0]\ue201. \ue200cite\ue202turn0search1\ue201'
    nodes = {
        "a": node("root", "system", "Be brief"),
        "b": node("a", "user", "x", metadata={"is_visually_hidden_from_conversation": True}),
        "c": node("b", "user", {"asset_pointer": "x"}, voice, "Loudly.", kind="multimodal_text"),
        "d": node("c", "assistant", "Hmm", kind="thoughts"),
        "e": node("d", "assistant", "User sings", recipient="bio"),
        "f": node("e", "tool", "Saved"),
        "g": node("f", "assistant", cited, create_time=None),
    }
    assert fields(read(chatgpt("g", **nodes)), "text", "at") == [
        ("I sing.\n\nLoudly.", AT),
        ("Try Porto.", None),
    ]


def test_a_damaged_conversation_stops_no_other_and_copied_messages_keep_apart():
    hello = node("root", "user", "Hello")
    looped = chatgpt("a", "d", a=node("a", "user", "Hello"))
    found = read(chatgpt("a", a=hello), {"mapping": None}, 7, looped)
    assert fields(found, "id") == ["chatgpt-c-a", "chatgpt-d-a"]
    assert [text[:14] for text in reports(found, Problem)] == ["conversation 2", "conversation 3"]


def turn(id, sender, text, **more):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": text}]
    said = {"uuid": id, "sender": sender, "text": f"Hmm {text}", "content": blocks}
    return said | {"created_at": "2024-03-25T13:30:00Z"} | more


def test_claude_keeps_attachments_as_documents():
    file = {"file_name": "cv.pdf", "extracted_content": "I am a pilot."}
    turns = [
        turn("a", "human", "Ben's CV", attachments=[file]),
        turn("b", "assistant", "", content=[{"type": "tool_result", "text": "raw"}]),
        turn("c", "assistant", "Fine", content=[], created_at="soon") | {"text": "Fine"},
    ]
    found = read({"uuid": "c", "name": "A CV", "chat_messages": turns})
    assert fields(found, "kind", "role", "title", "text", "at") == [
        ("message", "user", None, "Ben's CV\n\n[Attached: cv.pdf]", AT),
        ("document", None, "cv.pdf", "I am a pilot.", AT),
        ("message", "assistant", "A CV", "Fine", None),
    ]
    assert "'soon' cannot be read" in reports(found, Problem)[0]


@pytest.mark.parametrize(("leaf", "texts"), [("b", ["a", "b"]), (None, ["a", "c", "d"])])
def test_claude_branches(leaf, texts):
    parents = {"a": "00000000-0000-4000-8000-000000000000", "b": "a", "c": "a", "d": "missing"}
    turns = [turn(id, "human", id, parent_message_uuid=parent) for id, parent in parents.items()]
    chat = {"uuid": "c", "chat_messages": turns, "current_leaf_message_uuid": leaf}
    assert fields(read(chat), "text") == texts


def test_the_other_files_of_an_export_are_skipped(memory, tmp_path):
    others = ("user.json", "message_feedback.json", "users.json", "projects.json", "chat.html")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr(
            "conversations.json", json.dumps([chatgpt("a", a=node("root", "user", "I keep bees"))])
        )
        for name in others:
            archive.writestr(name, '[{"id": "x", "name": "Ana", "text": "x"}]')
    receipt = memory.import_files(tmp_path / "export.zip", user_id="ana")
    assert ([entry.id for entry in receipt.stored], receipt.failed) == (["chatgpt-c-a"], [])
    assert {entry.id.rpartition("/")[2] for entry in receipt.skipped} == set(others)


def sent(id, name, text, **more):
    sender = {"from": name, "from_id": {"Ana": "user1", "Ben": "user2"}[name]}
    times = {"date": "2024-03-25T22:30:00", "date_unixtime": "1711373400"}
    return {"id": id, "type": "message", "text": text} | sender | times | more


def telegram(*messages, kind="private_group", id=2):
    return {"name": "Trip", "type": kind, "id": id, "messages": messages}


def test_telegram_content():
    link = {"type": "text_link", "text": "this", "href": "https://example.org"}
    point = {"latitude": 41.14, "longitude": -8.61}
    chat = telegram(
        {"id": 1, "type": "service", "action": "pin_message", "text": ""},
        sent(2, "Ben", ["See ", link, {"type": "bold", "text": "!"}]),
        sent(3, "Ben", "The view", photo="photos/1.jpg", date_unixtime=None),
        sent(4, "Ben", "", file="stickers/a.webp", media_type="sticker"),
        sent(5, "Ben", "", file="files/lease.pdf"),
        sent(6, "Ben", "", poll={"question": "Where?", "answers": [{"text": "A"}, {"text": "B"}]}),
        sent(7, "Ben", "", location_information=point, place_name="Majestic"),
    )
    found = items(chat, "result.json", zone=ZoneInfo("Europe/Rome"))
    assert fields(found, "text") == [
        *("See this (https://example.org)!", "The view", "[Attached: lease.pdf]"),
        *("[Poll: Where? A / B]", "[Location: Majestic]"),
    ]
    assert [at.hour for at in fields(found, "at")[:2]] == [14, 22]
    assert fields(found, "lat", "lon")[-1] == (41.14, -8.61)
    assert len(reports(found, Skipped)) == 2


def test_telegram_tells_the_user_from_others():
    said = (
        sent(1, "Ana", "Hi"),
        sent(2, "Ben", "I am vegan"),
        sent(3, "Ana", "I am a pilot", forwarded_from="Eva"),
    )
    wanted = [("Ana", "user"), ("Ben", "participant"), ("Eva", "participant")]
    account = {"personal_information": {"user_id": 1}, "left_chats": {"list": [telegram(*said)]}}
    for export, me in [
        (telegram(*said), "Ana"),
        (telegram(*said, kind="personal_chat"), None),
        (telegram(*said, kind="saved_messages", id=1), None),
        (account, "Ben"),
    ]:
        assert fields(items(export, "result.json", me=me), "speaker", "role") == wanted
    for export in (telegram(*said), telegram(*said, kind="personal_chat", id=99)):
        assert set(fields(items(export, "result.json"), "role")) == {"participant"}


def test_telegram_ids_are_per_chat_and_keep_repeats():
    twice = [sent(None, "Ben", "ok")] * 2
    first, longer, other = (
        fields(items(chat, "result.json"), "id")
        for chat in (
            telegram(*twice),
            telegram(*twice, sent(3, "Ana", "a")),
            telegram(*twice, id=5),
        )
    )
    assert longer[:2] == first
    assert len({*longer, *other}) == 5


def test_claude_reports_a_sender_that_it_does_not_know():
    found = read({"uuid": "c", "chat_messages": [turn("a", "Human", "Hi"), turn("b", "bot", "Ho")]})
    assert fields(found, "role") == ["user"]
    assert reports(found, Problem)[0].startswith("b: Its sender 'bot'")
