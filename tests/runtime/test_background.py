"""`wait=False`, the background thread, and `flush`."""

import threading
import time
from contextlib import contextmanager

import pytest
from langchain_core.callbacks import BaseCallbackHandler

from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.settings import Settings
from memorist.runtime import background
from memorist.runtime.pending import SECOND, find_due
from memorist.stores.ledger import work
from memorist.workflows.remember import route
from tests.support.reading import texts
from tests.support.scripted import Fault, verbatim

PATIENCE = 120
SOON = {"idle_seconds": 0.01, "transport_attempts": 1}
NEVER_IDLE = {"idle_seconds": 3600}
BEES = "I keep bees."


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
    return result


def threads():
    return {thread for thread in threading.enumerate() if thread.name == background.THREAD_NAME}


def notes(memory, user_id="ana"):
    return texts(memory.notes(user_id=user_id))


def failures(memory, user_id="ana"):
    return [item for item in memory.pending(user_id=user_id) if item.attempts]


class Held:
    """An extractor that answers only once it is released."""

    def __init__(self):
        self.asked, self.released = threading.Event(), threading.Event()

    def __call__(self, request):
        self.asked.set()
        assert self.released.wait(PATIENCE)
        return verbatim(request)


@pytest.fixture(autouse=True)
def _verbatim(server):
    server.always("extractor", verbatim)


@pytest.fixture
def held(server):
    server.always("extractor", extractor := Held())
    yield extractor
    extractor.released.set()


@pytest.mark.slow
def test_turns_are_accepted_and_searchable_while_the_model_is_busy(open_modelled, server, held):
    memory = open_modelled(settings=NEVER_IDLE | {"coverage_check": False})
    said = [f"Crate {number} went to the north depot." for number in range(100)]
    for text in said:
        receipt = memory.remember(text, user_id="ana", session_id="s", wait=False)
        assert receipt.stored and receipt.pending and not receipt.usage.calls
    assert held.asked.wait(PATIENCE)
    assert memory.recall("Crate 99", user_id="ana")[0].text == said[99]
    held.released.set()
    until(lambda: len(memory.pending(user_id="ana")) == 20)
    assert server.calls("extractor") == 2
    memory.flush()
    assert (server.calls("extractor"), notes(memory)) == (3, said)


def test_an_idle_session_is_distilled_for_callbacks_to_see_and_the_thread_ends(open_modelled):
    seen, before = [], threads()

    class Watch(BaseCallbackHandler):
        def on_chat_model_start(self, *_, metadata, **__):
            seen.append((metadata["user_id"], metadata["agent"]))

    memory = open_modelled(settings=SOON, callbacks=[Watch()])
    memory.remember(BEES, user_id="ana", wait=False)
    assert until(lambda: notes(memory)) == [BEES]
    assert seen == [("ana", "extractor")]
    until(lambda: threads() <= before)


def test_work_queued_through_the_graph_is_taken_up_too(open_modelled):
    memory = open_modelled(settings=SOON)
    memory.graphs.remember.invoke({"user_id": "ana", "messages": BEES, "wait": False})
    assert until(lambda: notes(memory)) == [BEES]


def test_stated_facts_need_no_model(open_memory):
    memory = open_memory(settings=SOON)
    memory.add_facts(BEES, user_id="ana", wait=False)
    assert until(lambda: notes(memory)) == [BEES]


def test_no_thread_starts_unless_needed_and_allowed(open_modelled, open_memory, tmp_path):
    before = threads()
    open_modelled(tmp_path / "a").remember(BEES, user_id="ana")
    open_memory(tmp_path / "b").remember(BEES, user_id="ana", wait=False)
    off = open_modelled(tmp_path / "c", settings={"background": False})
    off.remember(BEES, user_id="ana", wait=False)
    assert threads() <= before
    assert off.flush().added


