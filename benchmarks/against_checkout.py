"""Time `recall` and `context` in this checkout against another, such as the last release's.

    python benchmarks/against_checkout.py OTHER_CHECKOUT LOCOMO_JSON

A process for each stores the first conversation. They then take turns on every question, so that
the machine's load falls on both alike. No process sees a question twice, as vectors are cached.
"""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from memorist import Memory

CALLS = ("recall", "context", "context after a write")
WARM_UP = 9


def serve() -> None:
    """Make the call on each line of input, and print its wall time and CPU time."""
    with TemporaryDirectory() as folder, Memory(folder) as memory:
        for name, given, keywords in map(json.loads, sys.stdin):
            wall, cpu = time.perf_counter(), time.process_time()
            getattr(memory, name)(given, user_id="user", **keywords)
            print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]), flush=True)


def call(process: "subprocess.Popen[str]", name: str, given: Any, **keywords: Any) -> list[float]:
    assert process.stdin and process.stdout
    print(json.dumps([name, given, keywords]), file=process.stdin, flush=True)
    times: list[float] = json.loads(process.stdout.readline())
    return times


def start(checkout: Path) -> "subprocess.Popen[str]":
    environment, pipe = os.environ | {"PYTHONPATH": str(checkout)}, subprocess.PIPE
    command = [sys.executable, __file__]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)


def compare(other: Path, locomo: Path) -> None:
    # The other checkout may not have this module.
    from memorist.evaluation.datasets.locomo import read_locomo

    conversation = read_locomo(locomo).conversations[0]
    asked = dict.fromkeys(question.text for question in conversation.questions)
    # Each call gets every question, in a spelling of its own.
    turns = [(name, f"{text}{'?' * n}") for text in asked for n, name in enumerate(CALLS)]
    times = defaultdict(list)
    with start(Path(__file__).parents[1]) as ours, start(other) as theirs:
        for session in conversation.sessions:
            said = [{"role": t.role, "name": t.speaker, "content": t.text} for t in session.turns]
            for process in (ours, theirs):
                call(process, "remember", said, session_id=session.id, at=str(session.at))
        for number, (name, text) in enumerate(turns):
            for process in (ours, theirs) if number % 2 else (theirs, ours):
                if name == CALLS[-1]:
                    turn = conversation.turns[number // len(CALLS)]
                    said = [{"role": turn.role, "name": turn.speaker, "content": turn.text}]
                    call(process, "remember", said, session_id="later")
                taken = call(process, name.split()[0], text)
                times[name, process] += [taken] if number >= WARM_UP else []
    for name in CALLS:
        for column, clock in enumerate(("wall", "CPU")):
            new, old = (median(t[column] for t in times[name, p]) * 1000 for p in (ours, theirs))
            print(f"{name:22}{clock:5}{new:6.1f} ms against {old:6.1f} ms: {new / old:.2f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        compare(*map(Path, sys.argv[1:]))
    else:
        serve()
