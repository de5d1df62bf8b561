"""`/health` and `/metrics`."""

from collections.abc import Callable
from typing import Literal, TypeVar

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from memorist.domain.errors import StoreError
from memorist.interfaces.http.access import Caller
from memorist.interfaces.http.errors import DOCUMENTED
from memorist.interfaces.http.lanes import in_lane
from memorist.interfaces.http.metrics import count_fault
from memorist.memory import runner_of, services_of
from memorist.stores.ledger.overview import check_readable, count_work_by_state

T = TypeVar("T")

_INDEX_DOWN = "The Chroma server is down. Searches use the ledger, which is slower."

router = APIRouter(tags=["status"])


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    detail: str | None = None


@router.get(
    "/health",
    response_model_exclude_none=True,
    responses={code: DOCUMENTED[code] for code in (403, 503)},
)
async def health(request: Request) -> Health:
    """Whether the ledger can be read, and a Chroma server answers. It needs no key or model."""
    try:
        await _query(request, check_readable)
    except StoreError as error:
        # The cause names the server's files, and this caller may have no key.
        raise StoreError("The ledger cannot be read. Run `memorist doctor` on it.") from error
    index = services_of(request.app.state.memory).store.index
    if index.is_remote and await in_lane(request, "status", index.is_down):
        return Health(status="degraded", detail=_INDEX_DOWN)
    return Health(status="ok")


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, 401: DOCUMENTED[401], 403: DOCUMENTED[403]},
)
async def metrics(request: Request, caller: Caller) -> Response:
    """Prometheus metrics, for a key that is tied to no user."""
    caller.require_everyone("/metrics")
    pending = None
    try:
        pending = await _query(request, count_work_by_state)
    except StoreError:
        # The other metrics matter most when the store is down.
        count_fault(request, "store")
    return Response(request.app.state.metrics.page(pending), media_type=CONTENT_TYPE_LATEST)


async def _query(request: Request, query: Callable[[sa.Connection], T]) -> T:
    def read() -> T:
        runner = runner_of(request.app.state.memory)
        with runner.call() as services, services.store.database.read() as connection:
            return query(connection)

    return await in_lane(request, "status", read)
