"""The levers of `recall`, the types of question, and rules."""

import pytest
from pydantic import ValidationError

from memorist.domain.errors import InvalidInputError
from memorist.domain.policy import Policy, read_policy
from memorist.domain.rules import MOST_RULES, Rule
from memorist.retrieval.query.types import policy_for, predict
from tests.support.data.archive import record

RECORDS = [
    record("old", "email", "2023-01-10", "The piano cost 900 euros."),
    record("again", "email", "2023-02-10", "That piano cost us 900 euros."),
    record("third", "email", "2023-03-10", "Our piano cost 900 euros in all."),
    record("tuner", "email", "2023-04-10", "Tuning the piano takes an hour, says Okafor."),
    record("organ", "email", "2023-05-10", "A keyboard instrument is expensive."),
    record("shoes", "email", "2024-05-10", "Cost centres and euros confuse the football club."),
    record("new", "email", "2024-06-10", "It rained all day."),
]
COST = "What did the piano cost?"
BOOST = {"boosts": [{"field": "place", "factor": 2}]}
NEWEST = {"overrides": [{"field": "recency", "value": 10}]}


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    from memorist import Memory

    path = tmp_path_factory.mktemp("levers")
    with Memory(path) as memory:
        memory.add_records(RECORDS, user_id="ana")

    def ids(query=COST, k=7, **policy):
        with Memory(path, settings={"policy": policy}) as memory:
            return [hit.id for hit in memory.recall(query, user_id="ana", k=k)]

    return ids


def test_weights_choose_between_words_and_meaning(ranked):
    by_words, by_meaning = ranked(words=10), ranked(meaning=10)
    assert by_words.index("shoes") < by_words.index("organ")
    assert by_meaning.index("organ") < by_meaning.index("shoes")


def test_fusion_modes_rank_differently(ranked):
    assert ranked(words=10, fusion="sum") == ranked(words=0.6, meaning=10, fusion="sum")
    assert ranked(meaning=10, fusion="sum") != ranked(meaning=10)
    # Ranks flatten the gap between a match and the rest, so a little recency decides.
    by_rank, by_score = ranked(recency=1, fusion="rrf"), ranked(recency=1)
    assert by_rank.index("shoes") < by_score.index("shoes")


def test_a_view_of_no_depth_nominates_nothing(ranked):
    assert "organ" in ranked() and "organ" not in ranked(dense_depth=0)
    assert ranked(dense_depth=0, keyword_depth=0) == []


def test_time_decays_by_its_half_life(ranked):
    assert ranked(recency=10)[0] == "new"
    assert ranked(recency=10, recency_half_life_days=3_650)[0] != "new"


def test_diversity_makes_room_for_something_else(ranked):
    alike = {"old", "again", "third"}
    plain, diverse = ranked(k=3), ranked(k=3, diversity=0.7)
    assert set(plain) == alike and set(diverse) & alike == {plain[0]}


def test_recall_applies_the_overrides_of_the_predicted_type(ranked):
    overrides = {"time": {"recency": 10}}
    assert ranked("When was the piano bought?", overrides=overrides)[0] == "new"
    assert ranked(overrides=overrides) == ranked()


def test_recall_applies_a_rule_to_the_questions_it_matches(ranked):
    rules = [{"name": "prices", "words": ["costs"], **NEWEST}]
    assert ranked(rules=rules)[0] == "new"
    assert ranked("Who tunes the piano?", rules=rules)[0] == "tuner"


@pytest.mark.parametrize(
    ("question", "type"),
    [
        ("When did Wen move?", "time"),
        ("How long was the flight?", "time"),
        ("Where is my passport?", "place"),
        ("Who called when I was out?", "person"),
        ("How many times did I swim?", "count"),
        ("Which photos show a dog?", "list"),
        ("Which cost more, the sofa or the piano?", "comparison"),
        ("Why did Ines leave?", "reason"),
        ("Would Wen like a Lancia?", "inference"),
        ("Could you tell me my locker code?", "fact"),
        ("我为什么搬家？", "reason"),
        ("", "fact"),
    ],
)
def test_the_type_is_predicted_from_the_words(question, type):
    assert predict(question, ["en"]) == type


def test_changes_are_clamped_and_survive_storage():
    policy = Policy().changed({"words": 99, "dense_depth": 7.6, "time.period": -3})
    assert (policy.words, policy.dense_depth, policy.overrides) == (10, 8, {"time": {"period": 0}})
    policy = policy.with_rule(Rule(name="here", question_type="place", **BOOST))
    assert {read_policy(policy.model_dump(mode="json"))} == {policy}


@pytest.mark.parametrize(
    "changes",
    [{"wrods": 1}, {"tiem.words": 1}, {"time.version": 2}, {"words": "x"}, {"neighbours": 1e999}],
)
def test_a_bad_change_is_refused(changes):
    with pytest.raises(InvalidInputError):
        Policy().changed(changes)


def test_rules_follow_overrides_and_are_applied_once():
    policy = Policy(overrides={"place": {"place": 3}})
    policy = policy.with_rule(Rule(name="here", question_type="place", **BOOST))
    once = policy_for(policy, "Where is it?", ["en"])
    assert once.place == policy_for(once, "Where is it?", ["en"]).place == 6


@pytest.mark.parametrize(
    ("word", "question", "matches"),
    [
        ("c.*t", "What did it cost?", False),
        ("cat", "Which category?", False),
        ("how often", "How often do I swim?", True),
        ("how often", "How do I swim?", False),
        ("钢琴", "我的钢琴多少钱？", True),
    ],
)
def test_a_rules_words_are_words_and_no_patterns(word, question, matches):
    policy = Policy().with_rule(Rule(name="r", words=[word], **NEWEST))
    assert bool(policy_for(policy, question, ["en"]).recency) == matches


@pytest.mark.parametrize(
    "fields",
    [
        BOOST,
        {"words": ["a"]},
        {"words": [".*"], **BOOST},
        {"words": ["a"] * 9, **BOOST},
        {"words": ["a"], "rewrite": "x" * 201},
        {"words": ["a"], "rewrite": "two\nlines"},
        {"words": ["a"], "boosts": [{"field": "dense_depth", "factor": 2}]},
        {"words": ["a"], "overrides": [{"field": "rules", "value": 1}]},
        {"words": ["a"], "overrides": [{"field": "fusion", "value": 1}]},
    ],
)
def test_a_bad_rule_is_refused(fields):
    with pytest.raises(ValidationError):
        Rule(name="r", **fields)
    with pytest.raises(InvalidInputError):
        read_policy({"rules": [{"name": "r", **fields}]})


def test_rules_are_bounded_in_number_and_replaced_by_name():
    full = Policy(rules=[Rule(name=f"r{n}", words=["a"], **BOOST) for n in range(MOST_RULES)])
    assert full.with_rule(Rule(name="r0", words=["b"], **BOOST)).rules[-1].words == ["b"]
    with pytest.raises(InvalidInputError, match="at most 12 rules"):
        full.with_rule(Rule(name="more", words=["b"], **BOOST))


def test_only_a_rule_with_no_free_text_is_anonymous():
    rule = Rule(name="Wen's clinic", question_type="place", **BOOST)
    assert rule.plainly_named().is_anonymous and not rule.is_anonymous
    assert not Rule(name="r", words=["Wen"], **BOOST).plainly_named().is_anonymous
