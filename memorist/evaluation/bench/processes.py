"""Running a trial in a new interpreter, so that no import, cache or peak of memory carries over."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from memorist.domain.errors import MemoristError
from memorist.evaluation.bench.systems import MEM0, PLAIN_MEM0, Subject, fetch_for_mem0

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# These would point a trial at the user's own store, model or tracing.
_CLEARED = ("MEMORIST_", "MEM0_", "LANGSMITH_", "LANGCHAIN_", "OPENAI_", "OPENROUTER_")


def run_apart(
    trial: Callable[Concatenate[Subject, Arguments], Result],
    subject: Subject,
    /,
    *arguments: Arguments.args,
    **keywords: Arguments.kwargs,
) -> Result:
    # The result comes back in a file, since libraries print.
    outcome = subject.folder.with_name("outcome.pickle")
    is_mem0 = subject.system in (MEM0, PLAIN_MEM0)
    ended = subprocess.run(
        [sys.executable, "-m", __name__, str(outcome)],
        input=pickle.dumps((trial, (subject, *arguments), keywords)),
        env=_environment(subject, offline=is_mem0 and trial is not fetch_for_mem0),
        capture_output=True,
        check=False,
    )
    if ended.returncode:
        raise MemoristError(
            f"The {trial.__name__} trial of {subject.system} failed ({_cause(ended)}). Correct "
            "that, or leave the trial out with --part or --no-mem0."
        )
    result: Result = pickle.loads(outcome.read_bytes())
    outcome.unlink()
    return result


def _environment(subject: Subject, *, offline: bool) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_CLEARED)}
    if kept.pop("PYTHONDONTWRITEBYTECODE", None):
        # Otherwise each start could be timed compiling its libraries, which pip does only once.
        kept.setdefault("PYTHONPYCACHEPREFIX", str(subject.folder.with_name("bytecode")))
    quiet = {"MEM0_TELEMETRY": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
    home = {"MEM0_DIR": str(subject.folder.with_name("mem0-home"))}
    return kept | quiet | home | ({"HF_HUB_OFFLINE": "1"} if offline else {})


def _cause(ended: "subprocess.CompletedProcess[bytes]") -> str:
    lines = ended.stderr.decode(errors="replace").strip().splitlines()
    if ended.returncode < 0:
        return f"ended by signal {-ended.returncode}, perhaps for lack of memory"
    return lines[-1] if lines else f"exit status {ended.returncode}"


def _serve() -> None:
    trial, arguments, keywords = pickle.load(sys.stdin.buffer)
    try:
        result = trial(*arguments, **keywords)
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))
    Path(sys.argv[1]).write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _serve()
