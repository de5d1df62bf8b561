"""What `remember` takes for a resend, and what for a person saying something again."""

from datetime import timedelta

import pytest

from memorist.domain import times
from memorist.domain.inputs import messages
from tests.support.erasing import ANA, said
from tests.support.reading import assistant, user

pytestmark = pytest.mark.slow

HOME, OFFICE, ALLERGY = "Deliver to my home.", "Deliver to my office.", "I am allergic to peanuts."


def turns(*numbers):
    return [m for n in numbers for m in (user(f"Question {n}."), assistant(f"Reply {n}."))]


@pytest.fixture
def days_later(monkeypatch):
    def move(days):
        monkeypatch.setattr(messages, "now", lambda: times.now() + timedelta(days=days))

    return move


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("texts", [[HOME, OFFICE, HOME], [HOME, OFFICE, HOME, OFFICE, HOME]])
def test_an_exchange_that_is_said_again_is_kept(memory, texts, dated):
    for month, text in enumerate(texts, 1):
        at = f"2025-0{month}-01" if dated else None
        memory.remember([user(text), assistant("Done.")], **ANA, session_id="s", at=at)
    assert said(memory)[::2] == texts


def test_the_same_exchange_a_month_later_is_kept(memory):
    for at in ("2025-01-01", "2025-01-01", "2025-02-01"):
        memory.remember([user(HOME), assistant("Done.")], **ANA, session_id="s", at=at)
    assert said(memory) == [HOME, "Done."] * 2


SHAPES = {
    "a rolling summary": [
        [*[assistant(f"Summary {n}.")] * (n > 3), *turns(*range(n))[-6:]] for n in range(1, 9)
    ],
    "a summary in the user's role": [
        [*[user(f"Summary {n}.")] * (n > 3), *turns(*range(n))[-6:]] for n in range(1, 9)
    ],
    "an early edit": [turns(0, 1, 2, 3), [*turns(0), user("New."), *turns(1, 2, 3)[1:]]],
    "an early edit, and on": [
        turns(0, 1, 2),
        [*turns(0), user("New."), *turns(1, 2)[1:]],
        [*turns(0), user("New."), *turns(1, 2, 3)[1:]],
    ],
    "a regenerated first reply": [[user("Hello there."), assistant(f"Hi {n}.")] for n in range(3)],
    "trimmed replies": [
        [*turns(*range(n))[:-1], assistant(f"Reply {n - 1}.\n")] for n in range(1, 9)
    ],
    "a greeting": [[assistant("Welcome.")], [assistant("Welcome."), *turns(0)]],
    "back to an old branch": [turns(0, 1, 2), turns(0, 7, 8), turns(0, 1, 2, 3), turns(0, 7, 8, 9)],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_message_is_stored_once(memory, shape):
    for sent in SHAPES[shape]:
        memory.remember(sent, **ANA, session_id="s")
    expected = {message["content"].strip() for sent in SHAPES[shape] for message in sent}
    assert sorted(text.strip() for text in said(memory)) == sorted(expected)


@pytest.fixture
def forgotten(memory):
    memory.remember([user(ALLERGY, id="old", at="2023-01-01")], **ANA, session_id="old")
    memory.forget(before="2024-01-01", **ANA)
    return memory


@pytest.mark.parametrize(
    ("message", "session_id"),
    [
        (user(" i am allergic  to\npeanuts "), "old"),
        (user(ALLERGY, name="Ana"), "old"),
        (assistant(ALLERGY), "old"),
        (user(ALLERGY, id="new"), "old"),
        (user(ALLERGY, id="old"), "new"),
        (user(ALLERGY), "new"),
        (user(ALLERGY, id="new", at="2023-01-01"), "new"),
    ],
)
def test_forgotten_text_stays_out_under_a_small_change(forgotten, message, session_id):
    receipt = forgotten.remember([message], **ANA, session_id=session_id)
    assert said(forgotten) == [] and "forgotten" in receipt.skipped[0].reason


@pytest.mark.parametrize(
    ("message", "session_id"),
    [(user(ALLERGY, at="2023-01-02"), "old"), (user(ALLERGY, id="new"), "new")],
)
def test_a_later_time_or_a_new_id_in_a_new_session_is_heard(forgotten, message, session_id):
    for _ in range(2):
        forgotten.remember([message], **ANA, session_id=session_id)
    assert said(forgotten) == [ALLERGY]


def test_a_stated_fact_and_a_correction_are_heard(forgotten):
    forgotten.add_facts(["I eat anything.", ALLERGY], **ANA)
    wrong, right = forgotten.notes(**ANA)
    forgotten.forget([right.id], **ANA)
    assert forgotten.correct(wrong.id, ALLERGY, **ANA).text == ALLERGY


def test_what_may_be_a_resend_is_barred_for_three_days(forgotten, days_later):
    assert "3 days" in forgotten.remember(ALLERGY, **ANA).skipped[0].reason
    days_later(4)
    assert forgotten.remember(ALLERGY, **ANA).stored


@pytest.mark.parametrize("session_id", ["s", "copy"])
def test_a_resent_history_never_brings_it_back(memory, days_later, session_id):
    chat = [user(ALLERGY), assistant("I see."), *turns(1)]
    memory.forget([memory.remember(chat, **ANA, session_id="s").stored[0].id], **ANA)
    days_later(400)
    memory.remember([*chat, *turns(2)], **ANA, session_id=session_id)
    assert ALLERGY not in said(memory)


def test_every_wording_of_a_forgotten_message_stays_out(memory):
    wordings = ["My rent is 9500 euros.", "My rent is 950 euros.", "My rent is 960 euros."]
    for text in wordings:
        memory.remember([user(text, id="rent")], **ANA, session_id="s")
    memory.forget(["rent"], **ANA)
    for text in wordings:
        memory.remember([user(text, id="rent")], **ANA, session_id="s")
        memory.remember(text, **ANA, session_id="s")
    assert said(memory) == []


@pytest.mark.parametrize("again", [{"me": "Ana"}, {"timezone": "America/Lima"}])
def test_a_chat_that_is_imported_again_keeps_it_out(memory, tmp_path, again):
    path = tmp_path / "WhatsApp Chat with Ben.txt"
    path.write_text(f"25/03/2024, 10:00 - Ben: Lunch?\n25/03/2024, 10:01 - Ana: {ALLERGY}\n")
    memory.forget([memory.import_files(path, **ANA).stored[1].id], **ANA)
    memory.import_files(path, **ANA, **again)
    assert said(memory) == ["Lunch?"]
