"""Separate pools of threads, so that calls which wait for a model hold up no others."""

from collections.abc import Callable
from typing import Literal, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Request

T = TypeVar("T")

Lane = Literal["read", "write", "model", "status"]
THREADS: dict[Lane, int] = {"read": 8, "write": 8, "model": 32, "status": 2}


def open_lanes() -> dict[Lane, CapacityLimiter]:
    return {lane: CapacityLimiter(threads) for lane, threads in THREADS.items()}


async def in_lane(request: Request, lane: Lane, call: Callable[[], T]) -> T:
    """Waits for a free thread of that lane. A call that has begun is always finished."""
    return await to_thread.run_sync(call, limiter=request.app.state.lanes[lane])
