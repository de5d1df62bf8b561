"""Prometheus metrics. Labels come from fixed sets: never from a request or a memory."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from fastapi import Request
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memorist.domain.results import WorkState
from memorist.domain.settings import AGENT_NAMES

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    """One app's, so that two apps in a process do not share counts."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        own: dict[str, Any] = {"namespace": "memorist", "registry": self._registry}
        self.requests = Counter("requests", "Requests answered.", ["route", "status"], **own)
        self.seconds = Histogram(
            "request_seconds", "Time to a response's last byte.", ["route"], buckets=_SECONDS, **own
        )
        self.calls = Counter("model_calls", "Calls to a model.", ["agent", "outcome"], **own)
        self.tokens = Counter(
            "model_tokens", "Tokens, as the endpoint reports them.", ["agent", "direction"], **own
        )
        self.faults = Counter("faults", "Failures that were not the caller's.", ["kind"], **own)
        self._pending = Gauge("pending_work", "Stored, and not yet distilled.", ["state"], **own)

    def page(self, pending: Mapping[str, int] | None) -> bytes:
        """`pending` is None if the ledger could not be read."""
        for state in get_args(WorkState):
            self._pending.labels(state).set(
                float("nan") if pending is None else pending.get(state, 0)
            )
        return generate_latest(self._registry)


def count_fault(request: Request, kind: str) -> None:
    """`kind` becomes a label, so it must be a constant."""
    request.app.state.metrics.faults.labels(kind).inc()


class ModelCounter(BaseCallbackHandler):
    """As a callback it also sees background work, which no response reports."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics

    def on_llm_end(self, response: LLMResult, **details: Any) -> None:
        agent = _agent(details.get("tags"))
        self._metrics.calls.labels(agent, "ok").inc()
        for choices in response.generations:
            message = getattr(choices[0], "message", None) if choices else None
            usage = getattr(message, "usage_metadata", None) or {}
            for direction in ("input", "output"):
                tokens = max(usage.get(f"{direction}_tokens") or 0, 0)
                self._metrics.tokens.labels(agent, direction).inc(tokens)

    def on_llm_error(self, error: BaseException, **details: Any) -> None:
        # A stream that its reader left is closed, which is no failure of the model's.
        outcome = "error" if isinstance(error, Exception) else "abandoned"
        self._metrics.calls.labels(_agent(details.get("tags")), outcome).inc()


def _agent(tags: Sequence[str] | None) -> str:
    return next((name for name in AGENT_NAMES if name in (tags or ())), "other")


class Measured:
    """ASGI middleware that counts and times each request."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, started = 500, time.perf_counter()

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
            await send(message)

        try:
            await self._app(scope, receive, sending)
        finally:
            # The route's pattern, since the path itself is the caller's text.
            route = getattr(scope.get("route"), "path", "unrouted")
            self._metrics.requests.labels(route, str(status)).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
