"""The client of a Chroma server, whose URL may have a path, a query and credentials."""

from typing import Any

import httpx

_DEFAULT_PORT = 8000


class ServerClient:
    """The calls of Chroma's `HttpClient` that the index uses.

    `HttpClient` itself drops a URL's query, and sends requests with no timeout as it is made.
    """

    def __init__(self, url: str, settings: Any, timeout: float) -> None:
        from chromadb.api.fastapi import FastAPI
        from chromadb.config import System

        address, options = _read_url(url)
        settings.chroma_server_host, settings.chroma_server_http_port = address, _DEFAULT_PORT
        settings.chroma_server_ssl_enabled = address.startswith("https:")
        self._api = FastAPI(System(settings))
        self._session = self._api._session  # noqa: SLF001
        self._session.timeout = httpx.Timeout(timeout)
        self._session.params, self._session.auth = options["params"], options["auth"]

    def get_or_create_collection(
        self, name: str, configuration: Any, embedding_function: None
    ) -> Any:
        from chromadb.api.models.Collection import Collection

        model = self._api.get_or_create_collection(name, configuration=configuration)
        return Collection(self._api, model, embedding_function=embedding_function)

    def list_collections(self) -> Any:
        return self._api.list_collections()

    def delete_collection(self, name: str) -> None:
        self._api.delete_collection(name)

    def close(self) -> None:
        self._session.close()


def answers(url: str, timeout: float) -> bool:
    """Whether the server answers a heartbeat in time."""
    try:
        address, options = _read_url(url)
        return httpx.get(f"{address}/api/v2/heartbeat", timeout=timeout, **options).is_success
    except (httpx.HTTPError, httpx.InvalidURL):
        return False


def shown_url(url: str) -> str:
    """Return the URL without its credentials and query, which may be secret."""
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def _read_url(url: str) -> tuple[str, dict[str, Any]]:
    """Split a URL into the API's address, and the query and credentials of each request."""
    try:
        given = httpx.URL(url)
    except httpx.InvalidURL:
        # The cause quotes a part of it, which an unescaped "/" or "#" makes the password.
        raise httpx.InvalidURL("chroma_url is not a URL; percent-encode its password") from None
    # httpx drops a scheme's own port, even if it was given.
    is_plain = given.scheme == "http" and not shown_url(url).split("/")[2].endswith(":80")
    port = given.port or (_DEFAULT_PORT if is_plain else None)
    path = given.path.rstrip("/").removesuffix("/api/v2")
    address = httpx.URL(scheme=given.scheme, host=given.host, port=port, path=path)
    auth = (given.username, given.password) if given.userinfo else None
    return str(address), {"params": given.params, "auth": auth}
