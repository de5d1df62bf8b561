"""Importing what mem0's `get_all` returns."""

import json

import pytest

from memorist import InvalidInputError
from tests.support.reading import ids, texts

BERLIN = {
    "id": "b1",
    "memory": "Lives in Berlin",
    "hash": "0f",
    "metadata": {"app": "chat"},
    "created_at": "2024-07-20T01:30:36.275141-07:00",
    "updated_at": None,
    "user_id": "ana",
    "agent_id": "travel",
}
TEA = {
    "id": "t1",
    "memory": "Likes tea",
    "user_id": "ben",
    "categories": ["food"],
    "metadata": None,
}


@pytest.fixture
def save(tmp_path):
    def write(value, name="mem0.json", encoding="utf-8"):
        (tmp_path / name).write_text(json.dumps(value, ensure_ascii=False), encoding=encoding)
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("wrap", [list, lambda rows: {"results": rows}])
def test_each_memory_becomes_its_users_note(memory, save, wrap, encoding):
    receipt = memory.import_files(save(wrap([BERLIN, TEA]), encoding=encoding))
    assert (len(receipt.added), receipt.failed, receipt.pending) == (2, [], [])
    assert texts(memory.notes(user_id="ben")) == ["Likes tea"]
    [source] = memory.sources(user_id="ana")
    assert (source.id, source.at.isoformat()) == ("mem0-b1", BERLIN["created_at"])
    [hit] = memory.recall("Berlin", user_id="ana", where={"agent_id": "travel", "app": "chat"})
    assert hit.source_ids == [source.id]


def test_a_second_import_stores_only_what_changed(memory, save):
    memory.import_files(save([BERLIN, TEA]))
    moved = BERLIN | {"memory": "Lives in Porto", "updated_at": "2024-09-01T10:00:00Z"}
    receipt = memory.import_files(save([moved, TEA]))
    assert (ids(receipt.stored), ids(receipt.skipped)) == (["mem0-b1"], ["mem0-t1"])
    assert texts(memory.notes(user_id="ana")) == ["Lives in Porto"]


def test_users_are_never_mixed(memory, save):
    memory.import_files(save([BERLIN, TEA]), user_id="ana")
    assert (memory.users(), texts(memory.notes(user_id="ana"))) == (["ana"], ["Lives in Berlin"])
    assert "2 users" in memory.import_files(save([BERLIN, TEA]), user_id="eva").failed[0].reason
    memory.import_files(save([TEA]), user_id="eva")
    assert texts(memory.notes(user_id="eva")) == ["Likes tea"]


def test_bad_rows_and_files_are_named_and_stop_nothing_else(memory, save, tmp_path):
    (tmp_path / "cut.json").write_text('{"results": [')
    rows = [TEA | {"memory": ""}, TEA | {"created_at": "soon"}, TEA | {"user_id": None}, BERLIN]
    receipt = memory.import_files(
        [tmp_path / "cut.json", save({"results": rows, "next": "page 2"})]
    )
    reasons = " ".join(entry.reason for entry in receipt.failed)
    assert all(cause in reasons for cause in ("valid JSON", "no text", "soon", "--user", "pages"))
    assert (receipt.failed[0].id, ids(receipt.stored)) == (str(tmp_path / "cut.json"), ["mem0-b1"])


def test_a_missing_path_imports_nothing(memory, save, tmp_path):
    with pytest.raises(InvalidInputError, match="Check the path"):
        memory.import_files([save([BERLIN]), tmp_path / "absent.json"])
    assert memory.users() == []


def test_an_expired_memory_is_history(memory, save):
    memory.import_files(save([BERLIN | {"expiration_date": "2024-08-01"}]))
    assert memory.notes(user_id="ana") == []
    assert texts(memory.notes(user_id="ana", as_of="2024-07-31")) == ["Lives in Berlin"]
