"""Where a source is, from its `place` and its coordinates."""

import re
from typing import NamedTuple

from memorist.domain.sources import Source
from memorist.retrieval import places

_PARTS = re.compile(r"[,;/()\n，、（）]| - | (?:in|at|near) |(?<=\w\w)[省市区區县縣]")
_READ_CHARS = 400
_COUNTRY_NAMES = {
    "united states": ("usa", "united states of america", "america"),
    "united kingdom": ("uk", "britain"),
    "netherlands": ("holland",),
    "czech republic": ("czechia",),
    "turkey": ("turkiye",),
    "united arab emirates": ("uae",),
}


class Whereabouts(NamedTuple):
    """`names` are plain, and take in its town, region and country."""

    names: list[str]
    point: tuple[float, float] | None


def whereabouts(source: Source) -> Whereabouts:
    """A source with neither a place nor coordinates does not load the list of towns."""
    names = _names((source.place or "")[:_READ_CHARS])
    if source.lat is not None and source.lon is not None:
        point: tuple[float, float] | None = (source.lat, source.lon)
        town = places.town_at(source.lat, source.lon)
    else:
        town = places.town_meant(names) if names else None
        point = (town.lat, town.lon) if town else None
    names += _names(town.label) if town else []
    others = [other for name in names for other in _COUNTRY_NAMES.get(name, ())]
    return Whereabouts(list(dict.fromkeys(names + others)), point)


def _names(place: str) -> list[str]:
    return [name for part in _PARTS.split(place) if (name := places.plain(part))]
