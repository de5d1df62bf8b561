"""How faults become responses: one shape, and a status for each kind."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from memorist.domain.checks import encodable
from memorist.domain.errors import (
    EmbedderError,
    InvalidInputError,
    LimitError,
    MemoristError,
    ModelError,
    NotFoundError,
    StoreError,
)
from memorist.interfaces.http.metrics import count_fault
from memorist.interfaces.http.proxy.errors import shaped_for


class UnauthorizedError(MemoristError):
    """The request has no key, or an unknown one."""


class ForbiddenError(MemoristError):
    """This key, host or origin may not do that."""


class MediaTypeError(InvalidInputError):
    """The body is not declared as JSON."""


class ErrorDetail(BaseModel):
    type: str = Field(description="The error's class, such as `NotFoundError`.")
    message: str = Field(description="The cause and its remedy.")


class ErrorReply(BaseModel):
    error: ErrorDetail


# Subclasses come before their bases.
_STATUSES: dict[type[MemoristError], int] = {
    UnauthorizedError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    LimitError: 413,
    MediaTypeError: 415,
    InvalidInputError: 400,
    ModelError: 502,
    StoreError: 503,
    EmbedderError: 503,
}
_FAULT_KINDS = {ModelError: "model", StoreError: "store", EmbedderError: "embedder"}

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorReply, "description": meaning}
    for status, meaning in {
        400: "The body or an argument cannot be used. Nothing was stored.",
        401: "The key is missing or unknown.",
        403: "The key is another user's, or the host or origin is not allowed.",
        404: "This user has nothing with that id.",
        413: "The body or an argument is past a limit.",
        415: "The body is not declared as JSON.",
        422: "The body does not match the schema.",
        502: "The model is down.",
        503: "The store or the embedder failed.",
    }.items()
}


def report(request: Request, error: Exception) -> dict[str, Any]:
    """Count the error if it is the server's own, and word it for the caller."""
    if not isinstance(error, MemoristError):
        count_fault(request, "internal")
        # Its text could hold anything, another user's words included.
        return _body("InternalError", "The server failed unexpectedly. Its log has the cause.")
    for error_type, kind in _FAULT_KINDS.items():
        if isinstance(error, error_type):
            count_fault(request, kind)
    return _body(type(error).__name__, str(error))


def error_response(request: Request, error: Exception) -> JSONResponse:
    status = next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 500)
    headers = {"WWW-Authenticate": "Bearer"} if status == 401 else None
    body = shaped_for(request.scope["path"], status, report(request, error))
    return JSONResponse(body, status, headers)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(Exception)
    @app.exception_handler(MemoristError)
    async def failed(request: Request, error: Exception) -> JSONResponse:
        return error_response(request, error)

    @app.exception_handler(RequestValidationError)
    async def mismatched(_request: Request, error: RequestValidationError) -> JSONResponse:
        findings = "; ".join(map(_finding, error.errors()[:3]))
        message = f"{findings}. /openapi.json describes each route's body."
        return JSONResponse(_body("InvalidInputError", message), 422)

    @app.exception_handler(HTTPException)
    async def unrouted(_request: Request, error: HTTPException) -> JSONResponse:
        message = f"{error.detail}. /openapi.json lists the routes and their methods."
        return JSONResponse(_body("RouteError", message), error.status_code, error.headers)


def _finding(finding: Mapping[str, Any]) -> str:
    where = ".".join(str(part)[:60] for part in finding["loc"][1:])
    return f"{where or 'The body'}: {finding['msg']}"


def _body(kind: str, message: str) -> dict[str, Any]:
    return ErrorReply(error=ErrorDetail(type=kind, message=encodable(message))).model_dump()
