"""Choosing the notes and statements that make up a user's profile.

A note that the extractor has judged speaks for the sentences that it quotes. Other sentences are
judged by the classifier, so a profile needs no model and does not wait for one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from memorist.domain.arrays import Vectors
from memorist.domain.notes import Note, NoteRecord, Quote
from memorist.domain.results import Hit
from memorist.domain.sources import RELAYED, Source
from memorist.domain.times import from_micros
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.hits import note_hit, source_hit
from memorist.retrieval.profile.classifier import PROFILE_LABELS, Labels
from memorist.retrieval.profile.data import filling_units
from memorist.retrieval.profile.statements import (
    LIKELY,
    Statement,
    Statements,
    is_secret,
    is_the_users,
)
from memorist.retrieval.superseded import Succession
from memorist.stores.ledger import pins
from memorist.stores.view import View
from memorist.text.own_words import quoted_share

ESSENTIAL = frozenset({"safety", "instruction", "name", "pinned"})
# More lines on who they are and what they do would fit no budget.
_MOST_OPTIONAL = 60


@dataclass(frozen=True)
class Item:
    """One line of a profile, or a withdrawal that may remove one."""

    hit: Hit
    text: str
    kinds: frozenset[str]
    at: datetime
    unit: int
    quotes: Sequence[Quote]
    order: tuple[int, int, int]
    """When it was said: the time, the source's unit and the offset in it."""
    labels: Labels = field(default_factory=dict)
    vector: Vectors | None = None
    is_judged: bool = False
    """A model gave it its kind, and would have superseded it if it had changed."""


