"""Keys, hosts, origins and bodies: what the server refuses."""

import io
import json
import re

import httpx
import pytest

from memorist import InvalidInputError, Memory
from memorist.interfaces.http.app import create_app
from tests.support.data.exports import file_of, rows_of
from tests.support.serving import serving

KEYS = {"for-all": None, "for-ana": "ana", "for-cy": "cy"}
ALL, ANA = ({"Authorization": f"Bearer for-{name}"} for name in ("all", "ana"))
JSON = {"Content-Type": "application/json"}
LIMIT = 50_000
REQUIRED = {
    "messages": "I like tea.",
    "texts": "Likes tea.",
    "records": [{"text": "Likes tea."}],
    "query": "zebras",
    "question": "Who keeps zebras?",
    "text": "Keeps goats.",
    "interactions": [{"item_id": "up", "at": "2024-01-01"}],
}
CATALOGUE_CHANGES = {
    "/v1/add_items": {"items": [{"id": "up", "title": "Down"}, {"id": "new", "title": "New"}]},
    "/v1/remove_items": {"ids": ["up"]},
}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with Memory(
        tmp_path_factory.mktemp("guarded"), settings={"max_request_bytes": LIMIT}
    ) as memory:
        memory.add_facts("Ben keeps zebras.", user_id="ben")
        yield memory


@pytest.fixture(scope="module")
def client(shared):
    sites = {"allowed_hosts": ["Memory.test"], "allowed_origins": ["https://App.test:443/"]}
    with serving(shared, keys=KEYS, **sites) as url, httpx.Client(base_url=url) as client:
        client.timeout = 60
        yield client


def refusal(response, status):
    assert response.status_code == status, response.text
    return response.json()["error"]["message"]


def exported(memory, user_id=None):
    memory.export(file := io.StringIO(), user_id=user_id)
    return file.getvalue()


def rows_of_ben(memory):
    return exported(memory, "ben").splitlines()[1:]


def bodies_of_routes(client):
    """The schema of each route's JSON body, so that a new route is tested too."""
    described = client.get("/openapi.json").json()
    for path, operations in described["paths"].items():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        reference = content.get("application/json", {}).get("schema", {}).get("$ref")
        if reference and "/chat/" not in path:
            yield path, described["components"]["schemas"][reference.rpartition("/")[2]]


