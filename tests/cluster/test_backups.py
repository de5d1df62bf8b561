"""The backup, restore, sizing and erasure steps of docs/deployment.md, on real servers."""

import os
import subprocess
from itertools import islice

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist import Memory, Settings
from memorist.evaluation.bench.texts import SESSION_TURNS, sessions
from memorist.operations.migrate import migrate
from tests.support.cluster import Chroma, Postgres, postgres_program
from tests.support.data.exports import reads
from tests.support.data.moving import (
    IN_CHROMA,
    SECRET,
    fill_every_table,
    index_sizes,
    ledger_rows,
    said,
)
from tests.support.scripted import MODEL

pytestmark = pytest.mark.cluster


def run(program, url, *options, input=None):
    command = [postgres_program(program), "--dbname", url, *options]
    return subprocess.run(command, input=input, stdout=subprocess.PIPE, check=True).stdout


def dump(url, format="custom"):
    return run("pg_dump", url, f"--format={format}", "--exclude-schema=memorist_jobs_*")


def holds(folder, *needles):
    files = (path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return any(needle in content for content in files for needle in needles)


def test_a_dump_of_the_ledger_alone_restores_everything(servers, postgres, chroma, server):
    with Memory(**servers, model=MODEL, base_url=server.url, settings=IN_CHROMA) as memory:
        fill_every_table(memory, server)
        backup = dump(servers["database_url"])
        rows, before = ledger_rows(memory), reads(memory)
        memory.remember("I live in Lima now, and keep no bees.", user_id="ana")
    postgres.drop_database(servers["database_url"])
    chroma.empty()

    url = postgres.new_database()
    run("pg_restore", url, "--no-owner", "--single-transaction", input=backup)
    with Memory(database_url=url, chroma_url=chroma.url, settings=IN_CHROMA) as memory:
        assert ledger_rows(memory) == rows
        assert reads(memory) == before
        memory.flush()
        held, wanted = index_sizes(memory)
        assert held == wanted
        assert not memory.remember(said(SECRET), user_id="cleo").stored
        assert memory.remember("I ride a tandem.", user_id="ana").stored
        assert "tandem" in memory.recall("bicycle for two", user_id="ana")[0].text


def test_the_room_that_a_source_takes(folder, servers, postgres, chroma):
    """With -s, it prints the figures of the page's sizing table."""

    def sizes():
        ledger = postgres.execute("SELECT pg_database_size(current_database())", url)[0][0]
        index = sum(path.stat().st_size for path in chroma.data.rglob("*") if path.is_file())
        return {"PostgreSQL": ledger, "dump": len(dump(url)), "Chroma": index}

    count, url = int(os.environ.get("SOURCES", 300)), servers["database_url"]
    with Memory(folder, embedder=DeterministicFakeEmbedding(size=384)) as memory:
        for session in islice(sessions(), count // SESSION_TURNS):
            texts = (turn.text for turn in session.turns)
            memory.remember(said(*texts), user_id="ana", session_id=session.id)
    Memory(**servers).close()
    empty = sizes()
    migrate(Settings(path=folder, **servers))
    each = {name: (size - empty[name]) // count for name, size in sizes().items()}
    print(f"Bytes for each of {count:,} sources: {each}")
    # A user's message also has a vector for each sentence.
    assert 384 * 4 < each["dump"] < each["PostgreSQL"] < 8_000


def test_what_forget_leaves_in_the_servers_files_and_what_removes_it():
    # Servers of its own, whose files no other test has written to.
    with Postgres() as postgres, Chroma() as chroma:
        url, text = postgres.new_database(), SECRET.encode()
        place = {"database_url": url, "chroma_url": chroma.url, "settings": IN_CHROMA}
        with Memory(**place) as memory:
            # Many, since Chroma soon reuses the space of a few.
            secrets = [f"{SECRET} It is number {number}." for number in range(40)]
            memory.remember(said(*secrets), user_id="ana", session_id="keys")
            vectors = [row[0] for row in postgres.execute("SELECT vector FROM passages", url)]
            memory.remember("I like tea.", user_id="ana")
            memory.flush()
            postgres.execute("ANALYZE", url)
            assert holds(chroma.data, *vectors)
            assert text in dump(url, "plain")
            memory.forget(session_id="keys", user_id="ana")
            memory.flush()
        postgres.execute("CHECKPOINT")
        assert text not in dump(url, "plain")
        assert holds(postgres.data / "base", text)
        assert holds(chroma.data, *vectors)
        assert not holds(chroma.data, text)

        run("psql", url, "-c", "ANALYZE", "-c", "VACUUM FULL", "-c", "CHECKPOINT")
        assert not holds(postgres.data / "base", text)
        assert holds(postgres.data / "pg_wal", text)

        chroma.empty()
        with Memory(**place) as memory:
            memory.flush()
            assert index_sizes(memory) == ([1], [1])
        assert not holds(chroma.data, *vectors)
