"""The `openai` package, through a real server, to a model endpoint on loopback."""

import gzip
import json
import runpy
import sys
import threading
import time
from uuid import uuid4

import httpx
import openai
import pytest

from memorist import Memory, StoreError
from memorist.interfaces.http.proxy import memory as proxy_memory
from memorist.interfaces.http.proxy.replies import Reply
from tests.support.paths import CHECKOUT
from tests.support.serving import serving
from tests.support.upstream import (
    AWAIT_HANG_UP,
    BREAK,
    DONE,
    PATIENCE,
    Sent,
    Upstream,
    event,
    stream,
    whole,
)

KEY, TIED_KEY, MODEL_KEY = "key-for-all-users-0123", "key-for-one-user-01234", "the-model's-key"
FACT, QUESTION = "I am allergic to peanuts.", "What am I allergic to?"
CALL = {"id": "call_1", "type": "function", "function": {"name": "menu", "arguments": "{}"}}
TOOLS = [{"type": "function", "function": {"name": "menu", "parameters": {"type": "object"}}}]
both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


class Rig:
    def __init__(self, memory, upstream, url):
        self.memory, self.upstream, self.url = memory, upstream, url
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, max_retries=0)
        self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {KEY}"})
        self.user = "ana"

    def create(self, messages, client=None, **options):
        messages = [said(messages)] if isinstance(messages, str) else messages
        options = {"model": "m", "user": self.user, "messages": messages} | options
        return (client or self.client).chat.completions.create(**options)

    def say(self, messages, streamed=False, **options):
        reply = self.create(messages, stream=streamed, **options)
        if streamed:
            return "".join(chunk.choices[0].delta.content or "" for chunk in reply)
        return reply.choices[0].message.content

    def post(self, text=FACT, headers=None, **fields):
        body = {"user": self.user, "messages": [said(text)]} | fields
        return self.http.post(
            "/v1/chat/completions", json=body, headers=headers, timeout=PATIENCE * 2
        )

    def stored(self, **filters):
        return [source.text for source in self.memory.sources(user_id=self.user, **filters)]

    def wait_until_stored(self):
        deadline = time.monotonic() + PATIENCE
        while not self.stored() and time.monotonic() < deadline:
            time.sleep(0.02)
        return self.stored()

    def faults(self, kind):
        lines = self.http.get("/metrics").text.splitlines()
        counts = [line for line in lines if f'"{kind}"' in line and "faults_total" in line]
        return sum(float(line.split()[-1]) for line in counts)

    @property
    def shown(self):
        return self.upstream.got[-1].body["messages"]


def said(text, role="user"):
    return {"role": role, "content": text}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with (
        Upstream() as upstream,
        Memory(tmp_path_factory.mktemp("m"), base_url=upstream.url, api_key=MODEL_KEY) as memory,
        serving(memory, keys={KEY: None, TIED_KEY: "tied"}) as url,
    ):
        memory.remember("Loads the embedder.", user_id="warm-up")
        rig = Rig(memory, upstream, url)
        with rig.client, rig.http:
            yield rig


@pytest.fixture
def rig(shared):
    shared.upstream.reset()
    shared.user = uuid4().hex
    return shared


@both_ways
def test_a_fact_is_used_in_another_thread_and_by_no_other_user(rig, streamed):
    assert rig.say(FACT, streamed) == "Noted."
    assert rig.stored() == [FACT, "Noted."]
    rig.say(QUESTION, streamed)
    context, question = rig.shown
    assert context["role"] == "system" and FACT in context["content"]
    assert question == said(QUESTION)
    assert rig.stored() == [FACT, "Noted.", QUESTION, "Noted."]
    rig.say(QUESTION, streamed, user=uuid4().hex)
    assert rig.shown == [said(QUESTION)]


