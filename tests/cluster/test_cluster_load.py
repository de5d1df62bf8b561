"""Two servers and two workers under 32 clients, while a worker is killed and both stores crash.

`LOAD_WRITES` is how many writes must be acknowledged before, between and after the faults.
"""

import itertools
import os
import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from tests.support.processes import PATIENCE, Command, until
from tests.support.scripted import fact, facts

CLIENTS, USERS = 32, 16
WRITES = int(os.environ.get("LOAD_WRITES", "32"))
# Every search and every second write then goes to Chroma.
THROUGH_CHROMA = {"exact_search_limit": 0, "index_batch": 2}
_ASIDES = ("by the way", "as it happens", "in fact", "as planned", "after all", "of course", "too")


def depot(number):
    """A user's id, which is also in all that the user says."""
    return f"depot{number % USERS:02}"


def depots_in(text):
    return set(re.findall(r"depot\d\d", text))


class Extractor:
    """One fact for each message, worded anew each time, so that a second copy would be kept."""

    def __init__(self):
        self.readings = Counter()
        self._trap, self._lock = None, threading.Lock()

    def trap(self):
        """Hold a worker's next call. Returns the worker's name, and the event that frees it."""
        caught, freed = [], threading.Event()
        self._trap = caught, freed
        return until(lambda: caught)[0], freed

    def __call__(self, request):
        caller = request.headers["authorization"].removeprefix("Bearer ")
        said = {n: request.quoted(n)[0] for n, line in request.lines.items() if 'user: "' in line}
        with self._lock:
            asides = {n: _ASIDES[self.readings[text] % len(_ASIDES)] for n, text in said.items()}
            self.readings.update(said.values())
            trap = self._trap if caller.startswith("worker") else None
            self._trap = None if trap else self._trap
        if trap:
            trap[0].append(caller)
            trap[1].wait(PATIENCE)
        return facts(*(fact(f"{text[:-1]}, {asides[n]}.", n) for n, text in said.items()))


class Clients:
    """Each user has one on each server. A call that gets a 503 is sent again, as an app would."""

    def __init__(self, urls):
        self.acknowledged, self.leaks, self.statuses = {}, [], Counter()
        self.stopped = threading.Event()
        self._urls = urls
        self._http = httpx.Client(
            timeout=PATIENCE, trust_env=False, headers={"Connection": "close"}
        )

    def call(self, side, name, user_id, **body):
        deadline = time.monotonic() + PATIENCE
        while True:
            url = f"{self._urls[side % 2]}/v1/{name}"
            response = self._http.post(url, json={"user_id": user_id, **body})
            self.statuses[response.status_code] += 1
            if depots_in(response.text) - {user_id}:
                self.leaks.append(response.text)
            if response.status_code != 503:
                assert response.status_code == 200, response.text
                return response.json()
            assert time.monotonic() < deadline, response.text
            time.sleep(0.3)

    def run(self, number):
        user_id, side = depot(number), number // USERS
        for turn in itertools.count():
            if self.stopped.is_set():
                return
            id = f"crate{1000 * turn + number}"
            message = {"id": id, "role": "user", "content": f"I sent {id} to {user_id}."}
            waits = (number + turn) % 8 == 0
            self.call(side, "remember", user_id, messages=[message], session_id=id, wait=waits)
            self.acknowledged[user_id, id] = message["content"]
            hits = self.call(side + 1, "recall", user_id, query=id, kinds=["message"], k=50)
            assert id in [hit["id"] for hit in hits], "The other server did not find it."


def faults_in(acknowledged, sources, notes):
    """`sources` and `notes` are each user's, as the servers list them."""
    stored = {(user, one["id"]): one["text"] for user in sources for one in sources[user]}
    cited = Counter((user, id) for user in notes for one in notes[user] for id in one["source_ids"])
    shown = [(user, one["text"]) for user in sources for one in sources[user] + notes[user]]
    found = {
        "lost": [key for key, text in acknowledged.items() if stored.get(key) != text],
        "not distilled": [key for key in acknowledged if not cited[key]],
        "stored twice": [key for key, count in cited.items() if count > 1],
        "another's": [text for user, text in shown if depots_in(text) != {user}],
    }
    return {kind: cases for kind, cases in found.items() if cases}


