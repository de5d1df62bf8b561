"""`memorist bench`: its text, its arithmetic and its checks. Nothing here asserts on speed."""

import json
from collections import Counter
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice

import pytest
from typer.testing import CliRunner

from benchmarks import one_more_write
from memorist import MemoristError
from memorist.evaluation.bench import parts, texts, trials
from memorist.evaluation.bench.processes import run_apart
from memorist.evaluation.bench.results import (
    CrowdFigures,
    Report,
    StoreFigures,
    growth,
    middle,
    ratios,
)
from memorist.evaluation.bench.systems import BARE, MEM0, MEMORIST, PLAIN_MEM0, Subject
from memorist.evaluation.bench.tables import markdown
from memorist.evaluation.bench.trials import Crowd, Ingest, Latency, Reading, Stopwatch
from memorist.evaluation.datasets.locomo import read_locomo
from memorist.interfaces.cli import app
from tests.support.paths import CASES

pytestmark = pytest.mark.slow

LOCOMO = CASES / "locomo_shaped.json"
EMBEDDER = "all-MiniLM-L6-v2"


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", "--rounds", "1", *map(str, arguments)])


def report_of(*arguments):
    result = bench(*arguments, "--json")
    assert result.exit_code == 0, (result.output, result.exception)
    return json.loads(result.stdout)


def here(call, *arguments):
    return call(*arguments)


def figures(system, *, seconds=1, recall_ms=1, start=1, sources=400):
    ingest = Ingest(sources, seconds, seconds, 200_000_000)
    reading = Reading(Latency(50, recall_ms, 2 * recall_ms, recall_ms), 10, 150_000_000, {})
    by_turn = replace(ingest, seconds=seconds + 3)
    return StoreFigures(system, sources, ingest, reading, [9 * start, start, 0], 2_500_000, by_turn)


def report(**rows):
    return Report("a machine", EMBEDDER, {MEMORIST: "1"}, "A conversation", **rows)


def test_generated_text_is_repeatable_and_never_repeats():
    for generate in (texts.statements, texts.questions):
        made = list(islice(generate(), 3_000))
        assert len(set(made)) == len(made)
        assert made[:50] == list(islice(generate(), 50)) != list(islice(generate(seed=1), 50))


def test_generated_text_has_common_words_and_a_long_tail():
    counts = Counter(word for text in islice(texts.statements(), 3_000) for word in text.split())
    assert counts["book"] > 50
    assert sum(count == 1 for count in counts.values()) > len(counts) / 2


def test_a_store_grows_by_exactly_the_turns_asked_for():
    sessions = texts.sessions(turns=10)
    first, second = list(parts.take(sessions, 25)), list(parts.take(sessions, 10))
    assert [len(session.turns) for session in first + second] == [10, 10, 5, 10]
    assert len({turn.id for session in first + second for turn in session.turns}) == 35


def test_percentiles():
    watch = Stopwatch()
    watch.wall, watch.cpu = [ms / 1e3 for ms in range(100, -1, -1)], [0.002]
    assert vars(watch.latency()) == pytest.approx(vars(Latency(101, 50, 95, 2)))


def test_ratios_point_the_right_way_and_a_miss_is_shown():
    rows = [
        figures(MEMORIST, seconds=2, recall_ms=10, start=2),
        figures(BARE, seconds=1),
        figures(MEM0, seconds=12, recall_ms=30, start=8),
        figures(PLAIN_MEM0, seconds=8, recall_ms=20, start=6),
    ]
    assert {r.name: (round(r.value, 2), r.met) for r in ratios(report(conversation=rows))} == {
        "Recall, times faster than mem0": (3, False),
        "Ingest by session, times faster than mem0": (6, True),
        "Ingest by turn, times faster than mem0": (3, None),
        "Start to first result, times faster than mem0": (4, True),
        "Recall, times faster than mem0 without spaCy": (2, None),
        "Ingest by session, times faster than mem0 without spaCy": (4, None),
        "Ingest by turn, times faster than mem0 without spaCy": (2.2, None),
        "Start to first result, times faster than mem0 without spaCy": (3, None),
        "Ingest by session, times the time of bare embedding": (2, False),
        "Ingest by turn, times the time of bare embedding": (1.25, None),
    }


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ({1_000: 1, 10_000: 4, 100_000: 8, 200_000: 80}, [(2, True)]),
        ({10_000: 4, 100_000: 10}, [(2.5, False)]),
        ({10: 9, 100: 2, 1_000: 3}, [(1.5, None)]),
        ({10_000: 4}, []),
    ],
)
def test_growth_is_judged_only_at_the_sizes_of_its_target(costs, expected):
    assert [(ratio.value, ratio.met) for ratio in growth("Recall", costs)] == expected


@pytest.mark.parametrize(
    ("users", "peak", "met"), [(2_000, 1.9e9, True), (2_000, 2.1e9, False), (20, 1e9, None)]
)
def test_memory_is_judged_only_with_enough_users(users, peak, met):
    ours = figures(MEMORIST)
    crowd = Crowd(ours.ingest, ours.reading.latency, peak, 1024, 12)
    [ratio] = ratios(report(users=[CrowdFigures(MEMORIST, False, users, crowd, 1)]))
    assert (ratio.value, ratio.met) == (peak / 1e9, met)


