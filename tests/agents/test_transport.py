"""Endpoints that fail, and endpoints that lack features. Each test counts the requests."""

import json
from datetime import timedelta
from email.utils import format_datetime
from functools import partial

import pytest
import tenacity
from langchain_core.language_models import FakeListChatModel
from langchain_openai import ChatOpenAI

from memorist.agents.client import chat
from memorist.domain.errors import ModelError
from memorist.domain.settings import Settings
from memorist.domain.times import now
from tests.support.reading import ids, texts
from tests.support.scripted import INPUT_TOKENS, MODEL, Fault, Hangup, Raw, Reply, fact, facts

pytestmark = pytest.mark.slow

SAID, NOTED = "I live in Porto.", "The user lives in Porto."
GOOD = facts(fact(NOTED))


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between attempts, recorded in place of being waited."""
    asked = []
    monkeypatch.setattr(chat, "Retrying", partial(tenacity.Retrying, sleep=asked.append))
    return asked


def failure_of(memory):
    """The reason that a write gives, once it is seen to have lost nothing."""
    receipt = memory.remember(SAID, user_id="ana")
    assert ids(receipt.failed) == ids(receipt.pending) == ids(receipt.stored)
    assert texts(memory.recall("Porto", user_id="ana")) == [SAID]
    return receipt.failed[0].reason


def notes_after(memory):
    memory.remember(SAID, user_id="ana")
    return texts(memory.notes(user_id="ana"))


@pytest.mark.parametrize(
    "fault",
    [*map(Fault, (408, 429, 500, 502, 503)), Hangup(), Raw('{"error": {"code": 502}}')],
    ids=str,
)
def test_a_passing_fault_is_retried_with_growing_pauses(modelled, server, pauses, fault):
    server.queue("extractor", fault, fault, GOOD)
    assert notes_after(modelled) == [NOTED]
    assert server.calls("extractor") == 3
    assert 0 < pauses[0] < pauses[1]


@pytest.mark.parametrize("attempts", [1, 3])
def test_only_one_layer_retries(open_modelled, server, attempts):
    server.always("extractor", Fault(503))
    assert "running" in failure_of(open_modelled(settings={"transport_attempts": attempts}))
    assert server.calls("extractor") == attempts


def test_a_silent_server_times_out(open_modelled, server):
    server.always("extractor", Hangup(seconds=60))
    memory = open_modelled(settings={"timeout": 0.3, "transport_attempts": 1})
    assert "timeout" in failure_of(memory)


def test_a_dead_endpoint_is_not_tried_again_for_every_window(open_modelled, server):
    server.always("extractor", Fault(503))
    said = [f"Locker {number} is mine." for number in range(6)]
    receipt = open_modelled(settings={"window_size": 1}).remember(said, user_id="ana")
    assert (server.calls("extractor"), ids(receipt.pending)) == (3, ids(receipt.stored))


@pytest.mark.parametrize(("header", "least", "most"), [(7, 7, 7), (-5, 0, 0), ("soon", 0.5, 0.75)])
def test_retry_after_is_obeyed_within_reason(modelled, server, pauses, header, least, most):
    server.queue("extractor", Fault(429, retry_after=header), GOOD)
    assert notes_after(modelled) == [NOTED]
    assert len(pauses) == 1 and least <= pauses[0] <= most


@pytest.mark.parametrize("is_date", [False, True])
def test_a_long_retry_after_leaves_the_work_pending(modelled, server, pauses, is_date):
    later = format_datetime(now() + timedelta(hours=1), usegmt=True) if is_date else 60
    server.queue("extractor", Fault(429, retry_after=later), GOOD)
    assert "try again in" in failure_of(modelled)
    assert (server.calls("extractor"), pauses) == (1, [])
    assert len(modelled.flush().added) == 1


def test_a_rate_limit_that_speaks_of_tokens_is_no_full_context(modelled, server, pauses):
    said = "Tokens per minute limit exceeded - too many tokens processed; prompt is too long."
    server.queue("extractor", Fault(429, said, retry_after=2, code="token_quota_exceeded"))
    receipt = modelled.remember([f"I like {word}." for word in ("tea", "jam")], user_id="ana")
    first, second = server.requests_of("extractor")[:2]
    assert (pauses, receipt.failed, first.input) == ([2], [], second.input)


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (Fault(401), "api_key"),
        (Fault(403, "half a pair \ud83d and a NUL \0"), "api_key"),
        (Fault(404, "model not found"), "MEMORIST_MODEL"),
        (Fault(429, "You exceeded your current quota.", code="insufficient_quota"), "credit"),
        (Raw("<html>Sign in</html>", "text/html"), "base_url"),
        (Raw('{"choices": []}'), "base_url"),
    ],
    ids=ascii,
)
def test_a_lasting_fault_is_never_retried_and_names_its_remedy(modelled, server, fault, remedy):
    server.always("extractor", fault)
    assert remedy in failure_of(modelled)
    assert server.calls("extractor") == 1


def test_the_key_is_sent_and_never_shown_or_stored(open_modelled, server):
    server.always("extractor", Fault(401, "The key sk-hunter2 is wrong"))
    memory = open_modelled(api_key="sk-hunter2\n")
    assert "hunter2" not in failure_of(memory) + repr(memory) + str(memory.pending(user_id="ana"))
    assert server.requests[0].headers["authorization"] == "Bearer sk-hunter2"


def test_a_model_with_neither_key_nor_address_is_an_error_before_any_client_exists(monkeypatch):
    monkeypatch.delattr("langchain_openai.ChatOpenAI")
    with pytest.raises(ModelError, match="MEMORIST_API_KEY"):
        chat.Chat(MODEL, Settings()).complete(chat.Request("router", [("user", "hi")], {}, {}))


def test_a_request_has_a_strict_schema_and_a_cap(modelled, server):
    modelled.remember(SAID, user_id="ana")
    request = server.requests_of("extractor")[0]
    assert request.body["response_format"]["json_schema"]["strict"] is True
    assert (request.body["temperature"], request.body["max_tokens"]) == (0, 4096)
    for shape in (request.schema, request.schema["properties"]["facts"]["items"]):
        assert shape["additionalProperties"] is False
        assert shape["required"] == list(shape["properties"])


@pytest.mark.parametrize(
    "options",
    [
        ["temperature"],
        ["json_schema"],
        ["max_tokens"],
        ["json_schema", "json_object"],
        ["temperature", "max_tokens", "max_completion_tokens", "json_schema", "json_object"],
    ],
    ids="+".join,
)
def test_a_rejected_option_costs_one_request_once(modelled, server, options):
    server.reject(*options)
    server.queue("extractor", GOOD)
    assert notes_after(modelled) == [NOTED]
    assert server.calls("extractor") == len(options) + 1
    modelled.remember("I keep bees.", user_id="ben")
    assert server.calls("extractor") == len(options) + 2
    assert "facts" in server.requests_of("extractor")[-1].schema["properties"]


def test_an_error_that_only_mentions_an_option_does_not_cost_it(modelled, server):
    server.always("extractor", Fault(400, "Bad request: {'temperature': 0, 'response_format': 1}"))
    failure_of(modelled)
    server.always("extractor", GOOD)
    assert modelled.remember(SAID, user_id="ben").added
    last = server.requests_of("extractor")[-1]
    assert last.uses("temperature") and last.uses("json_schema")


def test_a_cap_larger_than_the_models_context_is_dropped(modelled, server):
    short = Fault(400, "maximum context length is 4096 tokens; 4096 are in the completion")
    caps = {"max_tokens", "max_completion_tokens"}
    server.always("extractor", lambda request: short if caps & request.body.keys() else GOOD)
    assert notes_after(modelled) == [NOTED]


def test_tokens_are_estimated_when_the_server_counts_none(modelled, server):
    server.queue("extractor", Reply(GOOD, usage=False))
    used = modelled.remember(SAID, user_id="ana").usage.by_agent["extractor"]
    assert used.input_tokens > INPUT_TOKENS and used.output_tokens > 0


@pytest.mark.parametrize(("own_retries", "requests"), [(0, 3), (1, 2)])
def test_a_langchain_client_keeps_its_own_options(open_memory, server, own_retries, requests):
    options = {"base_url": server.url, "api_key": "k", "max_retries": own_retries}
    server.always("extractor", Fault(503, retry_after=0.01))
    failure_of(open_memory(model=ChatOpenAI(model=MODEL, temperature=0.3, **options)))
    assert [request.body["temperature"] for request in server.requests] == [0.3] * requests


def test_any_langchain_chat_model_works(open_memory):
    model = FakeListChatModel(responses=[json.dumps(facts(fact(NOTED, quotes=[SAID])))])
    assert notes_after(open_memory(settings={"agent_models": {"extractor": model}})) == [NOTED]


def test_each_agent_may_have_its_own_model(open_modelled, server):
    memory = open_modelled(settings={"agent_models": {"extractor": "small"}})
    memory.remember(SAID, user_id="ana")
    memory.answer("Where do I live?", user_id="ana")
    models = {request.agent: request.body["model"] for request in server.requests}
    assert (models["extractor"], models["responder"]) == ("small", MODEL)


@pytest.mark.parametrize("rejected", [[], ["stream_options"]])
def test_a_streamed_reply_grows_into_the_whole(server, rejected):
    server.reject(*rejected)
    server.queue("responder", Reply("The answer is Porto.", "length"))
    seen = []
    request = chat.Request("responder", [("user", "Where?")], {}, {}, seen.append)
    completion = chat.Chat(MODEL, Settings(base_url=server.url)).complete(request)
    assert "The answ" in seen and seen[-1] == completion.text == "The answer is Porto."
    assert completion.cut_off
    assert (completion.input_tokens == INPUT_TOKENS) == (not rejected)