def test_every_route_but_health_needs_a_key(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert client.get("/health").is_success and len(paths) > 20
    for path in paths.keys() - {"/health"}:
        for method in paths[path]:
            for given in ("", "Bearer", "Bearer for-al", "Basic for-all", b"Bearer \xe9"):
                response = client.request(method, path, json={}, headers={"Authorization": given})
                assert "key" in refusal(response, 401)


def test_a_tied_key_reads_and_changes_nothing_of_another_user(client, shared):
    shared.add_items({"id": "up", "title": "Up"})
    before, [note] = rows_of_ben(shared), shared.notes(user_id="ben")
    known = REQUIRED | {"id": note.id, "note_id": note.id, "ids": [note.id], "useful": [note.id]}
    routes = dict(bodies_of_routes(client))
    assert len(routes) >= 20 and routes.keys() >= {*CATALOGUE_CHANGES, "/v1/observe"}
    for path, schema in routes.items():
        body = {name: known[name] for name in schema["properties"] if name in known}
        if "user_id" in schema["properties"]:
            response = client.post(path, json=body | {"user_id": "ben"}, headers=ANA)
            assert "another user" in refusal(response, 403)
        elif path in CATALOGUE_CHANGES:
            body = CATALOGUE_CHANGES[path]
            assert "all users" in refusal(client.post(path, json=body, headers=ANA), 403)
        elif path == "/v1/observe":
            [own], stored = body["interactions"], exported(shared).splitlines()[1:]
            bens = own | {"user_id": "ben"}
            for interactions in (bens, [bens], [own, bens]):
                response = client.post(path, json={"interactions": interactions}, headers=ANA)
                assert "another user" in refusal(response, 403)
            assert exported(shared).splitlines()[1:] == stored
        else:
            assert path in ("/v1/users", "/v1/flush")
        response = client.post(path, json=body, headers=ANA)
        needs_a_model = path == "/v1/redistil" and "needs a model" in response.text
        assert response.status_code in (200, 403, 404) or needs_a_model, response.text
        assert not re.search(r"zebras|\bben\b", response.text, re.IGNORECASE), path
    assert rows_of_ben(shared) == before
    assert [(one.item_id, one.title) for one in shared.recommend(user_id="ben")] == [("up", "Up")]


def test_a_tied_key_is_confined_in_calls_that_span_users(client, shared, monkeypatch):
    assert client.post("/v1/add_facts", json={"texts": "Sails."}, headers=ANA).json()["added"]
    assert client.post("/v1/users", json={}, headers=ALL).json() == ["ana", "ben"]
    assert client.post("/v1/users", json={}, headers=ANA).json() == ["ana"]
    assert client.post("/v1/users", json={"after": "ana"}, headers=ANA).json() == []
    assert (
        client.post("/v1/users", json={}, headers={"Authorization": "bearer for-cy"}).json() == []
    )
    assert "all users" in refusal(client.post("/v1/flush", json={}, headers=ANA), 403)
    assert "all users" in refusal(client.get("/metrics", headers=ANA), 403)
    asked, consolidate = [], shared.consolidate
    monkeypatch.setattr(shared, "consolidate", lambda **k: asked.append(k) or consolidate(**k))
    assert client.post("/v1/consolidate", json={"user_id": None}, headers=ANA).is_success
    assert asked == [{"user_id": "ana"}]


def test_a_tied_key_restores_only_its_own_rows(client, shared):
    def restore(text):
        return client.post("/v1/restore", content=text, headers=ANA | JSON)

    shared.add_facts("Ana rows.", user_id="ana")
    own, everyone = exported(shared, "ana"), exported(shared)
    for text in (everyone, own.replace('"ana"', '"dee"'), everyone.encode("utf-16")):
        assert "another user" in refusal(restore(text), 403)
    assert "dee" not in shared.users()
    assert restore(own).json()["skipped"]
    header, *rows, end = rows_of(own)
    version = {"version": 1, "at": "2025-01-01T00:00:00Z", "reason": "tuned", "values": {}}
    tuned = file_of([header, {"type": "global_policy_version", "data": version}, *rows, end])
    assert "global policy" in refusal(restore(tuned.read()), 403)
    refusal(client.post("/v1/restore", content=own, headers=JSON), 401)


def test_foreign_hosts_and_origins_are_refused(client):
    def users(**headers):
        return client.post("/v1/users", json={}, headers=ALL | headers)

    for host in ("other.test", "localhost.other.test", "localhost@other.test", "[::1]x"):
        assert "--allow-host" in refusal(users(Host=host), 403)
    for host in ("localhost:1", "[::1]:8", "MEMORY.test:443"):
        assert users(Host=host).is_success
    for origin in ("https://other.test", "null", "http://127.0.0.1:1", "http://app.test"):
        assert "--allow-origin" in refusal(users(Origin=origin), 403)
    assert users(Origin=str(client.base_url)).is_success
    app = {"Origin": "https://app.test"}
    assert users(**app).headers["access-control-allow-origin"] == app["Origin"]
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization",
    }
    assert client.options("/v1/users", headers=app | asking).is_success


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"allowed_hosts": ["*"]}, "needs keys"),
        ({"allowed_hosts": ["https://memory.test"]}, "Give a name"),
        ({"allowed_origins": ["*"]}, "Cannot read the origin"),
        ({"keys": {"": None}}, "empty"),
    ],
)
def test_unsafe_options_are_refused(shared, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        create_app(shared, **options)


@pytest.mark.parametrize("declared", [None, "text/plain", "application/x-www-form-urlencoded"])
def test_a_write_needs_a_json_content_type(client, declared):
    headers = ALL | ({"Content-Type": declared} if declared else {})
    for path in ("/v1/flush", "/v1/restore"):
        assert "Content-Type" in refusal(client.post(path, content="{}", headers=headers), 415)


def with_where(value):
    return b'{"user_id": "ben", "query": "x", "where": {"a": %b}}' % value


BAD_BODIES = {
    "cut off": (b'{"query": ', 400, "not valid JSON"),
    "empty": (b"", 422, "The body: Field required"),
    "a list": (b"[]", 422, "The body"),
    "latin-1": (with_where(b'"caf\xe9"'), 400, "not UTF-8"),
    "utf-16": ("{}".encode("utf-16"), 400, "not UTF-8"),
    "nan": (with_where(b"NaN"), 400, "NaN"),
    "overflow": (with_where(b"[1e999]"), 400, "Infinity"),
    "high half": (with_where(rb'"\ud83d"'), 400, "lone surrogate"),
    "low half": (with_where(rb'"a\udc00"'), 400, "lone surrogate"),
    "deep": (with_where(b"[" * 20_000 + b"]" * 20_000), 400, "nested too deeply"),
    "deep metadata": (with_where(b"[" * 100 + b"]" * 100), 413, "max_nesting"),
    "long number": (with_where(b"9" * 5_000), 400, "number"),
    "misspelt": (b'{"user_id": "ben", "query": "x", "asof": "2020"}', 422, "asof"),
    "wrong type": (b'{"user_id": "ben", "query": "x", "k": true}', 422, "k: "),
    "no user": (b'{"query": "x"}', 400, "user_id is missing"),
    "bad time": (b'{"user_id": "ben", "query": "x", "as_of": "soon"}', 400, "as a time"),
    "large k": (b'{"user_id": "ben", "query": "x", "k": 99999}', 413, "max_k"),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_is_refused_with_its_cause(client, case):
    body, status, cause = BAD_BODIES[case]
    assert cause in refusal(client.post("/v1/recall", content=body, headers=ALL | JSON), status)


@pytest.mark.parametrize("send", [bytes, lambda body: iter([body[:30_000], body[30_000:]])])
def test_the_size_limit_holds_for_whole_and_chunked_bodies(client, send):
    def post(path, size):
        body = json.dumps({"limit": 1}).encode("utf-8-sig").ljust(size)
        return client.post(path, content=send(body), headers=ALL | JSON)

    assert len(post("/v1/users", LIMIT).json()) == 1
    assert "max_request_bytes" in refusal(post("/v1/users", LIMIT + 1), 413)
    assert "not the header" in refusal(post("/v1/restore", LIMIT + 1), 400)
