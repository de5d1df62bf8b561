"""Erasing every note version and link whose author was shown a given source or note."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from memorist.domain.checks import Owner
from memorist.domain.erasure import Erasure
from memorist.domain.notes import Link, LinkName, NoteRecord
from memorist.retrieval.index import note_passages
from memorist.services import Services
from memorist.stores.indexes.passages import Passage
from memorist.stores.ledger import work
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.notes import (
    LinkVersions,
    delete_links,
    delete_note_versions,
    link_versions,
    note_versions,
)
from memorist.stores.store import mark_rewritten
from memorist.writes.erasure.derived import Taint, Versions
from memorist.writes.erasure.rebuild import Pair, Salvage, reconnect_chains, strip_link
from memorist.writes.notes.queue import interaction_ids, queue_distillation, queue_linking


@dataclass
class Retraction:
    """What erasing removed, and what is left for the caller to do."""

    erasure: Erasure = field(default_factory=Erasure)
    """The notes and links that went, and the work that was queued."""
    passages_to_index: list[Passage] = field(default_factory=list)
    """Those of the versions written in place of erased ones. The caller must store these."""
    previous_note_by_source: dict[str, str] = field(default_factory=dict)
    """For each source to distil again, the note that it used to support."""


def retract(
    ledger: Ledger,
    services: Services,
    owner: Owner,
    *,
    erased: Collection[str] = (),
    cut: Collection[str] = (),
    edited: Collection[str] = (),
    note_ids: Collection[str] = (),
) -> Retraction:
    """Erase what was made from sources that the caller has erased, cut or edited.

    The notes in `note_ids` go too. What was lost but should come back is queued.
    """
    versions, links = note_versions(ledger), link_versions(ledger)
    taint = Taint(versions, {*erased, *cut, *edited}, note_ids)
    cited = {id for note in taint.first for r in taint.tainted(note) for id in r.note.source_ids}
    replaced = {id for note in taint.first for id in versions[note][-1].replaced_sources}
    salvage = Salvage(ledger.sources((cited | replaced) - set(edited)), owner, services.languages)
    chained = {id for new, relation, old in links if relation == "supersedes" for id in (new, old)}

    retraction, left, salvaged = Retraction(), dict(versions), []
    for id in taint.first:
        kept, gone = taint.clean(id), taint.tainted(id)
        made = [] if id in note_ids else salvage.versions(kept, gone, chained=id in chained)
        left[id] = [*kept, *made]
        salvaged += made
        # A quotation only holds a place, so its sources are distilled again.
        held = [*kept, *(record for record in made if record.note.corrected)]
        lost = _cited(gone) - _cited(held)
        retraction.previous_note_by_source |= dict.fromkeys(sorted(lost), id)
    left = {id: records for id, records in left.items() if records}
    delete_note_versions(ledger, taint.first)
    ledger.add_notes(salvaged)
    retraction.passages_to_index = [
        p for r in salvaged for p in note_passages(r.note, services.languages)
    ]

    erasure = retraction.erasure
    erasure.notes = [id for id in versions if id not in left]
    erasure.reverted_notes = [id for id in left if id in taint.first]
    erasure.links = _retract_links(ledger, links, taint, left)
    _retract_chains(ledger, links, taint, left)

    work.finish(ledger, erasure.notes)
    _clear_reasons(ledger)
    rebuild = ledger.sources({*retraction.previous_note_by_source, *cut, *edited}).values()
    in_order = sorted(rebuild, key=lambda source: (source.time, source.position or 0, source.id))
    ends = [id for from_id, _, to_id in erasure.links for id in (from_id, to_id) if id in left]
    relink = [id for id in erasure.reverted_notes + ends if not left[id][-1].note.merged_into]
    erasure.pending = queue_distillation(ledger, in_order, services)
    erasure.pending += [
        item.id for item in work.pending(ledger, interaction_ids(in_order)) if item.id not in edited
    ]
    erasure.pending += queue_linking(ledger, relink, services)
    mark_rewritten(ledger)
    return retraction


def _cited(records: Iterable[NoteRecord]) -> set[str]:
    return {id for record in records for id in record.note.source_ids}


def _retract_links(
    ledger: Ledger, links: LinkVersions, taint: Taint, left: Versions
) -> list[LinkName]:
    """Delete the links of erased notes, and any link from its first version that saw the target."""
    names, keys = [], []
    for (from_id, relation, to_id), rows in links.items():
        going, found = from_id not in left or to_id not in left, []
        for key, record in rows.items():
            going = going or (relation != "supersedes" and taint.saw(record.trail))
            found += [key] if going else []
        keys += found
        names += [(from_id, relation, to_id)] if found else []
    delete_links(ledger, keys)
    return names


def _retract_chains(ledger: Ledger, links: LinkVersions, taint: Taint, left: Versions) -> None:
    rows = {(new, old): found for (new, kind, old), found in links.items() if kind == "supersedes"}
    chains: dict[Pair, list[Link]] = {
        pair: [record.link for record in found.values()] for pair, found in rows.items()
    }
    keys: list[int] = []
    fresh = []
    for (new, old), versions in reconnect_chains(chains, left).items():
        stored = rows.get((new, old), {})
        touched = new in taint.first or old in taint.first or versions != chains.get((new, old))
        if touched or any(taint.saw(record.trail) for record in stored.values()):
            keys += stored
            fresh += [strip_link(link, left[new], left[old]) for link in versions]
    delete_links(ledger, keys)
    ledger.add_links(fresh)


def _clear_reasons(ledger: Ledger) -> None:
    """Blank the reasons of failed work, which may quote a model's reply and have no trail."""
    failed = [item.id for item in work.pending(ledger) if item.attempts]
    work.set_reason(ledger, failed, "it failed before; the details were erased")