def test_tables_are_markdown():
    page = markdown(report(conversation=[figures(MEMORIST, seconds=2, recall_ms=4)]))
    names, rule, cells = (
        [cell.strip() for cell in line.strip("|").split("|")] for line in page.splitlines()[-3:]
    )
    assert set("".join(rule)) == {"-", ":"}
    assert dict(zip(names, cells, strict=True)) == {
        "System": "Memorist",
        "Sources/s": "200",
        "By turn/s": "80",
        "Recall p50 ms": "4.0",
        "Recall p95 ms": "8.0",
        "Start s": "1.00",
        "Write MB": "200",
        "Read MB": "150",
        "Disk MB": "2.5",
    }


def test_a_conversation_and_a_growing_store(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "run_apart", here)
    chosen = "--part", "conversation", "--part", "sizes", "--size", 30, "--size", 12
    found = report_of(LOCOMO, *chosen, "--queries", 2, "--no-mem0", "--folder", tmp_path)
    turns = len(read_locomo(LOCOMO).conversations[0].turns)
    ours, bare = found["conversation"]
    assert (ours["system"], bare["system"]) == (MEMORIST, BARE)
    assert ours["ingest"]["sources"] == ours["by_turn"]["sources"] == turns
    assert ours["reading"]["latency"]["calls"] == 2
    assert ours["disk_bytes"] > bare["disk_bytes"] == 0
    grown = [(row["system"], row["sources"], row["ingest"]["sources"]) for row in found["sizes"]]
    assert grown == [(MEMORIST, 12, 12), (MEMORIST, 30, 18), (BARE, 12, 12)]
    assert found["ratios"][-1]["name"] == "Recall, growth from 12 to 30 sources"
    assert list(tmp_path.iterdir()) == []


def test_a_trial_leaves_the_users_store_and_model_alone(tmp_path, monkeypatch, server):
    monkeypatch.setenv("MEMORIST_DATABASE_URL", f"sqlite:///{tmp_path / 'own.db'}")
    monkeypatch.setenv("MEMORIST_MODEL", "any")
    monkeypatch.setenv("MEMORIST_BASE_URL", server.url)
    result = bench("--part", "users", "--users", 3, "--no-mem0", "--folder", tmp_path)
    assert "3 users in one process, 15 sources in all." in result.stdout, result.output
    assert (list(tmp_path.iterdir()), server.requests) == ([], [])


def test_a_failed_trial_names_its_cause(tmp_path):
    with pytest.raises(MemoristError, match=r"first_result trial of .*embedder must be.*--part"):
        run_apart(trials.first_result, Subject(BARE, tmp_path / "store", " "), "Where?")


def test_trials_keep_their_bytecode_so_that_no_start_is_timed_compiling(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.delenv("PYTHONPYCACHEPREFIX", raising=False)
    run_apart(repr, Subject(BARE, tmp_path / "store", EMBEDDER))
    assert list(tmp_path.glob("bytecode/**/systems.*.pyc"))


def test_work_that_was_not_done_is_not_timed(tmp_path):
    subject, session = Subject(MEMORIST, tmp_path, EMBEDDER), next(texts.sessions(turns=2))
    with pytest.raises(MemoristError, match="no search found anything"):
        trials.read(subject, ["Where?"])
    with pytest.raises(MemoristError, match="0 of 2 turns"):
        trials.ingest(subject, [session, session])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([LOCOMO, "--conversation", 99], "no conversation 99"),
        (["--conversation", 2], "no conversation 2"),
        ([__file__], "LoCoMo"),
        (["--size", 0], "--size"),
        (["--part", "all"], "not one of"),
    ],
)
def test_bad_arguments(arguments, said):
    result = bench(*arguments)
    assert (result.exit_code, said in result.output) == (2, True), result.output


def test_the_comparison_with_mem0_asks_for_its_extra(monkeypatch):
    monkeypatch.setattr(parts, "find_spec", lambda name: name == "mem0")
    result = bench("--part", "sizes", "--size", 10)
    assert result.exit_code == 1
    assert "'sentence-transformers' extra" in result.output and "--no-mem0" in result.output


@pytest.mark.skipif(not find_spec("mem0"), reason="mem0 is not installed")
def test_mem0_is_given_the_same_calls():
    found = report_of("--part", "sizes", "--size", 10, "--queries", 3)
    [mem0] = (row for row in found["sizes"] if row["system"] == MEM0)
    assert (mem0["ingest"]["sources"], mem0["reading"]["latency"]["calls"]) == (10, 3)
    assert "BM25 o" in found["remarks"][0]


def test_one_more_write_reaches_the_linker_at_each_size():
    rows = list(one_more_write.measure([40, 80], turns=4, run=here))
    assert [(row.sources, row.notes, row.write.calls) for row in rows] == [(40, 10, 4), (80, 20, 4)]
    assert all(row.linker_calls >= 2 for row in rows)


def test_each_measure_is_that_of_its_own_median_round():
    def figures(ingest, recall, start):
        reading = Reading(Latency(1, recall, recall, recall), 1, None, {})
        return StoreFigures(MEMORIST, 10, Ingest(10, ingest, ingest, None), reading, [start], 0)

    found = middle([figures(1, 9, 5), figures(2, 3, 7), figures(8, 4, 1)])
    assert (found.ingest.seconds, found.reading.latency.p50_ms, found.start) == (2, 4, 5)
