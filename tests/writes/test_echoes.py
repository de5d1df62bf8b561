"""Forgetting cuts the sentences in which the assistant repeats it, and no others."""

import pytest

from tests.support.erasing import ANA, said
from tests.support.reading import assistant, user

pytestmark = pytest.mark.slow

DIAGNOSIS = "My diagnosis is type 1 diabetes."


@pytest.mark.parametrize(
    ("reply", "left"),
    [
        ("Your diagnosis is type 1 diabetes. Shall I go on?", "Shall I go on?"),
        ("Try the soup. With your diabetes, skip the cake.", "Try the soup."),
        ("You told me about type 1 diabetes.", None),
        ("What type of cake do you like?", "What type of cake do you like?"),
        (
            "Insulin was first used for diabetes in 1922.",
            "Insulin was first used for diabetes in 1922.",
        ),
    ],
)
def test_a_later_reply_loses_what_repeats_it(memory, reply, left):
    memory.remember([user(DIAGNOSIS, id="it")], **ANA, session_id="one")
    later = [user("Help me, please."), assistant(reply, id="reply")]
    memory.remember(later, **ANA, session_id="two")
    preview = memory.forget(["it"], **ANA, dry_run=True)
    assert memory.forget(["it"], **ANA) == preview
    assert preview.echoes == ["reply"] * (left != reply)
    memory.remember(later, **ANA, session_id="two")
    assert said(memory) == ["Help me, please.", *filter(None, [left])]


def test_the_reply_to_it_loses_any_sentence_with_its_words(memory):
    chat = [user("I moved to Porto.", id="it"), assistant("Porto is lovely! Need any help?")]
    memory.remember(chat, **ANA, session_id="s")
    assert memory.forget(["it"], **ANA).cut_sources
    assert said(memory) == ["Need any help?"]


def test_what_the_user_also_said_elsewhere_is_no_echo(memory):
    memory.remember([user(DIAGNOSIS, id="it")], **ANA, session_id="one")
    chat = [user(f"As I said: {DIAGNOSIS}"), assistant("Your diagnosis is type 1 diabetes.")]
    memory.remember(chat, **ANA, session_id="two")
    assert memory.forget(["it"], **ANA).echoes == []


def test_forgetting_a_note_cuts_the_echo_of_its_quote(memory):
    memory.add_facts(DIAGNOSIS, **ANA)
    memory.remember([assistant("Hello. Your diagnosis is type 1 diabetes.")], **ANA)
    memory.forget([memory.notes(**ANA)[0].id], **ANA)
    assert said(memory) == ["Hello."]
