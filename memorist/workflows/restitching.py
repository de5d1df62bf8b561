"""Keeping chains of superseded notes whole when some of their notes go."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from memorist.domain.notes import Link, LinkRecord, NoteRecord
from memorist.workflows.taint import Versions

Pair = tuple[str, str]


def restitched(chains: Mapping[Pair, Sequence[Link]], notes: Versions) -> dict[Pair, list[Link]]:
    """The versions of each `supersedes` link among the `notes` that are left.

    `chains` is keyed by newer and older note. A ← B ← C becomes A ← C when B is gone.
    """
    older: dict[str, list[str]] = defaultdict(list)
    for (new, old), versions in chains.items():
        if not versions[-1].removed:
            older[new].append(old)

    def behind(note_id: str) -> Iterator[str]:
        seen, frontier = {note_id}, [note_id]
        while frontier:
            for old in sorted(set(older[frontier.pop()]) - seen):
                seen.add(old)
                if old in notes:
                    yield old
                else:
                    frontier.append(old)

    kept = {pair: list(links) for pair, links in chains.items() if notes.keys() >= set(pair)}
    for (new, old), versions in chains.items():
        if new in notes and old not in notes and not versions[-1].removed:
            for oldest in behind(old):
                if oldest != new:
                    first = kept.get((new, oldest), versions)[0]
                    kept[new, oldest] = [first.model_copy(update={"to_id": oldest})]
    return kept


def rewritten(link: Link, new: Sequence[NoteRecord], old: Sequence[NoteRecord]) -> LinkRecord:
    """The link with nothing in it that a model wrote, or that stems from an erased version."""
    reason = "a value came between them" if link.removed else "a later value of the same attribute"
    fields = {
        "reason": reason,
        "effective_at": max(link.effective_at, _known_since(new), _known_since(old)),
        "model": None,
        "prompt_hash": None,
    }
    return LinkRecord(link=link.model_copy(update=fields))


def _known_since(versions: Sequence[NoteRecord]) -> datetime:
    return min(record.note.effective_at for record in versions)
