"""A scripted OpenAI-compatible server on loopback.

    server.queue("extractor", Fault(429, retry_after=0), facts(fact("The user likes tea.", 1)))
    server.always("router", verdicts("repeat"))
    assert len(server.requests_of("extractor")) == 2

A step is a dict or list (sent as JSON), a string (sent as it is), a `Reply`, a `Fault`, a `Raw`
body, a `Hangup`, or a function from the `Request` to one of these. An agent with no step left
gets the emptiest reply that its schema allows, which for the verifier is "supported".

An extractor's fact with no `quotes` quotes the whole of the messages that it cites, unless its
text stands in one. To send none, give `quotes=[]`.
"""

import json
import re
import threading
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted-model"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 10

_SCHEMA_IN_PROMPT = "must match this JSON schema: "
_AGENT_BY_FIELD = {"facts": "extractor", "verdicts": "router", "citations": "responder"}
_AGENT_BY_FIELD |= {"replacements": "linker", "notes": "evolver", "evidence": "synthesizer"}
_AGENT_BY_FIELD |= {"rulings": "verifier"}
_STRING = r'"(?:[^"\\]|\\.)*"'


@dataclass(frozen=True)
class Reply:
    content: object = ""
    finish_reason: str = "stop"
    refusal: str | None = None
    usage: bool = True


@dataclass(frozen=True)
class Fault:
    status: int
    message: str = "scripted fault"
    retry_after: object = None
    code: str | None = None


@dataclass(frozen=True)
class Raw:
    """A 200 response that is not a chat completion."""

    body: str
    content_type: str = "application/json"


@dataclass(frozen=True)
class Hangup:
    """Closes the connection without a response, after a silence of `seconds`."""

    seconds: float = 0


@dataclass(frozen=True)
class Request:
    body: dict
    headers: dict

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def text(self):
        """Everything that the model is shown."""
        return "\n".join(str(message["content"]) for message in self.messages)

    @property
    def input(self):
        """The first user message: the task without its instructions."""
        return next(message["content"] for message in self.messages if message["role"] == "user")

    @property
    def schema(self):
        if named := self.body.get("response_format", {}).get("json_schema"):
            return named["schema"]
        _, found, rest = self.text.partition(_SCHEMA_IN_PROMPT)
        return json.JSONDecoder().raw_decode(rest)[0] if found else {}

    @property
    def agent(self):
        if named := self.body.get("response_format", {}).get("json_schema"):
            return named["name"]
        return agent_of(self.schema)

    @property
    def lines(self):
        """The numbered lines of the input, by number."""
        return {int(n): line for n, line in re.findall(r"^(\d+)\. (.*)$", self.input, re.MULTILINE)}

    def quoted(self, number):
        """The stored texts on one numbered line."""
        return [json.loads(text) for text in re.findall(_STRING, self.lines[number])]

    def number_of(self, words):
        """The number of the first line that holds these words."""
        return next(number for number, line in self.lines.items() if words in line)

    def uses(self, option):
        return option in self.body or self.body.get("response_format", {}).get("type") == option


def agent_of(schema):
    fields = schema.get("properties", {})
    return next((agent for name, agent in _AGENT_BY_FIELD.items() if name in fields), "unknown")


def fact(text, *messages, **fields):
    return {"text": text, "messages": list(messages or [1]), **fields}


def facts(*found, topics=()):
    """An extractor's reply."""
    return {"facts": list(found), "topics": list(topics)}


def ruling(verdict):
    """A verifier that says the same of every claim about notes."""
    return lambda request: {"rulings": {n: {"verdict": verdict} for n in request.lines}}


def verbatim(request):
    """An extractor that makes each of the user's messages a fact, word for word."""
    said = [number for number, line in request.lines.items() if 'user: "' in line]
    return facts(*(fact(request.quoted(number)[0], number) for number in said))


def verdicts(verdict, text="", stored_about="", new_about=""):
    """A router that says the same of every pair."""
    fields = {"verdict": verdict, "text": text, "stored_about": stored_about}
    return lambda request: {
        "verdicts": [{"pair": pair, **fields, "new_about": new_about} for pair in request.lines]
    }


def citing(words, answer):
    """A responder that cites the first memory holding these words."""
    return lambda request: {"citations": [request.number_of(words)], "answer": answer}


def linking(*pairs, relation="shared_topic", reason="the same matter"):
    """A linker that joins, for each pair of words, the notes that hold them if both are shown."""

    def reply(request):
        found = [numbers for pair in pairs if (numbers := _shown_pair(request, pair))]
        return {"links": [ends | {"relation": relation, "reason": reason} for ends in found]}

    return reply


def replacing(*pairs, about="user: the same thing"):
    """A linker that calls each such pair a replacement."""

    def reply(request):
        found = [numbers for pair in pairs if (numbers := _shown_pair(request, pair))]
        slots = {"new_about": about, "other_about": about}
        return {"replacements": [ends | slots for ends in found], "links": []}

    return reply


def _shown_pair(request, pair):
    if not all(any(words in line for line in request.lines.values()) for words in pair):
        return None
    new, other = sorted(map(request.number_of, pair))
    newest = request.schema["properties"]["links"]["items"]["properties"]["new"]["maximum"]
    return {"new": new, "other": other} if new <= newest else None


