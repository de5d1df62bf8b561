"""A model endpoint on loopback that sends the bytes a test gives it, and keeps what it got."""

import json
import select
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 30
DONE = b"data: [DONE]\n\n"
# Steps of a response, besides bytes to send and events to wait for.
AWAIT_HANG_UP, BREAK = "await hang-up", "break"


@dataclass
class Sent:
    steps: list
    status: int | None = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})


@dataclass
class Got:
    path: str
    headers: Message
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


def whole(*texts, finish="stop", **message):
    choices = [
        {
            "index": index,
            "message": {"role": "assistant", "content": text, **message},
            "finish_reason": finish,
        }
        for index, text in enumerate(texts)
    ]
    return Sent([json.dumps({"id": "c", "object": "chat.completion", "choices": choices}).encode()])


def event(text=None, finish=None, index=0, **delta):
    choice = {"index": index, "delta": {"content": text, **delta}, "finish_reason": finish}
    chunk = {"id": "c", "object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n".encode()


def stream(*steps):
    return Sent(list(steps), headers={"Content-Type": "text/event-stream"})


class Upstream(ThreadingHTTPServer):
    """Sends what is in `script`, in order, and after that "Noted."."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()

    def reset(self):
        self.script, self.got, self.hung_up = [], [], threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        self.close_connection = True
        got = Got(
            self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0))
        )
        self.server.got.append(got)
        if self.server.script:
            self._send(self.server.script.pop(0))
        elif got.raw and got.body.get("stream"):
            self._send(stream(event("Not"), event("ed."), event(finish="stop"), DONE))
        else:
            self._send(whole("Noted."))

    do_GET = do_POST

    def _send(self, sent):
        if sent.status:
            self.send_response(sent.status)
            framing = {"Transfer-Encoding": "chunked", "Connection": "close"}
            for name, value in (sent.headers | framing).items():
                self.send_header(name, value)
            self.end_headers()
        for step in sent.steps:
            if isinstance(step, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(step), step))
            elif isinstance(step, threading.Event):
                if not step.wait(PATIENCE):
                    return
            else:
                if step == AWAIT_HANG_UP and select.select([self.connection], [], [], PATIENCE)[0]:
                    self.server.hung_up.set()
                return
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *arguments):
        pass
