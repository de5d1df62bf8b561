"""A full disk gives a clear error and an intact store."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

from memorist.domain.errors import StoreError
from tests.support.crashing import CHROMA, EMBEDDER, said
from tests.support.reading import stored_bytes, texts
from tests.system.test_kills import stored_and_sound

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource")
REMEDY = "(?i)free (some )?disk space"
KEPT = [said("a1"), said("a2")]


@pytest.fixture(params=["small disk", "file size limit"])
def disk(request, folder):
    """`with disk(spare):` leaves about that many bytes to write."""

    @contextmanager
    def limited(spare=0):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (spare, limits[1]))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    @contextmanager
    def filled(spare=0):
        filler = folder / "filler"
        filler.write_bytes(bytes(max(0, shutil.disk_usage(folder).free - spare)))
        try:
            yield
        finally:
            filler.unlink()

    folder.mkdir()
    if request.param == "file size limit":
        yield limited
        return
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
    if sys.platform != "linux" or not shutil.which("mount") or subprocess.call(mount):
        pytest.skip("a small file system cannot be mounted here")
    yield filled
    subprocess.check_call(["umount", "--lazy", folder])


@pytest.fixture
def reopen(disk, open_memory):
    return lambda: open_memory(embedder=EMBEDDER, settings=CHROMA | {"background": False})


@pytest.fixture
def stocked(reopen):
    memory = reopen()
    memory.add_facts(KEPT, user_id="ana")
    # A new Chroma collection has unused slots to blank, which is a write too.
    memory.flush()
    return memory


def test_a_write_is_refused_whole_and_works_once_there_is_room(disk, stocked, folder):
    more = [said(f"b{number}") for number in range(50)]
    with disk():
        with pytest.raises(StoreError, match=REMEDY):
            stocked.add_facts(more, user_id="ana")
        assert texts(stocked.sources(user_id="ana")) == KEPT
    assert len(stocked.add_facts(more, user_id="ana").stored) == len(more)
    stocked.close()
    assert stored_and_sound(folder, more) == {*KEPT, *more}


@pytest.mark.parametrize("spare", [100_000, 250_000, 500_000])
def test_a_disk_that_fills_midway_keeps_all_that_was_acknowledged(disk, reopen, folder, spare):
    with reopen() as memory:
        memory.add_facts(KEPT, user_id="ana")
    memory, acknowledged = reopen(), set(KEPT)
    with disk(spare), pytest.raises(StoreError, match=REMEDY):
        for number in range(200):
            receipt = memory.add_facts(said(f"c{number}"), user_id="ana")
            acknowledged.add(said(f"c{number}"))
            assert all("disk space" in entry.reason for entry in receipt.failed)
    memory.close()
    assert stored_and_sound(folder, acknowledged) == acknowledged


@pytest.mark.parametrize("is_new", [True, False])
def test_opening(disk, reopen, folder, is_new):
    if not is_new:
        with reopen() as memory:
            memory.add_facts(KEPT, user_id="ana")
    with disk(), pytest.raises(StoreError, match=REMEDY):
        reopen()
    assert stored_and_sound(folder, KEPT) == (set() if is_new else set(KEPT))


def test_flushing_leaves_the_work_pending(disk, stocked):
    stocked.add_facts(said("d1"), user_id="ana", wait=False)
    with disk():
        receipt = stocked.flush()
    assert receipt.pending and "disk space" in receipt.failed[0].reason
    assert stocked.flush().added and not stocked.pending(user_id="ana")


def test_closing_says_that_erasure_is_unfinished_and_frees_the_folder(disk, stocked, folder):
    stocked.forget(stocked.sources(user_id="ana")[0].id, user_id="ana")
    with disk(), pytest.raises(StoreError, match=REMEDY):
        stocked.close()
    assert stored_and_sound(folder, KEPT) == {KEPT[1]}
    assert KEPT[0].encode() not in stored_bytes(folder)


def test_closing_with_nothing_to_erase_needs_no_room(disk, stocked, folder):
    with disk():
        stocked.close()
    assert stored_and_sound(folder, KEPT) == set(KEPT)
