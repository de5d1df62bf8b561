"""The HTTP service as an ASGI app, for an app that serves its own `Memory`."""

from importlib.util import find_spec

from memorist.domain.errors import MissingExtraError

if not all(map(find_spec, ("fastapi", "prometheus_client"))):
    raise MissingExtraError("memorist.server", "server")

from memorist.interfaces.http.app import create_app
from memorist.interfaces.http.metrics import Metrics, ModelCounter

__all__ = ["Metrics", "ModelCounter", "create_app"]
