"""`memorist serve` and `memorist worker` as real processes, with their output in a file."""

import os
import re
import subprocess
import sys
import time

from tests.support.scripted import MODEL

PATIENCE = 120
# Short waits, and no second reading, so that each window is one call to the extractor.
QUICK = {
    "idle_seconds": 0.05,
    "poll_seconds": 0.2,
    "stalled_seconds": 3,
    "transport_attempts": 1,
    "coverage_check": False,
}


def until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return result


class Command:
    """Use as a context manager, which kills it. `settings` become its variables."""

    def __init__(self, log, arguments, server, **settings):
        settings = QUICK | {"model": MODEL, "base_url": server.url} | settings
        variables = {f"MEMORIST_{name.upper()}": str(value) for name, value in settings.items()}
        self._log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "memorist", *arguments],
                env=os.environ | variables,
                stdout=output,
                stderr=output,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def output(self):
        return self._log.read_text()

    @property
    def url(self):
        return self.says(r"Serving on (http://127\.0\.0\.1:\d+)")[1]

    @property
    def is_running(self):
        return self.process.poll() is None

    def says(self, pattern):
        """Wait for it."""
        until(lambda: re.search(pattern, self.output) or not self.is_running)
        found = re.search(pattern, self.output)
        assert found, self.output
        return found

    def kill(self):
        self.process.kill()
        self.process.wait()
