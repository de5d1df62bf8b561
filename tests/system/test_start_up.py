"""What a new process loads on the way to its first result."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

TURN = """
import json, sys
from memorist import Memory

with Memory(sys.argv[1]) as memory:
    memory.remember("My cat is called Miso.", user_id="ana")
    found = memory.recall("What is my cat's name?", user_id="ana", k=1)[0].text
print(json.dumps([found, list(sys.modules)]))
"""
LIBRARIES = "alembic chromadb dateparser langchain_openai openai psycopg pypdf torch transformers"
MODULES = """workflows.answer.graph workflows.consolidate workflows.recommend workflows.tune
operations.export operations.import_files writes.erasure.forget"""


def test_a_chat_turn_imports_only_what_it_uses(memory, folder):
    memory.remember([f"I own {number} red socks." for number in range(40)], user_id="ana")
    memory.close()
    done = subprocess.run(
        [sys.executable, "-c", TURN, str(folder)], capture_output=True, text=True, check=True
    )
    found, imported = json.loads(done.stdout)
    assert found == "My cat is called Miso."
    assert {"onnxruntime", "memorist.workflows.recall.graph"} <= set(imported)
    unused = LIBRARIES.split() + [f"memorist.{name}" for name in MODULES.split()]
    assert not set(unused) & set(imported)
