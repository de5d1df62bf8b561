"""Listing and fetching what is stored, with no search."""

from bisect import bisect_right

import numpy as np

from memorist.domain.checks import Owner
from memorist.domain.errors import NotFoundError
from memorist.domain.notes import Link, Note
from memorist.domain.results import Pending
from memorist.domain.sources import Source
from memorist.retrieval.filters import Filters, SearchScope
from memorist.services import Services
from memorist.stores.ledger import work
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.sources import source_keys, sources_by_key, sources_until
from memorist.stores.store import Store
from memorist.stores.view import View


def list_notes(view: View, filters: Filters, limit: int | None, after: str | None) -> list[Note]:
    """The notes that held at that time, in the order they were first written."""
    cache, as_of, superseded = view.cache, filters.as_of, view.successors(filters.as_of)
    held = cache.units["is_note"] & SearchScope.of(view, filters).eligible
    if after is not None and after not in cache.note_units:
        raise _unknown_after(after)
    start = -1 if after is None else cache.note_units[after][0]
    ordered = sorted(
        (cache.note_units[cache.ids[unit]][0], unit)
        for unit in np.flatnonzero(held).tolist()
        if cache.ids[unit] not in superseded
    )
    return view.notes([unit for first, unit in ordered if first > start][:limit], as_of)


def list_sources(
    services: Services, owner: Owner, filters: Filters, limit: int | None, after: str | None
) -> list[Source]:
    """Return a page of the sources dated up to `as_of`, in the order they were stored."""
    if not filters.where:
        with services.store.rows(owner) as ledger:
            as_of, session_id, start = filters.as_of, filters.session_id, _key_of(ledger, after)
            return list(sources_until(ledger, as_of, session_id, after_key=start, limit=limit))
    with services.store.read(owner) as view:
        scope = SearchScope.of(view, filters.model_copy(update={"with_expired": True}))
        keys = view.cache.units["key"][scope.sources]
        page = keys[keys > (_key_of(view.ledger, after) or 0)][:limit].tolist()
        return list(map(sources_by_key(view.ledger, page).__getitem__, page))


def _key_of(ledger: Ledger, after: str | None) -> int | None:
    key = None if after is None else source_keys(ledger, [after]).get(after)
    if after is not None and key is None:
        raise _unknown_after(after)
    return key


def list_users(store: Store, limit: int | None, after: str | None) -> list[str]:
    users = sorted({owner.user_id for owner in store.owners()})
    return users[0 if after is None else bisect_right(users, after) :][:limit]


def get(view: View, id: str, as_of: int) -> Source | Note:
    """Fetch a source or note. The id of a merged note gives the note that took it in."""
    source = view.ledger.sources([id]).get(id)
    if source and view.cache.units["time"][view.cache.source_unit[id]] <= as_of:
        return source
    return view.notes([resolve(view, id, as_of)], as_of)[0]


def history(view: View, note_id: str, as_of: int) -> list[Note]:
    """Every version of the note and of those it replaced or was replaced by, oldest first."""
    cache = view.cache
    home = cache.ids[resolve(view, note_id, as_of)]
    ids = {alias for id in cache.links.lineage(home, as_of) for alias in cache.aliases(id, as_of)}
    starts = cache.units["valid_from"]
    units = [unit for id in ids for unit in cache.note_units[id] if starts[unit] <= as_of]
    return view.notes(sorted(units, key=lambda unit: (starts[unit], unit)), as_of)


def links(view: View, note_id: str, as_of: int) -> list[Link]:
    """The links into and out of a note that held at that time, oldest first."""
    cache = view.cache
    ids = set(cache.aliases(cache.ids[resolve(view, note_id, as_of)], as_of))
    edges = (edge for id in ids for edge in cache.links.around(id, as_of))
    keys = sorted({edge.key for edge in edges if not {edge.from_id, edge.to_id} <= ids})
    found = view.ledger.links(keys)
    return [found[key].link for key in keys]


def pending(ledger: Ledger) -> list[Pending]:
    """List unfinished work, less linking that only waits for a model.

    A stated fact's note is complete with no model, though a later one may still link it.
    """
    return [
        item for item in work.pending(ledger) if (item.stage, item.state) != ("link", "waiting")
    ]


def resolve(view: View, note_id: str, as_of: int) -> int:
    """Return the unit of the note's version in effect, or raise `NotFoundError`."""
    unit = view.cache.resolve(note_id, as_of)
    if unit is None:
        raise NotFoundError(
            f"This user has nothing with the id {note_id!r} here. Check the id, user_id, "
            "namespace and as_of; `notes()` and `sources()` list what there is."
        )
    return unit


def _unknown_after(after: str) -> NotFoundError:
    return NotFoundError(f"after={after!r} is not in this list. Give the last id of a page.")
