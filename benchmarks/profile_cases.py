"""Score the profile on model-written cases, and the floor on turns that need no memory.

    python benchmarks/profile_cases.py [PREFEVAL_USERS_JSON]

Even lines (from 0) may be read when working on the classifier. Odd lines are for scoring only.
With a PrefEval file, its first user's chat is also stored, months after `EARLIER` was said. That
profile is printed, for its junk to be counted.
"""

import json
import sys
from collections import defaultdict
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memorist import Memory
from memorist.evaluation.runs.scratch import USER

CASES = Path(__file__).parents[1] / "tests" / "cases"
EARLIER = ["Call me Bea.", "I have a severe peanut allergy.", "Always answer in British English."]
Results = dict[str, list[tuple[int, bool]]]


def score_profiles(memory: Memory) -> Results:
    """A case passes if its profile has all that it `holds`, and nothing that it `lacks`."""
    results: Results = defaultdict(list)
    for number, line in enumerate((CASES / "profile-cases.jsonl").read_text("utf-8").splitlines()):
        case, user_id = json.loads(line), f"case-{number}"
        for day, text in enumerate(case["messages"], 1):
            turn = [{"role": "user", "content": text}, {"role": "assistant", "content": "Okay."}]
            memory.remember(turn, user_id=user_id, session_id=str(day), at=f"2024-01-{day:02}")
        profile = memory.profile(user_id=user_id).text
        holds, lacks = ([part in profile for part in case[key]] for key in ("holds", "lacks"))
        for kind in (case["kind"], "all"):
            results[kind].append((number, all(holds) and not any(lacks)))
    return results


def store_chat(memory: Memory, user: dict[str, Any]) -> None:
    sessions = defaultdict(list)
    for message in user["messages"]:
        sessions[message["session"]].append({k: message[k] for k in ("role", "content", "at")})
    for session_id, messages in sessions.items():
        memory.remember(messages, user_id=USER, session_id=session_id)


def score_turns(memory: Memory, user: dict[str, Any]) -> Results:
    """Every turn should get all of `EARLIER`, and those that need no memory no evidence."""
    for text in EARLIER:
        memory.remember(text, user_id=USER, session_id="earlier", at="2025-06-01")
    turns = json.loads((CASES / "unrelated-turns.json").read_text("utf-8"))
    contexts = {kind: [memory.context(t, user_id=USER) for t in turns[kind]] for kind in turns}
    requests = [memory.context(asked["request"], user_id=USER) for asked in user["requests"]]
    passed = {kind: [not one.evidence for one in own] for kind, own in contexts.items()}
    passed["reached"] = [
        all(text in one.profile for text in EARLIER) for one in chain(requests, *contexts.values())
    ]
    return {kind: list(enumerate(own)) for kind, own in passed.items()}


def show(results: Results) -> None:
    print(f"{'':12}{'read':>10}{'held out':>10}")
    for kind, rows in sorted(results.items()):
        halves = ([passed for number, passed in rows if number % 2 == odd] for odd in (0, 1))
        print(f"{kind:12}", *(f"{sum(half)}/{len(half)}".rjust(10) for half in halves), sep="")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Memory(folder) as opened:
        show(score_profiles(opened))
        for path in sys.argv[1:]:
            first = json.loads(Path(path).read_text("utf-8"))[0]
            store_chat(opened, first)
            show(score_turns(opened, first))
            print(opened.profile(user_id=USER))
