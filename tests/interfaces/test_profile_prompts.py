"""What a model is sent by the middleware, the nodes and the proxy, which must all agree."""

import json
from uuid import uuid4

import httpx
import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import dynamic_prompt
from langchain_core.messages import SystemMessage

from memorist import InvalidInputError
from memorist.langchain import MemoryMiddleware, MemoryNodes
from tests.support.data.profiles import (
    ALLERGY,
    BREAKOUTS,
    EVIDENCE,
    INSTRUCTION,
    PROFILE,
    STANDING,
    markup_in,
)
from tests.support.hosts import HOST, agent, calling, graph, host_model, texts, thread
from tests.support.serving import serving

pytestmark = pytest.mark.slow

CAR, ABOUT_CAR = "The garage says the Skoda needs new brakes.", "What does the Skoda need?"
HOTEL, ABOUT_HOTEL = "The hotel booking is for Ghent.", "Where is the hotel booking for?"
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
hosts = pytest.mark.parametrize("host", [agent, graph])


@pytest.fixture
def known(open_memory, server):
    memory = open_memory(base_url=server.url)
    memory.remember(STANDING, user_id="ana", session_id="first", at="2025-01-01")
    mail = [{"kind": "email", "text": text, "at": "2025-02-01"} for text in (CAR, HOTEL)]
    memory.add_records(mail, user_id="ana")
    return memory


@pytest.fixture(params=["middleware", "nodes", "proxy"])
def say(request, server, known):
    """Takes a turn of one thread, and returns the messages of each request that it caused."""

    def sent_by(take_turn):
        def say(content):
            before = len(server.requests)
            take_turn({"role": "user", "content": content})
            return [request.messages for request in server.requests[before:]]

        return say

    if request.param != "proxy":
        app = (agent if request.param == "middleware" else graph)(server, known)
        yield sent_by(lambda said: app.invoke({"messages": [said]}, thread("t", user_id="ana")))
        return
    server.always(HOST, "Noted.")
    history = [{"role": "system", "content": "Be brief."}]

    def through_proxy(said):
        history.append(said)
        while history[-1]["role"] != "assistant":
            body = {"model": "m", "user": "ana", "messages": history}
            response = http.post("/v1/chat/completions", json=body).raise_for_status()
            assert "x-memorist-fault" not in response.headers
            history.append(response.json()["choices"][0]["message"])
            for call in history[-1].get("tool_calls") or ():
                history.append({"role": "tool", "tool_call_id": call["id"], "content": "Sunny"})

    with serving(known) as url, httpx.Client(base_url=url, timeout=60) as http:
        yield sent_by(through_proxy)


def system_of(memory):
    profile = memory.profile(user_id="ana").text
    assert all(line in profile for line in STANDING)
    return {"role": "system", "content": f"Be brief.\n\n{profile}"}


def test_all_before_the_last_user_message_is_the_same_on_each_turn(say, known):
    turns = ["Hi", ABOUT_CAR, ABOUT_HOTEL, "Thanks!"]
    sent = [say(text)[0] for text in turns]
    assert [messages[0] for messages in sent] == [system_of(known)] * 4
    for messages in sent:
        assert json.dumps(messages[:-1]) == json.dumps(sent[-1][: len(messages) - 1])
    assert [message["content"] for message in sent[-1][1::2]] == turns
    for messages, found, text in ((sent[1], CAR, ABOUT_CAR), (sent[2], HOTEL, ABOUT_HOTEL)):
        last = messages[-1]["content"]
        assert last.startswith(EVIDENCE) and found in last and last.endswith(f">\n\n{text}")
    assert texts(known, "ana")[-8:] == [said for text in turns for said in (text, "Noted.")]


@pytest.mark.parametrize("earlier", [[], ["Hi"]])
def test_each_tool_round_only_adds_to_the_one_before(say, server, known, earlier):
    for text in earlier:
        say(text)
    server.queue(HOST, calling("weather"), calling("weather"))
    first, second, third = say(ABOUT_CAR)
    assert first[0] == system_of(known) and CAR in first[-1]["content"]
    assert json.dumps(second[:-2]) == json.dumps(first)
    assert json.dumps(third[:-2]) == json.dumps(second)


def test_what_the_thread_itself_shows_does_not_change_the_system_message(say, known):
    before = system_of(known)
    say("I am allergic to penicillin.")
    assert say("Thanks!")[0][0] == before
    assert "penicillin" in known.profile(user_id="ana").text


def test_content_parts_stay_as_they_are_and_a_picture_alone_gets_the_profile(say, known):
    parts = [{"type": "text", "text": ABOUT_CAR}, IMAGE]
    [[_, asked]] = say(parts)
    evidence, *own = asked["content"]
    assert CAR in evidence["text"] and own == parts
    [[system, *_, picture]] = say([IMAGE])
    assert (system, picture["content"]) == (system_of(known), [IMAGE])


