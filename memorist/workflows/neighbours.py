"""Finding the notes nearest to new ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from memorist.domain.notes import NoteRecord
from memorist.domain.times import NEVER
from memorist.retrieval.gate import Spread
from memorist.stores.passages import Ints, Vectors
from memorist.stores.view import View

NEIGHBOURS = 20
# Enough notes to estimate the length of their mean, so that a write need not read them all.
_SPREAD_SAMPLE = 256


class Near(NamedTuple):
    record: NoteRecord
    vector: Vectors


def note_keys(view: View, kind: str | None = None) -> Ints:
    """The passage that stands for the newest version of each note."""
    units = view.catalog.units
    newest = units["is_note"] & (units["valid_until"] == NEVER)
    if kind is not None:
        newest &= units["kind"] == view.catalog.kinds.get(kind, -1)
    keys: Ints = units["first_passage"][newest]
    return keys


def nearest_notes(view: View, vectors: Vectors, keys: Ints) -> list[list[Near]]:
    """For each vector, the nearest of the notes that `keys` stand for, nearest first."""
    allowed = np.zeros(view.catalog.passages.size, bool)
    allowed[keys] = True
    found = view.nearest(vectors, allowed, NEIGHBOURS)
    distinct = np.unique(np.concatenate(found))
    near = dict(zip(distinct.tolist(), notes_at(view, distinct), strict=True))
    return [[near[key] for key in nearest.tolist()] for nearest in found]


def notes_at(view: View, keys: Ints) -> list[Near]:
    records = view.records(view.catalog.passages["unit"][keys].tolist())
    return list(map(Near, records, view.vectors(keys)))


def spread_of(view: View, keys: Ints, fresh: Sequence[Vectors]) -> Spread:
    sample = [*view.vectors(keys[-_SPREAD_SAMPLE:]), *fresh]
    length = float(np.linalg.norm(np.mean(sample, axis=0))) if sample else 0.0
    return Spread(len(keys) + len(fresh), length)
