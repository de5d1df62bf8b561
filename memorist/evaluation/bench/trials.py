"""The timed work. Each trial runs in a new process, so this module imports nothing heavy."""

import sys
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median, quantiles

from memorist.domain.errors import MemoristError
from memorist.evaluation.bench import texts
from memorist.evaluation.bench.systems import BARE, Subject, System
from memorist.evaluation.datasets.common import Session

USER = "bench"
OPEN_FILES = 1024
_WARM_UP_QUERIES = 10


@dataclass(frozen=True)
class Ingest:
    sources: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int | None

    @property
    def rate(self) -> float:
        return self.sources / self.seconds


@dataclass(frozen=True)
class Latency:
    calls: int
    p50_ms: float
    p95_ms: float
    cpu_p50_ms: float


@dataclass(frozen=True)
class Reading:
    latency: Latency
    mean_hits: float
    peak_bytes: int | None
    features: dict[str, bool]


@dataclass(frozen=True)
class Crowd:
    """Many users in one process. `file_limit` is None where the system cannot set one."""

    ingest: Ingest
    latency: Latency
    peak_bytes: int | None
    file_limit: int | None
    most_open_files: int | None


class Stopwatch:
    """Each `with` block is one timed call."""

    def __init__(self) -> None:
        self.wall: list[float] = []
        self.cpu: list[float] = []

    def __enter__(self) -> None:
        self._began = time.perf_counter(), time.process_time()

    def __exit__(self, *exception: object) -> None:
        self.wall.append(time.perf_counter() - self._began[0])
        self.cpu.append(time.process_time() - self._began[1])

    def latency(self) -> Latency:
        wall = self.wall
        p95 = quantiles(wall, n=20, method="inclusive")[-1] if len(wall) > 1 else wall[0]
        return Latency(len(wall), 1e3 * median(wall), 1e3 * p95, 1e3 * median(self.cpu))

    def ingest(self, calls: Sequence[Session]) -> Ingest:
        sources = sum(len(call.turns) for call in calls)
        return Ingest(sources, sum(self.wall), sum(self.cpu), peak_bytes())


def ingest(subject: Subject, calls: Sequence[Session]) -> Ingest:
    """Closing is timed too, so that work put off until then is counted."""
    system, watch = subject.open(), Stopwatch()
    _warm_up(system, f"warm-up-{calls[0].id}")
    for call in calls:
        with watch:
            _write(system, USER, call)
    with watch:
        system.close()
    return watch.ingest(calls)


def first_result(subject: Subject, query: str) -> float:
    """The clock's time when a search has been answered."""
    with closing(subject.open()) as system:
        system.search(USER, query)
        return time.time()


def read(subject: Subject, queries: Sequence[str]) -> Reading:
    watch, hits = Stopwatch(), 0
    unasked = (query for query in texts.questions(seed=-1) if query not in queries)
    with closing(subject.open()) as system:
        for query in islice(unasked, _WARM_UP_QUERIES):
            system.search(USER, query)
        for query in queries:
            system.drop_recent()
            with watch:
                hits += len(system.search(USER, query))
        if not hits and subject.system != BARE:
            raise MemoristError("no search found anything, so the timings would mean nothing")
        return Reading(watch.latency(), hits / len(queries), peak_bytes(), system.features())


def crowd(subject: Subject, sessions: Sequence[Session]) -> Crowd:
    """Write each session for a user of its own, then ask each user for their first turn."""
    limit, files = _limit_open_files(), []
    writes, reads = Stopwatch(), Stopwatch()
    with closing(subject.open()) as system:
        _warm_up(system, "warm-up")
        for session in sessions:
            with writes:
                _write(system, f"user-{session.id}", session)
            files.append(open_files())
        for session in sessions:
            with reads:
                found = system.search(f"user-{session.id}", f"Who said: {session.turns[0].text}")
            files.append(open_files())
            if subject.system != BARE and set(found) != {session.id}:
                raise MemoristError(f"the user of session {session.id} was given hits of {found}")
    return Crowd(writes.ingest(sessions), reads.latency(), peak_bytes(), limit, max(files) or None)


def peak_bytes() -> int | None:
    """The most resident memory that this process has held, where the system says."""
    if sys.platform == "win32":
        return None
    # On Linux, getrusage can report the peak of the parent instead.
    if (status := Path("/proc/self/status")).exists():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _write(system: System, user: str, session: Session) -> None:
    if (stored := system.write(user, session)) != len(session.turns):
        raise MemoristError(f"{stored} of {len(session.turns)} turns of {session.id} were stored")


def _warm_up(system: System, user: str) -> None:
    """Load all that loads on first use, with text that the timed calls do not send."""
    session = next(texts.sessions(seed=-1))
    turns = tuple(replace(turn, text=f"Well. {turn.text}") for turn in session.turns)
    _write(system, user, replace(session, turns=turns))
    system.search(user, next(texts.questions(seed=-1)))


def _limit_open_files() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    limit = OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    return limit


def open_files() -> int:
    listing = Path("/dev/fd")
    return sum(1 for _ in listing.iterdir()) if listing.exists() else 0
