"""The inspector's page, its files, and the routes that only it needs."""

from functools import cache
from importlib.resources import files
from pathlib import PurePath

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from memorist.domain.checks import read_id
from memorist.domain.errors import NotFoundError
from memorist.interfaces.http.access import Caller
from memorist.interfaces.http.inspector_reads import NoteGraph, SourcePage, note_graph, source_page
from memorist.workflows.running import Runner

router = APIRouter(tags=["inspector"])

# Not from `mimetypes`: on Windows the registry may call a script plain text.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # With Trusted Types and no policy, the browser refuses to parse any string as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class UserRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user_id: str | None = None


class PageRequest(UserRequest):
    namespace: str | None = None
    as_of: str | None = None
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, description="How many of the newest to pass over.")

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


@router.get("/", include_in_schema=False)
def index() -> Response:
    return static_file("index.html")


@router.get("/static/{name}", include_in_schema=False)
def static_file(name: str) -> Response:
    if name not in _static_files():
        raise NotFoundError("The inspector has no such file. Open / instead.")
    media_type = _MEDIA_TYPES[PurePath(name).suffix]
    return Response(_static_files()[name], media_type=media_type, headers=_HEADERS)


@router.post("/v1/namespaces")
def namespaces(body: UserRequest, request: Request, caller: Caller) -> list[str]:
    """The namespaces in which a user has anything stored, sorted."""
    with _runner(request).call() as services:
        user_id = read_id(caller.user(body.user_id), "user_id", services.settings)
        return [owner.namespace for owner in services.store.owners(user_id)]


@router.post("/v1/graph")
def graph(body: PageRequest, request: Request, caller: Caller) -> NoteGraph:
    """The newest notes at a time, superseded ones too, and the links among them."""
    user_id = caller.user(body.user_id)
    with _runner(request).call() as services, services.view(user_id, body.namespace) as view:
        return note_graph(view, services.horizon(body.as_of, None), body.page)


@router.post("/v1/latest_sources")
def latest_sources(body: PageRequest, request: Request, caller: Caller) -> SourcePage:
    """The newest sources at a time, and how many there are."""
    user_id = caller.user(body.user_id)
    with _runner(request).call() as services, services.view(user_id, body.namespace) as view:
        return source_page(view, services.horizon(body.as_of, None), body.page)


def _runner(request: Request) -> Runner:
    runner: Runner = request.app.state.memory._runner
    return runner


@cache
def _static_files() -> dict[str, bytes]:
    """Read ahead, so that a name from a request is never part of a path."""
    folder = files("memorist.interfaces.http") / "static"
    served = (file for file in folder.iterdir() if PurePath(file.name).suffix in _MEDIA_TYPES)
    return {file.name: file.read_bytes() for file in served}