def test_queued_work_resumes_after_a_restart_but_not_for_a_short_read(open_modelled, server):
    with open_modelled(settings={"background": False, "window_size": 1}) as memory:
        memory.remember(BEES, user_id="ana", wait=False)
    with open_modelled(settings=NEVER_IDLE | {"window_size": 1}) as memory:
        assert memory.recall("bees", user_id="ana")
    assert not server.requests
    memory = open_modelled(settings=SOON)
    assert until(lambda: notes(memory)) == [BEES]


def test_work_stored_with_no_model_waits_for_flush(open_memory, open_modelled):
    with open_memory() as memory:
        memory.remember(BEES, user_id="ana")
    memory = open_modelled(settings=SOON)
    memory.remember("I live in Porto.", user_id="ana", wait=False)
    assert until(lambda: notes(memory)) == ["I live in Porto."]
    assert [item.state for item in memory.pending(user_id="ana")] == ["waiting"]
    memory.flush()
    assert BEES in notes(memory)


def test_only_full_idle_or_retried_runs_are_due():
    settings = Settings(window_size=3, idle_seconds=30)

    def due(moment, *rows):
        queued = [work.Queued(n, f"m{n}", "extract", *row) for n, row in enumerate(rows)]
        found = find_due(queued, lambda ids: {}, moment * SECOND, settings)
        return [row.key for row in found.window] or found.next_at / SECOND

    assert due(20, (0, 0, "a"), (0, 10 * SECOND, "a")) == 40
    assert due(35, (0, 0, "a"), (0, 10 * SECOND, "b")) == [0]
    assert due(0, *[(0, 0, "a")] * 4) == [0, 1, 2]
    assert due(50, (1, 60 * SECOND, "a")) == 60
    assert due(50, (1, 60 * SECOND, "a"), (0, 0, "a")) == [1]
    assert due(60, (1, 60 * SECOND, "a")) == [0]


def test_a_window_also_fills_by_its_characters(open_modelled):
    memory = open_modelled(settings=NEVER_IDLE | {"window_chars": 200})
    said = [f"I keep {animal} {'very ' * 25}happily." for animal in ("bees", "goats")]
    memory.remember(said, user_id="ana", wait=False)
    assert until(lambda: notes(memory)) == said[:1]


def test_a_source_that_keeps_failing_is_parked_reported_and_can_be_retried(
    open_modelled, server, monkeypatch
):
    monkeypatch.setattr(work, "_FIRST_BACKOFF", 1)
    server.always("extractor", lambda r: "nonsense" if "poison" in r.input else verbatim(r))
    memory = open_modelled(settings=SOON | {"window_size": 2, "window_overlap": 0})
    memory.remember(["I store poison.", BEES], user_id="ana", wait=False)
    until(lambda: [item.state for item in memory.pending(user_id="ana")] == ["parked"])
    assert notes(memory) == [BEES] and "bad replies" in failures(memory)[0].reason
    calls = server.calls("extractor")
    [entry] = memory.flush().failed
    assert "parked=True" in entry.reason and server.calls("extractor") == calls
    assert memory.flush(parked=True).failed and failures(memory)[0].state == "parked"
    server.always("extractor", verbatim)
    assert memory.flush(parked=True).added and not memory.pending(user_id="ana")


def test_an_outage_pauses_every_user_until_the_model_answers(open_modelled, server):
    server.always("extractor", Fault(503))
    memory = open_modelled(settings=SOON)
    memory.remember(BEES, user_id="ana", wait=False)
    assert "scripted fault" in until(lambda: failures(memory))[0].reason
    for user_id in ("ben", "cy"):
        memory.remember(BEES, user_id=user_id, wait=False)
    time.sleep(0.3)
    assert server.calls("extractor") == 1
    server.always("extractor", verbatim)
    memory.remember(BEES, user_id="di")
    until(lambda: notes(memory, "ben") and notes(memory, "cy"))
    assert failures(memory), "Its own back-off is not over."


