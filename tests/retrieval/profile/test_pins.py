"""`pin` and `unpin` overrule what the profile would choose."""

import json

import pytest

from memorist import NotFoundError
from tests.support.chatting import ANA, Chat
from tests.support.reading import stored_bytes, user

SKODA, ALLERGY = "I drive a blue Skoda.", "I'm allergic to peanuts."


def test_the_last_call_decides(chat):
    who, id = {"user_id": chat.user_id}, chat.say(SKODA)
    assert chat.profile() == ""
    chat.memory.pin(id, **who)
    assert SKODA in chat.context("hi").profile
    assert chat.profile(as_of="2023-12-31") == ""
    chat.memory.unpin(id, **who)
    assert chat.profile() == ""


def test_what_is_unpinned_stays_searchable_and_can_be_pinned_again(chat):
    who, id = {"user_id": chat.user_id}, chat.say(ALLERGY)
    chat.memory.unpin(id, **who)
    context = chat.context("What am I allergic to?")
    assert context.profile == "" and ALLERGY in context.evidence
    chat.memory.pin(id, **who)
    assert chat.profile().count(ALLERGY) == 1


def test_a_pinned_instruction_outlasts_a_withdrawal(chat):
    chat.memory.pin(chat.say("Never use emojis."), user_id=chat.user_id)
    chat.say("You can use emojis again.")
    assert "Never use emojis." in chat.instructions()


@pytest.mark.parametrize("sent", ["2023-01-01", "2025-01-01"])
def test_a_pinned_mail_with_the_same_words_leaves_an_instruction_standing(chat, sent):
    rule = "Always answer in French."
    chat.say(rule)
    mail = {"id": "mail", "kind": "email", "text": rule, "at": sent}
    chat.memory.add_records([mail], user_id=chat.user_id)
    chat.memory.pin("mail", user_id=chat.user_id)
    assert rule in chat.instructions() and chat.profile().count(rule) == 2


def test_pins_do_not_cross_users_or_namespaces(memory):
    for name in ("ana", "ben"):
        memory.remember(user(SKODA, id="same"), user_id=name)
    memory.pin("same", **ANA)
    assert memory.profile(user_id="ben").text == ""
    for other in ({"user_id": "cy"}, {"user_id": "ana", "namespace": "work"}):
        for call in (memory.pin, memory.unpin):
            with pytest.raises(NotFoundError):
                call("same", **other)
    assert memory.users() == ["ana", "ben"]


def test_pins_are_exported_and_restored(open_memory, tmp_path):
    chat, file = Chat(open_memory()), tmp_path / "all.jsonl"
    chat.memory.pin(pinned := chat.say(SKODA), **ANA)
    chat.memory.unpin(kept_out := chat.say(ALLERGY), **ANA)
    chat.memory.export(file)
    rows = map(json.loads, file.read_text().splitlines())
    assert [row["data"] for row in rows if row["type"] == "pin"] == [
        {"id": pinned, "pinned": True},
        {"id": kept_out, "pinned": False},
    ]
    other = open_memory(tmp_path / "other")
    other.restore(file)
    assert other.profile(**ANA) == chat.memory.profile(**ANA)
    other.unpin(pinned, **ANA)
    other.restore(file)
    assert other.profile(**ANA).text == ""


@pytest.mark.parametrize("whole_user", [False, True])
def test_forgetting_takes_the_pin(memory, folder, whole_user):
    memory.remember(user(SKODA, id="quince-id"), **ANA)
    memory.pin("quince-id", **ANA)
    assert memory.forget_user("ana") if whole_user else memory.forget("quince-id", **ANA)
    assert memory.profile(**ANA).text == ""
    memory.close()
    assert b"quince-id" not in stored_bytes(folder)
