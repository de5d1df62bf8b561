"""Schemathesis against the app in this process. FUZZ_EXAMPLES and FUZZ_SEED ask for more."""

import os
from collections import Counter
from copy import deepcopy

import hypothesis
import jsonschema
import pytest
import schemathesis
from schemathesis.checks import not_a_server_error
from schemathesis.python.asgi import get_client
from schemathesis.specs.openapi.checks import status_code_conformance

from memorist import Memory
from memorist.interfaces.http.app import create_app
from memorist.interfaces.http.guards import JSON_LINES
from tests.support.scripted import MODEL, Raw, ScriptedServer

pytestmark = pytest.mark.slow

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))
SEED = int(os.environ.get("FUZZ_SEED", 1))
CHECKS = [not_a_server_error, status_code_conformance]
HOST = "testserver"


@schemathesis.serializer(JSON_LINES)
def as_lines(_context, value):
    return str(value).encode(errors="surrogatepass")


class Endpoint(ScriptedServer):
    """Accepts whatever the proxy passes on, so that any 5xx is the app's own."""

    def respond(self, request):
        if "via" not in request.headers:
            return super().respond(request)
        return Raw('{"choices": [{"index": 0, "message": {"role": "assistant", "content": "Hi"}}]}')


def plausible(body, note_id):
    """Random times, zones and ids are refused at once; with real ones a body gets further."""
    real = dict.fromkeys(("at", "as_of", "since", "until", "before"), "2030-01-01")
    real |= {"timezone": "UTC", "id": note_id, "note_id": note_id, "namespace": None, "after": None}
    return {name: real.get(name, value) for name, value in body.items()}


def without_security(described):
    """Otherwise Schemathesis makes up keys, and its bodies never reach a route."""
    described = deepcopy(described)
    del described["components"]["securitySchemes"]
    for operations in described["paths"].values():
        for operation in operations.values():
            operation.pop("security", None)
    return described


def check_schema(described, case, response):
    """Schemathesis's own check misreads the `prefixItems` of a tuple."""
    replies = described["paths"][case.path][case.method.lower()]["responses"]
    content = replies.get(str(response.status_code), {}).get("content", {})
    if schema := content.get("application/json", {}).get("schema"):
        whole = schema | {"components": described["components"]}
        jsonschema.Draft202012Validator(whole).validate(response.json())


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with (
        Endpoint() as model,
        Memory(tmp_path_factory.mktemp("fuzz"), model=MODEL, base_url=model.url) as memory,
    ):
        yield create_app(memory, keys={"all": None, "tied": "ana"}, allowed_hosts=[HOST])


def test_no_request_is_a_server_error(app):
    memory, statuses = app.state.memory, Counter()
    schema = schemathesis.openapi.from_dict(without_security(app.openapi()))
    operations = [result.ok() for result in schema.get_all_operations()]

    def send(client, case, key):
        headers = {"Authorization": f"Bearer {key}"}
        response = client.request(**case.as_transport_kwargs(f"http://{HOST}", headers))
        statuses[case.path, response.status_code] += 1
        case.validate_response(response, checks=CHECKS)
        check_schema(app.openapi(), case, response)

    def fuzz(client, operation, mode, note_id):
        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=EXAMPLES,
            deadline=None,
            database=None,
            phases=[hypothesis.Phase.generate],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(generation_mode=mode))
        def run(case):
            send(client, case, "all")
            if isinstance(case.body, dict):
                case.body = plausible(case.body, note_id)
                case.body.pop("user_id", None)
                send(client, case, "tied")

        run()

    with get_client(app) as client:
        for operation in operations:
            memory.add_facts(f"Ana has called {operation.path}.", user_id="ana")
            note_id = memory.notes(user_id="ana")[-1].id
            modes = list(schemathesis.GenerationMode)
            for mode in modes if operation.body else [schemathesis.GenerationMode.POSITIVE]:
                fuzz(client, operation, mode, note_id)

    by_status = Counter(status for _, status in statuses.elements())
    print(f"{statuses.total()} requests to {len(operations)} routes:", dict(by_status))
    assert by_status[422] and not by_status[401]
    assert {path for path, _ in statuses} == set(app.openapi()["paths"])
    assert len({path for path, status in statuses if status == 200}) > len(operations) / 2
