"""`/health` and `/metrics`."""

from typing import Any, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from memorist.domain.errors import StoreError
from memorist.interfaces.http.access import Caller
from memorist.interfaces.http.errors import DOCUMENTED
from memorist.interfaces.http.lanes import in_lane
from memorist.interfaces.http.metrics import count_fault
from memorist.stores.ledger import tables

router = APIRouter(tags=["status"])


class Health(BaseModel):
    status: Literal["ok"]


@router.get("/health", responses={code: DOCUMENTED[code] for code in (403, 503)})
async def health(request: Request) -> Health:
    """Whether the ledger can be read. It needs no key, and calls no model."""
    try:
        await _rows(request, sa.select(tables.scopes.c.key).limit(1))
    except StoreError as error:
        # The cause names the server's files, and this caller may have no key.
        raise StoreError("The ledger cannot be read. Run `memorist doctor` on it.") from error
    return Health(status="ok")


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, 401: DOCUMENTED[401], 403: DOCUMENTED[403]},
)
async def metrics(request: Request, caller: Caller) -> Response:
    """Prometheus metrics, for a key that is tied to no user."""
    caller.require_everyone("/metrics")
    state, pending = tables.work.c.state, None
    try:
        counts = await _rows(request, sa.select(state, sa.func.count()).group_by(state))
        pending = {row[0]: row[1] for row in counts}
    except StoreError:
        # The other metrics matter most when the store is down.
        count_fault(request, "store")
    return Response(request.app.state.metrics.page(pending), media_type=CONTENT_TYPE_LATEST)


async def _rows(request: Request, query: sa.Executable) -> list[Any]:
    def read() -> list[Any]:
        runner = request.app.state.memory._runner
        with runner.call() as services, services.store.database.read() as connection:
            return list(connection.execute(query))

    return await in_lane(request, "status", read)
