"""The real clients of OpenAI, Anthropic, Google and Ollama, and servers that differ from them."""

import base64
import json
import sys

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage

from memorist.agents.client.chat import Chat, Request
from memorist.domain.endpoints import PROVIDERS, endpoint_of
from memorist.domain.errors import InvalidInputError, ModelError
from memorist.domain.settings import Settings
from tests.agents.protocols import Refusal, counted
from tests.support.reading import texts
from tests.support.scripted import Fault, Hangup, Raw, Reply, citing, fact, facts, verbatim

pytestmark = pytest.mark.slow

ANA, KEY = {"user_id": "ana"}, "key-hunter2"
SAID, NOTED = "I live in Porto.", "The user lives in Porto."
GOOD = facts(fact(NOTED))
NAMES = {
    "openai": "gpt-4.1-mini",
    "anthropic": "claude-haiku-4-5",
    "google_genai": "gemini-2.0-flash",
    "ollama": "smollm2:1.7b",
}
LINE = "Once more I told my sister about the river walk, and she wants to come and see it too. "
FULL_WINDOW = [f"{number}: {LINE * 4}"[:295] for number in range(40)]
every_provider = pytest.mark.parametrize("name", NAMES)


@pytest.fixture
def open_named(open_memory, provider):
    def open_(name="openai", url=None, **settings):
        model = f"{name}:{NAMES[name]}"
        return open_memory(
            model=model, base_url=url or provider.root, api_key=KEY, settings=settings
        )

    return open_


def client(name, provider, **options):
    from langchain.chat_models import init_chat_model

    key = {} if name == "ollama" else {"api_key": KEY}
    return init_chat_model(f"{name}:{NAMES[name]}", base_url=provider.root, **key, **options)


def asked(name, body):
    """A request's schema, temperature and cap, from where that provider reads them."""
    if name == "google_genai":
        config = body["generationConfig"]
        return config["responseJsonSchema"], config["temperature"], config["maxOutputTokens"]
    if name == "ollama":
        return body["format"], body["options"]["temperature"], body["options"]["num_predict"]
    wanted = body["response_format"]["json_schema"] if name == "openai" else None
    schema = (wanted or body["output_config"]["format"])["schema"]
    return schema, body["temperature"], body["max_tokens"]


@every_provider
@pytest.mark.parametrize("is_named", [True, False])
def test_each_client_makes_a_note_and_an_answer(open_named, open_memory, provider, name, is_named):
    provider.queue("extractor", GOOD)
    provider.always("responder", citing("Porto", "You live in Porto."))
    memory = open_named(name) if is_named else open_memory(model=client(name, provider))
    receipt = memory.remember(SAID, **ANA)
    assert (texts(memory.notes(**ANA)), receipt.usage.input_tokens) == ([NOTED], 100)
    [first] = provider.seen
    schema, temperature, cap = asked(name, first.body)
    assert ("facts" in schema["properties"], temperature, cap) == (True, 0, 4096)
    assert first.body.get("model") == NAMES[name] or f"/{NAMES[name]}:" in first.path
    assert memory.answer("Where do I live?", **ANA).text == "You live in Porto."
    *pieces, answer = memory.stream_answer("Where do I live?", **ANA)
    assert "".join(pieces) == answer.text == "You live in Porto."


@every_provider
def test_a_model_objects_own_temperature_stands(open_memory, provider, name):
    open_memory(model=client(name, provider, temperature=0.3)).remember(SAID, **ANA)
    assert asked(name, provider.seen[0].body)[1] == 0.3


@every_provider
def test_a_url_keeps_its_path_and_query(open_named, provider, name):
    provider.queue("extractor", GOOD)
    assert open_named(name, f"{provider.root}/gate?api-version=7").remember(SAID, **ANA).added
    [seen] = provider.seen
    assert seen.path.startswith("/gate/") and seen.query == {"api-version": "7"}
    assert KEY in str(seen.headers)


@every_provider
def test_a_url_keeps_its_credentials_and_no_error_shows_them(open_memory, provider, name):
    url = provider.root.replace("//", "//me:pass%40word@") + "?code=query-secret"
    provider.always("extractor", Fault(401, f"Not pass@word, {KEY} or {url}"))
    memory = open_memory(model=f"{name}:{NAMES[name]}", base_url=url, api_key=KEY)
    shown = memory.remember(SAID, **ANA).failed[0].reason + repr(memory)
    assert "api_key" in shown and not any(s in shown for s in ("word", "secret", KEY))
    basic = base64.b64encode(b"me:pass@word").decode()
    assert provider.seen[0].headers["authorization"] == f"Basic {basic}"