@both_ways
def test_both_rounds_of_a_tool_call_get_memory_and_its_output_is_not_kept(rig, streamed):
    rig.memory.remember(FACT, user_id=rig.user)
    ask = said("Which dishes am I allergic to?")
    if streamed:
        calling = event(tool_calls=[CALL | {"index": 0}])
        rig.upstream.script = [stream(calling, event(finish="tool_calls"), DONE)]
        first, _ = rig.create([ask], tools=TOOLS, stream=True)
        [call] = first.choices[0].delta.tool_calls
    else:
        rig.upstream.script = [whole(None, finish="tool_calls", tool_calls=[CALL])]
        [call] = rig.create([ask], tools=TOOLS).choices[0].message.tool_calls
    assert (call.id, call.function.name) == ("call_1", "menu")
    result = {"role": "tool", "tool_call_id": call.id, "content": "satay, soup"}
    history = [ask, {"role": "assistant", "content": None, "tool_calls": [CALL]}, result]
    rig.say(history, streamed, tools=TOOLS)
    assert [FACT in got.body["messages"][0]["content"] for got in rig.upstream.got] == [True] * 2
    assert rig.shown[1:] == history and rig.upstream.got[-1].body["tools"] == TOOLS
    assert rig.stored() == [FACT, ask["content"], "Noted."]


def test_leaving_a_stream_closes_the_call_and_keeps_only_the_users_message(rig):
    rig.upstream.script = [stream(event("You should"), AWAIT_HANG_UP)]
    with rig.create(FACT, stream=True) as chunks:
        assert next(chunks).choices[0].delta.content == "You should"
    assert rig.upstream.hung_up.wait(PATIENCE)
    assert rig.wait_until_stored() == [FACT]
    rig.say(FACT, streamed=True)
    assert rig.stored() == [FACT, "Noted."]


def test_leaving_before_the_first_byte_closes_the_call(rig):
    rig.upstream.script = [Sent([AWAIT_HANG_UP], status=None)]
    with pytest.raises(openai.APITimeoutError):
        rig.create(FACT, timeout=0.5)
    assert rig.upstream.hung_up.wait(PATIENCE)
    assert rig.wait_until_stored() == [FACT]


def test_the_exchange_is_stored_before_the_client_sees_the_finish(rig):
    seen = threading.Event()
    rig.upstream.script = [stream(event("Noted."), event(finish="stop"), seen, DONE)]
    stored = []
    for chunk in rig.create(FACT, stream=True):
        if chunk.choices[0].finish_reason:
            stored = rig.stored()
            seen.set()
    assert stored == [FACT, "Noted."]


def test_a_stream_that_breaks_is_an_error_and_its_retry_stores_nothing_twice(rig):
    rig.upstream.script = [stream(event("You should"), BREAK)]
    with pytest.raises(openai.APIError, match="model endpoint failed"):
        rig.say(FACT, streamed=True)
    assert rig.stored() == [FACT]
    rig.say(FACT, streamed=True)
    assert rig.stored() == [FACT, "Noted."]


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (stream(event("You should")), []),
        (stream(event("You should"), b'data: {"error": {"message": "full"}}\n\n', DONE), []),
        (stream(event("You should"), event(finish="length"), DONE), ["You should [cut off]"]),
        (whole("You should", finish="content_filter"), ["You should [cut off]"]),
        (stream(event("Noted."), b"data: [DONE]"), ["Noted."]),
        (whole("One.", "Two."), ["One."]),
        (stream(event("Two.", "stop", index=1), event("One.", "stop"), DONE), ["One."]),
        (Sent([b"<html>"]), []),
    ],
)
def test_bytes_pass_unchanged_and_only_a_whole_first_choice_is_kept_as_whole(rig, sent, kept):
    rig.upstream.script = [sent]
    assert rig.post().content == b"".join(sent.steps)
    assert rig.stored() == [FACT, *kept]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("size", [1, 7, 10_000])
def test_a_stream_is_read_wherever_it_is_split(newline, size):
    folded = event("你好").replace(b'"choices"', b'\ndata:"choices"')
    sent = (b": ping\n\n" + event("é\u2028") + folded + event(finish="stop")).replace(
        b"\n", newline
    )
    reply = Reply()
    for start in range(0, len(sent), size):
        reply.read_stream(sent[start : start + size])
    assert reply.ended and reply.remembered["content"] == "é\u2028你好"


