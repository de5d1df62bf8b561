"""What a user said and asks for changes the ranking, and every reason is their own."""

import pytest

from memorist.recommender.explain import NO_HISTORY, ordered
from memorist.retrieval.hits import source_hit

pytestmark = pytest.mark.slow

FILMS = {
    "crypt": ("The Crypt", "Horror"),
    "cellar": ("Cellar Door", "Horror"),
    "howl": ("Howl at Midnight", "Horror"),
    "attic": ("The Attic", "Horror"),
    "wedding": ("Wedding Mix-Up", "Comedy Romance"),
    "office": ("Office Party", "Comedy"),
    "privates": ("Privates on Parade", "Comedy War"),
    "trench": ("The Last Trench", "War Drama"),
    "stars": ("Star Wars", "Sci-Fi"),
    "saddle": ("Dusty Saddle", "Western"),
}
CANDIDATES = ["howl", "attic", "wedding", "office", "privates", "trench", "stars", "saddle"]
HORROR = {"howl", "attic"}


def rate(memory, user, **ratings):
    memory.observe(
        [
            {"user_id": user, "item_id": item, "rating": rating, "at": "2024-01-01"}
            for item, rating in ratings.items()
        ]
    )


@pytest.fixture
def cinema(memory):
    """Ana likes horror."""
    memory.add_items(
        [{"id": id, "title": title, "tags": tags.split()} for id, (title, tags) in FILMS.items()]
    )
    rate(memory, "ana", crypt=5, cellar=5)
    return memory


def say(memory, text, at="2024-02-01", role="user", user="ana"):
    return memory.remember([{"role": role, "content": text}], user_id=user, at=at).stored[0].id


def ranking(memory, candidates=CANDIDATES, user="ana", **arguments):
    return {r.item_id: r for r in memory.recommend(candidates, user_id=user, **arguments)}


def order(memory, *candidates, **arguments):
    return list(ranking(memory, *candidates, **arguments))


def test_going_off_a_genre_sinks_it_and_is_cited(cinema):
    assert set(order(cinema)[:2]) == HORROR
    said = say(cinema, "Long week. I've gone off horror.")
    found = ranking(cinema)
    assert set(list(found)[-2:]) == HORROR
    assert "“I've gone off horror”" in found["howl"].reason
    assert said in [hit.id for hit in found["howl"].evidence]
    assert found["howl"].why["said"] < 0 == found["office"].why["said"]
    scores = [each.score for each in found.values()]
    assert scores == sorted(scores, reverse=True)


def test_only_the_users_own_taste_counts(cinema):
    before = {id: each.score for id, each in ranking(cinema).items()}
    say(cinema, "My sister hates horror.")
    say(cinema, "I hate horror.", role="assistant")
    say(cinema, "I hate horror.", user="ben")
    cinema.add_records([{"kind": "email", "text": "I hate horror."}], user_id="ana")
    assert {id: each.score for id, each in ranking(cinema).items()} == before


def test_the_latest_statement_by_then_wins(cinema):
    say(cinema, "I love scary films again!", at="2024-03-01")
    say(cinema, "I can't stand horror.", at="2024-02-01")
    days = ["2024-01-15", "2024-02-15", "2024-03-15"]
    before, between, after = (ranking(cinema, as_of=day)["howl"].why["said"] for day in days)
    assert between < before == 0 < after


def test_a_mood_passes(cinema):
    say(cinema, "I'm in the mood for a western.", at="2024-02-01T19:00")
    assert ranking(cinema, as_of="2024-02-01")["saddle"].why["said"] > 0
    assert ranking(cinema)["saddle"].why["said"] == 0


def test_a_forgotten_statement_stops_counting(cinema):
    said = say(cinema, "I hate horror.")
    assert set(order(cinema)[-2:]) == HORROR
    cinema.forget([said], user_id="ana")
    assert set(order(cinema)[:2]) == HORROR


def test_a_corrected_fact_counts_as_corrected(cinema):
    note = cinema.add_facts(["The user hates westerns."], user_id="ana").added[0].id
    assert order(cinema)[-1] == "saddle"
    cinema.correct(note, "The user hates war films.", user_id="ana")
    found = ranking(cinema)
    assert found["saddle"].why["said"] == 0
    assert set(list(found)[-2:]) == {"trench", "privates"}
    assert "The user hates war films." in [hit.text for hit in found["trench"].evidence]


def test_a_dislike_reaches_no_further_than_its_words(cinema):
    say(cinema, "I hate romantic comedies. I hate horror except The Attic. The office is awful.")
    sunk = {id for id, each in ranking(cinema).items() if each.why["said"] < 0}
    assert sunk == {"wedding", "howl"}


def test_a_review_counts(cinema):
    review = {"item_id": "trench", "text": "I am sick of war films.", "at": "2024-02-01"}
    cinema.observe([{"user_id": "ana", **review}])
    found = ranking(cinema)["privates"]
    assert found.why["said"] < 0
    assert "what you said of “The Last Trench”" in found.reason


def test_an_old_statement_is_found_under_much_later_talk(cinema):
    say(cinema, "I've gone off horror.")
    talk = [{"role": "user", "content": f"Step {number}."} for number in range(120)]
    cinema.remember(talk, user_id="ana", at="2024-03-01")
    assert set(order(cinema)[-2:]) == HORROR


