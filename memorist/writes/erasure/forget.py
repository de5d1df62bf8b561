"""Forgetting sources, notes or a whole user. It calls no model and waits for none."""

from collections import defaultdict
from functools import partial

from memorist.domain.checks import Owner, read_id
from memorist.domain.erasure import Erasure, cut
from memorist.retrieval.index import source_passages
from memorist.services import Services
from memorist.stores.indexes.passages import Passage
from memorist.stores.ledger import learning, pins, policies, tombstones, tuning_runs, work
from memorist.stores.ledger.ledger import Ledger, drop_scope, owners
from memorist.stores.ledger.notes import link_names, note_ids
from memorist.stores.ledger.sources import source_ids
from memorist.stores.store import lock_all, mark_rewritten
from memorist.text.distinctive import DistinctiveWords
from memorist.writes.erasure.derived import Target
from memorist.writes.erasure.echoes import find_echoes
from memorist.writes.erasure.retract import retract
from memorist.writes.erasure.select import Selection, Selector, select
from memorist.writes.erasure.tastes import find_taste_evidence
from memorist.writes.transaction import purge_caches, write_embedded

Passages = dict[str, set[str]]
"""Passages by the id of their source."""


class _DryRunError(Exception):
    """Rolls the transaction back, and carries what it did."""

    def __init__(self, erasure: Erasure) -> None:
        self.erasure = erasure


def erase(services: Services, owner: Owner, selector: Selector) -> Erasure:
    """Erase the sources and notes that the selector names, and all that rests on them."""
    echoes = _find_echoes(services, owner, selector)
    erasure, _ = write_embedded(services, owner, partial(_erase, services, owner, selector, echoes))
    purge_caches(services, owner)
    return erasure


def preview(services: Services, owner: Owner, selector: Selector) -> Erasure:
    """Return what `erase` would, from a transaction that is rolled back."""
    echoes = _find_echoes(services, owner, selector)
    try:
        with services.store.write(owner, create=False) as ledger:
            raise _DryRunError(_erase(services, owner, selector, echoes, ledger)[0])
    except _DryRunError as rolled_back:
        return rolled_back.erasure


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
            mark_rewritten(ledger)
            drop_scope(ledger)
    for owner in found:
        purge_caches(services, owner)
    return erasure


def _find_echoes(services: Services, owner: Owner, selector: Selector) -> Passages:
    """Find the assistant's echoes beforehand, since a write has no keyword index."""
    with services.store.read(owner) as view:
        chosen = select(view.ledger, selector)
        said = _quoted(chosen, find_taste_evidence(view.ledger, chosen.notes))
        said |= {id: {source.content} for id, source in chosen.sources.items()}
        said = {id: texts for id, texts in said.items() if id in view.cache.source_unit}
        echoes = find_echoes(view, said, services.languages)
    return {id: texts for id, texts in echoes.items() if id not in chosen.sources}


def _erase(
    services: Services, owner: Owner, selector: Selector, echoes: Passages, ledger: Ledger
) -> tuple[Erasure, list[Passage]]:
    chosen, secret = select(ledger, selector), services.store.secret
    if not chosen.sources and not chosen.notes:
        return Erasure(not_found=chosen.not_found), []
    evidence = find_taste_evidence(ledger, chosen.notes)
    target = _target(ledger, chosen, evidence, echoes)
    erased = [id for id in target.sources if id not in target.rests]

    tombstones.add_tombstones(ledger, secret, target.sources.values())
    tombstones.add_id_tombstones(ledger, secret, [*target.sources, *chosen.notes])
    tombstones.add_id_tombstones(ledger, secret, evidence, "taste")
    ledger.delete_passages(target.sources)
    ledger.delete_sources(erased)
    ledger.shorten_sources(target.rests.values())
    retraction = retract(ledger, services, owner, target)
    erasure = retraction.erasure + Erasure(
        sources=erased,
        cut_sources=list(target.rests),
        echoes=[id for id in target.sources if id in echoes],
        not_found=chosen.not_found,
    )
    _purge_learning(ledger, erasure, retraction.words)
    passages = [p for s in target.rests.values() for p in source_passages(s, services.languages)]
    return erasure, passages + retraction.passages_to_index


def _quoted(chosen: Selection, spared: set[str]) -> Passages:
    """Return the passages that the chosen notes quote."""
    quoted: Passages = defaultdict(set)
    for record in (record for versions in chosen.notes.values() for record in versions):
        for quote in record.note.quotes:
            if record.note.kind != "taste" or quote.source_id not in spared:
                quoted[quote.source_id].add(quote.text)
    return quoted


def _target(ledger: Ledger, chosen: Selection, spared: set[str], echoes: Passages) -> Target:
    """The chosen sources and notes, the passages that those notes quote, and the echoes."""
    quoted = _quoted(chosen, spared)
    for id, repeated in echoes.items():
        quoted[id] |= repeated
    originals = chosen.sources | ledger.sources(quoted)
    rests = (cut(s, quoted[id]) for id, s in originals.items() if id not in chosen.sources)
    shortened = {rest.id: rest for rest in rests if rest}
    return Target(originals, shortened, {id: quoted[id] for id in shortened}, set(chosen.notes))


def _purge_learning(ledger: Ledger, erasure: Erasure, words: DistinctiveWords) -> None:
    """Purge what else is kept of a user, inside the erasing transaction.

    Any table with an `id` column that names sources or notes belongs here. Tables made by
    `tables._scoped` go with their user by themselves, and the shared counts follow `sources`.
    """
    gone = {*erasure.sources, *erasure.notes}
    named = {*gone, *erasure.cut_sources}

    def touches(entry: learning.Feedback) -> bool:
        return not named.isdisjoint(entry.useful + entry.useless) or words.occur_in(entry.query)

    work.finish(ledger, erasure.sources)
    pins.drop(ledger, gone)
    learning.purge(ledger, touches)
    policies.purge_words(ledger)
    tuning_runs.purge(ledger)
