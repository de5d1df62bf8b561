"""Records, folders and archives, whatever the format of the files in them."""

import io
import json
import zipfile

import pytest

from memorist import InvalidInputError
from tests.support.reading import ids, texts

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}


def facts_file(*said):
    return json.dumps({"results": [{"id": text, "memory": text} for text in said]})


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_record_is_stored_once_and_an_unknown_time_stays_unknown(memory):
    coffee = {"kind": "receipt", "at": "2024-05-07", "text": "Coffee, 2.10"}
    records = [coffee, coffee, {"title": "Boiler manual", "tags": "house"}]
    assert len(memory.add_records(records, **ANA).stored) == 3
    assert memory.add_records(records, **ANA).stored == []
    manual = memory.sources(**ANA)[2]
    assert (manual.kind, manual.at, manual.tags) == ("document", None, ["house"])
    assert not memory.recall("boiler", **ANA)[0].time_known
    assert memory.pending(**ANA) == []


def test_the_right_zone_on_a_second_try_is_an_edit(memory):
    record = {"at": "2024-05-07T23:30", "text": "Late train"}
    memory.add_records([record], **ANA)
    memory.add_records([record], timezone="Asia/Tokyo", **ANA)
    assert [s.at.isoformat() for s in memory.sources(**ANA)] == ["2024-05-07T23:30:00+09:00"]


def test_coordinates_give_a_place_unless_redact_removes_them(open_memory):
    record = {"kind": "photo", "title": "tram", "lat": 41.15, "lon": -8.61}
    open_memory().add_records([record], **ANA)
    private = open_memory(redact=lambda s: s.model_copy(update={"lat": None, "lon": None}))
    private.add_records([record], user_id="ben")
    assert "Portugal" in private.sources(**ANA)[0].place
    assert private.sources(user_id="ben")[0].place is None


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"text": "x", "colour": "red"}, "metadata"),
        ({"text": "x", "at": "soon"}, "ISO"),
        ({"text": "x", "lat": 1}, "both"),
        ({"text": "x", "lat": 91, "lon": 0}, "lat"),
        ({"text": 7}, "string"),
        ({"text": "x", "id": "note_1"}, "reserved"),
        ({"kind": "photo"}, "nothing to search"),
        ("text", "dict"),
    ],
)
def test_a_bad_record_is_named_and_its_call_stores_nothing(memory, record, cause):
    with pytest.raises(InvalidInputError, match=rf"records\[1\].*{cause}"):
        memory.add_records([{"text": "fine"}, record], **ANA)
    assert memory.users() == []


def test_a_folder_and_its_zip_give_the_same_sources_once(memory, tmp_path):
    files = {"a/one.json": facts_file("Likes tea"), "two.json": facts_file("Keeps bees")}
    files |= {"a/tool.exe": "MZ\0\0", ".hidden/x.json": facts_file("Secret"), "cut.json": "{"}
    for name, content in files.items():
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).write_text(content)
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    first = memory.import_files(tmp_path / "in", **ANA)
    assert texts(memory.notes(**ANA)) == ["Likes tea", "Keeps bees"]
    assert ids(first.failed) == [str(tmp_path / "in/cut.json")]
    assert ids(first.skipped) == [str(tmp_path / "in/a/tool.exe"), str(tmp_path / "in/loop")]
    inner = zipped(io.BytesIO(), files).getvalue()
    again = memory.import_files(zipped(tmp_path / "all.zip", {"part.zip": inner}), **ANA)
    assert again.stored == []
    assert set(ids(first.stored)) <= set(ids(again.skipped))


def test_the_store_does_not_import_itself(memory, folder):
    (folder / "stray.json").write_text(facts_file("Likes tea"))
    receipt = memory.import_files(folder.parent, **ANA)
    assert (receipt.stored, receipt.skipped[0].reason) == ([], "it holds nothing to import")


@pytest.mark.parametrize("name", ["../x.json", "a/../../x.json", "/x.json", "..\\x", "C:\\x.json"])
def test_a_zip_with_a_path_that_leaves_it_is_refused_whole(memory, tmp_path, name):
    archive = zipped(tmp_path / "a.zip", {"fine.json": facts_file("Likes tea"), name: "{}"})
    [failure] = memory.import_files(archive, **ANA).failed
    assert ("leads out" in failure.reason, memory.users()) == (True, [])


@pytest.mark.parametrize(
    ("sizes", "limit"),
    [([50_001], "max_archive_member_bytes"), ([50_000] * 9, "max_archive_ratio")],
)
def test_a_zip_past_a_limit_is_refused_whole(open_memory, tmp_path, sizes, limit):
    memory = open_memory(settings={"max_archive_member_bytes": 50_000})
    members = {"fine.json": facts_file("Likes tea")}
    members |= {f"{number}.txt": "0" * size for number, size in enumerate(sizes)}
    [failure] = memory.import_files(zipped(tmp_path / "a.zip", members), **ANA).failed
    assert (limit in failure.reason, memory.users()) == (True, [])


def test_a_damaged_archive_or_member_stops_nothing_else(memory, tmp_path):
    members = {"a.json": facts_file("Likes tea " * 20), "b.json": facts_file("Keeps bees")}
    whole = zipped(tmp_path / "whole.zip", members).read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-30])
    (tmp_path / "hit.zip").write_bytes(whole[:45] + b"\xff" * 8 + whole[53:])
    receipt = memory.import_files([tmp_path / "cut.zip", tmp_path / "hit.zip"], **ANA)
    assert ids(receipt.failed) == [str(tmp_path / "cut.zip"), f"{tmp_path / 'hit.zip'}/a.json"]
    assert texts(memory.notes(**ANA)) == ["Keeps bees"]


def test_an_interrupted_import_goes_on_where_it_stopped(open_memory, tmp_path):
    memory = open_memory(settings={"max_batch": 2, "background": False})
    said = ["Likes tea", "Keeps bees", "Rides a tandem", "Plays the oboe", "Grows figs"]
    (tmp_path / "all.json").write_text(facts_file(*said))

    def interrupt(file, count):
        if count:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        memory.import_files(tmp_path / "all.json", progress=interrupt, **ANA)
    receipt = memory.import_files(tmp_path / "all.json", **ANA)
    assert (len(receipt.skipped), len(receipt.stored)) == (2, 3)
    assert texts(memory.notes(**ANA)) == said


def test_a_text_past_the_limit_is_stored_in_parts(open_memory, tmp_path):
    memory = open_memory(settings={"max_message_bytes": 200})
    text = " ".join(f"Shelf {number} holds jam." for number in range(30))
    (tmp_path / "long.json").write_text(json.dumps([{"id": "1", "memory": text}]))
    memory.import_files(tmp_path / "long.json", **ANA)
    assert "".join(texts(memory.sources(**ANA))) == text


def test_rows_keep_their_own_ids_and_never_overwrite(open_memory, tmp_path):
    memory = open_memory(redact=lambda s: s.model_copy(update={"text": s.text.upper()}))
    files = {"a.csv": "id,text\n1,tea\n2,jam\n", "b.csv": "id,text\n1,figs\n3,oil\n3,rye\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    paths = [tmp_path / name for name in files]
    memory.import_files(paths, **ANA)
    stored = {source.text: source.id for source in memory.sources(**ANA)}
    assert [stored[text] for text in ("TEA", "JAM", "OIL")] == ["1", "2", "3"]
    assert len(set(stored.values())) == 5
    for again in (paths, paths[::-1], paths[1]):
        assert memory.import_files(again, **ANA).stored == []
