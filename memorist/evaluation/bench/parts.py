"""The parts of a run: which trials there are, on which stores, with which text."""

import os
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from itertools import count, islice, product
from pathlib import Path

from memorist.domain.errors import InvalidInputError, MissingExtraError
from memorist.evaluation.bench import texts, trials
from memorist.evaluation.bench.processes import run_apart
from memorist.evaluation.bench.results import CrowdFigures, Report, StoreFigures, middle, ratios
from memorist.evaluation.bench.systems import (
    BARE,
    MEM0,
    MEMORIST,
    PLAIN_MEM0,
    Subject,
    fetch_for_mem0,
)
from memorist.evaluation.datasets.common import Conversation, Session

_GENERATED_SESSIONS = 20
_GROWING_TURNS = 100
_SMALL_USER_TURNS = 5
# The floor does not depend on what is stored, so a sample is enough.
_BARE_SOURCES = 1_000


@dataclass(frozen=True)
class Plan:
    """`mem0_up_to` is the most generated sources that mem0 is given; it is slow to fill."""

    parts: Collection[str]
    embedder: str
    conversation: Conversation | None
    sizes: Sequence[int]
    users: int
    queries: int
    rounds: int
    mem0: bool
    mem0_up_to: int


@dataclass(frozen=True)
class _Filled:
    subject: Subject
    sources: int
    ingest: trials.Ingest


def run_bench(plan: Plan, folder: Path | None, announce: Callable[[str], None]) -> Report:
    """The stores are made in a temporary folder inside `folder`, and deleted afterwards."""
    if plan.conversation and not plan.conversation.questions:
        raise InvalidInputError("The conversation has no questions to time. Choose another.")
    named = f"LoCoMo {plan.conversation.id}" if plan.conversation else "Generated conversation"
    report = Report(_machine(), plan.embedder, {MEMORIST: version("memorist")}, named)
    with tempfile.TemporaryDirectory(prefix="memorist-bench-", dir=folder) as scratch:
        run = _Run(plan, Path(scratch).resolve(), announce)
        if "conversation" in plan.parts:
            report.conversation += run.conversation()
        if "sizes" in plan.parts:
            report.sizes += run.sizes()
        if "users" in plan.parts:
            report.users += run.users()
        if "indexed-users" in plan.parts:
            report.users.append(run.crowd(MEMORIST, indexed=True))
    if run.ran_mem0:
        report.versions[MEM0] = version("mem0ai")
    report.ratios, report.remarks = ratios(report), _remarks(plan, report)
    return report


