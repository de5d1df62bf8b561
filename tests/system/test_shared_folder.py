"""Several processes on one folder keep every promise. `SHARED_KILLS=100` sets how many die."""

import os
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from memorist import Memory, StoreError
from tests.support.crashing import CHROMA, EMBEDDER, USERS, said
from tests.support.erasing import ANA, SECRET, traces
from tests.support.paths import CHECKOUT
from tests.support.processes import until
from tests.support.reading import texts
from tests.support.scripted import verbatim
from tests.support.sharing import markers, read_journals
from tests.system.test_kills import stored_and_sound

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs a fork that is safe after imports"),
]

KILLS = int(os.environ.get("SHARED_KILLS", "4"))
OTHERS = [f"Crate {number} holds apples." for number in range(6)]


def run_writers(run, folder, server, count):
    server.always("extractor", verbatim)
    command = [sys.executable, "-m", "tests.support.sharing", run, folder, server.url, str(count)]
    subprocess.run(command, cwd=CHECKOUT, check=True)
    events = read_journals(folder)
    assert not markers(events, "error"), "\n".join(markers(events, "error"))
    return events


def in_another_process(folder, program):
    start = (
        "import os, sys\nfrom memorist import Memory\n"
        "from tests.support.crashing import CHROMA, EMBEDDER\n"
        "memory = Memory(sys.argv[1], embedder=EMBEDDER, settings=CHROMA)\n"
    )
    subprocess.run([sys.executable, "-c", start + program, folder], cwd=CHECKOUT, check=True)


def left_in(folder, needles):
    """Another process reads them: closing a file here would drop SQLite's locks on it."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    content = subprocess.run(["cat", *files], capture_output=True, check=True).stdout
    return [needle for needle in needles if needle in content]


def test_four_processes_write_search_and_forget_through_kills(server, folder):
    events = run_writers("kills", folder, server, KILLS)
    stored, gone = markers(events, "stored"), markers(events, "forgotten")
    kept = stored.keys() - markers(events, "forgetting").keys()
    assert kept and gone and markers(events, "searched")

    found = stored_and_sound(folder, set(map(said, stored)))
    assert set(map(said, kept)) <= found and not found & set(map(said, gone))

    def vectors(among):
        made = np.array(EMBEDDER.embed_documents([said(marker) for marker in among]), np.float32)
        return [vector[:8].tobytes() for vector in made / np.linalg.norm(made, axis=1)[:, None]]

    assert left_in(folder, vectors(kept))
    assert not left_in(folder, [*map(str.encode, gone), *vectors(gone)])
    with Memory(folder, embedder=EMBEDDER) as memory:
        notes = [note for user_id in USERS for note in memory.notes(user_id=user_id)]
    assert len(notes) == len(set(texts(notes)))
    print(f"{KILLS} kills: {dict(Counter(event[0] for event in events))}")


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "to migrate"])
def test_processes_open_at_one_moment_and_distil_each_window_once(server, folder, is_old):
    if is_old:
        from alembic import command, config
        from sqlalchemy import create_engine

        folder.mkdir(exist_ok=True)
        engine = create_engine(f"sqlite:///{folder / 'ledger.sqlite3'}")
        with engine.begin() as connection:
            alembic = config.Config(attributes={"connection": connection})
            alembic.set_main_option("script_location", str(CHECKOUT / "memorist/stores/migrations"))
            command.upgrade(alembic, "0001")
        engine.dispose()
    stored = markers(run_writers("open", folder, server, 4), "stored")
    with Memory(folder, embedder=EMBEDDER) as memory:
        assert sorted(texts(memory.notes(user_id="newcomer"))) == sorted(map(said, stored))
    with closing(sqlite3.connect(folder / "ledger.sqlite3")) as ledger:
        assert ledger.execute("SELECT count(*) FROM pins").fetchone() == (0,)
    windows = [str(request.lines) for request in server.requests_of("extractor")]
    assert [sum(marker in window for window in windows) for marker in stored] == [1] * 4


@pytest.mark.parametrize("wipe", ["", "memory._services.store.wipe_index()"], ids=["kept", "wiped"])
def test_a_process_erases_from_the_index_that_another_holds(open_memory, folder, wipe):
    memory = open_memory(embedder=EMBEDDER, settings=CHROMA)
    [secret, *_] = memory.remember([SECRET, *OTHERS], **ANA).stored
    memory.remember(OTHERS, user_id="ben")
    needles = traces(memory)
    assert memory.recall(OTHERS[0], user_id="ben") and left_in(folder / "chroma", needles)
    in_another_process(
        folder,
        "assert not memory._services.store.index.claim()\n"
        "assert 'Zorblax' in str(memory.recall('parrot', user_id='ana'))\n"
        f"memory.forget(ids=[{getattr(secret, 'id', secret)!r}], user_id='ana')\n{wipe}\n"
        "memory.remember('I keep bees.', user_id='ana')\nmemory.close()",
    )
    assert not left_in(folder, needles)
    assert set(texts(memory.recall(SECRET, **ANA, k=20))) == {*OTHERS, "I keep bees."}
    store = memory._services.store
    for owner in store.owners() * 2:
        with store.read(owner) as view:
            passages = view.cache.embedded["passage"]
            allowed = np.isin(np.arange(view.cache.passages.size), passages)
            nearest = view.nearest(view.vectors(passages), allowed, 1)
            assert [int(found[0]) for found in nearest] == passages.tolist()
    memory.close()
    assert not left_in(folder, needles)


def test_work_that_a_killed_process_left_is_taken_up(open_memory, folder):
    quick = {"idle_seconds": 0.05, "poll_seconds": 0.05}
    memory = open_memory(embedder=EMBEDDER, settings=quick)
    in_another_process(
        folder,
        "memory.add_facts('I keep bees.', user_id='ana', wait=False)\n"
        "store = memory._services.store\n[owner] = store.owners()\n"
        "with store.user_lock(owner), store.write(owner), store.index._turn():\n    os._exit(0)",
    )
    assert texts(until(lambda: memory.notes(**ANA))) == ["I keep bees."]
    assert not memory.flush().failed
    assert not memory._services.store.database.has_other_users()


def test_languages_do_not_change_under_another_process(open_memory, folder):
    open_memory(embedder=EMBEDDER).remember("I keep bees.", **ANA)
    in_another_process(
        folder,
        "import pytest\nmemory.close()\n"
        f"with pytest.raises(Exception, match='close every Memory') as caught:\n"
        "    Memory(sys.argv[1], embedder=EMBEDDER, settings={'languages': ['de']})\n"
        f"assert caught.typename == {StoreError.__name__!r}",
    )
