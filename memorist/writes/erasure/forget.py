"""Forgetting sources, notes or a whole user. It calls no model and waits for none."""

from collections import defaultdict
from contextlib import suppress
from functools import partial

from memorist.domain.checks import Owner, read_id
from memorist.domain.erasure import Erasure, cut
from memorist.domain.errors import EmbedderError
from memorist.retrieval.index import source_passages
from memorist.services import Services
from memorist.stores.indexes.passages import Passage
from memorist.stores.ledger import learning, pins, policies, tuning_runs, work
from memorist.stores.ledger.ledger import Ledger, drop_scope, owners
from memorist.stores.ledger.notes import link_names, note_ids
from memorist.stores.ledger.sources import source_ids
from memorist.stores.ledger.tombstones import add_id_tombstones, add_tombstones
from memorist.stores.store import lock_all, mark_rewritten
from memorist.writes.erasure.retract import Retraction, retract
from memorist.writes.erasure.select import Selector, read_selector, select
from memorist.writes.notes import candidates
from memorist.writes.notes.draft import commit_draft, open_draft
from memorist.writes.notes.novelty import gate_candidates
from memorist.writes.notes.queue import queue_linking
from memorist.writes.notes.supersede import replace, successor
from memorist.writes.notes.verdicts import Routing
from memorist.writes.transaction import purge_caches, write_embedded


def forget(
    services: Services,
    owner: Owner,
    *,
    ids: object = None,
    session_id: object = None,
    before: object = None,
    where: object = None,
    timezone: object = None,
) -> Erasure:
    """Erase the sources and notes that the selectors name, and all that was made from them."""
    zone = services.zone(timezone)
    selector = read_selector(ids, session_id, before, where, zone, services.settings)
    retraction = write_embedded(services, owner, partial(_erase, services, owner, selector))
    try:
        # The forgetting stands if the embedder fails now, and `pending` lists those facts.
        with suppress(EmbedderError):
            _restate_facts(services, owner, retraction)
    finally:
        purge_caches(services, owner)
    return retraction.erasure


def forget_user(services: Services, user_id: object) -> Erasure:
    """Erase all of a user's namespaces in one transaction, their tombstones included."""
    user = read_id(user_id, "user_id", services.settings)
    erasure = Erasure()
    with services.store.database.write() as connection:
        found = owners(connection, user)
        for ledger in lock_all(connection, found):
            erasure += Erasure(
                sources=source_ids(ledger), notes=note_ids(ledger), links=link_names(ledger)
            )
            _purge_learning(ledger, erasure)
            mark_rewritten(ledger)
            drop_scope(ledger)
    for owner in found:
        purge_caches(services, owner)
    return erasure


def _erase(
    services: Services, owner: Owner, selector: Selector, ledger: Ledger
) -> tuple[Retraction, list[Passage]]:
    chosen = select(ledger, selector)
    if not chosen.sources and not chosen.notes:
        return Retraction(Erasure(not_found=chosen.not_found)), []
    quoted: dict[str, set[str]] = defaultdict(set)
    for versions in chosen.notes.values():
        for quote in (quote for record in versions for quote in record.note.quotes):
            quoted[quote.source_id].add(quote.text)
    originals = chosen.sources | ledger.sources(quoted)
    rests = (cut(s, quoted[id]) for id, s in originals.items() if id not in chosen.sources)
    shortened = {rest.id: rest for rest in rests if rest}
    erased = [id for id in originals if id not in shortened]

    add_tombstones(ledger, services.store.secret, originals.values())
    add_id_tombstones(ledger, services.store.secret, [*originals, *chosen.notes])
    ledger.delete_passages(originals)
    ledger.delete_sources(erased)
    ledger.shorten_sources(shortened.values())
    retraction = retract(
        ledger, services, owner, erased=erased, cut=shortened, note_ids=chosen.notes
    )
    retraction.erasure += Erasure(
        sources=erased, cut_sources=list(shortened), not_found=chosen.not_found
    )
    _purge_learning(ledger, retraction.erasure)
    passages = [p for rest in shortened.values() for p in source_passages(rest, services.languages)]
    return retraction, passages + retraction.passages_to_index


def _purge_learning(ledger: Ledger, erasure: Erasure) -> None:
    """Purge what else is kept of a user, inside the erasing transaction.

    Any table with an `id` column that names sources or notes belongs here. Tables made by
    `tables._scoped` go with their user by themselves, and the shared counts follow `sources`.
    """
    work.finish(ledger, erasure.sources)
    pins.drop(ledger, [*erasure.sources, *erasure.notes])
    learning.purge(ledger)
    policies.purge_words(ledger)
    tuning_runs.purge(ledger)


def _restate_facts(services: Services, owner: Owner, retraction: Retraction) -> None:
    """Give stated facts their notes back. If this is interrupted, their work is still queued."""
    erasure = retraction.erasure
    while erasure.pending:
        with services.store.rows(owner) as ledger:
            ids = [i.id for i in work.pending(ledger, erasure.pending) if i.stage == "route"]
            found, read_at = ledger.sources(ids), ledger.scope
        if not found:
            return
        sources = [found[id] for id in ids]
        records = [
            candidates.make_verbatim_note(source, owner, services.languages) for source in sources
        ]
        vectors = services.vectors([record.note.text for record in records])
        with open_draft(services, owner, {"basis": read_at}) as draft_view:
            if draft_view.is_stale:
                continue
            steps = gate_candidates(draft_view, records, vectors, services)
            Routing(draft_view).apply(steps, [], {})
            added = [entry.id for entry in draft_view.draft.receipt.added]
            for id, record in zip(ids, records, strict=True):
                home = retraction.previous_note_by_source.get(id, "")
                # It is as outdated as the note that it had been merged into.
                if (
                    record.note.id in added
                    and draft_view.has(home)
                    and (new := successor(draft_view, home))
                ):
                    replace(draft_view, record, new, record.trail)
        also = partial(_finish_facts, services, ids, added)
        if commit_draft(services, owner, draft_view.draft, also) is not None:
            erasure.reverted_notes += [id for id in erasure.notes if id in added]
            erasure.notes = [id for id in erasure.notes if id not in added]
            erasure.pending = [id for id in erasure.pending if id not in found] + added
            return


def _finish_facts(services: Services, ids: list[str], added: list[str], ledger: Ledger) -> None:
    work.finish(ledger, ids)
    queue_linking(ledger, added, services)
