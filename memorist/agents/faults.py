"""Telling a model endpoint's faults apart."""

import re
from email.utils import parsedate_to_datetime

from tenacity import RetryCallState, wait_exponential, wait_random

from memorist.domain.checks import encodable
from memorist.domain.errors import ModelError
from memorist.domain.times import now

_LONGEST_PAUSE = 60.0
# Shorter keys are placeholders, such as "none" or "ollama".
_SHORTEST_SECRET = 8
_backoff = wait_exponential(multiplier=0.5, max=20) + wait_random(0, 0.25)
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|too many tokens|prompt is too long|input is too long", re.I
)
# In the order that they are given up; each with how a server names it when rejecting it.
_OPTIONS = {
    "temperature": "temperature",
    "stream_options": "stream_options",
    "max_tokens": r"max_tokens",
    "max_completion_tokens": "max_completion_tokens",
    "json_schema": r"schema|response.?format|structured|grammar",
    "json_object": r"json_object|response.?format|json mode",
}
# A server with a short context counts the cap against it, however short the input is.
_OUTPUT_CAPS = dict.fromkeys(
    ("max_tokens", "max_completion_tokens"), r"max_(completion_)?tokens|in the completion"
)


class ContextOverflowError(ModelError):
    """The request is longer than the model can read."""


class RequestRefusedError(ModelError):
    """The server works, but will not take this particular request."""


def is_transient(error: BaseException) -> bool:
    status = _status(error)
    if status is not None:
        out_of_credit = "insufficient_quota" in str(error)
        lasting = out_of_credit or _OVERFLOW.search(str(error))
        return (status in (408, 409, 429) or status >= 500) and not lasting
    names = "".join(kind.__name__ for kind in type(error).__mro__)
    return any(word in names for word in ("Connect", "Timeout", "Transport"))


def pause(state: RetryCallState) -> float:
    """As long as `Retry-After` asks, else an exponential back-off."""
    error = state.outcome.exception() if state.outcome else None
    asked = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    for seconds in (float, lambda text: (parsedate_to_datetime(text) - now()).total_seconds()):
        try:
            return min(max(0.0, float(seconds(asked))), _LONGEST_PAUSE)
        except (TypeError, ValueError):
            continue
    return _backoff(state)


def rejected_option(error: Exception, dropped: frozenset[str]) -> str | None:
    """The request option that this error complains of, if it has not been dropped yet."""
    text = str(error)
    if _status(error) not in (400, 422, 500, 501):
        return None
    signs = _OUTPUT_CAPS if _OVERFLOW.search(text) else _OPTIONS
    named = (name for name, sign in signs.items() if re.search(sign, text, re.IGNORECASE))
    return next((name for name in named if name not in dropped), None)


def explained(error: Exception, model: str, base_url: str | None, key: str) -> ModelError:
    """Its text is kept in the ledger, so a key that the server echoes is left out."""
    said = str(error).replace(key, "[key]") if len(key) >= _SHORTEST_SECRET else str(error)
    status, cause = (
        _status(error),
        " ".join(encodable(said).replace("\0", " ").split())[:300].rstrip("."),
    )
    address = re.sub(r"//[^/]*@", "//", base_url or "")
    what = f"The model {model}{f' at {address}' if address else ''} failed: {cause}."
    if status == 413 or _OVERFLOW.search(str(error)):
        return ContextOverflowError(f"{what} Lower window_chars, or use a longer context.")
    if status in (401, 403):
        return ModelError(f"{what} Check api_key (MEMORIST_API_KEY).")
    if status in (402, 429):
        return ModelError(f"{what} Check the account's credit and rate limit, or try again later.")
    if status == 404:
        return ModelError(f"{what} Check the model's name (MEMORIST_MODEL) and base_url.")
    if status in (400, 422):
        return RequestRefusedError(f"{what} Check the model's name; `memorist doctor` tests it.")
    return ModelError(
        f"{what} Check that it is running and that base_url (MEMORIST_BASE_URL) is right, or "
        "raise the timeout setting; `memorist doctor` tests it."
    )


def _status(error: BaseException) -> int | None:
    status = getattr(error, "status_code", None)
    # Some gateways answer 200 with an error in the body, which LangChain raises as it is.
    if status is None and error.args and isinstance(error.args[0], dict):
        status = error.args[0].get("code")
    return status if isinstance(status, int) else None
