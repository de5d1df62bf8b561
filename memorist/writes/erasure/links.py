"""What is left of the links between notes once a taint is taken out of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from memorist.domain.notes import Link, LinkName, LinkRecord, NoteRecord
from memorist.writes.erasure.derived import Taint, Versions, plain_reason
from memorist.writes.erasure.rebuild import Salvage

_LATER_VALUE = "a later value of the same attribute"
Pair = tuple[str, str]
Links = Mapping[LinkName, Sequence[LinkRecord]]


def salvage_links(
    links: Links, taint: Taint, salvage: Salvage, left: Versions
) -> dict[LinkName, list[LinkRecord]]:
    """Return the versions of each link that stays among the notes that are `left`.

    A link goes with either of its notes, or with the version of one that its author read. A
    reason that echoes the target gives way to a plain one. Supersession never lapses.
    """

    def cleaned(record: LinkRecord) -> LinkRecord:
        link = record.link
        if taint.link_echoes(record, [*left[link.from_id], *left[link.to_id]]):
            link = _without_reason(link)
        return LinkRecord(link=link, trail=salvage.trail(record.trail))

    kept: dict[LinkName, list[LinkRecord]] = defaultdict(list)
    chains: dict[Pair, list[Link]] = {}
    for name, records in links.items():
        from_id, relation, to_id = name
        if relation == "supersedes":
            chains[from_id, to_id] = [record.link for record in records]
        elif taint.clean(from_id) and taint.clean(to_id):
            read = (key for r in records for key in r.trail.notes if key[0] in (from_id, to_id))
            if not any(map(taint.goes, read)):
                kept[name] = list(map(cleaned, records))
    for (new, old), versions in _reconnect_chains(chains, left).items():
        name = new, "supersedes", old
        if new in taint.first or old in taint.first or versions != chains.get((new, old)):
            kept[name] = [_strip(link, left[new], left[old]) for link in versions]
        else:
            kept[name] = list(map(cleaned, links[name]))
    return dict(kept)


def _reconnect_chains(
    chains: Mapping[Pair, Sequence[Link]], notes: Versions
) -> dict[Pair, list[Link]]:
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


def _strip(link: Link, new: Sequence[NoteRecord], old: Sequence[NoteRecord]) -> LinkRecord:
    """Copy a link without what a model wrote, or what stems from an erased version."""
    since = max(link.effective_at, _known_since(new), _known_since(old))
    return LinkRecord(link=_without_reason(link).model_copy(update={"effective_at": since}))


def _without_reason(link: Link) -> Link:
    reason = plain_reason(link.relation)
    if link.relation == "supersedes":
        reason = "a value came between them" if link.removed else _LATER_VALUE
    return link.model_copy(update={"reason": reason, "model": None, "prompt_hash": None})


def _known_since(versions: Sequence[NoteRecord]) -> datetime:
    return min(record.note.effective_at for record in versions)


def find_chained(links: Links) -> set[str]:
    """Return the ids of the notes that have replaced another, or been replaced."""
    return {id for new, relation, old in links if relation == "supersedes" for id in (new, old)}


def link_restated(new: NoteRecord, successor: Sequence[NoteRecord], since: datetime) -> LinkRecord:
    """Make the link by which a note that was just made again is outdated from `since` on."""
    link = Link(
        from_id=successor[0].note.id,
        to_id=new.note.id,
        relation="supersedes",
        reason=_LATER_VALUE,
        effective_at=since,
        recorded_at=new.note.recorded_at,
    )
    return _strip(link, successor, [new])
