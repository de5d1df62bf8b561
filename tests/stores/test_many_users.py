"""What one process holds open does not grow with the number of its users."""

import gc
import sys
from itertools import islice

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist.evaluation.bench import texts, trials
from memorist.evaluation.bench.processes import run_apart
from memorist.evaluation.bench.systems import MEMORIST, Subject
from memorist.stores.indexes.search_cache import SearchCache

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="it counts the files in /dev/fd"),
]

KEPT = 3
FILES_OF_A_COLLECTION = 4


def cached_users():
    gc.collect()
    return sum(type(thing) is SearchCache for thing in gc.get_objects())


def test_files_and_caches_are_bounded_with_every_user_in_chroma(open_memory, folder):
    bounds = {"max_open_collections": KEPT, "max_cached_users": KEPT}
    memory = open_memory(
        embedder=DeterministicFakeEmbedding(size=8),
        settings={"exact_search_limit": 0, "index_batch": 1, **bounds},
    )
    said = {f"user {n}": text for n, text in enumerate(islice(texts.statements(), 5 * KEPT))}
    before, files = cached_users(), []
    for user, text in said.items():
        memory.remember(text, user_id=user)
        memory.recall(text, user_id=user)
        files.append(trials.open_files())
    for user, text in said.items():
        assert [hit.text for hit in memory.recall(text, user_id=user)] == [text]
        files.append(trials.open_files())
    assert len(list(folder.glob("chroma/*/header.bin"))) == len(said)
    assert max(files) <= max(files[:KEPT]) + FILES_OF_A_COLLECTION * KEPT
    assert cached_users() - before <= KEPT


def test_the_benchmark_sets_its_file_limit_and_really_uses_chroma(folder):
    subject = Subject(MEMORIST, folder, "all-MiniLM-L6-v2", indexed=True)
    crowd = run_apart(trials.crowd, subject, list(islice(texts.sessions(turns=2), 4)))
    assert (crowd.ingest.sources, crowd.latency.calls) == (8, 4)
    assert 4 * FILES_OF_A_COLLECTION < crowd.most_open_files < crowd.file_limit <= 1024
    assert len(list(folder.glob("chroma/*/header.bin"))) >= 4
