from datetime import UTC, datetime

import pytest

from memorist.domain.results import Hit
from memorist.workflows.tune.metrics import (
    list_f1,
    paired_bootstrap,
    ranked_sources,
    recall_at,
    token_f1,
)


def citing(*ids):
    return Hit(id="h", layer="note", kind="fact", text="", at=datetime.now(UTC), source_ids=ids)


def test_a_note_spends_a_place_on_each_source_that_it_cites():
    ranked = ranked_sources([citing("a", "b", "c"), citing("a"), citing("d")])
    assert ranked == ["a", "b", "c", "d"]
    assert recall_at(3, ranked, ["d"]) == 0


@pytest.mark.parametrize(("k", "expected"), [(1, 0), (2, 1 / 3), (3, 2 / 3), (30, 2 / 3)])
def test_recall_counts_distinct_ids(k, expected):
    assert recall_at(k, ["x", "x", "a", "b"], ["a", "b", "b", "c"]) == expected


def test_recall_needs_evidence():
    with pytest.raises(ValueError, match="no evidence"):
        recall_at(5, ["a"], [])


@pytest.mark.parametrize(
    ("answer", "gold", "expected"),
    [
        ("The Paintings, and a dog!", "painting dogs", 1),
        ("on 7 May 2023", "7 May 2023", 6 / 7),
        ("tea tea tea", "tea", 0.5),
        ("coffee", "tea", 0),
        ("", "the", 0),
    ],
)
def test_token_f1(answer, gold, expected):
    assert token_f1(answer, gold) == pytest.approx(expected)


def test_list_f1_averages_over_the_gold_parts():
    assert list_f1("oboe, red cello, drums", "cello, oboe, harp") == pytest.approx((2 / 3 + 1) / 3)


def test_bootstrap_is_paired():
    scores = [0.1, 0.9, 0.3, 0.6]
    gain = paired_bootstrap([score + 0.1 for score in scores], scores)
    assert tuple(gain) == pytest.approx((0.1, 0.1, 0.1))


def test_bootstrap_agrees_with_the_normal_interval_and_repeats():
    scores, others = [1, 0] * 200, [0] * 400
    gain = paired_bootstrap(scores, others)
    assert tuple(gain) == pytest.approx((0.5, 0.451, 0.549), abs=0.006)
    assert gain == paired_bootstrap(scores, others)


@pytest.mark.parametrize(("scores", "others"), [([], []), ([1, 0], [1])])
def test_bootstrap_needs_pairs(scores, others):
    with pytest.raises(ValueError, match="equally long"):
        paired_bootstrap(scores, others)
