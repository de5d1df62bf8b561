"""The core package, in a process that cannot import what only the extras install."""

import json
import subprocess
import sys

import pytest

from tests.support.scripted import MODEL, citing, verbatim

pytestmark = pytest.mark.slow

BLOCKED = (
    "langchain_anthropic langchain_google_genai langchain_ollama "
    "mcp fastapi starlette prometheus_client uvicorn langgraph_cli langgraph_api "
    "av cv2 defusedxml PIL pillow_heif rapidocr tzfpy procrastinate psycopg croniter "
    "sentence_transformers transformers torch"
)
# One process runs all the commands, since starting one is most of the cost.
RUNNER = f"""
import json, sys
sys.modules.update(dict.fromkeys({BLOCKED.split()}))
from typer.testing import CliRunner
from memorist.interfaces.cli import app

results = {{}}
for name, arguments in json.load(sys.stdin).items():
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    results[name] = done.exit_code, done.output
import memorist.langchain
print(json.dumps(results))
"""


def test_the_core_works_and_each_extra_is_asked_for_by_name(tmp_path, server, monkeypatch):
    monkeypatch.setenv("MEMORIST_MODEL", MODEL)
    monkeypatch.setenv("MEMORIST_BASE_URL", server.url)
    server.always("extractor", verbatim)
    server.always("responder", citing("Porto", "You live in Porto."))
    (tmp_path / "mem0.json").write_text('[{"memory": "Keeps bees", "user_id": "ben"}]')
    (tmp_path / "photo.jpg").write_bytes(b"\xff\xd8\xff\xe0\x00\x10JFIF\x00" + bytes(64))
    core = {
        "remember": ["remember", "I live in Porto."],
        "answer": ["answer", "Where do I live?"],
        "import": ["import", "mem0.json"],
    }
    extras = {
        "server": ["serve", "--port", "0"],
        "mcp": ["mcp"],
        "postgres": ["worker"],
        "studio": ["studio", "--no-browser"],
        "media": ["import", "photo.jpg", "--user", "ana"],
        "sentence-transformers": ["remember", "Hello.", "--path", "new", "--embedder", "e5-small"],
    }
    done = subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=json.dumps(core | extras),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    results = json.loads(done.stdout)
    assert [results[name][0] for name in core] == [0] * len(core), results
    assert results["answer"][1].startswith("You live in Porto.")
    for extra in extras:
        status, printed = results[extra]
        assert status == 1 and f"'{extra}' extra" in printed, printed
