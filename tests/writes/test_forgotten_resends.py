"""Resent history is recognised around whatever was forgotten or cut."""

import pytest

from tests.support.erasing import ANA, SECRET, note_with, said
from tests.support.reading import user
from tests.support.scripted import fact, facts

pytestmark = pytest.mark.slow

CHAT = ["Good morning to you.", "yes", "I keep bees on the roof.", "They make honey.", "Thanks."]


def send(memory, lines):
    return memory.remember([user(line) for line in lines], **ANA, session_id="s")


@pytest.mark.parametrize("gone", [[0], [1], [2], [3], [4], [1, 3], [3, 4], [0, 1, 2, 3, 4]])
def test_any_stretch_of_history_is_stored_once(memory, gone):
    stored = send(memory, CHAT).stored
    memory.forget(ids=[stored[index].id for index in gone], **ANA)
    left = [line for index, line in enumerate(CHAT) if index not in gone]
    for start in range(len(CHAT) - 1):
        for end in range(start + 2, len(CHAT) + 1):
            assert send(memory, CHAT[start:end]).stored == [], (start, end)
    send(memory, [*CHAT[-2:], "One more."])
    send(memory, [*CHAT, "One more.", "The last."])
    assert said(memory) == [*left, "One more.", "The last."]


def test_a_forgotten_message_said_again_after_its_old_place_is_heard(memory):
    memory.forget(ids=[send(memory, CHAT).stored[1].id], **ANA)
    chat = list(CHAT)
    for line in ["yes", "One more.", "The last."]:
        chat.append(line)
        send(memory, chat)
    assert said(memory) == [chat[0], *chat[2:]]
    assert memory.remember("yes", **ANA, session_id="another").stored


@pytest.mark.parametrize("with_ids", [False, True])
def test_history_around_a_cut_message(modelled, server, with_ids):
    lines = ["Good morning.", f"{SECRET} I keep bees.", "They make honey."]
    chat = [user(line, id=f"m{n}" if with_ids else None) for n, line in enumerate(lines)]
    server.queue("extractor", facts(fact(SECRET, 2)))
    modelled.remember(chat, **ANA, session_id="s")
    modelled.forget(ids=[note_with(modelled, "parrot").id], **ANA)
    left = ["Good morning.", "I keep bees.", "They make honey."]
    for resent in (chat, chat[:2], chat[1:], chat[1:2], lines, lines[:2], lines[1:2], left):
        assert modelled.remember(resent, **ANA, session_id="s").stored == []
    send(modelled, [*lines[1:], "One more."])
    assert said(modelled) == [*left, "One more."]
