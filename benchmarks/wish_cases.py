"""Compare the rules that read wishes with the profile's statements and the embedder.

    python benchmarks/wish_cases.py

A case passes if the words lift its `first` group of items above every other, and sink its `last`
group below every other. A case with neither passes if the words move nothing.
"""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from memorist import Memory
from memorist.domain.checks import Owner
from memorist.recommender.preferences.match import closeness
from memorist.retrieval.profile.classifier import classifier_for
from memorist.retrieval.profile.statements import Statements

CASES = Path(__file__).parents[1] / "tests" / "cases" / "wish-cases.json"
# A clause counts against its subject if it is nearer to the second of these than to the first.
POLES = (
    ["I love it.", "I like this.", "I enjoy these.", "It is my favourite.", "I want this."],
    ["I hate it.", "I don't like this.", "I can't stand these.", "It is not for me.", "Not this."],
)
CLAUSE_END = re.compile(r"[,.;]|\b(?:but|though)\b")
Case = dict[str, Any]


def by_rules(memory: Memory, case: Case, user: str, titles: list[str]) -> np.ndarray:
    found = memory.recommend(titles, user_id=user, instruction=case.get("instruction"))
    shares = {one.item_id: one.why["said"] + one.why["instruction"] for one in found}
    return np.array([shares[title] for title in titles])


def profile_statements(memory: Memory, user: str) -> list[str]:
    services = memory._services  # noqa: SLF001
    classifier = classifier_for(services.embedder, services.store.database)
    with services.store.read(Owner(user)) as view:
        found = Statements.of(view, classifier).all
        ids = [view.cache.ids[one.unit] for one in found]
        sources = view.ledger.sources(ids)
    return [sources[id].text[one.start : one.end] for id, one in zip(ids, found, strict=True)]


def by_embedder(memory: Memory, texts: list[str], *, signed: bool) -> np.ndarray:
    """Each item's nearness to the texts. A later text counts twice as much as the one before."""
    services = memory._services  # noqa: SLF001
    catalogue = services.store.activity().catalogue
    liking, disliking = (np.mean(list(map(services.query_vector, p)), axis=0) for p in POLES)
    scores = np.zeros(len(catalogue))
    for text in texts:
        scores /= 2
        for clause in filter(str.strip, CLAUSE_END.split(text)) if signed else [text]:
            vector = services.query_vector(clause)
            sign = np.sign(vector @ (liking - disliking)) if signed else 1
            scores += sign * closeness(catalogue, vector, np.arange(len(scores)), graded=True)
    return scores


def passes(case: Case, groups: list[str], scores: np.ndarray) -> bool:
    means = scores.reshape(len(groups), -1).mean(axis=1)
    ends = [(case[end], sign) for end, sign in (("first", 1), ("last", -1)) if end in case]
    if not ends:
        return not scores.any()
    places = [(groups.index(group), sign * means) for group, sign in ends]
    return all(signed[at] > np.delete(signed, at).max() for at, signed in places)


def main() -> None:
    data = json.loads(CASES.read_text("utf-8"))
    passed: dict[str, Counter[str]] = defaultdict(Counter)
    for name, groups in data["catalogues"].items():
        titles = [title for own in groups.values() for title in own]
        with TemporaryDirectory() as folder, Memory(folder) as memory:
            # The shop has no tags, so its items are known by their titles alone.
            memory.add_items(
                [
                    {"id": title, "title": title, "tags": [group] * (name == "films")}
                    for group, own in groups.items()
                    for title in own
                ]
            )
            for number, case in enumerate(c for c in data["cases"] if c["catalogue"] == name):
                user = f"case-{number}"
                for text in case.get("said", []):
                    memory.remember(text, user_id=user)
                texts = (
                    profile_statements(memory, user) if "said" in case else [case["instruction"]]
                )
                for system, scores in {
                    "rules": by_rules(memory, case, user, titles),
                    "statements by nearness": by_embedder(memory, texts, signed=False),
                    "statements with a sign": by_embedder(memory, texts, signed=True),
                }.items():
                    passed[system][case["kind"]] += passes(case, list(groups), scores)
    print("cases", dict(Counter(case["kind"] for case in data["cases"])))
    for system, counts in passed.items():
        print(system, dict(counts), counts.total())


if __name__ == "__main__":
    main()
