"""Versions of the policy, and the files of questions that it is tuned on."""

import json

import pytest
from typer.testing import CliRunner

from memorist import InvalidInputError, NotFoundError, Settings
from memorist.domain.checks import Owner
from memorist.domain.policy import Policy
from memorist.domain.rules import Rule
from memorist.importers.tables.questions import read_questions
from memorist.interfaces.cli import app
from memorist.stores.ledger.policies import promote
from tests.support.reading import stored_bytes

ANA = {"user_id": "ana"}
WORDY = Rule(name="boats", words=["zeppelin"], overrides=[{"field": "words", "value": 3}])


def tuned(memory, user=None, **fields):
    return promote(memory._services.store, user and Owner(user), Policy(**fields), "a test")


def test_a_users_policy_wins_over_the_global_one_and_survives_a_restart(open_memory):
    with open_memory() as memory:
        tuned(memory, words=2)
        tuned(memory, "ana", words=3)
    memory = open_memory()
    assert [memory.policy(user_id=user)["words"] for user in ("ana", "ben", None)] == [3, 2, 2]


def test_recall_goes_by_the_version_in_force(memory):
    memory.remember(["I keep bees.", "I grow figs."], **ANA)
    promote(memory._services.store, Owner("ana"), Policy.only(words=1), "a test")
    assert set(memory.recall("bees", **ANA)[0].why) == {"words"}
    memory.rollback_policy(**ANA)
    assert "meaning" in memory.recall("bees", **ANA)[0].why


def test_a_rollback_is_a_new_version(memory):
    with pytest.raises(NotFoundError, match="tune"):
        memory.rollback_policy(**ANA)
    for words in (2, 3):
        tuned(memory, "ana", words=words)
    assert (memory.rollback_policy(**ANA).version, memory.policy(**ANA)["words"]) == (3, 2)
    memory.rollback_policy(0, **ANA)
    assert (len(memory.policy_history(**ANA)), memory.policy(**ANA)) == (4, memory.policy())
    with pytest.raises(NotFoundError, match="0 to 4"):
        memory.rollback_policy(5, **ANA)


def test_a_setting_changed_after_tuning_still_applies(open_memory):
    with open_memory(settings={"policy": {"words": 1}}) as memory:
        tuned(memory, words=2, meaning=2)
        assert memory.policy()["words"] == 2
    policy = open_memory(settings={"policy": {"words": 5}}).policy()
    assert (policy["words"], policy["meaning"]) == (5, 2)


def test_words_stay_out_of_the_global_policy_and_go_with_a_forget(memory):
    with pytest.raises(InvalidInputError, match="no words"):
        tuned(memory, rules=[WORDY])
    receipt = memory.remember("I flew in a zeppelin.", **ANA)
    tuned(memory, "ana", words=2, rules=[WORDY])
    assert "zeppelin" in str(memory.policy(**ANA))
    memory.forget(receipt.stored[0].id, **ANA)
    assert "zeppelin" not in f"{memory.policy(**ANA)} {memory.policy_history(**ANA)}"
    assert memory.policy(**ANA)["words"] == 2


def test_the_policy_commands(memory, folder):
    def run(*arguments):
        result = CliRunner().invoke(app, ["policy", *arguments, "-p", str(folder), "-u", "ana"])
        assert result.exit_code == 0, result.output
        return result.stdout

    tuned(memory, "ana", words=2)
    assert json.loads(run("diff", "--json")) == {"words": [Policy().words, 2]}
    assert "words: 2" in run("show")
    run("rollback")
    assert run("diff", "0", "2").strip() == "No change."
    assert "rolled back to version 0" in run("history")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        'question,evidence,answer\nWhich café?,"a, b",\nHow many?,,3\n',
        "Mine\r\n\r\nQUESTION;Answer;Evidence\r\nWhich café?;;a|b\r\n;;\r\nHow many?;3;\r\n",
        '{"question": "Which café?", "evidence": ["a", "b"]}\n\n'
        '{"question": "How many?", "answer": 3}',
    ],
)
def test_questions_are_read_however_they_were_saved(tmp_path, text, encoding):
    (tmp_path / "q").write_bytes(text.encode(encoding))
    read = read_questions(tmp_path / "q", "ana", None, Settings())
    assert [(each.question, each.evidence, each.answer) for each in read] == [
        ("Which café?", ["a", "b"], None),
        ("How many?", [], "3"),
    ]


@pytest.mark.parametrize(
    ("row", "user_id", "cause"),
    [
        ({"question": "Why?"}, "ana", "evidence"),
        ({"text": "Why?"}, "ana", "no `question`"),
        ({"question": "Why?", "answer": "So."}, None, "--user"),
        ({"question": "Why?", "answer": "So.", "user_id": "ben"}, "ana", "another user"),
    ],
)
def test_a_bad_question_is_refused(memory, row, user_id, cause):
    with pytest.raises(InvalidInputError, match=cause):
        memory.tune([row], user_id=user_id)


def test_a_forget_takes_the_feedback_log_from_the_files(memory, folder):
    kept, gone = memory.remember(["I keep bees.", "My pin is on the fridge."], **ANA).stored
    memory.feedback("Where is my quixotic pin?", useful=[gone.id], useless=[kept.id], **ANA)
    assert b"quixotic" in stored_bytes(folder)
    memory.forget(gone.id, **ANA)
    memory.flush()
    assert b"quixotic" not in stored_bytes(folder)


def test_a_line_that_is_not_json_is_named(tmp_path):
    (tmp_path / "q.jsonl").write_text('my questions\n{"question": "Why?", "answer": "So."}')
    with pytest.raises(InvalidInputError, match="line 1"):
        read_questions(tmp_path / "q.jsonl", "ana", None, Settings())
