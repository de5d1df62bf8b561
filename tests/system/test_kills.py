"""SIGKILL at random points loses nothing acknowledged. `KILLS=200` sets how many."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from memorist import Memory
from memorist.stores.indexes.passages import SENTENCE
from memorist.stores.ledger import tables
from memorist.text.terms import terms
from tests.support.crashing import CHROMA, EMBEDDER
from tests.support.paths import CHECKOUT
from tests.support.scripted import verbatim

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("KILLS", "5"))
KILLS_FOR_A_FOLDER = 10


def stored_and_sound(folder, ever_said):
    """The texts in a crashed store, once its indexes are seen to agree with its ledger."""
    with Memory(folder, embedder=EMBEDDER, settings=CHROMA | {"background": False}) as memory:
        store, found = memory._services.store, []
        with store.database.read() as connection:
            assert connection.exec_driver_sql("PRAGMA integrity_check").scalar() == "ok"
        for owner in store.owners():
            sources = memory.sources(user_id=owner.user_id)
            found += [source.text for source in sources]
            cited = {id for note in memory.notes(user_id=owner.user_id) for id in note.source_ids}
            pending = {item.id for item in memory.pending(user_id=owner.user_id)}
            assert cited <= {source.id for source in sources} <= cited | pending
            with store.read(owner) as view:
                check_keywords(view, sources, ever_said)
                check_chroma(view, caught_up=False)
        assert not memory.flush().failed
        live = set()
        for owner in store.owners():
            with store.read(owner) as view:
                check_chroma(view, caught_up=True)
                live.add(view.collection)
        assert store.index.names("") <= live
    assert len(found) == len(set(found))
    return set(found)


def check_keywords(view, sources, ever_said):
    cache, ids = view.cache, {source.text: source.id for source in sources}
    for text in ever_said:
        passages = cache.keywords.occurrences(terms(text, ["en"])[-1])
        holders = {cache.ids[unit] for unit in cache.passages["unit"][passages]}
        assert ids[text] in holders if text in ids else not holders, text


def check_chroma(view, caught_up):
    """Chroma holds the ledger's first passages, with their vectors, and can find them."""
    rows = view.ledger.rows(tables.passages, "key version")
    keys = [row.key for row in rows if row.version != SENTENCE]
    held = view.index.keys(view.collection)
    assert held == set(keys if caught_up else keys[: len(held)])
    if held:
        vectors = view.vectors(np.arange(len(held)))
        nearest = view.index.nearest(view.collection, vectors, 1)
        assert np.allclose(vectors[[keys.index(key) for [key] in nearest]], vectors, atol=1e-3)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a fork that is safe after imports")
def test_kills_lose_no_acknowledged_source_and_the_indexes_agree(server, tmp_path):
    server.always("extractor", verbatim)
    command = [sys.executable, "-m", "tests.support.crashing", server.url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    died_in, acknowledged, torn = Counter(), 0, 0
    with subprocess.Popen(command, cwd=CHECKOUT, **pipes) as forker:
        for seed in range(KILLS):
            if seed % KILLS_FOR_A_FOLDER == 0:
                folder, expected, ever_said = tmp_path / f"store{seed}", set(), set()
                folder.mkdir()
            print(json.dumps([str(folder), seed]), file=forker.stdin, flush=True)
            kind, if_finished = "between calls", expected
            while (event := json.loads(forker.stdout.readline())) != ["killed"]:
                assert event[0] != "error", event[1]
                if event == ["done"]:
                    acknowledged += len(if_finished - expected)
                    kind, expected = "between calls", if_finished
                else:
                    kind, added, removed = event
                    if_finished = expected - set(removed) | set(added)
                    ever_said.update(added)
            died_in[kind] += 1
            torn += (folder / "chroma" / "unfinished-write").exists()
            # A copy is checked, so that the next writer meets the folder as the kill left it.
            copy = shutil.copytree(folder, tmp_path / "copy")
            found = stored_and_sound(copy, ever_said)
            assert found in (expected, if_finished), f"seed {seed}, killed in {kind}"
            expected = found
            shutil.rmtree(copy)
    assert acknowledged
    print(f"{KILLS} kills: {dict(died_in)}; {torn} in a Chroma write; {acknowledged} acknowledged")
