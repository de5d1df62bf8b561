"""Processes that share one folder, forked from this one, which imports all and opens nothing.

`kills FOLDER URL COUNT` keeps four writers running, and kills one at a time. Each notes in its
journal what it is about to do and, once the call has returned, that it is done.
`open FOLDER URL COUNT` has that many open the folder at the same moment, and each write once.
"""

import json
import os
import random
import signal
import sys
import time
import traceback
from itertools import count
from pathlib import Path

from memorist import Memory
from memorist.retrieval.profile import classifier
from tests.support.crashing import CHROMA, EMBEDDER, USERS, said, warm_up
from tests.support.reading import texts
from tests.support.scripted import MODEL

WRITERS = 4
_KINDS = ("remember", "remember", "accept", "search", "search", "forget", "flush")


def opened(folder, url):
    settings = CHROMA | {"idle_seconds": 0.05, "poll_seconds": 0.2}
    return Memory(folder, model=MODEL, base_url=url, embedder=EMBEDDER, settings=settings)


def read_journals(folder):
    """Every event of every writer. A line that is still being written is left out."""
    files = sorted(Path(f"{folder}-journals").iterdir())
    return [json.loads(line) for file in files for line in file.read_text().split("\n")[:-1]]


def markers(events, kind):
    return {event[1]: event[2] for event in events if event[0] == kind}


def fork(folder, number, work):
    with Path(f"{folder}-journals", str(number)).open("ab", buffering=0) as journal:
        if child := os.fork():
            return child

        def tell(*event):
            journal.write(json.dumps(event).encode() + b"\n")

        try:
            work(tell)
        except BaseException:
            tell("error", traceback.format_exc(), None)
        finally:
            os._exit(0)


def write(folder, url, number, tell):
    """Work on anyone's messages, whichever process stored them, and check what others did."""
    memory, chance = opened(folder, url), random.Random(number)
    for step in count():
        kind, events = chance.choice(_KINDS), read_journals(folder)
        kept = sorted(markers(events, "stored").items() - markers(events, "forgetting").items())
        gone = markers(events, "forgotten")
        if kind in ("remember", "accept") or not kept:
            marker, user_id = f"zq{number}n{step}x", chance.choice(USERS)
            message = {"role": "user", "id": f"{number}-{step}", "content": said(marker)}
            receipt = memory.remember([message], user_id=user_id, wait=kind == "remember")
            assert not receipt.failed, receipt.failed
            tell("stored", marker, user_id)
            continue
        marker, user_id = chance.choice(kept[-20:])
        if kind == "search":
            found = " ".join(texts(memory.recall(said(marker), user_id=user_id, k=50)))
            assert marker in found or marker in markers(read_journals(folder), "forgetting"), marker
            assert not [one for one in gone if one in found]
            tell("searched", marker, user_id)
        elif kind == "forget":
            tell("forgetting", marker, user_id)
            memory.forget(ids=[marker[2:-1].replace("n", "-")], user_id=user_id)
            tell("forgotten", marker, user_id)
        else:
            receipt = memory.flush()
            assert not receipt.failed, receipt.failed
            tell("flushed", None, None)


def kill_in_turn(folder, url, kills):
    def start(number):
        return fork(folder, number, lambda tell: write(folder, url, number, tell))

    def wait_for_events(more):
        goal, deadline = len(read_journals(folder)) + more, time.monotonic() + 120
        while len(events := read_journals(folder)) < goal and not markers(events, "error"):
            assert time.monotonic() < deadline, "The writers are blocked."
            time.sleep(0.02)

    chance, running = random.Random(0), [start(number) for number in range(WRITERS)]
    try:
        wait_for_events(20)
        for number in range(WRITERS, WRITERS + kills):
            wait_for_events(chance.randint(1, 12))
            time.sleep(chance.uniform(0, 0.1))
            stop(running.pop(chance.randrange(WRITERS)))
            running.append(start(number))
        wait_for_events(5)
    finally:
        for child in running:
            stop(child)


def stop(child):
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)


def open_at_once(folder, url, processes):
    moment = time.time() + 0.5

    def work(tell):
        time.sleep(max(moment - time.time(), 0))
        with opened(folder, url) as memory:
            marker = f"zq{os.getpid()}x"
            memory.remember(said(marker), user_id="newcomer", session_id=marker, wait=False)
            assert not memory.flush().failed
        tell("stored", marker, "newcomer")

    for child in [fork(folder, number, work) for number in range(processes)]:
        os.waitpid(child, 0)


if __name__ == "__main__":
    run, folder, url, number = sys.argv[1:]
    Path(f"{folder}-journals").mkdir()
    # Fitting the profile's classifier to all the examples would take most of the time.
    few = Path(f"{folder}-examples.tsv")
    few.write_text("\n".join(classifier.EXAMPLES.read_text().splitlines()[::40]) + "\n")
    classifier.EXAMPLES = few
    warm_up(url)
    {"kills": kill_in_turn, "open": open_at_once}[run](folder, url, int(number))
