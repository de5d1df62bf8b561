"""Retry once, then keep state."""

import json

import pytest

from tests.support.reading import ids, texts
from tests.support.scripted import Reply, fact, facts

SAID, NOTED = "I live in Porto.", "The user lives in Porto."
FOUND = fact(NOTED, quotes=[SAID])
GOOD = json.dumps(facts(FOUND))

READABLE = {
    "fenced": f"```json\n{GOOD}\n```",
    "in prose": f"Here is what I found in message [1]: {GOOD} Hope that {{helps}}!",
    "after thinking": f'<think>Perhaps {{"facts": []}}? No.</think>\n{GOOD}',
    "after thinking with no opening tag": f'Perhaps {{"facts": []}}?</think>{GOOD}',
    "a bare list": json.dumps([FOUND]),
    "padded": f"\ufeff\n {GOOD}" + " \n" * 500,
    "with other fields": json.dumps({"facts": [FOUND | {"mood": "calm"}], "remark": "none"}),
    "numbers as text": json.dumps(facts(fact(NOTED, "1", quotes=[SAID]))),
}
UNREADABLE = {
    "cut off": Reply(GOOD[:-12], "length"),
    "cut off and said to be whole": GOOD[: GOOD.index("}") + 1],
    "empty": "",
    "null content": Reply(None),
    "prose alone": "The user lives in Porto.",
    "two objects": f'{GOOD}\nOr perhaps: {{"facts": []}}',
    "thinking that never ends": f"<think>I might reply {GOOD}, but",
    "another schema": {"memories": [NOTED]},
    "a wrong type": {"facts": NOTED},
    "a message that was not shown": facts(fact(NOTED, 2)),
    "message minus one": facts(fact(NOTED, -1)),
    "endless nesting": "[" * 5_000,
    "refused": Reply(None, refusal="I cannot help with that."),
    "filtered": Reply(GOOD, "content_filter"),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", READABLE)
def test_an_unambiguous_wrapper_is_read(modelled, server, form):
    server.queue("extractor", READABLE[form])
    modelled.remember(SAID, user_id="ana")
    assert texts(modelled.notes(user_id="ana")) == [NOTED]
    assert server.calls("extractor") == 1


@pytest.mark.slow
@pytest.mark.parametrize("form", UNREADABLE)
def test_any_other_reply_is_retried_once_then_left_pending(modelled, server, form):
    modelled.add_facts(["The user keeps bees."], user_id="ana")
    before = modelled.notes(user_id="ana")
    server.always("extractor", UNREADABLE[form])
    receipt = modelled.remember(SAID, user_id="ana")
    assert server.calls("extractor") == 2
    assert modelled.notes(user_id="ana") == before
    assert ids(receipt.failed) == ids(receipt.pending) == ids(receipt.stored)
    assert ids(modelled.pending(user_id="ana")) == ids(receipt.stored)
    assert modelled.recall("Porto", user_id="ana")[0].text == SAID
    used = receipt.usage.by_agent["extractor"]
    assert (used.calls, used.bad_replies, used.failures) == (2, 2, 1)


def test_the_retry_shows_the_model_its_error(modelled, server):
    server.queue("extractor", facts(fact(NOTED, 7)), GOOD)
    receipt = modelled.remember(SAID, user_id="ana")
    first, second = server.requests_of("extractor")
    *repeated, echo, complaint = second.messages
    assert repeated == first.messages
    assert "[7]" in echo["content"] and "1 to 1" in complaint["content"]
    assert texts(modelled.notes(user_id="ana")) == [NOTED]
    assert receipt.failed == receipt.pending == []


def test_pending_work_is_finished_after_a_restart(open_modelled, server):
    server.queue("extractor", "", "", GOOD)
    with open_modelled() as memory:
        memory.remember(SAID, user_id="ana")
    reopened = open_modelled()
    reopened.flush()
    assert texts(reopened.notes(user_id="ana")) == [NOTED]
    assert reopened.pending(user_id="ana") == []


def test_one_bad_window_does_not_hold_up_the_next(open_modelled, server):
    memory = open_modelled(settings={"window_size": 1, "window_overlap": 0})
    server.queue("extractor", "", "", GOOD)
    receipt = memory.remember(["I keep bees.", SAID], user_id="ana")
    assert texts(memory.notes(user_id="ana")) == [NOTED]
    assert ids(receipt.pending) == ids(receipt.stored)[:1]


def test_work_that_keeps_failing_is_parked_and_still_searchable(open_modelled, server):
    memory = open_modelled(settings={"max_attempts": 2})
    server.always("extractor", "")
    memory.remember(SAID, user_id="ana")
    memory.flush()
    [item] = memory.pending(user_id="ana")
    assert (item.state, item.attempts) == ("parked", 2)
    assert texts(memory.recall("Porto", user_id="ana")) == [SAID]


def test_half_a_surrogate_pair_in_a_reply_does_not_break_the_write(modelled, server):
    server.queue("extractor", GOOD.replace(NOTED, f"{NOTED} \\ud83d"))
    modelled.remember(SAID, user_id="ana")
    [note] = modelled.notes(user_id="ana")
    assert note.text.startswith(NOTED)
