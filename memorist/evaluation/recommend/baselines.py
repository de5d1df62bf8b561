"""What was known just before a target: the negatives drawn from it, and the plain rankers."""

from collections.abc import Sequence
from typing import Literal, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from memorist.evaluation.datasets.ratings import Case, Event, EventLog
from memorist.evaluation.runs.vectors import SharedVectors

Negatives = Literal["uniform", "popularity"]
POPULARITY, EMBEDDING = "popularity", "title embedding"
ITEM_KNN, RECENT_KNN = "item-kNN, latest 50", "item-kNN, latest 10"
BASELINES = (POPULARITY, ITEM_KNN, RECENT_KNN, EMBEDDING)


class Draw(NamedTuple):
    """How many candidates there are, and how those beside the target are chosen."""

    candidates: int
    negatives: Negatives


class Timeline:
    """A log's shared events as arrays, in the order of time."""

    def __init__(self, log: EventLog, vectors: SharedVectors) -> None:
        self.ids = [item["id"] for item in log.items]
        self.titles = [item["title"] for item in log.items]
        self.row_of = {id: row for row, id in enumerate(self.ids)}
        self.vectors, self.timed = vectors, log.timed
        users = [event.user for event in log.shared] + [case.target.user for case in log.cases]
        self._person_of = {user: number for number, user in enumerate(dict.fromkeys(users))}
        self._time = np.array([event.at for event in log.shared])
        self._pairs = self._pairs_of(log.shared)

    def before(self, case: Case) -> "Past":
        pairs = self._pairs[: np.searchsorted(self._time, case.target.at)]
        return Past(self, case, np.concatenate([pairs, self._pairs_of(case.private)]))

    def _pairs_of(self, events: Sequence[Event]) -> NDArray[np.int64]:
        size = len(self.ids)
        pairs = [self._person_of[event.user] * size + self.row_of[event.item] for event in events]
        return np.array(pairs, np.int64)


class Past:
    """`pairs` holds person * items + item for each event that this case may use."""

    def __init__(self, timeline: Timeline, case: Case, pairs: NDArray[np.int64]) -> None:
        self._timeline, self._case = timeline, case
        size = len(timeline.ids)
        self._own = self._rows([event.item for event in case.history])
        self._counts = np.bincount(pairs % size, minlength=size)
        # Many times quicker than np.unique, which hashes.
        ordered = np.sort(pairs)
        self._person, self._item = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], size)

    def target_stands_out(self, draw: Draw) -> bool:
        """Whether it could not have been a negative: a repeat, or an item nobody had yet."""
        row = self._timeline.row_of[self._case.target.item]
        return bool(not self._weights(draw)[row] or row in self._own)

    def candidates(self, draw: Draw, seed: int) -> list[str] | None:
        """The same for a user whoever else is evaluated. None if too few items are known yet."""
        target = self._case.target
        weights = self._weights(draw)
        weights[self._rows(list(self._case.had))] = 0
        if np.count_nonzero(weights) < draw.candidates - 1:
            return None
        random = np.random.default_rng([seed, crc32(repr((target.user, *draw)).encode())])
        rows = random.choice(len(weights), draw.candidates - 1, False, weights / weights.sum())
        ids = [target.item, *(self._timeline.ids[row] for row in rows)]
        return [ids[place] for place in random.permutation(len(ids))]

    def rankings(self, candidates: Sequence[str]) -> dict[str, list[str]]:
        """Ties keep the candidates' shuffled order."""
        rows = self._rows(candidates)
        scores = {
            POPULARITY: self._counts[rows],
            ITEM_KNN: self._neighbourhood(self._own[-50:])[rows],
            RECENT_KNN: self._neighbourhood(self._own[-10:])[rows],
            EMBEDDING: self._likeness(rows),
        }
        return {
            name: [candidates[place] for place in np.argsort(-score, kind="stable")]
            for name, score in scores.items()
        }

    def _weights(self, draw: Draw) -> NDArray[np.float64]:
        if draw.negatives == "popularity":
            return self._counts.astype(float)
        return ((self._counts > 0) | (not self._timeline.timed)).astype(float)

    def _neighbourhood(self, latest: NDArray[np.int64]) -> NDArray[np.floating]:
        """Each item's cosine with the `latest` items, over the people who had them, summed."""
        size = len(self._counts)
        norms = np.sqrt(np.bincount(self._item, minlength=size).clip(1))
        own = np.zeros(size)
        own[latest] = 1 / norms[latest]
        overlap = np.bincount(self._person, own[self._item])
        return np.asarray(np.bincount(self._item, overlap[self._person], size) / norms)

    def _likeness(self, rows: NDArray[np.int64]) -> NDArray[np.floating]:
        if not len(self._own):
            return np.zeros(len(rows))
        titles = [self._timeline.titles[row] for row in (*rows, *self._own)]
        vectors = self._timeline.vectors.embed_documents(titles)
        return np.asarray(vectors[: len(rows)] @ vectors[len(rows) :].mean(axis=0))

    def _rows(self, ids: Sequence[str]) -> NDArray[np.int64]:
        return np.array([self._timeline.row_of[id] for id in ids], np.int64)