class _Run:
    def __init__(self, plan: Plan, scratch: Path, announce: Callable[[str], None]) -> None:
        self._plan, self._announce = plan, announce
        self._folders = (scratch / f"store-{number}" for number in count())
        self._systems = [MEMORIST, BARE, *([MEM0] if plan.mem0 and find_spec("mem0") else [])]
        if MEM0 in self._systems and not find_spec("sentence_transformers"):
            comparison = "The comparison with mem0, which --no-mem0 leaves out,"
            raise MissingExtraError(comparison, "sentence-transformers")
        self._dimension = 0

    @property
    def ran_mem0(self) -> bool:
        return bool(self._dimension)

    def conversation(self) -> Iterator[StoreFigures]:
        if given := self._plan.conversation:
            sessions = list(given.sessions)
            asked = dict.fromkeys(question.text for question in given.questions)
            queries = list(asked)[: self._plan.queries]
        else:
            sessions = list(islice(texts.sessions(), _GENERATED_SESSIONS))
            queries = self._generated_queries()
        turns = [replace(one, turns=(turn,)) for one in sessions for turn in one.turns]
        # Where spaCy's model is missing, mem0's own row is already without it.
        plain = [PLAIN_MEM0] if MEM0 in self._systems and find_spec("en_core_web_sm") else []
        rounds: dict[str, list[StoreFigures]] = {system: [] for system in self._systems + plain}
        for number, system in product(range(1, self._plan.rounds + 1), rounds):
            self._announce(f"{system}: a conversation of {len(turns):,} turns, round {number}")
            subject = self._subject(system)
            figures = _read(_filled(subject, sessions, len(turns)), queries)
            by_turn = run_apart(trials.ingest, self._subject(system), turns)
            rounds[system].append(replace(figures, by_turn=by_turn))
        return map(middle, rounds.values())

    def sizes(self) -> Iterator[StoreFigures]:
        stores, queries = list(self._grown()), self._generated_queries()
        self._announce("Searching each size")
        rounds = [[_read(store, queries) for store in stores] for _ in range(self._plan.rounds)]
        return map(middle, zip(*rounds, strict=True))

    def _grown(self) -> Iterator[_Filled]:
        """Each size is a copy of the one before with more added, so all can be read in turn."""
        sizes = sorted(set(self._plan.sizes))
        chosen = {
            MEMORIST: sizes,
            BARE: [min(sizes[0], _BARE_SOURCES)],
            MEM0: [size for size in sizes if size <= self._plan.mem0_up_to],
        }
        for system in self._systems:
            sessions, before = texts.sessions(turns=_GROWING_TURNS), None
            for size in chosen[system]:
                self._announce(f"{system}: {size:,} sources")
                subject, held = self._subject(system), before.sources if before else 0
                if before:
                    shutil.copytree(before.subject.folder, subject.folder)
                before = _filled(subject, list(take(sessions, size - held)), size)
                yield before

    def users(self) -> Iterator[CrowdFigures]:
        yield self.crowd(MEMORIST)
        if MEM0 in self._systems and self._plan.users * _SMALL_USER_TURNS <= self._plan.mem0_up_to:
            yield self.crowd(MEM0)

    def crowd(self, system: str, *, indexed: bool = False) -> CrowdFigures:
        users, subject = self._plan.users, replace(self._subject(system), indexed=indexed)
        self._announce(f"{system}: {users:,} users{', each in Chroma' if indexed else ''}")
        sessions = list(islice(texts.sessions(turns=_SMALL_USER_TURNS), users))
        measured = run_apart(trials.crowd, subject, sessions)
        return CrowdFigures(system, indexed, users, measured, _disk_bytes(subject.folder))

    def _subject(self, system: str) -> Subject:
        subject = Subject(system, next(self._folders), self._plan.embedder)
        if system == MEM0 and not self._dimension:
            self._dimension = run_apart(fetch_for_mem0, subject)
        return replace(subject, dimension=self._dimension)

    def _generated_queries(self) -> list[str]:
        return list(islice(texts.questions(), self._plan.queries))


def take(sessions: Iterator[Session], turns: int) -> Iterator[Session]:
    """The next sessions, the last cut short so that they hold exactly this many turns."""
    while turns > 0:
        session = next(sessions)
        yield replace(session, turns=session.turns[:turns])
        turns -= len(session.turns)


def _filled(subject: Subject, added: list[Session], sources: int) -> _Filled:
    return _Filled(subject, sources, run_apart(trials.ingest, subject, added))


def _read(store: _Filled, queries: list[str]) -> StoreFigures:
    subject = store.subject
    start = _start_seconds(subject, queries[0])
    reading = run_apart(trials.read, subject, queries)
    disk = _disk_bytes(subject.folder)
    return StoreFigures(subject.system, store.sources, store.ingest, reading, [start], disk)


def _start_seconds(subject: Subject, query: str) -> float:
    began = time.time()
    return run_apart(trials.first_result, subject, query) - began


def _disk_bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _machine() -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}"


def _remarks(plan: Plan, report: Report) -> list[str]:
    if not plan.mem0:
        return []
    if not find_spec("mem0"):
        install = 'pip install "mem0ai[nlp]" ".[sentence-transformers]"'
        return [f"mem0 is not installed. To compare with it, in a Memorist checkout: {install}"]
    remarks = []
    if read := [row for row in (*report.conversation, *report.sizes) if row.system == MEM0]:
        features = read[0].reading.features.items()
        states = ", ".join(f"{name} {'on' if on else 'off'}" for name, on in features)
        remarks.append(f"mem0 ran with infer=False, telemetry off, {states}.")
    sizes = [row.sources for row in report.sizes] + [r.crowd.ingest.sources for r in report.users]
    if max(sizes, default=0) > plan.mem0_up_to:
        remarks.append(f"mem0 was not run past {plan.mem0_up_to:,} sources (--mem0-up-to).")
    return remarks
