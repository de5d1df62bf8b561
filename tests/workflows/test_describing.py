"""Captions, from a scripted vision model."""

import json

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.importers.media import ocr
from memorist.workflows.describe import Pictures
from tests.support.data.media import PORTO, photo, tags, video
from tests.support.paths import SHARED_DATA
from tests.support.scripted import Fault

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}
HERON = {"caption": "A heron on a jetty.", "entities": ["Douro"], "tags": ["bird", " bird", ""]}
PICTURE = "data:image/png;base64,AAAA"
RECEIPTS = SHARED_DATA / "samples" / "receipts"


@pytest.fixture
def open_seeing(open_memory, server):
    server.always("describer", HERON)
    settings = {"vision_model": "eyes", "transport_attempts": 1}
    return lambda **more: open_memory(base_url=server.url, settings=settings, **more)


@pytest.fixture
def album(tmp_path):
    exif = tags("2023:07:01 12:00:00", point=PORTO, ImageDescription="Sunday walk")
    return photo(tmp_path / "album" / "a.jpg", exif=exif).parent


def only(memory):
    [source] = memory.sources(**ANA)
    return source


def test_a_caption_is_found_and_paid_for_once(open_seeing, server, album):
    memory = open_seeing()
    receipt = memory.import_files(album, **ANA)
    source, [request] = only(memory), server.requests
    assert source.text == "Sunday walk\nA heron on a jetty."
    assert (source.entities, source.tags) == (["Douro"], ["bird"])
    assert memory.recall("heron", **ANA)[0].id == source.id
    assert request.body["model"] == "eyes" and "a.jpg" not in request.text
    assert request.input[0]["image_url"]["url"].startswith("data:image/jpeg;base64,/9j/")
    assert receipt.usage.by_agent["describer"].calls == 1
    assert not memory.import_files(album, **ANA).stored and len(server.requests) == 1


def test_a_video_is_one_request_even_to_a_server_without_schemas(open_seeing, server, tmp_path):
    server.reject("json_schema")
    server.always("*", HERON)
    memory = open_seeing()
    memory.import_files(video(tmp_path / "a.mp4", seconds=6), **ANA)
    assert [part["type"] for part in server.requests[-1].input] == ["image_url"] * 3 + ["text"]
    assert only(memory).text == HERON["caption"]


def test_a_failed_caption_is_added_by_the_next_import(open_seeing, server, album):
    server.queue("describer", "I see a bird.", {"caption": " "})
    memory = open_seeing()
    [failure] = memory.import_files(album, **ANA).failed
    before = only(memory)
    assert "a.jpg" in failure.id and "two bad replies" in failure.reason
    assert before.text == "Sunday walk"
    assert [entry.reason for entry in memory.import_files(album, **ANA).stored] == ["edited"]
    after, added = only(memory), {"text", "tags", "entities", "metadata"}
    assert "heron" in after.text
    assert after.model_dump(exclude=added) == before.model_dump(exclude=added)


def test_pictures_go_only_to_a_model_named_for_them(open_modelled, open_seeing, server, album):
    with open_modelled() as memory:
        assert memory.import_files(album, **ANA).stored and not server.requests
        with pytest.raises(InvalidInputError, match="vision_model"):
            memory.graphs.describe.invoke({"pictures": [PICTURE], **ANA})
    memory = open_seeing()
    memory.import_files(album, **ANA)
    assert "heron" in only(memory).text


def test_a_forgotten_photo_is_not_shown_again(open_seeing, server, album):
    server.queue("describer", Fault(500))
    memory = open_seeing()
    memory.import_files(album, **ANA)
    memory.forget(only(memory).id, **ANA)
    assert not memory.import_files(album, **ANA).stored and len(server.requests) == 1


def test_a_dead_endpoint_is_seldom_asked_and_its_return_is_noticed(open_seeing, server, tmp_path):
    for number in range(20):
        photo(tmp_path / "many" / f"{number:02}.png", colour=(number, 0, 0))
    server.queue("describer", Fault(503), Fault(503))
    memory = open_seeing()
    receipt = memory.import_files(tmp_path / "many", **ANA)
    assert (len(receipt.stored), len(receipt.failed), len(server.requests)) == (20, 18, 4)
    receipt = memory.import_files(tmp_path / "many", **ANA)
    assert (len(receipt.stored), receipt.failed) == (18, [])


def masked(source):
    return source.model_copy(update={"ocr": source.ocr.replace("4111", "####")})


def unplaced(source):
    return source.model_copy(update={"lat": None, "lon": None})


@pytest.mark.parametrize(
    ("redact", "stored", "calls"),
    [
        (lambda source: None if "4111" in source.content else source, 0, 0),
        (lambda source: None if source.lat > 40 else source, 0, 0),
        (masked, 1, 0),
        (unplaced, 1, 1),
    ],
)
def test_redact_decides_what_is_shown(
    open_seeing, server, album, monkeypatch, redact, stored, calls
):
    monkeypatch.setattr(ocr, "read_lines", lambda picture: ["Card 4111"])
    memory = open_seeing(redact=redact)
    for _ in range(2):
        assert not memory.import_files(album, **ANA).failed
    assert (len(memory.sources(**ANA)), len(server.requests)) == (stored, calls)


def test_an_imports_pictures_stay_out_of_graph_state(open_seeing, server):
    graph = open_seeing().graphs.describe
    pictures = Pictures([b"pixels"])
    given = {"pictures": list(pictures.urls), **ANA}
    states = list(graph.stream(given, context=pictures, stream_mode="debug"))
    assert graph.invoke(given, context=pictures)["description"]["caption"] == HERON["caption"]
    assert "picture 1" in json.dumps(states)
    assert "cGl4ZWxz" in server.requests[0].text and "cGl4ZWxz" not in json.dumps(states)


@pytest.mark.parametrize("pictures", [None, [], ["a.jpg"], ["picture 1"]])
def test_the_graph_takes_only_data_urls(open_seeing, pictures):
    graph = open_seeing().graphs.describe
    with pytest.raises(InvalidInputError, match="pictures"):
        graph.invoke({"pictures": pictures, **ANA})
    assert graph.invoke({"pictures": [PICTURE], **ANA})["fault"] is None


@pytest.mark.skipif(not RECEIPTS.exists(), reason="needs the sample files")
def test_receipts_are_found_by_their_totals(memory, album):
    memory.import_files([album, *RECEIPTS.glob("*.jpg")], **ANA)
    names = {source.id: source.title for source in memory.sources(**ANA)}
    for total, name in (("9.00", "sroie-000.jpg"), ("60.30", "sroie-001.jpg")):
        for query in (total, f"total {total}", f"the receipt with a total of {total}"):
            assert names[memory.recall(query, **ANA)[0].id] == name, query
