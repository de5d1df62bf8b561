"""Time the calls that should not grow: with a paste's length, with users, or with messages.

    python -m benchmarks.waits [paste] [flush] [forget]

Each compares a small case with a large one, in turn. `flush` and `forget` hash their vectors from
words, since the embedder's constant cost would hide growth.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import islice
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.one_more_write import HashedWords
from memorist import Memory
from memorist.evaluation.bench import texts

ROUNDS = 7
PASTE_CHARS = 60_000
USERS = 100, 1_000
MESSAGES = 2_000, 20_000
_TURNS = (turn.text for session in texts.sessions() for turn in session.turns)


class Times(defaultdict[str, dict[int, list[tuple[float, float]]]]):
    """The wall time and the caller's CPU time of each call, by its name and size."""

    def __init__(self) -> None:
        super().__init__(lambda: defaultdict(list))

    def take(self, name: str, size: int, call: Callable[[], object]) -> None:
        wall, cpu = time.perf_counter(), time.thread_time()
        call()
        self[name][size].append((time.perf_counter() - wall, time.thread_time() - cpu))

    def show(self) -> None:
        for name, sizes in self.items():
            for column, clock in enumerate(("wall", "CPU")):
                small, large = (median(t[column] for t in of) * 1000 for of in sizes.values())
                print(f"{name:22}{clock:5}{small:8.1f} ms, then {large:8.1f}: {large / small:.1f}")


def paste(times: Times) -> None:
    with TemporaryDirectory() as folder, Memory(folder) as memory:
        write = partial(memory.remember, user_id="user", wait=False)
        for _ in range(ROUNDS):
            short = " ".join(islice(_TURNS, 3))
            long = " ".join(islice(_TURNS, PASTE_CHARS // 20))[:PASTE_CHARS]
            times.take("turn, then paste", 0, partial(write, short))
            times.take("turn, then paste", PASTE_CHARS, partial(write, long))
            memory.flush()


def flush(times: Times) -> None:
    with TemporaryDirectory() as folder, Memory(folder, embedder=HashedWords()) as memory:
        for before, users in zip((0, *USERS), USERS, strict=False):
            for user in range(before, users):
                memory.remember(list(islice(_TURNS, 5)), user_id=f"user {user}")
            times.take("flush after writes", users, memory.flush)
            for _ in range(ROUNDS):
                times.take("idle flush", users, memory.flush)


def forget(times: Times) -> None:
    questions = texts.questions()
    with TemporaryDirectory() as folder:
        with Memory(folder, embedder=HashedWords()) as memory:
            for size in MESSAGES:
                for session in range(size // 400):
                    said = list(islice(_TURNS, 400))
                    memory.remember(said, user_id=str(size), session_id=str(session))
        for _ in range(3):
            with Memory(folder, embedder=HashedWords()) as memory:
                memory.flush()
            with Memory(folder, embedder=HashedWords()) as memory:
                for size in MESSAGES:
                    recall = partial(memory.recall, next(questions), user_id=str(size))
                    times.take("first recall", size, recall)
                    times.take(
                        "forget", size, partial(memory.forget, recall()[0].id, user_id=str(size))
                    )
                    times.take("recall after forget", size, recall)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (paste, flush, forget)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen](measured := Times())
        measured.show()
