"""The scripted model behind the documented protocols of OpenAI, Anthropic, Google and Ollama.

Like the real services, it refuses a field that it does not know and a schema that it cannot
take. `seen` holds each request as it arrived. A `Refusal` step is sent with just that body.
"""

import json
import re
import zlib
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from tests.support.scripted import (
    Fault,
    Hangup,
    Raw,
    Reply,
    Request,
    ScriptedServer,
    _completion,
    _content,
    _Handler,
    agent_of,
)

_ANTHROPIC_FIELDS = {"model", "max_tokens", "messages", "system", "temperature", "stream"}
_ANTHROPIC_FIELDS |= {"output_config"}
_ANTHROPIC_LACKS = re.compile(r'"(minimum|maximum|maxItems|maxLength)":|"minItems": ([2-9]|\d\d)')
_GOOGLE_FIELDS = {"contents", "systemInstruction", "generationConfig", "safetySettings"}
_OLLAMA_FIELDS = {"model", "messages", "stream", "format", "options", "tools"}
_GOOGLE_MOST_ITEMS = 960
DIMENSIONS = 48


@dataclass(frozen=True)
class Refusal(Fault):
    body: object = None


class Seen(NamedTuple):
    path: str
    query: dict
    headers: dict
    body: dict


class ProviderServer(ScriptedServer):
    def __init__(self):
        super().__init__()
        self._http.RequestHandlerClass = _ProviderHandler
        self.root = self.url.removesuffix("/v1")
        self.seen, self.embedded, self.embedder_is_down = [], [], False


