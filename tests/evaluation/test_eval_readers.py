import json
from datetime import UTC, datetime

import pytest

from memorist.domain.errors import InvalidInputError
from memorist.evaluation.datasets.common import Fact
from memorist.evaluation.datasets.locomo import read_locomo
from memorist.evaluation.datasets.longmemeval import read_longmemeval
from memorist.evaluation.runs.baselines import Baselines
from memorist.stores.embedder import Embedder
from tests.support.paths import CASES

LOCOMO = CASES / "locomo_shaped.json"
LONGMEMEVAL = LOCOMO.with_name("longmemeval_shaped.json")


def test_locomo_turns_times_and_facts():
    bees, boats = read_locomo(LOCOMO).conversations
    assert [session.at for session in bees.sessions] == [
        datetime(2023, 5, 8, 13, 56, tzinfo=UTC),
        datetime(2023, 6, 2, 0, 10, tzinfo=UTC),
    ]
    assert bees.turns[2].text == "Look what I made. [photo: a photo of a jar of honey]"
    assert bees.facts[1] == Fact("Kofi plays the cello in a quartet.", ("D1:2",))
    assert (bees.held_out, boats.held_out) == (False, True)


def test_locomo_questions():
    questions = read_locomo(LOCOMO).conversations[0].questions
    assert [(q.category, q.evidence, q.answer, q.counts_for_recall) for q in questions] == [
        ("multi-hop", ("D1:2", "D2:1"), "cello, oboe", True),
        ("temporal", ("D2:1",), "2019", True),
        ("open-domain", (), "No", False),
        ("single-hop", ("D1:1",), "on the roof", True),
        ("adversarial", ("D1:1",), None, False),
    ]


def test_locomo_sessions_go_by_number_not_by_spelling(tmp_path):
    file = tmp_path / "late.json"
    file.write_bytes(LOCOMO.read_bytes().replace(b"session_1", b"session_10"))
    sessions = read_locomo(file).conversations[0].sessions
    assert [session.id for session in sessions] == ["session_2", "session_10"]


def test_longmemeval_orders_sessions_and_hides_which_hold_evidence():
    dog, parrot = read_longmemeval(LONGMEMEVAL).conversations
    assert [(turn.id, turn.role) for turn in dog.turns] == [
        ("S1:1", "user"),
        ("S1:2", "assistant"),
        ("S2:1", "user"),
        ("S2:2", "assistant"),
    ]
    assert [session.id for session in dog.sessions] == ["S1", "S2"]
    assert dog.questions[0].evidence == ("S2:1",)
    assert dog.questions[0].asked_at == datetime(2023, 5, 30, 22, tzinfo=UTC)
    assert parrot.questions[0].answer is None


def test_a_limit_on_sessions_keeps_only_questions_that_they_answer():
    dataset = read_locomo(LOCOMO).limited(conversations=1, sessions=1)
    (bees,) = dataset.conversations
    assert [question.category for question in bees.questions] == ["single-hop", "adversarial"]
    assert len(bees.facts) == 2
    assert "sessions to 1" in dataset.remarks[0]


def test_a_limit_on_questions_spreads_them():
    bees = read_locomo(LOCOMO).limited(questions=2).conversations[0]
    assert [question.category for question in bees.questions] == ["multi-hop", "open-domain"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_json_lines_in_any_encoding_read_the_same(tmp_path, encoding):
    lines = (json.dumps(entry, ensure_ascii=False) for entry in json.loads(LOCOMO.read_bytes()))
    file = tmp_path / "lines.jsonl"
    file.write_bytes("\r\n\r\n".join(lines).encode(encoding))
    assert read_locomo(file) == read_locomo(LOCOMO)


@pytest.mark.parametrize(
    ("sample", "old", "new", "cause"),
    [
        (LOCOMO, "8:15 am on 14 January, 2022", "14/01/22", "Entry 2 .*'14/01/22' is not a time"),
        (LOCOMO, "session_2_date_time", "x", "session_2_date_time is missing"),
        (LOCOMO, '"dia_id": "D2:2"', '"dia_id": "D2:1"', "two turns have the dia_id 'D2:1'"),
        (LOCOMO, '"category": 2', '"category": 7', "qa.1.category"),
        (LOCOMO, '"answer": 2019', '"reply": 2019', "needs an 'answer'"),
        (LOCOMO, '"session_', '"meeting_', "has no turns"),
        (LONGMEMEVAL, '"2023/05/30 (Tue) 22:00",', "", "one date for each"),
        (LONGMEMEVAL, '"assistant"', '"robot"', "role"),
    ],
)
def test_a_fault_in_a_file_is_named(tmp_path, sample, old, new, cause):
    file = tmp_path / "faulty.json"
    file.write_bytes(sample.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(InvalidInputError, match=cause):
        (read_locomo if sample is LOCOMO else read_longmemeval)(file)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no entries"),
        (b"[1]", "not a JSON object"),
        (b"a,b\n1,2", "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (LOCOMO.read_bytes()[:500], "not valid JSON"),
        (LONGMEMEVAL.read_bytes(), "conversation: Field required"),
    ],
    ids=["empty", "numbers", "csv", "nested", "cut off", "another data set"],
)
def test_a_wrong_file_is_told_what_is_wanted(tmp_path, content, cause):
    file = tmp_path / "wrong.json"
    file.write_bytes(content)
    with pytest.raises(InvalidInputError, match=f"{cause}.*Give LoCoMo's"):
        read_locomo(file)


def test_each_baseline_ranks_by_its_own_signal():
    texts = {
        "car": "I drive an old automobile.",
        "code": "Form ZX81 arrived.",
        "tea": "Tea is hot.",
    }
    baselines = Baselines(texts, Embedder("all-MiniLM-L6-v2"), ["en"])
    by_meaning = baselines.rank("Which vehicle?", 1)
    assert by_meaning == {"BM25": [], "dense": ["car"], "RRF": ["car"]}
    assert baselines.rank("arriving", 3)["BM25"] == ["code"]
