"""Model replies kept on disk, so that a run that was stopped pays only for what is left."""

import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache, set_llm_cache
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, Generation

from memorist.domain.checks import digest
from memorist.domain.errors import StoreError

_KEPT = {"content", "additional_kwargs", "response_metadata", "usage_metadata"}
# A run that timed out is resumed with a longer timeout, which changes no reply.
_TIMEOUT = re.compile(r'"request_timeout": [\d.]+')


class ReplyCache(BaseCache):
    """One JSON file a reply, named by a digest of the model, its options and the request."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.expanduser()
        self.hits = 0
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()

    def lookup(self, prompt: str, llm_string: str) -> list[Generation] | None:
        try:
            message = AIMessage(**json.loads(self._file(prompt, llm_string).read_bytes()))
        except (OSError, ValueError, TypeError):
            # A file that a crash left half written is asked for again, like a missing one.
            return None
        self.hits += 1
        return [ChatGeneration(message=message)]

    def update(self, prompt: str, llm_string: str, return_val: Sequence[Generation]) -> None:
        reply = return_val[0]
        if isinstance(reply, ChatGeneration):
            content = json.dumps(reply.message.model_dump(include=_KEPT), default=str)
            with self._writing():
                self._file(prompt, llm_string).write_text(content, encoding="utf-8")

    def clear(self, **kwargs: Any) -> None:
        for file in self._folder.glob("reply-*.json"):
            file.unlink()

    def _file(self, prompt: str, llm_string: str) -> Path:
        return self._folder / f"reply-{digest(prompt, _TIMEOUT.sub('', llm_string), size=16)}.json"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"Cannot keep model replies in {self._folder}: {error.strerror}. Choose another "
                "folder with --cache, or pass --no-cache."
            ) from error


@contextmanager
def cached_replies(folder: Path | None) -> Iterator[ReplyCache | None]:
    """LangChain's cache is one for the whole process, so the earlier one is put back."""
    earlier, cache = get_llm_cache(), ReplyCache(folder) if folder else None
    set_llm_cache(cache)
    try:
        yield cache
    finally:
        set_llm_cache(earlier)