def test_the_audit_finds_each_kind_of_fault():
    text, user = "I sent crate1 to depot01.", "depot01"
    source, note = {"id": "crate1", "text": text}, {"source_ids": ["crate1"], "text": text}

    def kinds(sources, notes):
        return list(faults_in({(user, "crate1"): text}, {user: sources}, {user: notes}))

    assert kinds([source], [note]) == []
    assert kinds([], [note]) == ["lost"]
    assert kinds([source], []) == ["not distilled"]
    assert kinds([source], [note, note]) == ["stored twice"]
    assert kinds([source, {"id": "crate2", "text": "To depot02."}], [note]) == ["another's"]


@pytest.mark.cluster
def test_nothing_is_lost_doubled_or_shown_to_another(servers, postgres, chroma, server, tmp_path):
    server.always("extractor", extractor := Extractor())
    collections = f"{chroma.url}/api/v2/tenants/default_tenant/databases/default_database"

    def collection_count():
        return httpx.get(f"{collections}/collections_count", trust_env=False).json()

    def sql(statement):
        return postgres.execute(statement, servers["database_url"])

    with ExitStack() as stack:

        def start(name, *arguments):
            settings = servers | THROUGH_CHROMA | {"api_key": name, "background": False}
            return stack.enter_context(Command(tmp_path / name, arguments, server, **settings))

        had_collections = collection_count()
        fronts = [start(f"server{n}", "serve", "--port", "0") for n in range(2)]
        workers = {f"worker{n}": start(f"worker{n}", "worker") for n in range(2)}
        for worker in workers.values():
            worker.says("Working")
        clients = Clients([front.url for front in fronts])
        for side in range(2):
            # A server's first call loads the embedder and the model's client.
            clients.call(side, "remember", "first", messages=f"I own {side + 2} vans.")
        threads = stack.enter_context(ThreadPoolExecutor(CLIENTS))
        stack.callback(clients.stopped.set)
        running = [threads.submit(clients.run, number) for number in range(CLIENTS)]

        def go_on():
            goal = len(clients.acknowledged) + WRITES
            for count in range(goal - WRITES + 1, goal + 1):
                until(lambda n=count: len(clients.acknowledged) >= n or any(map(_done, running)))
            for client in filter(_done, running):
                client.result()

        go_on()
        victim, freed = extractor.trap()
        workers.pop(victim).kill()
        freed.set()
        [survivor] = workers.values()
        go_on()

        _, freed = extractor.trap()
        postgres.stop(crash=True)
        until(lambda: clients.statuses[503])
        postgres.start()
        go_on()
        freed.set()

        assert collection_count() > had_collections, "Chroma was not in use."
        chroma.restart(crash=True)
        go_on()
        clients.stopped.set()
        for client in running:
            client.result()

        def is_drained():
            # A window that met a fault waits a minute or more, which this skips.
            sql("UPDATE work SET due_at = 0 WHERE attempts > 0 AND due_at > 0")
            sql("UPDATE scopes SET revision = revision + 1 WHERE key IN (SELECT scope FROM work)")
            time.sleep(0.5)
            return not sql("SELECT 1 FROM work LIMIT 1")

        # With no flush: the worker that is left has to do it.
        until(is_drained, patience=PATIENCE + len(clients.acknowledged))
        users = [depot(number) for number in range(USERS)]
        sources = {user: clients.call(0, "sources", user) for user in users}
        notes = {user: clients.call(1, "notes", user) for user in users}
        assert all(process.is_running for process in (*fronts, survivor))

    assert faults_in(clients.acknowledged, sources, notes) == {}
    assert clients.leaks == []
    assert [request.text for request in server.requests if len(depots_in(request.text)) > 1] == []
    repeated = sum(count > 1 for count in extractor.readings.values())
    assert repeated, "No window was interrupted, so the test showed nothing."
    print(f"{len(clients.acknowledged)} writes, {repeated} read again; {dict(clients.statuses)}")


def _done(future):
    return future.done()