def vector(text):
    """Counts of hashed words, so that texts with the same words are near."""
    counts = [0.01] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()):
        counts[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    return counts


def _text(content):
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


class _ProviderHandler(_Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        url, headers = urlsplit(self.path), {k.lower(): v for k, v in self.headers.items()}
        self.server.script.seen.append(Seen(url.path, dict(parse_qsl(url.query)), headers, body))
        routes = {
            "/chat/completions$": self._openai,
            "(?<!/v1)/v1/messages$": self._anthropic,
            r"/v1beta/models/[^/]+:(streamG|g)enerateContent$": self._google,
            "(?<!/v1)/api/chat$": self._ollama,
            "/embeddings$|/api/embed$|:batchEmbedContents$": self._embed,
        }
        route = next((one for path, one in routes.items() if re.search(path, url.path)), None)
        return route(body) if route else self._refuse(404, "no such route")

    def _refuse(self, status, message, body=None):
        error = {"code": status, "type": "invalid_request_error", "message": message}
        plain = {"error": message} if "/api/" in self.path else {"type": "error", "error": error}
        self._send(status, json.dumps(body or plain))

    def _reply(self, body):
        """Run the script. Returns None if it has been answered with a fault."""
        step = self.server.script.respond(Request(body, {}))
        if isinstance(step, Hangup):
            self.server.script.closing.wait(step.seconds)
        elif isinstance(step, Fault):
            self._refuse(step.status, step.message, getattr(step, "body", None))
        elif isinstance(step, Raw):
            self._send(200, step.body)
        else:
            return step

    def _translated_reply(self, turns, schema):
        messages = [{"role": role, "content": _text(content)} for role, content in turns]
        body = {"messages": messages}
        if isinstance(schema, dict):
            name = agent_of(schema)
            body["response_format"] = {"json_schema": {"name": name, "schema": schema}}
        return self._reply(body)

    def _events(self, events, named=False):
        lines = (f"event: {e.get('type')}\n" * named + f"data: {json.dumps(e)}\n\n" for e in events)
        self._send(200, "".join(lines), "text/event-stream")

    def _openai(self, body):
        if reply := self._reply(body):
            self._answer(reply, body)

    def _anthropic(self, body):
        schema = body.get("output_config", {}).get("format", {}).get("schema")
        has_key = "x-api-key" in self.headers or "authorization" in self.headers
        if not has_key or "anthropic-version" not in self.headers:
            return self._refuse(401, "A key and a version are required")
        if body.keys() - _ANTHROPIC_FIELDS or "max_tokens" not in body:
            return self._refuse(400, "Extra inputs are not permitted")
        if _ANTHROPIC_LACKS.search(json.dumps(schema)):
            return self._refuse(400, "This constraint is not supported")
        turns = [("system", body["system"]), *((m["role"], m["content"]) for m in body["messages"])]
        if not (reply := self._translated_reply(turns, schema)):
            return None
        text, usage = _content(reply), {"input_tokens": 100, "output_tokens": 10}
        stop = {"stop_reason": "max_tokens" if reply.finish_reason == "length" else "end_turn"}
        message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"]}
        message |= {"content": [], "usage": usage}
        if not body.get("stream"):
            content = {"content": [{"type": "text", "text": text}]}
            return self._send(200, json.dumps(message | content | stop))
        deltas = ({"type": "text_delta", "text": text[n : n + 8]} for n in range(0, len(text), 8))
        block = {"type": "text", "text": ""}
        events = [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return self._events(events, named=True)

    def _google(self, body):
        schema = body["generationConfig"].get("responseJsonSchema")
        items = sum(map(int, re.findall(r'"maxItems": (\d+)', json.dumps(schema))))
        if "x-goog-api-key" not in self.headers:
            return self._refuse(403, "Method doesn't allow unregistered callers")
        if body.keys() - _GOOGLE_FIELDS or items > _GOOGLE_MOST_ITEMS:
            return self._refuse(400, "Request contains an invalid argument.")
        turns = [("system", body["systemInstruction"]["parts"])]
        turns += [(turn["role"], turn["parts"]) for turn in body["contents"]]
        if not (reply := self._translated_reply(turns, schema)):
            return None
        content = {"role": "model", "parts": [{"text": _content(reply)}]}
        reason = "MAX_TOKENS" if reply.finish_reason == "length" else "STOP"
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
        out = {"candidates": [{"content": content, "finishReason": reason}], "usageMetadata": usage}
        return self._events([out]) if "alt=sse" in self.path else self._send(200, json.dumps(out))

    def _ollama(self, body):
        if body.keys() - _OLLAMA_FIELDS:
            return self._refuse(400, "unknown field")
        turns = [(message["role"], message["content"]) for message in body["messages"]]
        if not (reply := self._translated_reply(turns, body.get("format"))):
            return None
        text = _content(reply)
        lines = [
            {"model": body["model"], "message": {"role": "assistant", "content": part}}
            | {"done": not part}
            for part in (*(text[n : n + 8] for n in range(0, len(text), 8)), "")
        ]
        lines[-1] |= {
            "done_reason": reply.finish_reason,
            "prompt_eval_count": 100,
            "eval_count": 10,
        }
        return self._send(200, "\n".join(map(json.dumps, lines)) + "\n", "application/x-ndjson")

    def _embed(self, body):
        script = self.server.script
        if script.embedder_is_down:
            return self._refuse(429, f"The quota of {self.headers.get('Authorization')} is spent")
        given = body.get("input") or [_text(one["content"]["parts"]) for one in body["requests"]]
        texts = [given] if isinstance(given, str) else given
        script.embedded.append(texts)
        vectors = list(map(vector, texts))
        if "requests" in body:
            out = {"embeddings": [{"values": one} for one in vectors]}
        elif "/api/" in self.path:
            out = {"model": body["model"], "embeddings": vectors}
        else:
            out = {"data": [{"index": n, "embedding": one} for n, one in enumerate(vectors)]}
        return self._send(200, json.dumps(out))


def counted(content, prompt_tokens):
    """A completion that says how much of the prompt was read."""
    body = _completion(Reply(content), {"model": "m"})
    body["usage"]["prompt_tokens"] = prompt_tokens
    return Raw(json.dumps(body))
