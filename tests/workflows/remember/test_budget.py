"""What one session costs in a store of 1,000 notes, with a model that links every fact."""

import json
import os
import shutil
import time
from pathlib import Path

import pytest

from memorist import Memory
from tests.support.paths import SHARED_DATA
from tests.support.scripted import MODEL, ScriptedServer, fact, facts, unscripted

SHARED = SHARED_DATA / "locomo/locomo10.json"
LOCOMO = Path(os.environ.get("LOCOMO_FILE", SHARED))
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not LOCOMO.exists(), reason="set LOCOMO_FILE to locomo10.json"),
]


def observations(conversation):
    """For each session, its published facts with the turn that each cites."""
    sessions = conversation["observation"].values()
    return [[pair for said in session.values() for pair in said] for session in sessions]


def size(request):
    sent = [request.body["messages"], request.body["response_format"]]
    return len(json.dumps(sent, ensure_ascii=False, separators=(",", ":")))


def script(server, turns, observed):
    def extract(request):
        def number(turn_id):
            start = turns[turn_id]["text"][:24]
            return [n for n in request.lines if request.quoted(n)[0].startswith(start)]

        return facts(*(fact(text, *number(cited)) for text, cited in observed if number(cited)))

    def link_each(request):
        new = request.schema["properties"]["links"]["items"]["properties"]["new"]["maximum"]
        reason = {"relation": "shared_topic", "reason": "the same person"}
        return {"links": [{"new": n, "other": new + n, **reason} for n in range(1, new + 1)]}

    server.always("extractor", extract)
    server.always("linker", link_each)
    server.always("router", unscripted)


def test_a_session_takes_five_calls_and_35000_characters_at_most(tmp_path):
    conversations = json.loads(LOCOMO.read_text(encoding="utf-8"))
    first, *later = [session for each in conversations for session in observations(each)]
    turns = {turn["dia_id"]: turn for turn in conversations[0]["conversation"]["session_1"]}
    messages = [{"name": turn["speaker"], "content": turn["text"]} for turn in turns.values()]
    assert (len(messages), len(first)) == (18, 7)
    stored = list(dict.fromkeys(text for session in later for text, _ in session))[:1000]

    who = {"user_id": "ana"}
    with Memory(tmp_path / "filled") as plain:
        plain.add_facts(stored, at="2023-01-01", **who)
        assert len(plain.notes(**who)) == 1000

    for way, step in (("whole", 18), ("by exchange", 2)):
        path = shutil.copytree(tmp_path / "filled", tmp_path / way)
        with ScriptedServer() as server:
            script(server, turns, first)
            settings = {"idle_seconds": 5}
            with Memory(path, model=MODEL, base_url=server.url, settings=settings) as memory:
                for start in range(0, 18, step):
                    part = messages[start : start + step]
                    memory.remember(part, session_id="1", at="2023-05-08", wait=step == 18, **who)
                wait_until_distilled(memory, who)
                added = memory.notes(**who)[1000:]
                assert len(added) == 7
                assert all(memory.links(note.id, **who) for note in added)
        sizes = [(request.agent, size(request)) for request in server.requests]
        print(way, sizes, sum(chars for _, chars in sizes))
        assert len(sizes) <= 5
        assert sum(chars for _, chars in sizes) <= 35_000


def wait_until_distilled(memory, who):
    """The background worker, not a flush, has to batch the exchanges."""
    deadline = time.monotonic() + 300
    while memory.pending(**who):
        assert time.monotonic() < deadline
        time.sleep(0.1)
