"""Whatever a store has been through, its export restores, and an older one undoes nothing."""

import io
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.data.exports import exported, rows_of
from tests.support.moods import MOODS, SLOTS

pytestmark = pytest.mark.slow

ANA = {"user_id": "ana"}


def take_a_step(memory, chance, step):
    at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=30 * step - chance.choice([0, 0, 70]))
    said = [f"I {chance.choice(list(SLOTS))} Qu{(chr(97 + step) + c) * 2}x." for c in "ab"]
    notes, sources = memory.notes(**ANA), memory.sources(**ANA)
    act = chance.choice(["say", "state", "correct", "forget", "forget", "consolidate", "flush"])
    if act == "say" or step < 3 or not notes:
        messages = [{"role": "user", "content": text} for text in said]
        memory.remember(messages, session_id=f"s{step}", at=at, **ANA)
    elif act == "state":
        memory.add_facts(said, at=at, **ANA)
    elif act == "correct":
        memory.correct(chance.choice(notes).id, said[0], at=at, **ANA)
    elif act == "forget":
        memory.forget([chance.choice(notes + sources).id], **ANA)
    elif act == "consolidate":
        memory.consolidate(at=at)
    else:
        memory.flush()


def contents(text):
    return [row for row in rows_of(text)[1:-1] if row["type"] != "tombstone"]


@pytest.mark.parametrize("seed", range(2))
def test_a_random_history(open_modelled, open_memory, server, tmp_path, seed):
    chance, exports = random.Random(seed), []
    memory = open_modelled(settings={"background": False})
    for step in range(12):
        server.always("*", MOODS[chance.choice(["honest", "honest", "lying", "failing late"])])
        take_a_step(memory, chance, step)
        exports.append(exported(memory))
    target = open_memory(tmp_path / "target", settings={"background": False})
    for text in exports:
        memory.restore(io.StringIO(text))
        assert contents(exported(memory)) == contents(exports[-1])
    target.restore(io.StringIO(exports[-1]))
    assert contents(exported(target)) == contents(exports[-1])
