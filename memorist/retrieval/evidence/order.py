"""Putting hits in reading order: by conversation, as they were said."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from memorist.domain.results import Hit
from memorist.stores.indexes.search_cache import SearchCache

Item = TypeVar("Item")


def by_conversation(
    cache: SearchCache, items: Sequence[Item], place: Callable[[Item], tuple[Hit, int]]
) -> list[list[Item]]:
    """Group items by conversation, oldest first. `place` gives an item's hit and unit.

    A note follows the last source that it cites.
    """

    def said(item: Item) -> tuple[bool, int, int]:
        hit, unit = place(item)
        cited = cache.cited(unit) if hit.layer == "note" else []
        return hit.time_known, int(cache.units["time"][unit]), max(cited, default=unit)

    groups: dict[int, list[Item]] = {}
    for item in sorted(items, key=said):
        groups.setdefault(int(cache.units["conversation"][said(item)[2]]), []).append(item)
    return list(groups.values())
