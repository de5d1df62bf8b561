"""What is measured, behind the same calls. Each system imports its library when it is opened."""

import sys
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from memorist.evaluation.datasets.common import Session

MEMORIST, MEM0, BARE = "Memorist", "mem0", "bare embedding"
PLAIN_MEM0 = "mem0 without spaCy"
K = 10


@dataclass(frozen=True)
class Subject:
    """A system and its store.

    `indexed` sends even the smallest user's vectors through Chroma. Only mem0 needs `dimension`.
    """

    system: str
    folder: Path
    embedder: str
    indexed: bool = False
    dimension: int = 0

    def open(self) -> "System":
        return _SYSTEMS[self.system](self)


class System(Protocol):
    def __init__(self, subject: Subject) -> None: ...

    def write(self, user: str, session: Session) -> int:
        """Store the turns in one call, and say how many were stored."""

    def search(self, user: str, query: str) -> list[str]:
        """The session of each hit."""

    def drop_recent(self) -> None:
        """Forget recent queries' vectors: two questions may differ only in a speaker's name."""

    def features(self) -> dict[str, bool]:
        """Which of its optional parts are on."""

    def close(self) -> None: ...


class _Memorist:
    def __init__(self, subject: Subject) -> None:
        from memorist import Memory

        settings = {"exact_search_limit": 0, "index_batch": 1} if subject.indexed else {}
        self._memory = Memory(subject.folder, embedder=subject.embedder, settings=settings)

    def write(self, user: str, session: Session) -> int:
        receipt = self._memory.remember(
            _messages(session), user_id=user, session_id=session.id, at=session.at
        )
        return len(receipt.stored)

    def search(self, user: str, query: str) -> list[str]:
        return [hit.session_id or "" for hit in self._memory.recall(query, user_id=user, k=K)]

    def drop_recent(self) -> None:
        from memorist.stores.embedder import purge_embedders

        purge_embedders()

    def features(self) -> dict[str, bool]:
        return {}

    def close(self) -> None:
        self._memory.close()


class _Mem0:
    """mem0 on its default stores, a local Qdrant and SQLite. Its model is never called."""

    def __init__(self, subject: Subject) -> None:
        if subject.system == PLAIN_MEM0:
            # As after `pip install mem0ai`.
            sys.modules["fastembed"] = None  # type: ignore[assignment]
        if subject.system == PLAIN_MEM0 or not find_spec("en_core_web_sm"):
            # mem0 would download a missing model while it is timed.
            sys.modules["spacy"] = None  # type: ignore[assignment]
        subject.folder.mkdir(exist_ok=True)
        vectors = {
            "path": str(subject.folder / "qdrant"),
            "on_disk": True,
            "embedding_model_dims": subject.dimension,
        }
        self._memory = import_module("mem0").Memory.from_config(
            {
                "embedder": {"provider": "huggingface", "config": {"model": subject.embedder}},
                "vector_store": {"provider": "qdrant", "config": vectors},
                "llm": {"provider": "openai", "config": {"api_key": "unused"}},
                "history_db_path": str(subject.folder / "history.db"),
            }
        )

    def write(self, user: str, session: Session) -> int:
        details = {"session": session.id, "at": session.at.isoformat()}
        added = self._memory.add(_messages(session), user_id=user, metadata=details, infer=False)
        return len(added["results"])

    def search(self, user: str, query: str) -> list[str]:
        found = self._memory.search(query, filters={"user_id": user}, top_k=K)
        return [hit["metadata"]["session"] for hit in found["results"]]

    def drop_recent(self) -> None:
        """It keeps none."""

    def features(self) -> dict[str, bool]:
        store = self._memory.vector_store
        return {
            "spaCy": import_module("mem0.utils.spacy_models").get_nlp_lemma() is not None,
            "BM25": store.keyword_search(query="book", top_k=1) is not None,
        }

    def close(self) -> None:
        self._memory.vector_store.client.close()
        self._memory.close()


class _Bare:
    """The floor: Memorist's encoder on the texts that Memorist embeds, with nothing kept."""

    def __init__(self, subject: Subject) -> None:
        from memorist.stores.embedder import Embedder

        self._embedder = Embedder(subject.embedder)

    def write(self, user: str, session: Session) -> int:
        texts = [f"{t.speaker}: {t.text}" if t.speaker else t.text for t in session.turns]
        return len(self._embedder.documents(texts))

    def search(self, user: str, query: str) -> list[str]:
        self._embedder.query(query)
        return []

    def drop_recent(self) -> None:
        self._embedder.purge()

    def features(self) -> dict[str, bool]:
        return {}

    def close(self) -> None:
        self._embedder.purge()


_SYSTEMS: dict[str, type[System]] = {
    MEMORIST: _Memorist,
    MEM0: _Mem0,
    PLAIN_MEM0: _Mem0,
    BARE: _Bare,
}


def fetch_for_mem0(subject: Subject) -> int:
    """Download the embedder if need be, since mem0 runs offline. Returns its dimension."""
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(subject.embedder, local_files_only=True)
    except (OSError, ValueError):
        model = SentenceTransformer(subject.embedder)
    return len(model.encode("size"))


def _messages(session: Session) -> list[dict[str, Any]]:
    return [
        {"id": turn.id, "role": turn.role, "name": turn.speaker, "content": turn.text}
        for turn in session.turns
    ]
