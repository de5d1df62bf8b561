"""compose.yaml and the Dockerfile agree with the command and its settings. No engine is needed."""

import json
import re
import tomllib

import pytest
import typer.main
import yaml

from memorist import Settings
from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.interfaces.cli import app
from memorist.interfaces.http.keys import VARIABLE
from tests.support.paths import CHECKOUT

DOCKERFILE = (CHECKOUT / "Dockerfile").read_text("utf-8")
COMPOSE_FILE = (CHECKOUT / "compose.yaml").read_text("utf-8")
COMPOSE = yaml.safe_load(COMPOSE_FILE)
SERVICES = COMPOSE["services"]


def parsed(arguments):
    name, *options = arguments
    return typer.main.get_command(app).commands[name].make_context(name, options).params


@pytest.mark.parametrize("service", ["server", "worker"])
def test_a_service_runs_a_real_command_on_the_other_services(service):
    assert parsed(SERVICES[service]["command"])["path"] is None
    variables = SERVICES[service]["environment"]
    settings = Settings(
        **{
            name.removeprefix("MEMORIST_").lower(): value
            for name, value in variables.items()
            if name.startswith("MEMORIST_") and name != VARIABLE
        }
    )
    chroma, postgres = SERVICES["chroma"]["command"], SERVICES["postgres"]["environment"]
    assert settings.chroma_url == f"http://chroma:{chroma[chroma.index('--port') + 1]}"
    role = postgres["POSTGRES_USER"]
    assert settings.database_url.get_secret_value() == f"postgresql://{role}@postgres/{role}"
    assert variables["PGPASSWORD"] == postgres["POSTGRES_PASSWORD"]


def test_the_port_that_is_served_is_the_one_exposed_published_and_checked():
    server = SERVICES["server"]
    port = parsed(server["command"])["port"]
    assert parsed(json.loads(re.search(r"(?m)^CMD (.*)", DOCKERFILE)[1]))["port"] == port
    assert f"\nEXPOSE {port}\n" in DOCKERFILE
    assert re.fullmatch(rf"127\.0\.0\.1:.*:{port}", *server["ports"])
    assert f":{port}/health" in server["healthcheck"]["test"][-1]


@pytest.mark.parametrize("service", ["postgres", "chroma"])
def test_the_stores_cannot_be_reached_from_outside(service):
    assert "ports" not in SERVICES[service]
    (network,) = SERVICES[service]["networks"]
    assert COMPOSE["networks"][network]["internal"]


def test_the_image_installs_extras_that_exist_and_the_default_embedder():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = ",".join(re.findall(r"extras=(?:\$extras,)?([\w,-]+)", DOCKERFILE)).split(",")
    assert set(extras) <= project["optional-dependencies"].keys()
    named = re.findall(r'EMBEDDER(?:=|" != |:-)([\w-]+)', DOCKERFILE + COMPOSE_FILE)
    assert set(named) == {DEFAULT_EMBEDDER}