def test_flush_gives_up_on_a_model_that_is_down_for_everyone(open_modelled, server):
    server.always("extractor", Fault(503))
    memory = open_modelled(settings=SOON | {"background": False})
    for user_id in "abcde":
        memory.remember(BEES, user_id=user_id, wait=False)
    assert (len(memory.flush().pending), server.calls("extractor")) == (5, 3)


@pytest.mark.parametrize("in_background", [True, False])
def test_one_users_crash_is_recorded_and_stops_no_other(open_modelled, monkeypatch, in_background):
    def commit(services, owner, *rest, real=route.commit_draft):
        return 1 / 0 if owner.user_id == "ana" else real(services, owner, *rest)

    monkeypatch.setattr(route, "commit_draft", commit)
    memory = open_modelled(settings=SOON | {"background": in_background})
    for user_id in ("ana", "ben"):
        memory.remember(BEES, user_id=user_id, wait=False)
    if not in_background:
        assert "ZeroDivisionError" in memory.flush().failed[0].reason
    assert "ZeroDivisionError" in until(lambda: failures(memory))[0].reason
    assert until(lambda: notes(memory, "ben")) == [BEES]


def test_a_fault_that_the_ledger_cannot_hold_is_reported_by_flush(
    open_modelled, monkeypatch, held, caplog
):
    @contextmanager
    def full(*_, **__):
        raise StoreError("The disk is full.")
        yield

    memory = open_modelled(settings=SOON)
    memory.remember(BEES, user_id="ana", wait=False)
    with monkeypatch.context() as patch:
        patch.setattr(memory._services.store, "write", full)
        held.released.set()
        until(lambda: "disk is full" in caplog.text)
    receipt = memory.flush()
    assert receipt.added and "disk is full" in receipt.failed[0].reason


def test_flush_waits_for_the_window_in_flight(open_modelled, server, held):
    memory = open_modelled(settings=SOON)
    memory.remember(BEES, user_id="ana", wait=False)
    assert held.asked.wait(PATIENCE)
    threading.Timer(0.1, held.released.set).start()
    memory.flush()
    assert (notes(memory), server.calls("extractor")) == ([BEES], 1)


def test_close_leaves_the_model_call_behind_and_its_reply_touches_nothing(
    open_modelled, held, folder
):
    before = threads()
    memory = open_modelled(settings=SOON)
    memory.remember(BEES, user_id="ana", wait=False)
    assert held.asked.wait(PATIENCE)
    memory.close()
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert threads() - before
    held.released.set()
    until(lambda: threads() <= before)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == files
    [item] = open_modelled(settings=NEVER_IDLE).pending(user_id="ana")
    assert (item.state, item.attempts) == ("queued", 0)


def test_two_memories_on_one_folder_do_no_work_twice(open_modelled, server):
    memories = [open_modelled(settings=SOON) for _ in range(2)]
    users = [f"user{number}" for number in range(6)]
    for number, user_id in enumerate(users):
        memories[number % 2].remember(BEES, user_id=user_id, wait=False)
    until(lambda: all(notes(memories[0], user_id) for user_id in users))
    assert server.calls("extractor") == len(users)


def test_a_caller_who_waits_gets_the_notes_in_its_own_receipt(open_modelled):
    memory = open_modelled(settings=SOON | {"window_size": 1})
    for number in range(5):
        memory.remember(f"I own {number} goats.", user_id="ana", session_id="a", wait=False)
        assert memory.remember(f"I met Tom{number}.", user_id="ana", session_id="b").added


def test_finding_work_scans_no_table(modelled):
    modelled.remember(BEES, user_id="ana")
    with modelled._services.store.rows(Owner("ana")) as ledger:
        query = work.queued_scopes(["extract"]).compile(compile_kwargs={"literal_binds": True})
        plan = ledger.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {query}").all()
    assert [step.detail.split(" (")[0] for step in plan] == [
        "SEARCH work USING INDEX work_by_state"
    ]


def test_a_flag_must_be_a_boolean(memory):
    with pytest.raises(InvalidInputError, match="True or False"):
        memory.remember(BEES, user_id="ana", wait="false")
    assert not memory.users()
