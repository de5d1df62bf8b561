"""One run's vectors, shared by its stores and baselines, since embedding is most of its cost."""

from collections.abc import Sequence

import numpy as np

from memorist.domain.arrays import Vectors
from memorist.domain.settings import Settings
from memorist.stores.embedder import Embedder


class SharedVectors(Embedder):
    """The named embedder, as a LangChain `Embeddings` that embeds no text twice."""

    def __init__(self, model: str, settings: Settings | None = None) -> None:
        super().__init__(model, settings)
        self._documents: dict[str, Vectors] = {}
        self._queries: dict[str, Vectors] = {}

    def embed_documents(self, texts: Sequence[str]) -> Vectors:
        if new := [text for text in dict.fromkeys(texts) if text not in self._documents]:
            self._documents.update(zip(new, self.documents(new), strict=True))
        return np.array([self._documents[text] for text in texts])

    def embed_query(self, text: str) -> Vectors:
        if text not in self._queries:
            self._queries[text] = self.query(text)
        return self._queries[text]
