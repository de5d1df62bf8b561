"""MovieLens and Amazon's next-item rows, as timed events and one held-out target a user."""

import ast
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from memorist.domain.errors import InvalidInputError, explain
from memorist.domain.inputs.files import read_text_file
from memorist.prompt_tests.reading import FileEntry, Filled, read_rows

_MOVIELENS = "the folder that holds MovieLens's movies.csv and ratings.csv"
_AMAZON = "the folder that holds items.json, valid.csv and test.csv"
# Amazon's rows have an order and no times, so these stand in.
_START, _STEP = 1_500_000_000, 60


class Event(NamedTuple):
    """`at` is in seconds since 1970."""

    user: str
    item: str
    at: int
    rating: float | None = None

    def interaction(self) -> dict[str, Any]:
        given = {"user_id": self.user, "item_id": self.item, "at": moment(self.at)}
        return given if self.rating is None else given | {"rating": self.rating}


@dataclass(frozen=True)
class Case:
    """`history` is before the target; `private` is the part of it that nobody else may count."""

    target: Event
    history: tuple[Event, ...]
    had: frozenset[str]
    private: tuple[Event, ...] = ()


@dataclass(frozen=True)
class EventLog:
    """`shared` events count for everyone from their time on. `cases` are latest first.

    In a `timed` log an item exists from its first event; in any other, from the start.
    """

    name: str
    items: list[dict[str, Any]]
    shared: list[Event]
    cases: list[Case]
    timed: bool = True


class _Movie(FileEntry):
    id: Filled = Field(alias="movieId")
    title: Filled
    genres: str = ""


class _Rating(FileEntry):
    user: Filled = Field(alias="userId")
    item: Filled = Field(alias="movieId")
    rating: float = Field(ge=0, le=5)
    timestamp: int = Field(ge=1, lt=10**11)


class _Product(FileEntry):
    title: Filled
    description: str | list[str] | None = None
    brand: str | None = None


class _Window(FileEntry):
    user_id: Filled
    history_item_ids: Filled
    item_id: Filled


def moment(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def read_movielens(folder: Path) -> EventLog:
    """The target is each user's last rating. Their others of that second are not history."""
    items = [
        {"id": movie.id, "title": movie.title, "tags": _genres(movie.genres)}
        for movie in read_rows(folder / "movies.csv", _Movie, _MOVIELENS)
    ]
    ratings = read_rows(folder / "ratings.csv", _Rating, _MOVIELENS)
    events = [Event(row.user, row.item, row.timestamp, row.rating) for row in ratings]
    events.sort(key=lambda event: event.at)
    _require_items(events, items, folder / "movies.csv")
    cases = [
        Case(own[-1], tuple(event for event in own if event.at < own[-1].at), _items_of(own))
        for own in _by_user(events).values()
    ]
    return EventLog("MovieLens", items, events, sorted(cases, key=lambda case: -case.target.at))


def read_amazon(folder: Path) -> EventLog:
    """valid.csv is everyone's past, and a user's first row in test.csv gives the target."""
    items = _products(folder / "items.json")
    sequences: dict[str, list[str]] = defaultdict(list)
    for row in read_rows(folder / "valid.csv", _Window, _AMAZON):
        known = sequences[row.user_id]
        known += [*_continuation(known, row.history_item_ids.split()), row.item_id]
    clock = count(_START, _STEP)
    shared = [Event(user, item, next(clock)) for user, own in sequences.items() for item in own]

    first_rows: dict[str, _Window] = {}
    for row in read_rows(folder / "test.csv", _Window, _AMAZON):
        first_rows.setdefault(row.user_id, row)
    earlier, cases = _by_user(shared), []
    for user, row in first_rows.items():
        new = _continuation(sequences[user], row.history_item_ids.split())
        *private, target = (Event(user, item, next(clock)) for item in [*new, row.item_id])
        history = (*earlier.get(user, ()), *private)
        cases.append(Case(target, history, _items_of([*history, target]), tuple(private)))
    held = [event for case in cases for event in (*case.private, case.target)]
    _require_items(shared + held, items, folder / "items.json")
    return EventLog("Amazon", items, shared, cases[::-1], timed=False)


def _continuation(known: Sequence[str], window: Sequence[str]) -> Sequence[str]:
    """What a sliding window adds to the sequence so far."""
    sizes = range(min(len(known), len(window)), 0, -1)
    return window[next((size for size in sizes if known[-size:] == window[:size]), 0) :]


def _products(path: Path) -> list[dict[str, Any]]:
    try:
        products = TypeAdapter(dict[str, _Product]).validate_python(
            json.loads(read_text_file(path))
        )
    except (ValueError, RecursionError) as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise InvalidInputError(
            f"{path} is not a JSON object of items by id ({cause}). Give {_AMAZON}."
        ) from None
    return [
        {
            "id": id,
            "title": product.title,
            "description": _prose(product.description or ""),
            "tags": [brand] if (brand := (product.brand or "").strip()) else [],
        }
        for id, product in products.items()
    ]


def _prose(description: str | list[str]) -> str:
    """The published descriptions are lists of paragraphs, printed by Python."""
    if isinstance(description, str) and description.startswith(("['", '["', "[]")):
        with suppress(ValueError, SyntaxError):
            description = list(map(str, ast.literal_eval(description)))
    return (description if isinstance(description, str) else "\n".join(description)).strip()


def _genres(text: str) -> list[str]:
    return [genre for genre in text.split("|") if genre not in ("", "(no genres listed)")]


def _by_user(events: Iterable[Event]) -> dict[str, list[Event]]:
    grouped = defaultdict(list)
    for event in events:
        grouped[event.user].append(event)
    return grouped


def _items_of(events: Iterable[Event]) -> frozenset[str]:
    return frozenset(event.item for event in events)


def _require_items(events: Iterable[Event], items: list[dict[str, Any]], path: Path) -> None:
    known = {item["id"] for item in items}
    if unknown := _items_of(events) - known:
        raise InvalidInputError(
            f"{path} has no item {min(unknown)!r}, which a user has had. Give files of one release."
        )
    if len(known) < len(items):
        raise InvalidInputError(f"{path} lists an id twice. Keep one row for each item.")
