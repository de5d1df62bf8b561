"""Telling a model endpoint's faults apart, by status, code and exception class."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Self

from langchain_core import exceptions
from tenacity import RetryCallState, wait_exponential, wait_random

from memorist.domain.endpoints import OPENAI, Endpoint, one_line, public_urls
from memorist.domain.errors import ModelError
from memorist.domain.times import now

# A caller is not held for longer: its work stays pending instead.
_LONGEST_PAUSE = 10.0
_backoff = wait_exponential(multiplier=0.5, max=_LONGEST_PAUSE) + wait_random(0, 0.25)
_STATUS_OF_CLASS = {
    exceptions.ModelInvalidRequestError: 400,
    exceptions.ModelAuthenticationError: 401,
    exceptions.ModelPermissionDeniedError: 403,
    exceptions.ModelNotFoundError: 404,
    exceptions.ModelRateLimitError: 429,
}
# By name, since clients come with `httpx` or `httpx2`, each with its own `TransportError`.
_UNREACHABLE = {"ConnectionError", "TimeoutError", "TransportError"}
_OVERFLOW_CODES = {"context_length_exceeded", "exceed_context_size_error"}
# vLLM, DeepSeek and OpenRouter give a full context no code of its own.
_OVERFLOW_WORDS = re.compile(r"context (length|window|size)|(prompt|input) is too long", re.I)
OVERFLOW_REMEDY = "Lower window_chars, or give the model a longer context and set context_window."


class ContextOverflowError(ModelError):
    """The request is longer than the model can read."""


class RequestRefusedError(ModelError):
    """The server works, but will not take this particular request."""


@dataclass(frozen=True)
class Fault:
    """What a client's exception and its causes say of a failed request."""

    errors: tuple[BaseException, ...]
    status: int | None
    # The error object in the response's body.
    body: dict[str, Any]
    retry_after: float | None

    @classmethod
    def of(cls, error: BaseException) -> Self:
        errors = tuple(_causes(error))
        status = next(filter(None, map(_status, errors)), None)
        body: dict[str, Any] = next(filter(None, map(_body, errors)), {})
        asked = (seconds for seconds in map(_retry_after, errors) if seconds is not None)
        return cls(errors, status, body, next(asked, None))

    @property
    def codes(self) -> set[str]:
        return {str(self.body.get(name)) for name in ("code", "type")}

    @property
    def text(self) -> str:
        """The client's words, and the server's if the client left them out."""
        said = str(self.errors[0]) or type(self.errors[0]).__name__
        message = self.body.get("message") or (json.dumps(self.body) if self.body else "")
        return said if str(message) in said else f"{said} - {message}"

    @property
    def is_overflow(self) -> bool:
        if self.status == 429:
            return False
        return bool(
            self.status == 413
            or self.codes & _OVERFLOW_CODES
            or isinstance(self.errors[0], exceptions.ContextOverflowError)
            or (self.status in (None, 400, 422, 500) and _OVERFLOW_WORDS.search(self.text))
        )

    @property
    def is_refusal(self) -> bool:
        return self.status in (400, 422)

    @property
    def is_transient(self) -> bool:
        if self.is_overflow or "insufficient_quota" in self.codes:
            return False
        if self.status is not None:
            return self.status in (408, 409, 429) or self.status >= 500
        classes = {kind.__name__ for error in self.errors for kind in type(error).__mro__}
        return bool(classes & _UNREACHABLE or getattr(self.errors[0], "is_retryable", False))


def is_worth_retrying(error: BaseException) -> bool:
    fault = Fault.of(error)
    return fault.is_transient and (fault.retry_after or 0) <= _LONGEST_PAUSE


def pause(state: RetryCallState) -> float:
    """As long as `Retry-After` asks, else an exponential back-off."""
    error = state.outcome.exception() if state.outcome else None
    asked = Fault.of(error).retry_after if error else None
    return _backoff(state) if asked is None else asked


def explained(error: Exception, name: str, endpoint: Endpoint) -> ModelError:
    """Name the cause and the remedy. The text is kept in the ledger, so it holds no secret."""
    fault = Fault.of(error)
    place = f" at {public_urls(endpoint.url)}" if endpoint.url else ""
    what = f"The model {name}{place} failed: {one_line(endpoint.without_secrets(fault.text))}."
    if fault.is_overflow:
        return ContextOverflowError(f"{what} {OVERFLOW_REMEDY}")
    if fault.status in (401, 403):
        other = "" if endpoint.provider == OPENAI else ", or the provider's own variable"
        return ModelError(f"{what} Check api_key (MEMORIST_API_KEY){other}.")
    if fault.is_transient and (fault.retry_after or 0) > _LONGEST_PAUSE:
        return ModelError(
            f"{what} It is past its rate limit or busy: try again in {fault.retry_after:,.0f} s."
        )
    if fault.status in (402, 429):
        return ModelError(f"{what} Check the account's credit and rate limit, or try again later.")
    if fault.status == 404:
        return ModelError(f"{what} Check the model's name (MEMORIST_MODEL) and base_url.")
    if fault.is_refusal:
        return RequestRefusedError(
            f"{what} It refuses this request; `memorist doctor` tests the model's name and key."
        )
    return ModelError(
        f"{what} Check that it is running and that base_url (MEMORIST_BASE_URL) is right, or "
        "raise the timeout setting; `memorist doctor` tests it."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    found = (
        getattr(error, "status_code", None),
        getattr(error, "code", None),
        getattr(response, "status_code", None),
        _body(error).get("code"),
        *(status for kind, status in _STATUS_OF_CLASS.items() if isinstance(error, kind)),
    )
    return next((status for status in found if isinstance(status, int) and status >= 400), None)


def _body(error: BaseException) -> dict[str, Any]:
    # Some gateways answer 200 with an error in the body, which LangChain raises as its argument.
    given = next((argument for argument in error.args if isinstance(argument, dict)), None)
    body = getattr(error, "body", None) or getattr(error, "details", None) or given
    # Gemini sends a list of errors, and xAI a string.
    body = body[0] if isinstance(body, list) else body
    body = body.get("error", body) if isinstance(body, dict) else body
    return body if isinstance(body, dict) else {"message": body} if isinstance(body, str) else {}


def _retry_after(error: BaseException) -> float | None:
    asked = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    for seconds in (float, lambda text: (parsedate_to_datetime(text) - now()).total_seconds()):
        try:
            return max(0.0, float(seconds(asked)))
        except (TypeError, ValueError):
            continue
    return None
