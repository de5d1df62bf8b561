"""Writers that are killed. This process imports everything, keeps nothing open, and forks each one.

For each line of input (folder and seed), a writer prints what it is about to do and, once the
call has returned, "done". It is killed a random moment into a random step; then comes "killed".
"""

import gc
import importlib
import json
import os
import random
import signal
import sys
import time
import traceback
from functools import partial
from itertools import count
from tempfile import TemporaryDirectory

from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist import Memory
from tests.support.scripted import MODEL

CHROMA = {"index_batch": 1, "exact_search_limit": 0}
USERS = ("ana", "ben")
# Loading the real one in each writer would take most of the time.
EMBEDDER = DeterministicFakeEmbedding(size=32)
_KINDS = ("remember", "remember", "accept", "add_facts", "edit", "forget", "flush")


def said(marker):
    return f"My locker code is {marker}."


def next_step(memory, chance, marker):
    """Its kind, the texts that it adds and removes, and the call."""
    kind, user_id = chance.choice(_KINDS), chance.choice(USERS)
    messages = [source for source in memory.sources(user_id=user_id) if source.kind == "message"]
    if kind == "flush":
        return kind, [], [], memory.flush
    if kind == "add_facts":
        return kind, [said(marker)], [], partial(memory.add_facts, said(marker), user_id=user_id)
    remember = partial(memory.remember, user_id=user_id, session_id="s")
    if kind in ("edit", "forget") and messages:
        old = chance.choice(messages)
        if kind == "forget":
            return kind, [], [old.text], partial(memory.forget, ids=[old.id], user_id=user_id)
        edit = {"role": "user", "id": old.id, "content": said(marker)}
        return kind, [said(marker)], [old.text], partial(remember, [edit])
    new = [{"role": "user", "id": marker + end, "content": said(marker + end)} for end in "xy"]
    kind = "accept" if kind == "accept" else "remember"
    return kind, [m["content"] for m in new], [], partial(remember, new, wait=kind != "accept")


def write(folder, seed, url, journal):
    def tell(*event):
        os.write(journal, json.dumps(event).encode() + b"\n")

    try:
        tell("open", [], [])
        settings = CHROMA | {"idle_seconds": 0.01}
        memory = Memory(folder, model=MODEL, base_url=url, embedder=EMBEDDER, settings=settings)
        tell("done")
        chance = random.Random(seed)
        for number in count():
            *step, call = next_step(memory, chance, f"k{seed}n{number}")
            tell(*step)
            if failed := getattr(call(), "failed", None):
                tell("error", str(failed))
            tell("done")
    except BaseException:
        tell("error", traceback.format_exc())
    finally:
        os._exit(1)


def kill_one(folder, seed, url, took):
    """`took` holds how long each kind of step last took, so that kills fall all through it."""
    reading, writing = os.pipe()
    if not (writer := os.fork()):
        write(folder, seed, url, writing)
    os.close(writing)
    chance, lines = random.Random(f"kill {seed}"), []
    with os.fdopen(reading) as journal:
        for steps_left in reversed(range(1 + chance.randrange(7))):
            lines.append(journal.readline())
            kind, began = json.loads(lines[-1] or '["error"]')[0], time.monotonic()
            if steps_left:
                lines.append(journal.readline())
                took[kind] = time.monotonic() - began
        time.sleep(chance.uniform(0, took.get(kind, 0.1)))
        os.kill(writer, signal.SIGKILL)
        os.waitpid(writer, 0)
        print("".join([*lines, *journal]) + '["killed"]', flush=True)


def warm_up(url):
    """Chroma is imported but never started here: its threads would not survive a fork."""
    importlib.import_module("chromadb.api.rust")
    with (
        TemporaryDirectory() as folder,
        Memory(folder, model=MODEL, base_url=url, embedder=EMBEDDER) as memory,
    ):
        memory.remember([said("w1"), said("w2")], user_id="ana")
    gc.freeze()


if __name__ == "__main__":
    warm_up(sys.argv[1])
    durations = {}
    for line in sys.stdin:
        kill_one(*json.loads(line), sys.argv[1], durations)
