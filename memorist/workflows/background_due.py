"""Which queued work is due: a full window, an idle session, or a retry whose wait is over."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from memorist.domain.settings import Settings
from memorist.domain.sources import Source
from memorist.stores.work import Queued
from memorist.workflows.windows import Room, cut_window, queue_of

SECOND = 1_000_000
LoadSources = Callable[[list[str]], Mapping[str, Source]]


class Due(NamedTuple):
    """One window to do now; else when to look again, which is None if nothing is queued."""

    window: list[Queued]
    next_at: int | None = None


def find_due(rows: Sequence[Queued], load: LoadSources, moment: int, settings: Settings) -> Due:
    runs: dict[object, list[Queued]] = {}
    later = []
    for row in rows:
        if row.due_at > moment:
            later.append(row.due_at)
        else:
            runs.setdefault((row.stage, row.session_id), []).append(row)
    for run in runs.values():
        window, is_full = _first_window(run, load, settings)
        idle_at = max(row.due_at for row in run) + int(settings.idle_seconds * SECOND)
        if is_full or window[0].attempts or idle_at <= moment:
            return Due(window)
        later.append(idle_at)
    return Due([], min(later, default=None))


def _first_window(
    run: list[Queued], load: LoadSources, settings: Settings
) -> tuple[list[Queued], bool]:
    """The window as the remember graph will cut it, and whether nothing more could join it."""
    room = Room(settings.window_size, settings.window_chars).halved(run[0].attempts)
    if run[0].stage == "route":
        room = room.for_facts()
    head = run[: room.pieces]
    sources = load([row.id for row in head])
    count, overflows = len(head), False
    # Work on links names notes, which have no source to measure.
    if len(sources) == len(head):
        window, rest = cut_window(queue_of([sources[row.id] for row in head]), sources, room)
        count, overflows = len(window), bool(rest)
    return head[:count], overflows or count == room.pieces
