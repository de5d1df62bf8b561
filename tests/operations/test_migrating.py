"""`memorist migrate`, from a real folder to real servers."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from memorist import InvalidInputError, Memory, Settings, StoreError
from memorist.interfaces.cli import app
from memorist.operations.migrate import migrate
from tests.support.data.exports import reads
from tests.support.data.moving import (
    IN_CHROMA,
    SECRET,
    fill_every_table,
    index_sizes,
    ledger_rows,
    said,
)

cluster = pytest.mark.cluster
KILLED_WHILE_COPYING = """
import os, signal
from memorist import Settings
from memorist.operations.migrate import migrate
migrate(Settings(), lambda done, total: done > 4 and os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.fixture
def small(open_memory, folder):
    with open_memory() as memory:
        memory.remember(said("I live in Porto.", "My cat is called Miso."), user_id="ana")
    return folder


@pytest.fixture
def move(folder, servers):
    return lambda *progress: migrate(Settings(path=folder, **servers, **IN_CHROMA), *progress)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def sources_in(postgres, servers):
    return postgres.execute("SELECT count(*) FROM sources", servers["database_url"])[0][0]


@cluster
def test_every_row_and_read_is_the_same_and_the_folder_is_untouched(
    open_modelled, server, folder, servers, move
):
    with open_modelled(settings=IN_CHROMA) as memory:
        fill_every_table(memory, server)
        before, rows = reads(memory), ledger_rows(memory)
    assert [name for name, held in rows.items() if not held] == []
    untouched, steps = files(folder), []
    moved = move(lambda *step: steps.append(step))
    assert files(folder) == untouched
    assert moved.copied
    assert moved.rows["passages"] == len(rows["passages"])
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]
    with Memory(**servers, settings=IN_CHROMA) as memory:
        held, wanted = index_sizes(memory)
        assert held == wanted
        copied = ledger_rows(memory)
        # Closing the folder noted that its forgotten bytes were erased.
        assert set(rows.pop("properties")) <= set(copied.pop("properties"))
        assert copied == rows
        assert reads(memory) == before
        assert not memory.remember(said(SECRET), user_id="cleo").stored
        assert memory.remember(said("I have a new bicycle."), user_id="cleo").stored


@cluster
def test_a_forgotten_users_key_is_not_given_out_again(open_memory, small, servers, postgres, move):
    with open_memory() as memory:
        memory.remember("Hello.", user_id="gone")
        memory.forget_user("gone")
    move()
    with Memory(**servers) as memory:
        memory.remember("Hello.", user_id="ben")
    keys = postgres.execute("SELECT key, user_id FROM scopes", servers["database_url"])
    assert sorted(keys) == [(1, "ana"), (3, "ben")]


@cluster
def test_the_command_can_be_repeated(small, servers, monkeypatch):
    monkeypatch.setenv("MEMORIST_DATABASE_URL", servers["database_url"].replace("@", ":hush@"))
    command = ["migrate", "--path", str(small), "--chroma-url", servers["chroma_url"]]
    first = CliRunner().invoke(app, command, catch_exceptions=False)
    assert first.stdout.startswith("Copied to postgresql://")
    assert "2 sources" in first.stdout
    again = CliRunner().invoke(app, [*command, "--json"], catch_exceptions=False)
    moved = json.loads(again.stdout)
    assert (moved["copied"], moved["rows"]["sources"]) == (False, 2)
    assert "hush" not in first.output + again.output


@cluster
def test_a_kill_leaves_the_target_empty_and_the_next_run_finishes(
    small, servers, postgres, move, monkeypatch
):
    for name, value in (servers | {"path": small}).items():
        monkeypatch.setenv(f"MEMORIST_{name.upper()}", str(value))
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_COPYING])
    assert killed.returncode == -signal.SIGKILL
    assert sources_in(postgres, servers) == 0
    assert move().copied
    assert sources_in(postgres, servers) == 2


