"""The proxy's own errors, in the shape that OpenAI's clients read."""

from typing import Any

from memorist.domain.errors import MemoristError

CHAT_PATH, RESPONSES_PATH, MODELS_PATH = "/v1/chat/completions", "/v1/responses", "/v1/models"


class ProxyError(MemoristError):
    """The model endpoint gave no response that could be passed on."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    @property
    def body(self) -> dict[str, Any]:
        return _openai_error(self.status, self.code, str(self))


def shaped_for(path: str, status: int, body: dict[str, Any]) -> dict[str, Any]:
    """One of the server's errors, as the clients of `path` expect it."""
    if (
        not path.endswith((CHAT_PATH, RESPONSES_PATH, MODELS_PATH))
        and f"{MODELS_PATH}/" not in path
    ):
        return body
    return _openai_error(status, body["error"]["type"], body["error"]["message"])


def _openai_error(status: int, code: str, message: str) -> dict[str, Any]:
    kind = "invalid_request_error" if status < 500 else "server_error"
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}
