"""What one more chat turn costs as a user's store grows, with a scripted model.

    python -m benchmarks.one_more_write [--size N]... [--turns N] [--json]

The model is the tests' scripted server, so the figures are Memorist's own work and say nothing of
a real model's time. Vectors are hashed from words, which leaves out the embedder: its constant
cost would hide growth.
"""

import random
import re
import tempfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from memorist import Memory
from memorist.domain.checks import Owner
from memorist.domain.notes import Link, LinkRecord
from memorist.evaluation.bench import texts
from memorist.evaluation.bench.parts import take
from memorist.evaluation.bench.results import GROWTH_SIZES, growth
from memorist.evaluation.bench.tables import latency_cells, ratio_table, table
from memorist.evaluation.bench.trials import Latency, Stopwatch
from memorist.interfaces.cli.output import print_hint, print_json
from tests.support.scripted import MODEL, ScriptedServer, verbatim
from tests.support.shelf import Shelf

OWNER = Owner("ana")
SOURCES_FOR_A_NOTE = 4
WARM_UP_TURNS = 5
_SESSIONS_FOR_A_WRITE = 50
_SUPERSEDING = 0.1
# Real embeddings lie near a space of few dimensions, which is what an HNSW index relies on.
_PROJECTION = np.random.default_rng(0).standard_normal((48, 384), np.float32)


class HashedWords:
    """Texts that share words are near each other."""

    def embed_documents(self, documents):
        sums = [sum(map(_word_vector, re.findall(r"\w+|\S", text.lower()))) for text in documents]
        return np.array(sums) @ _PROJECTION

    def embed_query(self, text):
        return self.embed_documents([text])[0]


@cache
def _word_vector(word):
    chance = np.random.default_rng(zlib.crc32(word.encode()))
    return min(len(word), 7) * chance.standard_normal(len(_PROJECTION), np.float32)


@dataclass(frozen=True)
class Figures:
    sources: int
    notes: int
    write: Latency
    recall: Latency
    notes_added: int
    linker_calls: int


def fill(folder, start, end):
    """Put sources, notes and links straight into the ledger. Returns how many notes."""
    chance, note_ids = random.Random(start), []
    sessions = take(texts.sessions(seed=start), end - start)
    with closing(Shelf(folder, HashedWords())) as shelf:
        while batch := list(islice(sessions, _SESSIONS_FOR_A_WRITE)):
            sources = [
                shelf.source(
                    turn.text,
                    id=f"{start}/{turn.id}",
                    role=turn.role,
                    session_id=f"{start}/{session.id}",
                    position=position,
                    at=session.at,
                )
                for session in batch
                for position, turn in enumerate(session.turns)
            ]
            shelf.add(sources)
            records = [
                shelf.record(source.text, [source.id], id=f"note_{source.id}", at=source.at)
                for source in sources[::SOURCES_FOR_A_NOTE]
            ]
            shelf.add_notes(records)
            links = []
            for record in records:
                if note_ids:
                    links.append(_link(record.note, chance.choice(note_ids), chance))
                note_ids.append(record.note.id)
            with shelf.services.store.write(OWNER) as ledger:
                ledger.add_links(links)
                ledger.advance("notes_revision")
        shelf.services.store.fill_index(OWNER)
    return len(note_ids)


def _link(note, other_id, chance):
    relation = "supersedes" if chance.random() < _SUPERSEDING else "shared_topic"
    times = {"effective_at": note.at, "recorded_at": note.at}
    link = Link(from_id=note.id, to_id=other_id, relation=relation, reason="generated", **times)
    return LinkRecord(link=link)


def link_to_nearest(request):
    """A linker that joins the new note to the first of its neighbours."""
    joined = {"new": 1, "other": 2, "relation": "shared_topic", "reason": "the same matter"}
    return {"links": [joined] if 2 in request.lines else []}


def chat(folder, sources, notes, turns):
    """Writes and recalls alternate, so that each meets a store that has just changed."""
    said = zip(texts.statements(seed=-sources), texts.questions(seed=-sources), strict=False)
    with (
        ScriptedServer() as server,
        Memory(folder, model=MODEL, base_url=server.url, embedder=HashedWords()) as memory,
    ):
        server.always("extractor", verbatim)
        server.always("linker", link_to_nearest)

        def converse(count):
            writes, recalls, added = Stopwatch(), Stopwatch(), 0
            for statement, question in islice(said, count):
                with writes:
                    receipt = memory.remember(statement, user_id=OWNER.user_id, session_id="chat")
                with recalls:
                    hits = memory.recall(question, user_id=OWNER.user_id)
                if receipt.failed or receipt.pending or not hits:
                    raise RuntimeError(f"A turn was left unfinished: {receipt}")
                added += len(receipt.added)
            return writes.latency(), recalls.latency(), added

        converse(WARM_UP_TURNS)
        server.requests.clear()
        figures = Figures(sources, notes, *converse(turns), server.calls("linker"))
    if min(figures.notes_added, figures.linker_calls) < turns / 2:
        raise RuntimeError(f"Most turns did not reach the linker: {figures}")
    return figures


def apart(call, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(call, *arguments).result()


def measure(sizes, turns, run=apart):
    held = notes = 0
    with tempfile.TemporaryDirectory(prefix="memorist-bench-") as scratch:
        for size in sorted(set(sizes)):
            print_hint(f"{size:,} sources")
            notes += run(fill, Path(scratch), held, size)
            yield run(chat, Path(scratch), size, notes, turns)
            held = size


def main(
    size: Annotated[list[int] | None, typer.Option(min=1, help="Repeatable.")] = None,
    turns: Annotated[int, typer.Option(min=1, help="Turns timed at each size.")] = 100,
    as_json: Annotated[bool, typer.Option("--json")] = False,
):
    """One more write and one more recall at each size, with a scripted model."""
    rows = list(measure(size or GROWTH_SIZES, turns))
    ratios = [
        *growth("One more write (scripted model)", {r.sources: r.write.p50_ms for r in rows}),
        *growth("Recall after a write", {r.sources: r.recall.p50_ms for r in rows}),
    ]
    if as_json:
        print_json({"model": "scripted", "sizes": rows, "ratios": ratios})
        return
    print(f"Scripted model, hashed vectors, {turns:,} turns at each size.\n")
    print(table(list(map(_cells, rows))))
    if ratios:
        print(f"\n{ratio_table(ratios)}")


def _cells(row):
    return {
        "Sources": f"{row.sources:,}",
        "Notes": f"{row.notes:,}",
        **latency_cells("Write", row.write),
        **latency_cells("Recall", row.recall),
        "Linker calls": f"{row.linker_calls:,}",
    }


if __name__ == "__main__":
    typer.run(main)
