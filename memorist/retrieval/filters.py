"""A search's filters, and the part of a scope that they let it reach."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import BaseModel

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.domain.sources import MESSAGE, STATED_FACT
from memorist.domain.times import NEVER, micros, read_optional_time
from memorist.retrieval.facets import metadata_facet
from memorist.stores.catalog import NONE, Catalog
from memorist.stores.passages import Floats, Ints, Mask

LATEST = NEVER - 1
_SAMPLE = 384
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Filters(BaseModel):
    """Times are microseconds, and bounds are inclusive."""

    as_of: int = LATEST
    since: int | None = None
    until: int | None = None
    kinds: list[str] | None = None
    session_id: str | None = None
    exclude_session: str | None = None
    where: dict[str, Any] = {}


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
        session_id=session("session_id"),
        exclude_session=session("exclude_session"),
        where=checks.read_metadata(given.get("where"), "where", settings),
    )


@dataclass
class Reach:
    """Masks over a catalog's units. What is not `visible` plays no part in a search at all."""

    catalog: Catalog
    filters: Filters

    @classmethod
    def of(cls, catalog: Catalog, filters: Filters) -> "Reach":
        # As text, because Python holds `where={"a": 1}` equal to `where={"a": True}`.
        key = filters.model_dump_json()
        return catalog.remembered("reach", key, lambda: cls(catalog, filters))

    @cached_property
    def visible(self) -> Mask:
        units, as_of = self.catalog.units, self.filters.as_of
        begun = (units["valid_from"] <= as_of) & (units["time"] <= as_of)
        visible: Mask = begun & (as_of < units["valid_until"])
        return visible

    @cached_property
    def visible_sources(self) -> Mask:
        is_note: Mask = self.catalog.units["is_note"]
        return self.visible & ~is_note

    @cached_property
    def eligible(self) -> Mask:
        """What may be returned."""
        if self.filters.kinds is None:
            return self.passing
        kinds = [self.catalog.kinds.get(kind, NONE) for kind in self.filters.kinds]
        return self.passing & np.isin(self.catalog.units["kind"], kinds)

    @cached_property
    def sources(self) -> Mask:
        return self.eligible & self.visible_sources

    @cached_property
    def notes(self) -> Mask:
        """The notes to search. If none may be returned, they still lead to their sources."""
        is_note = self.catalog.units["is_note"]
        eligible: Mask = self.eligible & is_note
        return eligible if eligible.any() else self.passing & is_note

    @cached_property
    def source_passages(self) -> Mask:
        return self.sources.take(self.catalog.passages["unit"])

    @cached_property
    def note_passages(self) -> Mask:
        return self.notes.take(self.catalog.passages["unit"])

    @cached_property
    def source_count(self) -> int:
        return int(np.count_nonzero(self.visible_sources))

    @cached_property
    def passage_size(self) -> tuple[int, float]:
        """How many passages the visible sources have, and their mean length."""
        passages = self.catalog.passages
        lengths = passages["length"][self.visible_sources[passages["unit"]]]
        return len(lengths), max(float(lengths.sum()) / max(len(lengths), 1), 1.0)

    @cached_property
    def latest(self) -> int:
        return int(self.catalog.units["time"][self.visible].max(initial=-NEVER))

    @cached_property
    def sample(self) -> Ints:
        """Visible sources, evenly spread, that change little as more arrive."""
        sources = np.flatnonzero(self.visible_sources)
        places = np.arange(len(sources)) * _GOLDEN_RATIO
        return sources.compress((places - np.floor(places)) * len(sources) < _SAMPLE)

    @cached_property
    def conversations(self) -> tuple[Ints, Floats]:
        """For each visible source its conversation's number, and each conversation's length."""
        units = self.catalog.units
        heads = units["conversation"][self.visible_sources]
        is_head = np.zeros(units.size, np.bool_)
        is_head[heads] = True
        numbers = (np.cumsum(is_head) - 1)[units["conversation"]]
        lengths = np.bincount(numbers[self.visible_sources], units["length"][self.visible_sources])
        return numbers, lengths.astype(np.float64)

    @cached_property
    def speakers(self) -> list[str]:
        codes = self.catalog.units["speaker"][self.visible_sources]
        spoken = np.bincount(codes + 1, minlength=len(self.catalog.speakers) + 1)[1:]
        return [name for name, code in self.catalog.speakers.items() if spoken[code]]

    @cached_property
    def record_kinds(self) -> list[str]:
        """The kinds that a question may ask for. A store of chat alone has none."""
        codes = set(np.unique(self.catalog.units["kind"][self.visible_sources]).tolist())
        kinds = [k for k, code in self.catalog.kinds.items() if code in codes and k != STATED_FACT]
        return [] if kinds == [MESSAGE] else kinds

    def beside(self, units: Ints, side: str) -> Ints:
        """Each unit's "previous" or "next" turn, or NONE if it has none that is visible."""
        turns = self.catalog.units[side][units]
        return np.where((units != NONE) & (turns != NONE) & self.visible[turns], turns, NONE)

    def cited(self, note: int) -> list[int]:
        return [source for source in self.catalog.cited(note) if self.visible[source]]

    @cached_property
    def passing(self) -> Mask:
        """What every filter but `kinds` lets through."""
        time, filters = self.catalog.units["time"], self.filters
        passing = self.visible
        if filters.session_id or filters.exclude_session or filters.where:
            passing = passing & self._by_source()
        if filters.since is not None or filters.until is not None:
            passing = passing & ~np.isnan(self.catalog.units["day"])
        if filters.since is not None:
            passing = passing & (time >= filters.since)
        if filters.until is not None:
            passing = passing & (time <= filters.until)
        return passing

    def _by_source(self) -> Mask:
        """A note has no session or metadata: it passes if one of its sources does."""
        catalog, filters = self.catalog, self.filters
        session, unknown = catalog.units["session"], len(catalog.sessions)
        passing = self.visible_sources.copy()
        if filters.session_id:
            passing &= session == catalog.sessions.get(filters.session_id, unknown)
        if filters.exclude_session:
            passing &= session != catalog.sessions.get(filters.exclude_session, unknown)
        for key, value in filters.where.items():
            passing &= catalog.having([metadata_facet(key, value)])
        passing[catalog.citations["note"][passing[catalog.citations["source"]]]] = True
        return passing
