"""The middleware in a real `create_agent`, and the nodes in a hand-built graph."""

import asyncio
from dataclasses import dataclass
from uuid import uuid4

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware
from langchain_core.language_models import FakeListChatModel
from langgraph.types import Command
from pydantic import BaseModel

from memorist import InvalidInputError, StoreError
from memorist.langchain import MemoryMiddleware
from tests.support.data.profiles import EVIDENCE
from tests.support.hosts import (
    FACT,
    HOST,
    QUESTION,
    Watched,
    agent,
    calling,
    graph,
    shown,
    texts,
    thread,
)
from tests.support.scripted import Fault, fact, facts

pytestmark = pytest.mark.slow


# Unlike FACT, it is evidence and no part of the profile.
EVENT = "Yesterday a parcel came to where I live, in Porto."

hosts = pytest.mark.parametrize("host", [agent, graph])


def say(app, text, name="t", **context):
    return app.invoke({"messages": [("user", text)]}, thread(name), context=context)["messages"]


def asay(app, text, name="t", **context):
    run = app.ainvoke({"messages": [("user", text)]}, thread(name), context=context)
    return asyncio.run(run)["messages"]


@hosts
@pytest.mark.parametrize("say", [say, asay])
def test_a_fact_crosses_threads_and_not_users(server, memory, host, say):
    app = host(server, memory)
    say(app, FACT, "one", user_id="ana")
    say(app, QUESTION, "two", user_id="ana")
    assert "Porto" in shown(server)
    assert server.requests[-1].messages[0]["content"].startswith("Be brief.")
    say(app, QUESTION, "three", user_id="ben")
    assert "Porto" not in shown(server)
    say(app, QUESTION, "four", user_id="ana", namespace="work")
    assert "Porto" not in shown(server)
    assert texts(memory, "ana", session_id="two") == [QUESTION, "Noted."]


@dataclass
class PlainContext:
    user_id: object


class ModelContext(BaseModel):
    user_id: int


def test_the_user_comes_from_any_context_or_the_config(server, memory):
    key, said = uuid4(), {"messages": [FACT]}
    agent(server, memory, schema=PlainContext).invoke(said, thread(key), context=PlainContext(key))
    agent(server, memory, schema=ModelContext).invoke(said, thread(1), context={"user_id": 7})
    agent(server, memory).invoke(said, thread("t", user_id="ana"))
    agent(server, memory).invoke(said, thread("t", user_id="loses"), context={"user_id": "ben"})
    agent(server, memory, user_id="cy").invoke(said, thread("t"))
    assert set(memory.users()) == {str(key), "7", "ana", "ben", "cy"}


@hosts
def test_a_run_that_is_set_up_wrongly_stops_before_the_model(server, memory, host):
    app = host(server, memory, on_error=lambda error: None)
    for context, cause in [
        ({}, "no user_id"),
        ({"user_id": " "}, "user_id is empty"),
        ({"user_id": True}, "must be a string"),
        ({"user_id": "ana", "memory_mode": "of"}, "memory mode"),
    ]:
        with pytest.raises(InvalidInputError, match=cause):
            say(app, FACT, **context)
    with pytest.raises(InvalidInputError, match="tied to 'ana'"):
        say(host(server, memory, user_id="ana"), FACT, user_id="ben")
    assert (server.requests, memory.users()) == ([], [])


def test_bad_options_are_refused_at_once(memory):
    for options in ({"mode": "no"}, {"user": "ana"}, {"on_error": "raise"}, {"max_tokens": 0}):
        with pytest.raises(InvalidInputError):
            MemoryMiddleware(memory, **options)
    with pytest.raises(InvalidInputError, match="Give a Memory"):
        MemoryMiddleware("./memory")


def test_what_is_said_with_memory_off_or_read_only_is_never_stored(server, memory):
    memory.remember(FACT, user_id="ana")
    app = agent(server, memory)
    say(app, QUESTION, memory_mode="off")
    assert "Porto" not in shown(server)
    say(app, QUESTION, user_id="ana", memory_mode="read-only")
    assert "Porto" in shown(server)
    strict = thread("t", memory_mode="off")
    app.invoke({"messages": ["A secret."]}, strict, context={"user_id": "ana", "memory_mode": "on"})
    say(app, "I keep bees.", user_id="ana")
    assert texts(memory, "ana", session_id="t") == ["I keep bees.", "Noted."]


