"""Which model .ci/live tests on, and which failures it lets pass, with a scripted model server."""

import os
import shutil
import subprocess

import pytest

from tests.support.paths import CHECKOUT

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("setsid"), reason="CI's scripts need Linux"),
]

LIVE = CHECKOUT / ".ci" / "live"
READY = "echo ready; sleep 60"
CRASHES = "echo 'No space left on device'; exit 1"


def refused(status="404 Not Found", what="SmolLM2-$1-Instruct"):
    url = f"https://hub.example/api/models/HuggingFaceTB/{what}/tree/main"
    return f"echo \"Error: Client error '{status}' for url '{url}'\"; exit 1"


@pytest.fixture
def run_live(tmp_path):
    def run(small, large, seconds_left=600, tests_exit=0):
        server, make = tmp_path / "server", tmp_path / "make"
        server.write_text(f"case $1 in 135M) {small};; 1.7B) {large};; esac")
        make.write_text(f'#!/bin/sh\necho "tested $MEMORIST_LIVE_MODEL $2"\nexit {tests_exit}')
        make.chmod(0o755)
        return subprocess.run(
            [LIVE, server, str(seconds_left)],
            env=os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        )

    return run


def test_every_live_test_runs_on_the_small_model(run_live):
    done = run_live(READY, CRASHES)
    assert (done.returncode, done.stdout) == (0, "tested smollm2:135m ARGS=\n")


@pytest.mark.parametrize("status", ["403 Forbidden", "404 Not Found"])
def test_the_larger_model_stands_in_for_one_the_hub_does_not_serve(run_live, status):
    done = run_live(refused(status), READY)
    assert done.returncode == 0
    assert "does not serve the 135M model" in done.stdout
    assert "tested smollm2:1.7b ARGS=tests/live/test_live.py::" in done.stdout


@pytest.mark.parametrize(
    ("large", "seconds_left", "reason"),
    [(refused(), 600, "serves neither model"), (READY, 100, "too little time")],
)
def test_a_skip_gives_its_reason(run_live, large, seconds_left, reason):
    done = run_live(refused(), large, seconds_left)
    assert done.returncode == 0
    assert "tested" not in done.stdout
    assert done.stdout.splitlines()[-1].startswith("Live tests skipped")
    assert reason in done.stdout


@pytest.mark.parametrize(
    ("small", "large"),
    [
        (CRASHES, READY),
        (refused(), CRASHES),
        (refused("500 Internal Server Error"), READY),
        (refused(what="a-package"), READY),
    ],
)
def test_any_other_failure_to_start_fails_the_run(run_live, small, large):
    done = run_live(small, large)
    assert done.returncode == 1
    assert "did not start" in done.stderr


@pytest.mark.parametrize("small", [READY, refused()])
def test_a_failing_live_test_fails_the_run(run_live, small):
    assert run_live(small, READY, tests_exit=2).returncode == 2
