"""A passage: the searchable form of one piece of a source or a note."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from memorist.domain.arrays import Vectors

SENTENCE = -1
"""The `version` of a passage that is one sentence of a source. Searches and Chroma leave it out."""
VECTOR, TERM, TRAIT = np.dtype("<f4"), np.dtype("<i8"), np.dtype("<f8")


class Traits(NamedTuple):
    """What ranking needs to know of a source or note besides its words. Days are ordinals."""

    # NaN if its time is unknown.
    day: float
    about_first: float = np.nan
    about_last: float = np.nan
    asks: float = 0.0
    # How many content words it has.
    size: float = 0.0
    lat: float = np.nan
    lon: float = np.nan
    only_asks: float = 0.0


class SentenceTraits(NamedTuple):
    """Where a sentence stands in its source's text. `text.own_words.Sentence` has the flags."""

    start: int
    end: int
    is_fragment: int
    may_introduce: int
    sentence_count: int


@dataclass
class Passage:
    id: str
    version: int
    # Embedded, and not stored.
    text: str
    traits: Traits | SentenceTraits
    terms: list[int]
    facets: list[int]
    # If not, it has no vector of its own, and searches borrow its item's.
    embedded: bool = True

    def row(self, vector: Vectors | None) -> dict[str, Any]:
        return {
            "id": self.id,
            "version": self.version,
            "traits": np.array(self.traits, TRAIT).tobytes(),
            "terms": np.array(self.terms, TERM).tobytes(),
            "facets": np.array(self.facets, TERM).tobytes(),
            "vector": b"" if vector is None else vector.astype(VECTOR).tobytes(),
        }


def embedded_texts(passages: Iterable[Passage]) -> list[str]:
    return [passage.text for passage in passages if passage.embedded]


def count_indexed(passages: Iterable[Passage]) -> int:
    """Count those that Chroma is to hold."""
    return sum(passage.embedded and passage.version != SENTENCE for passage in passages)


def read_vectors(blobs: list[bytes]) -> Vectors:
    return np.frombuffer(b"".join(blobs), VECTOR).reshape(len(blobs), -1)
