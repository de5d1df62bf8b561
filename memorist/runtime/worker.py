"""A Procrastinate worker that makes its jobs from the ledger, and outlasts a lost connection."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from croniter import CroniterError, croniter
from procrastinate import App, JobContext, RetryStrategy
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException, UniqueViolation
from procrastinate.jobs import Job, Status
from psycopg import OperationalError

from memorist.domain.errors import InvalidInputError, MemoristError, StoreError
from memorist.domain.settings import Settings
from memorist.runtime.jobs import InterruptedJobError, Jobs, Target, log
from memorist.runtime.runner import Runner
from memorist.stores.ledger.jobs import prepare_queue, queue_connector

_EVERY_MINUTE = "* * * * *"
_MOST_CRASHES = 3
_UNREACHABLE = (ConnectorException, OperationalError, StoreError)


def check_settings(settings: Settings) -> None:
    url = settings.database_url
    if not (url and url.get_secret_value().startswith("postgres") and settings.chroma_url):
        raise InvalidInputError(
            "A worker needs PostgreSQL and a Chroma server: set MEMORIST_DATABASE_URL and "
            "MEMORIST_CHROMA_URL. A store in a folder needs no worker."
        )
    for schedule in (settings.consolidate_schedule, settings.tune_schedule):
        try:
            if schedule is not None:
                croniter(schedule).get_next()
        except CroniterError:
            raise InvalidInputError(
                f"Cannot use the schedule {schedule!r}. Give a cron expression, such as "
                "'0 3 * * *' for 03:00 UTC each day."
            ) from None


class Worker:
    """Runs jobs from the queue, and fills it from the ledger. Writers know nothing of the queue."""

    def __init__(self, runner: Runner) -> None:
        self._store, self._settings = runner.services().store, runner.services().settings
        self._jobs, self._stop = Jobs(runner), asyncio.Event()
        # Jobs that have ended here, which the queue may have failed to note.
        self._ended: set[tuple[int | None, int]] = set()
        self._app = App(connector=queue_connector(self._store))
        self._register()
        self._jobs.load()
        prepare_queue(self._store)

    async def run(self) -> None:
        """Work until `stop`, and then until the jobs under way have ended."""
        threads = ThreadPoolExecutor(self._settings.worker_concurrency + 2, "memorist-job")
        asyncio.get_running_loop().set_default_executor(threads)
        while not self._stop.is_set():
            try:
                await asyncio.to_thread(prepare_queue, self._store)
                await self._work_while_connected()
                cause = "The connection was lost."
            except _UNREACHABLE as error:
                cause = _describe_error(error)
            if not self._stop.is_set():
                log.warning("Connecting to PostgreSQL again. %s", cause)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stop.wait(), self._settings.poll_seconds)

    def stop(self) -> None:
        """Ask the worker to finish its jobs and stop. Call it on the thread of the event loop."""
        self._jobs.stopping.set()
        self._stop.set()

    async def _work_while_connected(self) -> None:
        settings = self._settings
        try:
            await self._app.open_async()
            working = self._app.run_worker_async(
                concurrency=settings.worker_concurrency,
                fetch_job_polling_interval=settings.poll_seconds,
                update_heartbeat_interval=settings.stalled_seconds / 5,
                stalled_worker_timeout=settings.stalled_seconds,
                delete_jobs="always",
                install_signal_handlers=False,
            )
            tasks = list(map(asyncio.ensure_future, (working, self._watch(), self._stop.wait())))
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            # Procrastinate takes this as a request to finish its jobs and stop.
            for task in tasks:
                task.cancel()
            for result in await asyncio.gather(*tasks, return_exceptions=True):
                if isinstance(result, Exception):
                    raise result
        finally:
            await self._app.close_async()

    def _register(self) -> None:
        app, jobs, settings = self._app, self._jobs, self._settings
        # Distillation needs no retry of the queue's: its work rows have their own.
        retry = RetryStrategy(max_attempts=settings.max_attempts, linear_wait=10)
        app.task(name="distil", pass_context=True, priority=1)(self._distil)
        app.task(name="consolidate", pass_context=True, retry=retry)(self._consolidate)
        app.task(name="tune", pass_context=True, retry=retry)(self._tune)

        def on_schedule(name: str, cron: str | None, find: Callable[[], list[Target]]) -> None:
            async def plan(context: JobContext, timestamp: int) -> None:
                targets: list[Target] = []
                await self._attempt(context.job, lambda: targets.extend(find()))
                await self._defer(name, targets)

            if cron:
                task = app.task(name=f"plan_{name}", pass_context=True, retry=retry, priority=2)
                app.periodic(cron=cron)(task(plan))

        on_schedule("consolidate", settings.consolidate_schedule, jobs.to_consolidate)
        on_schedule("tune", settings.tune_schedule, jobs.to_tune)
        # With no periodic task at all, Procrastinate would not notice a heartbeat that has died.
        scrub = app.task(name="scrub", pass_context=True, queueing_lock="scrub", priority=2)
        app.periodic(cron=_EVERY_MINUTE)(scrub(self._scrub))

    async def _distil(self, context: JobContext, scope: int) -> None:
        job = context.job
        crashing = job.attempts >= _MOST_CRASHES
        if await self._attempt(job, partial(self._jobs.distil, scope, keeps_crashing=crashing)):
            # At the back of the queue, so that users take turns.
            await self._defer("distil", [Target(scope, job.lock or "")])

    async def _consolidate(self, context: JobContext, scope: int) -> None:
        await self._attempt(context.job, partial(self._jobs.consolidate, scope))

    async def _tune(self, context: JobContext, scope: int) -> None:
        await self._attempt(context.job, partial(self._jobs.tune, scope))

    async def _scrub(self, context: JobContext, timestamp: int) -> None:
        await self._attempt(context.job, self._jobs.scrub)

    async def _attempt(self, job: Job, call: Callable[[], object]) -> object:
        try:
            return await asyncio.to_thread(call)
        except InterruptedJobError:
            log.info("The job %s will go on in the next worker.", job.call_string)
            raise
        except Exception as error:
            is_bug = not isinstance(error, MemoristError)
            log.error(
                "The job %s failed. %s", job.call_string, _describe_error(error), exc_info=is_bug
            )
            raise
        finally:
            self._ended.add((job.id, job.attempts))

    async def _watch(self) -> None:
        while True:
            ended = set(self._ended)
            try:
                await self._release_stalled()
                await self._defer_due()
                await asyncio.sleep(self._settings.poll_seconds)
                await self._release_ended(ended)
            except _UNREACHABLE as error:
                log.warning("Cannot look for work. %s", _describe_error(error))
                await asyncio.sleep(self._settings.poll_seconds)

    async def _defer_due(self) -> None:
        listed = await self._app.job_manager.list_jobs_async(task="distil")
        has_job = {int(str(job.task_kwargs["scope"])) for job in listed}
        await self._defer("distil", await asyncio.to_thread(self._jobs.to_distil, has_job))

    async def _defer(self, name: str, targets: Iterable[Target]) -> None:
        for scope, lock in targets:
            job = self._app.tasks[name].configure(lock=lock, queueing_lock=f"{name} {scope}")
            with suppress(AlreadyEnqueued):
                await job.defer_async(scope=scope)

    async def _release_stalled(self) -> None:
        """Release the jobs of a worker that was killed, or that lost its connection."""
        manager, silence = self._app.job_manager, self._settings.stalled_seconds
        for job in await manager.get_stalled_jobs(seconds_since_heartbeat=silence):
            log.warning("The worker of the job %s has gone.", job.call_string)
            await self._release(job, again=job.attempts < _MOST_CRASHES)

    async def _release_ended(self, ended: set[tuple[int | None, int]]) -> None:
        """Release jobs whose end the queue missed, which would go on holding their user's lock."""
        if ended:
            for job in await self._app.job_manager.list_jobs_async(status=Status.DOING.value):
                if (job.id, job.attempts) in ended:
                    await self._release(job, again=False)
            self._ended -= ended

    async def _release(self, job: Job, *, again: bool) -> None:
        manager = self._app.job_manager
        try:
            if again:
                # It is refused if the same job is already waiting.
                with suppress(UniqueViolation):
                    return await manager.retry_job(job)
            await manager.finish_job(job, Status.FAILED, delete_job=True)
        except ConnectorException as error:
            # Anything else means that another worker released it first.
            if isinstance(error.__cause__, OperationalError):
                raise


def _describe_error(error: Exception) -> str:
    if isinstance(error, MemoristError):
        return str(error)
    cause = error.__cause__ or error
    return " ".join(f"{type(cause).__name__}: {cause}".split())