def test_azure_is_named_by_its_deployment(open_memory, provider):
    provider.queue("extractor", GOOD)
    url = f"{provider.root}?api-version=2024-10-21"
    assert (
        open_memory(model="azure_openai:d", base_url=url, api_key=KEY).remember(SAID, **ANA).added
    )
    [seen] = provider.seen
    assert (seen.path, seen.headers["api-key"]) == ("/openai/deployments/d/chat/completions", KEY)


@every_provider
def test_a_refused_window_is_no_outage(open_named, provider, name):
    refusal = Fault(400, "Request contains an invalid argument.")
    provider.always("extractor", lambda r: refusal if "POISON" in r.input else verbatim(r))
    memory = open_named(name, window_size=1, window_overlap=0)
    receipt = memory.remember(["POISON", "I keep bees."], **ANA)
    assert (texts(memory.notes(**ANA)), len(receipt.pending)) == (["I keep bees."], 1)
    assert asked(name, provider.seen[-1].body)[2] == 4096


@every_provider
@pytest.mark.parametrize(("fault", "requests"), [(Fault(503), 2), (Hangup(60), 2), (Fault(404), 1)])
def test_each_client_has_one_layer_of_retries_and_a_timeout(
    open_named, provider, name, fault, requests
):
    provider.always("extractor", fault)
    assert open_named(name, timeout=0.5, transport_attempts=2).remember(SAID, **ANA).pending
    assert len(provider.seen) == requests


def test_an_ollama_object_gets_the_timeout(open_memory, provider):
    provider.always("extractor", Hangup(60))
    settings = {"timeout": 0.3, "transport_attempts": 1}
    memory = open_memory(model=client("ollama", provider), settings=settings)
    assert "timed out" in memory.remember(SAID, **ANA).failed[0].reason


def test_a_fallback_is_asked_in_its_own_terms(open_memory, provider):
    provider.queue("extractor", Fault(401), GOOD)
    model = client("openai", provider).with_fallbacks([client("anthropic", provider)])
    assert open_memory(model=model).remember(SAID, **ANA).added
    assert "facts" in asked("anthropic", provider.seen[1].body)[0]["properties"]


def test_any_other_model_uses_its_own_structured_output(open_memory):
    class Calling(GenericFakeChatModel):
        def bind_tools(self, tools, **_):
            assert "facts" in tools[0]["properties"]
            return self

    call = {"id": "1", "name": "extractor", "args": facts(fact(NOTED, quotes=[SAID]))}
    model = Calling(messages=iter([AIMessage("", tool_calls=[call])]))
    assert open_memory(model=model).remember(SAID, **ANA).added


def test_every_known_prefix_is_langchains():
    from langchain.chat_models.base import _BUILTIN_PROVIDERS

    assert _BUILTIN_PROVIDERS.keys() >= PROVIDERS


def test_a_name_with_a_colon_goes_whole_to_its_endpoint(open_memory, provider):
    open_memory(model="smollm2:1.7b", base_url=provider.url).remember(SAID, **ANA)
    assert provider.seen[0].body["model"] == "smollm2:1.7b"


def test_a_misspelt_provider_is_refused(open_memory):
    with pytest.raises(InvalidInputError, match="google_genai:"):
        open_memory(model="google:gemini-2.5-flash")


