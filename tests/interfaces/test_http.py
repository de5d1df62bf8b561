"""The REST routes, on a real server and store."""

import inspect
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from memorist import Memory
from memorist.interfaces.http import calls, lanes
from memorist.interfaces.http.app import create_app
from memorist.interfaces.http.metrics import Metrics, ModelCounter
from memorist.memory import AnswerOptions, SearchOptions
from tests.support.scripted import INPUT_TOKENS, OUTPUT_TOKENS, Fault, verbatim
from tests.support.serving import serving

ANA = {"user_id": "ana"}
ASK = {"question": "Where do I live?", **ANA}
PORTO = "I live in Porto, by the Douro."


@contextmanager
def client_of(memory, **options):
    with serving(memory, **options) as url, httpx.Client(base_url=url, timeout=60) as client:
        yield client


@pytest.fixture
def client(memory):
    with client_of(memory) as client:
        yield client


@pytest.fixture
def with_model(open_modelled):
    metrics = Metrics()
    memory = open_modelled(settings={"transport_attempts": 1}, callbacks=[ModelCounter(metrics)])
    with client_of(memory, metrics=metrics) as client:
        yield client


def call(client, name, status=200, **body):
    response = client.post(f"/v1/{name}", json=body)
    assert response.status_code == status, response.text
    return response.json()


def events(response):
    blocks = (block.split("\n") for block in response.text.strip().split("\n\n"))
    return [(name[len("event: ") :], json.loads(data[len("data: ") :])) for name, data in blocks]


def metric(client, name, **labels):
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return sum(s.value for s in samples if (s.name, s.labels) == (f"memorist_{name}", labels))


def public_calls():
    names = {name for name, _ in inspect.getmembers(Memory, callable) if name[0] != "_"}
    return names - {f"a{name}" for name in names}


def test_each_public_call_has_a_route_with_its_arguments_or_a_reason(memory):
    described = create_app(memory).openapi()
    routed = {name for name in public_calls() if f"/v1/{name}" in described["paths"]}
    assert public_calls() - routed == set(calls.WITHOUT_ROUTE)
    spread = {"filters": SearchOptions, "options": AnswerOptions}
    for name in routed - {"restore"}:
        operation = described["paths"][f"/v1/{name}"]["post"]
        assert operation["operationId"] == name and operation["description"]
        reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
        fields = described["components"]["schemas"][reference.rpartition("/")[2]]["properties"]
        taken = dict(inspect.signature(getattr(Memory, name)).parameters)
        names = taken.keys() - {"self", "file", "progress", *spread}
        names |= {key for group in taken.keys() & spread for key in spread[group].__annotations__}
        assert fields.keys() == names, name
        for field in fields.keys() & taken.keys():
            if fields[field].get("default"):
                assert fields[field]["default"] == taken[field].default, (name, field)


def test_a_memory_lives_and_is_forgotten_over_http(client, memory):
    said = [{"role": "user", "content": PORTO, "id": "m1"}]
    receipt = call(client, "remember", messages=said, session_id="s", at="2024-05-07", **ANA)
    assert [entry["id"] for entry in receipt["stored"]] == ["m1"]
    assert [item["state"] for item in call(client, "pending", **ANA)] == ["waiting"]
    assert metric(client, "pending_work", state="waiting") == 1
    assert call(client, "recall", query="home city", **ANA)[0]["text"] == PORTO
    assert call(client, "recall", query="Porto", as_of="2024-01-01", **ANA) == []
    assert call(client, "recall", query="Porto", user_id="ben") == []
    assert PORTO in call(client, "context", query="Where do I live?", **ANA)["text"]
    assert call(client, "answer", **ASK)["citations"][0]["id"] == "m1"
    source = memory.get("m1", **ANA).model_dump(mode="json")
    assert [call(client, "get", id="m1", **ANA)] == call(client, "sources", **ANA) == [source]

    [added] = call(client, "add_facts", texts=["Ana keeps bees."], **ANA)["added"]
    note = {"note_id": added["id"], **ANA}
    assert call(client, "correct", text="Ana keeps goats.", **note)["version"] == 2
    [current] = [note.model_dump(mode="json") for note in memory.notes(**ANA)]
    assert call(client, "notes", **ANA) == [call(client, "get", id=added["id"], **ANA)] == [current]
    texts = [version["text"] for version in call(client, "history", **note)]
    assert texts == ["Ana keeps bees.", "Ana keeps goats."]
    assert call(client, "links", **note) == []
    assert call(client, "add_records", records=[{"kind": "fact", "text": "Rows."}], user_id="ben")
    assert call(client, "users", after="ana") == ["ben"]
    assert call(client, "consolidate")["failed"] == call(client, "flush")["failed"] == []

    assert call(client, "forget", ids="m1", **ANA)["sources"]
    assert call(client, "get", 404, id="m1", **ANA)["error"]["type"] == "NotFoundError"
    call(client, "forget_user", **ANA)
    assert memory.users() == ["ben"]


def test_an_export_restores_on_another_server(client, memory, open_memory, tmp_path):
    memory.add_facts("Ana keeps bees 🐝.", **ANA)
    exported = client.post("/v1/export", json={})
    lines = {"Content-Type": exported.headers["content-type"]}
    other = open_memory(tmp_path / "other")
    with client_of(other) as elsewhere:
        cut = elsewhere.post("/v1/restore", content=exported.content[:-30], headers=lines)
        assert (cut.status_code, other.users()) == (400, [])
        assert elsewhere.post("/v1/restore", content=exported.content, headers=lines).is_success
    assert other.notes(**ANA) == memory.notes(**ANA) != []


