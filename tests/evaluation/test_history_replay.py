"""A strong model's replies on the sixteen histories, replayed, give the notes that were judged.

The replies are model-labelled. Each is found by the hash of its request's input, so a prompt's
instructions may change, and what an agent is shown may not. This measures no model.
"""

import hashlib
import json

import pytest
from typer.testing import CliRunner

from memorist.interfaces.cli import app
from tests.support.paths import CASES
from tests.support.scripted import MODEL

pytestmark = pytest.mark.slow

RECORDED = json.loads((CASES / "history-replies.json").read_text("utf-8"))


def replay(request):
    return RECORDED["replies"][hashlib.sha256(request.input.encode()).hexdigest()[:12]]


@pytest.mark.parametrize("name", ["histories.json", "more-histories.json"])
def test_the_recorded_replies_give_the_judged_notes(server, tmp_path, name):
    server.always("*", replay)
    details = tmp_path / "notes.jsonl"
    options = ["--model", MODEL, "--base-url", server.url, "--no-judge", "--no-cache"]
    command = ["eval", "histories", str(CASES / name), *options, "--details", str(details)]
    assert CliRunner().invoke(app, command).exit_code == 0
    runs = list(map(json.loads, details.read_text("utf-8").splitlines()))
    assert len(runs) == 8
    for run in runs:
        assert [note["text"] for note in run["notes"]] == RECORDED["notes"][run["history"]["user"]]