def test_a_thread_is_one_session_even_if_its_first_reply_ran_out_of_tokens(rig):
    rig.upstream.script = [whole("You should", finish="length")]
    history = [said(FACT), said(rig.say(FACT), "assistant"), said("Go on.")]
    rig.say(history)
    sources = rig.memory.sources(user_id=rig.user)
    assert len(sources) == 4 and len({source.session_id for source in sources}) == 1


@both_ways
def test_an_upstream_error_passes_through_and_its_retry_stores_once(rig, streamed):
    body = b'{"error": {"message": "Slow down", "code": "rate_limit_exceeded"}}'
    refusal = Sent([body], 429, {"Retry-After": "0.01", "X-Request-Id": "r1"})
    rig.upstream.script = [refusal, refusal]
    with pytest.raises(openai.RateLimitError) as raised:
        rig.say(FACT, streamed)
    response = raised.value.response
    assert (response.content, response.headers["retry-after"]) == (body, "0.01")
    assert raised.value.request_id == "r1" and rig.stored() == []
    rig.say(FACT, streamed, client=rig.client.with_options(max_retries=1))
    assert len(rig.upstream.got) == 3 and rig.stored() == [FACT, "Noted."]


@pytest.mark.parametrize(
    "sent", [Sent([BREAK], status=None), Sent([b"{", BREAK]), Sent([], 307, {"Location": "/v2"})]
)
def test_an_endpoint_that_gives_no_answer_is_a_502(rig, sent):
    rig.upstream.script, before = [sent], rig.faults("upstream")
    with pytest.raises(openai.InternalServerError, match="MEMORIST_BASE_URL") as raised:
        rig.say(FACT)
    assert (raised.value.status_code, raised.value.type) == (502, "server_error")
    assert len(rig.upstream.got) == 1 and rig.faults("upstream") == before + 1
    assert rig.stored() == []


def test_the_rest_of_a_request_passes_through_but_not_our_key_or_options(rig):
    rig.memory.remember(FACT, user_id=rig.user)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    message = said([{"type": "text", "text": QUESTION}, image]) | {"cache": True}
    fields = {"user": rig.user, "n": 2, "top_k": 0.1, "base_url": "nowhere"}
    rig.http.post(
        "/v1/chat/completions?api-version=1",
        content=json.dumps(fields | {"messages": [message], "memorist": {"mode": "on"}}),
        headers={"Content-Type": "application/json", "X-Title": "app", "X-Memorist-Session": "s"}
        | {"Api-Key": KEY, "Cookie": f"key={KEY}"},
    )
    [got] = rig.upstream.got
    assert got.body == fields | {"messages": [rig.shown[0], message]}
    assert got.path == "/v1/chat/completions?api-version=1"
    assert got.headers.get_all("Authorization") == [f"Bearer {MODEL_KEY}"]
    assert got.headers["X-Title"] == "app" and "X-Memorist-Session" not in got.headers
    assert KEY not in str(got.headers)
    assert rig.stored(session_id="s") == [QUESTION, "Noted."]


def test_a_compressed_reply_is_read_and_its_cookie_goes_nowhere(rig):
    [plain] = whole("Noted.").steps
    headers = {"Content-Encoding": "gzip", "Set-Cookie": "a=1"}
    rig.upstream.script = [Sent([gzip.compress(plain)], headers=headers)]
    response = rig.post()
    assert response.content == plain and not response.cookies
    assert rig.stored() == [FACT, "Noted."]
    rig.post()
    assert "Cookie" not in rig.upstream.got[-1].headers


