"""One store on real servers, opened as by several processes, while the servers misbehave."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from langchain_core.embeddings import DeterministicFakeEmbedding
from typer.testing import CliRunner

from memorist import Memory
from memorist.domain.checks import Owner
from memorist.domain.errors import StoreError
from memorist.interfaces.cli import app
from memorist.stores import opening
from memorist.stores.indexes.chroma import ChromaIndex
from memorist.stores.ledger import policies, tables
from memorist.stores.ledger.database import Database
from memorist.stores.ledger.postgres import MAX_THREADS
from memorist.stores.store import mark_rewritten
from tests.support.erasing import ANA, MARKER, SECRET, every_read
from tests.support.reading import ids, texts

pytestmark = pytest.mark.cluster

OWNER = Owner("ana")
CHROMA = {"index_batch": 1, "exact_search_limit": 0, "background": False}
CRATES = [f"Crate {number} went to the depot." for number in range(40)]


class Hashed(DeterministicFakeEmbedding):
    """Its parent seeds NumPy's global generator, which threads would share."""

    def _get_embedding(self, seed):
        return np.random.default_rng(seed).normal(size=self.size).tolist()


@pytest.fixture
def process(servers, monkeypatch):
    """Each call gives a `Memory` with connections, locks and a search cache of its own."""

    class Unshared(dict):
        """A store that is open already is set aside, and never found again."""

        def __contains__(self, place):
            if super().__contains__(place):
                self[object()] = self.pop(place)
            return False

    monkeypatch.setattr(opening, "_open", Unshared())
    made = []

    def open_one(**settings):
        made.append(Memory(**servers, embedder=Hashed(size=16), settings=CHROMA | settings))
        return made[-1]

    yield open_one
    for memory in made:
        memory.close()


def store(memory):
    return memory._services.store


