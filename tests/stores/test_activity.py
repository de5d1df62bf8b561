"""The shared counts follow the ledger, whoever writes to it and in whatever order."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist.stores.ledger.activity import ActivityFollower
from tests.support.data.stock import FILMS, activity, counted, had
from tests.support.reading import ids, user


@pytest.fixture
def stocked(open_memory):
    memory = open_memory(embedder=DeterministicFakeEmbedding(size=8))
    memory.add_items(FILMS)
    return memory


def arrays(snapshot):
    return [getattr(snapshot, n).tolist() for n in ("time", "person", "item", "liking", "key")]


def read_afresh(memory):
    return ActivityFollower(memory._services.store.database, 5).current()


def test_rows_are_in_order_of_time_then_arrival_and_old_snapshots_stand(stocked):
    stocked.observe([had("heat", 5), had("up", 2, "bo")])
    before = activity(stocked)
    stocked.observe([had("alien", 2, rating=1), had("up", 1, rating=5)])
    assert counted(stocked) == [("up", 1), ("up", 0.5), ("alien", -1), ("heat", 0.5)]
    after = activity(stocked)
    assert (len(before), after.epoch) == (2, before.epoch)
    assert after.until(after.time[1]) == 3
    with pytest.raises(ValueError, match="read-only"):
        after.liking[0] = 0


def test_chat_changes_nothing(stocked):
    stocked.observe(had("up"))
    before = activity(stocked)
    receipt = stocked.remember([user("Hello.")], user_id="ana")
    assert activity(stocked) is before
    stocked.forget(ids(receipt.stored), user_id="ana")
    assert (activity(stocked).epoch, arrays(activity(stocked))) == (before.epoch, arrays(before))


def test_forgetting_removes_a_persons_share(stocked):
    stocked.observe([had("up"), had("heat", 2), had("alien", 3, "bo")])
    epochs = [activity(stocked).epoch]
    stocked.forget(where={"item_id": "up"}, user_id="ana")
    assert counted(stocked) == [("heat", 0.5), ("alien", 0.5)]
    epochs.append(activity(stocked).epoch)
    stocked.forget_user("bo")
    assert counted(stocked) == [("heat", 0.5)]
    assert len({*epochs, activity(stocked).epoch}) == 3


def test_a_record_edited_into_an_interaction_counts(stocked):
    stocked.add_records({"id": "r1", "text": "To be filled in."}, user_id="ana")
    stocked.observe(had("up", user_id="bo"))
    assert len(activity(stocked)) == 1
    stocked.observe(had("heat", 2, id="r1"))
    assert counted(stocked) == [("up", 0.5), ("heat", 0.5)]


def test_following_any_history_equals_reading_it_afresh(stocked):
    draw = random.Random(7)
    for _ in range(90):
        who, item, step = draw.choice("abc"), draw.choice(FILMS)["id"], draw.random()
        if step < 0.75:
            stocked.observe(had(item, draw.randint(1, 4), who, rating=draw.randint(1, 5)))
        elif step < 0.92:
            stocked.forget(where={"item_id": item}, user_id=who)
        else:
            stocked.forget_user(who)
        if draw.random() < 0.5:
            assert arrays(activity(stocked)) == arrays(read_afresh(stocked))


def test_no_write_is_missed_among_threads(stocked):
    def watch(who):
        for day in range(1, 9):
            stocked.observe(had("up", day, who))
            activity(stocked)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(watch, "abcd"))
    assert len(activity(stocked)) == 32
    assert arrays(activity(stocked)) == arrays(read_afresh(stocked))
