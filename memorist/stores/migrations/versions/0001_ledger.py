"""The first ledger."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
LABEL, NUMBER, BYTES = sa.Text(), sa.BigInteger(), sa.LargeBinary()
HAS_ITEM = sa.text("item_id IS NOT NULL")


def upgrade() -> None:
    op.create_table("properties", sa.Column("name", TEXT, primary_key=True), *required(body=TEXT))
    keyed(
        "scopes",
        *required(
            user_id=TEXT, namespace=TEXT, revision=NUMBER, notes_revision=NUMBER, epoch=NUMBER
        ),
        sa.UniqueConstraint("user_id", "namespace", name="scopes_by_owner"),
    )
    scoped(
        "sources",
        *required(id=TEXT, kind=LABEL, time=NUMBER),
        *optional(session_id=TEXT, position=NUMBER, role=LABEL, speaker=LABEL, fingerprint=TEXT),
        *optional(item_id=TEXT, action=LABEL, rating=sa.Double()),
        *required(body=TEXT),
        sa.UniqueConstraint("scope", "id", name="sources_by_id"),
        sa.Index("sources_by_session", "scope", "session_id", "position"),
        sa.Index("sources_by_fingerprint", "scope", "fingerprint"),
        sa.Index("sources_with_items", "key", sqlite_where=HAS_ITEM, postgresql_where=HAS_ITEM),
    )
    scoped(
        "notes",
        *required(id=TEXT, version=sa.Integer(), body=TEXT),
        sa.UniqueConstraint("scope", "id", "version", name="notes_by_id"),
    )
    scoped(
        "links",
        *required(from_id=TEXT, to_id=TEXT, relation=TEXT, removed=sa.Boolean()),
        *required(effective_at=NUMBER, body=TEXT),
    )
    scoped(
        "passages",
        *required(id=TEXT, version=sa.Integer(), traits=BYTES, terms=BYTES, facets=BYTES),
        *required(vector=BYTES),
        sa.Index("passages_by_id", "scope", "id"),
    )
    scoped(
        "work",
        *required(id=TEXT, stage=TEXT, state=TEXT, attempts=sa.Integer()),
        *required(reason=LABEL, due_at=NUMBER),
        sa.UniqueConstraint("scope", "id", name="work_by_id"),
        sa.Index("work_by_state", "state", "scope"),
    )
    scoped(
        "tombstones",
        *required(digest=TEXT),
        sa.UniqueConstraint("scope", "digest", name="tombstones_by_digest"),
    )
    scoped("feedback", *required(body=TEXT))
    scoped(
        "rerankers",
        *required(body=TEXT, weights=BYTES),
        sa.UniqueConstraint("scope", name="rerankers_by_scope"),
    )
    scoped("policies", *required(body=TEXT), may_be_global=True)
    scoped("tuning_runs", *required(id=TEXT, body=TEXT), may_be_global=True)
    keyed(
        "items",
        *required(id=TEXT, body=TEXT, removed=sa.Boolean(), revision=NUMBER),
        *optional(notes=TEXT),
        *required(vector=BYTES),
        sa.UniqueConstraint("id", name="items_by_id"),
        sa.Index("items_by_revision", "revision"),
    )


def required(**columns: sa.types.TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def optional(**columns: sa.types.TypeEngine[Any]) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in columns.items()]


def keyed(name: str, *parts: sa.schema.SchemaItem) -> None:
    key = sa.Column("key", KEY, primary_key=True)
    op.create_table(name, key, *parts, sqlite_autoincrement=True)


def scoped(name: str, *parts: sa.schema.SchemaItem, may_be_global: bool = False) -> None:
    scope = sa.Column(
        "scope", KEY, sa.ForeignKey("scopes.key", ondelete="CASCADE"), nullable=may_be_global
    )
    keyed(name, scope, *parts, sa.Index(f"{name}_in_order", "scope", "key"))