def test_the_instruction_outranks_old_taste(cinema):
    found = ranking(cinema, instruction="something funny, no war films")
    assert set(list(found)[:2]) == {"wedding", "office"}
    assert set(list(found)[-2:]) == {"privates", "trench"}
    assert found["stars"].why["instruction"] == 0
    assert "“funny”" in found["office"].reason
    assert "leave out “war films”" in found["privates"].reason


def test_the_instruction_outranks_an_old_dislike(cinema):
    say(cinema, "I've gone off horror.")
    found = ranking(cinema, instruction="a horror film")
    assert set(list(found)[:2]) == HORROR
    assert found["howl"].why["said"] == 0


def test_words_reach_items_with_no_tags(memory):
    titles = ["Gel Ink Pens", "Heavy Duty Stapler", "Laser Printer", "Desk Lamp", "Swivel Chair"]
    memory.add_items([{"id": title.split()[-1], "title": title} for title in titles])
    assert order(memory, None, instruction="something to sit on")[0] == "Chair"
    say(memory, "I hate gel pens.")
    assert order(memory, None)[-1] == "Pens"


def test_words_draw_from_the_whole_catalogue(cinema):
    sequels = [{"id": f"h{n}", "title": f"Crypt {n}", "tags": ["Horror"]} for n in range(130)]
    cinema.add_items(sequels)
    assert order(cinema, None, k=1, instruction="a cowboy film") == ["saddle"]
    say(cinema, "No more horror.")
    assert set(order(cinema, None, k=6)) == set(CANDIDATES) - HORROR


def test_reasons_cite_only_the_users_own_history(cinema):
    review = {"item_id": "howl", "text": "I love horror, zanzibar!", "at": "2024-01-02"}
    rate(cinema, "ben", crypt=5)
    cinema.observe([{"user_id": "ben", **review}])
    found, own = ranking(cinema), {source.id for source in cinema.sources(user_id="ana")}
    assert "which you rated 5" in found["howl"].reason
    assert found["howl"].evidence
    for each in found.values():
        assert {hit.id for hit in each.evidence} <= own
        assert not any(word in each.model_dump_json() for word in ("zanzibar", "Often", "Popular"))


def test_a_user_with_no_history_is_told_the_fallback(cinema):
    found = ranking(cinema, None, user="new")
    assert set(list(found)[:2]) == {"crypt", "cellar"}
    assert all(NO_HISTORY in each.reason and not each.evidence for each in found.values())


def test_a_low_rating_is_cited_against_its_likes(cinema):
    rate(cinema, "cy", crypt=1, cellar=1, office=5)
    found = ranking(cinema, user="cy")
    assert "rated 1" not in found["saddle"].reason
    assert "You rated it 5 before" in found["office"].reason
    assert "which you rated 1" in found["attic"].reason


def test_an_unrated_review_is_a_verdict_on_its_item(cinema):
    review = {"item_id": "trench", "text": "I hated it.", "at": "2024-02-01"}
    cinema.observe([{"user_id": "ana", **review}])
    assert order(cinema)[-1] == "trench"


def test_a_title_is_not_taken_for_its_words(cinema):
    found = ranking(cinema, instruction="something like Star Wars")
    assert next(iter(found)) == "stars"
    say(cinema, "I hate Star Wars.")
    found = ranking(cinema)
    assert found["stars"].why["said"] < 4 * found["trench"].why["said"]


def test_evidence_follows_the_order_of_recall(cinema):
    crypt, cellar = (source_hit(source) for source in cinema.sources(user_id="ana"))
    assert ordered([crypt], [cellar], [cellar, crypt]) == [cellar, crypt]
    assert ordered([crypt], [cellar], [crypt, cellar]) == [crypt, cellar]


def test_small_talk_is_no_taste(cinema):
    cinema.add_items([{"id": "toon", "title": "Pip", "tags": ["Animation"]}])
    say(cinema, "Enjoy the party! Attic is great. I love the parade. Animals are amazing.")
    assert not any(each.why["said"] for each in ranking(cinema, [*CANDIDATES, "toon"]).values())


def test_many_later_likes_do_not_crowd_out_a_dislike(cinema):
    say(cinema, "I hate horror.")
    say(cinema, " ".join(f"I love westerns of {year}." for year in range(1900, 1960)), "2024-03-01")
    assert set(order(cinema)[-2:]) == HORROR


def test_scores_tell_apart_the_items_that_fit_a_request(cinema):
    rate(cinema, "ana", trench=1)
    scores = {id: r.score for id, r in ranking(cinema, instruction="something funny").items()}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert min(scores["wedding"], scores["office"]) - scores["privates"] > 0.03
    assert scores["privates"] > 0.7 > scores["attic"]


def test_non_refuses_a_tag_unless_it_is_part_of_one(cinema):
    assert set(order(cinema, instruction="a non-horror film")[-2:]) == HORROR
    found = order(cinema, instruction="a non-romantic comedy")
    assert (set(found[:2]), found[-1]) == ({"office", "privates"}, "wedding")
    shelved = {"tale": "Fiction", "life": "Non-Fiction"}
    cinema.add_items([{"id": id, "title": id, "tags": [tag]} for id, tag in shelved.items()])
    assert order(cinema, [*CANDIDATES, *shelved], instruction="non-fiction")[0] == "life"
