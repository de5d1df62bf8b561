"""The ledger's tables. Times are microseconds since 1970; `body` columns are JSON."""

import sqlalchemy as sa

REVISION = "0002"

metadata = sa.MetaData()
_Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Compared by code point, as in SQLite, whatever the server's language.
_Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
_HAS_ITEM = sa.text("item_id IS NOT NULL")


class _Label(sa.TypeDecorator[str]):
    """Free text outside JSON. PostgreSQL cannot hold a NUL; a source's `body` keeps it."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd")


def _scoped(name: str, *parts: sa.schema.SchemaItem, may_be_global: bool = False) -> sa.Table:
    """Define a table whose rows belong to a scope, and are deleted with it.

    Keys only grow, so "every row after this key" is what a cache has missed.
    """
    return sa.Table(
        name,
        metadata,
        sa.Column("key", _Key, primary_key=True),
        sa.Column(
            "scope", _Key, sa.ForeignKey("scopes.key", ondelete="CASCADE"), nullable=may_be_global
        ),
        *parts,
        sa.Index(f"{name}_in_order", "scope", "key"),
        sqlite_autoincrement=True,
    )


properties = sa.Table(
    "properties",
    metadata,
    sa.Column("name", _Text, primary_key=True),
    sa.Column("body", _Text, nullable=False),
)

# One row for each user and namespace. Every write locks it and raises `revision`.
scopes = sa.Table(
    "scopes",
    metadata,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("user_id", _Text, nullable=False),
    sa.Column("namespace", _Text, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    sa.Column("notes_revision", sa.BigInteger, nullable=False),
    # Raised when rows are changed or deleted, which caches and indexes cannot follow.
    sa.Column("epoch", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("user_id", "namespace", name="scopes_by_owner"),
    sqlite_autoincrement=True,
)

sources = _scoped(
    "sources",
    sa.Column("id", _Text, nullable=False),
    sa.Column("kind", _Label, nullable=False),
    sa.Column("session_id", _Text),
    sa.Column("position", sa.BigInteger),
    sa.Column("role", _Label),
    sa.Column("speaker", _Label),
    sa.Column("time", sa.BigInteger, nullable=False),
    sa.Column("fingerprint", _Text),
    # Of an interaction. The shared counts are read from these, so they go when it does.
    sa.Column("item_id", _Text),
    sa.Column("action", _Label),
    sa.Column("rating", sa.Double),
    sa.Column("body", _Text, nullable=False),
    sa.UniqueConstraint("scope", "id", name="sources_by_id"),
    sa.Index("sources_by_session", "scope", "session_id", "position"),
    sa.Index("sources_by_fingerprint", "scope", "fingerprint"),
    sa.Index("sources_with_items", "key", sqlite_where=_HAS_ITEM, postgresql_where=_HAS_ITEM),
)

notes = _scoped(
    "notes",
    sa.Column("id", _Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("body", _Text, nullable=False),
    sa.UniqueConstraint("scope", "id", "version", name="notes_by_id"),
)

links = _scoped(
    "links",
    sa.Column("from_id", _Text, nullable=False),
    sa.Column("to_id", _Text, nullable=False),
    sa.Column("relation", _Text, nullable=False),
    sa.Column("removed", sa.Boolean, nullable=False),
    sa.Column("effective_at", sa.BigInteger, nullable=False),
    sa.Column("body", _Text, nullable=False),
)

# The searchable form of one piece of a source (version 0) or of a note version; or one
# sentence of a source (version -1).
passages = _scoped(
    "passages",
    sa.Column("id", _Text, nullable=False),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("traits", sa.LargeBinary, nullable=False),
    sa.Column("terms", sa.LargeBinary, nullable=False),
    sa.Column("facets", sa.LargeBinary, nullable=False),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sa.Index("passages_by_id", "scope", "id"),
)

work = _scoped(
    "work",
    sa.Column("id", _Text, nullable=False),
    sa.Column("stage", _Text, nullable=False),
    sa.Column("state", _Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("reason", _Label, nullable=False),
    sa.Column("due_at", sa.BigInteger, nullable=False),
    sa.UniqueConstraint("scope", "id", name="work_by_id"),
    sa.Index("work_by_state", "state", "scope"),
)

# Keyed hashes of what was forgotten.
tombstones = _scoped(
    "tombstones",
    sa.Column("digest", _Text, nullable=False),
    sa.UniqueConstraint("scope", "digest", name="tombstones_by_digest"),
)

# A source or note that is put into the profile, or kept out of it.
pins = _scoped(
    "pins",
    sa.Column("id", _Text, nullable=False),
    sa.Column("pinned", sa.Boolean, nullable=False),
    sa.UniqueConstraint("scope", "id", name="pins_by_id"),
)

feedback = _scoped("feedback", sa.Column("body", _Text, nullable=False))

rerankers = _scoped(
    "rerankers",
    sa.Column("body", _Text, nullable=False),
    sa.Column("weights", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("scope", name="rerankers_by_scope"),
)

# In these two, a row with no scope is global.
policies = _scoped("policies", sa.Column("body", _Text, nullable=False), may_be_global=True)

tuning_runs = _scoped(
    "tuning_runs",
    sa.Column("id", _Text, nullable=False),
    sa.Column("body", _Text, nullable=False),
    may_be_global=True,
)

# A row for each model call. One with no scope was made for a user with nothing stored.
usage = _scoped(
    "usage",
    sa.Column("at", sa.BigInteger, nullable=False),
    sa.Column("agent", _Text, nullable=False),
    *(
        sa.Column(name, sa.BigInteger, nullable=False)
        for name in ("calls", "input_tokens", "output_tokens", "bad_replies", "failures")
    ),
    may_be_global=True,
)

# The catalogue that all users share.
items = sa.Table(
    "items",
    metadata,
    sa.Column("key", _Key, primary_key=True),
    sa.Column("id", _Text, nullable=False),
    sa.Column("body", _Text, nullable=False),
    sa.Column("removed", sa.Boolean, nullable=False),
    sa.Column("revision", sa.BigInteger, nullable=False),
    # What the extractor made of its text.
    sa.Column("notes", _Text),
    sa.Column("vector", sa.LargeBinary, nullable=False),
    sa.UniqueConstraint("id", name="items_by_id"),
    sa.Index("items_by_revision", "revision"),
    sqlite_autoincrement=True,
)
