"""The inspector's page, its files, and the routes that only it needs."""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from pathlib import PurePath
from typing import TypeVar

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from memorist.domain.checks import read_id, read_text
from memorist.domain.errors import NotFoundError
from memorist.interfaces.http import bodies
from memorist.interfaces.http.access import Access, Caller
from memorist.interfaces.http.inspector_lookups import (
    SourceContext,
    Summary,
    WordMatches,
    source_context,
    summaries,
    word_matches,
)
from memorist.interfaces.http.inspector_reads import (
    NoteGraph,
    ProfileLines,
    SourcePage,
    note_graph,
    profile_lines,
    source_page,
)
from memorist.interfaces.http.lanes import in_lane
from memorist.memory import runner_of, services_of
from memorist.services import Services
from memorist.stores.view import View

T = TypeVar("T")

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


class Newest(bodies.Read):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, description="How many of the newest to pass over.")

    @property
    def page(self) -> slice:
        return slice(self.offset, self.offset + self.limit)


class NewestSources(Newest):
    session_id: bodies.Id | None = Field(None, description="Only this session's.")


class ByIds(bodies.Read):
    ids: list[bodies.Id] = Field(max_length=1000)


class ById(bodies.Read):
    id: bodies.Id


class Words(bodies.Read):
    query: str


class Abilities(BaseModel):
    has_model: bool = Field(description="Whether a model is named to make notes. It may be down.")
    is_tied: bool = Field(description="Whether the key is tied to one user, and so cannot flush.")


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
async def namespaces(request: Request, caller: Caller, body: bodies.ForUser) -> list[str]:
    """The namespaces in which a user has anything stored, sorted."""

    def listed(services: Services) -> list[str]:
        user_id = read_id(caller.user(body.user_id), "user_id", services.settings)
        return [owner.namespace for owner in services.store.owners(user_id)]

    return await _read(request, listed)


@router.post("/v1/profile_lines", name="profile_lines")
async def lines(request: Request, caller: Caller, body: bodies.Read) -> ProfileLines:
    """The profile line by line, with each line's quotes and date, and what was unpinned."""
    arguments = body.model_dump() | {"user_id": caller.user(body.user_id)}
    return await _read(request, lambda services: profile_lines(services, arguments))


@router.post("/v1/graph")
async def graph(request: Request, caller: Caller, body: Newest) -> NoteGraph:
    """The newest notes at a time, superseded ones too, and the links among them."""
    return await _read_view(request, caller, body, partial(note_graph, page=body.page))


@router.post("/v1/latest_sources")
async def latest_sources(request: Request, caller: Caller, body: NewestSources) -> SourcePage:
    """The newest sources at a time, how many there are, and their sessions."""
    read = partial(source_page, page=body.page, session_id=body.session_id)
    return await _read_view(request, caller, body, read)


@router.post("/v1/summaries", name="summaries")
async def summarise(request: Request, caller: Caller, body: ByIds) -> list[Summary]:
    """The opening, author and date of each of those sources and notes that exists."""
    return await _read_view(request, caller, body, partial(summaries, ids=body.ids))


@router.post("/v1/source_context", name="source_context")
async def context(request: Request, caller: Caller, body: ById) -> SourceContext:
    """The notes that cite a source, and its place in its session."""
    return await _read_view(request, caller, body, partial(source_context, id=body.id))


@router.post("/v1/word_matches", name="word_matches")
async def matches(request: Request, caller: Caller, body: Words) -> WordMatches:
    """Which of a query's words nothing stored has."""
    services = services_of(request.app.state.memory)
    query = read_text(body.query, "query", services.settings, "max_query_bytes")
    read = partial(word_matches, query=query, languages=services.languages)
    return await _read_view(request, caller, body, read)


@router.post("/v1/abilities")
async def abilities(request: Request, caller: Caller, body: bodies.ForUser) -> Abilities:
    """What this server and key can do, so that the page offers nothing that must fail."""
    caller.user_or_everyone(body.user_id)
    has_model = await _read(request, lambda services: "extractor" in services.chats)
    return Abilities(has_model=has_model, is_tied=caller.only_user is not None)


async def _read_view(
    request: Request, caller: Access, body: bodies.Read, read: Callable[[View, int], T]
) -> T:
    user_id = caller.user(body.user_id)

    def at_its_time(services: Services) -> T:
        with services.view(user_id, body.namespace) as view:
            return read(view, services.horizon(body.as_of, body.timezone))

    return await _read(request, at_its_time)


async def _read(request: Request, read: Callable[[Services], T]) -> T:
    def while_open() -> T:
        with runner_of(request.app.state.memory).call() as services:
            return read(services)

    return await in_lane(request, "read", while_open)


@cache
def _static_files() -> dict[str, bytes]:
    """Read ahead, so that a name from a request is never part of a path."""
    folder = files("memorist.interfaces.http") / "static"
    served = (file for file in folder.iterdir() if PurePath(file.name).suffix in _MEDIA_TYPES)
    return {file.name: file.read_bytes() for file in served}
