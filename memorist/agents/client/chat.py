"""Calling a chat model: one that is named, or a LangChain model with any fallbacks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_attempt

from memorist.agents.client import clients, faults
from memorist.agents.client.messages import (
    Completion,
    Request,
    read_completion,
    text_of,
    was_cut,
    with_pictures,
    with_reply_format,
)
from memorist.domain.endpoints import OPENAI, PROVIDERS, Endpoint, endpoint_of, endpoint_of_client
from memorist.domain.errors import InvalidInputError, ModelError
from memorist.domain.settings import Settings
from memorist.text.split import estimate_tokens

__all__ = ["Chat", "Completion", "Request"]

# A model that thinks spends its output cap on that too.
_THINKING_ALLOWANCE = 4
_LEAST_REPLY_TOKENS = 512
_CAPS = ("max_tokens", "max_completion_tokens")
_FORMATS = ("json_schema", "json_object")
# What a request can do without, in the order that it is given up, and the parameter of each.
_PARAMETERS = {
    "temperature": ("temperature",),
    "stream_options": ("stream_options",),
    "max_tokens": ("max_tokens",),
    "max_completion_tokens": _CAPS,
    "json_schema": ("response_format", "schema", "grammar"),
    "json_object": ("response_format", "json_object"),
}
_UNUSED_FORMATS = {"json_object": _FORMATS[:1], "prompt": _FORMATS}


class Chat:
    """Sends one plain request, and a plainer one from then on if its server takes only that."""

    def __init__(self, model: object, settings: Settings, callbacks: Sequence[Any] = ()) -> None:
        self._fallbacks: list[Chat] = []
        self._falls_back_on: tuple[type[BaseException], ...] = ()
        # Each provider of `with_fallbacks` needs a request in its own terms.
        if {"runnable", "fallbacks"} <= (fields := getattr(model, "__dict__", {})).keys():
            self._fallbacks = [Chat(other, settings, callbacks) for other in fields["fallbacks"]]
            model, self._falls_back_on = fields["runnable"], fields["exceptions_to_handle"]
        if isinstance(model, str):
            self.name, self._endpoint = model, _named_endpoint(model, settings)
        elif hasattr(model, "invoke"):
            named = getattr(model, "model_name", None) or getattr(model, "model", None)
            self.name = str(named or type(model).__name__)
            self._endpoint = endpoint_of_client(model, self.name)
        else:
            raise InvalidInputError(
                f"model must be a name or a LangChain chat model, not {type(model).__name__}."
            )
        self._given, self._settings, self._callbacks = model, settings, list(callbacks)
        self._dropped = frozenset(_UNUSED_FORMATS.get(settings.structured_output, ()))
        # The agents whose requests the server has taken.
        self._served: set[str] = set()
        self._thinks = False

    def load(self) -> object:
        """Build the client now, instead of at the first call. It sends nothing."""
        return self._model

    def complete(self, request: Request) -> Completion:
        try:
            return self._complete(request)
        except ModelError as error:
            if isinstance(error.__cause__ or error, self._falls_back_on):
                for fallback in self._fallbacks:
                    try:
                        return fallback.complete(request)
                    except ModelError as also:
                        error.args = (f"{error} {also}",)
            raise

    @cached_property
    def _model(self) -> Any:
        if isinstance(self._given, str):
            return clients.build_client(self._endpoint, self._settings)
        return clients.adopt_client(self._given, self._settings)

    def _complete(self, request: Request) -> Completion:
        had_allowance = self._thinks
        first = self._negotiate(request)
        if had_allowance or not (first.cut_off and first.thought):
            return first
        self._thinks = True
        second = self._negotiate(request)
        return replace(
            second,
            input_tokens=first.input_tokens + second.input_tokens,
            output_tokens=first.output_tokens + second.output_tokens,
        )

    def _negotiate(self, request: Request) -> Completion:
        """Send the request, without more of its options each time that it is refused."""
        # A model object that retries by itself is left to it, so that only one layer does.
        own_retries = not isinstance(self._given, str) and clients.retries_itself(self._given)
        retrying = Retrying(
            retry=retry_if_exception(faults.is_worth_retrying),
            wait=faults.pause,
            stop=stop_after_attempt(1 if own_retries else self._settings.transport_attempts),
            reraise=True,
        )
        dropped = self._dropped
        while True:
            try:
                completion = retrying(self._send, request, dropped)
            except ModelError:
                raise
            except Exception as error:
                if not (more := self._next_to_drop(faults.Fault.of(error), request, dropped)):
                    raise faults.explained(error, self.name, self._endpoint) from error
                dropped |= more
            else:
                # Learnt only now: the refusal may have had another cause.
                self._dropped |= dropped
                self._served.add(request.agent)
                return completion

    def _next_to_drop(
        self, fault: faults.Fault, request: Request, dropped: frozenset[str]
    ) -> set[str]:
        """The option whose parameter the error names; failing that the schema, and then all."""
        left = [option for option in _PARAMETERS if option not in dropped]
        if self._settings.structured_output != "auto":
            left = [option for option in left if option not in _FORMATS]
        if fault.is_overflow:
            # A server with a short context counts the cap against it, however short the input is.
            blames_cap = any(word in fault.text for word in (*_CAPS, "in the completion"))
            return {cap for cap in _CAPS if cap in left and blames_cap}
        if not fault.is_refusal and fault.status not in (500, 501):
            return set()
        said = f"{fault.body.get('param')} {fault.text}".lower()
        for option in left:
            if any(parameter in said for parameter in _PARAMETERS[option]):
                return {option}
        if not fault.is_refusal or request.agent in self._served:
            return set()
        return {"json_schema"} if "json_schema" in left else set(left)

    def _send(self, request: Request, dropped: frozenset[str]) -> Completion:
        messages = with_reply_format(request, whole_schema="json_schema" in dropped)
        prompt = "\n".join(content for _, content in messages if isinstance(content, str))
        model = clients.with_options(self._model, self._options(request, prompt, dropped))
        sent = with_pictures(messages, request.pictures)
        config = {
            "run_name": request.agent,
            "callbacks": self._handlers(),
            # Keeps our agents' output out of a host graph's message stream.
            "tags": ["nostream", "memorist", request.agent],
            "metadata": {**request.metadata, "agent": request.agent},
        }
        message = None
        for part in model.stream(sent, config) if request.on_text else [model.invoke(sent, config)]:
            if (chunk := part.get("raw") if isinstance(part, dict) else part) is not None:
                message = chunk if message is None else message + chunk
                if request.on_text:
                    request.on_text(text_of(message))
        completion = read_completion(message, prompt)
        if was_cut(prompt, completion.input_tokens):
            raise faults.ContextOverflowError(
                f"The model {self.name} read only {completion.input_tokens:,} tokens of about "
                f"{estimate_tokens(prompt):,}: its server cut the prompt. {faults.OVERFLOW_REMEDY}"
            )
        return completion

    def _options(self, request: Request, prompt: str, dropped: frozenset[str]) -> clients.Options:
        settings = self._settings
        cap_name = next((name for name in _CAPS if name not in dropped), None)
        # It is reasoning models that insist on the second name.
        thinks = self._thinks or cap_name == "max_completion_tokens"
        cap = settings.max_output_tokens * (_THINKING_ALLOWANCE if thinks else 1)
        if settings.context_window:
            size = estimate_tokens(prompt)
            if settings.context_window - size < min(cap, _LEAST_REPLY_TOKENS):
                raise faults.ContextOverflowError(
                    f"The {request.agent}'s prompt of about {size:,} tokens leaves no room for a "
                    f"reply in {settings.context_window:,}. {faults.OVERFLOW_REMEDY}"
                )
            cap = min(cap, settings.context_window - size)
        return clients.Options(
            name=request.agent,
            schema=None if "json_schema" in dropped else request.schema,
            json_mode="json_object" not in dropped,
            temperature=None if "temperature" in dropped else 0,
            max_tokens=cap if cap_name else None,
            cap_name=cap_name or _CAPS[0],
            streams=request.on_text is not None,
            stream_usage="stream_options" not in dropped,
            timeout=settings.timeout,
        )

    def _handlers(self) -> Any:
        """The running graph's callbacks, for tracing, and the user's own."""
        from langchain_core.runnables.config import ensure_config, merge_configs

        return merge_configs(ensure_config(), {"callbacks": self._callbacks}).get("callbacks")


def _named_endpoint(name: str, settings: Settings) -> Endpoint:
    endpoint = endpoint_of(name, settings)
    if not endpoint.model.strip():
        raise InvalidInputError("A model's name is empty. Name one, or leave it out.")
    prefix, colon, _ = name.partition(":")
    # Of OpenAI's own names only fine-tuned ones have a colon, so this text is meant for another.
    is_stray = colon and prefix not in (*PROVIDERS, "ft")
    if is_stray and endpoint.provider == OPENAI and not endpoint.url:
        raise InvalidInputError(
            f"The model {name} names no provider that LangChain knows. Start it with one, such as "
            "'ollama:', 'anthropic:' or 'google_genai:', or give its server's base_url."
        )
    return endpoint
