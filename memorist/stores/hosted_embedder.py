"""Embedders behind LangChain's `Embeddings`, which may be far away, limited or down."""

import threading
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from memorist.domain.arrays import Vectors
from memorist.domain.endpoints import OPENAI, Endpoint, one_line
from memorist.domain.errors import EmbedderDownError, EmbedderError, error_text
from memorist.text.split import passages

# Within what every common service takes: Cohere 96 texts, Gemini 100, and small models 512 tokens.
_BATCH, _TEXT_TOKENS = 64, 480
_LONGEST_TIMEOUT = 30.0
# After a failure that took this long, calls fail at once for a while instead of each waiting.
_SLOW_FAILURE_SECONDS, _REST_SECONDS = 5.0, 30.0


class HostedEmbedder:
    """Sends bounded batches of bounded texts to a client, or to the one for an endpoint."""

    def __init__(
        self, name: str, endpoint: Endpoint, timeout: float = _LONGEST_TIMEOUT, client: Any = None
    ) -> None:
        self._name, self._endpoint, self._client = name, endpoint, client
        self._timeout = min(timeout, _LONGEST_TIMEOUT)
        self._building = threading.Lock()
        self._resting_until, self._last_failure = 0.0, ""

    def encode(self, texts: Sequence[str], prefix: str, *, query: bool) -> Vectors:
        """Embed each text. A long one gets the mean of its pieces' vectors, by their length."""
        # Services refuse an empty text.
        split = [passages(text or " ", _TEXT_TOKENS) for text in texts]
        pieces = [piece for own in split for piece in own]
        vectors = np.array(self._request([prefix + piece for piece in pieces], query), np.float32)
        if len(pieces) == len(texts) or len(vectors) != len(pieces):
            return vectors
        lengths = np.array([[len(piece)] for piece in pieces], np.float32)
        return np.add.reduceat(vectors * lengths, np.cumsum([0, *map(len, split[:-1])]))

    def _request(self, texts: list[str], query: bool) -> list[Any]:
        with self._building:
            if self._client is None:
                self._client = self._build()
        if (start := time.monotonic()) < self._resting_until:
            raise EmbedderDownError(self._last_failure)
        vectors: list[Any] = []
        try:
            for first in range(0, len(texts), 1 if query else _BATCH):
                start = time.monotonic()
                if query:
                    vectors.append(self._client.embed_query(texts[first]))
                else:
                    vectors.extend(self._client.embed_documents(texts[first : first + _BATCH]))
        except Exception as error:
            self._last_failure = (
                f"The embedder {self._name} failed: {self._cause(error)}. Check its name and key, "
                "and that it can be reached."
            )
            if time.monotonic() - start > _SLOW_FAILURE_SECONDS:
                self._resting_until = time.monotonic() + _REST_SECONDS
            raise EmbedderDownError(self._last_failure) from error
        return vectors

    def _build(self) -> Any:
        from langchain.embeddings import init_embeddings

        provider = self._endpoint.provider
        options = self._endpoint.client_options(self._timeout)
        if provider in (OPENAI, "azure_openai"):
            # The check would download a tokenizer and send token ids, which only OpenAI reads.
            options |= {"check_embedding_ctx_length": False}
            options |= {"timeout": self._timeout, "max_retries": 0}
        try:
            return init_embeddings(self._endpoint.model, provider=provider, **options)
        except Exception as error:
            # LangChain's own words name the package or the variable that is missing.
            raise EmbedderError(
                f"The embedder {self._name} cannot be set up: {self._cause(error)}."
            ) from error

    def _cause(self, error: Exception) -> str:
        return one_line(self._endpoint.without_secrets(error_text(error)))
