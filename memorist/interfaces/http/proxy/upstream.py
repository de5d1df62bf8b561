"""The one endpoint that the proxy calls, and the headers that cross to and from it."""

import os
import secrets
from collections.abc import Iterable

import httpx

from memorist.domain.endpoints import OPENAI, main_provider
from memorist.domain.settings import Settings
from memorist.interfaces.http.proxy.errors import ProxyError
from memorist.interfaces.http.proxy.requests import USER_FIELDS, encoded, read_body, without

RawHeaders = list[tuple[bytes, bytes]]

_OPENAI = "https://api.openai.com/v1"
_CONNECT_SECONDS = 10
# The `openai` client's own limit: a reasoning model can be silent for minutes.
_SILENCE_SECONDS = 600
_OF_ONE_HOP = (
    *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade"),
    *(b"content-length", b"content-encoding"),
)
_NOT_SENT = {
    *_OF_ONE_HOP,
    *(b"authorization", b"api-key", b"x-api-key", b"cookie"),
    *(b"host", b"origin", b"referer", b"forwarded", b"accept-encoding", b"content-type", b"expect"),
}
_NOT_RETURNED = {*_OF_ONE_HOP, b"date", b"server", b"set-cookie", b"alt-svc"}
_NEVER_CROSS = (b"x-memorist-", b"x-forwarded-", b"proxy-", b"access-control-")


class Upstream:
    def __init__(self, settings: Settings) -> None:
        # The key of a model such as "anthropic:…" must not go to OpenAI.
        is_for_it = settings.base_url or main_provider(settings) == OPENAI
        given = settings.api_key if is_for_it else None
        key = given.get_secret_value() if given else os.environ.get("OPENAI_API_KEY", "")
        self._key = key.strip()
        named = settings.base_url or os.environ.get("OPENAI_BASE_URL", "").strip()
        self._address = named or (_OPENAI if self._key else "")
        # Tells our own request when it comes back: apps set OPENAI_BASE_URL to the proxy.
        self._via = f"1.1 memorist-{secrets.token_hex(4)}".encode()
        self._client = httpx.AsyncClient(limits=httpx.Limits(max_connections=None))
        self._refuses_user = False
        silence = max(settings.timeout, _SILENCE_SECONDS)
        self._timeout = httpx.Timeout(silence, connect=_CONNECT_SECONDS)

    def _check(self, headers: RawHeaders) -> None:
        """Refuse a request that has nowhere to go."""
        if not self._address:
            raise ProxyError(
                424,
                "upstream_not_configured",
                "The proxy has no endpoint to call. Start the server with MEMORIST_BASE_URL, "
                "MEMORIST_API_KEY or both (OPENAI_BASE_URL and OPENAI_API_KEY work too).",
            )
        if any(name == b"via" and self._via in value for name, value in headers):
            raise ProxyError(
                508,
                "upstream_is_the_proxy",
                "The proxy's endpoint is the proxy itself. Start the server with "
                "MEMORIST_BASE_URL set to the model's address.",
            )

    async def open(
        self, path: str, query: bytes, headers: RawHeaders, body: bytes | None
    ) -> httpx.Response:
        """The response with its body unread. The caller closes it."""
        self._check(headers)
        if body and self._refuses_user:
            body = _without_user(body)
        response = await self._send(path, query, headers, body)
        # How Mistral refuses a field that it does not know. A gateway's 400 may be for this user.
        if body and response.status_code == 422 and (bare := _without_user(body)) != body:
            await response.aclose()
            response = await self._send(path, query, headers, bare)
            self._refuses_user = response.is_success
        return response

    async def _send(
        self, path: str, query: bytes, headers: RawHeaders, body: bytes | None
    ) -> httpx.Response:
        try:
            base = httpx.URL(self._address)
            url = base.copy_with(
                path=base.path.rstrip("/") + path,
                query=b"&".join(filter(None, (base.query, query))) or None,
            )
            # Not `build_request`, which would add the cookies of other users' responses.
            request = httpx.Request(
                "GET" if body is None else "POST",
                url,
                headers=self._headers(headers, has_body=body is not None),
                content=body,
                extensions={"timeout": self._timeout.as_dict()},
            )
            response = await self._client.send(request, stream=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise unreachable(error) from error
        if response.has_redirect_location:
            # Followed by the client, it would take the client's key for us to the endpoint.
            await response.aclose()
            raise ProxyError(
                502,
                "upstream_redirected",
                "The model endpoint answered with a redirect. Set the server's "
                "MEMORIST_BASE_URL to the final address.",
            )
        return response

    async def aclose(self) -> None:
        await self._client.aclose()

    def _headers(self, given: RawHeaders, *, has_body: bool) -> RawHeaders:
        headers = _crossing(given, _NOT_SENT)
        headers += [(b"via", self._via), (b"accept-encoding", b"identity")]
        if has_body:
            headers.append((b"content-type", b"application/json"))
        if self._key:
            headers.append((b"authorization", f"Bearer {self._key}".encode()))
        return headers


def returned_headers(response: httpx.Response) -> RawHeaders:
    return _crossing(response.headers.raw, _NOT_RETURNED)


def unreachable(error: Exception) -> ProxyError:
    """Names only the error's kind: its text may hold the endpoint's address or key."""
    late = isinstance(error, httpx.TimeoutException)
    return ProxyError(
        504 if late else 502,
        "upstream_timeout" if late else "upstream_unreachable",
        f"The call to the model endpoint failed ({type(error).__name__}). Try again, or check "
        "that the endpoint is up and that the server's MEMORIST_BASE_URL names it.",
    )


def _without_user(raw: bytes) -> bytes:
    body = read_body(raw)
    return encoded(without(body, *USER_FIELDS)) if body.keys() & set(USER_FIELDS) else raw


def _crossing(headers: Iterable[tuple[bytes, bytes]], dropped: set[bytes]) -> RawHeaders:
    lowered = ((name.lower(), value) for name, value in headers)
    return [(n, v) for n, v in lowered if n not in dropped and not n.startswith(_NEVER_CROSS)]
