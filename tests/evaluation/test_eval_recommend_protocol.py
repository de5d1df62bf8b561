from collections import Counter

import pytest

from memorist import InvalidInputError
from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.evaluation.datasets.ratings import read_amazon, read_movielens
from memorist.evaluation.recommend.baselines import (
    EMBEDDING,
    ITEM_KNN,
    POPULARITY,
    RECENT_KNN,
    Draw,
    Timeline,
)
from memorist.evaluation.recommend.report import score
from memorist.evaluation.runs.vectors import SharedVectors
from tests.support.data.rated import write_amazon, write_movielens


def case_of(log, user):
    return next(case for case in log.cases if case.target.user == user)


def past_of(log, user):
    return Timeline(log, SharedVectors(DEFAULT_EMBEDDER)).before(case_of(log, user))


def items(events):
    return " ".join(event.item for event in events)


def rated(folder, *rows):
    return read_movielens(write_movielens(folder, [(u, item, 4, at) for u, item, at in rows]))


def test_the_target_is_the_last_rating_and_its_ties_are_no_history(tmp_path):
    log = rated(tmp_path, ("a", 1, 30), ("a", 2, 10), ("a", 3, 30), ("b", 4, 40))
    assert [case.target.user for case in log.cases] == ["b", "a"]
    case = case_of(log, "a")
    assert (case.target.item, items(case.history), case.had) == ("3", "2", {"1", "2", "3"})


def test_negatives_are_known_by_then_and_never_the_users_own(tmp_path):
    own = [("a", 0, 5), ("a", 1, 50), ("a", 2, 50)]
    others = [("b", 1, 10), ("b", 3, 10), ("b", 4, 49), ("b", 5, 50), ("b", 6, 60)]
    past = past_of(rated(tmp_path, *own, *others), "a")
    for negatives in ("uniform", "popularity"):
        assert sorted(past.candidates(Draw(3, negatives), 0)) == ["2", "3", "4"]
        assert past.candidates(Draw(4, negatives), 0) is None
        assert past.target_stands_out(Draw(3, negatives))


def test_negatives_follow_their_distribution_and_the_target_has_no_fixed_place(tmp_path):
    fans = [(f"fan{number}", 1, 10) for number in range(9)]
    past = past_of(rated(tmp_path, *fans, ("b", 2, 10), ("a", 0, 50)), "a")
    for negatives, share in (("uniform", 0.5), ("popularity", 0.9)):
        lists = [past.candidates(Draw(2, negatives), seed) for seed in range(400)]
        assert sum("1" in one for one in lists) / 400 == pytest.approx(share, abs=0.07)
        assert sum(one[0] == "0" for one in lists) / 400 == pytest.approx(0.5, abs=0.07)
        assert lists[7] == past.candidates(Draw(2, negatives), 7)


def test_each_baseline_follows_its_own_signal_and_none_sees_the_future(tmp_path):
    fans = [(f"fan{number}", 11, 10) for number in range(3)]
    later = [(f"late{number}", item, 50) for number in range(9) for item in (0, 13)]
    log = rated(tmp_path, *fans, *later, ("b", 0, 10), ("b", 12, 11), ("a", 0, 20), ("a", 1, 50))
    rankings = past_of(log, "a").rankings(["13", "1", "12", "11"])
    assert rankings[POPULARITY] == ["11", "12", "13", "1"]
    assert rankings[ITEM_KNN] == ["12", "13", "1", "11"]
    assert rankings[EMBEDDING][0] == "1"


def test_the_shorter_item_knn_forgets_older_items(tmp_path):
    own = [("a", item, 10 + item) for item in range(12)]
    log = rated(tmp_path, *own, ("b", 0, 1), ("b", 15, 2))
    rankings = past_of(log, "a").rankings(["16", "15"])
    assert (rankings[ITEM_KNN], rankings[RECENT_KNN]) == (["15", "16"], ["16", "15"])


def test_amazons_sliding_windows_count_each_purchase_once(tmp_path):
    valid = [("a", "0 1", 2), ("a", "1 2", 2), ("a", "2 2", 3), ("b", "4", 5)]
    test = [("a", "2 3", 6), ("a", "3 6", 7), ("c", "8 9", 10)]
    log = read_amazon(write_amazon(tmp_path, valid, test))
    assert items(log.shared) == "0 1 2 2 3 4 5"
    assert [(c.target.item, items(c.history), items(c.private)) for c in log.cases] == [
        ("10", "8 9", "8 9"),
        ("6", "0 1 2 2 3", ""),
    ]
    assert log.items[0]["description"] == "Writes well.\nIt's blue."


def test_no_amazon_test_user_counts_for_another(tmp_path):
    test = [(f"t{number}", "8", 9) for number in range(5)] + [("u", "0", 1)]
    log = read_amazon(write_amazon(tmp_path, [("a", "2", 3)], test))
    assert past_of(log, "u").rankings(["9", "8", "2"])[POPULARITY] == ["2", "9", "8"]
    for earlier_run, later_run in zip(log.cases, log.cases[1:], strict=False):
        assert earlier_run.private[0].at > later_run.target.at > log.shared[-1].at
    drawn = Counter(past_of(log, "u").candidates(Draw(11, "uniform"), 0))
    assert drawn == Counter(map(str, range(1, 12)))


@pytest.mark.parametrize(
    ("measure", "rank", "expected"),
    [("Hit@3", 3, 1), ("Hit@3", 4, 0), ("NDCG@5", 1, 1), ("NDCG@5", 3, 0.5), ("NDCG@5", None, 0)],
)
def test_scores(measure, rank, expected):
    assert score(measure, rank) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("ratings.csv", "", "holds no rows"),
        ("ratings.csv", "userId,movieId,rating,timestamp\n1,2,good,5\n", "line 2 .*rating"),
        ("ratings.csv", "userId,movieId,rating,timestamp\n1,2,4,5,6\n", "line 2"),
        ("ratings.csv", "userId,movieId,rating,timestamp\n1,77,4,5\n", "no item '77'"),
        ("movies.csv", "movieId,genres\n1,Horror\n", "title"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, name, text, message):
    (write_movielens(tmp_path) / name).write_text(text)
    with pytest.raises(InvalidInputError, match=message):
        read_movielens(tmp_path)