def revising(words, **fields):
    """An evolver that revises the note holding these words."""

    def reply(request):
        notes = request.input.partition("\nLinks:")[0]
        [number] = re.findall(rf"^(\d+)\. [^\"]*\"[^\"]*{re.escape(words)}", notes, re.MULTILINE)
        return {"notes": [{"note": int(number), **fields}]}

    return reply


def emptiest(schema):
    if "enum" in schema:
        return schema["enum"][0]
    kind = schema.get("type", "object")
    if kind == "object":
        return {name: emptiest(field) for name, field in schema.get("properties", {}).items()}
    if kind == "array":
        return [emptiest(schema["items"]) for _ in range(schema.get("minItems", 0))]
    if kind in ("integer", "number"):
        return schema.get("minimum", 0)
    return {"string": "", "boolean": False}.get(kind)


def unscripted(request):
    return verdicts("separate")(request) if request.agent == "router" else emptiest(request.schema)


def _with_quotes(reply, request):
    """Fill in the quotes that a script for a chat leaves out."""
    is_a_chat = request.agent == "extractor" and "Give each fact its" in request.text
    if not (is_a_chat and isinstance(reply, dict) and isinstance(reply.get("facts"), list)):
        return reply

    def quoting(found):
        if not isinstance(found, dict) or not isinstance(found.get("messages"), list):
            return found
        said = [request.quoted(n)[-1] for n in request.lines if n in found["messages"]]
        is_verbatim = any(str(found.get("text")) in text for text in said)
        return {"quotes": [found["text"]] if is_verbatim else said} | found

    return reply | {"facts": list(map(quoting, reply["facts"]))}


class ScriptedServer:
    """Use as a context manager. `url` is the `base_url`; `requests` holds all that arrived."""

    def __init__(self):
        self.requests = []
        self.script_errors = []
        self.closing = threading.Event()
        self._queues, self._standing, self._rejected = defaultdict(deque), {}, []
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()
        if self.script_errors:
            raise AssertionError("A scripted step raised.") from self.script_errors[0]

    def queue(self, agent, *steps):
        """One step for each of the agent's next requests."""
        self._queues[agent].extend(steps)

    def always(self, agent, step):
        """The step for whenever the agent's queue is empty. The agent "*" is every other one."""
        self._standing[agent] = step

    def reject(self, *options):
        """Answer 400 to a request that uses one of these keys or response formats."""
        self._rejected.extend(options)

    def requests_of(self, agent):
        return [request for request in self.requests if request.agent == agent]

    def calls(self, agent):
        return len(self.requests_of(agent))

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            if option := next(filter(request.uses, self._rejected), None):
                return Fault(400, f"Unsupported parameter: '{option}' is not supported here.")
            waiting = self._queues[request.agent]
            standing = self._standing.get(request.agent, self._standing.get("*", unscripted))
            step = waiting.popleft() if waiting else standing
        try:
            step = _with_quotes(step(request) if callable(step) else step, request)
        except Exception as error:
            self.script_errors.append(error)
            return Fault(418, f"The script raised {error!r}.")
        return step if isinstance(step, Reply | Fault | Raw | Hangup) else Reply(step)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(200, json.dumps({"object": "list", "data": [{"id": MODEL, "object": "model"}]}))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self._send(404, json.dumps({"error": {"message": "no such route"}}))
        headers = {name.lower(): value for name, value in self.headers.items()}
        match self.server.script.respond(Request(body, headers)):
            case Hangup(seconds):
                self.server.script.closing.wait(seconds)
            case Raw(text, content_type):
                self._send(200, text, content_type)
            case Fault(status, message, retry_after, code):
                error = json.dumps({"error": {"message": message, "code": code}})
                self._send(status, error, retry_after=retry_after)
            case reply:
                self._answer(reply, body)

    def _answer(self, reply, body):
        if not body.get("stream"):
            return self._send(200, json.dumps(_completion(reply, body)))
        events = [*map(json.dumps, _chunks(reply, body)), "[DONE]"]
        self._send(200, "".join(f"data: {e}\n\n" for e in events), "text/event-stream")

    def _send(self, status, text, content_type="application/json", retry_after=None):
        data = text.encode()
        # A client that has timed out is no longer listening.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(data)))
            if retry_after is not None:
                self.send_header("Retry-After", str(retry_after))
            self.end_headers()
            self.wfile.write(data)


def _content(reply):
    plain = isinstance(reply.content, str | None)
    return reply.content if plain else json.dumps(reply.content, ensure_ascii=False)


def _envelope(kind, body, choices, counted):
    envelope = {"id": "c", "object": kind, "created": 0, "model": body["model"], "choices": choices}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return envelope | ({"usage": usage} if counted else {})


def _completion(reply, body):
    message = {"role": "assistant", "content": _content(reply), "refusal": reply.refusal}
    choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
    return _envelope("chat.completion", body, [choice], reply.usage)


def _chunks(reply, body):
    def chunk(delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _envelope("chat.completion.chunk", body, [choice], counted=False)

    text = _content(reply) or ""
    yield chunk({"role": "assistant", "content": "", "refusal": reply.refusal})
    yield from (chunk({"content": text[start : start + 8]}) for start in range(0, len(text), 8))
    yield chunk({}, reply.finish_reason)
    if reply.usage and body.get("stream_options", {}).get("include_usage"):
        yield _envelope("chat.completion.chunk", body, [], counted=True)
