"""Acknowledged means durable: failing parts, other processes, other embedders, lost indexes."""

import os
import shutil
import subprocess
import sys
from contextlib import closing

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings

from memorist import Memory
from memorist.domain.errors import EmbedderError, MemoristError, StoreError
from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.stores.embedder import Embedder
from memorist.stores.indexes.chroma import ChromaIndex
from tests.support.reading import texts, user
from tests.support.scripted import MODEL, fact, facts

pytestmark = pytest.mark.slow

CHROMA = {"index_batch": 1, "exact_search_limit": 0}
SAID = ["I live in Porto.", "I keep bees.", "My violin needs new strings."]
# It shares no word with its answer, so only vectors can find that.
BY_MEANING = "musical instrument"


class Flaky(Embeddings):
    """The real embedder, failing on texts that hold a given word."""

    def __init__(self):
        self.real, self.fails_on = Embedder(DEFAULT_EMBEDDER), None

    def embed_documents(self, texts):
        if self.fails_on and any(self.fails_on in text for text in texts):
            raise ConnectionError("the embedding service is down")
        return self.real.documents(texts).tolist()

    def embed_query(self, text):
        return self.embed_documents([text])[0]


def write(memory, number):
    return memory.remember([user(SAID[number], id=f"m{number}")], user_id="ana")


def best(memory):
    return memory.recall(BY_MEANING, user_id="ana")[0].text


def indexed(folder):
    """The size of each Chroma collection in a closed store."""
    with closing(ChromaIndex(folder / "chroma", None, max_open=8)) as index:
        return [index.count(name) for name in index.names("")]


