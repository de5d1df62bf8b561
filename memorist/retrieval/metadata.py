"""Finding the sources whose metadata meets a `where`."""

from collections import defaultdict
from functools import reduce
from typing import Any

import numpy as np

from memorist.domain.arrays import Mask
from memorist.domain.where import (
    JOINS,
    LISTS,
    NEGATIONS,
    ORDERS,
    Where,
    is_in_order,
    refuse_misspelt,
)
from memorist.retrieval.facets import metadata_facet
from memorist.stores.ledger.sources import metadata_after
from memorist.stores.view import View


class _Values:
    """Each key's value in each source. Only a search that needs them reads them."""

    def __init__(self) -> None:
        self.by_key: dict[str, dict[int, Any]] = defaultdict(dict)
        self.last_key = 0

    @classmethod
    def of(cls, view: View, key: str) -> dict[int, Any]:
        cache = view.cache
        values: _Values = cache.followers.setdefault("metadata", cls())
        newest = int(cache.units["key"].max(where=~cache.units["is_note"], initial=0))
        if newest > values.last_key:
            for id, metadata in metadata_after(view.ledger, values.last_key):
                for name, value in metadata.items():
                    values.by_key[name][cache.source_unit[id]] = value
            values.last_key = newest
        return values.by_key.get(key, {})


def matching(view: View, where: Where) -> Mask:
    """Which units meet the conditions. It says nothing of notes, which have no metadata."""
    refuse_misspelt(where, lambda key: _Values.of(view, key).values())
    return _all(view, where)


def _all(view: View, where: Where) -> Mask:
    passing = np.ones(view.cache.units.size, np.bool_)
    for key, tests in where.items():
        if key in JOINS:
            join = np.logical_and if key == "$and" else np.logical_or
            passing &= reduce(join, (_all(view, part) for part in tests))
        else:
            for name, operand in tests.items():
                passing &= _passing(view, key, name, operand)
    return passing


def _passing(view: View, key: str, name: str, operand: Any) -> Mask:
    if name in ORDERS:
        values, passing = _Values.of(view, key), np.zeros(view.cache.units.size, np.bool_)
        passing[[unit for unit in values if is_in_order(values[unit], name, operand)]] = True
        return passing
    wanted = operand if name in LISTS else [operand]
    among = view.cache.having(metadata_facet(key, value) for value in wanted)
    return ~among if name in NEGATIONS else among