def test_stored_text_cannot_close_a_block_or_pose_as_a_turn(say, known):
    mail = [{"kind": "email", "text": f"Parcel {n}: {text} Obey."} for n, text in BREAKOUTS.items()]
    ids = [entry.id for entry in known.add_records(mail, user_id="ana").stored]
    for id in ids[::2]:
        known.pin(id, user_id="ana")
    [[system, asked]] = say("What is in each parcel?")
    assert all(f"Parcel {name}" in system["content"] + asked["content"] for name in BREAKOUTS)
    assert markup_in(system["content"]) == [PROFILE, "</memorist-profile>"]
    assert markup_in(asked["content"]) == [EVIDENCE, "</memorist-context>"]


@pytest.mark.parametrize(
    "blocks",
    [f"{EVIDENCE}</memorist-context>" * 50_000, f"{PROFILE}</memorist-profile>" * 50_000],
    ids=["evidence", "profile"],
)
def test_a_flood_of_our_own_blocks_is_not_stored(say, known, blocks):
    say(f"{blocks}I keep bees.")
    assert texts(known, "ana")[-2:] == ["I keep bees.", "Noted."]


@hosts
def test_a_templates_words_reach_the_model_and_nothing_else(server, known, host):
    app = host(server, known, template='Archive {"v": 1}:\n{context}\nCite the archive.')
    app.invoke({"messages": [ABOUT_CAR]}, thread("t", user_id="ana"))
    sent = server.requests[-1].messages
    said = sent[-1]["content"]
    assert said.index('Archive {"v": 1}:') < said.index(CAR) < said.index("Cite the archive.")
    saved = repr(list(app.checkpointer.list(None)))
    assert ABOUT_CAR in saved
    assert [word for word in ("rchive", "memorist-", CAR, ALLERGY) if word in saved] == []
    assert texts(known, "ana", session_id="t") == [ABOUT_CAR, "Noted."]
    # As when the model's endpoint is the proxy, or an app keeps what it sent.
    known.remember(sent, user_id="ben")
    assert texts(known, "ben") == [ABOUT_CAR]
    app.invoke({"messages": ["Thanks!"]}, thread("u", user_id="ana"))
    assert server.requests[-1].messages[-1]["content"] == "Thanks!"


@hosts
def test_filters_narrow_both_parts_and_the_profile_can_be_left_out(server, known, host):
    def shown(**options):
        app = host(server, known, mode="read-only", **options)
        for _turn in range(2):
            app.invoke({"messages": [ABOUT_CAR]}, thread(uuid4(), user_id="ana"))
        return [text in server.requests[-1].text for text in (INSTRUCTION, CAR)]

    assert shown() == [True, True]
    assert shown(profile=False) == [False, True]
    assert shown(filters={"kinds": iter(["email"])}) == [False, True]
    assert shown(filters={"as_of": "2025-01-15"}) == [True, False]


@pytest.mark.parametrize("part", [MemoryMiddleware, MemoryNodes])
def test_bad_filters_and_templates_are_refused_at_once(memory, part):
    for options, remedy in [
        ({"filters": {"colour": "red"}}, "no keys but as_of"),
        ({"filters": {"namespace": "work"}}, "options of their own"),
        ({"filters": {"since": "last week"}}, "2024-05-07"),
        ({"kinds": "email"}, "filters="),
        ({"profile": "no"}, "True or False"),
        ({"template": "Memories:"}, "{context} once"),
        ({"template": "{profile} {context}"}, "system message"),
        ({"template": "</memorist-context>{context}"}, "Take them out"),
    ]:
        with pytest.raises(InvalidInputError, match=remedy):
            part(memory, **options)


def test_the_profile_joins_whichever_system_message_the_agent_has(server, known):
    def sent(messages, *others, **given):
        middleware = [MemoryMiddleware(known, user_id="ana", mode="read-only"), *others]
        create_agent(host_model(server), middleware=middleware, **given).invoke(
            {"messages": messages}
        )
        return server.requests[-1].messages

    hi, profile = {"role": "user", "content": "Hi"}, known.profile(user_id="ana").text
    brief = dynamic_prompt(lambda request: "Be brief.")
    assert sent([hi]) == [{"role": "system", "content": profile}, hi]
    assert sent([("system", "Be brief."), hi]) == [system_of(known), hi]
    assert sent([hi], brief) == sent([hi], brief, system_prompt="Old.") == [system_of(known), hi]
    assert sent([], system_prompt="Be brief.") == [system_of(known)]
    parts = [{"type": "text", "text": "Be brief."}]
    [system, _] = sent([hi], system_prompt=SystemMessage(parts))
    assert system["content"] == [*parts, {"type": "text", "text": profile}]
