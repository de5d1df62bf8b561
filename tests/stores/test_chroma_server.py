"""A Chroma server that is behind a gateway, or down."""

import base64
import socket

import pytest
from fastapi.testclient import TestClient

from memorist.server import create_app
from memorist.stores.indexes.chroma_server import shown_url
from tests.support.crashing import CHROMA, EMBEDDER
from tests.support.upstream import Sent, Upstream

SAID = ["I keep bees.", "My violin needs strings."]


def health(memory):
    response = TestClient(create_app(memory), base_url="http://127.0.0.1").get("/health")
    assert response.status_code == 200
    return response.json()


def test_a_url_keeps_its_parts_and_no_error_shows_a_secret(open_memory):
    with Upstream() as gateway:
        url = gateway.url.replace("//", "//me:hunter%402@") + "/chroma/?token=sesame"
        memory = open_memory(chroma_url=url, embedder=EMBEDDER, settings=CHROMA)
        assert health(memory) == {"status": "ok"}
        gateway.script = [Sent([b"Bad gateway"], 502)]
        [fault] = memory.remember(SAID, user_id="ana").failed
    assert "Bad gateway" in fault.reason and "/v1/chroma" in fault.reason
    shown = fault.reason + repr(memory._services.settings)
    assert "hunter" not in shown and "sesame" not in shown
    assert len(gateway.got) == 2
    for got in gateway.got:
        assert got.path.startswith("/v1/chroma/api/v2/") and got.path.endswith("?token=sesame")
        assert got.headers["Authorization"] == f"Basic {base64.b64encode(b'me:hunter@2').decode()}"


@pytest.mark.parametrize("password", ["hunter/2", "hunter#2", "hun@ter?2"])
def test_a_password_that_is_not_escaped_is_not_shown(password):
    assert shown_url(f"https://me:{password}@example.com/db?key=1") == "https://example.com/db"


def test_search_uses_the_ledger_while_the_server_is_down(open_memory, caplog):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        memory = open_memory(chroma_url=url, settings=CHROMA)
        assert health(memory)["status"] == "degraded"
        memory.remember(SAID, user_id="ana")
        for _ in range(2):
            assert memory.recall("Which instrument?", user_id="ana")[0].text == SAID[1]
        assert "Chroma server is down" in health(memory)["detail"]
    assert caplog.text.count("Searching the ledger alone") == 1
