"""Keeping a forgotten taste from being inferred again, while its interactions stay."""

from collections.abc import Sequence

from memorist.domain.checks import Owner
from memorist.domain.notes import NoteRecord
from memorist.domain.results import ReceiptEntry
from memorist.services import Services
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.tombstones import find_id_tombstones
from memorist.writes.erasure.derived import Versions, cited_by
from memorist.writes.notes.queue import interaction_ids

_REFUSED = "a taste that was inferred from this interaction was forgotten"


def find_taste_evidence(ledger: Ledger, notes: Versions) -> set[str]:
    """Return the ids of the interactions that the tastes among those notes were inferred from."""
    tastes = (r for records in notes.values() for r in records if r.note.kind == "taste")
    return interaction_ids(ledger.sources(cited_by(tastes)).values())


def drop_forgotten_tastes(
    services: Services, owner: Owner, candidates: Sequence[NoteRecord]
) -> tuple[list[NoteRecord], list[ReceiptEntry]]:
    """Return the candidates less the tastes that cite a forgotten taste's evidence, and why.

    Any such taste is refused, since code cannot tell the same one in other words from another.
    """
    with services.store.rows(owner) as ledger:
        barred = find_id_tombstones(ledger, services.store.secret, cited_by(candidates), "taste")
    kept, refused = [], []
    for record in candidates:
        if record.note.kind == "taste" and (ids := barred.intersection(record.note.source_ids)):
            refused.append(ReceiptEntry(id=min(ids), reason=_REFUSED))
        else:
            kept.append(record)
    return kept, refused