@pytest.mark.parametrize("role", ["system", "developer"])
@pytest.mark.parametrize("prompt", ["Be brief.", [{"type": "text", "text": "Be brief."}]])
def test_the_context_joins_the_apps_own_system_message(rig, role, prompt):
    rig.memory.remember(FACT, user_id=rig.user)
    rig.say([said(prompt, role), said(QUESTION)])
    assert [message["role"] for message in rig.shown] == [role, "user"]
    content = rig.shown[0]["content"]
    assert content[: len(prompt)] == prompt and FACT in str(content[len(prompt) :])


@pytest.mark.parametrize("mode", ["on", "read-only", "off"])
@pytest.mark.parametrize("where", ["headers", "memorist"])
def test_modes(rig, mode, where):
    rig.memory.remember(FACT, user_id=rig.user)
    name = "X-Memorist-Mode" if where == "headers" else "mode"
    response = rig.post(QUESTION, **{where: {name: mode}})
    assert response.headers["x-memorist-memory"] == mode
    assert (FACT in str(rig.shown)) == (mode != "off")
    assert (QUESTION in rig.stored()) == (mode == "on")
    assert "memorist" not in rig.upstream.got[0].body


def test_a_namespace_is_the_same_in_a_header_and_in_the_body(rig):
    rig.post(FACT, headers={"X-Memorist-Namespace": "café".encode()})
    rig.post(QUESTION, memorist={"namespace": "café", "session_id": "s"})
    assert FACT in rig.shown[0]["content"]
    assert rig.stored(namespace="café", session_id="s") == [QUESTION, "Noted."]
    rig.post(QUESTION)
    assert rig.shown == [said(QUESTION)]


def test_with_no_user_the_bytes_pass_through_and_a_header_says_so(rig):
    users, raw = rig.memory.users(), b'{ "messages": [{"role": "user", "content": "Hi"}] }'
    response = rig.http.post(
        "/v1/chat/completions", content=raw, headers={"Content-Type": "application/json"}
    )
    assert response.headers["x-memorist-memory"] == "no-user"
    assert rig.upstream.got[0].raw == raw and rig.memory.users() == users


def test_the_user_may_come_from_safety_identifier_or_the_key(rig):
    rig.say(FACT, user=openai.omit, safety_identifier=rig.user)
    assert rig.stored() == [FACT, "Noted."]
    tied = rig.client.with_options(api_key=TIED_KEY)
    with pytest.raises(openai.PermissionDeniedError) as raised:
        rig.say(QUESTION, client=tied)
    assert raised.value.body.keys() >= {"message", "type", "param", "code"}
    assert len(rig.upstream.got) == 1
    rig.user = "tied"
    rig.say("I live in Porto.", client=tied, user=openai.omit)
    assert rig.stored() == ["I live in Porto.", "Noted."]


def test_models_pass_through_and_both_routes_need_a_key(rig):
    rig.upstream.script = [Sent([b'{"object": "list", "data": [{"id": "m"}]}'])]
    assert [model.id for model in rig.client.models.list()] == ["m"]
    stranger = rig.client.with_options(api_key="wrong")
    for call in (stranger.models.list, lambda: rig.say(FACT, client=stranger)):
        with pytest.raises(openai.AuthenticationError) as raised:
            call()
        assert raised.value.body.keys() >= {"message", "type", "param", "code"}
    assert [got.path for got in rig.upstream.got] == ["/v1/models"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"messages": "Hi"}, "messages"),
        ({"user": 7}, "user"),
        ({"memorist": "off"}, "memorist"),
        ({"memorist": {"mdoe": "off"}}, "mode"),
        ({"memorist": {"mode": "of"}}, "read-only"),
        ({"memorist": {"namespace": ""}}, "namespace"),
        ({"headers": {"X-Memorist-Max-Tokens": "many"}}, "max_tokens"),
        ({"headers": {"X-Memorist-Session-Id": "s"}}, "x-memorist-session,"),
    ],
)
def test_a_bad_request_is_refused_in_openais_shape(rig, given, cause):
    response = rig.post(**given)
    error = response.json()["error"]
    assert (response.status_code, error["type"]) == (400, "invalid_request_error")
    assert cause in error["message"] and error.keys() == {"message", "type", "param", "code"}
    assert not rig.upstream.got


