"""Queries on one user's notes and links. Reading by key and adding are methods of `Ledger`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa

from memorist.domain.notes import LABELLED_KINDS, LinkName, LinkRecord, NoteRecord
from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger

LinkVersions = dict[LinkName, dict[int, LinkRecord]]
"""Each link's versions, by their keys in the ledger."""


def has_any_note(ledger: Ledger) -> bool:
    """Return whether the user has a note, current or not."""
    return ledger.connection.scalar(ledger.select(tables.notes, "key").limit(1)) is not None


def note_ids(ledger: Ledger) -> list[str]:
    """Return the id of every note, in the order they were first written."""
    return list(dict.fromkeys(row.id for row in ledger.rows(tables.notes, "id")))


def note_keys(ledger: Ledger) -> list[int]:
    """Return the key of every note version, in the order they were written."""
    return [row.key for row in ledger.rows(tables.notes, "key")]


def note_versions(ledger: Ledger, ids: Iterable[str] | None = None) -> dict[str, list[NoteRecord]]:
    """Return the versions of those notes, or of all notes, in the order they were written."""
    if ids is None:
        rows = ledger.rows(tables.notes, "key id body")
    else:
        rows = sorted(ledger.rows_in(tables.notes, "key id body", "id", ids))
    versions = defaultdict(list)
    for row in rows:
        versions[row.id].append(NoteRecord.model_validate_json(row.body))
    return dict(versions)


def unlabelled_ids(ledger: Ledger, basis: str) -> list[str]:
    """Return the facts and topics whose last version was not labelled under that hash."""
    return [found.id for found in ledger.rows(tables.notes, "id", *is_unlabelled(basis))]


def is_unlabelled(basis: str) -> tuple[sa.ColumnElement[bool], ...]:
    """Build the conditions of `unlabelled_ids`.

    Quotation marks in stored text are escaped, so only a record's own fields can match.
    """
    row, later = tables.notes.c, tables.notes.alias().c
    is_last = ~sa.exists().where(
        later.scope == row.scope, later.id == row.id, later.version > row.version
    )
    return (
        ~row.body.contains(f'"labelled":"{basis}"'),
        sa.or_(*(row.body.contains(f'"kind":"{kind}"') for kind in LABELLED_KINDS)),
        row.body.contains('"merged_into":null'),
        ~row.body.contains('"dropped":true'),
        is_last,
    )


def delete_note_versions(ledger: Ledger, first_by_note: Mapping[str, int]) -> None:
    """Delete each note's versions from the given one on, with their passages."""
    for table in (tables.notes, tables.passages):
        rows = ledger.rows_in(table, "key id version", "id", first_by_note)
        keys = (row.key for row in rows if row.version >= first_by_note[row.id])
        ledger.delete(table, "key", keys)


def rewrite_note_versions(ledger: Ledger, records: Iterable[NoteRecord]) -> None:
    """Overwrite stored versions, but not their passages. The caller calls `mark_rewritten`."""
    bodies = {(r.note.id, r.note.version): r.model_dump_json() for r in records}
    rows = ledger.rows_in(tables.notes, "key id version", "id", {id for id, _ in bodies})
    found = ((row.key, bodies.get((row.id, row.version))) for row in rows)
    ledger.rewrite(tables.notes, {key: body for key, body in found if body})


def delete_note_passages(ledger: Ledger, versions: Collection[tuple[str, int]]) -> None:
    """Delete the passages of those versions, which are given by id and number."""
    rows = ledger.rows_in(tables.passages, "key id version", "id", {id for id, _ in versions})
    ledger.delete(tables.passages, "key", (r.key for r in rows if (r.id, r.version) in versions))


def link_names(ledger: Ledger) -> list[LinkName]:
    """Return the name of every link, in the order they were first written."""
    return list(dict.fromkeys(map(tuple, ledger.rows(tables.links, "from_id relation to_id"))))


def link_versions(ledger: Ledger, from_ids: Iterable[str] | None = None) -> LinkVersions:
    """Return the versions of the links out of those notes, or of all links, oldest first."""
    columns = "key from_id relation to_id body"
    if from_ids is None:
        rows = ledger.rows(tables.links, columns)
    else:
        rows = sorted(ledger.rows_in(tables.links, columns, "from_id", from_ids))
    versions: LinkVersions = defaultdict(dict)
    for row in rows:
        name = row.from_id, row.relation, row.to_id
        versions[name][row.key] = LinkRecord.model_validate_json(row.body)
    return dict(versions)


def delete_links(ledger: Ledger, keys: Iterable[int]) -> None:
    """Delete the link versions with those keys."""
    ledger.delete(tables.links, "key", keys)


def rewrite_links(ledger: Ledger, records: Mapping[int, LinkRecord]) -> None:
    """Overwrite the reasons and trails of the link versions with those keys."""
    ledger.rewrite(tables.links, {key: record.model_dump_json() for key, record in records.items()})
