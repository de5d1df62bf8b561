"""Score the profile on model-written cases, and the floor on turns that need no memory.

    python benchmarks/profile_cases.py [PREFEVAL_USERS_JSON]

Even lines (from 0) may be read when working on the classifier. Odd lines are for scoring only.
The floor is tried on the first user of a PrefEval file, if one is given.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

from memorist import Memory

CASES = Path(__file__).parents[1] / "tests" / "cases"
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


def score_floor(memory: Memory, prefeval: Path) -> Results:
    """A turn passes if it gets no evidence."""
    sessions = defaultdict(list)
    for message in json.loads(prefeval.read_text("utf-8"))[0]["messages"]:
        sessions[message["session"]].append({k: message[k] for k in ("role", "content", "at")})
    for session_id, messages in sessions.items():
        memory.remember(messages, user_id="floor", session_id=session_id)
    turns = json.loads((CASES / "unrelated-turns.json").read_text("utf-8"))
    return {
        kind: list(enumerate(not memory.context(text, user_id="floor").evidence for text in texts))
        for kind, texts in turns.items()
    }


def show(results: Results) -> None:
    print(f"{'':12}{'read':>10}{'held out':>10}")
    for kind, rows in sorted(results.items()):
        halves = ([passed for number, passed in rows if number % 2 == odd] for odd in (0, 1))
        print(f"{kind:12}", *(f"{sum(half)}/{len(half)}".rjust(10) for half in halves), sep="")


if __name__ == "__main__":
    with TemporaryDirectory() as folder, Memory(folder) as opened:
        show(score_profiles(opened))
        for path in sys.argv[1:]:
            show(score_floor(opened, Path(path)))
