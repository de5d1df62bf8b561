"""The pure parts of retrieval: terms, passages, question reading and the policy."""

from datetime import date

import pytest
from pydantic import ValidationError

from memorist.domain.errors import InvalidInputError
from memorist.domain.policy import read_policy
from memorist.domain.sources import Source
from memorist.retrieval.index import slot_facet, source_passages
from memorist.retrieval.query.parse import read_question
from memorist.text.terms import terms
from tests.support.shelf import START


@pytest.mark.parametrize(
    ("text", "languages", "expected"),
    [
        ("The children bought Bob's paintings", ["en"], ["child", "buy", "bob", "paint"]),
        ("I won’t fly to Zürich", ["en"], ["fli", "zurich"]),
        ("ＺＸ-4471在杭州", ["en"], ["zx", "4471", "在杭", "杭州"]),
        ("Häuser", ["de-AT"], ["haus"]),
        ("हिन्दी", ["ja"], ["हिन्दी"]),
    ],
)
def test_terms(text, languages, expected):
    assert terms(text, languages) == expected


def test_passages_hold_all_of_a_long_text():
    text = " ".join(f"This is sentence {number}." for number in range(300))
    passages = source_passages(Source(id="a", recorded_at=START, text=text), ["en"])
    assert len(passages) > 5
    assert "".join(passage.text for passage in passages) == text


def test_a_slot_ignores_case_and_inflection():
    assert slot_facet("Ana", "pets", ["en"]) == slot_facet("ana", "Pet", ["en"])
    assert slot_facet("I", "pet", ["en"]) != slot_facet("she", "pet", ["en"])


def read(text, *speakers):
    return read_question(text, date(2024, 5, 7), speakers, ["en"])


@pytest.mark.parametrize(
    ("text", "speakers", "words"),
    [
        ("Did Bill pay Will?", ["Bill", "Will"], ["pay"]),
        ("Will Ana get the bill?", [], ["ana", "get", "bill"]),
        ("Bill", ["Bill"], ["bill"]),
        ("小明的猫", ["小明"], ["的猫", "猫"]),
    ],
)
def test_speakers_leave_the_terms(text, speakers, words):
    question = read(text, "Will", "Bill", "小明")
    assert (question.speakers, question.terms) == (speakers, words)


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("Which wine did you recommend?", "assistant"),
        ("You told me about a hotel", "assistant"),
        ("你之前推荐的书叫什么？", "assistant"),
        ("Can you recommend a wine that I would like?", "user"),
        ("What did I tell you about my job?", "user"),
        ("我住在哪里？", "user"),
        ("Who won the match?", None),
    ],
)
def test_whose_words_a_question_wants(text, role):
    assert read(text).role == role


def test_a_policy_is_clamped_and_frozen():
    policy = read_policy({"words": 99, "person": -1, "dense_depth": 10**6, "answer_depth": 0})
    assert (policy.words, policy.person, policy.dense_depth, policy.answer_depth) == (
        10,
        0,
        1000,
        1,
    )
    with pytest.raises(ValidationError):
        policy.words = 1


def rule_with(**changes):
    return {"rules": [{"name": "r", "question_type": "time", **changes}]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"wrods": 1}, "no field 'wrods'. Use one of: words"),
        ({"substance": 1}, "'substance' was removed .* Take it out"),
        ({"overrides": {"time": {"session_best": 1}}}, "'session_best' was removed"),
        (rule_with(overrides=[{"field": "substance", "value": 1}]), "'substance' was removed"),
        (rule_with(boosts=[{"field": "substance", "factor": 2}]), "'substance' was removed"),
        ({"fusion": "max"}, "'sum', 'weighted' or 'rrf'"),
        ({"words": float("nan")}, "words: Input should be a finite number"),
    ],
)
def test_a_bad_policy_is_refused(fields, message):
    with pytest.raises(InvalidInputError, match=message):
        read_policy(fields)
