"""Streamable HTTP at /mcp, behind the guards of the HTTP service."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import FastAPI, Request
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.routing import Route
from starlette.types import Receive

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.sharing import AlsoRead
from memorist.domain.settings import Settings
from memorist.interfaces.http.access import Access, Keyring, Tie
from memorist.interfaces.http.guards import BodyGuard, Guard, SiteGuard, read_hosts

PATH = "/mcp"


class _UserGuard(Guard):
    """A key that is tied to one user does not open another's memory."""

    async def check(self, request: Request) -> Receive:
        caller = request.app.state.keyring.admit(request)
        caller.user(request.app.state.user_id)
        caller.require_readable(request.app.state.also_read)
        return request.receive


def create_app(
    server: Server[Any],
    user_id: str,
    settings: Settings,
    *,
    keys: Mapping[str, Tie],
    also_read: AlsoRead = (),
    allowed_hosts: Iterable[str] = (),
) -> FastAPI:
    hosts = read_hosts(allowed_hosts)
    if "*" in hosts and not keys:
        raise InvalidInputError("Allowing every host needs keys. Set MEMORIST_SERVER_KEYS.")
    if keys and not {None, user_id} & {Access.of(tie).only_user for tie in keys.values()}:
        raise InvalidInputError(f"Every key is tied to a user other than {user_id!r}. Add one.")
    # No tool keeps anything between calls, so a client outlives a restart of the server.
    sessions = StreamableHTTPSessionManager(
        server, json_response=True, stateless=True, max_request_body_size=settings.max_request_bytes
    )
    app = FastAPI(
        routes=[Route(PATH, _UserGuard(sessions.handle_request), methods=["POST"])],
        lifespan=lambda _: sessions.run(),
        openapi_url=None,
    )
    app.state.keyring, app.state.user_id = Keyring(keys), user_id
    app.state.also_read = also_read
    app.add_middleware(BodyGuard, settings=settings)
    app.add_middleware(SiteGuard, hosts=hosts, origins=())
    return app
