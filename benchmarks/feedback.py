"""Measure what feedback and chat turns teach, with no model.

    python benchmarks/feedback.py STORES told LOCOMO_JSON REWORDED_JSON
    python benchmarks/feedback.py STORES turns locomo=FILE prefeval=FILE

`told` gives feedback once on each missed question that REWORDED_JSON maps to other words, and
then on further questions until there have been 100. `turns` learns from replies, as the middleware
does. Stores are kept in STORES, as by `ablate_signals.py`.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from ablate_signals import memories

from memorist import Memory
from memorist.evaluation.datasets.common import BenchmarkQuestion
from memorist.evaluation.runs.contexts import score_context
from memorist.evaluation.runs.scratch import USER
from memorist.interfaces.implicit_feedback import used_memories

FEEDBACKS = 100


def best_five(memory: Memory, text: str) -> list[str]:
    return [hit.id for hit in memory.recall(text, user_id=USER, k=5)]


def recall_at_five(memory: Memory, asked: BenchmarkQuestion, text: str = "") -> float:
    found = set(best_five(memory, text or asked.text)) & set(asked.evidence)
    return len(found) / min(len(set(asked.evidence)), 5)


def tell(memory: Memory, questions: Sequence[BenchmarkQuestion]) -> None:
    for asked in questions:
        useless = [id for id in best_five(memory, asked.text) if id not in asked.evidence]
        memory.feedback(asked.text, useful=asked.evidence, useless=useless, user_id=USER)


def told(stores: Path, locomo: Path, reworded: dict[str, str]) -> dict[str, list[float]]:
    scores = defaultdict(list)
    for memory, questions in memories(stores, "locomo", locomo):
        if not (missed := [asked for asked in questions if asked.text in reworded]):
            continue
        rest = [asked for asked in questions if asked not in missed]
        others, more = rest[::3], [asked for n, asked in enumerate(rest) if n % 3]
        memory.reset_reranker(user_id=USER)
        stages = {"before": [], "once": missed, "after 100": more[: FEEDBACKS - len(missed)]}
        for stage, lessons in stages.items():
            tell(memory, lessons)
            for asked in missed:
                in_other_words = recall_at_five(memory, asked, reworded[asked.text])
                scores[f"{stage}: reworded, all evidence"].append(in_other_words == 1)
                scores[f"{stage}: the same, all evidence"].append(
                    recall_at_five(memory, asked) == 1
                )
            scores[f"{stage}: others, Recall@5"] += (recall_at_five(memory, q) for q in others)
        memory.reset_reranker(user_id=USER)
    return scores


def turns(stores: Path, kind: str, path: Path) -> dict[str, list[float]]:
    """PrefEval's turns are its real ones. LoCoMo's are half its questions, with gold answers."""
    scores = defaultdict(list)
    for memory, questions in memories(stores, kind, path):
        sources = memory.sources(user_id=USER)
        texts, tested = {source.id: source.text for source in sources}, questions
        chats = [(a.text[:2000], b.text) for a, b in pairwise(sources) if a.role == "user"]
        if kind == "locomo":
            chats, tested = [(q.text, q.answer or "") for q in questions[::2]], questions[1::2]
        memory.reset_reranker(user_id=USER)
        for stage, taught in (("before", []), ("after", chats)):
            for question, reply in taught:
                # A stored reply would be its own best evidence.
                own = next((s.session_id for s in sources if s.text == reply), None)
                context = memory.context(question, user_id=USER, exclude_session=own)
                useful, useless = used_memories(context, question, reply)
                scores["turns that taught"].append(bool(useful and useless))
                if useful and useless:
                    given = {"useful": useful, "useless": useless}
                    memory.feedback(question, user_id=USER, inferred=True, **given)
            scores[f"{stage}: held"] += (score_context(memory, q, texts).held for q in tested)
            scores[f"{stage}: Recall@5"] += (recall_at_five(memory, asked) for asked in tested)
        memory.reset_reranker(user_id=USER)
    return scores


def show(scores: dict[str, list[float]]) -> None:
    for name, values in scores.items():
        print(f"{name:36}{fmean(values):.3f} of {len(values)}", flush=True)


if __name__ == "__main__":
    folder, measure, *paths = sys.argv[1:]
    if measure == "told":
        show(told(Path(folder), Path(paths[0]), json.loads(Path(paths[1]).read_text("utf-8"))))
    for name, _, file in (path.partition("=") for path in paths if measure == "turns"):
        print(name)
        show(turns(Path(folder), name, Path(file)))
