"""Reading the model's reply from the bytes that pass through the proxy."""

import json
from typing import Any

from memorist.domain.inputs.messages import without_thinking

_CUT_SHORT = ("length", "content_filter")
_TEXT_PARTS = ("text", "input_text", "output_text")
_CUT_MARK = " [cut off]"


class Reply:
    """The first choice of a completion, which is the one that a chat goes on from."""

    def __init__(self) -> None:
        self.ended = False
        self.failed = False
        self._cut_short = False
        self._id: object = None
        self._texts: list[str] = []
        self._line = b""
        self._data: list[bytes] = []

    @property
    def remembered(self) -> dict[str, Any]:
        text = without_thinking("".join(self._texts))
        return {
            "role": "assistant",
            "id": self._id,
            "content": text + _CUT_MARK * bool(self._cut_short and text.strip()),
        }

    def read_whole(self, body: bytes) -> None:
        self.ended = self._read(body, "message") and not self.failed

    def read_stream(self, chunk: bytes) -> None:
        """Server-sent events, split anywhere."""
        lines = (self._line + chunk).splitlines(keepends=True)
        self._line = lines.pop() if lines and not lines[-1].endswith((b"\n", b"\r")) else b""
        for line in lines:
            if self.ended or self.failed:
                return
            if line.startswith(b"data:"):
                self._read_data(line.removeprefix(b"data:").strip())

    def end_stream(self) -> None:
        self.read_stream(b"\n")

    def _read_data(self, data: bytes) -> None:
        # Read line by line, as many clients do: they need no blank line to see the end.
        if data == b"[DONE]":
            self.ended = True
        elif parse_object(data) is not None:
            self._data = []
            self._read(data, "delta")
        else:
            self._data.append(data)
            if parse_object(joined := b"\n".join(self._data)) is not None:
                self._read_data(joined)

    def _read(self, data: bytes, field: str) -> bool:
        """Whether it held the first choice."""
        completion = parse_object(data) or {}
        self.failed = bool(completion.get("error"))
        choice = next(
            (c for c in objects_in(completion.get("choices")) if not c.get("index")), None
        )
        if choice is None:
            return False
        for said in objects_in([choice.get(field)]):
            self._texts.append(text_of(said.get("content")))
        reason = choice.get("finish_reason")
        self.failed = self.failed or reason == "error"
        self.ended = bool(reason) and not self.failed
        self._cut_short = reason in _CUT_SHORT
        return True


def parse_object(data: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def objects_in(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    parts = [part.get("text") for part in objects_in(content) if part.get("type") in _TEXT_PARTS]
    return "".join(part for part in parts if isinstance(part, str))
