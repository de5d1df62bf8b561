"""The counts of model calls. They hold no text, so only `forget_user` erases them."""

from collections.abc import Iterable, Iterator

import sqlalchemy as sa
from pydantic import AwareDatetime, BaseModel, Field

from memorist.domain.checks import Owner
from memorist.domain.results import AgentUsage, Usage
from memorist.domain.times import from_micros, micros, now
from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger

_COUNTS = list(AgentUsage.model_fields)
_MOST = 2**40


class Spending(BaseModel):
    """One call of an agent, or one task that it gave up on."""

    at: AwareDatetime
    agent: str = Field(pattern=r"^\w{1,64}$")
    calls: int = Field(0, ge=0, le=_MOST)
    input_tokens: int = Field(0, ge=0, le=_MOST)
    output_tokens: int = Field(0, ge=0, le=_MOST)
    bad_replies: int = Field(0, ge=0, le=_MOST)
    failures: int = Field(0, ge=0, le=_MOST)


def record(connection: sa.Connection, owner: Owner, spent: Usage) -> None:
    """Count model use now. It leaves the scope's revision alone, so searches keep their caches.

    For a user with nothing stored, as one who was forgotten meanwhile, the row names nobody.
    """
    scopes = tables.scopes.c
    query = sa.select(scopes.key).where(
        scopes.user_id == owner.user_id, scopes.namespace == owner.namespace
    )
    scope = connection.scalar(query.with_for_update(read=True, key_share=True))
    for agent, counts in spent.by_agent.items():
        row = {"scope": scope, "at": micros(now()), "agent": agent, **counts.model_dump()}
        connection.execute(sa.insert(tables.usage), row)


def totals(
    connection: sa.Connection, user_id: str | None, namespace: str | None, since: int, until: int
) -> Iterator[tuple[str | None, Usage]]:
    """Yield the sum for each user and agent. A user or namespace of None stands for all."""
    row, scopes = tables.usage.c, tables.scopes.c
    query = (
        sa.select(scopes.user_id, row.agent, *(sa.func.sum(row[name]) for name in _COUNTS))
        .select_from(tables.usage.outerjoin(tables.scopes))
        .where(row.at.between(since, until))
        .group_by(scopes.user_id, row.agent)
        .order_by(scopes.user_id, row.agent)
    )
    if user_id is not None:
        query = query.where(scopes.user_id == user_id)
    if namespace is not None:
        query = query.where(scopes.namespace == namespace)
    for user, agent, *sums in connection.execute(query):
        yield user, Usage.of(agent, **dict(zip(_COUNTS, map(int, sums), strict=True)))


def load(ledger: Ledger) -> Iterator[Spending]:
    for row in ledger.rows(tables.usage, " ".join(Spending.model_fields)):
        yield Spending(**row._asdict() | {"at": from_micros(row.at)})


def add(ledger: Ledger, rows: Iterable[Spending]) -> None:
    ledger.add(tables.usage, (row.model_dump() | {"at": micros(row.at)} for row in rows))
