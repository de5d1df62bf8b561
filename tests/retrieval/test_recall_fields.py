"""Recall by a record's fields: time, place, people, kind and event. And stored questions."""

from datetime import UTC, datetime

import pytest

from memorist.retrieval.query.cues import read_kinds, read_names
from memorist.retrieval.ranking.stored_questions import only_asks
from memorist.text import places
from tests.support.shelf import Shelf, day, small_talk

AREZZO, PORTO, MATOSINHOS = (43.4674, 11.8851), (41.14, -8.61), (41.1821, -8.6891)
BRAGA, ROME, SYDNEY = (41.55, -8.42), (41.89, 12.49), (-33.857, 151.215)
BOOKING = (
    "Your stay at Casa Azulejo in Porto is confirmed. Check-in 12 May 2023, check-out 16 May 2023. "
    "Total 412 euros."
)


def on(year, month, number, hour=12):
    return datetime(year, month, number, hour, tzinfo=UTC)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    shelf = Shelf(tmp_path_factory.mktemp("archive"))

    def photo(id, at, point, text="", **fields):
        where = {"lat": point[0], "lon": point[1], "place": places.place_name(*point)}
        return shelf.source(text, id=id, at=at, **{"kind": "photo"} | where | fields)

    def email(id, at, text, **fields):
        return shelf.source(text, id=id, kind="email", at=at, **fields)

    small_talk(shelf)
    shelf.add(
        [
            *(photo(f"arezzo{n}", on(2008, 10, 22, 9 + n), AREZZO) for n in range(3)),
            photo("arezzo_later", on(2012, 4, 2), AREZZO),
            photo("rome", on(2008, 10, 2), ROME),
            photo("undated", None, ROME, "Taken yesterday"),
            email("chatter", on(2008, 10, 25), "I must send you those photos from Tuscany."),
            email("booking", on(2023, 3, 30), BOOKING),
            email("elsewhere", on(2023, 4, 1), "The Lyon office is shut on 13 May 2023."),
            photo("bridge", on(2023, 5, 13), PORTO, "An iron bridge at sunset"),
            photo("beach", on(2023, 5, 14), MATOSINHOS, "Waves", place="The beach hut"),
            photo("tram", on(2023, 5, 15), PORTO, "A yellow tram"),
            photo("clip", on(2023, 5, 13, 14), PORTO, "A busker", kind="video"),
            photo("porto_before", on(2019, 9, 1), PORTO, "A tiled wall"),
            photo("braga", on(2021, 7, 9), BRAGA, "A long stairway"),
            photo("sydney_january", on(2022, 1, 15), SYDNEY),
            photo("sydney_july", on(2022, 7, 15), SYDNEY),
            shelf.source("Dinner", id="kyoto", kind="diary_entry", at=day(90), place="Kyoto"),
            email("silva", day(50), "The keys are under the mat.", people=["Marta Silva"]),
            email("costa", day(60), "The keys are under the pot.", people=["Marta Costa"]),
        ]
    )
    yield shelf
    shelf.close()


def having(signal, hits):
    return {hit.id for hit in hits if hit.why.get(signal, 0) > 0}


@pytest.mark.parametrize(
    ("point", "name"),
    [
        (AREZZO, "Arezzo, Tuscany, Italy"),
        ((48.858, 2.294), "Paris, Île-de-France, France"),
        ((55.752, 37.616), "Moscow, Russia"),
        ((0, -30), None),
        ((90, 180), None),
    ],
)
def test_coordinates_are_named(point, name):
    assert places.place_name(*point) == name


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("Photos from Tuscany in October 2008", {"arezzo0", "arezzo1", "arezzo2"}),
        ("pictures from tuscany in october 2008", {"arezzo0", "arezzo1", "arezzo2"}),
        ("Photos from Italy between 2010 and 2013", {"arezzo_later"}),
        ("Photos from Arezzo, Italy", {"arezzo0", "arezzo1", "arezzo2", "arezzo_later"}),
        ("Photos within 20 km of Porto", {"bridge", "beach", "tram", "porto_before"}),
        ("photos near porto", {"bridge", "beach", "tram", "porto_before"}),
        ("Photos within 40 miles of Porto", {"bridge", "beach", "tram", "porto_before", "braga"}),
        ("Photos from Matosinhos", {"beach"}),
        ("Photos near Guimaraes", {"braga"}),
        ("Videos from Portugal", {"clip"}),
        ("Which diary entries do I have?", {"kyoto"}),
        ("What did I do in Japan?", {"kyoto"}),
        ("Photos from Australia in summer", {"sydney_january"}),
        ("Photos from Australia in winter", {"sydney_july"}),
        ("Photos from Portugal in summer", {"braga"}),
        ("Where did Marta Costa leave the keys?", {"costa"}),
        ("Emails with Marta", {"silva", "costa"}),
        ("How much was the stay in Porto?", {"booking"}),
        ("Photos from my stay at Casa Azulejo", {"bridge", "beach", "tram"}),
        ("Which email goes with the iron bridge at sunset?", {"booking"}),
    ],
)
def test_the_fields_named_decide_what_comes_first(archive, query, first):
    hits = archive.recall(query)
    assert {hit.id for hit in hits[: len(first)]} == first
    assert all(sum(hit.why.values()) == pytest.approx(hit.score) for hit in hits)


