"""Which sources and notes a call to `forget` names."""

from dataclasses import dataclass
from datetime import tzinfo

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import NOTE_PREFIX, NoteRecord
from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.domain.times import NEVER, micros, read_time
from memorist.domain.where import Where, matches, read_where, refuse_misspelt, tests_in
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.notes import note_versions
from memorist.stores.ledger.sources import metadata_after, sources_until


@dataclass
class Selector:
    """The conditions of a call to `forget`, all of which must hold. `latest` is inclusive."""

    ids: list[str] | None
    session_id: str | None
    latest: int
    where: Where
    categories: list[str] | None = None

    def passes(self, source: Source) -> bool:
        return (
            self.session_id in (None, source.session_id)
            and micros(source.time) <= self.latest
            and matches(self.where, source.metadata)
        )


@dataclass
class Selection:
    sources: dict[str, Source]
    notes: dict[str, list[NoteRecord]]
    not_found: list[str]


def read_selector(
    ids: object,
    session_id: object,
    before: object,
    where: object,
    zone: tzinfo,
    settings: Settings,
    categories: object = None,
) -> Selector:
    if all(given is None for given in (ids, session_id, before, where, categories)):
        raise InvalidInputError(
            "Say what to forget with ids, session_id, before, where or categories. To erase all "
            "of a user's memory, call forget_user."
        )
    conditions = read_where(where, settings)
    bars_nothing = any(test[1:] == ("$nin", []) for test in tests_in(conditions))
    if (where is not None and not conditions) or bars_nothing:
        raise InvalidInputError(
            "where is empty, or its $nin is, and would match everything. Give a key and value, or "
            "leave it out. Nothing was forgotten."
        )
    latest = NEVER
    if before is not None:
        start = read_time(before, zone, "before")
        is_day = start != read_time(before, zone, "before", end_of_day=True)
        # What is dated by a bare day lies at its first moment, and is not before that day.
        latest = micros(start) - is_day
    return Selector(
        None if ids is None else checks.read_ids(ids, "ids", settings),
        checks.read_optional_id(session_id, "session_id", settings),
        latest,
        conditions,
        checks.read_categories(categories, settings),
    )


def select(ledger: Ledger, selector: Selector) -> Selection:
    """Find the sources and notes that a selector names.

    A note is chosen by its id or its category, and passes the rest if one of its sources does.
    """
    refuse_misspelt(selector.where, lambda key: (m.get(key) for _, m in metadata_after(ledger, 0)))
    ids, categories = selector.ids, selector.categories
    if ids is None and categories is None:
        sources = sources_until(ledger, selector.latest, selector.session_id)
        return Selection({s.id: s for s in sources if selector.passes(s)}, {}, [])
    names_notes = ids is None or any(id.startswith(NOTE_PREFIX) for id in ids)
    versions = note_versions(ledger) if names_notes else {}
    ids = list(versions) if ids is None else ids
    found = ledger.sources(ids)

    def home(id: str) -> str:
        while (target := versions[id][-1].note.merged_into) in versions:
            id = target
        return id

    def passes(id: str) -> bool:
        if categories is not None and versions[id][-1].note.category not in categories:
            return False
        cited = {source for record in versions[id] for source in record.note.source_ids}
        return any(map(selector.passes, ledger.sources(cited).values()))

    homes = set(filter(passes, {home(id) for id in ids if id in versions}))
    # A source has no category.
    named = [id for id in ids if id in found and categories is None]
    return Selection(
        {id: found[id] for id in named if selector.passes(found[id])},
        {id: records for id, records in versions.items() if home(id) in homes},
        [id for id in ids if id not in found and id not in versions],
    )