@hosts
def test_a_turn_searches_once_and_stores_only_itself(server, memory, host):
    memory.remember(EVENT, user_id="ana")
    app = host(server, watched := Watched(memory))
    say(app, "Hello.", user_id="ana")
    server.queue(HOST, calling("weather"), calling("weather"))
    say(app, QUESTION, user_id="ana")
    assert watched.given("context") == ["Hello.", QUESTION]
    assert [request.text.count(EVIDENCE) for request in server.requests[1:]] == [1, 1, 1]
    assert texts(memory, "ana", session_id="t") == ["Hello.", "Noted.", QUESTION, "Noted."]


@hosts
def test_nothing_of_ours_is_in_checkpoints_or_streams(server, modelled, host):
    modelled.remember(FACT, user_id="ana")
    server.queue("extractor", facts(fact("The user keeps bees.")))
    app = host(server, modelled, wait=True)
    modes = ["values", "updates", "messages", "custom", "debug"]
    said = {"messages": [f"I keep bees. {QUESTION}"]}
    events = list(app.stream(said, thread("t", user_id="ana"), stream_mode=modes, subgraphs=True))
    saved = list(app.checkpointer.list(None))
    assert "Porto" in shown(server)
    assert "The user keeps bees." in [note.text for note in modelled.notes(user_id="ana")]
    for seen in (repr(events), repr(saved)):
        assert "Noted." in seen
        assert [word for word in ("Porto", EVIDENCE, "keeps", "receipt") if word in seen] == []
    assert {point.config["configurable"]["checkpoint_ns"] for point in saved} == {""}


def test_history_resent_under_fresh_ids_is_stored_once(server, memory):
    app, history = agent(server, memory, saved=False), []
    for text in (FACT, "yes", "yes"):
        history.append(("user", text))
        for _retry in range(2):
            app.invoke({"messages": history}, context={"user_id": "ana"})
        history.append(("assistant", "Noted."))
    assert texts(memory, "ana") == [FACT, "Noted.", "yes", "Noted.", "yes", "Noted."]
    assert len({source.session_id for source in memory.sources(user_id="ana")}) == 1


def test_a_summary_is_not_the_users_and_loses_nothing(server, memory):
    writer = FakeListChatModel(responses=["They chatted."])
    summaries = SummarizationMiddleware(writer, trigger=("messages", 4), keep=("messages", 2))
    app = agent(server, memory, summaries)
    for text in (FACT, "I keep bees.", "I like tea."):
        say(app, text, user_id="ana")
    server.queue(HOST, calling("weather"), calling("weather"))
    left = say(app, QUESTION, user_id="ana")
    assert QUESTION not in [message.content for message in left]
    assert "Porto" in shown(server)
    assert texts(memory, "ana")[::2] == [FACT, "I keep bees.", "I like tea.", QUESTION]
    assert texts(memory, "ana")[1::2] == ["Noted."] * 4


def test_an_interrupted_turn_gets_its_reply_when_it_ends(server, memory):
    app = agent(server, memory, HumanInTheLoopMiddleware({"weather": True}))
    server.queue(HOST, calling("weather"))
    say(app, FACT, user_id="ana")
    assert texts(memory, "ana") == [FACT]
    app.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread("t", user_id="ana"))
    assert texts(memory, "ana") == [FACT, "Noted."]


def test_a_picture_stays_beside_the_context(server, memory):
    memory.remember(EVENT, user_id="ana")
    parts = [{"type": "text", "text": QUESTION}, {"type": "image_url", "image_url": {"url": "x"}}]
    say(agent(server, memory), parts, user_id="ana")
    context, *own = server.requests[-1].messages[-1]["content"]
    assert "Porto" in context["text"]
    assert own == parts


@hosts
def test_the_chat_goes_on_when_memory_is_down(server, memory, host, caplog):
    memory.close()
    faults = []
    server.queue(HOST, calling("weather"))
    app = host(server, memory, on_error=faults.append)
    assert say(app, FACT, user_id="ana")[-1].content == "Noted."
    # The middleware also tries to store the question before the model is called.
    attempts = 2 + (host is agent)
    assert list(map(type, faults)) == [StoreError] * attempts
    assert not caplog.records
    assert asay(host(server, memory), FACT, user_id="ana")[-1].content == "Noted."
    assert [record.levelname for record in caplog.records] == ["WARNING"] * attempts
    assert "not remembered: StoreError: This Memory is closed" in caplog.text


def test_distilling_is_not_waited_for_unless_asked(server, open_modelled):
    memory, faults = open_modelled(settings={"background": False}), []
    say(agent(server, memory), FACT, user_id="ana")
    assert server.calls("extractor") == 0
    assert memory.pending(user_id="ana")
    server.always("extractor", Fault(401))
    say(agent(server, memory, wait=True, on_error=faults.append), FACT, user_id="ben")
    assert ["401" in str(fault) for fault in faults] == [True]
