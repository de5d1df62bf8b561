"""What the middleware and the proxy store of a turn, and what they show of its thread."""

from datetime import timedelta

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware

from memorist.domain import times
from memorist.domain.inputs import messages
from memorist.langchain import MemoryMiddleware
from tests.support.doors import Host, open_doors
from tests.support.hosts import texts
from tests.support.reading import assistant, user

pytestmark = pytest.mark.slow

HOME, OFFICE, PIN = "Deliver to my home.", "Deliver to my office.", "My PIN is 4821"
threads = pytest.mark.parametrize("thread", ["t", None])


@pytest.fixture
def opened(open_memory):
    with open_doors(open_memory) as both:
        yield both


@pytest.fixture
def memory(opened):
    return opened[0]


@pytest.fixture(params=["middleware", "proxy"])
def chat(request, opened):
    def send(messages, reply="Noted.", thread="t", **options):
        return opened[1][request.param]("ana", messages, thread, reply, **options)

    return send


def asked(memory):
    return [source.text for source in memory.sources(user_id="ana") if source.role == "user"]


@threads
@pytest.mark.parametrize("with_ids", [True, False])
def test_an_app_that_sends_no_history_can_change_back(memory, chat, thread, with_ids):
    for n, text in enumerate([HOME, OFFICE, HOME]):
        chat([user(text, id=f"m{n}" if with_ids else None)], "Done.", thread)
    assert asked(memory) == [HOME, OFFICE, HOME]


def test_the_same_turn_is_a_retry_for_an_hour(memory, chat, monkeypatch):
    for minutes in (0, 50, 24 * 60):
        monkeypatch.setattr(messages, "now", lambda m=minutes: times.now() + timedelta(minutes=m))
        chat([user("I ran today.")])
    assert asked(memory) == ["I ran today."] * 2


def test_the_callers_id_is_kept_and_may_be_used_in_another_thread(memory, chat):
    chat([user(HOME, id="h1")], thread="one")
    chat([user(OFFICE, id="h1")], thread="two")
    assert memory.forget(["h1"], user_id="ana").sources == ["h1"]
    assert asked(memory) == [OFFICE]


@threads
@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("trimmed", [0, 2])
def test_an_edit_or_fork_keeps_the_old_text_out_of_its_thread(chat, thread, with_ids, trimmed):
    def said(text, id):
        return user(text, id=id if with_ids else None)

    history = []
    for n, text in enumerate(["The landlord is called Okoro.", "I need to pay my rent today."]):
        chat([*history, said(text, f"m{n}")], thread=thread)
        history += [said(text, f"m{n}"), assistant("Noted.")]
    chat([*history, said("My rent is 9500 euros.", "rent")], thread=thread)
    edited = [*history[trimmed:], said("My rent is 950 euros.", "rent")]
    assert "9500" not in chat(edited, thread=thread)
    question = said("How much is my rent, and who is the landlord?", "last")
    shown = chat([*edited, assistant("Noted."), question], thread=thread)
    assert "9500" not in shown and shown.count("Okoro") == 1


@pytest.mark.parametrize("mode", ["off", "read-only"])
def test_a_failed_turn_with_memory_off_is_not_stored_with_the_next(memory, chat, mode):
    private = user("Off the record: I am leaving my job.")
    chat([private], None, mode=mode)
    chat([private, user("Hello?"), user("Are you there?")])
    assert asked(memory) == ["Hello?", "Are you there?"]


@threads
@pytest.mark.parametrize("text", [PIN, "Diabetes"])
def test_a_regenerated_reply_brings_nothing_forgotten_back(memory, chat, thread, text):
    chat([user(text)], "Got it.", thread)
    memory.forget([memory.sources(user_id="ana")[0].id], user_id="ana")
    chat([user(text)], f"Understood. {text}, then.", thread)
    assert texts(memory, "ana") == ["Got it.", "Understood."]


def test_a_new_thread_is_heard_after_a_forget(memory, opened):
    opened[1]["middleware"]("ana", [user(PIN)], "one", "Noted.")
    memory.forget(session_id="one", user_id="ana")
    opened[1]["middleware"]("ana", [user(PIN)], "two", "Noted.")
    assert asked(memory) == [PIN]


def test_an_echo_does_not_carry_a_forgotten_thread_on(memory, chat):
    chat([user("My diagnosis is type 1 diabetes.")], thread="one")
    chat([user("What is my diagnosis?")], "Your diagnosis is type 1 diabetes.", "two")
    memory.forget(session_id="one", user_id="ana")
    assert "diabetes" not in chat([user("What is my diagnosis, again?")], thread="three")


def test_no_id_confirms_a_guess_of_the_text(memory, chat):
    for _ in range(2):
        chat([user(PIN)], thread=None)
        first = memory.sources(user_id="ana")
        memory.forget_user("ana")
    chat([user(PIN)], thread=None)
    again = memory.sources(user_id="ana")
    assert {s.id for s in first}.isdisjoint(s.id for s in again)
    assert first[0].session_id != again[0].session_id


def test_thinking_is_not_stored(memory, chat):
    chat([user("I am thirsty.")], "<think>Perhaps the user is diabetic</think>\nHave some water.")
    assert texts(memory, "ana") == ["I am thirsty.", "Have some water."]


def test_a_secret_is_not_stored(memory, chat):
    said = [user("My card is 4111 1111 1111 1111.")]
    chat(said)
    chat([*said, assistant("Noted."), user("Thanks.")], thread="t")
    assert asked(memory) == ["My card is [card number masked].", "Thanks."]


@pytest.mark.parametrize("on_failure", ["continue", lambda error: "Sorry, try again."])
def test_the_error_text_of_other_middleware_is_not_stored(memory, on_failure):
    retry = ModelRetryMiddleware(max_retries=0, on_failure=on_failure)
    agent = create_agent(Host(), middleware=[MemoryMiddleware(memory), retry])
    assert agent.invoke({"messages": [HOME]}, context={"user_id": "ana"})["messages"][1].text
    assert texts(memory, "ana") == [HOME]


def test_a_stream_that_is_closed_early_keeps_the_users_message(memory):
    agent = create_agent(Host(reply="Noted."), middleware=[MemoryMiddleware(memory)])
    pieces = agent.stream({"messages": [HOME]}, context={"user_id": "ana"}, stream_mode="messages")
    next(pieces)
    pieces.close()
    assert asked(memory) == [HOME]
