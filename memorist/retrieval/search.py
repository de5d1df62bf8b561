"""One question put to one scope: what the views and the signals share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask, Vectors
from memorist.domain.policy import Policy
from memorist.retrieval import facets, fields
from memorist.retrieval.bm25 import Matches
from memorist.retrieval.filters import Filters, SearchScope
from memorist.retrieval.query.cues import EMAIL, IN_PASSING
from memorist.retrieval.query.parse import ParsedQuery
from memorist.retrieval.superseded import Succession
from memorist.stores.indexes.search_cache import NONE, SearchCache
from memorist.stores.view import View
from memorist.text.terms import ideographs, terms


@dataclass(eq=False)
class Search:
    """A parsed query, its filters and its policy, with what has been worked out for them."""

    view: View
    question: ParsedQuery
    filters: Filters
    policy: Policy
    k: int
    embed: Callable[[str], Vectors]
    languages: Sequence[str]

    @property
    def cache(self) -> SearchCache:
        return self.view.cache

    @cached_property
    def reach(self) -> SearchScope:
        return SearchScope.of(self.view, self.filters)

    @cached_property
    def vector(self) -> Vectors:
        return self.embed(self.question.text)

    @cached_property
    def matches(self) -> Matches:
        reach, words = self.reach, self.question.terms
        key = (self.filters.as_of, words)
        return self.cache.memoize("matches", key, lambda: Matches(reach, words))

    @cached_property
    def of_sender(self) -> Mask:
        """The mail of the senders that the question asks for."""
        cache, senders = self.cache, self.question.senders
        if not senders:
            return cache.having([])
        codes = [cache.speakers[name] for name in senders if name in cache.speakers]
        addressed = cache.having(facets.metadata_facet("from", name) for name in senders)
        is_mail = self.reach.visible_sources & (cache.units["kind"] == cache.kinds.get(EMAIL))
        sent: Mask = is_mail & (addressed | np.isin(cache.units["speaker"], codes))
        return sent

    @cached_property
    def of_person(self) -> Mask:
        """What the first speaker named said, and what speaks of them; or only a sender's mail."""
        if self.question.senders and self.of_sender.any():
            return self.of_sender
        if not self.question.speakers:
            return self.cache.having([])
        speaker, cache = self.question.speakers[0], self.cache
        said: Mask = cache.units["speaker"] == cache.speakers.get(speaker, NONE - 1)
        return said | cache.having([facets.mention_facet(speaker)])

    @cached_property
    def of_people(self) -> Floats:
        return fields.people_fit(self.reach, self.question)

    @cached_property
    def of_place(self) -> Floats:
        key = (self.filters.as_of, self.question.proper_names)
        return self.cache.memoize(
            "places", key, lambda: fields.place_fit(self.reach, self.question, self.languages)
        )

    @cached_property
    def of_kind(self) -> Floats:
        fit = fields.kind_fit(self.cache, self.question)
        if self.question.senders and self.of_sender.any():
            # It is their mail that is asked for, and no one else's.
            others = ~self.of_sender & (self.cache.units["kind"] == self.cache.kinds[EMAIL])
            fit[others] = np.minimum(fit[others], IN_PASSING)
        return fit

    @cached_property
    def of_entity(self) -> Mask:
        """What is labelled with a name in the question, or speaks of a speaker that it names."""
        labels = [facets.ENTITY + name for name in self.question.names]
        return self.cache.having([*labels, *map(facets.mention_facet, self.question.speakers)])

    def is_outdated(self, unit: int) -> bool:
        """Whether it is superseded in what this search is about.

        A message with several facts is not, if the query is nearer to one that still holds, or
        asks only about a part of which no note was made.
        """
        succession, units = Succession.of(self.reach), self.cache.units
        if unit not in succession.replaced:
            return False
        old = [note for note, _ in succession.replaced[unit] if note != NONE]
        fact = self.cache.kinds.get("fact", NONE)
        citing = (note for note in succession.notes_citing(unit) if units["kind"][note] == fact)
        standing = [note for note in citing if note not in succession.replaced]
        if not old or unit in self.cache.outlines:
            return True
        if standing:
            cosines = self.view.vectors(units["first_passage"][old + standing]) @ self.vector
            if cosines.argmax() >= len(old):
                return False
        return not self._matches_only_the_rest(unit, old)

    def _matches_only_the_rest(self, source: int, old: list[int]) -> bool:
        """Whether it has words of the query, and its outdated notes and their quotes have none."""
        if not self.matches.words[source] or self.matches.words[old].any():
            return False
        notes = [record.note for record in self.view.records(old)]
        labels = [text for n in notes for text in (n.text, n.attribute or "", *n.keywords)]
        said = "\n".join([*labels, *(quote.text for note in notes for quote in note.quotes)])
        return {*terms(said, self.languages), *ideographs(said)}.isdisjoint(self.question.terms)

    def closest_vectors(self, units: Ints) -> Vectors:
        """For each unit, the vector of its passage that is nearest the question."""
        passages, starts = self.cache.passages_of(units)
        vectors = self.view.vectors(passages)
        if len(passages) == len(units):
            return vectors
        rows = np.repeat(np.arange(len(units)), np.diff(starts, append=len(passages)))
        closest: Vectors = vectors[np.lexsort((-(vectors @ self.vector), rows))[starts]]
        return closest

    def ids(self, units: Ints) -> list[str]:
        ids = self.cache.ids
        return [ids[unit] for unit in units.tolist()]

    def units(self, ids: Iterable[str]) -> Ints:
        """Those that are still in reach: a write may fall between two steps of the graph."""
        sources, version_at = self.cache.source_unit, self.cache.version_at
        found = [sources[id] if id in sources else version_at(id, self.filters.as_of) for id in ids]
        units = np.array([unit for unit in found if unit is not None], np.int64)
        return units[self.reach.visible[units]]
