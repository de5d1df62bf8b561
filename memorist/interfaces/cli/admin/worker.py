"""`memorist worker`."""

import logging
import os
import signal
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from memorist.domain.errors import MissingExtraError
from memorist.interfaces.cli.options import Setup, open_memory
from memorist.interfaces.cli.output import counted, errors, in_command_terms, plain, print_hint, say

if TYPE_CHECKING:
    from memorist.runtime.worker import Worker


def worker(
    setup: Setup,
    concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", help="Jobs at once; 4 by default (MEMORIST_WORKER_CONCURRENCY)."),
    ] = None,
    consolidate: Annotated[
        str | None,
        typer.Option(metavar="CRON", help="When to consolidate (MEMORIST_CONSOLIDATE_SCHEDULE)."),
    ] = None,
    tune: Annotated[
        str | None,
        typer.Option(metavar="CRON", help="When to tune on new feedback (MEMORIST_TUNE_SCHEDULE)."),
    ] = None,
) -> None:
    """Distil, consolidate and tune for the processes that share PostgreSQL and Chroma."""
    if not all(map(find_spec, ("procrastinate", "psycopg"))):
        raise MissingExtraError("memorist worker", "postgres")
    import asyncio

    from memorist.memory import runner_of
    from memorist.runtime.worker import Worker, check_settings

    options = {
        "worker_concurrency": concurrency,
        "consolidate_schedule": consolidate,
        "tune_schedule": tune,
    }
    given = {name: value for name, value in options.items() if value is not None}
    check_settings(settings := setup.settings(**given))
    _log_to_standard_error()
    with open_memory(setup, **given) as memory:  # type: ignore[arg-type]
        running = Worker(runner_of(memory))
        if setup.lacks_model():
            print_hint("No model is named (--model), so this worker will not distil messages.")
        asyncio.run(_run(running, counted(settings.worker_concurrency, "job")))
    print_hint("Stopped, and the store is closed.")


async def _run(running: "Worker", jobs: str) -> None:
    import asyncio

    loop = asyncio.get_running_loop()

    def stop(number: int, _frame: object) -> None:
        loop.call_soon_threadsafe(running.stop)
        # One more ends the process at once; other workers then take over its jobs.
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    say(f"Working, on up to {jobs} at once. Ctrl-C stops it.")
    await running.run()


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        errors.print(plain(in_command_terms(self.format(record))), soft_wrap=True)


def _log_to_standard_error() -> None:
    handler = _Lines()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("memorist").setLevel(logging.INFO)
    if not os.environ.get("MEMORIST_DEBUG"):
        # They give a traceback for each lost connection, which the worker reports in a line.
        for name in ("procrastinate", "psycopg", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
