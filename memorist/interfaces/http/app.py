"""The FastAPI app over one `Memory`."""

from collections.abc import Iterable, Mapping
from importlib.metadata import version

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

from memorist.domain.errors import InvalidInputError
from memorist.interfaces.http import calls, inspector, status, streams
from memorist.interfaces.http.access import Keyring, Tie
from memorist.interfaces.http.errors import DOCUMENTED, handle_errors
from memorist.interfaces.http.guards import BodyGuard, SiteGuard, read_hosts, read_origins
from memorist.interfaces.http.lanes import open_lanes
from memorist.interfaces.http.metrics import Measured, Metrics
from memorist.interfaces.http.proxy import routes
from memorist.memory import Memory, services_of


def create_app(
    memory: Memory,
    *,
    keys: Mapping[str, Tie] | None = None,
    allowed_hosts: Iterable[str] = (),
    allowed_origins: Iterable[str] = (),
    metrics: Metrics | None = None,
) -> FastAPI:
    """Make the ASGI app that `memorist serve` runs, over a `Memory` of your own.

    Args:
        memory: What to serve. The caller closes it.
        keys: Maps each key to its only user, or to None for all. With none, anyone who can reach
            the app is let in. A list has that user first, then those whom the key may also read.
        allowed_hosts: The names that clients call it by, besides those of loopback.
        allowed_origins: The sites whose pages may call it.
        metrics: Counts model calls too, if `memory` has a `ModelCounter` of it as a callback.
    """
    hosts, origins = read_hosts(allowed_hosts), read_origins(allowed_origins)
    if "*" in hosts and not keys:
        raise InvalidInputError("Allowing every host needs keys. Set MEMORIST_SERVER_KEYS.")
    app = FastAPI(
        title="Memorist",
        summary="Long-term memory for chat apps.",
        version=version("memorist"),
        # FastAPI's own pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.memory, app.state.settings = memory, services_of(memory).settings
    app.state.keyring, app.state.metrics = Keyring(keys or {}), metrics or Metrics()
    app.state.lanes = open_lanes()
    handle_errors(app)
    app.include_router(status.router)
    for router in (calls.router, streams.router, inspector.router, routes.router):
        app.include_router(router, responses=DOCUMENTED)
    # The last one added sees a request first.
    app.add_middleware(BodyGuard, settings=app.state.settings)
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
        )
    app.add_middleware(SiteGuard, hosts=hosts, origins=origins)
    app.add_middleware(Measured, metrics=app.state.metrics)
    return app
