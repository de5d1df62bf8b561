"""The reads that only the inspector needs: the profile by line, and pages from the newest back."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import AwareDatetime, BaseModel, Field

from memorist.domain.arrays import Ints, Mask
from memorist.domain.notes import Link, Note
from memorist.domain.sources import Source
from memorist.domain.times import from_micros
from memorist.retrieval.hits import note_hit, source_hit
from memorist.retrieval.profile.block import build_profile
from memorist.retrieval.profile.statements import Statements
from memorist.services import Services
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.ledger import pins
from memorist.stores.view import View
from memorist.workflows.recall.conversation import open_search_scope

_ACTIVITY_BARS = 96
# An imported chat has its title on the first reply.
_TURNS_FOR_TITLE = 4


class NoteGraph(BaseModel):
    """A page of the notes as they stood at some time, and the links among them."""

    notes: list[Note] = Field(description="Newest first, superseded ones too.")
    undated: list[str] = Field(description="Those of them that were made from undated sources.")
    links: list[Link]
    total: int = Field(description="The notes at that time, on all pages.")
    total_sources: int
    first_at: AwareDatetime | None = Field(description="Of what is dated, or else of anything.")
    last_at: AwareDatetime | None
    activity: list[int] = Field(description="Dated sources in equal steps from first to last.")


class Session(BaseModel):
    id: str
    title: str | None = Field(description="A thread's subject, or a chat's title.")
    total: int = Field(description="Its sources at that time, on all days and pages.")


class SourcePage(BaseModel):
    sources: list[Source] = Field(description="Newest first.")
    total: int = Field(description="The sources at that time, on all pages.")
    sessions: list[Session] = Field(description="Those of this page's sources.")


class ProfileLine(BaseModel):
    id: str = Field(description="Of its note or source, for `pin` and `unpin`.")
    text: str
    kinds: list[str] = Field(description="Why it is there, such as safety, instruction or pinned.")
    at: AwareDatetime | None
    quotes: list[str] = Field(description="The passages that it rests on.")
    pinned: bool | None = Field(description="Null if it was neither pinned nor unpinned.")


class ProfileLines(BaseModel):
    text: str = Field(description="As `profile` gives it.")
    lines: list[ProfileLine] = Field(description="In the order they were said.")
    unpinned: list[ProfileLine]


def profile_lines(services: Services, arguments: Mapping[str, Any]) -> ProfileLines:
    user_id, classifier = services.owner(arguments).user_id, services.classifier
    with open_search_scope(services, arguments) as (view, scope):
        statements, budget = Statements.of(view, classifier), services.settings.profile_tokens
        block = build_profile(view, scope, statements, user_id, services.languages, budget=budget)
        lines = [
            ProfileLine(
                id=item.hit.id,
                text=item.text,
                kinds=sorted(item.kinds),
                at=item.at if item.hit.time_known else None,
                quotes=[quote.text for quote in item.quotes],
                pinned=True if "pinned" in item.kinds else None,
            )
            for item in block.items
        ]
        unpinned = list(_unpinned(view, scope.filters.as_of))
    return ProfileLines(text=block.text, lines=lines, unpinned=unpinned)


def _unpinned(view: View, as_of: int) -> Iterator[ProfileLine]:
    ids = [id for id, is_pinned in pins.load(view.ledger).items() if not is_pinned]
    sources, cache = view.ledger.sources(ids), view.cache
    for id in ids:
        if id in sources and cache.units["time"][cache.source_unit[id]] <= as_of:
            hit, quotes = source_hit(sources[id]), []
        elif id not in sources and (unit := cache.resolve(id, as_of)) is not None:
            [note] = view.notes([unit], as_of)
            hit, quotes = note_hit(note), [quote.text for quote in note.quotes]
        else:
            continue
        at = hit.at if hit.time_known else None
        yield ProfileLine(id=id, text=hit.text, kinds=[], at=at, quotes=quotes, pinned=False)


def note_graph(view: View, as_of: int, page: slice) -> NoteGraph:
    units = view.cache.units
    starts, is_note = units["valid_from"], units["is_note"]
    held = _newest_first(view, is_note & (starts <= as_of) & (units["valid_until"] > as_of))
    notes = view.notes(held[page].tolist(), as_of)
    undated = is_undated(view)
    dated = ~is_note & ~undated
    times = starts[~undated] if dated.any() else starts
    span = (int(times.min()), int(times.max())) if len(times) else None
    return NoteGraph(
        notes=notes,
        undated=[view.cache.ids[unit] for unit in held[page].tolist() if undated[unit]],
        links=_links_among(view, notes, as_of),
        total=len(held),
        total_sources=int(np.count_nonzero(~is_note & (starts <= as_of))),
        first_at=from_micros(span[0]) if span else None,
        last_at=from_micros(span[1]) if span else None,
        activity=_activity(starts[dated], *span) if span else [],
    )


def source_page(view: View, as_of: int, page: slice, session_id: str | None) -> SourcePage:
    held = sources_newest_first(view, as_of, session_id)
    sources = _read_sources(view, held[page])
    named = dict.fromkeys(s.session_id for s in sources if s.session_id is not None)
    sessions = [describe_session(view, as_of, id) for id in named]
    return SourcePage(sources=sources, total=len(held), sessions=sessions)


def sources_newest_first(view: View, as_of: int, session_id: str | None) -> Ints:
    """Return the units of the sources at that time: one session's, or with None all."""
    units = view.cache.units
    chosen = ~units["is_note"] & (units["time"] <= as_of)
    if session_id is not None:
        chosen &= units["session"] == view.cache.sessions.get(session_id, NONE - 1)
    return _newest_first(view, chosen)


def describe_session(view: View, as_of: int, session_id: str) -> Session:
    held = sources_newest_first(view, as_of, session_id)
    opening = _read_sources(view, held[::-1][:_TURNS_FOR_TITLE])
    untitled = "(no subject)" if any(source.kind == "email" for source in opening) else None
    title = next((source.title for source in opening if source.title), untitled)
    return Session(id=session_id, title=title, total=len(held))


def is_undated(view: View) -> Mask:
    """Which units have no time but that of their storing."""
    undated: Mask = np.isnan(view.cache.units["day"])
    return undated


def _read_sources(view: View, units: Ints) -> list[Source]:
    ids = [view.cache.ids[unit] for unit in units.tolist()]
    found = view.ledger.sources(ids)
    return [found[id] for id in ids]


def _newest_first(view: View, chosen: Mask) -> Ints:
    units = np.flatnonzero(chosen)
    return units[np.argsort(view.cache.units["time"][units], kind="stable")][::-1]


def _links_among(view: View, notes: list[Note], as_of: int) -> list[Link]:
    """A link to a note that was merged away ends at the note that took it in."""
    cache = view.cache
    homes = {alias: note.id for note in notes for alias in cache.aliases(note.id, as_of)}
    edges = {
        (homes[edge.from_id], edge.relation, homes[edge.to_id]): edge.key
        for alias in homes
        for edge in cache.links.around(alias, as_of)
        if edge.other(alias) in homes and homes[edge.from_id] != homes[edge.to_id]
    }
    found = view.ledger.links(edges.values())
    return [
        found[key].link.model_copy(update={"from_id": start, "to_id": end})
        for (start, _, end), key in edges.items()
    ]


def _activity(times: Ints, first: int, last: int) -> list[int]:
    bars = ((times - first) / (last - first + 1) * _ACTIVITY_BARS).astype(np.int64)
    counts = np.bincount(np.minimum(bars, _ACTIVITY_BARS - 1), minlength=_ACTIVITY_BARS)
    return [int(count) for count in counts]