def together(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return [future.result() for future in [pool.submit(call) for call in calls]]


def each_finds_itself(memory):
    """Whether a search by each passage's own vector, through Chroma, gives that passage."""
    with store(memory).read(OWNER) as view:
        everything = np.arange(view.cache.passages.size)
        allowed = np.ones(len(everything), bool)
        found = [view.nearest(vector[None], allowed, 1)[0] for vector in view.vectors(everything)]
        return np.concatenate(found).tolist() == everything.tolist()


def indexed(memory):
    index = store(memory).index
    return [index.count(name) for name in index.names(store(memory)._prefix)]


def test_processes_that_start_together_build_exactly_the_declared_tables(postgres):
    url = sa.make_url(postgres.new_database())
    for database in together(*[lambda: Database(url)] * 3):
        with closing(database), database.read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_an_unfit_database_names_the_remedy_and_no_password(postgres):
    latin = postgres.new_database("ENCODING 'LATIN1' TEMPLATE template0")
    for url, remedy in ((latin, "UTF8"), (postgres.url("absent"), "must exist")):
        with pytest.raises(StoreError, match=remedy) as refusal:
            Database(sa.make_url(url.replace("@", ":hunter2@") + "?password=hunter2"))
        assert "hunter2" not in str(refusal.value)


def test_a_nul_is_kept_wherever_sqlite_keeps_it(process):
    memory = process()
    record = dict.fromkeys(("text", "title", "place"), "a\0b")
    # A caller's own would be refused.
    names = dict.fromkeys(("role", "speaker", "kind"), "c\0d")
    memory._services.redact = lambda source: source.model_copy(update=names)
    memory.add_records([record | {"metadata": {"a\0": "b\0"}}], **ANA)
    [source] = memory.sources(**ANA)
    assert source.model_dump(include={*record, *names}) == record | names
    assert ids(memory.recall("a\0b", where={"a\0": "b\0"}, **ANA)) == [source.id]


def test_users_are_paged_in_sqlites_order(process):
    memory, names = process(), ["Zoe", "_x", "ana", "Ángel"]
    for name in names:
        memory.remember("Hello.", user_id=name)
    assert memory.users() == names
    assert memory.users(after="_x") == names[2:]


def test_writers_that_fill_one_collection_together_leave_no_gap(process):
    def write(memory, share):
        return [memory.remember(text, **ANA).failed for text in share]

    memories = [process() for _ in range(3)]
    calls = [lambda m=m, n=n: write(m, CRATES[n:18:3]) for n, m in enumerate(memories)]
    assert together(*calls) == [[[]] * 6] * 3
    for memory in memories:
        assert sorted(texts(memory.sources(**ANA))) == sorted(CRATES[:18])
    assert indexed(memories[0]) == [18]
    assert each_finds_itself(memories[1])


def test_what_one_forgets_leaves_anothers_reads_and_caches(process):
    first, second = process(), process()
    [secret, _] = first.remember([SECRET, "I keep bees."], **ANA).stored
    assert MARKER in every_read(second)
    first.forget(secret.id, **ANA)
    # Real processes would not have shared the first one's purge.
    second._services.embedder.query(SECRET)
    store(second)._next_look = 0
    second.sources(user_id="ben")
    assert not second._services.embedder._recent and OWNER not in store(second)._cached
    assert MARKER not in every_read(second)
    together(first.flush, second.flush)
    assert indexed(first) == [1]


def test_an_older_read_cannot_put_forgotten_vectors_back(process):
    reader, forgetter = process(), process()
    reader.remember(SECRET, **ANA)
    with ThreadPoolExecutor(1) as pool:
        with store(reader).read(OWNER) as view:
            forgetter.forget_user("ana")
            flush = pool.submit(forgetter.flush)
            with pytest.raises(TimeoutError):
                flush.result(0.5)
            assert view.fill_index() == 1
        flush.result()
    assert indexed(forgetter) == []


def test_forgetting_a_user_does_not_deadlock_with_an_edit_of_theirs(process, postgres):
    first, second = process(), process()
    for namespace in "ab":
        first.remember(SECRET, namespace=namespace, **ANA)
    with ThreadPoolExecutor(1) as pool:
        with store(second).write(Owner("ana", "b")) as ledger:
            forgetting = pool.submit(first.forget_user, "ana")
            while not postgres.execute("SELECT 1 FROM pg_locks WHERE NOT granted"):
                assert not forgetting.done()
            mark_rewritten(ledger)
        assert len(forgetting.result().sources) == 2


def test_global_policy_versions_get_distinct_numbers(process):
    stores = [store(process()) for _ in range(2)] * 4
    numbers = together(*[lambda s=s: policies.promote(s, None, None, "test") for s in stores])
    assert sorted(numbers) == list(range(1, 9))


def test_one_process_has_a_users_turn_until_it_lets_go_or_dies(process):
    first, second = store(process()), store(process())
    with first.user_lock(OWNER):
        with first.user_lock(OWNER):
            assert not second.is_busy(Owner("ben"))
        assert second.is_busy(OWNER) and not first.is_busy(OWNER)
    with second.user_lock(OWNER):
        assert first.is_busy(OWNER)
        second.database.close()
        with first.user_lock(OWNER):
            assert second.is_busy(OWNER)


def test_many_threads_share_a_bounded_number_of_connections(process, postgres, servers):
    shared, threads = store(process()), 4 * MAX_THREADS
    all_have_turns, all_inside = threading.Barrier(threads), threading.Barrier(MAX_THREADS)
    listed = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database()"

    def nested(owner):
        with shared.user_lock(owner):
            all_have_turns.wait(60)
            with shared.rows(owner):
                is_first = all_inside.wait(60) == 0
                with shared.rows(owner):
                    return len(postgres.execute(listed, servers["database_url"])) if is_first else 0

    seen = together(*[lambda n=n: nested(Owner(f"u{n}")) for n in range(threads)])
    assert MAX_THREADS < max(seen) < 3 * MAX_THREADS


def test_the_embedder_and_languages_stay_while_another_process_is_connected(process, servers):
    memory = process()
    memory.remember(CRATES[:3], **ANA)
    other = {"embedder": Hashed(size=8), "settings": servers}
    with pytest.raises(StoreError, match="Close every Memory"):
        Memory.reindex(**other)
    with pytest.raises(StoreError, match="close every Memory"):
        process(languages=["de"])
    memory.close()
    assert Memory.reindex(**other) == 3


def test_a_crash_of_postgresql_is_an_error_and_then_forgiven(process, postgres):
    memory = process()
    memory.remember(CRATES[0], **ANA)
    with store(memory).user_lock(OWNER):
        postgres.stop(crash=True)
    with pytest.raises(StoreError, match="running and reachable"):
        memory.remember(CRATES[1], **ANA)
    postgres.start()
    memory.add_facts([CRATES[1]], **ANA)
    assert texts(memory.sources(**ANA)) == CRATES[:2]


def test_chroma_may_crash_or_lose_its_disk_under_open_processes(process, chroma):
    first, second = process(), process()
    first.remember(CRATES[:20], **ANA)
    assert each_finds_itself(second)
    chroma.stop(crash=True)
    receipt = first.remember(CRATES[20], **ANA)
    assert receipt.stored and ids(receipt.failed) == ["index"]
    chroma.start()
    assert each_finds_itself(first) and each_finds_itself(second)
    chroma.empty()
    # Part of it, so that a search that trusted its last count would get wrong answers.
    with store(first).read(OWNER) as view:
        view.fill_index(5)
    assert each_finds_itself(second)
    assert indexed(first) == [21]


def test_a_collection_emptied_during_a_fill_gets_no_gap(chroma):
    vectors = np.eye(4, dtype=np.float32)
    with closing(ChromaIndex(None, chroma.url, max_open=2)) as index:
        assert index.add("emptied", [1, 2], vectors[:2])
        index.erase({"emptied", "never-there"})
        assert not index.add("emptied", [3, 4], vectors[2:], after=2)
        assert index.keys("emptied") == set()


def test_a_ledger_put_back_to_a_backup_does_not_keep_later_vectors(process, postgres, servers):
    with process() as memory:
        memory.remember(CRATES[:5], **ANA)
    name = servers["database_url"].rpartition("/")[2]
    backup = postgres.new_database(f"TEMPLATE {name}")
    with process() as memory:
        memory.remember(CRATES[5:20], **ANA)
    servers["database_url"] = backup
    restored = process()
    restored.remember(CRATES[20:], **ANA)
    assert each_finds_itself(restored)


def test_a_chroma_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr("memorist.stores.indexes.chroma.TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        index = ChromaIndex(None, f"http://127.0.0.1:{silent.getsockname()[1]}", max_open=2)
        with pytest.raises(StoreError, match="timed out"):
            index.count("user-a")


def test_an_evaluation_scores_the_same_on_the_servers_and_leaves_nothing(
    process, servers, postgres, tmp_path, monkeypatch
):
    said = ["I keep bees.", "My violin needs strings.", "We moved to Porto."]
    turns = [{"speaker": "Ana", "dia_id": f"D1:{n}", "text": t} for n, t in enumerate(said, 1)]
    talk = {"speaker_a": "Ana", "speaker_b": "Ben", "session_1": turns}
    talk["session_1_date_time"] = "1:56 pm on 8 May, 2023"
    asked = {"question": "Which instrument?", "answer": "violin", "evidence": ["D1:2"]}
    sample = {"sample_id": "one", "conversation": talk, "qa": [asked | {"category": 4}]}
    (tmp_path / "talk.json").write_text(json.dumps([sample]))
    own = process()
    own.remember(SECRET, user_id="evaluation")
    for name, value in (servers | CHROMA).items():
        monkeypatch.setenv(f"MEMORIST_{name.upper()}", str(value))
    nearest, remote = ChromaIndex.nearest, []
    monkeypatch.setattr(
        ChromaIndex, "nearest", lambda i, *rest: remote.append(i.is_remote) or nearest(i, *rest)
    )
    before, rankings = store(own).index.names(""), []
    for flags in ([], ["--on-servers"]):
        details = tmp_path / f"details{len(flags)}"
        command = ["eval", "locomo", str(tmp_path / "talk.json"), "--details", str(details)]
        result = CliRunner().invoke(app, [*command, *flags])
        assert result.exit_code == 0, result.output
        assert set(remote) == {bool(flags)}
        remote.clear()
        rankings.append(json.loads(details.read_text())["rankings"])
    assert rankings[0] == rankings[1]
    assert store(own).index.names("") == before
    schemas = "SELECT 1 FROM pg_namespace WHERE nspname LIKE 'memorist%'"
    assert postgres.execute(schemas, servers["database_url"]) == []
    assert texts(own.sources(user_id="evaluation")) == [SECRET]
