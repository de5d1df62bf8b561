"""Reporting how far a run has come."""

from collections.abc import Callable
from itertools import count

# Given the steps done, and the steps in all.
Progress = Callable[[int, int], None]
Advance = Callable[[], None]


def counting(progress: Progress | None, total: int) -> Advance:
    """A function to call after each of `total` steps."""
    done = count(1)
    return lambda: progress(next(done), total) if progress else None