class Candidates:
    """Everything that may belong in a profile at one time, before replacements and filters."""

    def __init__(
        self, view: View, scope: SearchScope, statements: Statements, user_id: str
    ) -> None:
        self._view, self._cache, self._scope = view, view.cache, scope
        self._statements, self._user_id = statements, user_id
        self._succession = Succession.of(scope)
        self._pins = pins.load(view.ledger)
        self._sources: dict[str, Source] = {}
        self._records: dict[int, NoteRecord] = {}

    def items(self) -> list[Item]:
        """In the order they were said."""
        # Once a passing instruction has expired, the one that it stood in for holds again.
        visible, cache = self._scope.unexpired, self._cache
        said = [one for one in self._statements.for_profile if visible[one.unit]]
        own = is_the_users(self._scope, np.array([s.unit for s in said], np.int64), self._user_id)
        said = [one for one, is_own in zip(said, own.tolist(), strict=True) if is_own]
        optional = [one for one in said if one.kinds <= {"identity", "work"}]
        stale = {one.row for one in optional[:-_MOST_OPTIONAL]}
        said = [one for one in said if one.row not in stale]
        marked = [unit for unit in cache.profile_notes if visible[unit] and self._is_current(unit)]
        pinned = self._pinned_units()
        filling = [unit for unit in filling_units(self._scope) if unit not in marked]
        self._load([*(one.unit for one in said), *marked, *pinned, *filling])

        notes = list(filter(None, map(self._from_marked_note, marked)))
        refused = set(marked) - {item.unit for item in notes}
        found = [item for one in said for item in self._from_statement(one, refused)] + notes
        # What the app keeps a field for holds on every turn.
        for item in filter(None, (self._from_marked_note(unit, "identity") for unit in filling)):
            said_so = (overlap(q, own) for one in found for q in one.quotes for own in item.quotes)
            found += [] if any(said_so) else [item]
        unpinned = {id for id, is_pinned in self._pins.items() if not is_pinned}
        found = [item for item in found if not self._is_unpinned(item, unpinned)]
        for unit in pinned:
            whole = self._pinned_item(unit, found)
            lost = {"instruction", "withdrawal"} - whole.kinds
            found = [i for i in found if not _repeats(i, whole) or i.kinds & lost] + [whole]
        distinct = {(item.unit, item.text): item for item in found}
        return sorted(distinct.values(), key=lambda item: item.order)

    def _load(self, units: Sequence[int]) -> None:
        """Read those units, the notes that cite them and the sources that they cite."""
        cache = self._cache
        notes = {unit for unit in units if unit in cache.outlines}
        sources = set(units) - notes
        for source in sources:
            notes.update(self._succession.notes_citing(source))
            notes.update(old for old, _ in self._succession.replaced.get(source, ()) if old >= 0)
        sources.update(source for note in notes for source in self._scope.cited(note))
        self._records = dict(zip(notes, self._view.records(notes), strict=True))
        self._sources = self._view.ledger.sources(cache.ids[unit] for unit in sources)

    def _from_statement(self, statement: Statement, refused: set[int]) -> Iterator[Item]:
        """`refused` are the marked notes that may not enter, and so speak for no sentence."""
        unit, kinds = statement.unit, statement.kinds
        source = self._sources[self._cache.ids[unit]]
        text = source.text[statement.start : statement.end]
        quote = Quote(source_id=source.id, text=text)
        if not _speaks_to_the_assistant(source):
            kinds -= {"instruction", "withdrawal"}
        citing = [n for n in self._succession.notes_citing(unit) if self._quotes(n, quote)]
        # A model that overlooks a safety constraint or a withdrawal must not undo it.
        marks = {self._records[n].note.profile for n in citing if n not in refused}
        if not marks.isdisjoint(PROFILE_LABELS):
            stops = statement.labels["stop"] >= LIKELY
            kinds &= ({"safety", "withdrawal"} if stops else {"safety"}) - marks
        elif self._cache.judged_since.get(unit, np.inf) <= self._scope.filters.as_of:
            kinds &= {"safety", "withdrawal"}
        if not kinds or is_secret(text, statement.labels):
            return
        item = Item(
            hit=source_hit(source),
            text=text,
            kinds=kinds,
            at=source.time,
            unit=unit,
            quotes=[quote],
            order=(int(self._cache.units["time"][unit]), unit, statement.start),
            labels=statement.labels,
            vector=self._statements.vectors[statement.row],
        )
        outdated = [old for old, _ in self._succession.replaced.get(unit, ())]
        if not any(old < 0 or self._quotes(old, quote) for old in outdated):
            yield item
            return
        # The sentence is out of date, but may hold other facts that are not.
        for note in filter(self._is_current, citing):
            if self._records[note].note.profile not in PROFILE_LABELS:
                yield self._from_note(note, kinds)

    def _from_marked_note(self, unit: int, kind: str | None = None) -> Item | None:
        note = self._records[unit].note
        quotes = self._own_quotes(note)
        if note.profile == "instruction":
            quotes = [q for q in quotes if _speaks_to_the_assistant(self._sources[q.source_id])]
            if not any("instruction" in one.kinds for one in self._statements_behind(note)):
                # The model may have taken it from a quotation within the sentence.
                quotes = [quote for quote in quotes if not self._quoted_share(quote)]
        item = self._from_note(unit, frozenset({kind or str(note.profile)}))
        tells_a_secret = is_secret(note.text, item.labels) or any(map(self._has_secret, quotes))
        return item if quotes and not tells_a_secret else None

    def _has_secret(self, quote: Quote) -> bool:
        id, text = quote.source_id, self._sources[quote.source_id].text
        spans = self._statements.secrets.get(self._cache.source_unit[id], ())
        return any(overlap(quote, Quote(source_id=id, text=text[span])) for span in spans)

    def _from_note(self, unit: int, kinds: frozenset[str]) -> Item:
        record, cache = self._records[unit], self._cache
        note = record.note
        # Saying it again moves `stated_at`, which must not change the profile's text.
        worded = cache.note_units[note.id][record.text_version - 1]
        time = int(cache.units["time"][worded])
        said = next(self._statements_behind(note), None)
        return Item(
            hit=note_hit(note),
            text=note.text,
            kinds=kinds,
            at=from_micros(time).astimezone(note.stated_at.tzinfo),
            unit=unit,
            quotes=note.quotes,
            order=(time, max(cache.cited(worded), default=worded), said.start if said else 0),
            labels=said.labels if said else {},
            vector=self._statements.vectors[said.row] if said else None,
            is_judged=note.profile is not None,
        )

    def _pinned_item(self, unit: int, found: Sequence[Item]) -> Item:
        """A pin does not make an instruction of what was none."""
        if unit in self._records:
            item = self._from_note(unit, frozenset())
        else:
            source = self._sources[self._cache.ids[unit]]
            hit, order = source_hit(source), (int(self._cache.units["time"][unit]), unit, 0)
            quote = Quote(source_id=source.id, text=hit.text)
            item = Item(hit, hit.text, frozenset(), source.time, unit, [quote], order)
        kinds = {kind for other in found if _repeats(other, item) for kind in other.kinds}
        own = {other.text for other in found if _repeats(other, item)}
        if item.hit.layer == "source" and item.text.strip() not in own:
            # The rest of the source may be someone else's words.
            kinds.discard("instruction")
        return replace(item, kinds=frozenset({"pinned", *kinds} - {"withdrawal"}))

    def _pinned_units(self) -> list[int]:
        """A pinned note that was superseded passes its pin to the current value."""
        units: list[int] = []
        for id in (id for id, is_pinned in self._pins.items() if is_pinned):
            unit = self._cache.source_unit.get(id)
            if unit is None and (note := self._cache.resolve(id, self._as_of)) is not None:
                units += self._succession.successors.get(note, [note])
            elif unit is not None:
                units.append(unit)
        ids, visible = self._cache.ids, self._scope.visible
        return [u for u in dict.fromkeys(units) if visible[u] and self._pins.get(ids[u], True)]

    def _is_unpinned(self, item: Item, unpinned: set[str]) -> bool:
        """Unpinning a source keeps out its notes, and a note the sentences that it quotes."""
        if not unpinned or item.kinds == {"withdrawal"}:
            return False
        if item.unit in self._records:
            notes = [item.unit]
        else:
            citing = self._succession.notes_citing(item.unit)
            notes = [note for note in citing if self._quotes(note, item.quotes[0])]
        ids = (id for n in notes for id in self._cache.aliases(self._cache.ids[n], self._as_of))
        return unpinned.issuperset(item.hit.source_ids) or not unpinned.isdisjoint(ids)

    @property
    def _as_of(self) -> int:
        return self._scope.filters.as_of

    def _is_current(self, note: int) -> bool:
        return note not in self._succession.replaced

    def _quotes(self, note: int, sentence: Quote) -> bool:
        own = self._records[note].note
        return own.kind == "fact" and any(overlap(quote, sentence) for quote in own.quotes)

    def _own_quotes(self, note: Note) -> list[Quote]:
        """Its quotes of what the user wrote, and did not just quote."""
        quotes = [quote for quote in note.quotes if quote.source_id in self._sources]
        units = np.array([self._cache.source_unit[q.source_id] for q in quotes], np.int64)
        own = is_the_users(self._scope, units, self._user_id).tolist()
        return [
            quote
            for quote, is_own in zip(quotes, own, strict=True)
            if is_own and not self._is_pasted(quote) and self._quoted_share(quote) < 1
        ]

    def _quoted_share(self, quote: Quote) -> float:
        return quoted_share(quote.text, self._sources[quote.source_id].text)

    def _is_pasted(self, quote: Quote) -> bool:
        """Whether it reaches past a lead-in such as "My boss wrote:"."""
        start = self._statements.pasted_from.get(self._cache.source_unit[quote.source_id])
        own = self._sources[quote.source_id].text[:start]
        return start is not None and quote.text.strip() not in own

    def _statements_behind(self, note: Note) -> Iterator[Statement]:
        for quote in note.quotes:
            if source := self._sources.get(quote.source_id):
                for one in self._statements.by_source.get(self._cache.source_unit[source.id], ()):
                    said = Quote(source_id=source.id, text=source.text[one.start : one.end])
                    if overlap(quote, said):
                        yield one


def overlap(first: Quote, second: Quote) -> bool:
    """Whether they are of one source, and one holds the other."""
    one, other = first.text.strip(), second.text.strip()
    return first.source_id == second.source_id and (one in other or other in one)


def _repeats(item: Item, pinned: Item) -> bool:
    """A pinned source stands for all that was found in it; a pinned note, for its sentences."""
    if item.hit.layer == pinned.hit.layer == "note":
        return item.unit == pinned.unit
    return any(overlap(quote, other) for quote in item.quotes for other in pinned.quotes)


def _speaks_to_the_assistant(source: Source) -> bool:
    """What the user told a friend in an imported chat, or a model a tool, is no instruction."""
    return not (source.origin and source.speaker) and not source.metadata.get(RELAYED)
