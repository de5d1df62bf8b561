"""Turn off each ranking signal in turn, and print the change in Recall@10.

    python benchmarks/ablate_signals.py STORES locomo=FILE prefeval=FILE records=FOLDER ...

Stores are kept in the folder STORES for the next run. Each question is searched for once, and its
candidates are then scored again with other weights. So the pool, and the values of `event` and
`echo`, stay those of the default policy.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from memorist import Memory
from memorist.domain.arrays import Floats
from memorist.domain.policy import SIGNALS
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.archives import read_archive
from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.datasets.locomo import read_locomo
from memorist.evaluation.datasets.longmemeval import read_longmemeval
from memorist.evaluation.datasets.prefeval import read_prefeval
from memorist.evaluation.runs.scratch import USER, remember_session
from memorist.memory import services_of
from memorist.retrieval.ranking.fusion import COLUMN, Scores
from memorist.retrieval.search import Search
from memorist.workflows.recall.graph import build_recall
from memorist.workflows.recall.state import HITS_ONLY
from memorist.workflows.recall.steps import open_search, scores_of
from memorist.workflows.tune.metrics import recall_at

READERS = {"locomo": read_locomo, "longmemeval": read_longmemeval, "prefeval": read_prefeval}
ROWS = ["default", *(f"-{name}" for name in SIGNALS), "+session_best", "+substance"]
Questions = Sequence[BenchmarkQuestion]


def memories(stores: Path, kind: str, path: Path) -> Iterator[tuple[Memory, Questions]]:
    """Open each of a data set's stores, and fill it if it is new."""
    if kind == "records":
        archive, folder = read_archive(path, Settings()), stores / path.name / path.name
        is_new = not folder.exists()
        with Memory(folder) as memory:
            records = [record.model_dump(exclude={"recorded_at"}) for record in archive.records]
            for start in range(0, len(records) if is_new else 0, 200):
                memory.add_records(records[start : start + 200], user_id=USER)
            yield memory, [asked for asked in archive.questions if asked.evidence]
        return
    for conversation in READERS[kind](path).conversations:
        folder = stores / kind / conversation.id
        is_new = not folder.exists()
        with Memory(folder) as memory:
            for session in conversation.sessions if is_new else ():
                remember_session(memory, session)
            yield memory, [asked for asked in conversation.questions if asked.counts_for_recall]


def removed_shares(search: Search, scores: Scores) -> list[Floats]:
    """What release 0.1.0's `session_best` and `substance` would add to each score."""
    match = scores.signals[:, [COLUMN["words"], COLUMN["meaning"]]].mean(axis=1)
    conversations = search.reach.conversations[0][scores.units]
    peaks = np.full(conversations.max() + 1, -np.inf)
    np.maximum.at(peaks, conversations, match)
    size = search.cache.units["size"][scores.units].clip(0, 30)
    return [0.05 * 5 * np.tanh(peaks[conversations] / 5), 0.3 * np.log((1 + size) / 31)]


def recalls(memory: Memory, questions: Questions) -> Iterator[list[float]]:
    """For each question, its Recall@10 under each of `ROWS`."""
    services = services_of(memory)
    graph = build_recall(lambda: services)
    for asked in questions:
        given = {"query": asked.text, "user_id": USER, "k": 30, "as_of": asked.asked_at}
        state = graph.invoke(given, context=HITS_ONLY, output_keys=graph.stream_channels_list)
        with open_search(state, services) as search:
            scores = scores_of(state, search)
            scores = scores.among(search.reach.eligible[scores.units])
            totals, newest = scores.parts.sum(axis=1), -search.cache.units["time"][scores.units]
            changes = [0, *-scores.parts.T, *removed_shares(search, scores)]
            orders = [np.lexsort((newest, -(totals + change).round(5))) for change in changes]
            rankings = [search.ids(scores.units[order[:10]]) for order in orders]
        yield [recall_at(10, ranking, asked.evidence) for ranking in rankings]


if __name__ == "__main__":
    for kind, _, path in (argument.partition("=") for argument in sys.argv[2:]):
        opened = memories(Path(sys.argv[1]), kind, Path(path))
        table = np.array([row for one in opened for row in recalls(*one)])
        print(f"{Path(path).name}: {len(table)} questions, Recall@10 {table[:, 0].mean():.4f}")
        for name, change in zip(ROWS[1:], (table[:, 1:] - table[:, :1]).T, strict=True):
            if change.any():
                error = change.std() / len(change) ** 0.5
                print(f"  {name:16}{change.mean():+.4f} ± {error:.4f}", flush=True)
