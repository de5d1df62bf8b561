"""Locks between the processes that share a folder. The system frees those of one that dies."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

_POLL_SECONDS, _SLOW_POLL_SECONDS = 0.002, 0.02
_PROCESS = "process-"


class SharedLock:
    """A re-entrant lock for one thread of one process at a time."""

    def __init__(self, path: Path) -> None:
        # Threads queue here, which is fairer than polling the file.
        self._threads = threading.RLock()
        self._file = file_lock(path)

    def __enter__(self) -> None:
        with ExitStack() as undo:
            undo.enter_context(self._threads)
            self._file.acquire(poll_interval=_POLL_SECONDS)
            undo.pop_all()

    def __exit__(self, *_: object) -> None:
        try:
            self._file.release()
        finally:
            self._threads.release()


class LedgerLocks:
    """The locks of one SQLite ledger, in a folder beside it. The files are all empty."""

    def __init__(self, ledger: Path) -> None:
        self._folder = ledger.resolve().with_suffix(".locks")
        self._folder.mkdir(exist_ok=True)
        self.opening = SharedLock(self._folder / "opening")
        self.writing = SharedLock(self._folder / "writing")
        # A named lock's file is made and deleted under this one, so no two hold files of one name.
        self._naming = SharedLock(self._folder / "naming")
        self._held: dict[str, BaseFileLock] = {}
        self._own = _PROCESS + secrets.token_hex(8)
        with self._naming:
            self._take(self._own)
            # This also deletes the files that killed processes left.
            self._held_by_others("*-*")

    @contextmanager
    def holding(self, key: int) -> Iterator[None]:
        """Hold the lock with that key. The caller keeps its own other threads out."""
        name = f"key-{key}"
        if name in self._held:
            yield
            return
        # Only a background thread that was told to stop still waits after `close`.
        while self._own in self._held and not self._take(name):
            time.sleep(_SLOW_POLL_SECONDS)
        try:
            yield
        finally:
            self._release(name)

    def held_elsewhere(self, key: int) -> bool:
        return bool(self._held_by_others(f"key-{key}"))

    def has_other_users(self) -> bool:
        return bool(self._held_by_others(f"{_PROCESS}*"))

    def close(self) -> None:
        """Release every lock, also one that an abandoned model call still holds."""
        with self._naming:
            for name in list(self._held):
                self._release(name)

    def _held_by_others(self, pattern: str) -> set[str]:
        with self._naming:
            names = {path.name for path in self._folder.glob(pattern)} - self._held.keys()
            free = set(filter(self._take, names))
            for name in free:
                self._release(name)
        return names - free

    def _take(self, name: str) -> bool:
        with self._naming:
            if taken := try_lock(lock := file_lock(self._folder / name)):
                self._held[name] = lock
        return taken

    def _release(self, name: str) -> None:
        if name not in self._held:
            return
        with self._naming:
            if lock := self._held.pop(name, None):
                lock.release()
                (self._folder / name).unlink(missing_ok=True)


def file_lock(path: Path) -> BaseFileLock:
    """Make a lock that belongs to the process, so any of its threads may release it."""
    return FileLock(path, thread_local=False)


def try_lock(lock: BaseFileLock) -> bool:
    """Take a lock if it is free, and return whether this process holds it."""
    try:
        if not lock.is_locked:
            lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
