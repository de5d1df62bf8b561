"""Filters fill `k`, and nothing from after `as_of` plays a part."""

import pytest

from tests.support.shelf import day, small_talk

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "filters",
    [
        {"session_id": "old"},
        {"kinds": ["email"]},
        {"where": {"project": "x", "size": 1.0}},
        {"until": "2023-12-22"},
        {"as_of": "2023-12-22"},
        {"since": day(-10), "until": day(-10)},
    ],
)
def test_a_filter_fills_k_from_poor_matches(open_shelf, filters):
    shelf = open_shelf(policy={"keyword_depth": 3, "dense_depth": 3})
    fields = {"session_id": "old", "kind": "email", "metadata": {"project": "x", "size": 1}}
    wanted = shelf.say(*(f"Parcel {n} shipped" for n in range(12)), at=day(-10), **fields)
    small_talk(shelf, metadata={"project": "x", "size": True})
    found = shelf.ids("the garden checklist", **filters)
    assert len(found) == 10
    assert set(found) <= set(wanted)


@pytest.mark.parametrize("filters", [{"session_id": "no"}, {"kinds": "no"}, {"where": {"a": None}}])
def test_a_filter_that_nothing_passes_gives_nothing(shelf, filters):
    shelf.note("Likes tea", shelf.say("I like tea"))
    assert shelf.recall("tea", **filters) == []


def test_a_note_passes_the_filters_that_a_source_of_its_own_passes(shelf):
    (tea,) = shelf.say("I like tea", session_id="a", metadata={"app": "web"})
    (milk,) = shelf.say("I like milk", session_id="b")
    on_tea, on_milk = shelf.note("Likes tea", [tea]), shelf.note("Likes milk", [milk])
    assert set(shelf.ids("drinks", session_id="a")) == {tea, on_tea}
    assert set(shelf.ids("drinks", where={"app": "web"})) == {tea, on_tea}
    assert set(shelf.ids("drinks", exclude_session="a")) == {milk, on_milk}
    assert shelf.ids("milk", kinds=["fact"]) == [on_milk, on_tea]


def test_a_bare_date_ends_in_the_callers_zone(shelf):
    stored = shelf.say("I like tea", at=day(0.4))
    assert shelf.ids("tea", as_of="2024-01-01") == stored
    assert shelf.ids("tea", as_of="2024-01-01", timezone="Asia/Tokyo") == []


def test_the_future_changes_no_score(shelf):
    small_talk(shelf)
    (source,) = shelf.say("I keep bees", session_id="day19", at=day(19))
    note = shelf.note("Keeps bees", [source], day(19))

    def then():
        return shelf.recall("How much honey do my bees give Mira?", as_of=day(19), k=30)

    before = then()
    later = shelf.say("The bees give Mira honey", session_id="day19", at=day(19.1), speaker="Mira")
    shelf.note("Keeps bees for honey", [source, *later], day(19.1), id=note, version=2)
    shelf.supersede(note, shelf.note("Sold the bees", later, day(19.2)), day(19.2))
    after = then()
    assert [(h.id, h.text, h.superseded) for h in after] == [(h.id, h.text, False) for h in before]
    assert [hit.score for hit in after] == pytest.approx([hit.score for hit in before])
    assert later[0] in shelf.ids("How much honey do my bees give Mira?")


def test_users_never_meet(shelf):
    shelf.say("I like tea")
    shelf.user = "bo"
    own = shelf.say("I like milk")
    assert shelf.ids("tea") == own
    assert shelf.ids("tea", namespace="work") == []


def test_records_are_neighbours_by_time_in_whatever_order_they_arrive(shelf):
    def photo(text, hours):
        shelf.add([shelf.source(text, id=text, kind="photo", at=day(hours / 24))])
        return {hit.id: hit.why.get("window", 0) for hit in shelf.recall("lighthouse")}

    photo("gulls", 0.2)
    photo("dinner", 6)
    window = photo("lighthouse", 0)
    assert window["gulls"] > 0 > window["dinner"]
