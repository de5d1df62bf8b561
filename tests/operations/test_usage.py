"""`usage`: the model calls that a store has counted."""

from datetime import UTC, datetime

import pytest

from memorist import InvalidInputError
from tests.support.scripted import INPUT_TOKENS, citing, verbatim


def test_every_call_is_counted_by_user_and_agent_and_outlives_a_restart(open_modelled, server):
    server.always("extractor", verbatim)
    server.always("responder", citing("bees", "Bees."))
    memory = open_modelled(settings={"background": False})
    spent = memory.remember("I keep bees.", user_id="ana").usage
    between = datetime.now(UTC)
    spent += memory.answer("What do I keep?", user_id="ana").usage
    server.queue("extractor", "no JSON", "none again")
    memory.remember("I row.", user_id="ben", namespace="club", wait=False)
    memory.flush()
    memory.close()

    memory = open_modelled(settings={"background": False})
    report = memory.usage()
    assert report.input_tokens == INPUT_TOKENS * report.calls == INPUT_TOKENS * len(server.requests)
    assert report.by_user["ana"] == spent and list(memory.usage(user_id="ben").by_user) == ["ben"]
    assert (report.by_user["ben"].bad_replies, report.by_user["ben"].failures) == (2, 1)
    assert list(memory.usage(namespace="club").by_user) == ["ben"]
    assert list(memory.usage(as_of=between).by_agent) == ["extractor"]
    assert "extractor" not in memory.usage(user_id="ana", since=between).by_agent
    with pytest.raises(InvalidInputError, match="Swap"):
        memory.usage(since="2024-02-01", as_of="2024-01-01")


def test_counts_are_exported_outlive_a_forget_and_go_with_their_user(
    modelled, open_memory, tmp_path
):
    modelled.remember("I keep bees.", user_id="ana", session_id="s")
    report = modelled.usage()
    modelled.forget(session_id="s", user_id="ana")
    modelled.export(tmp_path / "ana.jsonl", user_id="ana")
    other = open_memory(tmp_path / "other")
    other.restore(tmp_path / "ana.jsonl")
    other.restore(tmp_path / "ana.jsonl")
    assert report.calls and modelled.usage() == other.usage() == report
    modelled.forget_user("ana")
    assert not modelled.usage().calls


def test_a_call_for_a_user_with_nothing_stored_names_nobody(modelled):
    modelled.graphs.remember.invoke({"messages": "I row.", "user_id": "cy", "dry_run": True})
    assert modelled.usage().calls and not modelled.usage().by_user and not modelled.users()
