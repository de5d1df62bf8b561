"""What a scope holds as of one time, and its statistics. A write costs only what it adds."""

import numpy as np

from memorist.domain.arrays import Ints, Mask
from memorist.domain.times import NEVER
from memorist.stores.indexes.columns import Columns
from memorist.stores.indexes.search_cache import NONE, SearchCache

LATEST = NEVER - 1
_SAMPLE = 384
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Horizon:
    """A source's visibility never changes. A note version's ends when another takes effect."""

    def __init__(self, as_of: int) -> None:
        self.as_of = as_of
        self.units = Columns(
            visible=(np.bool_, False),
            source=(np.bool_, False),
            note=(np.bool_, False),
            # Set for visible sources, and for the first unit of their conversation.
            conversation=(np.int64, NONE),
        )
        self.passages = Columns(source=(np.bool_, False), note=(np.bool_, False))
        self.conversations = Columns(length=(np.float64, 0.0))
        # These count the visible sources only.
        self.source_count = self.passage_count = self.term_count = 0
        self.speakers: set[int] = set()
        self.kinds: set[int] = set()
        self.sample: Ints = np.empty(0, np.int64)
        """Visible sources, evenly spread, that change little as more arrive."""
        self.latest = self._latest_source = -NEVER
        self._draws = np.empty(0)
        self._closings = 0

    @classmethod
    def of(cls, cache: SearchCache, as_of: int) -> "Horizon":
        """The search cache keeps the present one, and the last that was asked for besides."""
        as_of = LATEST if as_of >= cache.last_change else as_of
        name = "present" if as_of == LATEST else "past"
        # Put back only once whole, in case catching up is interrupted.
        horizon: Horizon | None = cache.followers.pop(name, None)
        if horizon is None or horizon.as_of != as_of:
            horizon = cls(as_of)
        if horizon.units.size < cache.units.size:
            horizon._catch_up(cache)
        cache.followers[name] = horizon
        return horizon

    def _catch_up(self, cache: SearchCache) -> None:
        units, first, first_passage = cache.units, self.units.size, self.passages.size
        visible, is_note = self._sees(cache, slice(first, None)), units["is_note"][first:]
        is_source = visible & ~is_note
        self.units.extend(len(visible), visible=visible, source=is_source, note=visible & is_note)
        owners = cache.passages["unit"][first_passage:]
        self.passages.extend(
            len(owners), source=self.units["source"][owners], note=self.units["note"][owners]
        )
        if len(sources := first + np.flatnonzero(is_source)):
            self._count(cache, sources)
        self.latest = int(units["time"][first:].max(where=visible, initial=self.latest))
        closed = cache.closings["unit"][self._closings :]
        self._closings = cache.closings.size
        if len(closed := closed[closed < first]):
            self._review(cache, closed)

    def _sees(self, cache: SearchCache, rows: Ints | slice) -> Mask:
        units, as_of = cache.units, self.as_of
        begun = (units["valid_from"][rows] <= as_of) & (units["time"][rows] <= as_of)
        seen: Mask = begun & (as_of < units["valid_until"][rows])
        return seen

    def _review(self, cache: SearchCache, notes: Ints) -> None:
        """Note versions whose span has changed since they were last looked at."""
        visible, time = self._sees(cache, notes), cache.units["time"]
        self.units["visible"][notes] = self.units["note"][notes] = visible
        passages, _ = cache.passages_of(notes)
        self.passages["note"][passages] = np.repeat(visible, cache.units["passage_count"][notes])
        if time[notes].max() >= self.latest > self._latest_source:
            self.latest = int(time.max(where=self.units["visible"], initial=-NEVER))

    def _count(self, cache: SearchCache, sources: Ints) -> None:
        units, lengths = cache.units, cache.units["length"][sources]
        self._draw(sources)
        self.source_count += len(sources)
        self.passage_count += int(units["passage_count"][sources].sum())
        self.term_count += int(lengths.sum())
        self.speakers.update(np.unique(units["speaker"][sources]).tolist())
        self.kinds.update(np.unique(units["kind"][sources]).tolist())
        self._latest_source = int(units["time"][sources].max(initial=self._latest_source))
        numbers, heads = self.units["conversation"], units["conversation"][sources]
        opened = np.unique(heads[numbers[heads] == NONE])
        numbers[opened] = self.conversations.size + np.arange(len(opened))
        numbers[sources] = numbers[heads]
        self.conversations.extend(len(opened))
        np.add.at(self.conversations["length"], numbers[sources], lengths.astype(np.float64))

    def _draw(self, sources: Ints) -> None:
        """The bar only rises, so a source that has left the sample never returns to it."""
        total = self.source_count + len(sources)
        places = np.arange(self.source_count, total) * _GOLDEN_RATIO
        draws = np.append(self._draws, places - np.floor(places))
        kept = draws * total < _SAMPLE
        self.sample, self._draws = np.append(self.sample, sources)[kept], draws[kept]