def test_each_field_has_its_share(archive):
    (hit,) = archive.recall("Photos from Tuscany in October 2008", k=1)
    assert (hit.why["period"], hit.why["place"], hit.why["kind"]) == (5, 4, 5)


def test_a_distance_is_kept_to(archive):
    hits = archive.recall("within 3 km of Porto", kinds=["photo"], k=50)
    assert having("place", hits) == {"bridge", "tram", "porto_before"}


def test_an_event_needs_both_the_time_and_the_place(archive):
    hits = archive.recall("Casa Azulejo check-in", k=200)
    assert having("event", hits) == {"bridge", "beach", "tram", "clip"}
    assert "elsewhere" not in having("event", archive.recall("An iron bridge at sunset", k=200))


def test_an_event_shows_nothing_later_than_as_of(archive):
    hits = archive.recall("Casa Azulejo check-in", as_of="2023-05-13", k=200)
    assert having("event", hits) == {"bridge", "clip"}


@pytest.mark.parametrize("query", ["Photos from January 2024", "Photos from 31 December 2023"])
def test_an_unknown_time_is_not_the_import_time(archive, query):
    hits = {hit.id: hit for hit in archive.recall(query, k=200)}
    assert "period" not in hits["undated"].why
    assert [id for id, hit in hits.items() if not hit.time_known] == ["undated"]
    assert "undated" not in archive.ids(query, since="2023-01-01", k=200)


@pytest.mark.parametrize("when", ["2024-06-25/26", "2024-06-25/2024-06-26", "25-26 June 2024"])
def test_a_short_range_finds_both_its_days(memory, when):
    days = {"04-09": "I lost my keys.", "06-20": "I fixed the gate.", "06-25": "I baked sourdough."}
    days |= {"06-26": "I climbed a ridge.", "06-30": "I sold the piano.", "07-15": "I did my tax."}
    for date, text in days.items():
        memory.remember(text, user_id="a", at=f"2024-{date}", session_id=date)
    hits = memory.recall(f"What did I do on {when}?", user_id="a", as_of="2024-07-17", k=2)
    assert {hit.text for hit in hits} == {days["06-25"], days["06-26"]}


def test_a_store_of_undated_records_can_be_asked_about_a_season(shelf):
    ids = shelf.add([shelf.source("A lease", kind="document", at=None)])
    shelf.note("There is a lease.", ids)
    hits = shelf.recall("The lease from winter, in January")
    assert len(hits) == 2
    assert not having("period", hits)


@pytest.mark.parametrize(
    ("distance", "km"), [("1,000 km", 1000), ("1,5km", 1.5), ("500 m", 0.5), ("10 miles", 16.09)]
)
def test_distances_are_read(distance, km):
    (name,) = read_names(f"shots within {distance} of Porto", ())
    assert name.within_km == pytest.approx(km)


def test_a_kind_in_passing_counts_for_less():
    assert read_kinds("Show me my photos and videos", ["photo", "video", "c++"]) == {
        "photo": 1,
        "video": 1,
    }
    assert 0 < read_kinds("What did Ana say about the photos?", ["photo"])["photo"] < 0.5


def test_chat_alone_never_loads_the_towns(shelf, monkeypatch):
    monkeypatch.setattr(places, "_atlas", lambda: pytest.fail("The towns were loaded."))
    said = shelf.say("I took photos near Porto on 3 May 2023")
    assert shelf.ids("Photos within 5 km of Porto") == said


@pytest.mark.parametrize("crowded", [False, True])
@pytest.mark.parametrize("query", ["Where do I live?", "where do i live", "Which city am I in?"])
def test_a_stored_question_is_behind_its_answer(shelf, crowded, query):
    if crowded:
        small_talk(shelf)
    (fact,) = shelf.say("I live in Porto.", session_id="a", at=day(30))
    asked = [
        id
        for number, text in enumerate(["Where do I live?", "Hi! where do I live", query] * 4)
        for id in shelf.say(text, session_id=f"q{number}", at=day(31 + number))
    ]
    found = shelf.ids(query)
    assert fact in found
    assert not set(found[: found.index(fact)]) & set(asked)
    assert shelf.ids("What did I ask about where I live?")[0] in asked


def test_earlier_replies_to_the_same_question_do_not_bury_the_fact(shelf):
    (fact,) = shelf.say("I moved to Porto in March.", session_id="a")
    for number in range(1, 13):
        shelf.say("Where do I live?", session_id="a", at=day(number))
        shelf.say("I don't know where you live.", role="assistant", session_id="a", at=day(number))
    assert shelf.ids("Where do I live?")[0] == fact


def test_a_stored_question_in_chinese_is_behind_its_answer(shelf):
    fact, _ = shelf.say("我住在杭州。", "我住在哪里？")
    assert shelf.ids("我住在哪里？")[0] == fact


@pytest.mark.parametrize(
    "text",
    ["I'm vegan, what should I cook?", "I moved. Any tips?", "What a day", "Did you know I ski?"],
)
def test_a_message_that_also_tells_is_no_mere_question(text):
    assert not only_asks(text)
