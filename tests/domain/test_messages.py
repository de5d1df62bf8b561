"""What chat apps send: every form of message, resent history and edits."""

import pytest
from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    messages_to_dict,
)

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.messages import without_thinking
from tests.support.reading import assistant, ids, texts, user
from tests.support.scripted import verbatim

CHAT = [
    user("I live in Porto."),
    assistant("Shall I note that?"),
    user("yes"),
    assistant("Done. Do you keep pets?"),
    user("I keep bees."),
    assistant("Shall I note that?"),
    user("yes"),
]
SAID = [message["content"] for message in CHAT]
LANGCHAIN = [SystemMessage("Be brief."), HumanMessage("Hi"), ToolMessage("42", tool_call_id="1")]
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


def send(memory, messages, session_id="s", **options):
    return memory.remember(messages, user_id="ana", session_id=session_id, **options)


def stored(memory, **filters):
    return texts(memory.sources(user_id="ana", **filters))


@pytest.mark.parametrize(
    "messages",
    [
        "Hi",
        ["Hi"],
        user("Hi"),
        ("user", "Hi"),
        [("system", "Be brief."), ("human", "Hi")],
        HumanMessage("Hi"),
        LANGCHAIN,
        messages_to_dict(LANGCHAIN),
        [message.model_dump() for message in LANGCHAIN],
        [user([IMAGE, {"type": "text", "text": "Hi"}])],
        [user([{"type": "input_text", "text": "Hi"}]), {"type": "function_call", "name": "f"}],
        [user("Hi"), {"role": "assistant", "tool_calls": [{"id": "1"}]}, assistant(None)],
        [user("Hi"), user([{"type": "tool_result", "content": "42"}]), user(" ")],
    ],
)
def test_every_form_of_message_gives_the_same_source(memory, messages):
    send(memory, messages)
    assert [(s.role, s.text) for s in memory.sources(user_id="ana")] == [("user", "Hi")]


def test_a_message_keeps_its_id_name_time_and_metadata(memory):
    first = user("Hi", id="m 1/é", name="Ana", at="2024-05-07T09:30+02:00", metadata={"n": [1]})
    send(memory, iter([first, AIMessageChunk("Hello", id="m2"), AIMessage("Bye", name="Bot")]))
    one, two, three = memory.sources(user_id="ana")
    assert (one.id, one.speaker, one.metadata) == ("m 1/é", "Ana", {"n": [1]})
    assert one.at.isoformat() == "2024-05-07T09:30:00+02:00"
    assert (two.id, two.role, three.speaker) == ("m2", "assistant", "Bot")


def test_text_is_kept_verbatim(memory):
    said = "  Zoë 🐕\r\n\tsaid \0 '; DROP TABLE sources; -- {x} %s \u202e "
    send(memory, [said, "half a pair \ud83d"])
    assert stored(memory) == [said, "half a pair \ufffd"]


def test_skipped_messages_are_listed_and_an_empty_call_is_harmless(memory):
    assert len(send(memory, LANGCHAIN).skipped) == 2
    assert send(memory, []).stored == []


@pytest.mark.slow
@pytest.mark.parametrize("session_id", ["s", None])
@pytest.mark.parametrize("kept", [3, 4, 99], ids=["last 3", "last 4", "whole"])
@pytest.mark.parametrize("step", [1, 2])
def test_resent_history_is_stored_once(memory, session_id, kept, step):
    for end in range(1, len(CHAT) + 1, step):
        send(memory, CHAT[:end][-kept:], session_id, at=f"2024-05-07T09:0{end}")
    assert stored(memory) == SAID


def test_the_same_call_twice_stores_nothing_and_asks_nothing(modelled, server):
    first = send(modelled, CHAT)
    asked = len(server.requests)
    again = send(modelled, CHAT)
    assert (again.stored, ids(again.skipped)) == ([], ids(first.stored))
    assert len(server.requests) == asked > 0


def test_a_lone_message_is_new_unless_its_time_or_id_is_known(memory):
    for message in (user("yes"), user("no", at="2024-05-07"), user("maybe", id="m")):
        send(memory, [message])
        send(memory, [message])
    assert sorted(stored(memory)) == ["maybe", "no", "yes", "yes"]


def test_a_new_exchange_that_opens_with_old_words_is_kept_whole(memory):
    send(memory, CHAT[:5])
    send(memory, [user("yes"), assistant("Noted.")])
    assert stored(memory) == [*SAID[:5], "yes", "Noted."]


def test_a_regenerated_reply_does_not_duplicate_the_history(memory):
    send(memory, CHAT[:4])
    branch = [*CHAT[:3], assistant("Noted.")]
    send(memory, branch)
    send(memory, [*branch, user("Thanks.")])
    assert stored(memory) == [*SAID[:4], "Noted.", "Thanks."]


def test_the_same_words_in_another_session_are_new(memory):
    send(memory, CHAT, "monday")
    send(memory, CHAT, "tuesday")
    assert stored(memory, session_id="monday") == stored(memory, session_id="tuesday") == SAID


def test_an_edit_changes_every_read_and_rebuilds_the_notes(modelled, server):
    server.always("extractor", verbatim)
    bees = user("I keep bees.", id="m2")
    send(modelled, [user("I live in Porto.", id="m1"), bees], at="2024-05-07")
    receipt = send(modelled, [user("I live in Braga.", id="m1"), bees])
    assert ids(receipt.stored) == ["m1"]
    assert stored(modelled) == ["I live in Braga.", "I keep bees."]
    assert sorted(texts(modelled.notes(user_id="ana"))) == ["I keep bees.", "I live in Braga."]
    for as_of in (None, "2024-05-08"):
        found = " ".join(texts(modelled.recall("Porto", user_id="ana", as_of=as_of)))
        assert "Porto" not in found and "Braga" in found


def test_an_id_from_another_session_refuses_the_whole_call(memory):
    send(memory, [user("Hi", id="m1")], "monday")
    with pytest.raises(InvalidInputError, match="monday"):
        send(memory, [user("New", id="m2"), user("Hi", id="m1")], "tuesday")
    assert stored(memory) == ["Hi"]


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("<think>Perhaps diabetic</think>\n\nDrink.", "Drink."),
        (" <THINKING>a</THINKING><think>b</think>Drink.", "Drink."),
        ("Perhaps diabetic.\n</think>\nDrink.", "Drink."),
        ("<think>Perhaps diabetic, and", ""),
        ("[THINK]Perhaps[/THINK]Drink.", "Drink."),
        ("Strip `<think>` and `</think>` tags.", "Strip `<think>` and `</think>` tags."),
    ],
)
def test_thinking_is_left_out_of_a_reply(reply, kept):
    assert without_thinking(reply) == kept
