"""A request to a chat model and its completion, to and from LangChain's messages."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from memorist.text.split import estimate_tokens

Messages = list[tuple[str, Any]]

# Tokenizers cut at least here, so a prompt has about this many tokens or more.
_PIECE = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+|[^\w\s]+")
_LEAST_SHARE_READ = 0.7
# No context is so short, so a lower count is a cache's remainder or a placeholder.
_LEAST_CUT_PROMPT = 1_000
# Of a prompt past its context, Ollama keeps half the context and 2, and older versions all of it.
_USUAL_CUTS = {2**power + more for power in range(10, 16) for more in (0, 2)}
_OPEN_THOUGHT = re.compile(r"\s*<(?:think|thinking|reasoning)>")
_REFUSALS = ("content_filter", "refusal", "safety", "prohibited_content", "recitation")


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
    # Whether thinking took some of the output.
    thought: bool = False


def with_reply_format(request: Request, *, whole_schema: bool) -> Messages:
    """Show the reply's shape in the system message, since a server may ignore the schema."""
    if whole_schema:
        schema = json.dumps(request.schema, separators=(",", ":"))
        shown = f"The reply must match this JSON schema: {schema}"
    else:
        shown = f"The reply is JSON of this shape: {_shape(request.schema)}"
    (role, content), *rest = request.messages
    if role == "system":
        return [(role, f"{content}\n\n{shown}"), *rest]
    return [("system", shown), *request.messages]


def with_pictures(messages: Messages, pictures: Sequence[str]) -> Messages:
    if not pictures:
        return messages
    first = [role for role, _ in messages].index("user")
    images = [{"type": "image_url", "image_url": {"url": url}} for url in pictures]
    parts = [*images, {"type": "text", "text": messages[first][1]}]
    return [*messages[:first], ("user", parts), *messages[first + 1 :]]


def text_of(message: Any) -> str:
    """The reply's text, or the arguments of the tool call that carries it."""
    if calls := getattr(message, "tool_calls", None):
        return json.dumps(calls[0]["args"], ensure_ascii=False)
    return str(getattr(message, "text", message or ""))


def read_completion(message: Any, prompt: str) -> Completion:
    """Tokens are estimated when the server reports none."""
    text, details = text_of(message), getattr(message, "response_metadata", {})
    names = ("finish_reason", "stop_reason", "done_reason", "stopReason")
    reason = str(next(filter(None, map(details.get, names)), "")).lower()
    refusal = getattr(message, "additional_kwargs", {}).get("refusal")
    is_blocked = (details.get("prompt_feedback") or {}).get("block_reason")
    usage = getattr(message, "usage_metadata", None) or {}
    reasoning = usage.get("output_token_details", {}).get("reasoning")
    # Many servers count thought as output without saying so.
    is_mostly_unseen = usage.get("output_tokens", 0) > 2 * len(text) + 100
    return Completion(
        text=text,
        cut_off=reason in ("length", "max_tokens"),
        refused=bool(refusal or is_blocked) or reason in _REFUSALS,
        input_tokens=usage.get("input_tokens") or estimate_tokens(prompt),
        output_tokens=usage.get("output_tokens") or estimate_tokens(text),
        thought=bool(reasoning or is_mostly_unseen or not text or _OPEN_THOUGHT.match(text)),
    )


def was_cut(prompt: str, tokens_read: int) -> bool:
    """Whether a server's count shows that it dropped part of the prompt, as Ollama does."""
    if tokens_read < _LEAST_CUT_PROMPT:
        return False
    likely = len(prompt.encode()) // 4
    least = min(len(_PIECE.findall(prompt)), likely)
    is_usual_cut = tokens_read in _USUAL_CUTS and tokens_read < (
        likely if prompt.isascii() else least
    )
    return is_usual_cut or tokens_read < least * _LEAST_SHARE_READ


def _shape(node: Mapping[str, Any]) -> str:
    """A schema as an example with types for values, in a fraction of the tokens."""
    if "enum" in node:
        return "|".join(json.dumps(value, ensure_ascii=False) for value in node["enum"])
    if "anyOf" in node:
        return "|".join(map(_shape, node["anyOf"]))
    if "items" in node:
        return f"[{_shape(node['items'])}]"
    if "properties" not in node:
        return str(node.get("type", "object"))
    fields = [f'"{name}":{_shape(kind)}' for name, kind in node["properties"].items()]
    if len(fields) > 1 and all(map(str.isdigit, node["properties"])):
        fields[1:] = [f'and so on to "{len(fields)}"']
    return "{" + ",".join(fields) + "}"