@cluster
def test_an_index_that_failed_is_finished_by_the_next_run(small, servers, chroma, move):
    with pytest.raises(StoreError, match="copied and verified, but its index is unfinished"):
        move(lambda *_: chroma.stop())
    chroma.start()
    assert not move().copied
    with Memory(**servers, settings=IN_CHROMA) as memory:
        assert index_sizes(memory) == ([2], [2])


@cluster
def test_a_copy_that_differs_is_not_kept(small, servers, postgres, move):
    Memory(**servers).close()
    postgres.execute(
        "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN NEW.body = replace(NEW.body, 'Porto', 'Porta'); RETURN NEW; END$$; "
        "CREATE TRIGGER spoil BEFORE INSERT ON sources FOR EACH ROW EXECUTE FUNCTION spoil()",
        servers["database_url"],
    )
    with pytest.raises(StoreError, match=r"did not match the store \(in sources\)"):
        move()
    assert sources_in(postgres, servers) == 0


@cluster
def test_a_target_with_another_store_is_refused(small, servers, move):
    with Memory(**servers) as memory:
        memory.remember("I was here first.", user_id="ben")
    with pytest.raises(StoreError, match="already holds another store"):
        move()
    with Memory(**servers) as memory:
        assert memory.users() == ["ben"]


@cluster
def test_an_empty_target_is_refused_only_while_it_is_open(small, servers, move):
    with Memory(**servers), pytest.raises(StoreError, match="Stop every server"):
        move()
    assert move().copied


@cluster
def test_a_process_that_opens_the_target_meanwhile_gets_the_copy(small, servers, move):
    def secret(**place):
        with Memory(**place) as memory:
            return memory._services.store.secret

    opening = []
    with ThreadPoolExecutor(1) as pool:
        move(lambda *_: opening or opening.append(pool.submit(secret, **servers)))
    assert opening[0].result() == secret(path=small)


@cluster
def test_a_second_move_does_not_bring_back_what_the_servers_forgot(small, servers, move):
    move()
    with Memory(**servers) as memory:
        memory.forget_user("ana")
    with pytest.raises(StoreError, match="already moved"):
        move()
    with Memory(**servers) as memory:
        assert memory.users() == []


@cluster
def test_the_collections_of_an_abandoned_copy_are_replaced(small, servers, postgres, move):
    move()
    with Memory(**servers, settings=IN_CHROMA) as memory:
        memory.remember("This was a trial run.", user_id="ana")
        memory.flush()
    servers["database_url"] = postgres.new_database()
    move()
    with Memory(**servers, settings=IN_CHROMA) as memory:
        assert index_sizes(memory) == ([2], [2])


@cluster
def test_a_folder_in_use_is_refused(small, open_memory, move):
    open_memory()
    with pytest.raises(StoreError, match="open in another process"):
        move()


@cluster
@pytest.mark.parametrize("down", ["postgres", "chroma"])
def test_a_server_that_is_down_is_named_and_nothing_is_copied(down, small, move, request):
    stopped = request.getfixturevalue(down)
    stopped.stop()
    with pytest.raises(StoreError, match=f"127.0.0.1:{stopped.port}.* is running"):
        move()
    stopped.start()
    assert move().copied


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({"database_url": None}, "Name both servers"),
        ({"chroma_url": None}, "Name both servers"),
        ({"database_url": "sqlite:///other.sqlite3"}, "only move to PostgreSQL"),
        ({"database_url": "hush"}, "only move to PostgreSQL"),
        ({"database_url": "postgresql://ana:hush@127.0.0.1:port/x"}, "only move to PostgreSQL"),
        ({}, "There is no store in"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_opened(given, remedy, folder, server):
    mock = {"database_url": server.url.replace("http", "postgresql"), "chroma_url": server.url}
    with pytest.raises(InvalidInputError, match=remedy) as refused:
        migrate(Settings(path=folder, **mock | given))
    assert "hush" not in str(refused.value)
    assert not folder.exists()
