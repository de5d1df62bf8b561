"""The proxy with the requests of Open WebUI and LibreChat, and with the Responses API."""

# ruff: noqa: F811
import json
from uuid import uuid4

import openai
import pytest

from tests.interfaces.test_proxy import FACT, KEY, QUESTION, TIED_KEY, both_ways, rig, said, shared  # noqa: F401
from tests.support.serving import serving
from tests.support.upstream import Sent, stream

TASKS = [
    "### Task:\nSuggest follow-up questions.\n### Chat History:\n<chat_history>\nUSER: I moved to "
    "Porto.\nASSISTANT: Nice.\n</chat_history>",
    "Provide a concise, 5-word-or-less title for the conversation, using title case conventions. "
    "Only return the title itself.\n\nConversation:\nUser: I moved to Porto.\nAI: Nice.",
]
CALL = {"type": "function_call", "call_id": "call_1", "name": "menu", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "call_1", "output": "Satay, and soup."}


def message(text):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "content": content}


def respond(rig, given, *output, streamed=False, status="completed", id=None, **options):
    """Have the endpoint answer with `output`, and return the response that the client gets."""
    response = {"id": id or f"resp_{uuid4().hex}", "object": "response", "error": None}
    last = response | {"status": status, "output": list(output or [message("Noted.")])}
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress"}},
        {"type": "response.output_text.delta", "delta": "Not"},
        {"type": "response.output_item.done", "item": message("Noted.") | {"status": "completed"}},
        {"type": f"response.{status}", "response": last},
    ]
    lines = [f"event: {one['type']}\ndata: {json.dumps(one)}\n\n".encode() for one in events]
    rig.upstream.script = [stream(*lines) if streamed else Sent([json.dumps(last).encode()])]
    options = {"model": "m", "user": rig.user, "input": given, "stream": streamed} | options
    reply = rig.client.responses.create(**options)
    return list(reply)[-1].response if streamed else reply


def sessions(rig):
    return [source.session_id for source in rig.memory.sources(user_id=rig.user)]


@pytest.mark.parametrize("header", ["X-OpenWebUI-User-Id", "X-Memorist-User"])
def test_a_header_names_the_user_under_the_rules_of_the_key(rig, header):
    named = {header: rig.user, "X-OpenWebUI-Chat-Id": "chat-1", "X-Memorist-Task": ""}
    assert rig.post(headers=named, user=None).headers["x-memorist-memory"] == "on"
    assert rig.stored(session_id="chat-1") == [FACT, "Noted."]
    tied = named | {"Authorization": f"Bearer {TIED_KEY}"}
    assert rig.post(headers=tied, user=None).status_code == 403
    assert "placeholder" in rig.post(headers={header: "{{USER_ID}}"}, user=None).text
    assert len(rig.upstream.got) == 1


@pytest.mark.parametrize(
    ("text", "headers", "mode"),
    [
        *[(task, {}, "off") for task in TASKS],
        ("Name this chat.", {"X-Memorist-Task": "title_generation"}, "off"),
        (FACT, {"X-OpenWebUI-Chat-Id": "temporary:abc"}, "read-only"),
        ("### Task:\nPlan my week in Porto.", {}, "on"),
    ],
)
def test_only_the_users_own_lasting_words_are_stored(rig, text, headers, mode):
    assert rig.post(text, headers).headers["x-memorist-memory"] == mode
    assert rig.stored() == ([text, "Noted."] if mode == "on" else [])


def test_user_is_dropped_for_an_endpoint_that_refuses_it(rig):
    refusal = {"message": {"detail": [{"type": "extra_forbidden", "loc": ["body", "user"]}]}}
    rig.upstream.script = [Sent([json.dumps(refusal).encode()], 422)]
    with serving(rig.memory) as url, openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        assert [rig.say(text, client=client) for text in (FACT, QUESTION)] == ["Noted."] * 2
    assert ["user" in got.body for got in rig.upstream.got] == [True, False, False]
    assert rig.stored() == [FACT, "Noted.", QUESTION, "Noted."]


def test_one_model_is_fetched_and_no_other_route(rig):
    rig.upstream.script = [Sent([b'{"id": "org/small:1.7b", "object": "model"}'])]
    assert rig.client.models.retrieve("org/small:1.7b").id == "org/small:1.7b"
    refused = rig.http.get("/v1/models/%2E%2E/files")
    assert refused.json()["error"]["type"] == "invalid_request_error"
    assert [got.path for got in rig.upstream.got] == ["/v1/models/org/small:1.7b"]


@both_ways
def test_responses_remember_across_threads(rig, streamed):
    assert respond(rig, FACT, streamed=streamed).output_text == "Noted."
    respond(rig, "My sister Inês lives in Faro.", message("Lovely."), streamed=streamed)
    assert rig.stored() == [FACT, "Noted.", "My sister Inês lives in Faro.", "Lovely."]
    asked = [said([{"type": "input_text", "text": "Where does my sister live?"}])]
    respond(rig, asked, streamed=streamed, instructions="Be brief.")
    got = rig.upstream.got[-1]
    evidence, question = got.body["input"][0]["content"]
    assert got.path == "/v1/responses" and question == asked[0]["content"][0]
    assert evidence["type"] == "input_text" and "Faro" in evidence["text"]
    assert got.body["instructions"].startswith("Be brief.") and FACT in got.body["instructions"]
    assert len(set(sessions(rig))) == 3
    respond(rig, QUESTION, user="another")
    assert b"peanuts" not in rig.upstream.got[-1].raw


@both_ways
def test_a_chain_of_responses_with_tool_rounds_is_one_session(rig, streamed):
    turns = [(FACT, message("Noted.")), ("Yes", CALL), ([OUTPUT], CALL)]
    turns += [([OUTPUT], message("Have the soup.")), ("Yes", message("Ordered."))]
    previous = openai.omit
    for given, output in turns:
        previous = respond(rig, given, output, streamed=streamed, previous_response_id=previous).id
    assert rig.stored() == [FACT, "Noted.", "Yes", "Have the soup.", "Yes", "Ordered."]
    assert len(set(sessions(rig))) == 1
    assert rig.upstream.got[2].body["input"] == [OUTPUT]


def test_a_history_that_the_app_sends_is_stored_once(rig):
    history = [said(FACT)]
    for output, then in [([message("Looking."), CALL], OUTPUT), ([message("Soup.")], said("Why?"))]:
        respond(rig, history, *output)
        history += [*output, then]
    respond(rig, history, message("No nuts."))
    assert rig.stored() == [FACT, "Looking.", "Soup.", "Why?", "No nuts."]
    assert len(set(sessions(rig))) == 1


def test_a_conversation_is_a_session_and_a_repeated_id_replaces_nothing(rig):
    respond(rig, FACT, id="resp_1", conversation="conv_1")
    respond(rig, QUESTION, message("Peanuts."), id="resp_1", conversation={"id": "conv_1"})
    assert rig.stored(session_id="conv_1") == [FACT, "Noted.", QUESTION, "Peanuts."]


@pytest.mark.parametrize(("status", "kept"), [("incomplete", ["Noted. [cut off]"]), ("failed", [])])
def test_a_response_that_ends_badly(rig, status, kept):
    respond(rig, FACT, streamed=True, status=status)
    assert rig.stored() == [FACT, *kept]
