"""A report as Markdown, which reads well in a terminal and can be pasted into a page."""

from collections.abc import Iterator, Sequence

from memorist.evaluation.bench.results import CrowdFigures, Ratio, Report, StoreFigures
from memorist.evaluation.bench.trials import Latency

Row = dict[str, str]
_VERDICTS = {True: "yes", False: "no", None: ""}


def markdown(report: Report) -> str:
    return "\n\n".join(_blocks(report))


def table(rows: Sequence[Row]) -> str:
    """The first column is aligned left, and the others right."""
    widths = {name: max(3, len(name), *(len(row[name]) for row in rows)) for name in rows[0]}
    first = next(iter(widths))
    rule = {
        name: "-" * (size - 1) + ("-" if name == first else ":") for name, size in widths.items()
    }
    lines = (
        (f"{row[name]:{'<' if name == first else '>'}{size}}" for name, size in widths.items())
        for row in ({name: name for name in widths}, rule, *rows)
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def ratio_table(ratios: Sequence[Ratio]) -> str:
    return table(
        [
            {
                "Measure": r.name,
                "Value": f"{r.value:.2f}",
                "Target": r.target,
                "Met": _VERDICTS[r.met],
            }
            for r in ratios
        ]
    )


def latency_cells(what: str, latency: Latency) -> Row:
    return {f"{what} p50 ms": f"{latency.p50_ms:,.1f}", f"{what} p95 ms": f"{latency.p95_ms:,.1f}"}


def _blocks(report: Report) -> Iterator[str]:
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    yield f"{versions}; {report.embedder}; {report.machine}."
    if report.conversation:
        first = report.conversation[0]
        queries = first.reading.latency.calls
        yield f"{report.conversation_name}: {first.sources:,} turns, {queries:,} queries."
        yield table([{"System": row.system} | _store_cells(row) for row in report.conversation])
    if report.sizes:
        yield "One user's store as it grows, on generated text."
        rows = [
            {"System": r.system, "Sources": f"{r.sources:,}"} | _store_cells(r)
            for r in report.sizes
        ]
        yield table(rows)
    if report.users:
        users, sources = report.users[0].users, report.users[0].crowd.ingest.sources
        yield f"{users:,} users in one process, {sources:,} sources in all."
        yield table(list(map(_crowd_cells, report.users)))
    if report.ratios:
        yield ratio_table(report.ratios)
    yield from report.remarks


def _store_cells(row: StoreFigures) -> Row:
    return {
        "Sources/s": f"{row.ingest.rate:,.0f}",
        **({"By turn/s": f"{row.by_turn.rate:,.0f}"} if row.by_turn else {}),
        **latency_cells("Recall", row.reading.latency),
        "Start s": f"{row.start:.2f}",
        "Write MB": _megabytes(row.ingest.peak_bytes),
        "Read MB": _megabytes(row.reading.peak_bytes),
        "Disk MB": _megabytes(row.disk_bytes, decimals=1),
    }


def _crowd_cells(row: CrowdFigures) -> Row:
    return {
        "System": row.name,
        "Sources/s": f"{row.crowd.ingest.rate:,.0f}",
        **latency_cells("Recall", row.crowd.latency),
        "Peak MB": _megabytes(row.crowd.peak_bytes),
        "Open files": str(row.crowd.most_open_files or ""),
        "Disk MB": _megabytes(row.disk_bytes, decimals=1),
    }


def _megabytes(size: int | None, decimals: int = 0) -> str:
    return f"{size / 1e6:,.{decimals}f}" if size else ""
