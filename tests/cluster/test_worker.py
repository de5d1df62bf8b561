"""`memorist worker`, and app processes with no worker, on real PostgreSQL and Chroma."""

import asyncio
import itertools
import logging
import signal
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import JobManager
from typer.testing import CliRunner

from memorist import Memory, ModelError, StoreError
from memorist.interfaces.cli import app
from memorist.interfaces.remote import RemoteMemory
from memorist.runtime.jobs import InterruptedJobError, Jobs
from memorist.runtime.worker import Worker
from memorist.stores.ledger.jobs import schema_name
from tests.runtime.test_background import BEES, Held, failures, notes
from tests.support.data import tuning
from tests.support.processes import PATIENCE, QUICK, Command, until
from tests.support.scripted import MODEL, Fault, fact, facts, verbatim

cluster = pytest.mark.cluster
EVERY_SECOND = "* * * * * *"
# Nothing listens there, and no test that names them gets as far as connecting.
UNUSED = {"DATABASE_URL": "postgresql://127.0.0.1:1/none", "CHROMA_URL": "http://127.0.0.1:1"}


@pytest.fixture
def open_app(servers, server):
    """`open_app(**settings)` gives a `Memory` that leaves its queued work to others."""
    server.always("extractor", verbatim)
    with ExitStack() as opened:

        def open_app(**settings):
            given = {"background": False, "model": MODEL, "base_url": server.url}
            return opened.enter_context(Memory(settings=QUICK | servers | given | settings))

        yield open_app


@pytest.fixture
def memory(open_app):
    return open_app()


@pytest.fixture
def start(servers, server, tmp_path):
    """`start(*arguments, **settings)` runs the command in a process of its own."""
    logs = (tmp_path / f"{number}.log" for number in itertools.count())
    with ExitStack() as started:
        yield lambda *arguments, **settings: started.enter_context(
            Command(next(logs), arguments, server, **servers | settings)
        )


@pytest.fixture
def held(open_app, server):
    """The extractor's first call waits until it is released."""
    server.queue("extractor", extractor := Held())
    yield extractor
    extractor.released.set()


@pytest.fixture
def jobs(memory, postgres, servers):
    """`jobs(columns)` reads the queue."""
    table = f"{schema_name(memory._services.store)}.procrastinate_jobs"
    return lambda columns, where="task_name <> 'scrub'": postgres.execute(
        f"SELECT {columns} FROM {table} WHERE {where}", servers["database_url"]
    )


@contextmanager
def working(memory):
    worker, loop = Worker(memory._runner), asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_until_complete, args=(worker.run(),), daemon=True)
    thread.start()
    try:
        yield
        assert thread.is_alive()
    finally:
        loop.call_soon_threadsafe(worker.stop)
        thread.join(PATIENCE)
    loop.close()


