"""The case format, and the shipped cases."""

import json
import re

import pytest

from memorist.agents.extractor import Extraction
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import AGENT_NAMES
from memorist.prompt_tests.cases import gather_cases, read_cases
from memorist.prompt_tests.expectations import Expectation
from memorist.prompt_tests.tasks import agent_named
from memorist.prompts import shipped_text
from tests.support.paths import CASES
from tests.support.scripted import fact, facts

REPLIES = CASES / "prompt_replies.jsonl"
TASK = {"day": "2024-03-07", "messages": ["Zoë: I left the café yesterday."]}
CASE = {"name": "café", "task": TASK, "expect": [{"at": "facts.text", "has": "café"}]}
REPLY = Extraction(**facts(fact("Zoë doesn’t own 14 cats.", 1, 2), fact("她住在Oslo北京。", 3)))


@pytest.mark.parametrize("name", AGENT_NAMES)
def test_each_shipped_case_can_pass_and_can_fail(name):
    agent, cases = agent_named(name), gather_cases(name, None)
    rows = map(json.loads, REPLIES.read_text("utf-8").splitlines())
    right = {row["case"]: agent.reply_type(**row["reply"]) for row in rows if row["agent"] == name}
    assert len(cases) >= 5
    for case in cases:
        agent.check(case.task, right[case.name])
        assert case.failures(right[case.name]) == []
        # With a yes-or-no verdict, only the cases on the other side can differ.
        least = 2 if name == "verifier" else 3
        assert sum(bool(case.failures(reply)) for reply in right.values()) >= least, case.name


@pytest.mark.parametrize("name", AGENT_NAMES)
def test_no_shipped_case_repeats_a_prompts_example(name):
    def phrases(text):
        words = re.findall(r"[^\W\d]{3,}", text.lower())
        return set(zip(words, words[1:], words[2:], strict=False))

    for case in gather_cases(name, None):
        for text in re.findall(r'"((?:[^"\\]|\\.)*)"', case.task.model_dump_json()):
            assert not phrases(text) & phrases(shipped_text(name))


@pytest.mark.parametrize(
    ("test", "passes"),
    [
        ({"has": ["ZOË", "doesn't", "dog|cat", "14"]}, True),
        ({"has": ["北京", "oslo"]}, True),
        ({"has": ["Zoë", "北京"]}, False),
        ({"has": "4"}, False),
        ({"has": "1"}, False),
        ({"has": "ats"}, False),
        ({"has": "cats", "where": {"messages": 2}}, True),
        ({"has": "cats", "where": {"messages": 3}}, False),
        ({"lacks": ["dog", "cat"]}, False),
        ({"lacks": "cat", "where": {"messages": [3, 4]}}, True),
        ({"at": "facts.messages", "is": [3, 2, 1]}, True),
        ({"at": "facts.messages", "is": 1}, False),
        ({"at": "facts.messages", "is": []}, False),
        ({"at": "facts.messages", "includes": [1, 3], "excludes": 4}, True),
        ({"at": "facts.messages", "includes": [1, 4]}, False),
        ({"at": "facts.messages", "excludes": [1, 4]}, False),
        ({"at": "facts.messages", "among": [1, 2, 3, 4]}, True),
        ({"at": "facts.messages", "among": [1, 2]}, False),
        ({"at": "topics.messages", "among": [1]}, False),
        ({"at": "facts", "at_least": 2, "at_most": 2}, True),
        ({"at": "facts", "at_least": 3}, False),
        ({"at": "facts", "at_most": 1}, False),
    ],
)
def test_expectations(test, passes):
    expectation = Expectation(**{"at": "facts.text"} | test)
    expectation.check_against(Extraction)
    assert (expectation.failure(REPLY) is None) == passes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_case_is_shown_as_a_real_message_is_however_it_was_saved(tmp_path, encoding):
    text = json.dumps([CASE], ensure_ascii=False, indent=2)
    (tmp_path / "Extractor.json").write_text(text, encoding=encoding, newline="\r\n")
    [case] = gather_cases("extractor", tmp_path, shipped=False)
    shown = agent_named("extractor").show(case.task)["messages"]
    assert shown == '1. [2024-03-07 Thu] Zoë: "I left the café yesterday [2024-03-06]."'


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"expect": []}, "expect"),
        ({"expect": {"at": "facts"}}, "has no test"),
        ({"expect": {"at": "facts", "at_least": 0}}, "at_least"),
        ({"expect": {"at": "facts.txt", "lacks": "x"}}, "'txt' is not one of"),
        ({"expect": {"at": "facts", "lacks": "x"}}, "free text"),
        ({"expect": {"at": "facts", "excludes": "x"}}, "holds objects"),
        ({"expect": {"at": "facts.text", "has": "x|"}}, "empty choice"),
        ({"expect": {"at": "facts.text", "contains": "x"}}, "contains"),
        ({"expect": {"at": "facts.type", "excludes": "episode"}}, '"episodic"'),
        ({"expect": {"at": "facts", "where": {"message": 1}, "at_most": 0}}, "'message'"),
        ({"expect": {"at": "facts", "where": {"messages": "1"}, "at_most": 0}}, "type int"),
        ({"task": TASK | {"messages": ["Meet at 10:30"]}}, "Name: text"),
        ({"task": TASK | {"day": "03/07/2024"}}, "day"),
        ({"task": TASK | {"context": 1}}, "context"),
        ({"task": TASK | {"missed": [2]}}, "missed"),
        ({"task": TASK | {"languages": ["english"]}}, "two-letter"),
        ({"name": "first"}, "two cases named"),
    ],
)
def test_a_slip_in_a_case_is_refused(tmp_path, change, named):
    lines = [CASE | {"name": "first"}, CASE | change]
    (tmp_path / "own.jsonl").write_text("\n".join(map(json.dumps, lines)))
    with pytest.raises(InvalidInputError, match=r"own\.jsonl") as refusal:
        read_cases("extractor", tmp_path / "own.jsonl")
    assert named in str(refusal.value)


@pytest.mark.parametrize(
    ("change", "named"), [({"histroy": []}, "'histroy' is not"), ({"style": "long"}, "'long'")]
)
def test_a_slip_in_any_agents_task_is_refused(tmp_path, change, named):
    task = {"question": "Who?", "today": "2024-03-07", "memories": ["Ana."]} | change
    case = {"name": "who", "task": task, "expect": {"at": "abstains", "is": True}}
    (tmp_path / "responder.jsonl").write_text(json.dumps(case))
    with pytest.raises(InvalidInputError, match=named):
        gather_cases("responder", tmp_path)


def test_a_misnamed_case_file_is_not_passed_over(tmp_path):
    (tmp_path / "extracter.jsonl").write_text(json.dumps(CASE))
    with pytest.raises(InvalidInputError, match="names no agent"):
        gather_cases("extractor", tmp_path)