def test_no_route_takes_a_path(client, memory, tmp_path):
    memory.add_facts("Ana keeps bees.", **ANA)
    memory.export(saved := tmp_path / "saved.jsonl")
    call(client, "export", 422, file=str(tmp_path / "out.jsonl"))
    assert "header" in call(client, "restore", 400, file=str(saved))["error"]["message"]
    assert call(client, "import_files", 404, paths=str(saved))["error"]["type"] == "RouteError"
    assert not (tmp_path / "out.jsonl").exists()
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404


def test_answers_stream_and_a_model_that_is_down_is_502(with_model, server):
    client, good = with_model, {"answer": "In Porto, by the Douro.", "citations": [1]}
    call(client, "remember", messages=PORTO, **ANA)
    server.queue("responder", {"answer": "In Paris, of course.", "citations": [99]}, good)
    streamed = events(client.post("/v1/stream_answer", json=ASK))
    *pieces, (last, answer) = streamed[streamed.index(("reset", {})) + 1 :]
    assert "".join(data["text"] for _, data in pieces) == answer["text"] == good["answer"]
    assert (last, {name for name, _ in pieces}) == ("answer", {"text"})

    server.always("responder", Fault(500))
    for name in ("answer", "stream_answer"):
        assert call(client, name, 502, **ASK)["error"]["type"] == "ModelError"
    server.queue("responder", {"answer": "In Paris, of course.", "citations": [99]})
    name, data = events(client.post("/v1/stream_answer", json=ASK))[-1]
    assert (name, data["error"]["type"]) == ("error", "ModelError")
    assert metric(client, "faults_total", kind="model") == 3
    assert metric(client, "model_calls_total", agent="responder", outcome="error") == 3

    server.always("extractor", Fault(500))
    assert call(client, "remember", messages="I keep bees.", **ANA)["failed"]
    assert metric(client, "faults_total", kind="unfinished") == 1


def test_metrics_count_background_calls_and_hold_nothing_of_the_callers(open_modelled, server):
    asked = threading.Event()
    server.always("extractor", lambda request: (asked.set(), verbatim(request))[1])
    metrics = Metrics()
    memory = open_modelled(settings={"idle_seconds": 0.01}, callbacks=[ModelCounter(metrics)])
    with client_of(memory, metrics=metrics) as client, client_of(memory) as other:
        call(client, "remember", messages="I keep zebras.", user_id="zebra", wait=False)
        assert asked.wait(60)
        call(client, "flush")
        client.get("/zebra")
        client.get("/static/zebra")
        assert metric(client, "model_calls_total", agent="extractor", outcome="ok") == 1
        for way, tokens in {"input": INPUT_TOKENS, "output": OUTPUT_TOKENS}.items():
            assert metric(client, "model_tokens_total", agent="extractor", direction=way) == tokens
        assert metric(client, "requests_total", route="/v1/remember", status="200") == 1
        assert metric(client, "request_seconds_count", route="/v1/remember") == 1
        assert metric(other, "requests_total", route="/v1/remember", status="200") == 0
        assert "zebra" not in client.get("/metrics").text


def test_a_slow_model_holds_up_neither_reads_nor_health(open_modelled, server, monkeypatch):
    for lane in lanes.THREADS:
        monkeypatch.setitem(lanes.THREADS, lane, 2)
    arrived, release = threading.Semaphore(0), threading.Event()

    def slowly(request):
        arrived.release()
        release.wait(120)
        return verbatim(request)

    server.always("extractor", slowly)
    with client_of(open_modelled()) as client, ThreadPoolExecutor(4) as pool:
        try:
            slow = [
                pool.submit(call, client, "remember", messages=PORTO, user_id=user)
                for user in "abcd"
            ]
            assert arrived.acquire(timeout=60) and arrived.acquire(timeout=60)
            assert call(client, "remember", messages=PORTO, wait=False, **ANA)["stored"]
            assert call(client, "recall", query="Porto", **ANA)[0]["text"] == PORTO
            assert call(client, "forget_user", **ANA)["sources"]
            assert client.get("/health").json() == {"status": "ok"}
            assert not any(future.done() for future in slow)
        finally:
            release.set()
        assert all(future.result()["added"] for future in slow)


def test_a_broken_ledger_is_503_and_metrics_go_on(client, memory, folder):
    with memory._services.store.database.write() as connection:
        connection.exec_driver_sql("ALTER TABLE scopes RENAME TO lost")
    health = client.get("/health")
    assert health.status_code == 503 and str(folder) not in health.text
    assert call(client, "notes", 503, **ANA)["error"]["type"] == "StoreError"
    memory.close()
    assert metric(client, "faults_total", kind="store") == 3


def test_an_unexpected_error_is_counted_and_not_shown(client, memory, monkeypatch):
    monkeypatch.setattr(memory, "notes", lambda **_: {}["a private text"])
    response = client.post("/v1/notes", json=ANA, headers={"Connection": "close"})
    assert (response.status_code, response.json()["error"]["type"]) == (500, "InternalError")
    assert "private" not in response.text
    assert metric(client, "faults_total", kind="internal") == 1
