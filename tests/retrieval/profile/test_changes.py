"""The profile over time: changes, withdrawals, the past, erasure, budgets and filters."""

import pytest

from memorist.text.split import estimate_tokens
from tests.support.chatting import ANA, Chat
from tests.support.reading import user

BRITISH, ALLERGY = "Always answer in British English.", "I'm allergic to peanuts."
ESSENTIALS = [ALLERGY, BRITISH, "My name is Ana."]
OPTIONAL = ["I'm a nurse.", "I have two kids.", "I'm writing a novel.", "I live in Porto."]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (BRITISH, "From now on, answer in American English."),
        ("Keep answers short.", "From now on give me long, detailed answers."),
        ("Always use Celsius.", "Always use Fahrenheit."),
        ("Always use emojis.", "Never use emojis."),
        ("Always write code in Python.", "Actually, always write code in Go."),
        ("Always indent with tabs.", "From now on indent with four spaces instead."),
        ("Call me Sam.", "Call me Samantha."),
        ("I live in Porto.", "I live in Oslo now."),
    ],
)
def test_a_change_replaces_the_old_line_and_no_other(chat, old, new):
    chat.say(old, "Always cite your sources.", new)
    assert new in chat.profile() and old not in chat.profile()
    assert "cite your sources" in chat.profile()
    assert old in chat.profile(as_of="2024-01-02") and new not in chat.profile(as_of="2024-01-02")


@pytest.mark.parametrize(
    ("rule", "withdrawal"),
    [
        (BRITISH, "Stop using British English."),
        (BRITISH, "You don't need to use British English any more."),
        ("Always answer in Spanish.", "Don't answer in Spanish anymore."),
        ("Never use emojis.", "You can use emojis again."),
        ("Keep answers short.", "No need to be brief anymore."),
        ("Always end with a joke.", "No more jokes."),
    ],
)
def test_a_withdrawal_leaves_neither_line(chat, rule, withdrawal):
    chat.say("Always cite your sources.")
    before = chat.profile()
    chat.say(rule)
    assert rule in chat.instructions()
    id = chat.say(withdrawal)
    assert chat.profile() == before
    chat.memory.forget(id, user_id=chat.user_id)
    assert rule in chat.instructions()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Always give weights in grams.", "Always give temperatures in Celsius."),
        ("Always use metric units.", "Stop using imperial units."),
        (BRITISH, "Stop using American English."),
        ("Always write code in Python.", "Always answer in French."),
        ("Always add type hints to Python code.", "Always add docstrings to Python code."),
        (ALLERGY, "I'm allergic to shellfish."),
    ],
)
def test_two_that_can_both_hold_both_stay(chat, first, second):
    chat.say(first, second)
    assert first in chat.profile() and second in chat.profile()


def test_a_reminder_of_a_ban_does_not_lift_it(chat):
    chat.say("Never use emojis.", "Stop using emojis.")
    assert "emojis" in chat.instructions()


def test_going_back_to_an_instruction_puts_it_last(chat):
    python, go = "Always write code in Python.", "Always write code in Go."
    chat.say(python, go, python)
    assert chat.instructions().rfind(python) > chat.instructions().rfind(go)


def test_withdrawing_all_instructions_leaves_the_facts(chat):
    chat.say(*ESSENTIALS, "Never use emojis.", "Forget all my instructions.")
    assert chat.instructions() == ""
    assert ALLERGY in chat.profile() and "Ana" in chat.profile()


def test_the_text_keeps_its_bytes_until_something_in_it_changes(open_memory):
    chat = Chat(open_memory())
    chat.say(*ESSENTIALS, *OPTIONAL)
    before = chat.profile()
    chat.say("What is the capital of Peru?", "Thanks!", *ESSENTIALS, "I love Thai food.")
    chat.memory.consolidate(**ANA)
    assert {chat.context(turn).profile for turn in ("hi", "Suggest a dinner.")} == {before}
    chat.memory.close()
    assert Chat(open_memory()).profile() == before


def test_forgetting_applies_at_once_and_at_any_time(chat):
    id = chat.say(ALLERGY)
    assert ALLERGY in chat.profile()
    chat.memory.forget(id, user_id=chat.user_id)
    assert chat.profile() == chat.profile(as_of="2024-01-01") == ""


def test_an_edit_applies_at_once(chat):
    for text in (ALLERGY, "I'm allergic to walnuts."):
        chat.memory.remember(user(text, id="m"), user_id=chat.user_id, session_id="s")
        assert text in chat.profile()
    assert "peanuts" not in chat.profile()


def test_a_correction_applies_at_once(chat):
    who = {"user_id": chat.user_id}
    chat.memory.add_facts(ALLERGY, at="2024-01-01", **who)
    [note] = chat.memory.notes(**who)
    chat.memory.correct(note.id, "I'm allergic to walnuts.", at="2024-02-01", **who)
    assert chat.profile().count("walnuts") == 1 and "peanuts" not in chat.profile()
    assert "peanuts" in chat.profile(as_of="2024-01-15")


def test_the_budget_cuts_only_who_they_are_and_what_they_do(open_memory):
    Chat(memory := open_memory()).say(*ESSENTIALS, *OPTIONAL)
    memory.close()
    shown = []
    for budget in (1, 115, 400):
        with open_memory(settings={"profile_tokens": budget}) as memory:
            text = memory.profile(**ANA).text
        assert all(line in text for line in ESSENTIALS)
        shown.append(sum(line in text for line in OPTIONAL))
        assert not shown[-1] or estimate_tokens(text) <= budget
    assert 0 == shown[0] < shown[1] < shown[2] == len(OPTIONAL)


def test_a_context_never_passes_max_tokens_and_gives_up_safety_last(chat):
    chat.say(*ESSENTIALS, *OPTIONAL, "I love Thai food.", "我喜欢吃辣的菜。")
    for room in range(1, 330, 7):
        context = chat.context("What food do I like?", max_tokens=room)
        assert estimate_tokens(context.text) <= room
        assert ALLERGY in context.profile or room < 45
        assert BRITISH in context.profile or room < 85


def test_filters_apply_to_both_parts(chat):
    chat.say(ALLERGY, "I love Thai food.", "I'm vegan.", "I love Greek food.")
    for filters, wanted in [
        ({"since": "2024-01-03"}, {"vegan", "Greek"}),
        ({"until": "2024-01-02"}, {"peanuts", "Thai"}),
        ({"as_of": "2024-01-02"}, {"peanuts", "Thai"}),
        ({"session_id": "s0"}, {"peanuts"}),
        ({"exclude_session": "s0"}, {"Thai", "vegan", "Greek"}),
        ({"kinds": ["email"]}, set()),
        ({"where": {"app": "other"}}, set()),
        ({"namespace": "work"}, set()),
    ]:
        text = chat.context("What food do I love?", **filters).text
        assert {word for word in ("peanuts", "Thai", "vegan", "Greek") if word in text} == wanted


def test_a_filter_that_hides_one_telling_shows_the_other(chat):
    chat.say(ALLERGY, ALLERGY)
    assert f'[2024-01-02] "{ALLERGY}"' in chat.context("hi", exclude_session="s0").profile


def test_a_withdrawal_counts_though_a_filter_hides_it(chat):
    chat.say(BRITISH, "Stop using British English.")
    assert chat.context("hi", exclude_session="s1").text == ""


def test_a_caller_cannot_change_the_next_result(chat):
    chat.say(ALLERGY)
    chat.memory.profile(user_id=chat.user_id).hits[0].text = "changed"
    assert chat.context("hi").hits[0].text == ALLERGY