@pytest.mark.parametrize(
    ("variables", "options", "remedy"),
    [
        ({}, [], "MEMORIST_DATABASE_URL"),
        (UNUSED | {"CHROMA_URL": ""}, [], "MEMORIST_CHROMA_URL"),
        (UNUSED | {"DATABASE_URL": "sqlite:///ledger"}, [], "needs PostgreSQL"),
        (UNUSED, ["--consolidate", "nightly"], "cron expression"),
        (UNUSED, ["--tune", "0 0 31 2 *"], "cron expression"),
        (UNUSED, ["--tune", ""], "cron expression"),
        (UNUSED, ["--concurrency", "0"], "worker_concurrency"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_opened(variables, options, remedy, data_home):
    env = {f"MEMORIST_{name}": value for name, value in variables.items()}
    result = CliRunner().invoke(app, ["worker", *options], env=env, catch_exceptions=False)
    assert result.exit_code == 2 and remedy in result.stderr
    assert not list(data_home.iterdir())


@cluster
def test_two_workers_do_each_window_once_and_leave_no_job(open_app, memory, server, jobs):
    said = [f"I own {number} goats." for number in range(6)]
    users = [f"user{number}" for number in range(4)]
    for user_id in users:
        memory.remember(said, user_id=user_id, wait=False)
    with working(open_app(window_size=2)), working(open_app(window_size=2)):
        until(lambda: not any(memory.pending(user_id=user_id) for user_id in users))
        until(lambda: not jobs("id"))
    assert [notes(memory, user_id) for user_id in users] == [said] * 4
    assert server.calls("extractor") == 12


@cluster
def test_a_user_has_one_job_at_a_time_which_holds_up_no_other_and_names_no_one(memory, held, jobs):
    with working(memory):
        memory.remember(BEES, user_id="ana", wait=False)
        assert held.asked.wait(PATIENCE)
        memory.remember(BEES, user_id="ana", namespace="work", wait=False)
        memory.remember(BEES, user_id="ben", wait=False)
        until(lambda: notes(memory, "ben"))
        until(lambda: sorted(jobs("status::text")) == [("doing",), ("todo",)])
        rows = str(jobs("*"))
        assert not any(word in rows for word in ("ana", "work", "bees"))
        assert not memory.notes(user_id="ana", namespace="work")
        held.released.set()
        until(lambda: notes(memory) and memory.notes(user_id="ana", namespace="work"))


@cluster
def test_a_worker_waits_for_a_full_window_and_leaves_what_had_no_model(open_app, server):
    memory = open_app(idle_seconds=3600, window_size=2)
    open_app(model=None).remember(["I sail.", "I row."], user_id="cy", wait=False)
    memory.remember(BEES, user_id="ana", session_id="s", wait=False)
    memory.remember([BEES, "I ski."], user_id="ben", wait=False)
    with working(memory):
        until(lambda: notes(memory, "ben"))
        assert server.calls("extractor") == 1
        memory.remember("I swim.", user_id="ana", session_id="s", wait=False)
        assert until(lambda: notes(memory)) == [BEES, "I swim."]
    assert not notes(memory, "cy")


@cluster
def test_a_model_that_is_down_pauses_the_worker(memory, server, caplog):
    server.always("extractor", Fault(503))
    with working(memory):
        memory.remember(BEES, user_id="ana", wait=False)
        until(lambda: "scripted fault" in caplog.text)
        memory.remember(BEES, user_id="ben", wait=False)
        time.sleep(5 * QUICK["poll_seconds"])
    assert server.calls("extractor") == 1 and failures(memory)[0].attempts == 1


@cluster
def test_a_worker_with_no_key_for_its_model_does_not_start(open_app):
    with pytest.raises(ModelError, match="no API key"):
        Worker(open_app(base_url=None)._runner)


@cluster
def test_a_killed_workers_job_goes_to_another(memory, held, start):
    memory.remember(BEES, user_id="ana", wait=False)
    first = start("worker")
    assert held.asked.wait(PATIENCE), first.output
    first.kill()
    with working(memory):
        assert until(lambda: notes(memory)) == [BEES]


@cluster
def test_sigterm_finishes_the_window_in_flight(memory, held, start, jobs):
    memory.remember(BEES, user_id="ana", wait=False)
    worker = start("worker")
    assert held.asked.wait(PATIENCE), worker.output
    worker.process.send_signal(signal.SIGTERM)
    threading.Timer(0.5, held.released.set).start()
    assert worker.process.wait(PATIENCE) == 0, worker.output
    assert notes(memory) == [BEES] and not jobs("id")
    assert "notes added: 1" in worker.output and "bees" not in worker.output


@cluster
def test_work_that_keeps_killing_workers_counts_as_failed(memory, server, postgres, servers):
    memory.remember(BEES, user_id="ana", wait=False)
    Worker(memory._runner)
    [target] = Jobs(memory._runner).to_distil(set())
    left_by_a_third_crash = f"""
        SET search_path TO {schema_name(memory._services.store)};
        INSERT INTO procrastinate_jobs (queue_name, task_name, lock, args, status, attempts)
        VALUES ('default', 'distil', '{target.lock}', '{{"scope": {target.scope}}}', 'doing', 2)"""
    postgres.execute(left_by_a_third_crash, servers["database_url"])
    with working(memory):
        assert "died" in until(lambda: failures(memory))[0].reason
    assert not server.requests


@cluster
def test_a_job_whose_end_was_not_noted_does_not_keep_its_users_lock(memory, monkeypatch):
    lost = []

    async def finish_job(self, job, *rest, real=JobManager.finish_job, **named):
        if job.task_name == "distil" and not lost:
            lost.append(job)
            raise ConnectorException
        await real(self, job, *rest, **named)

    monkeypatch.setattr(JobManager, "finish_job", finish_job)
    with working(memory):
        memory.remember(BEES, user_id="ana", wait=False)
        until(lambda: lost)
        memory.remember("I swim.", user_id="ana", wait=False)
        until(lambda: notes(memory) == [BEES, "I swim."])


@cluster
def test_a_worker_outlasts_a_crash_of_postgresql_and_the_loss_of_its_queue(
    memory, postgres, servers, caplog
):
    with working(memory):
        memory.remember(BEES, user_id="ana", wait=False)
        until(lambda: notes(memory))
        postgres.stop(crash=True)
        until(lambda: "Connecting to PostgreSQL again" in caplog.text)
        postgres.start()
        memory.remember(BEES, user_id="ben", wait=False)
        until(lambda: notes(memory, "ben"))
        drop = f"DROP SCHEMA {schema_name(memory._services.store)} CASCADE"
        postgres.execute(drop, servers["database_url"])
        memory.remember(BEES, user_id="cy", wait=False)
        until(lambda: notes(memory, "cy"))


@cluster
def test_a_role_that_may_not_create_a_schema_is_told_what_to_ask_for(open_app, postgres, servers):
    url = servers["database_url"]
    role = f"role_{url.rpartition('/')[2]}"
    postgres.execute(f"CREATE ROLE {role} LOGIN; GRANT ALL ON SCHEMA public TO {role}", url)
    memory = open_app(database_url=url.replace("memorist@", f"{role}@"))
    with pytest.raises(StoreError, match="owner run: CREATE SCHEMA") as raised:
        Worker(memory._runner)
    postgres.execute(str(raised.value).partition("owner run: ")[2], url)
    with working(memory):
        memory.remember(BEES, user_id="ana", wait=False)
        assert until(lambda: notes(memory)) == [BEES]


@cluster
def test_notes_are_consolidated_on_schedule(open_app):
    memory = open_app(model=None, consolidate_schedule=EVERY_SECOND)
    memory.add_facts(BEES, user_id="ana", at="2020-01-01")
    [before] = memory.notes(user_id="ana")
    with working(memory):
        until(lambda: memory.notes(user_id="ana")[0].importance < before.importance)


@cluster
def test_users_are_tuned_on_schedule_but_only_on_new_feedback(open_app, caplog):
    caplog.set_level(logging.INFO, "memorist")
    memory = open_app(model=None, tune_schedule=EVERY_SECOND, policy=tuning.FAULTY)
    for asked in tuning.fill(memory):
        memory.feedback(asked["question"], user_id="ana", useful=asked["evidence"])
    memory.remember(BEES, user_id="ben")
    stopping = Jobs(memory._runner)
    stopping.stopping.set()
    [target] = stopping.to_tune()
    with pytest.raises(InterruptedJobError):
        stopping.tune(target.scope)
    with working(memory):
        until(lambda: "version 1 is in force" in caplog.text)
    assert len(memory.policy_history(user_id="ana")) == 1 and not memory.policy_history()
    Jobs(memory._runner).tune(target.scope)
    assert caplog.text.count("tuned;") == 1


@cluster
def test_a_worker_drops_a_forgotten_users_collection(open_app):
    memory = open_app(model=None, exact_search_limit=0, index_batch=1)
    store = memory._services.store
    memory.remember(BEES, user_id="ana")
    memory.forget_user("ana")
    assert store.index.names(store._prefix)
    with working(memory):
        until(lambda: not store.index.names(store._prefix))


@cluster
def test_a_job_for_a_forgotten_user_does_nothing(memory, server):
    memory.remember(BEES, user_id="ana", wait=False)
    jobs = Jobs(memory._runner)
    [target] = until(lambda: jobs.to_distil(set()))
    memory.forget_user("ana")
    for job in (jobs.distil, jobs.consolidate, jobs.tune):
        job(target.scope)
    assert not server.requests and not memory.users()


@cluster
def test_with_no_worker_an_app_passes_a_busy_user_and_takes_over_from_a_dead_process(
    open_app, memory, held, start
):
    memory.remember(BEES, user_id="ana", wait=False)
    other = start("serve", "--port", "0", idle_seconds=0.01, poll_seconds=3600)
    assert held.asked.wait(PATIENCE), other.output
    open_app(background=True)
    # Through the other process, so that only a look in the ledger can find it.
    with RemoteMemory(other.url) as remote:
        remote.remember(BEES, user_id="ben", wait=False)
    assert until(lambda: notes(memory, "ben")) and not notes(memory)
    other.kill()
    assert until(lambda: notes(memory)) == [BEES]


@cluster
def test_a_window_is_stored_once_though_a_restart_let_two_processes_distil_it(
    memory, server, start, postgres
):
    asked, released = threading.Event(), threading.Event()

    def in_other_words(request):
        asked.set()
        released.wait(PATIENCE)
        return facts(fact("The user has bees to keep, as a beekeeper does."))

    server.queue("extractor", in_other_words)
    memory.remember(BEES, user_id="ana", wait=False)
    worker = start("worker")
    assert asked.wait(PATIENCE), worker.output
    postgres.restart()
    assert memory.flush().added
    released.set()
    worker.says("Scope 1")
    assert notes(memory) == [BEES]
