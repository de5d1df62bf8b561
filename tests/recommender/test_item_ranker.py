"""The no-model item ranker, on small worlds whose right answers are known."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memorist.domain.errors import StoreError
from memorist.domain.items import Item
from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.domain.times import NEVER
from memorist.recommender import item_ranker
from memorist.recommender import weights as crowd
from memorist.recommender import weights as fitting
from memorist.recommender.interactions import Past, Timeline
from memorist.recommender.item_ranker import NO_ITEM, Ranked, had_items
from memorist.recommender.signals import SIGNALS
from memorist.stores.embedder import Embedder
from memorist.stores.ledger.activity import Activity
from memorist.stores.ledger.item_weights import stored_fits
from memorist.stores.ledger.items import Catalogue

pytestmark = pytest.mark.slow

ME = 1
FILMS = {
    "The Haunting of Blackwood Manor": "horror",
    "Night of the Crawling Dead": "horror",
    "The Demon in the Cellar": "horror",
    "My Big Silly Wedding": "comedy",
    "Two Idiots on Holiday": "comedy",
    "Office Party Pranks": "comedy",
    "Life in the Coral Reef": "documentary",
    "Wolves of the Arctic": "documentary",
}
MANOR, DEAD, DEMON, WEDDING, IDIOTS, PRANKS, REEF, WOLVES = range(len(FILMS))


@pytest.fixture(autouse=True)
def _quick_fits(monkeypatch):
    monkeypatch.setattr(fitting, "_EXAMPLES", 120)


@pytest.fixture(scope="module")
def films():
    texts = [Item(id=title, title=title, tags=[tag]).text for title, tag in FILMS.items()]
    return catalogue_of(Embedder(DEFAULT_EMBEDDER).documents(texts))


def catalogue_of(vectors, removed=()):
    unit = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    rows = np.arange(len(vectors))
    return Catalogue(ids=[str(row) for row in rows], vectors=unit, removed=np.isin(rows, removed))


def unrelated(size):
    return catalogue_of(np.eye(size))


def activity_of(catalogue, rows):
    """Rows of (person, item, liking), one each microsecond from 0."""
    person, item, liking = np.array(rows, float).reshape(-1, 3).T
    time = np.arange(len(rows))
    return Activity(time, person.astype(int), item.astype(int), liking, time, catalogue)


def crowd_who_had(*items, people, liking=0.5):
    return [(person, item, liking) for person in people for item in items]


def rank_items(activity, person, candidates, as_of, count):
    return item_ranker.rank_items(activity, person, candidates, as_of, count, {})


def ranked_in(catalogue, rows, candidates=None, count=10):
    chosen = None if candidates is None else np.array(candidates, int)
    return rank_items(activity_of(catalogue, rows), ME, chosen, NEVER, count)


def world(follows, people=120, size=120):
    """People keep to one of six groups of items, which the vectors show if `follows` content."""
    random = np.random.default_rng(7)
    groups = np.arange(size) % 6
    vectors = random.normal(size=(size, 32))
    if follows == "content":
        vectors += 2 * random.normal(size=(6, 32))[groups]
    rows = [
        (person, item, random.choice([-1, 0.5, 1], p=[0.1, 0.5, 0.4]))
        for person in range(1, people + 1)
        for item in random.choice(np.flatnonzero(groups == person % 6), 8, replace=False)
    ]
    return catalogue_of(vectors), [rows[row] for row in random.permutation(len(rows))]


def weights_of(activity, as_of=NEVER):
    kept = crowd.crowd_of(activity.catalogue)
    weights = kept.weights(kept.past(activity, as_of), {})
    return dict(zip((signal.name for signal in SIGNALS), weights, strict=True))


def afresh(activity):
    """The same, as a new process would see it."""
    fitting._fits.clear()
    return replace(activity, catalogue=replace(activity.catalogue))


def assert_same(one, other):
    for field in fields(Ranked):
        np.testing.assert_equal(getattr(one, field.name), getattr(other, field.name), field.name)


@pytest.mark.parametrize("candidates", [None, np.arange(0, 120, 7)])
@pytest.mark.parametrize("exact_up_to", [1 << 17, 256])
def test_later_interactions_change_no_count_weight_or_score(candidates, exact_up_to, monkeypatch):
    monkeypatch.setattr(crowd, "_EXACT_UP_TO", exact_up_to)
    catalogue, rows = world("content")
    before, as_of = rows[:603], 602
    changed_minds = [(person, item, -liking) for person, item, liking in before]
    newcomers = crowd_who_had(0, 7, 14, people=range(500, 560))
    early = afresh(activity_of(catalogue, before))
    expected, weights = rank_items(early, ME, candidates, as_of, 10), weights_of(early, as_of)
    assert list(weights.values()) != list(fitting.PRIOR)

    late = afresh(activity_of(catalogue, rows + changed_minds + newcomers))
    today = rank_items(late, ME, candidates, NEVER, 10)
    assert_same(rank_items(late, ME, candidates, as_of, 10), expected)
    assert weights_of(late, as_of) == weights
    assert weights_of(late) != weights
    assert list(today.logit) != list(expected.logit)


TITLES = [f"{title} {part}" for title in FILMS for part in range(1, 6)]


def rate_at_random(memory, seed=0, day="2024-03-01T12:00Z"):
    memory.add_items([{"id": title, "title": title} for title in TITLES])
    draws = np.random.default_rng(seed).integers([20, len(TITLES), 5], size=(400, 3)).tolist()
    memory.observe(
        [
            {"user_id": f"u{user}", "item_id": TITLES[item], "rating": stars + 1, "at": day}
            for user, item, stars in draws
        ]
    )


def in_a_new_process(memory, as_of=None):
    """The rankings of u0, and the weights that had to be fitted for them."""
    fitting._fits.clear()
    crowd._crowds.clear()
    drawn = memory.recommend(user_id="u0", as_of=as_of)
    given = memory.recommend(TITLES, user_id="u0", as_of=as_of)
    fitted = [list(weights) for weights in fitting._fits.values()]
    return [(one.item_id, one.score, one.why, one.reason) for one in drawn + given], fitted


def test_scores_as_of_a_day_survive_later_ratings_in_a_real_store(memory):
    rate_at_random(memory)
    scores, (weights,) = in_a_new_process(memory, "2024-03-02")
    assert weights != list(fitting.PRIOR)
    rate_at_random(memory, 1, "2024-03-03T12:00Z")
    later_scores, (later_weights,) = in_a_new_process(memory, "2024-03-04")
    assert later_scores != scores and later_weights != weights
    assert in_a_new_process(memory, "2024-03-02") == (scores, [])


def test_weights_fitted_on_a_forgotten_user_are_replaced_in_the_ledger(memory):
    def stored():
        with stored_fits(memory._services.store.database) as fits:
            return {size: fit.weights for size, fit in fits.items()}

    rate_at_random(memory)
    _, (weights,) = in_a_new_process(memory)
    assert stored() == {256: weights}
    memory.forget_user("u7")
    _, (without,) = in_a_new_process(memory)
    assert stored() == {256: without} != {256: weights}


@pytest.mark.parametrize("change", ["item", "method"])
def test_stored_weights_are_fitted_again_when_outdated(memory, monkeypatch, change):
    rate_at_random(memory)
    in_a_new_process(memory)
    if change == "item":
        memory.add_items([{"id": TITLES[0], "title": "A Quiet Walk"}])
    else:
        monkeypatch.setattr(fitting, "_METHOD", 0)
    assert [len(in_a_new_process(memory)[1]) for _ in range(2)] == [1, 0]


def test_a_ledger_that_cannot_be_written_still_recommends(memory, monkeypatch):
    def refuse():
        raise StoreError("The disk is full.")

    rate_at_random(memory)
    with monkeypatch.context() as patch:
        patch.setattr(memory._services.store.database, "write", refuse)
        unsaved = in_a_new_process(memory)
    assert in_a_new_process(memory) == unsaved


def test_a_person_who_is_gone_leaves_no_trace_in_what_was_kept():
    catalogue, rows = world("content")
    with_them = rank_items(activity_of(catalogue, rows), ME, None, NEVER, 10)
    without = activity_of(catalogue, [row for row in rows if row[0] != 7])
    ranked = rank_items(without, ME, None, NEVER, 10)
    assert_same(ranked, rank_items(afresh(without), ME, None, NEVER, 10))
    assert list(ranked.logit) != list(with_them.logit)


def test_threads_on_different_snapshots_get_their_own_answers():
    catalogue, rows = world("content")
    snapshots = [activity_of(catalogue, rows[start:]) for start in (0, 50)]
    alone = [rank_items(afresh(snapshot), ME, None, NEVER, 10) for snapshot in snapshots]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda one: rank_items(one, ME, None, NEVER, 10), snapshots * 6))
    for ranked, expected in zip(together, alone * 6, strict=True):
        assert_same(ranked, expected)


def test_the_fit_trusts_content_only_where_people_follow_it():
    telling, noise = (weights_of(activity_of(*world(kind))) for kind in ("content", "people"))
    assert telling["alike"] + telling["like_latest"] > 2 * (noise["alike"] + noise["like_latest"])
    for weights in (telling, noise):
        assert all(signal.least <= weights[signal.name] <= signal.most for signal in SIGNALS)


@pytest.mark.parametrize("follows", ["content", "people"])
def test_it_finds_a_persons_group_in_a_catalogue_too_large_to_score_whole(follows):
    catalogue, rows = world(follows, people=400, size=720)
    activity = activity_of(catalogue, rows)
    drawn = [rank_items(activity, person, None, NEVER, 5).items for person in range(1, 13)]
    right = [items % 6 == person % 6 for person, items in enumerate(drawn, 1)]
    assert np.mean(right) > 0.9


def test_a_lone_user_gets_more_of_what_they_liked(films):
    ranked = ranked_in(films, [(ME, MANOR, 1), (ME, DEAD, 1)])
    assert (ranked.items[0], ranked.personal) == (DEMON, True)
    assert ranked.like[0] in (MANOR, DEAD)
    assert set(ranked.like[1:]) == set(ranked.had_with) == set(ranked.against) == {NO_ITEM}


@pytest.mark.parametrize("also", [[], [(ME, REEF, 1)]])
def test_low_ratings_sink_similar_items(films, also):
    others = crowd_who_had(DEMON, people=[2, 3]) + crowd_who_had(PRANKS, people=[4])
    ranked = ranked_in(films, [*others, *also, (ME, MANOR, -1), (ME, DEAD, -1)], [DEMON, PRANKS])
    assert list(ranked.items) == [PRANKS, DEMON]
    assert ranked.against[1] in (MANOR, DEAD)
    assert ranked.shares["rated"][1] < -0.5


def test_the_latest_verdict_on_an_item_stands(films):
    rows = [(ME, MANOR, 1), (ME, DEAD, 1), (ME, DEMON, 1)]
    assert ranked_in(films, rows, [REEF, DEMON]).items[0] == DEMON
    ranked = ranked_in(films, [*rows, (ME, DEMON, -1)], [REEF, DEMON])
    assert (ranked.items[1], ranked.against[1]) == (DEMON, DEMON)


def test_a_recent_taste_outweighs_an_old_one(films):
    horror, comedy = [(ME, MANOR, 1), (ME, DEAD, 1)], [(ME, WEDDING, 1), (ME, IDIOTS, 1)]
    assert ranked_in(films, horror + comedy, [DEMON, PRANKS]).items[0] == PRANKS
    assert ranked_in(films, comedy + horror, [DEMON, PRANKS]).items[0] == DEMON


@pytest.mark.parametrize(("sharers", "named"), [(1, NO_ITEM), (2, NO_ITEM), (3, 0)])
def test_items_had_together_rise_but_few_people_make_no_claim(sharers, named):
    rows = crowd_who_had(0, 2, people=range(10, 10 + sharers))
    rows += crowd_who_had(3, 1, people=range(20, 20 + sharers))
    ranked = ranked_in(unrelated(6), [*rows, (ME, 0, 1)], [1, 2])
    assert list(ranked.items) == [2, 1]
    assert list(ranked.had_with) == [named, NO_ITEM]


def test_an_item_nobody_has_had_gains_from_what_its_kind_followed():
    printer, ink, paste, new_ink, new_paste = range(5)
    vectors = np.eye(20)
    vectors[[new_ink, new_paste]] += 2 * vectors[[ink, paste]]
    rows = crowd_who_had(printer, ink, people=range(10, 14))
    rows += crowd_who_had(5, paste, people=range(20, 24))
    ranked = ranked_in(catalogue_of(vectors), [*rows, (ME, printer, 1)], [new_paste, new_ink])
    assert list(ranked.items) == [new_ink, new_paste]
    assert ranked.shares["together"][0] > 0 > ranked.shares["together"][1]


def test_a_likeness_counts_for_more_where_few_choose_that_kind():
    pen, other_pen, new_pen = range(3)
    vectors = np.eye(20)
    vectors[:3, 19] = 2

    def content(crowds_choice):
        rows = [*crowd_who_had(crowds_choice, people=range(10, 40)), (ME, pen, 1)]
        return ranked_in(catalogue_of(vectors), rows, [new_pen]).shares["content"][0]

    assert content(5) > content(other_pen) + 0.5


def test_what_similar_people_came_to_dislike_is_not_lifted():
    rows = crowd_who_had(0, 1, 2, people=range(10, 15))
    rows += crowd_who_had(1, people=range(10, 15), liking=-1)
    ranked = ranked_in(unrelated(6), [*rows, (ME, 0, 1)], [1, 2, 3])
    assert list(ranked.items) == [2, 3, 1]
    assert list(ranked.had_with) == [0, NO_ITEM, NO_ITEM]


@pytest.mark.parametrize("person", [None, 99])
def test_with_no_history_the_order_is_by_people_not_by_visits(person):
    rows = crowd_who_had(2, people=[2, 3, 4]) + crowd_who_had(1, people=[2, 3]) + [(5, 0, 0.5)] * 50
    ranked = rank_items(activity_of(unrelated(4), rows), person, None, NEVER, 10)
    assert list(ranked.items) == [2, 1, 0, 3]
    assert list(ranked.people) == [3, 2, 1, 0]
    assert not ranked.personal


def test_only_an_item_that_several_took_up_lately_is_rising():
    rows = crowd_who_had(0, people=range(10, 210)) + crowd_who_had(1, people=[2, 3, 4])
    ranked = ranked_in(unrelated(3), [*rows, (5, 2, 1)])
    assert list(ranked.items[ranked.rising]) == [1]


def test_a_draw_leaves_out_what_was_had_by_then_and_what_is_removed():
    activity = activity_of(catalogue_of(np.eye(5), removed=[4]), [(ME, 0, 1), (ME, 1, -1)])
    assert sorted(rank_items(activity, ME, None, 0, 10).items) == [1, 2, 3]
    assert sorted(rank_items(activity, ME, None, 1, 10).items) == [2, 3]
    assert list(had_items(activity, ME, 0)) == [True, False, False, False, False]


def test_nothing_to_rank_gives_nothing():
    assert len(rank_items(Activity(), None, None, NEVER, 10).items) == 0
    assert len(ranked_in(unrelated(1), [(ME, 0, 1)]).items) == 0
    assert len(ranked_in(unrelated(2), [(ME, 0, 1)], []).items) == 0


@pytest.mark.parametrize(
    "rows",
    [
        [(ME, item, 1) for item in range(300)],
        [(person, 0, 1) for person in range(1, 300)],
        [(person, item, -1) for person in range(2, 32) for item in range(10)] + [(ME, 0, 1)],
        [(person, item, 1) for person in range(1, 200) for item in range(2)],
    ],
    ids=["one person", "one item", "all disliked", "no rivals"],
)
def test_a_past_with_nothing_to_learn_keeps_the_prior(rows):
    assert list(weights_of(activity_of(unrelated(300), rows)).values()) == list(fitting.PRIOR)


small_pasts = st.lists(
    st.tuples(st.integers(1, 4), st.integers(0, 5), st.sampled_from([-1, -0.5, 0, 0.5, 1])),
    max_size=30,
)


@settings(max_examples=60, deadline=None)
@given(small_pasts, st.lists(st.integers(0, 5), unique=True, min_size=1))
def test_every_candidate_comes_back_once_with_a_score_of_its_own(rows, candidates):
    catalogue = catalogue_of(np.random.default_rng(0).normal(size=(6, 4)))
    with np.errstate(all="raise"):
        ranked = ranked_in(catalogue, rows, candidates, count=1)
    assert sorted(ranked.items) == sorted(candidates)
    assert list(ranked.logit) == sorted(ranked.logit, reverse=True)
    assert ranked.logit == pytest.approx(sum(ranked.shares.values()))
    alone = ranked_in(catalogue, rows, ranked.items[:1])
    assert alone.logit[0] == pytest.approx(ranked.logit[0], abs=1e-4)
    own = {item for person, item, _ in rows if person == ME} | {NO_ITEM}
    assert {*ranked.like, *ranked.had_with, *ranked.against} <= own


@settings(max_examples=60, deadline=None)
@given(small_pasts, st.integers(0, 30))
def test_the_index_agrees_with_a_plain_count(rows, end):
    activity, items = activity_of(unrelated(6), rows), np.arange(6)
    past = Past(Timeline(activity.person, activity.item, activity.liking), min(end, len(rows)))
    latest = {(person, item): liking for person, item, liking in rows[:end]}
    met = past.meetings(items, None)
    pairs = zip(activity.person[met.rows], met.which, strict=True)
    assert dict(zip(pairs, met.verdicts, strict=True)) == latest
    assert list(past.people(items)) == [sum(had == item for _, had in latest) for item in items]
