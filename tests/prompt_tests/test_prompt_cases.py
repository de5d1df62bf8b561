"""The case format, and the shipped cases."""

import json
import re

import pytest

from memorist.agents.client.chat import Completion
from memorist.agents.extractor import Extraction
from memorist.agents.replies import read_reply
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import AGENT_NAMES
from memorist.prompt_tests.cases import gather_cases, read_cases
from memorist.prompt_tests.expectations import Expectation
from memorist.prompt_tests.tasks import agent_named
from memorist.prompts import shipped_text
from tests.support.data.prompt_replies import REPLIES
from tests.support.scripted import fact, facts

TASK = {"day": "2024-03-07", "messages": ["Zoë: I left the café yesterday."]}
CASE = {"name": "café", "task": TASK, "expect": [{"at": "facts.text", "has": "café"}]}
PAIR = {"kind": "repeat", "stored": "A.", "new": "B."}
REPLY = Extraction(**facts(fact("Zoë doesn’t own 14 cats.", 1, 2), fact("她住在Oslo北京。", 3)))


def read(case, reply):
    completion = Completion(json.dumps(reply), False, False, 0, 0)
    return read_reply(completion, case.agent.reply_type, case.agent.bounds(case.task))


def case_of(agent, task, expect, tmp_path):
    (tmp_path / "own.jsonl").write_text(json.dumps({"name": "own", "task": task, "expect": expect}))
    return read_cases(agent, tmp_path / "own.jsonl")[0]


@pytest.mark.parametrize("name", AGENT_NAMES)
def test_each_shipped_case_can_pass_and_can_fail(name):
    cases = gather_cases(name, None)
    assert len(cases) >= 15
    for case in cases:
        right, wrong = (read(case, REPLIES[name, case.name][key]) for key in ("right", "wrong"))
        case.agent.check(case.task, right)
        assert case.failures(right) == [], case.name
        assert any(expected.failure(wrong) for expected in case.expectations), case.name


@pytest.mark.parametrize(
    ("quote", "message", "passes"),
    [
        ("left the café yesterday [2024-03-06] for good", 1, True),
        ("yesterday for good", 1, True),
        ("quit the café", 1, False),
        ("left the café", 2, False),
        ("", 1, False),
    ],
)
def test_a_fact_with_no_true_quote_fails_its_case(tmp_path, quote, message, passes):
    task = TASK | {"messages": ["Zoë: I left the café yesterday for good.", "Ben: Oh!"]}
    case = case_of("extractor", task, CASE["expect"], tmp_path)
    reply = read(case, facts(fact("Zoë left the café.", message, quotes=[quote])))
    unquoted = ['"Zoë left the café." should quote a message that it cites']
    assert case.failures(reply) == ([] if passes else unquoted)


def test_a_case_on_notes_is_shown_as_the_verifier_would_see_it(tmp_path):
    doubts = [
        {"kind": "note", "text": "Zoë left.", "quotes": ["I left"]},
        {"kind": "repeat", "stored": {"text": "A.", "day": "2023-01-02"}, "new": "B."},
    ]
    task = TASK | {"known": ["Zoë waits tables."], "doubts": doubts}
    case = case_of("verifier", task, {"at": "rulings.verdict", "is": "supported"}, tmp_path)
    shown = case.agent.show(case.task)
    assert 'Note 1. [2024-02-06] "Zoë waits tables."' in shown["evidence"]
    assert 'Message 1. [2024-03-07 Thu] Zoë: "I left the café' in shown["evidence"]
    assert shown["claims"].splitlines() == [
        '1. note: "Zoë left." | quotes: "I left"',
        '2. repeat: stored: [fact 2023-01-02] "A." | new: [fact] "B."',
    ]


@pytest.mark.parametrize(
    ("task", "at", "named"),
    [
        ({"doubts": []}, "rulings", "doubts"),
        ({"doubts": [{"kind": "note", "text": "A."}]}, "rulings", "text and quotes"),
        ({"doubts": [{"kind": "note", "text": "A.", "quotes": ["a"]}]}, "rulings", "day"),
        ({"doubts": [{"kind": "merge", "stored": "A."}]}, "rulings", "stored and new"),
        ({"doubts": [PAIR | {"new": {"text": "B.", "date": "2024"}}]}, "rulings", "date"),
        ({"doubts": [PAIR]}, "verdict", "not one of rulings"),
    ],
)
def test_a_slip_in_a_case_on_notes_is_refused(tmp_path, task, at, named):
    with pytest.raises(InvalidInputError, match=r"own\.jsonl") as refusal:
        case_of("verifier", task, {"at": at, "at_least": 1}, tmp_path)
    assert named in str(refusal.value)


@pytest.mark.parametrize(
    ("agent", "task", "at"),
    [
        ("extractor", TASK | {"context": 0, "missed": [1], "languages": ["en"]}, "facts"),
        ("router", {"pairs": [{"stored": "Ana rows.", "new": "Ana sails."}]}, "verdicts"),
        ("linker", {"new": ["Ana rows."], "others": ["Ana sails."]}, "links"),
        ("evolver", {"notes": ["Ana rows.", {"text": "Ana sails.", "tags": ["sea"]}]}, "notes"),
    ],
)
def test_a_case_written_for_the_first_release_loads(tmp_path, agent, task, at):
    case = case_of(agent, task, {"at": at, "at_least": 1}, tmp_path)
    assert re.search("Ana rows|the café", " ".join(case.agent.show(case.task).values()))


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
        ({"each": "cats|北京"}, True),
        ({"each": "cats"}, False),
        ({"each": "dog", "where": {"messages": 4}}, True),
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
        ({"task": TASK | {"items": ["A kettle."]}}, "day"),
        ({"task": {"interactions": [{"item": "A kettle."}]}}, "did"),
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
