"""Turns of a chat whose app resends the history."""

import pytest

from memorist import InvalidInputError
from memorist.interfaces.turns import read_mode, recall_for_turn, remember_turn
from tests.support.data.profiles import ALLERGY
from tests.support.hosts import FACT, QUESTION, texts


def chat(*said):
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(said)]


def play(memory, messages, keep=None, **where):
    for end in range(2, len(messages) + 1, 2):
        remember_turn(memory, messages[:end][-(keep or end) :], user_id="ana", **where)


def test_threads_with_one_greeting_and_no_id_stay_apart(memory):
    threads = [("Hi", "Hello!", FACT, "Nice."), ("Hi", "Hi there.", "I keep bees.", "Good.")]
    for said in threads:
        play(memory, chat(*said))
    sessions = {}
    for source in memory.sources(user_id="ana"):
        sessions.setdefault(source.session_id, []).append(source.text)
    assert sorted(sessions.values()) == sorted(map(list, threads))


def test_threads_that_open_alike_still_recall_each_other(memory):
    play(memory, chat("Hi", "Hello!", FACT, "Nice."))
    assert "Porto" in recall_for_turn(memory, chat("Hi", "Hello!", QUESTION), user_id="ana").text


@pytest.mark.parametrize("session_id", ["t", None])
def test_a_sliding_window_stores_each_message_once(memory, session_id):
    said = [FACT, "Nice.", "yes", "OK.", "yes", "OK.", "I keep bees.", "Good."]
    play(memory, chat(*said), keep=4, session_id=session_id)
    assert sorted(texts(memory, "ana")) == sorted(said)


def test_a_regenerated_reply_does_not_repeat_the_question(memory):
    for reply in ("Nice.", "Lovely."):
        remember_turn(memory, chat(FACT, reply), user_id="ana", session_id="t")
    assert texts(memory, "ana") == [FACT, "Nice.", "Lovely."]


def test_each_tool_round_may_be_remembered(memory):
    messages = [*chat(FACT), {"role": "assistant", "content": None, "tool_calls": [{"id": "a"}]}]
    remember_turn(memory, messages, user_id="ana")
    messages += [{"role": "tool", "content": "Sunny"}, {"role": "assistant", "content": "Enjoy."}]
    remember_turn(memory, messages, user_id="ana")
    assert texts(memory, "ana") == [FACT, "Enjoy."]


def test_a_thread_is_recalled_only_once_it_is_out_of_view(memory):
    where = {"user_id": "ana", "session_id": "t"}
    remember_turn(memory, chat(FACT, "Nice."), **where)
    assert recall_for_turn(memory, chat(FACT, "Nice.", QUESTION), **where).text == ""
    assert "Porto" in recall_for_turn(memory, chat(QUESTION), **where).text


def test_a_paste_past_the_query_limit_still_gets_context(memory):
    memory.remember("I left the spare key under the flowerpot.", user_id="ana")
    log, question = "log line\n" * 10_000, "Where did I leave the spare key?"
    for pasted in (log + question, f"{question}\n{log}"):
        assert "flowerpot" in recall_for_turn(memory, chat(pasted), user_id="ana").evidence


def test_a_chat_with_no_words_of_the_users_gets_the_profile_and_stores_nothing(memory):
    memory.remember(ALLERGY, user_id="ana")
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
    for messages in ([], [("system", "Be brief."), ("assistant", "Hello!")], [picture]):
        found = recall_for_turn(memory, messages, user_id="ana")
        assert ALLERGY in found.profile and found.evidence == ""
        assert remember_turn(memory, messages, user_id="ana").stored == []


def test_modes():
    given = [None, True, False, " OFF", "read_only"]
    assert list(map(read_mode, given)) == ["on", "on", "off", "off", "read-only"]
    for unknown in ("", "none", 0, ["off"]):
        with pytest.raises(InvalidInputError, match="'on', 'read-only' or 'off'"):
            read_mode(unknown)
