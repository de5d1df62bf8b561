"""The embedded Chroma index by itself."""

import ctypes
import platform
from contextlib import closing

import numpy as np
import pytest

from memorist.domain.errors import StoreError
from memorist.stores.indexes.chroma import ChromaIndex
from tests.support.reading import stored_bytes

VECTORS = np.random.default_rng(0).normal(size=(300, 8)).astype(np.float32)
KEYS = list(range(1, 301))


@pytest.fixture
def index(tmp_path):
    with closing(ChromaIndex(tmp_path / "chroma", None, max_open=2)) as opened:
        opened.add("user-a", KEYS, VECTORS)
        yield opened


def holds(folder, vector):
    unit = vector / np.linalg.norm(vector)
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return any(form.tobytes() in data for data in files for form in (vector, unit))


def test_collections_outlive_being_closed_to_make_room(index):
    for name in ("user-b", "user-c", "user-d"):
        index.add(name, [7], VECTORS[:1])
    assert index.nearest("user-a", VECTORS[[4, 299]], 1) == [[5], [300]]
    assert index.nearest("user-b", VECTORS[4:5], 10) == [[7]]
    assert index.keys("user-a") == set(KEYS)


def test_erasing_removes_one_collections_bytes_and_keeps_the_rest(index, tmp_path):
    index.add("user-b", [1], -VECTORS[:1])
    assert holds(tmp_path, VECTORS[299])
    index.erase({"user-a"})
    assert not holds(tmp_path, VECTORS[299]) and not holds(tmp_path, VECTORS[5])
    assert index.names("user-") == {"user-b"}
    assert index.count("user-b") == 1


@pytest.fixture
def freed_bytes():
    """Has glibc fill all memory that it hands out with these, as if they had been freed there."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("needs glibc's M_PERTURB")
    mallopt, perturb = ctypes.CDLL(None).mallopt, -6
    mallopt(perturb, ord("Z") ^ 0xFF)
    yield b"Z" * 64
    mallopt(perturb, 0)


def test_freed_memory_stays_in_no_file_after_any_call(index, tmp_path, freed_bytes):
    for call in (
        lambda: index.add("user-b", [1], VECTORS[:1]),
        lambda: index.count("user-b"),
        lambda: index.nearest("user-b", VECTORS[:1], 1),
        lambda: index.keys("user-b"),
        lambda: index.holds("user-b", 1, VECTORS[0]),
        lambda: index.erase({"user-a"}),
        lambda: index.add("user-b", KEYS, VECTORS),
    ):
        index.close()
        call()
        assert freed_bytes not in stored_bytes(tmp_path)
    assert index.nearest("user-b", VECTORS, 1) == [[key] for key in KEYS]


def test_files_that_a_crash_may_have_torn_are_dropped(index, tmp_path):
    index.close()
    (tmp_path / "chroma" / "unfinished-write").touch()
    with closing(ChromaIndex(tmp_path / "chroma", None, max_open=2)) as reopened:
        assert reopened.count("user-a") == 0


def test_the_index_works_again_after_a_failed_write(index):
    with pytest.raises(StoreError, match="memorist reindex"):
        index.add("user-a", [301], VECTORS[:1, :4])
    index.add("user-a", KEYS, VECTORS)
    assert index.count("user-a") == 300


def test_unreadable_files_name_the_remedy_and_can_be_wiped(index, tmp_path):
    index.close()
    (tmp_path / "chroma" / "chroma.sqlite3").write_bytes(b"torn" * 2_000)
    with pytest.raises(StoreError, match="memorist reindex"):
        index.count("user-a")
    index.wipe("user-")
    index.add("user-a", [1], VECTORS[:1])
    assert index.count("user-a") == 1


def test_the_host_apps_own_chroma_settings_are_not_taken_up(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text("SOME_KEY=1\nCHROMA_API_IMPL=the.hosts.Own\n")
    monkeypatch.chdir(tmp_path)
    with closing(ChromaIndex(tmp_path / "chroma", None, max_open=2)) as index:
        assert index.count("user-a") == 0
    assert (tmp_path / "chroma" / "chroma.sqlite3").exists()


def test_unused_slots_are_blanked_and_the_index_still_works(index, tmp_path):
    index.add("user-b", [1], VECTORS[:1])
    files = [p for name in ("data_level0", "length") for p in tmp_path.rglob(f"{name}.bin")]
    fresh = min(files[:2], key=lambda path: path.stat().st_size).parent
    for path in files:
        if path.parent == fresh:
            path.write_bytes(b"junk" * (path.stat().st_size // 4))
    index.blank_unused()
    assert not any(b"junk" in path.read_bytes() for path in files)
    index.add("user-b", KEYS, VECTORS)
    index.blank_unused()
    index.close()
    for name in ("user-a", "user-b"):
        assert index.nearest(name, VECTORS, 1) == [[key] for key in KEYS]


def test_erasure_deletes_an_index_of_an_unknown_format(open_memory, folder):
    memory = open_memory(settings={"exact_search_limit": 0, "index_batch": 1})
    for name in ("ana", "ben"):
        memory.remember([{"content": f"{name} keeps bees.", "id": "m"}], user_id=name)
    memory.flush()
    headers = list(folder.glob("chroma/*/header.bin"))
    for header in headers:
        header.write_bytes(b"\x09" + header.read_bytes()[1:])
    memory.forget(["m"], user_id="ana")
    memory.flush()
    assert len(headers) == 2 and not any(header.exists() for header in headers)
    assert memory.recall("insects", user_id="ben")[0].id == "m"
