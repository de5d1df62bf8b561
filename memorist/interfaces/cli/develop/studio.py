"""`memorist studio`: LangGraph's development server, with our graphs."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from memorist.domain.errors import InvalidInputError, MissingExtraError
from memorist.domain.settings import Settings
from memorist.interfaces.cli.options import Setup

_HOST = "127.0.0.1"
_NO_TELEMETRY = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    # Else a LangSmith key in the environment turns on usage reports and tracing.
    "LANGSMITH_CONTROL_PLANE_API_KEY": "",
}


def studio(
    setup: Setup,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The server's port.")] = 2024,
    browser: Annotated[bool, typer.Option(help="Open Studio in a browser.")] = True,
) -> None:
    """Step through the graphs and edit their prompts in LangGraph Studio."""
    if not (find_spec("langgraph_cli") and find_spec("langgraph_api")):
        raise MissingExtraError("Studio", "studio")
    environment = server_environment(setup.settings())
    _require_free(port)
    command = [sys.executable, "-m", "langgraph_cli", "dev", "--host", _HOST, "--port", str(port)]
    command += ["--no-reload", *([] if browser else ["--no-browser"])]
    # The server writes its checkpoints, which hold users' text, where it is started.
    with tempfile.TemporaryDirectory(prefix="memorist-studio-") as folder:
        (Path(folder) / "langgraph.json").write_text(json.dumps(server_config()), encoding="utf-8")
        raise typer.Exit(_serve(command, folder, environment))


def server_config() -> dict[str, Any]:
    from memorist.workflows import GRAPH_NAMES

    graphs = {name: f"memorist.workflows.studio:{name}" for name in GRAPH_NAMES}
    return {"dependencies": ["."], "graphs": graphs}


def server_environment(settings: Settings) -> dict[str, str]:
    """Paths become absolute, because the server starts in another folder."""
    embedder = Path(settings.embedder)
    values = {
        "path": settings.path,
        "prompts_dir": settings.prompts_dir,
        "embedder": embedder if embedder.is_dir() else settings.embedder,
        "model": settings.model,
        "base_url": settings.base_url,
        "timezone": settings.timezone,
    }
    ours = {
        f"MEMORIST_{name.upper()}": str(
            value.expanduser().resolve() if isinstance(value, Path) else value
        )
        for name, value in values.items()
        if value is not None
    }
    return {**os.environ, **_NO_TELEMETRY, **ours}


def _require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InvalidInputError(
            f"Cannot listen on port {port}: {cause}. Choose another with --port."
        ) from None


def _serve(command: list[str], folder: str, environment: dict[str, str]) -> int:
    """Runs until the server ends, or until we are asked to stop it."""
    stopping = False

    def stop(*_: object) -> None:
        nonlocal stopping
        stopping = True
        server.terminate()

    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), stop)
    return 0 if stopping else server.returncode
