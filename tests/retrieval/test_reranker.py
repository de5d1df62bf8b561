"""The reranker's arithmetic, on candidates made up for the purpose."""

import numpy as np
import pytest

from memorist.retrieval.ranking.reranker import Adapter, Choices, Reranker

SIGNALS, DIMENSIONS, ROWS = 3, 64, 30


def choices(random):
    vectors = random.normal(size=(ROWS + 1, DIMENSIONS)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    signals = random.normal(size=(ROWS, SIGNALS))
    return Choices(vectors[0], signals[:, 0].copy(), signals, vectors[1:])


def order(reranker, given):
    return np.argsort(-(given.scores + reranker.residuals(given)))


def trained(judge, count=80):
    random, reranker = np.random.default_rng(0), Reranker.untrained(SIGNALS, DIMENSIONS)
    for _ in range(count):
        given, rewards = choices(random), np.zeros(ROWS)
        judge(given, rewards, order(reranker, given)[:5], random)
        reranker = reranker.tested(given, rewards).taught(given, rewards, random)
    return reranker


def by_second_signal(given, rewards, shown, random):
    rewards[shown] = -1
    rewards[(given.scores + 2 * given.signals[:, 1]).argmax()] = 1


def by_coin(given, rewards, shown, random):
    rewards[shown] = random.choice([-1, 1], len(shown))


def at_random(given, rewards, shown, random):
    rewards[random.integers(ROWS)] = 1


def test_untrained_it_adds_nothing():
    given = choices(np.random.default_rng(0))
    assert not Reranker.untrained(SIGNALS, DIMENSIONS).residuals(given).any()


def test_it_learns_the_signal_that_the_policy_left_out():
    reranker = trained(by_second_signal)
    assert reranker.is_trusted
    assert reranker.weights[1] > 4 * abs(reranker.weights[2])
    assert len(reranker.query_adapter.left) <= 48


def test_the_adapters_lift_a_useful_row_from_the_bottom():
    random, reranker = np.random.default_rng(0), Reranker.untrained(SIGNALS, DIMENSIONS)
    given = choices(random)
    given = Choices(given.query, given.scores, np.zeros((ROWS, SIGNALS)), given.vectors)
    rewards = (given.scores == given.scores.min()).astype(float)
    for _ in range(6):
        reranker = reranker.taught(given, rewards, random)
    assert order(reranker, given)[0] == rewards.argmax()


@pytest.mark.parametrize("judge", [by_coin, at_random])
def test_the_guard_distrusts_noise(judge):
    assert not trained(judge, 100).is_trusted


def test_the_guard_falls_back_when_the_untrained_order_wins():
    random, reranker = np.random.default_rng(1), trained(by_second_signal, 30)
    assert reranker.is_trusted
    for _ in range(100):
        given = choices(random)
        reranker = reranker.tested(given, (given.scores == given.scores.max()).astype(float))
    assert np.mean([check.foresight for check in reranker.checks]) > 0.2
    assert not reranker.is_trusted


def test_cutting_the_rank_keeps_a_matrix_that_fits():
    random, none = np.random.default_rng(0), np.zeros((0, DIMENSIONS), np.float32)
    adapter, (left, right) = Adapter(none, none), random.normal(size=(2, DIMENSIONS))
    for _ in range(49):
        adapter = adapter.plus(left, right)
    assert len(adapter.left) == 32
    assert adapter.left.T @ adapter.right == pytest.approx(49 * np.outer(left, right), rel=0.06)
