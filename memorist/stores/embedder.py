"""Turning text into unit vectors."""

import os
import re
import threading
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from weakref import WeakSet

import numpy as np
from cachetools import LRUCache

from memorist.domain.arrays import Vectors
from memorist.domain.endpoints import embedder_endpoint, endpoint_of_client, split_provider
from memorist.domain.errors import EmbedderError, InvalidInputError, MissingExtraError
from memorist.domain.settings import DEFAULT_EMBEDDER, Settings
from memorist.stores.hosted_embedder import HostedEmbedder

# Takes the texts and their prefix.
Encode = Callable[[list[str], str], Any]

_PROBE = "On Tuesday my sister paid 40 euros for a train ticket to the coast."
_SAME_EMBEDDER = 0.995
_REMEMBERED = 512
_FOR_SEARCH = "Represent this sentence for searching relevant passages: "
# What models were trained to read before a passage and before a query, by their names.
_PREFIXES = {
    r"nomic-embed-text": ("search_document: ", "search_query: "),
    r"\be5-(small|base|large)(?!-instruct)": ("passage: ", "query: "),
    r"arctic-embed(2|-\w+-v2)": ("", "query: "),
    r"bge-(small|base|large)(?!-zh)|mxbai-embed-large|arctic-embed": ("", _FOR_SEARCH),
    r"embeddinggemma": ("title: none | text: ", "task: search result | query: "),
}
# Other LangChain classes tell queries from passages themselves.
_PLAIN_CLIENTS = ("OpenAIEmbeddings", "OllamaEmbeddings")
_loading = threading.Lock()
_listing = threading.Lock()
_embedders: WeakSet["Embedder"] = WeakSet()


class Embedder:
    """Embeds with a sentence-transformers model, a "provider:name" or a LangChain `Embeddings`.

    The model is loaded on first use.
    """

    def __init__(self, model: object, settings: Settings | None = None) -> None:
        self._model: Any = model
        self._hosted: HostedEmbedder | None = None
        self.name: str
        if isinstance(model, str) and model.strip():
            self.name = model.removeprefix("sentence-transformers/")
            if split_provider(model)[0]:
                settings = settings or Settings()
                endpoint = embedder_endpoint(model, settings)
                self._hosted = HostedEmbedder(self.name, endpoint, settings.timeout)
        elif isinstance(model, Embedder):
            self.name = model.name
        elif hasattr(model, "embed_documents") and hasattr(model, "embed_query"):
            detail = getattr(model, "model", None) or getattr(model, "model_name", None)
            self.name = type(model).__name__ + (f"({detail})" if isinstance(detail, str) else "")
            endpoint = endpoint_of_client(model, self.name)
            self._hosted = HostedEmbedder(self.name, endpoint, client=model)
        else:
            raise InvalidInputError(
                "embedder must be a sentence-transformers name or folder, 'provider:name', or a "
                f"LangChain Embeddings, not {repr(model)[:40]}."
            )
        takes_prefixes = isinstance(model, str) or type(model).__name__ in _PLAIN_CLIENTS
        known = (pair for name, pair in _PREFIXES.items() if re.search(name, self.name, re.I))
        self.prefixes: tuple[str, ...] = next(known, ("", "")) if takes_prefixes else ("", "")
        self._recent: LRUCache[tuple[bool, str], Vectors] = LRUCache(_REMEMBERED)
        self._lock = threading.Lock()
        with _listing:
            _embedders.add(self)

    @property
    def is_named(self) -> bool:
        """Whether the name alone says which vectors it gives."""
        if isinstance(self._model, Embedder):
            return self._model.is_named
        return isinstance(self._model, str) and not Path(self._model).is_dir()

    @property
    def is_hosted(self) -> bool:
        """Whether it may be down for a while, which writes and searches outlast."""
        return self._hosted is not None

    def use_prefixes(self, prefixes: Sequence[str]) -> None:
        """Embed as a store's vectors were made: with these before a passage and a query."""
        if tuple(prefixes) != self.prefixes:
            self.prefixes = tuple(prefixes)
            self.purge()

    def documents(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, query=False)

    def query(self, text: str) -> Vectors:
        vector: Vectors = self._embed([text], query=True)[0]
        return vector

    def probe(self) -> Vectors:
        """The vector of a fixed sentence, which tells embedders apart."""
        return self.query(_PROBE)

    def purge(self) -> None:
        """Drop recent texts, which may include something now forgotten."""
        with self._lock:
            self._recent.clear()

    def _embed(self, texts: Sequence[str], *, query: bool) -> Vectors:
        # Graph state holds no vectors, so consecutive nodes ask for the same texts.
        with self._lock:
            known = {text: self._recent.get((query, text)) for text in texts}
        if missing := [text for text, vector in known.items() if vector is None]:
            known.update(zip(missing, self._encode(missing, query), strict=True))
        vectors = {text: vector for text, vector in known.items() if vector is not None}
        with self._lock:
            self._recent.update(((query, t), vectors[t].copy()) for t in missing[-_REMEMBERED:])
        return np.array([vectors[text] for text in texts], np.float32)

    def _encode(self, texts: list[str], query: bool) -> Vectors:
        raw: Any
        try:
            if self._hosted:
                raw = self._hosted.encode(texts, self.prefixes[query], query=query)
            elif isinstance(self._model, str):
                with _loading:
                    encoders = _load(self._model)
                raw = encoders[query](texts, self.prefixes[query])
            elif query:
                raw = [self._model.embed_query(text) for text in texts]
            else:
                raw = self._model.embed_documents(texts)
            vectors = np.array(raw, np.float32)
            one_each = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.size
            if not one_each or not np.isfinite(vectors).all():
                raise ValueError("it did not return one finite vector for each text")
        except (EmbedderError, MissingExtraError) as error:
            if self._hosted and isinstance(error, EmbedderError):
                raise
            raise EmbedderError(str(error)) from error
        except Exception as error:
            raise EmbedderError(
                f"The embedder {self.name} failed: {error}. Check its name or folder and that it "
                "can be downloaded or reached, then send the call again."
            ) from error
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors /= np.maximum(lengths, 1e-12)
        return vectors


def same_probe(one: Vectors, other: Vectors) -> bool:
    """Whether two vectors from `Embedder.probe` are of one model."""
    return len(one) == len(other) and float(np.dot(one, other)) >= _SAME_EMBEDDER


def purge_embedders() -> None:
    """Drop the recent texts of every embedder, since each `Memory` on a store has its own."""
    with _listing:
        for embedder in _embedders:
            embedder.purge()


@cache
def _load(name: str) -> tuple[Encode, Encode]:
    """The document and query encoders. One copy of a model serves the whole process."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    if name.removeprefix("sentence-transformers/") == DEFAULT_EMBEDDER:
        from memorist.stores.minilm import MiniLM

        encoder = MiniLM()
        return (lambda texts, _: encoder.encode(texts),) * 2

    if not find_spec("sentence_transformers"):
        raise MissingExtraError(f"The embedder {name}", "sentence-transformers")
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(name, local_files_only=True)
    except (OSError, ValueError):
        model = SentenceTransformer(name)
    return (
        lambda texts, p: model.encode_document(texts, prompt=p or None, show_progress_bar=False),
        lambda texts, p: model.encode_query(texts, prompt=p or None, show_progress_bar=False),
    )
