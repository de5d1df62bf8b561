"""LangChain's chat clients: building one from a name, and putting options in its own terms."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from memorist.domain.endpoints import OPENAI, Endpoint, one_line
from memorist.domain.errors import ModelError, error_text
from memorist.domain.settings import Settings

# Ollama's own default, 4,096 tokens, holds neither a full window nor an answer's memories.
_OLLAMA_CONTEXT = 16_384


@dataclass(frozen=True)
class Options:
    """What one request asks of any provider. A model object's own values win over these."""

    name: str
    # None asks for no schema.
    schema: Mapping[str, Any] | None
    json_mode: bool
    temperature: float | None
    max_tokens: int | None
    # What OpenAI's protocol is to call `max_tokens`.
    cap_name: str
    streams: bool
    stream_usage: bool
    timeout: float

    @property
    def response_format(self) -> dict[str, Any] | None:
        """OpenAI's form, which LangChain's Anthropic, Google and Ollama clients translate."""
        if self.schema is None:
            return {"type": "json_object"} if self.json_mode else None
        schema = {"name": self.name, "strict": True, "schema": self.schema}
        return {"type": "json_schema", "json_schema": schema}


def build_client(endpoint: Endpoint, settings: Settings) -> Any:
    """Make the provider's client, with its own retries off. It sends nothing."""
    provider, name = endpoint.provider, f"{endpoint.provider}:{endpoint.model}"
    options = endpoint.client_options(settings.timeout)
    if provider == OPENAI:
        if not endpoint.key and not endpoint.url:
            raise ModelError(
                f"The model {endpoint.model} has no API key. Pass api_key (MEMORIST_API_KEY or "
                "OPENAI_API_KEY), or base_url (MEMORIST_BASE_URL) for a server that needs none."
            )
        options["use_responses_api"] = False
    if provider == "ollama":
        options["num_ctx"] = settings.context_window or _OLLAMA_CONTEXT
    else:
        # Google counts attempts, and reads 0 as its default.
        options |= {"timeout": settings.timeout, "max_retries": int(provider == "google_genai")}
    if provider == "anthropic" and endpoint.query:
        options["model_kwargs"] = {"extra_query": endpoint.query}
    from langchain.chat_models import init_chat_model

    try:
        return init_chat_model(endpoint.model, model_provider=provider, **options)
    except Exception as error:
        # LangChain's own words name the package or the variable that is missing.
        cause = one_line(endpoint.without_secrets(error_text(error)))
        raise ModelError(f"The model {name} cannot be set up: {cause}.") from error


def adopt_client(model: Any, settings: Settings) -> Any:
    """Return a caller's model, or for Ollama, which takes no timeout in a call, a copy with one."""
    if _package(model) != "langchain_ollama" or _unwrapped(model) is not model:
        return model
    own = {name: getattr(model, name) for name in model.model_fields_set}
    own["client_kwargs"] = {"timeout": settings.timeout, **(model.client_kwargs or {})}
    own["num_ctx"] = model.num_ctx or settings.context_window
    return type(model)(**own | {"validate_model_on_init": False})


def retries_itself(model: Any) -> bool:
    once = int(_package(model) == "langchain_google_genai")
    return bool(getattr(_unwrapped(model), "max_retries", 0) != once)


def with_options(model: Any, options: Options) -> Any:
    """Return a runnable that gives a message, or a dict with the message under "raw"."""
    return _BINDERS.get(_package(model), _bind_other)(model, options)


def _bind_openai(model: Any, options: Options) -> Any:
    own = _unwrapped(model)
    if own.use_responses_api:
        return _bind_other(model, options)
    body = _given(
        response_format=options.response_format,
        temperature=options.temperature if own.temperature is None else None,
        **{options.cap_name: options.max_tokens if own.max_tokens is None else None},
    )
    # Without `stream`, a host's streaming handler would turn this call into a stream.
    mode = {"stream_usage": options.stream_usage} if options.streams else {"stream": False}
    timeout = _given(timeout=None if own.request_timeout else options.timeout)
    # `extra_body` is the one route that returns text and usage for a bad reply too.
    return _bind(model, extra_body=body | (own.extra_body or {}), **mode, **timeout)


def _bind_anthropic(model: Any, options: Options) -> Any:
    own = _unwrapped(model)
    # The client fills in the model's largest cap if it is given none.
    has_cap = own.thinking or own.max_tokens != (own.profile or {}).get("max_output_tokens", 4096)
    return _bind(
        model,
        response_format=options.response_format if options.schema else None,
        temperature=None if own.thinking or own.temperature is not None else options.temperature,
        max_tokens=None if has_cap else options.max_tokens,
        timeout=own.default_request_timeout or options.timeout,
    )


def _bind_google(model: Any, options: Options) -> Any:
    own = _unwrapped(model)
    return _bind(
        model,
        response_format=options.response_format,
        temperature=None if "temperature" in own.model_fields_set else options.temperature,
        max_output_tokens=own.max_output_tokens or options.max_tokens,
        timeout=own.timeout or options.timeout,
    )


def _bind_ollama(model: Any, options: Options) -> Any:
    tuned = _with_fields(model, temperature=options.temperature, num_predict=options.max_tokens)
    return _bind(tuned, format=options.schema or ("json" if options.json_mode else None))


def _bind_other(model: Any, options: Options) -> Any:
    tuned = _with_fields(model, temperature=options.temperature, max_tokens=options.max_tokens)
    if not options.schema or not hasattr(tuned, "with_structured_output"):
        return tuned
    schema = {"title": options.name, "description": "The reply.", **options.schema}
    try:
        return tuned.with_structured_output(schema, include_raw=True)
    except NotImplementedError:
        # The prompt shows the reply's shape.
        return tuned


_BINDERS: dict[str, Callable[[Any, Options], Any]] = {
    "langchain_openai": _bind_openai,
    "langchain_anthropic": _bind_anthropic,
    "langchain_google_genai": _bind_google,
    "langchain_ollama": _bind_ollama,
}


def _package(model: Any) -> str:
    """The known package that the model's class comes from. Asking by class would import each."""
    packages = (kind.__module__.partition(".")[0] for kind in type(_unwrapped(model)).__mro__)
    return next((package for package in packages if package in _BINDERS), "")


def _unwrapped(model: Any) -> Any:
    """The model inside `bind`, `with_config` or `with_retry`."""
    from langchain_core.runnables.base import RunnableBindingBase

    return _unwrapped(model.bound) if isinstance(model, RunnableBindingBase) else model


def _bind(model: Any, **values: Any) -> Any:
    """Bind the values that are given, under any that the caller has bound."""
    return model.bind(**_given(**values) | getattr(model, "kwargs", {}))


def _with_fields(model: Any, **values: Any) -> Any:
    """Copy the model with those of the fields that it has and leaves empty."""
    fields = getattr(type(model), "model_fields", {})
    empty = {k: v for k, v in _given(**values).items() if k in fields and getattr(model, k) is None}
    return model.model_copy(update=empty) if empty else model


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
