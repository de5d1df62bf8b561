"""A scope's links, and which of them hold at a given time."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

SUPERSEDES = "supersedes"


class Edge(NamedTuple):
    """One version of a link."""

    key: int
    from_id: str
    to_id: str
    relation: str
    removed: bool
    effective_at: int

    def other(self, note_id: str) -> str:
        return self.to_id if note_id == self.from_id else self.from_id


class LinkGraph:
    def __init__(self) -> None:
        self._touching: dict[str, list[Edge]] = defaultdict(list)
        # By the note that is replaced.
        self._supersessions: dict[str, list[Edge]] = defaultdict(list)
        self.has_paths = False
        """Whether any link is other than a supersession."""

    def add(self, rows: Iterable[Any]) -> list[Edge]:
        edges = list(map(Edge._make, rows))
        for edge in edges:
            self._touching[edge.from_id].append(edge)
            self._touching[edge.to_id].append(edge)
            if edge.relation == SUPERSEDES:
                self._supersessions[edge.to_id].append(edge)
            else:
                self.has_paths = True
        return edges

    def versions(self, note_id: str) -> list[Edge]:
        return self._touching.get(note_id, [])

    def around(self, note_id: str, as_of: int) -> list[Edge]:
        """The links into and out of a note."""
        return in_effect(self.versions(note_id), as_of)

    def ever_superseded(self, note_id: str) -> bool:
        return note_id in self._supersessions

    def successor(self, note_id: str, as_of: int) -> Edge | None:
        """The link from the first note that replaced it."""
        if note_id not in self._supersessions:
            return None
        edges = in_effect(self._supersessions[note_id], as_of)
        return min(reversed(edges), key=lambda edge: edge.effective_at, default=None)

    def successors(self, as_of: int) -> dict[str, Edge]:
        """That link for every superseded note."""
        return {id: edge for id in self._supersessions if (edge := self.successor(id, as_of))}

    def lineage(self, note_id: str, as_of: int) -> set[str]:
        """The note and all that it replaced or was replaced by."""
        return chain_of(note_id, lambda id: self.around(id, as_of))


def chain_of(note_id: str, around: Callable[[str], Iterable[Edge]]) -> set[str]:
    """The note and all that `supersedes` links join it to."""
    found, frontier = {note_id}, [note_id]
    while frontier:
        current = frontier.pop()
        edges = around(current)
        fresh = {edge.other(current) for edge in edges if edge.relation == SUPERSEDES} - found
        found |= fresh
        frontier += fresh
    return found


def in_effect(edges: list[Edge], as_of: int) -> list[Edge]:
    latest = {
        (edge.from_id, edge.to_id, edge.relation): edge
        for edge in edges
        if edge.effective_at <= as_of
    }
    return [edge for edge in latest.values() if not edge.removed]
