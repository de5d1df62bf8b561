"""One user's rows in the ledger, inside one transaction. Every query is bound to the scope."""

import secrets
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from memorist.domain.arrays import Vectors
from memorist.domain.checks import Owner
from memorist.domain.items import Interaction
from memorist.domain.notes import LinkRecord, NoteRecord
from memorist.domain.sources import Source, fingerprint
from memorist.domain.times import micros
from memorist.stores.indexes.passages import Passage
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import batched, insert, set_property

# Properties that change whenever anyone gains an interaction, and whenever rows are rewritten.
ACTIVITY_MARK, REWRITE_MARK = "activity", "scrub_asked"

Record = TypeVar("Record", bound=Source | NoteRecord | LinkRecord)
_TABLE_OF: dict[type, sa.Table] = {
    Source: tables.sources,
    NoteRecord: tables.notes,
    LinkRecord: tables.links,
}


class UserRevision(NamedTuple):
    """The key of a user's namespace (its *scope*), and the counters that writes raise.

    The default stands for a user with nothing stored.
    """

    key: int = 0
    revision: int = 0
    notes_revision: int = 0
    epoch: int = 0


_SCOPE: sa.BindParameter[int] = sa.bindparam("scope_key")
_AMONG: sa.BindParameter[Any] = sa.bindparam("among", expanding=True)
_scopes = tables.scopes
_SCOPE_COLUMNS = [_scopes.c[name] for name in UserRevision._fields]
_OWNED = (_scopes.c.user_id == sa.bindparam("user")) & (
    _scopes.c.namespace == sa.bindparam("space")
)
_FIND = sa.select(*_SCOPE_COLUMNS).where(_OWNED)
_FIND_ON_SQLITE = str(_FIND.compile(dialect=sqlite.dialect()))
_LOCK = (
    sa.update(_scopes)
    .where(_OWNED)
    .values(revision=_scopes.c.revision + 1)
    .returning(*_SCOPE_COLUMNS)
)


def in_scope(table: sa.Table) -> sa.ColumnElement[bool]:
    """Build the condition "belongs to this scope", which `Ledger.run` binds."""
    return table.c.scope == _SCOPE


def find_scope(connection: sa.Connection, owner: Owner) -> UserRevision:
    """Look up an owner's scope without locking it."""
    if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
        # Every step of a search asks this, and SQLAlchemy would cost ten times the query.
        row = driver.execute(_FIND_ON_SQLITE, owner).fetchone()
    else:
        row = connection.execute(_FIND, {"user": owner.user_id, "space": owner.namespace}).first()
    return UserRevision(*row) if row else UserRevision()


def lock_scope(connection: sa.Connection, owner: Owner, *, create: bool) -> UserRevision:
    """Make this transaction the scope's only writer until it ends."""
    names = {"user": owner.user_id, "space": owner.namespace}
    while (row := connection.execute(_LOCK, names).first()) is None and create:
        fresh = {**owner._asdict(), "revision": 0, "notes_revision": 0, "epoch": 0}
        connection.execute(insert(connection, _scopes).values(fresh).on_conflict_do_nothing())
    return UserRevision(*row) if row else UserRevision()


def owners(connection: sa.Connection, user_id: str | None = None) -> list[Owner]:
    """List every user and namespace, or those of one user, sorted."""
    query = sa.select(_scopes.c.user_id, _scopes.c.namespace)
    if user_id is not None:
        query = query.where(_scopes.c.user_id == user_id)
    return sorted(Owner(*row) for row in connection.execute(query))


