"""One question put to one scope: what the views and the signals share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask, Vectors
from memorist.domain.policy import Policy
from memorist.retrieval import facets, fields
from memorist.retrieval.bm25 import Matches
from memorist.retrieval.filters import Filters, Reach
from memorist.retrieval.query.parse import Question
from memorist.stores.indexes.search_cache import NONE, Catalog
from memorist.stores.view import View


@dataclass
class Search:
    view: View
    question: Question
    filters: Filters
    policy: Policy
    k: int
    embed: Callable[[str], Vectors]
    languages: Sequence[str]

    @property
    def catalog(self) -> Catalog:
        return self.view.catalog

    @cached_property
    def reach(self) -> Reach:
        return Reach.of(self.catalog, self.filters)

    @cached_property
    def vector(self) -> Vectors:
        return self.embed(self.question.text)

    @cached_property
    def matches(self) -> Matches:
        reach, terms = self.reach, self.question.terms
        key = (self.filters.as_of, terms)
        return self.catalog.remembered("matches", key, lambda: Matches(reach, terms))

    @cached_property
    def of_person(self) -> Mask:
        """What the first speaker named said, and what speaks of them."""
        if not self.question.speakers:
            return self.catalog.having([])
        speaker, catalog = self.question.speakers[0], self.catalog
        said: Mask = catalog.units["speaker"] == catalog.speakers.get(speaker, NONE - 1)
        return said | catalog.having([facets.mention_facet(speaker)])

    @cached_property
    def of_people(self) -> Floats:
        return fields.people_fit(self.reach, self.question)

    @cached_property
    def of_place(self) -> Floats:
        key = (self.filters.as_of, self.question.proper_names)
        return self.catalog.remembered(
            "places", key, lambda: fields.place_fit(self.reach, self.question, self.languages)
        )

    @cached_property
    def of_kind(self) -> Floats:
        return fields.kind_fit(self.catalog, self.question)

    @cached_property
    def of_entity(self) -> Mask:
        """What is labelled with a name in the question, or speaks of a speaker that it names."""
        labels = [facets.ENTITY + name for name in self.question.names]
        return self.catalog.having([*labels, *map(facets.mention_facet, self.question.speakers)])

    def closest_vectors(self, units: Ints) -> Vectors:
        """For each unit, the vector of its passage that is nearest the question."""
        passages, starts = self.catalog.passages_of(units)
        vectors = self.view.vectors(passages)
        if len(passages) == len(units):
            return vectors
        rows = np.repeat(np.arange(len(units)), np.diff(starts, append=len(passages)))
        closest: Vectors = vectors[np.lexsort((-(vectors @ self.vector), rows))[starts]]
        return closest

    def ids(self, units: Ints) -> list[str]:
        ids = self.catalog.ids
        return [ids[unit] for unit in units.tolist()]

    def units(self, ids: Iterable[str]) -> Ints:
        """Those that are still in reach: a write may fall between two steps of the graph."""
        sources, version_at = self.catalog.source_unit, self.catalog.version_at
        found = [sources[id] if id in sources else version_at(id, self.filters.as_of) for id in ids]
        units = np.array([unit for unit in found if unit is not None], np.int64)
        return units[self.reach.visible[units]]
