"""A search's filters, and the part of a scope that they let it reach."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from memorist.domain import checks
from memorist.domain.arrays import Floats, Ints, Mask
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.domain.sources import MESSAGE, STATED_FACT
from memorist.domain.times import micros, now, read_optional_time
from memorist.domain.where import Where, read_where
from memorist.retrieval.facets import category_facet
from memorist.retrieval.metadata import matching
from memorist.retrieval.snapshot import LATEST, Horizon
from memorist.stores.indexes.search_cache import NONE, SearchCache
from memorist.stores.view import View

__all__ = ["LATEST", "Filters", "SearchScope", "read_filters"]


class Filters(BaseModel):
    """Times are microseconds, and bounds are inclusive."""

    as_of: int = LATEST
    since: int | None = None
    until: int | None = None
    kinds: list[str] | None = None
    categories: list[str] | None = None
    session_id: str | None = None
    exclude_session: str | None = None
    exclude_from: str | None = None
    """The id of the first source of `exclude_session` to leave out. By default, all are."""
    where: Where = {}
    with_expired: bool = False


def read_filters(given: Mapping[str, Any], zone: tzinfo, settings: Settings) -> Filters:
    def time(name: str) -> int | None:
        moment = read_optional_time(given.get(name), zone, name, end_of_day=name != "since")
        return None if moment is None else micros(moment)

    def session(name: str) -> str | None:
        return checks.read_optional_id(given.get(name), name, settings)

    as_of, since, until, kinds = time("as_of"), time("since"), time("until"), given.get("kinds")
    if since is not None and until is not None and since > until:
        raise InvalidInputError("since is after until, so nothing can match. Swap them.")
    return Filters(
        as_of=LATEST if as_of is None else as_of,
        since=since,
        until=until,
        kinds=None if kinds is None else checks.read_ids(kinds, "kinds", settings),
        categories=checks.read_categories(given.get("categories"), settings),
        session_id=session("session_id"),
        exclude_session=session("exclude_session"),
        exclude_from=session("exclude_from"),
        where=read_where(given.get("where"), settings),
    )


def _expired(cache: SearchCache, filters: Filters) -> Ints:
    units = cache.expiries["unit"]
    if filters.with_expired or not len(units):
        return units[:0]
    clock = micros(now()) if filters.as_of == LATEST else filters.as_of
    expired: Ints = units[cache.expiries["at"] < clock]
    return expired


@dataclass
class SearchScope:
    """Masks over a search cache's units. What is not `visible` plays no part in a search at all."""

    cache: SearchCache
    filters: Filters
    matching: Mask | None
    """The sources that meet `where`, if there is one."""
    expired: Ints
    """The units that have expired, by `as_of` or else by the clock."""

    @classmethod
    def of(cls, view: View, filters: Filters) -> "SearchScope":
        # As text, because Python holds `where={"a": 1}` equal to `where={"a": True}`.
        expired = _expired(view.cache, filters)
        key = filters.model_dump_json(), len(expired)

        def make() -> "SearchScope":
            matches = matching(view, filters.where) if filters.where else None
            return cls(view.cache, filters, matches, expired)

        return view.cache.memoize("reach", key, make)

    @cached_property
    def unexpired(self) -> Mask:
        """What is visible and has not expired."""
        if not len(self.expired):
            return self.visible
        unexpired = self.visible.copy()
        unexpired[self.expired] = False
        return unexpired

    @cached_property
    def horizon(self) -> Horizon:
        return Horizon.of(self.cache, self.filters.as_of)

    @cached_property
    def visible(self) -> Mask:
        return self.horizon.units["visible"]

    @cached_property
    def visible_sources(self) -> Mask:
        return self.horizon.units["source"]

    @cached_property
    def eligible(self) -> Mask:
        """What may be returned."""
        if self.filters.kinds is None:
            return self.passing
        kinds = [self.cache.kinds.get(kind, NONE) for kind in self.filters.kinds]
        kind, wanted = self.cache.units["kind"], np.zeros(len(self.passing), np.bool_)
        for code in set(kinds):
            wanted |= kind == code
        return self.passing & wanted

    @cached_property
    def sources(self) -> Mask:
        if self.eligible is self.visible:
            return self.visible_sources
        return self.eligible & self.visible_sources

    @cached_property
    def notes(self) -> Mask:
        """The notes to search. If none may be returned, they still lead to their sources."""
        if self.eligible is self.visible:
            return self.horizon.units["note"]
        is_note = self.cache.units["is_note"]
        eligible: Mask = self.eligible & is_note
        return eligible if eligible.any() else self.passing & is_note

    @cached_property
    def source_passages(self) -> Mask:
        return self._passages(self.sources, "source")

    @cached_property
    def note_passages(self) -> Mask:
        return self._passages(self.notes, "note")

    @property
    def source_count(self) -> int:
        return self.horizon.source_count

    @property
    def passage_size(self) -> tuple[int, float]:
        """How many passages the visible sources have, and their mean length."""
        count = self.horizon.passage_count
        return count, max(self.horizon.term_count / max(count, 1), 1.0)

    @property
    def latest(self) -> int:
        return self.horizon.latest

    @property
    def sample(self) -> Ints:
        return self.horizon.sample

    @property
    def conversations(self) -> tuple[Ints, Floats]:
        """For each visible source its conversation's number, and each conversation's length."""
        return self.horizon.units["conversation"], self.horizon.conversations["length"]

    @cached_property
    def speakers(self) -> list[str]:
        spoken = self.horizon.speakers
        return [name for name, code in self.cache.speakers.items() if code in spoken]

    @cached_property
    def record_kinds(self) -> list[str]:
        """The kinds that a question may ask for. A store of chat alone has none."""
        codes = self.horizon.kinds
        kinds = [k for k, code in self.cache.kinds.items() if code in codes and k != STATED_FACT]
        return [] if kinds == [MESSAGE] else kinds

    def beside(self, units: Ints, side: str) -> Ints:
        """Each unit's "previous" or "next" turn, or NONE if it has none that is visible."""
        turns = self.cache.units[side][units]
        return np.where((units != NONE) & (turns != NONE) & self.visible[turns], turns, NONE)

    def cited(self, note: int) -> list[int]:
        return [source for source in self.cache.cited(note) if self.visible[source]]

    @cached_property
    def passing(self) -> Mask:
        """What every filter but `kinds` lets through."""
        time, filters = self.cache.units["time"], self.filters
        passing = self.unexpired
        if filters.session_id or filters.exclude_session or filters.where:
            passing = passing & self._by_source()
        if filters.categories is not None:
            passing = passing & self.cache.having(map(category_facet, filters.categories))
        if filters.since is not None or filters.until is not None:
            passing = passing & ~np.isnan(self.cache.units["day"])
        if filters.since is not None:
            passing = passing & (time >= filters.since)
        if filters.until is not None:
            passing = passing & (time <= filters.until)
        return passing

    def _passages(self, units: Mask, layer: str) -> Mask:
        """The passages of those units, which are all visible and of that layer."""
        passages, visible = self.horizon.passages[layer], self.horizon.units[layer]
        if units is visible:
            return passages
        # Filters mostly bar a few or keep a few, and only those few are looked up.
        barred = visible & ~units
        keeps_most = np.count_nonzero(barred) < np.count_nonzero(units)
        passages = passages.copy() if keeps_most else np.zeros_like(passages)
        few, _ = self.cache.passages_of(np.flatnonzero(barred if keeps_most else units))
        passages[few] = not keeps_most
        return passages

    def _by_source(self) -> Mask:
        """A note has no session or metadata: it passes if one of its sources does."""
        cache, filters = self.cache, self.filters
        session, unknown = cache.units["session"], len(cache.sessions)
        passing = self.visible_sources.copy()
        if filters.session_id:
            passing &= session == cache.sessions.get(filters.session_id, unknown)
        if filters.exclude_session:
            start = cache.source_unit.get(filters.exclude_from or "", 0)
            excluded = cache.sessions.get(filters.exclude_session, unknown)
            passing[start:] &= session[start:] != excluded
        if self.matching is not None:
            passing &= self.matching
        passing[cache.citations["note"][passing[cache.citations["source"]]]] = True
        return passing
