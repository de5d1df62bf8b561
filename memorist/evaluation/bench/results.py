"""What a run measured, and the ratios that Memorist is held to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from memorist.evaluation.bench.systems import BARE, MEM0, MEMORIST, PLAIN_MEM0
from memorist.evaluation.bench.trials import Crowd, Ingest, Reading

GROWTH_SIZES = 10_000, 100_000
TARGET_USERS = 2_000
_TARGET_GIGABYTES = 2


@dataclass(frozen=True)
class StoreFigures:
    """One user's store at one size. `ingest` is a session a call, and `by_turn` a turn a call."""

    system: str
    sources: int
    ingest: Ingest
    reading: Reading
    start_seconds: list[float]
    disk_bytes: int
    by_turn: Ingest | None = None

    @property
    def start(self) -> float:
        return median(self.start_seconds)


@dataclass(frozen=True)
class CrowdFigures:
    system: str
    indexed: bool
    users: int
    crowd: Crowd
    disk_bytes: int

    @property
    def name(self) -> str:
        return self.system + (", every user in Chroma" if self.indexed else "")


@dataclass(frozen=True)
class Ratio:
    """`met` is None where there is no target, or the run was not of the target's size."""

    name: str
    value: float
    target: str = ""
    met: bool | None = None


@dataclass
class Report:
    machine: str
    embedder: str
    versions: dict[str, str]
    conversation_name: str
    conversation: list[StoreFigures] = field(default_factory=list)
    sizes: list[StoreFigures] = field(default_factory=list)
    users: list[CrowdFigures] = field(default_factory=list)
    ratios: list[Ratio] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def middle(rounds: Sequence[StoreFigures]) -> StoreFigures:
    """The median round of each measure, since a shared machine's speed drifts."""
    half = len(rounds) // 2
    by_turn = sorted(filter(None, (one.by_turn for one in rounds)), key=lambda one: one.seconds)
    return replace(
        rounds[0],
        ingest=sorted((one.ingest for one in rounds), key=lambda one: one.seconds)[half],
        reading=sorted((one.reading for one in rounds), key=lambda one: one.latency.p50_ms)[half],
        start_seconds=[seconds for one in rounds for seconds in one.start_seconds],
        by_turn=by_turn[half] if by_turn else None,
    )


def ratios(report: Report) -> list[Ratio]:
    return [*_compared(report.conversation), *_growth(report.sizes), *_crowded(report.users)]


def _compared(rows: list[StoreFigures]) -> Iterator[Ratio]:
    by_system = {row.system: row for row in rows}
    if not (ours := by_system.get(MEMORIST)):
        return
    if mem0 := by_system.get(MEM0):
        yield from _beside_mem0(ours, mem0)
    if plain := by_system.get(PLAIN_MEM0):
        yield from (Ratio(ratio.name, ratio.value) for ratio in _beside_mem0(ours, plain))
    if bare := by_system.get(BARE):
        floor = bare.ingest.rate / ours.ingest.rate
        yield _at_most("Ingest by session, times the time of bare embedding", floor, 1.5)
        if ours.by_turn and bare.by_turn:
            by_turn = bare.by_turn.rate / ours.by_turn.rate
            yield Ratio("Ingest by turn, times the time of bare embedding", by_turn)


def _beside_mem0(ours: StoreFigures, mem0: StoreFigures) -> Iterator[Ratio]:
    faster = f"times faster than {mem0.system}"
    recall = mem0.reading.latency.p50_ms / ours.reading.latency.p50_ms
    yield _at_least(f"Recall, {faster}", recall, 4)
    yield _at_least(f"Ingest by session, {faster}", ours.ingest.rate / mem0.ingest.rate, 4)
    if ours.by_turn and mem0.by_turn:
        yield Ratio(f"Ingest by turn, {faster}", ours.by_turn.rate / mem0.by_turn.rate)
    yield _at_least(f"Start to first result, {faster}", mem0.start / ours.start, 4)


def growth(what: str, costs: dict[int, float]) -> Iterator[Ratio]:
    """How a cost grew between the target's sizes, or else between the two largest."""
    if len(costs) < 2:
        return
    is_target = set(GROWTH_SIZES) <= set(costs)
    small, large = GROWTH_SIZES if is_target else sorted(costs)[-2:]
    name = f"{what}, growth from {small:,} to {large:,} sources"
    grown = costs[large] / costs[small]
    yield _at_most(name, grown, 2) if is_target else Ratio(name, grown)


def _growth(rows: list[StoreFigures]) -> Iterator[Ratio]:
    ours = {row.sources: row.reading.latency.p50_ms for row in rows if row.system == MEMORIST}
    return growth("Recall", ours)


def _crowded(rows: list[CrowdFigures]) -> Iterator[Ratio]:
    for row in rows:
        peak, limit = row.crowd.peak_bytes, row.crowd.file_limit
        if row.system == MEMORIST and peak and limit:
            name = f"Peak GB with {row.users:,} users and {limit:,} files ({row.name})"
            if row.users >= TARGET_USERS:
                yield _at_most(name, peak / 1e9, _TARGET_GIGABYTES)
            else:
                yield Ratio(name, peak / 1e9)


def _at_least(name: str, value: float, bound: float) -> Ratio:
    return Ratio(name, value, f"at least {bound}", value >= bound)


def _at_most(name: str, value: float, bound: float) -> Ratio:
    return Ratio(name, value, f"at most {bound}", value <= bound)
