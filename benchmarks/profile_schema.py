"""Fill a `profile_schema` from model-written histories, and compare it after each step.

    MEMORIST_MODEL=NAME MEMORIST_BASE_URL=URL python benchmarks/profile_schema.py

The histories run side by side. A step stores a session, or forgets a session or a field's notes.
It exits with 1 if any step differs.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memorist import Memory

CASES = Path(__file__).parents[1] / "tests" / "cases" / "schema-histories.json"
Json = dict[str, Any]


def take_step(memory: Memory, user_id: str, step: Json) -> str:
    """Take one step, and return its name. A forget is judged before any model is called."""
    if "messages" in step:
        receipt = memory.remember(
            step["messages"], user_id=user_id, session_id=step["session"], at=step["at"]
        )
        return step["session"] + "".join(f" (failed: {one.reason})" for one in receipt.failed)
    if field := step["forget"].get("field"):
        notes = memory.profile(user_id=user_id).fields.get(field, [])
        memory.forget([note.id for note in notes], user_id=user_id)
        return f"forget the field {field}"
    memory.forget(session_id=step["forget"]["session"], user_id=user_id)
    return f"forget the session {step['forget']['session']}"


def differences(found: Json, expected: Json) -> list[str]:
    def plain(value: Any) -> Any:
        return sorted(value) if isinstance(value, list) else value

    return [
        f"{name} is {found.get(name)!r}, not {expected.get(name)!r}"
        for name in sorted(found.keys() | expected.keys())
        if plain(found.get(name)) != plain(expected.get(name))
    ]


def run_history(memory: Memory, history: Json) -> list[int]:
    """Print each step's outcome, and return how many fields were wrong after each."""
    user_id, wrong = history["name"], []
    for step in history["steps"]:
        name = take_step(memory, user_id, step)
        faults = differences(memory.profile(user_id=user_id).data, step["data"])
        lines = [f"{user_id}, {name}: {'; '.join(faults) or 'right'}"]
        for note in memory.notes(user_id=user_id) if faults else ():
            lines.append(f"    {note.text} {[value.model_dump() for value in note.values]}")
        print("\n".join(lines), flush=True)
        wrong.append(len(faults))
    return wrong


def main() -> int:
    cases = json.loads(CASES.read_text("utf-8"))
    schema, histories = cases["schema"], cases["histories"]
    with (
        TemporaryDirectory() as folder,
        Memory(folder, profile_schema=schema, settings={"background": False}) as memory,
        ThreadPoolExecutor(len(histories)) as pool,
    ):
        wrong = [n for steps in pool.map(partial(run_history, memory), histories) for n in steps]
    fields = len(wrong) * len(schema["properties"])
    print(
        f"Right: {wrong.count(0)} of {len(wrong)} steps, {fields - sum(wrong)} of {fields} fields."
    )
    return int(any(wrong))


if __name__ == "__main__":
    sys.exit(main())
