"""Calling a chat model: any OpenAI-compatible endpoint, or a LangChain model."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tenacity import Retrying, retry_if_exception, stop_after_attempt

from memorist.agents import faults
from memorist.domain.errors import InvalidInputError, ModelError
from memorist.domain.settings import Settings
from memorist.text.split import estimate_tokens

# Reasoning models, which insist on `max_completion_tokens`, spend it on thought too.
_REASONING_ALLOWANCE = 4


@dataclass(frozen=True)
class Request:
    agent: str
    messages: Sequence[tuple[str, Any]]
    schema: Mapping[str, Any]
    metadata: Mapping[str, object]
    # Given all of the reply so far, each time that it grows.
    on_text: Callable[[str], None] | None = None
    # Data URLs, which go with the first user message.
    pictures: Sequence[str] = ()


@dataclass(frozen=True)
class Completion:
    text: str
    cut_off: bool
    refused: bool
    input_tokens: int
    output_tokens: int


class Chat:
    """Learns which request options its server rejects, and leaves them out from then on."""

    def __init__(self, model: object, settings: Settings, callbacks: Sequence[Any] = ()) -> None:
        if not isinstance(model, str) and not hasattr(model, "invoke"):
            raise InvalidInputError(
                f"model must be a name or a LangChain chat model, not {type(model).__name__}."
            )
        if isinstance(model, str) and not model.strip():
            raise InvalidInputError("A model's name is empty. Name one, or leave it out.")
        self._given: Any = model
        self._settings, self._callbacks = settings, list(callbacks)
        named = getattr(model, "model_name", None) or getattr(model, "model", None)
        self.name = model if isinstance(model, str) else str(named or type(model).__name__)
        self._rejected: frozenset[str] = frozenset()

    def load(self) -> object:
        """Build the client now, instead of at the first call. It sends nothing."""
        return self._model

    def complete(self, request: Request) -> Completion:
        # A model object that retries by itself is left to it, so that only one layer does.
        own_retries = (
            not isinstance(self._given, str) and getattr(self._given, "max_retries", 0) != 0
        )
        retrying = Retrying(
            retry=retry_if_exception(faults.is_transient),
            wait=faults.pause,
            stop=stop_after_attempt(1 if own_retries else self._settings.transport_attempts),
            reraise=True,
        )
        rejected = self._rejected
        while True:
            try:
                completion = retrying(self._send, request, rejected)
            except ModelError:
                raise
            except Exception as error:
                option = faults.rejected_option(error, rejected) if self._is_openai else None
                if option is None:
                    address = self._settings.base_url
                    raise faults.explained(error, self.name, address, self._key) from error
                rejected |= {option}
            else:
                # Learnt only now: an error may name an option that was not its cause.
                self._rejected |= rejected
                return completion

    @cached_property
    def _model(self) -> Any:
        if not isinstance(self._given, str):
            return self._given
        settings = self._settings
        if not self._key and not (settings.base_url or os.environ.get("OPENAI_BASE_URL")):
            raise ModelError(
                f"The model {self.name} has no API key. Pass api_key (MEMORIST_API_KEY or "
                "OPENAI_API_KEY), or base_url (MEMORIST_BASE_URL) for a server that needs none."
            )
        from langchain_openai import ChatOpenAI

        options: dict[str, Any] = {"base_url": settings.base_url, "api_key": self._key or "none"}
        return ChatOpenAI(
            model=self._given,
            timeout=settings.timeout,
            max_retries=0,
            use_responses_api=False,
            **options,
        )

    @property
    def _key(self) -> str:
        given = self._settings.api_key
        return (given.get_secret_value() if given else os.environ.get("OPENAI_API_KEY", "")).strip()

    @property
    def _is_openai(self) -> bool:
        is_client = hasattr(self._given, "root_client")
        uses_chat_api = not getattr(self._given, "use_responses_api", False)
        return isinstance(self._given, str) or (is_client and uses_chat_api)

    def _send(self, request: Request, rejected: frozenset[str]) -> Completion:
        messages = list(request.messages)
        if not self._is_openai or "json_schema" in rejected:
            role, content = messages[0]
            schema = json.dumps(request.schema, separators=(",", ":"))
            messages[0] = (role, f"{content}\n\nThe reply must match this JSON schema: {schema}")
        sent = _with_pictures(messages, request.pictures)
        options = {"extra_body": self._body(request, rejected)} if self._is_openai else {}
        config = {
            "run_name": request.agent,
            "callbacks": self._handlers(),
            # Keeps our agents' output out of a host graph's message stream.
            "tags": ["nostream", "memorist", request.agent],
            "metadata": {**request.metadata, "agent": request.agent},
        }
        if request.on_text is None:
            # A host's streaming handler would otherwise turn this call into a stream.
            whole = {"stream": False} if self._is_openai else {}
            return _completion(self._model.invoke(sent, config, **options, **whole), messages)
        counted = self._is_openai and "stream_options" not in rejected
        usage = {"stream_usage": counted} if self._is_openai else {}
        message = None
        for chunk in self._model.stream(sent, config, **options, **usage):
            message = chunk if message is None else message + chunk
            request.on_text(str(message.text))
        return _completion(message, messages)

    def _handlers(self) -> Any:
        """The running graph's callbacks, for tracing, and the user's own."""
        from langchain_core.runnables.config import ensure_config, merge_configs

        return merge_configs(ensure_config(), {"callbacks": self._callbacks}).get("callbacks")

    def _body(self, request: Request, rejected: frozenset[str]) -> dict[str, Any]:
        """Sent as `extra_body`, the one route that returns text and usage for a bad reply too."""
        body: dict[str, Any] = {}
        if "json_schema" not in rejected:
            schema = {"name": request.agent, "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif "json_object" not in rejected:
            body["response_format"] = {"type": "json_object"}
        if "temperature" not in rejected and getattr(self._given, "temperature", None) is None:
            body["temperature"] = 0
        limit = self._settings.max_output_tokens
        if getattr(self._given, "max_tokens", None) is None:
            if "max_tokens" not in rejected:
                body["max_tokens"] = limit
            elif "max_completion_tokens" not in rejected:
                body["max_completion_tokens"] = limit * _REASONING_ALLOWANCE
        return body | (getattr(self._given, "extra_body", None) or {})


def _with_pictures(
    messages: list[tuple[str, Any]], pictures: Sequence[str]
) -> list[tuple[str, Any]]:
    if not pictures:
        return messages
    first = [role for role, _ in messages].index("user")
    images = [{"type": "image_url", "image_url": {"url": url}} for url in pictures]
    parts = [*images, {"type": "text", "text": messages[first][1]}]
    return [*messages[:first], ("user", parts), *messages[first + 1 :]]


def _completion(message: Any, sent: Sequence[tuple[str, Any]]) -> Completion:
    """Tokens are estimated when the server reports none."""
    text = str(getattr(message, "text", message or ""))
    details = getattr(message, "response_metadata", {})
    reason = str(details.get("finish_reason") or details.get("stop_reason") or "").lower()
    refusal = getattr(message, "additional_kwargs", {}).get("refusal")
    usage = getattr(message, "usage_metadata", None) or {}
    shown = "".join(content for _, content in sent if isinstance(content, str))
    return Completion(
        text=text,
        cut_off=reason in ("length", "max_tokens"),
        refused=bool(refusal) or reason in ("content_filter", "refusal"),
        input_tokens=usage.get("input_tokens") or estimate_tokens(shown),
        output_tokens=usage.get("output_tokens") or estimate_tokens(text),
    )
