"""Export and restore, through the public API."""

import errno
import io
import os
import stat
import tracemalloc
from copy import deepcopy

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist import InvalidInputError, StoreError
from memorist.operations.export.learnt import KEPT
from tests.support.data.exports import (
    BEES,
    FIXTURE,
    ODD,
    exported,
    file_of,
    fill,
    line_of,
    reads,
    rows_of,
)

pytestmark = pytest.mark.slow

QUIET = {"background": False}


@pytest.fixture
def original(open_modelled, server):
    memory = open_modelled(settings=QUIET)
    fill(memory, server)
    return memory


@pytest.fixture
def open_target(open_memory, tmp_path):
    return lambda **given: open_memory(tmp_path / "target", settings=QUIET, **given)


@pytest.fixture
def target(open_target):
    return open_target()


@pytest.fixture
def rows():
    return rows_of(FIXTURE.read_text(encoding="utf-8"))


def texts(found):
    return [item.text for item in found]


def test_every_read_at_every_time_equals_the_originals(original, target, tmp_path):
    count = original.export(tmp_path / "all.jsonl")
    receipt = target.restore(tmp_path / "all.jsonl")
    assert reads(target) == reads(original)
    rows = rows_of(exported(original))
    assert {row["type"] for row in rows[1:-1]} == {"source", "note", "link", "pending", "usage"}
    assert rows_of(exported(target))[1:] == rows[1:]
    assert (count, len(receipt.stored), receipt.skipped) == (len(rows) - 2, 7, [])


def test_the_first_format_still_restores(target):
    target.restore(FIXTURE)
    assert target.users() == ["ana", "ben"]
    bees, oslo = target.notes(user_id="ana")
    assert texts(target.notes(user_id="ana", as_of="2024-01-31")) == ["The user lives in Porto."]
    versions = [(n.text, n.version, n.tags) for n in target.history(oslo.id, user_id="ana")]
    assert versions == [
        ("The user lives in Porto.", 1, []),
        ("The user lives in Porto.", 2, ["beekeeping"]),
        ("The user lives in Oslo.", 1, []),
    ]
    assert [link.reason for link in target.links(bees.id, user_id="ana")] == ["where the hives are"]
    source = target.get("bees", user_id="ana")
    assert (source.text, source.at.isoformat()) == (BEES, "2024-02-01T09:00:00+01:00")
    assert source.metadata == {"stars": 5, "none": None}
    [tea] = target.notes(user_id="ana", namespace="work")
    assert (tea.text, tea.corrected) == ("Ana drinks black tea.", True)
    assert texts(target.sources(user_id="ben")) == [ODD]
    assert [(item.stage, item.attempts) for item in target.pending(user_id="ben")] == [
        ("extract", 1)
    ]


def test_it_restores_under_another_embedder(memory, open_target):
    memory.restore(FIXTURE)
    target = open_target(embedder=DeterministicFakeEmbedding(size=16))
    target.restore(io.StringIO(exported(memory)))
    assert reads(target, ranked=False) == reads(memory, ranked=False)
    assert "quince" in target.recall("quince", user_id="ana", k=1)[0].text


def test_one_users_export_spans_their_namespaces_and_no_one_else(target):
    target.restore(FIXTURE)
    rows = rows_of(exported(target, user_id="ana"))[1:-1]
    assert {(row["user_id"], row["namespace"]) for row in rows} == {
        ("ana", "default"),
        ("ana", "work"),
    }
    assert target.export(io.StringIO(), user_id="an") == 0


def test_an_export_is_of_one_moment(target):
    target.restore(FIXTURE)
    before = rows_of(exported(target))

    class Interrupting(io.StringIO):
        def write(self, line):
            if '"id":"porto"' in line:
                target.add_facts("Ben rows.", user_id="ben")
            return super().write(line)

    target.export(stream := Interrupting())
    assert rows_of(stream.getvalue())[1:] == before[1:]
    assert texts(target.notes(user_id="ben")) == ["Ben rows."]


def test_restoring_again_changes_nothing_and_revives_no_finished_work(open_modelled):
    memory = open_modelled(settings=QUIET)
    memory.restore(FIXTURE)
    memory.flush()
    before = rows_of(exported(memory))[1:]
    again = memory.restore(FIXTURE)
    assert (again.stored, again.added, again.pending) == ([], [], [])
    assert rows_of(exported(memory))[1:] == before
    assert memory.pending(user_id="ben") == []


def test_a_later_export_adds_to_an_earlier_one(original, target):
    target.restore(io.StringIO(exported(original)))
    original.add_facts("Ana drinks black tea.", user_id="ana", namespace="work", at="2024-03-20")
    receipt = target.restore(io.StringIO(exported(original)))
    assert (len(receipt.stored), len(receipt.added)) == (1, 1)
    assert reads(target, ranked=False) == reads(original, ranked=False)


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("source", lambda data: data.update(text="I live in Faro.")),
        ("note", lambda data: data["note"].update(text="The user lives in Faro.")),
        ("link", lambda data: data["link"].update(reason="another")),
    ],
)
def test_a_row_that_differs_is_reported_and_the_stores_stands(target, rows, kind, change):
    target.restore(FIXTURE)
    before = rows_of(exported(target, user_id="ana"))[1:]
    rows.insert(1, deepcopy(rows[1]) | {"user_id": "abe"})
    change(rows[line_of(rows[2:], kind) + 1]["data"])
    receipt = target.restore(file_of(rows))
    assert [entry.reason for entry in receipt.skipped].count(KEPT) == 1
    assert rows_of(exported(target, user_id="ana"))[1:] == before
    assert target.users() == ["abe", "ana", "ben"]