def test_a_missing_package_is_named(provider, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_groq", None)
    with pytest.raises(ModelError, match="pip install langchain-groq"):
        Chat("groq:llama", Settings(base_url=provider.root)).load()


def test_one_providers_key_never_goes_to_another(open_named, provider, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{provider.root}/other")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own")
    open_named(agent_models={"extractor": "anthropic:claude-haiku-4-5"}).remember(SAID, **ANA)
    seen = provider.seen[0]
    assert seen.path == "/other/v1/messages" and "its-own" in str(seen.headers)
    assert KEY not in str(seen)


def test_a_bare_name_is_of_the_main_models_provider():
    endpoint = endpoint_of("qwen3:8b", Settings(model="ollama:llama3.2"))
    assert (endpoint.provider, endpoint.model) == ("ollama", "qwen3:8b")


@pytest.mark.parametrize(
    "body",
    [
        [{"error": {"code": 400, "message": "The specified schema has too many states."}}],
        {"code": "Invalid argument", "error": "The response_format parameter is unsupported."},
        {"error": {"message": "Not with this model.", "param": "response_format"}},
        {"error": {"message": "不支持"}},
    ],
    ids=["gemini", "xai", "groq", "unexplained"],
)
def test_a_server_that_refuses_a_schema_is_asked_without_one(open_named, provider, body):
    refusal = Refusal(400, body=body)
    provider.always("extractor", lambda r: refusal if r.uses("json_schema") else GOOD)
    memory = open_named()
    assert all(memory.remember(SAID, user_id=user).added for user in ("ana", "ben"))
    assert [request.uses("json_object") for request in provider.requests] == [False, True, True]


def test_a_reasoning_model_keeps_its_schema(open_named, provider):
    def reasoning(request):
        for name in filter(request.uses, ("max_tokens", "temperature")):
            return Refusal(400, body={"error": {"message": "Unsupported.", "param": name}})
        return GOOD

    provider.always("extractor", reasoning)
    assert open_named().remember(SAID, **ANA).added
    last = provider.requests[-1]
    assert last.uses("json_schema") and last.body["max_completion_tokens"] == 16_384


def test_an_error_in_a_list_is_shown(open_named, provider):
    provider.always("extractor", Refusal(400, body=[{"error": {"message": "API key not valid."}}]))
    assert "API key not valid" in open_named().remember(SAID, **ANA).failed[0].reason


@pytest.mark.parametrize(("mode", "sent"), [("json_object", "json_object"), ("prompt", None)])
def test_structured_output_chooses_the_mode(open_named, provider, mode, sent):
    provider.queue("extractor", GOOD)
    assert open_named(structured_output=mode).remember(SAID, **ANA).added
    assert [r.body.get("response_format", {}).get("type") for r in provider.requests] == [sent]


def test_a_full_windows_schema_is_small_enough_for_gemini(open_named, provider):
    assert open_named("google_genai").remember(FULL_WINDOW, **ANA).failed == []
    assert len(provider.seen) == len(provider.requests)


def test_the_prompt_shows_the_replys_keys(open_named, provider):
    memory = open_named()
    for rent in (900, 950):
        memory.add_facts(f"The user's rent is {rent} euros a month.", **ANA)
    system = provider.requests_of("router")[0].messages[0]["content"]
    assert '{"verdicts":[{"pair":integer,' in system and '"verdict":"' in system


@pytest.mark.parametrize("kept", [2_050, 4_096])
def test_a_prompt_that_the_server_cut_is_sent_again_in_parts(open_named, provider, kept):
    read = []

    def cutting(request):
        if (tokens := len(request.text) // 4) > 4_096:
            return counted(facts(), kept)
        read.append(request.input)
        return counted(facts(), tokens)

    provider.always("extractor", cutting)
    receipt = open_named(coverage_check=False).remember(FULL_WINDOW, **ANA)
    assert receipt.pending == [] and provider.calls("extractor") > len(read)
    assert all(json.dumps(said.strip())[:-1] in "".join(read) for said in FULL_WINDOW)


def test_context_window_bounds_every_request_and_is_given_to_ollama(open_named, provider):
    provider.always("responder", citing("river", "A walk."))
    memory = open_named("ollama", context_window=4_096)
    assert memory.remember(FULL_WINDOW + [f"x{said}" for said in FULL_WINDOW], **ANA).pending == []
    assert memory.answer("What did I tell my sister about?", **ANA).text == "A walk."
    for seen, request in zip(provider.seen, provider.requests, strict=True):
        options = seen.body["options"]
        assert len(request.text) // 4 + options["num_predict"] <= options["num_ctx"] == 4_096


@every_provider
def test_a_model_that_thinks_gets_room_for_it(provider, name):
    provider.queue("extractor", Reply("", "length"), GOOD, GOOD)
    model = f"{name}:{NAMES[name]}"
    chat = Chat(model, Settings(model=model, base_url=provider.root, api_key=KEY))
    schema = {"type": "object", "properties": {"facts": {"type": "string"}}}
    request = Request("extractor", [("user", SAID)], schema, {})
    assert [chat.complete(request).input_tokens for _ in range(2)] == [200, 100]
    assert [asked(name, seen.body)[2] for seen in provider.seen] == [4_096, 16_384, 16_384]


def test_thinking_that_uses_up_the_larger_cap_is_named(open_named, provider):
    provider.always("extractor", Reply("", "length"))
    reason = open_named().remember(SAID, **ANA).failed[0].reason
    assert "thinking" in reason and "max_output_tokens" in reason and "stronger" not in reason


def test_a_reply_that_is_all_reasoning_is_called_empty(open_named, provider):
    message = {"role": "assistant", "content": "", "reasoning_content": json.dumps(GOOD)}
    body = {"choices": [{"index": 0, "finish_reason": "stop", "message": message}]}
    provider.always("extractor", Raw(json.dumps(body)))
    reason = open_named().remember(SAID, **ANA).failed[0].reason
    assert "empty" in reason and "reasoning" in reason and "stronger" not in reason