@pytest.mark.parametrize("raw", [b"", b"{", b"[]", b"\xff", b"[" * 100_000], ids=range(5))
def test_a_malformed_body_is_refused(rig, raw):
    headers = {"Content-Type": "application/json"}
    response = rig.http.post("/v1/chat/completions", content=raw, headers=headers)
    assert response.status_code == 400 and "body" in response.json()["error"]["message"]


@both_ways
def test_the_chat_goes_on_when_memory_is_down(rig, streamed, monkeypatch, caplog):
    def down(*arguments, **options):
        raise StoreError("The disk is gone.")

    before = rig.faults("recall"), rig.faults("remember")
    monkeypatch.setattr(rig.memory, "context", down)
    monkeypatch.setattr(rig.memory, "remember", down)
    response = rig.post(stream=streamed)
    assert response.status_code == 200 and "ed." in response.text
    late = "" if streamed else ", remember:StoreError"
    assert response.headers["x-memorist-fault"] == f"recall:StoreError{late}"
    assert (rig.faults("recall"), rig.faults("remember")) == (before[0] + 1, before[1] + 1)
    assert len([r for r in caplog.records if "The disk is gone." in r.getMessage()]) == 2


def test_the_chat_goes_on_when_memory_hangs(rig, monkeypatch):
    over = threading.Event()
    monkeypatch.setattr(proxy_memory, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(proxy_memory.turns, "recall_for_turn", lambda *_, **__: over.wait(PATIENCE))
    response = rig.post(memorist={"mode": "read-only"})
    over.set()
    assert "Noted." in response.text
    assert response.headers["x-memorist-fault"] == "recall:TimeoutError"


def test_with_nothing_configured_nothing_is_called(memory, monkeypatch):
    calls = []
    monkeypatch.setattr(httpx.AsyncClient, "send", lambda *given, **_: calls.append(given))
    with serving(memory) as url, openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
        with pytest.raises(openai.APIStatusError, match="MEMORIST_BASE_URL") as raised:
            client.chat.completions.create(model="m", messages=[said(FACT)], user="ana")
        with pytest.raises(openai.APIStatusError, match="MEMORIST_BASE_URL"):
            client.models.list()
    assert raised.value.code == "upstream_not_configured" and not calls


def test_openai_variables_name_the_endpoint_and_a_closed_memory_stops_nothing(
    rig, memory, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{rig.upstream.url}/")
    with serving(memory) as url:
        memory.close()
        assert rig.say(FACT, client=rig.client.with_options(base_url=f"{url}/v1")) == "Noted."
    [got] = rig.upstream.got
    assert got.path == "/v1/chat/completions" and "Authorization" not in got.headers


def test_another_providers_key_is_not_sent_to_the_openai_endpoint(rig, open_memory, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", rig.upstream.url)
    memory = open_memory(
        model="anthropic:claude", api_key=MODEL_KEY, settings={"background": False}
    )
    with serving(memory) as url:
        rig.say(FACT, client=rig.client.with_options(base_url=f"{url}/v1"), user="")
    assert "Authorization" not in rig.upstream.got[0].headers


def test_a_request_that_comes_back_to_the_proxy_is_refused(rig):
    rig.post()
    response = rig.post(headers={"Via": rig.upstream.got[0].headers["Via"]})
    assert response.status_code == 508 and len(rig.upstream.got) == 1


def test_the_example(rig, monkeypatch, capsys):
    monkeypatch.setenv("MEMORIST_URL", rig.url)
    monkeypatch.setenv("MEMORIST_SERVER_KEY", KEY)
    monkeypatch.setattr(sys, "argv", ["openai_proxy.py", "m"])
    runpy.run_path(str(CHECKOUT / "examples/openai_proxy.py"), run_name="__main__")
    assert capsys.readouterr().out.count("assistant: Noted.\n") == 3
    _, ana, ben = rig.upstream.got
    assert b"peanuts" in ana.raw and b"peanuts" not in ben.raw