@dataclass
class Ledger:
    """Reads and writes one scope's rows on an open connection."""

    connection: sa.Connection
    scope: UserRevision

    def select(self, table: sa.Table, columns: str, *conditions: Any) -> sa.Select[Any]:
        """Build a query for those columns of this scope's rows, in the order they were written."""
        return (
            sa.select(*(table.c[name] for name in columns.split()))
            .where(table.c.scope == self.scope.key, *conditions)
            .order_by(table.c.key)
        )

    def run(self, statement: sa.Executable, **values: Any) -> sa.CursorResult[Any]:
        """Run a statement that was built once with `in_scope`: building costs more than running."""
        return self.connection.execute(statement, {**values, _SCOPE.key: self.scope.key})

    def rows(self, table: sa.Table, columns: str, *conditions: Any) -> Sequence[sa.Row[Any]]:
        return self.connection.execute(self.select(table, columns, *conditions)).all()

    def rows_in(
        self, table: sa.Table, columns: str, column: str, values: Iterable[Any]
    ) -> list[sa.Row[Any]]:
        """Return the rows whose `column` is one of `values`, in no particular order."""
        query = _lookup(table, columns, column)
        return [row for batch in batched(list(values)) for row in self.run(query, among=batch)]

    def add(self, table: sa.Table, rows: Iterable[dict[str, Any]]) -> None:
        if scoped := [{**row, "scope": self.scope.key} for row in rows]:
            self.connection.execute(_insertion(table), scoped)

    def update(self, table: sa.Table, ids: Iterable[str], **values: Any) -> None:
        for batch in batched(list(ids)):
            self.run(_change(table), among=batch, **values)

    def rewrite(self, table: sa.Table, bodies: Mapping[int, str]) -> None:
        """Replace the `body` of the rows with those keys."""
        change = sa.update(table).where(in_scope(table), table.c.key == sa.bindparam("row"))
        for key, body in bodies.items():
            self.run(change, row=key, body=body)

    def delete(self, table: sa.Table, column: str, values: Iterable[Any]) -> None:
        for batch in batched(list(values)):
            self.run(_deletion(table, column), among=batch)

    def advance(self, counter: str) -> None:
        """Raise the scope's `notes_revision` or `epoch`."""
        self.run(_increment(counter))

    def sources(self, ids: Iterable[str]) -> dict[str, Source]:
        """Return the sources with those ids. Unknown ids are left out."""
        rows = self.rows_in(tables.sources, "id body", "id", ids)
        return {row.id: Source.model_validate_json(row.body) for row in rows}

    def add_sources(self, sources: Iterable[Source]) -> None:
        self.add(tables.sources, self._make_source_rows(sources))

    def edit_sources(self, sources: Iterable[Source]) -> None:
        """Overwrite stored sources. The caller calls `mark_rewritten`."""
        for row in self._make_source_rows(sources):
            self.update(tables.sources, [row["id"]], **row)

    def shorten_sources(self, sources: Iterable[Source]) -> None:
        """Store what is left of sources after an erasure. The caller calls `mark_rewritten`."""
        for source in sources:
            self.update(tables.sources, [source.id], **source_row(source))

    def delete_sources(self, ids: Iterable[str]) -> None:
        """Delete those sources, but not their passages. The caller calls `mark_rewritten`."""
        self.delete(tables.sources, "id", ids)

    def _make_source_rows(self, sources: Iterable[Source]) -> list[dict[str, Any]]:
        """Make the sources' rows, and change the activity mark if any is an interaction.

        The mark's lock is taken first, so interactions commit in the order of their keys.
        """
        rows = list(map(source_row, sources))
        if any(row["item_id"] for row in rows):
            set_property(self.connection, ACTIVITY_MARK, secrets.token_hex(8))
        return rows

    def notes(self, keys: Iterable[int]) -> dict[int, NoteRecord]:
        rows = self.rows_in(tables.notes, "key body", "key", keys)
        return {row.key: NoteRecord.model_validate_json(row.body) for row in rows}

    def add_notes(self, records: Sequence[NoteRecord]) -> None:
        rows = [
            {"id": record.note.id, "version": record.note.version, "body": record.model_dump_json()}
            for record in records
        ]
        self.add(tables.notes, rows)
        self.advance("notes_revision")

    def links(self, keys: Iterable[int]) -> dict[int, LinkRecord]:
        rows = self.rows_in(tables.links, "key body", "key", keys)
        return {row.key: LinkRecord.model_validate_json(row.body) for row in rows}

    def add_links(self, records: Sequence[LinkRecord]) -> None:
        rows = [
            {
                **record.link.model_dump(include={"from_id", "to_id", "relation", "removed"}),
                "effective_at": micros(record.link.effective_at),
                "body": record.model_dump_json(),
            }
            for record in records
        ]
        self.add(tables.links, rows)

    def add_passages(self, passages: Sequence[Passage], vectors: Vectors) -> None:
        """Store passages. `vectors` has a row for each of their `embedded_texts`."""
        rows = iter(vectors)
        self.add(tables.passages, [p.row(next(rows) if p.embedded else None) for p in passages])

    def delete_passages(self, ids: Iterable[str]) -> None:
        """Delete the passages of those sources or notes."""
        self.delete(tables.passages, "id", ids)

    def delete_all_passages(self) -> None:
        """Delete every passage of this scope."""
        self.delete(tables.passages, "scope", [self.scope.key])

    def stream(self, model: type[Record]) -> Iterator[Record]:
        """Yield every source, note version or link version in order, a batch in memory at once."""
        query = self.select(_TABLE_OF[model], "body").execution_options(yield_per=1_000)
        with self.connection.execute(query) as rows:
            for row in rows:
                yield cast(Record, model.model_validate_json(row.body))


def drop_scope(ledger: Ledger) -> None:
    """Delete a scope and all its rows. Its key is never used again."""
    ledger.connection.execute(sa.delete(_scopes).where(_scopes.c.key == ledger.scope.key))


def source_row(source: Source) -> dict[str, Any]:
    interaction = Interaction.of(source)
    return {
        **(interaction._asdict() if interaction else dict.fromkeys(Interaction._fields)),
        "id": source.id,
        "kind": source.kind,
        "session_id": source.session_id,
        "position": source.position,
        "role": source.role,
        "speaker": source.speaker,
        "time": micros(source.time),
        "fingerprint": fingerprint(source),
        "body": source.model_dump_json(exclude_defaults=True),
    }


@cache
def _lookup(table: sa.Table, columns: str, column: str) -> sa.Select[Any]:
    # With `+ 0`, SQLite looks keys up directly instead of walking the scope's index.
    scope = table.c.scope + 0 if column == "key" else table.c.scope
    return sa.select(*(table.c[name] for name in columns.split())).where(
        scope == _SCOPE, table.c[column].in_(_AMONG)
    )


@cache
def _insertion(table: sa.Table) -> sa.Insert:
    return sa.insert(table)


@cache
def _change(table: sa.Table) -> sa.Update:
    """Build an UPDATE by id, which sets whichever columns it is given values for."""
    return sa.update(table).where(in_scope(table), table.c.id.in_(_AMONG))


@cache
def _deletion(table: sa.Table, column: str) -> sa.Delete:
    return sa.delete(table).where(in_scope(table), table.c[column].in_(_AMONG))


@cache
def _increment(counter: str) -> sa.Update:
    raised = {counter: _scopes.c[counter] + 1}
    return sa.update(_scopes).where(_scopes.c.key == _SCOPE).values(raised)
