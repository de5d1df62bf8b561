"""Towns, regions and countries, offline. The data is GeoNames' (CC BY 4.0), read on first use."""

import csv
import gzip
import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from memorist.domain.arrays import Floats
from memorist.domain.sources import Source
from memorist.text.terms import tokens

# The README beside it gives its source and columns.
_TOWNS = Path(__file__).with_name("geonames") / "towns.csv.gz"
_EARTH_KM, _KM_PER_DEGREE = 6_371, 111
_FARTHEST_KM = 50
# A town of 100,000 reaches about 2 km from its centre, and one of ten million about 20.
_KM_PER_ROOT_OF_PEOPLE = 1 / 150
_WELL_KNOWN_PEOPLE = 50_000
_KIND_OF_PLACE = re.compile(
    r"^(?:the|(?:city|province|state|region) of) | (?:city|province|prefecture|region|district)$"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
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


class Town(NamedTuple):
    name: str
    region: str
    country: str
    lat: float
    lon: float
    population: int

    @property
    def label(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, (self.name, self.region, self.country))))

    @property
    def radius_km(self) -> float:
        return float(self.population**0.5 * _KM_PER_ROOT_OF_PEOPLE)


def place_name(lat: float, lon: float) -> str | None:
    """As in "Arezzo, Tuscany, Italy". None far from any town."""
    town = town_at(lat, lon)
    return town.label if town else None


def town_at(lat: float, lon: float) -> Town | None:
    """The nearest town, or the city that it is a district of."""
    atlas, band = _atlas(), _FARTHEST_KM / _KM_PER_DEGREE
    start, end = atlas.lats.searchsorted([lat - band, lat + band])
    away = distance_km(lat, lon, atlas.lats[start:end], atlas.lons[start:end])
    close = [(away[row], atlas.towns[start + row]) for row in np.flatnonzero(away <= _FARTHEST_KM)]
    if not close:
        return None
    nearest: Town = min(close)[1]
    around = (
        town
        for km, town in close
        if km <= town.radius_km and (town.region, town.country) == (nearest.region, nearest.country)
    )
    return max(around, key=lambda town: town.population, default=nearest)


def towns_called(name: str) -> list[Town]:
    """Largest first."""
    found = _atlas().by_name.get(plain(name), [])
    return sorted(found, key=lambda town: -town.population)


def town_meant(names: list[str]) -> Town | None:
    """The town of an address's plain parts: one in an area among them, or a well-known last one."""
    for name in names:
        for town in towns_called(name):
            if _areas_of(town) & (set(names) - {name}):
                return town
    towns = [] if is_area(names[-1]) else towns_called(names[-1])
    return towns[0] if towns and towns[0].population >= _WELL_KNOWN_PEOPLE else None


def is_area(name: str) -> bool:
    """Whether a plain name is a country's or a region's. Porto, in Porto, is first a town."""
    towns = towns_called(name)[:1]
    return name in _atlas().areas and not any(name in _areas_of(town) for town in towns)


def distance_km(lat: float, lon: float, lats: ArrayLike, lons: ArrayLike) -> Floats:
    """Along the ground. NaN where a coordinate is."""
    here, there = np.radians(lat), np.radians(lats)
    across = np.sin(np.radians(np.subtract(lons, lon)) / 2) ** 2
    haversine = np.sin((there - here) / 2) ** 2 + np.cos(here) * np.cos(there) * across
    km: Floats = 2 * _EARTH_KM * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    return km


def plain(name: str) -> str:
    """A name without its case, accents or punctuation, or a word such as "City"."""
    if name.isascii() and name.isalpha():
        return name.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", name))
    return _KIND_OF_PLACE.sub("", " ".join(tokens(bare)))


def _areas_of(town: Town) -> set[str]:
    return {plain(town.region), plain(town.country)}


@dataclass
class _Atlas:
    """From south to north."""

    towns: list[Town]
    lats: Floats
    lons: Floats

    @cached_property
    def by_name(self) -> dict[str, list[Town]]:
        named: dict[str, list[Town]] = {}
        for town in self.towns:
            named.setdefault(plain(town.name), []).append(town)
        return named

    @cached_property
    def areas(self) -> set[str]:
        return set(
            map(plain, {name for town in self.towns for name in (town.region, town.country)})
        )


@cache
def _atlas() -> _Atlas:
    with gzip.open(_TOWNS, "rt", encoding="utf-8", newline="") as file:
        towns = [
            Town(name, sys.intern(region), sys.intern(country), float(lat), float(lon), int(people))
            for name, region, country, lat, lon, people in islice(csv.reader(file), 1, None)
        ]
    towns.sort(key=lambda town: town.lat)
    return _Atlas(towns, np.array([t.lat for t in towns]), np.array([t.lon for t in towns]))


class Whereabouts(NamedTuple):
    """`names` are plain, and take in its town, region and country."""

    names: list[str]
    point: tuple[float, float] | None


def whereabouts(source: Source) -> Whereabouts:
    """A source with neither a place nor coordinates does not load the list of towns."""
    names = _names((source.place or "")[:_READ_CHARS])
    if source.lat is not None and source.lon is not None:
        point: tuple[float, float] | None = (source.lat, source.lon)
        town = town_at(source.lat, source.lon)
    else:
        town = town_meant(names) if names else None
        point = (town.lat, town.lon) if town else None
    names += _names(town.label) if town else []
    others = [other for name in names for other in _COUNTRY_NAMES.get(name, ())]
    return Whereabouts(list(dict.fromkeys(names + others)), point)


def _names(place: str) -> list[str]:
    return [name for part in _PARTS.split(place) if (name := plain(part))]