def test_an_edit_since_the_backup_stands(target):
    target.restore(FIXTURE)
    edit = {"role": "user", "content": "I keep wasps.", "id": "bees"}
    target.remember([edit], user_id="ana", session_id="s-2024-02-01")
    before = rows_of(exported(target))[1:]
    receipt = target.restore(FIXTURE)
    assert {entry.id: entry.reason for entry in receipt.skipped}["bees"] == KEPT
    assert rows_of(exported(target))[1:] == before


def test_notes_of_an_older_wording_stay_out_and_the_rest_comes_in(target):
    target.remember([{"role": "user", "content": "I keep wasps.", "id": "bees"}], user_id="ana")
    receipt = target.restore(FIXTURE)
    assert len(receipt.stored) == 6
    assert texts(target.notes(user_id="ana")) == ["The user lives in Oslo."]
    assert not any(word in exported(target) for word in ("quince", "hives"))
    assert any("holds in a different version" in entry.reason for entry in receipt.skipped)


def test_a_note_corrected_in_both_stores_keeps_the_stores_versions(memory, target):
    for store, colours in ((memory, ["red", "white"]), (target, ["mint"])):
        store.restore(FIXTURE)
        [tea] = store.notes(user_id="ana", namespace="work")
        for colour in colours:
            store.correct(tea.id, f"Ana drinks {colour} tea.", user_id="ana", namespace="work")
    receipt = target.restore(io.StringIO(exported(memory)))
    assert "different version" in {entry.id: entry.reason for entry in receipt.skipped}[tea.id]
    assert target.get(tea.id, user_id="ana", namespace="work").text == "Ana drinks mint tea."
    assert "Ana drinks white tea." in texts(target.sources(user_id="ana", namespace="work"))


def test_a_new_value_replaces_a_note_that_the_store_has_changed(target, rows):
    early = deepcopy([row for row in rows if row["type"] != "link" and "Oslo" not in str(row)])
    for row in early:
        if row["type"] == "note" and row["data"]["note"]["tags"]:
            row["data"]["note"]["tags"] = ["home"]
    target.restore(file_of(early))
    assert KEPT in {entry.reason for entry in target.restore(FIXTURE).skipped}
    current = " ".join(texts(target.notes(user_id="ana")))
    assert "Oslo" in current and "Porto" not in current


def test_a_forget_during_a_restore_is_heeded(open_target):
    class Interrupted(DeterministicFakeEmbedding):
        def embed_documents(self, texts):
            if any("quince" in text for text in texts) and not target.users():
                target.remember([{"role": "user", "content": "Hm.", "id": "bees"}], user_id="ana")
                target.forget(["bees"], user_id="ana")
            return super().embed_documents(texts)

    target = open_target(embedder=Interrupted(size=16))
    assert len(target.restore(FIXTURE).stored) == 6
    assert "quince" not in exported(target)


def test_one_large_namespace_is_never_in_memory_whole(target, rows, tmp_path):
    target.restore(FIXTURE)
    target.recall("bees", user_id="ana")
    data = rows[1]["data"] | {"metadata": {"pad": "x" * 500_000}}
    padded = [rows[1] | {"user_id": "cy", "data": data | {"id": f"m{n}"}} for n in range(80)]
    path = tmp_path / "large.jsonl"
    path.write_text(file_of([rows[0], *padded, rows[-1]]).read())
    tracemalloc.start()
    try:
        assert len(target.restore(path).stored) == 80
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("header", lambda row: row.update(version=2), "format 2.*Upgrade"),
        ("header", lambda row: row.pop("format"), "not the header"),
        ("pending", lambda row: row.update(type="policy"), "no row type 'policy'.*upgrade"),
        ("source", lambda row: row.update(user_id=""), "user_id is empty"),
        ("source", lambda row: row["data"].update(at="2024-01-05T09:00"), "at: .*timezone"),
        ("source", lambda row: row["data"].update(id="note_1"), "reserved"),
        ("source", lambda row: row["data"].update(mood="glad"), "mood.*upgrade"),
        ("source", lambda row: row["data"].update(text="x" * 2_000_000), "max_message_bytes"),
        ("note", lambda row: row["data"]["trail"].update(items=[]), "no field 'items'"),
        ("note", lambda row: row["data"]["note"].update(version=3), "version 3 where 1"),
        ("note", lambda row: row["data"]["note"].update(source_ids=["x"]), "file lacks"),
        ("note", lambda row: (n := row["data"]["note"]).update(merged_into=n["id"]), "itself"),
        ("link", lambda row: row["data"]["link"].update(to_id="note_x"), "file lacks"),
    ],
)
def test_a_bad_row_names_its_line_and_nothing_is_written(target, rows, kind, change, message):
    line = line_of(rows, kind)
    change(rows[line - 1])
    with pytest.raises(InvalidInputError, match=f"line {line}: .*{message}"):
        target.restore(file_of(rows))
    assert target.users() == []


