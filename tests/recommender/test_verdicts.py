"""What each action says of an item, and which of a person's interactions with it stands."""

import random

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist.domain.items import is_verdict, liking
from tests.support.data.stock import FILMS, counted, had

pytestmark = pytest.mark.slow

MEANINGS = {
    (1, True): "like,Thumbs Up,thumbsUp,upVote",
    (0.5, False): "watched,subscribe,add_to_cart,unlock,unboxed,view_report,notify,看,",
    (0.25, False): "view,click,open",
    (0, True): "unblock,unhide,undislike,remove_dislike,undo_thumbs_down",
    (-0.3, True): "unlike,Un-Like,unfavourite,unfavorited,remove_from_favorites,like_removed",
    (-0.3, False): "unsubscribe,unfollowed,unsave,remove_from_cart,removeFromCart,cancel,"
    "CANCELED,order.cancelled,cancel_subscription,deleted,did_not_finish,track_skipped",
    (-0.6, False): "return,refund,item_returned",
    (-0.6, True): "not_interested,NotInterested,not for me,don't recommend,did_not_like,hide_post",
    (-1, True): "dislike,report,reported,report_item,flag",
}


@pytest.fixture
def stocked(open_memory):
    memory = open_memory(embedder=DeterministicFakeEmbedding(size=8))
    memory.add_items(FILMS)
    return memory


def alien(memory, user_id="ana", **more):
    return memory.recommend(["alien"], user_id=user_id, **more)[0]


@pytest.mark.parametrize("meaning", MEANINGS)
def test_what_actions_mean(meaning):
    for action in MEANINGS[meaning].split(","):
        assert (liking(action, None, 5), is_verdict(action, None)) == meaning, action


@pytest.mark.parametrize("action", ["view", "click", "open", "shared", "buy", None])
@pytest.mark.parametrize(
    ("verdict", "said"),
    [
        ({"rating": 1}, "You rated it 1 before."),
        ({"action": "dislike"}, "You turned it down before."),
        ({"action": "like"}, "You liked it before."),
    ],
)
def test_a_later_action_leaves_a_verdict_standing(stocked, verdict, said, action):
    stocked.observe(had("alien", 1, **verdict))
    own, others = alien(stocked), alien(stocked, "bo")
    stocked.observe(had("alien", 2, action=action))
    after = alien(stocked)
    assert (after.score, after.reason) == (own.score, said)
    assert alien(stocked, "bo").why["popularity"] == others.why["popularity"]
    assert own.evidence[0].id in [hit.id for hit in after.evidence]


def test_a_verdict_counts_from_its_time_until_the_next_or_until_it_is_forgotten(stocked):
    stocked.observe([had("alien", day, action="view") for day in (1, 5, 9)])
    viewed = alien(stocked, as_of="2024-01-02")
    stocked.observe([had("alien", 3, rating=1), had("alien", 7, rating=5)])
    early, low, high = (alien(stocked, as_of=f"2024-01-{day:02}") for day in (2, 6, 10))
    assert (early.score, early.reason) == (viewed.score, "You chose it before.")
    assert low.score < 0.1 and low.reason == "You rated it 1 before."
    assert high.score > 0.9 and high.reason == "You rated it 5 before."
    stocked.forget(where={"rating": 5}, user_id="ana")
    assert alien(stocked).score == low.score
    stocked.forget(where={"rating": 1}, user_id="ana")
    assert counted(stocked) == [("alien", 0.25)] * 3


def test_an_unlike_takes_back_a_like(stocked):
    actions = enumerate(["like", "unlike", "view"], 1)
    stocked.observe([had("alien", day, action=action) for day, action in actions])
    assert alien(stocked).score < 0.5


def test_the_counts_agree_with_a_plain_replay_in_any_order_of_arrival(stocked):
    draw, rows = random.Random(3), []
    deeds = [({"rating": 1}, -1), ({"action": "like"}, 1), ({"action": "view"}, 0.25), ({}, 0.5)]
    for day in draw.sample(range(1, 32), 31):
        who, item, (deed, value) = draw.choice("ab"), draw.choice(FILMS)["id"], draw.choice(deeds)
        stocked.observe(had(item, day, who, **deed))
        rows.append((day, who, item, value))
        verdicts, expected = {}, []
        for _, who, item, value in sorted(rows):
            if abs(value) == 1:
                verdicts[who, item] = value
            expected.append((item, verdicts.get((who, item), value)))
        assert counted(stocked) == expected
