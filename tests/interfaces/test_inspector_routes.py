"""The inspector's files and routes, with no browser."""

import pytest
from fastapi.testclient import TestClient

from memorist.interfaces.http.app import create_app
from tests.support.data.inspector_story import IN_LYON, USER, tell_story

pytestmark = pytest.mark.slow

ROUTES = {
    **{name: {} for name in ("namespaces", "graph", "latest_sources", "abilities")},
    "summaries": {"ids": ["m1"]},
    "source_context": {"id": "m1"},
    "word_matches": {"query": "bees"},
}
KEY = "a-key-for-ana-0123456789"


def client_of(memory, **options):
    return TestClient(create_app(memory, **options), base_url="http://127.0.0.1")


def test_files_need_no_key_and_data_needs_the_right_one(memory):
    client = client_of(memory, keys={KEY: "ana"})
    assert "default-src 'none'" in client.get("/").headers["content-security-policy"]
    assert client.get("/static/main.js").headers["content-type"].startswith("text/javascript")
    assert client.get("/static/inspector.py").status_code == 404
    keyed = {"Authorization": f"Bearer {KEY}"}
    for route, body in ROUTES.items():
        for user, headers, status in (("ana", {}, 401), ("bo", keyed, 403), (None, keyed, 200)):
            response = client.post(f"/v1/{route}", json=body | {"user_id": user}, headers=headers)
            assert response.status_code == status, route


@pytest.mark.parametrize("bad", [{"limit": 1001}, {"offset": -1}, {"as_of": "soon"}])
def test_a_bad_argument_is_named(memory, bad):
    response = client_of(memory).post("/v1/graph", json={"user_id": "ana", **bad})
    assert response.is_client_error
    assert next(iter(bad)) in response.json()["error"]["message"]


def test_the_graph_is_of_one_time_and_one_page(modelled, server):
    tell_story(modelled, server)
    client = client_of(modelled)

    def graph(**arguments):
        return client.post("/v1/graph", json={"user_id": USER, **arguments}).json()

    now, early, page = graph(), graph(as_of="2025-01-14"), graph(limit=2)
    assert [note["text"] for note in now["notes"] if note["superseded"]] == [IN_LYON]
    assert [note["superseded"] for note in early["notes"]] == [False] * 3
    assert (early["links"], early["total_sources"], sum(early["activity"])) == ([], 2, 10)
    assert (early["first_at"], early["last_at"]) == ("2025-01-14T19:05:00Z", "2025-11-08T17:50:00Z")
    assert (page["total"], page["notes"]) == (11, now["notes"][:2])
    assert [link["reason"] for link in page["links"]] == ["The workshop's first customer"]
    assert graph(offset=10**30)["notes"] == []
