"""Following a long write from outside, by the messages that the extractor has been through."""

from collections.abc import Callable
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler


class ExtractionWatcher(BaseCallbackHandler):
    def __init__(self, report: Callable[[int], None]) -> None:
        self._report = report
        self._shown: set[str] = set()

    def on_chat_model_start(
        self, *_: Any, metadata: dict[str, Any] | None = None, **__: Any
    ) -> None:
        self._shown.update((metadata or {}).get("source_ids", ()))

    def on_llm_end(self, *_: Any, **__: Any) -> None:
        self._report(len(self._shown))