def in_another_process(code, *arguments, prefix=()):
    program = f"import os, sys\nfrom memorist import Memory\n{code}"
    command = [*prefix, sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_a_failed_embedding_is_reported_and_a_retry_stores_nothing_twice(open_memory):
    embedder = Flaky()
    memory = open_memory(embedder=embedder)
    embedder.fails_on = "bees"
    write(memory, 0)
    assert "service is down" in write(memory, 1).failed[0].reason
    write(memory, 2)
    assert texts(memory.sources(user_id="ana")) == SAID[:3]
    embedder.fails_on = None
    assert [len(write(memory, number).stored) for number in range(3)] == [0, 0, 0]
    assert sorted(texts(memory.sources(user_id="ana"))) == sorted(SAID)


def test_an_embedder_that_fails_on_the_note_leaves_the_work_pending(open_modelled, server):
    embedder = Flaky()
    memory = open_modelled(embedder=embedder)
    embedder.fails_on = "The user"
    server.always("extractor", facts(fact("The user keeps bees.")))
    receipt = write(memory, 1)
    assert receipt.stored and receipt.pending and "embedder" in receipt.failed[0].reason
    embedder.fails_on = None
    memory.flush()
    assert texts(memory.notes(user_id="ana")) == ["The user keeps bees."]


def test_a_failed_index_is_reported_and_catches_up(open_memory, folder, monkeypatch):
    def full(*_, **__):
        raise OSError("No space left on device")

    with open_memory(settings=CHROMA) as memory:
        write(memory, 0)
        with monkeypatch.context() as patch:
            patch.setattr("chromadb.Collection.upsert", full)
            receipt = write(memory, 2)
        assert receipt.stored and "No space" in receipt.failed[0].reason
        assert best(memory) == SAID[2]
        assert [len(write(memory, number).stored) for number in range(3)] == [0, 1, 0]
    assert indexed(folder) == [3]


@pytest.mark.parametrize("size", [384, 16])
def test_another_embedder_is_refused_until_the_store_is_re_embedded(open_memory, folder, size):
    with open_memory(embedder=DeterministicFakeEmbedding(size=size), settings=CHROMA) as memory:
        memory.remember(SAID, user_id="ana")
    with pytest.raises(EmbedderError) as refusal:
        open_memory()
    for named in ("DeterministicFakeEmbedding", DEFAULT_EMBEDDER, "memorist reindex"):
        assert named in str(refusal.value)
    Memory.reindex(folder, settings=CHROMA)
    with open_memory(settings=CHROMA) as memory:
        assert best(memory) == SAID[2]
    assert indexed(folder) == [3]
    with pytest.raises(EmbedderError):
        open_memory(embedder=DeterministicFakeEmbedding(size=size))


def test_two_embedders_cannot_share_a_new_store(memory, open_memory):
    other = open_memory(embedder=DeterministicFakeEmbedding(size=384))
    write(memory, 0)
    for call in (lambda: write(other, 1), lambda: other.recall("Porto", user_id="ana")):
        with pytest.raises(EmbedderError, match="memorist reindex"):
            call()


def test_a_memory_left_open_does_not_mix_vectors_after_a_reindex(memory, folder):
    write(memory, 0)
    with pytest.raises(StoreError, match="Close every Memory"):
        Memory.reindex(folder, embedder=DeterministicFakeEmbedding(size=384))
    Memory.reindex(folder)
    write(memory, 2)
    assert best(memory) == SAID[2]


def test_languages_change_only_while_no_other_memory_is_open(memory, open_memory):
    memory.remember(["Die Häuser sind alt.", *SAID], user_id="ana")
    with pytest.raises(StoreError, match="close every Memory"):
        open_memory(settings={"languages": ["de"]})
    memory.close()
    open_memory(settings={"languages": ["de"]}).close()
    assert open_memory().recall("Haus", user_id="ana")[0].text == "Die Häuser sind alt."


def test_the_same_vectors_under_another_name_are_accepted(memory, open_memory):
    write(memory, 2)
    assert best(open_memory(embedder=Flaky())) == SAID[2]


def test_a_reindex_that_fails_leaves_the_store_as_it_was(open_memory, folder):
    with open_memory() as memory:
        memory.remember(SAID, user_id="ana")
    embedder = Flaky()
    embedder.fails_on = "bees"
    with pytest.raises(EmbedderError):
        Memory.reindex(folder, embedder=embedder)
    assert best(open_memory()) == SAID[2]


def test_two_memories_in_one_process_share_their_folder(open_memory, folder):
    first, second = open_memory(), open_memory(folder / ".." / folder.name)
    assert second.recall(BY_MEANING, user_id="ana") == []
    write(first, 2)
    first.close()
    first.close()
    assert best(second) == SAID[2]
    with pytest.raises(MemoristError, match="closed"):
        write(first, 0)


def test_a_process_that_dies_during_a_model_call_loses_nothing(open_modelled, server, folder):
    program = """
from langchain_core.callbacks import BaseCallbackHandler
class Die(BaseCallbackHandler):
    def on_llm_end(self, *_, **__):
        os._exit(9)
memory = Memory(sys.argv[1], model=sys.argv[2], base_url=sys.argv[3], callbacks=[Die()])
memory.remember("I keep bees.", user_id="ana")
"""
    server.always("extractor", facts(fact("The user keeps bees.")))
    assert in_another_process(program, folder, MODEL, server.url).returncode == 9
    memory = open_modelled()
    assert texts(memory.sources(user_id="ana")) == ["I keep bees."]
    memory.flush()
    assert texts(memory.notes(user_id="ana")) == ["The user keeps bees."]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_read_only_folder_names_the_remedy(open_memory, tmp_path):
    # Root ignores permissions unless it gives that capability up.
    prefix = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if prefix and not (shutil.which("setpriv") and subprocess.call([*prefix, "true"]) == 0):
        pytest.skip("root cannot be made to obey permissions here")
    empty, whole, ledger = (tmp_path / name for name in ("empty", "whole", "ledger"))
    empty.mkdir()
    for path in (whole, ledger):
        with open_memory(path) as memory:
            write(memory, 0)
    for path in (empty, whole, *whole.iterdir(), ledger / "ledger.sqlite3"):
        path.chmod(path.stat().st_mode & 0o555)
    program = """
for path in sys.argv[1:]:
    try:
        Memory(path).remember("Hi", user_id="ana")
    except Exception as error:
        print(type(error).__name__, error)
"""
    result = in_another_process(program, empty, empty / "new", whole, ledger, prefix=prefix)
    errors = result.stdout.splitlines()
    assert len(errors) == 4, result
    assert all(error.startswith("StoreError") and "writable" in error for error in errors), errors


def test_a_file_in_place_of_the_folder_is_refused(open_memory, folder):
    folder.write_text("mine")
    with pytest.raises(StoreError, match="another path"):
        open_memory()
    assert folder.read_text() == "mine"


def test_chroma_and_exact_search_agree_and_chroma_holds_no_text(open_memory, tmp_path):
    said = [*SAID, *(f"Crate {number} went to the north depot." for number in range(150))]
    found = []
    for name, settings in (("exact", {}), ("chroma", CHROMA)):
        with open_memory(tmp_path / name, settings=settings) as memory:
            memory.remember(said, user_id="ana-lopes", at="2024-05-07")
            found.append(texts(memory.recall(BY_MEANING, user_id="ana-lopes", k=1)))
    assert found == [[SAID[2]]] * 2
    for path in filter(os.path.isfile, (tmp_path / "chroma" / "chroma").rglob("*")):
        assert b"violin" not in path.read_bytes() and b"ana-lopes" not in path.read_bytes()
    # Last, since opening Chroma without a Memory refills its empty slots from this process.
    assert indexed(tmp_path / "chroma") == [len(said)]


@pytest.mark.parametrize("loss", ["deleted", "torn by a crash", "behind", "ahead"])
def test_a_lost_index_catches_up_by_itself(open_memory, folder, tmp_path, loss):
    index, earlier = folder / "chroma", tmp_path / "earlier"
    with open_memory(settings=CHROMA) as memory:
        write(memory, 0)
    shutil.copytree(folder, earlier)
    with open_memory(settings=CHROMA) as memory:
        write(memory, 1)
    if loss == "ahead":
        shutil.copy(earlier / "ledger.sqlite3", folder)
    elif loss == "torn by a crash":
        (index / "unfinished-write").touch()
        (index / "chroma.sqlite3").write_bytes(b"torn")
    else:
        shutil.rmtree(index)
        if loss == "behind":
            shutil.copytree(earlier / "chroma", index)
    with open_memory(settings=CHROMA) as memory:
        assert memory.recall("city", user_id="ana")[0].text == SAID[0]
        write(memory, 2)
        assert best(memory) == SAID[2]
        count = len(memory.sources(user_id="ana"))
    with closing(ChromaIndex(index, None, max_open=8)) as chroma:
        [name] = chroma.names("")
        nearest = chroma.nearest(name, Embedder(DEFAULT_EMBEDDER).documents(SAID[2:]), 1)
        [[key]] = nearest
        assert chroma.count(name) == count
        assert chroma.holds(name, key, Embedder(DEFAULT_EMBEDDER).documents(SAID[2:])[0])


def test_an_unreadable_index_names_the_command_that_mends_it(open_memory, folder):
    with open_memory(settings=CHROMA) as memory:
        write(memory, 2)
    (folder / "chroma" / "chroma.sqlite3").write_bytes(b"torn" * 2_000)
    with open_memory(settings=CHROMA) as memory, pytest.raises(StoreError, match="reindex"):
        best(memory)
    Memory.reindex(folder)
    assert best(open_memory(settings=CHROMA)) == SAID[2]
