"""Pins; usage; and the time until which tombstones were left with no time of their own."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    properties = sa.table("properties", sa.column("name"), sa.column("body"))
    until = {"name": "undated_tombstones_until", "body": str(time.time_ns() // 1_000)}
    op.bulk_insert(properties, [until])
    counts = ("calls", "input_tokens", "output_tokens", "bad_replies", "failures")
    op.create_table(
        "usage",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("scope", KEY, sa.ForeignKey("scopes.key", ondelete="CASCADE")),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("agent", TEXT, nullable=False),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
        sa.Index("usage_in_order", "scope", "key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "pins",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("scope", KEY, sa.ForeignKey("scopes.key", ondelete="CASCADE"), nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("pinned", sa.Boolean, nullable=False),
        sa.Index("pins_in_order", "scope", "key"),
        sa.UniqueConstraint("scope", "id", name="pins_by_id"),
        sqlite_autoincrement=True,
    )