def test_a_cut_or_joined_or_damaged_file_is_refused(target):
    whole = FIXTURE.read_bytes()
    lines = whole.splitlines(keepends=True)
    for size in range(0, len(whole) - 2, 97):
        with pytest.raises(InvalidInputError):
            target.restore(io.BytesIO(whole[:size]))
    for data, message in [
        (b"".join(lines[:-1]), "cut off"),
        (b"".join(lines[:-2] + lines[-1:]), "end row counts"),
        (whole + whole, "follows the end row"),
        (whole.replace(b"Porto", b"P\xf3rto", 1), "line 2: It is not UTF-8"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            target.restore(io.BytesIO(data))
    assert target.users() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_restores(target, encoding):
    text = FIXTURE.read_text(encoding="utf-8").replace("\n", "\r\n\r\n")
    target.restore(io.BytesIO(text.encode(encoding)))
    assert texts(target.sources(user_id="ben")) == [ODD]


def test_a_stream_in_a_narrow_code_page_gets_escapes(memory, target, tmp_path):
    memory.restore(FIXTURE)
    with (tmp_path / "narrow.jsonl").open("w", encoding="cp1252") as stream:
        memory.export(stream)
    target.restore(tmp_path / "narrow.jsonl")
    assert texts(target.sources(user_id="ben")) == [ODD]


def test_optional_rows_of_a_later_release_are_reported(target, rows):
    rows.insert(1, {"type": "weights", "optional": True, "data": {}})
    receipt = target.restore(file_of(rows))
    assert "upgrade" in {entry.id: entry.reason for entry in receipt.skipped}["weights"]
    assert len(receipt.stored) == 7


def test_no_note_brings_back_what_redact_removed(open_target):
    def redact(source):
        hidden = source.model_copy(update={"text": source.text.replace("quince", "[tree]")})
        return None if "Oslo" in source.text else hidden

    target = open_target(redact=redact)
    target.restore(FIXTURE)
    text = exported(target)
    assert not any(word in text for word in ("quince", "Oslo", "hives"))
    assert texts(target.notes(user_id="ana")) == ["The user lives in Porto."]
    assert [item.id for item in target.pending(user_id="ana")] == ["bees"]
    assert target.restore(FIXTURE).stored == []


def test_a_redact_that_raises_stores_nothing(open_target):
    target = open_target(redact=lambda source: source if source.text != ODD else 1 / 0)
    with pytest.raises(InvalidInputError, match=r"line \d+: redact failed"):
        target.restore(FIXTURE)
    assert target.users() == []


@pytest.mark.parametrize("forgotten", ["source", "edited source", "note"])
def test_an_old_export_does_not_bring_back_what_was_forgotten(target, forgotten):
    target.restore(FIXTURE)
    if forgotten == "edited source":
        edit = {"role": "user", "content": "I keep hens.", "id": "bees"}
        target.remember([edit], user_id="ana", session_id="s-2024-02-01")
    id = target.notes(user_id="ana")[0].id if forgotten == "note" else "bees"
    target.forget(ids=[id], user_id="ana")
    before = exported(target)
    receipt = target.restore(FIXTURE)
    assert rows_of(exported(target))[1:] == rows_of(before)[1:]
    assert "quince" not in before
    assert "it was forgotten" in {entry.reason for entry in receipt.skipped}


def test_guards_against_resending_work_only_in_their_own_store(memory, target):
    memory.restore(FIXTURE)
    memory.forget(ids=["bees"], user_id="ana")
    text = exported(memory)
    assert memory._services.store.secret not in text
    elsewhere = target.restore(io.StringIO(text))
    assert any("only in the store that made it" in entry.reason for entry in elsewhere.skipped)
    assert target.remember(BEES, user_id="ana").stored
    memory.forget_user("ana")
    memory.restore(io.StringIO(text))
    assert not memory.remember(BEES, user_id="ana").stored


def test_the_file_is_private_and_a_failed_export_keeps_the_old_one(target, tmp_path, monkeypatch):
    path = tmp_path / "backups" / "all.jsonl"
    with pytest.raises(StoreError, match="folder exists"):
        target.export(path)
    path.parent.mkdir()
    target.export(path)
    assert os.name == "nt" or stat.S_IMODE(path.stat().st_mode) == 0o600
    before = path.read_bytes()

    def full(_handle):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="has room"):
        target.export(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_bad_places_are_refused(memory, folder):
    for place in (folder, folder / "ledger.sqlite3", "", 7):
        with pytest.raises(InvalidInputError):
            memory.export(place)
    for place in (folder, folder / "missing.jsonl", None):
        with pytest.raises(InvalidInputError):
            memory.restore(place)
