"""Erasing every note version and link whose author was shown a given source or note."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from memorist.domain.notes import LinkRecord, NoteRecord, Trail
from memorist.stores import tables, work
from memorist.stores.ledger import Ledger


@dataclass
class Retraction:
    """`rebuild` holds the sources whose distillation went with the erased versions."""

    erased_notes: list[str] = field(default_factory=list)
    reverted_notes: list[str] = field(default_factory=list)
    links: list[LinkRecord] = field(default_factory=list)
    rebuild: set[str] = field(default_factory=set)


def retract(
    ledger: Ledger, source_ids: Collection[str], note_ids: Collection[str] = ()
) -> Retraction:
    """The caller must mark the scope as rewritten."""
    sources = set(source_ids)
    # Each note's first version that has to go; later ones were made from it.
    cut_from = dict.fromkeys(note_ids, 1)

    def saw_target(trail: Trail) -> bool:
        return not sources.isdisjoint(trail.sources) or any(
            id in cut_from and version >= cut_from[id] for id, version in trail.notes
        )

    retraction, keys = Retraction(), []
    kept_sources: dict[str, set[str]] = defaultdict(set)
    for row in ledger.rows(tables.notes, "key body"):
        record = NoteRecord.model_validate_json(row.body)
        note = record.note
        if note.id in cut_from or saw_target(record.trail) or sources & set(note.source_ids):
            cut_from.setdefault(note.id, note.version)
            retraction.rebuild |= set(note.source_ids) - kept_sources[note.id]
            keys.append(row.key)
        else:
            kept_sources[note.id].update(note.source_ids)
    ledger.delete(tables.notes, "key", keys)
    passages = ledger.rows_in(tables.passages, "key id version", "id", cut_from)
    ledger.delete(tables.passages, "key", (p.key for p in passages if p.version >= cut_from[p.id]))
    retraction.erased_notes = [id for id, version in cut_from.items() if version == 1]
    retraction.reverted_notes = [id for id, version in cut_from.items() if version > 1]
    work.finish(ledger, retraction.erased_notes)

    erased, link_keys = set(retraction.erased_notes), []
    for row in ledger.rows(tables.links, "key body"):
        link = LinkRecord.model_validate_json(row.body)
        if erased & {link.link.from_id, link.link.to_id} or saw_target(link.trail):
            retraction.links.append(link)
            link_keys.append(row.key)
    ledger.delete(tables.links, "key", link_keys)
    return retraction
