"""Interactions become notes on items and on the user, lazily and in the user's own scope."""

import pytest

from memorist.domain.checks import Owner
from memorist.prompts import parse_prompt
from memorist.workflows.recommend.tastes import distil_latest
from memorist.writes.notes.queue import queue_latest
from tests.support.scripted import (
    Fault,
    fact,
    facts,
    linking,
    replacing,
    revising,
    ruling,
    verbatim,
)

pytestmark = pytest.mark.slow

ITEMS = [
    {"id": "heat", "title": "Heat (1995)", "tags": ["Action", "Crime"], "description": "A raid."},
    {"id": "fargo", "title": "Fargo (1996)", "tags": ["Comedy", "Crime"], "description": "Snow."},
    {
        "id": "scream",
        "title": "Scream (1996)",
        "tags": ["Horror"],
        "description": "A killer.",
    },
    {"id": "toy", "title": "Toy Story", "tags": ["Animation"], "description": "Toys come alive."},
    {
        "id": "toy2",
        "title": "Toy Story 2",
        "tags": ["Animation"],
        "description": "Toys come alive.",
    },
    {"id": "ring", "title": "The Ring (2002)", "tags": ["Horror"], "description": "A cursed tape."},
]
CRIME = fact("The user likes crime films.", 1, likes=True, attribute="crime", keywords=["heist"])
HORROR = fact("The user likes horror.", 1, likes=True, attribute="horror")
NO_HORROR = fact("The user dislikes horror.", 1, likes=False, attribute="horror")


def is_about_items(request):
    return "catalogue entry" in request.messages[0]["content"]


def extractor(*tastes):
    """It describes an item by its first tag, and always gives these tastes."""

    def reply(request):
        if not is_about_items(request):
            return facts(*tastes)
        tags = {n: line.partition("[")[2].partition("]")[0] for n, line in request.lines.items()}
        return facts(
            *(fact(f"A {tag.lower()} film.", n, keywords=["fun"]) for n, tag in tags.items())
        )

    return reply


def rate(memory, user="ana", day=1, text=None, **ratings):
    rows = [
        {"user_id": user, "item_id": item, "rating": rating, "at": f"2024-03-{day + n:02}"}
        for n, (item, rating) in enumerate(ratings.items())
    ]
    receipt = memory.observe([row | ({"text": text} if text else {}) for row in rows])
    return [entry.id for entry in receipt.stored]


def notes(memory, kind, user="ana", **arguments):
    return [note for note in memory.notes(user_id=user, **arguments) if note.kind == kind]


def distil(memory, as_of=None):
    services = memory._services
    horizon = services.horizon(as_of, None)
    return distil_latest(
        services, memory.graphs.remember, services.owner({"user_id": "ana"}), horizon
    )


@pytest.fixture
def open_shop(open_modelled, server):
    def opened(**settings):
        memory = open_modelled(settings=settings)
        memory.add_items(ITEMS)
        return memory

    server.always("extractor", extractor(CRIME))
    return opened


@pytest.fixture
def shop(open_shop):
    return open_shop()


def test_five_ratings_become_linked_notes_in_three_calls(shop, server):
    server.always("linker", linking(("likes crime", "Heat")))
    server.always("extractor", extractor(CRIME | {"messages": [1, 2]}))
    heat, fargo, *_ = rate(shop, heat=5, fargo=4, scream=1, toy=3, toy2=3)
    receipt = distil(shop)
    assert [request.agent for request in server.requests] == ["extractor", "extractor", "linker"]
    assert receipt.usage.calls == 3 and not receipt.failed and not shop.pending(user_id="ana")
    [taste] = notes(shop, "taste")
    assert (taste.source_ids, taste.keywords) == ([heat, fargo], ["heist"])
    items = {note.text: note for note in notes(shop, "item")}
    note = items['Item "Heat (1995)": A action, crime film.']
    assert len(items) == 5 and (note.source_ids, note.tags) == ([heat], ["Action", "Crime"])
    assert note.at.year == 2024 and note.subject is None
    assert [link.to_id for link in shop.links(note.id, user_id="ana")] == [taste.id]
    assert server.requests[1].lines[3] == 'disliked "Scream (1996) [Horror] A horror film."'
    assert distil(shop).usage.calls == 0


def test_a_first_recommendation_from_titles_and_tags_takes_two_calls(open_modelled, server):
    memory, genres = open_modelled(), ["Musical", "War", "Crime", "Western"]
    memory.add_items(
        [{"id": f"f{n}", "title": f"Film {n}", "tags": [genres[n % 4]]} for n in range(40)]
    )
    rate(memory, **{f"f{n}": 5 for n in range(25)})
    # The window starts at the sixth film.
    liked = [
        fact(f"The user likes {genre.lower()}s.", 4 + n, 8 + n, likes=True, attribute=genre)
        for n, genre in enumerate(genres)
    ]
    server.always("extractor", facts(*liked))
    server.always("recommender", lambda r: {"scores": {n: {"score": 5} for n in r.lines}})
    memory.recommend(user_id="ana")
    assert [request.agent for request in server.requests] == ["extractor", "recommender"]
    assert [note.text for note in memory.notes(user_id="ana")] == [one["text"] for one in liked]
    memory.recommend(user_id="ana")
    assert server.calls("extractor") == 1


@pytest.mark.parametrize(
    ("taste", "is_doubted"),
    [
        (fact("The user likes crime thrillers.", 1, likes=True), False),
        (fact("The user can't stand slashers and horror.", 2, likes=False), False),
        (fact("The user likes horror.", 2, likes=True), True),
        (fact("The user likes thrilling films.", 1, 2, likes=True), True),
        (fact("The user likes crime films by Kubrick.", 1, likes=True), True),
        (fact("The user likes kayaks.", 1, likes=True), True),
    ],
)
def test_the_verifier_judges_a_taste_that_the_ratings_leave_in_doubt(
    shop, server, taste, is_doubted
):
    server.always("extractor", extractor(taste))
    server.always("verifier", ruling("unsupported"))
    rate(shop, heat=5, scream=1)
    shop.flush()
    assert (server.calls("verifier"), len(notes(shop, "taste"))) == (is_doubted, not is_doubted)


def test_replies_are_bounded_by_the_input(shop, server):
    rate(shop, heat=5, fargo=4, scream=1, toy=3, toy2=3)
    distil(shop)
    items, tastes, links = (request.schema["properties"] for request in server.requests)
    assert (items["facts"]["minItems"], items["facts"]["maxItems"]) == (5, 5)
    assert tastes["facts"]["maxItems"] == 3
    assert (links["links"]["maxItems"], links["replacements"]["maxItems"]) == (6, 0)


def test_only_the_latest_wait_and_the_background_leaves_them(open_shop, server):
    shop = open_shop(distilled_interactions=2, idle_seconds=0.001)
    rate(shop, heat=5, fargo=4)
    latest = rate(shop, day=10, toy=4, ring=2)
    rate(shop, day=5, scream=1)
    pending = shop.pending(user_id="ana")
    assert [(item.id, item.state) for item in pending] == [(id, "waiting") for id in latest]
    assert not server.requests
    shop.flush()
    assert sorted(id for note in notes(shop, "item") for id in note.source_ids) == sorted(latest)
    newest = rate(shop, day=20, toy2=5)
    assert [item.id for item in shop.pending(user_id="ana")] == newest


def test_a_larger_setting_reaches_further_back(open_shop):
    with open_shop(distilled_interactions=0) as shop:
        rate(shop, heat=5, fargo=4)
        assert not shop.pending(user_id="ana") and not distil(shop).usage.calls
    shop = open_shop()
    distil(shop)
    assert len(notes(shop, "item")) == 2


def test_an_item_is_read_once_for_all_users_and_without_their_words(shop, server):
    rate(shop, heat=5, text="It reminds me of my uncle Zebedee.")
    shop.flush()
    before = len(server.requests)
    [bens] = rate(shop, "ben", heat=4)
    shop.flush()
    [read] = filter(is_about_items, server.requests)
    assert "Zebedee" in server.requests[1].input
    assert not any("Zebedee" in request.text for request in (read, *server.requests[before:]))
    [note] = notes(shop, "item", "ben")
    assert (note.source_ids, note.keywords) == ([bens], ["fun"])


def test_a_changed_item_is_read_again_and_keeps_its_one_note(shop):
    first = rate(shop, heat=5)
    shop.flush()
    shop.add_items([ITEMS[0] | {"tags": ["Crime", "Drama"]}])
    second = rate(shop, day=9, heat=4)
    shop.flush()
    [note] = notes(shop, "item")
    assert note.source_ids == first + second and "drama" in note.text
    assert "drama" not in notes(shop, "item", as_of="2024-03-05")[0].text


def test_inventions_are_refused_and_the_catalogue_stands_in(shop, server):
    made_up = facts(fact("A horror film by Kubrick.", 1), fact("A kayak that folds.", 2))
    server.queue("extractor", made_up, facts(HORROR, fact("The user likes kayaks.", 2)))
    server.always("verifier", ruling("unsupported"))
    rate(shop, scream=1, toy=5)
    receipt = shop.flush()
    assert sorted(note.text for note in shop.notes(user_id="ana")) == [
        'Item "Scream (1996)": A killer.',
        'Item "Toy Story": Toys come alive.',
    ]
    assert sum("ungrounded" in entry.reason for entry in receipt.skipped) == 2


def test_a_review_gives_a_fact_that_quotes_it(shop, server):
    found = fact(
        "The user's daughter is scared of clowns.", quotes=["my daughter is scared of clowns"]
    )
    server.always("extractor", extractor(found))
    rate(shop, toy=2, text="Not for us. My daughter is scared of clowns.")
    shop.flush()
    [note] = notes(shop, "fact")
    assert [quote.text for quote in note.quotes] == ["My daughter is scared of clowns."]


def test_all_of_a_long_review_is_shown(open_shop, server):
    shop = open_shop(window_chars=200)
    sentences = [f"Scene number {n} was tense." for n in range(20)]
    rate(shop, heat=5, text=" ".join(sentences))
    shop.flush()
    shown = " ".join(request.input for request in server.requests_of("extractor"))
    assert all(sentence in shown for sentence in sentences)
    assert len(notes(shop, "item")) == 1 and not shop.pending(user_id="ana")


def test_nothing_is_distilled_when_the_user_has_later_input(shop, server):
    rate(shop, heat=5, fargo=4)
    assert not distil(shop, "2024-03-01").usage.calls and not server.requests
    assert distil(shop, "2024-03-02").added
    assert not notes(shop, "taste", as_of="2024-03-01")


def test_a_failure_leaves_the_work_and_is_not_tried_on_every_call(shop, server):
    server.queue("extractor", "no", "no")
    ids = rate(shop, heat=5)
    assert [entry.id for entry in distil(shop).failed] == ids
    assert not distil(shop).usage.calls
    assert shop.flush().added and not shop.pending(user_id="ana")


def test_item_notes_outlast_an_outage(open_shop, server):
    shop = open_shop(transport_attempts=1)
    server.queue("extractor", extractor(), Fault(503))
    rate(shop, heat=5)
    assert distil(shop).pending
    shop.flush()
    assert sum(map(is_about_items, server.requests)) == 1 and notes(shop, "taste")


def test_forgetting_an_interaction_erases_both_kinds_and_queues_the_rest(shop, server):
    server.queue("extractor", extractor(), extractor(CRIME | {"messages": [1, 2]}))
    heat, fargo = rate(shop, heat=5, fargo=4)
    shop.flush()
    assert shop.forget(ids=[heat], user_id="ana").pending == [fargo]
    assert [note.source_ids for note in shop.notes(user_id="ana")] == [[fargo]]
    shop.flush()
    assert [note.source_ids for note in shop.notes(user_id="ana")] == [[fargo], [fargo]]


@pytest.mark.parametrize("text", [None, "A fine crime story."])
def test_forgetting_a_taste_keeps_the_ratings_and_it_is_not_inferred_again(shop, server, text):
    server.always("extractor", extractor(CRIME | {"messages": [1, 2]}))
    rate(shop, heat=5, fargo=4, text=text)
    shop.flush()
    ratings, items = shop.sources(user_id="ana"), notes(shop, "item")
    [taste] = notes(shop, "taste")
    erasure = shop.forget([taste.id], user_id="ana")
    assert (erasure.notes, erasure.sources, erasure.cut_sources) == ([taste.id], [], [])
    assert (shop.sources(user_id="ana"), shop.notes(user_id="ana")) == (ratings, items)
    assert not {"heat", "fargo"} & {found.item_id for found in shop.recommend(user_id="ana")}
    rate(shop, day=9, scream=5)
    with shop._services.store.write(Owner("ana")) as ledger:
        queue_latest(ledger, shop._services, again=[source.id for source in ratings])

    def again(request):
        reworded = fact("The user enjoys crime.", request.number_of("Heat"), attribute="genre")
        return facts(reworded, HORROR | {"messages": [request.number_of("Scream")]})

    server.queue("extractor", extractor(), again)
    shop.flush()
    assert [note.text for note in notes(shop, "taste")] == [HORROR["text"]]


@pytest.mark.parametrize("text", [None, "Far too long."])
def test_a_forgotten_item_note_does_not_come_back(shop, server, text):
    rate(shop, heat=5, text=text)
    shop.flush()
    shop.forget(ids=[notes(shop, "item")[0].id], user_id="ana")
    before = len(server.requests)
    shop.flush()
    assert not shop.notes(user_id="ana") and not distil(shop).usage.calls
    assert not any("Heat" in request.input for request in server.requests[before:])


def test_a_new_taste_replaces_an_old_one_but_outdates_no_interaction(shop, server):
    server.always("linker", replacing(("dislikes horror", "user likes horror")))
    for day, taste, rating in ((1, HORROR, {"scream": 5}), (9, NO_HORROR, {"ring": 1})):
        server.always("extractor", extractor(taste))
        rate(shop, day=day, **rating)
        shop.flush()
    assert [note.text for note in notes(shop, "taste")] == [NO_HORROR["text"]]
    assert [note.text for note in notes(shop, "taste", as_of="2024-03-05")] == [HORROR["text"]]
    [hit] = shop.recall("Scream", user_id="ana", kinds=["interaction"], k=1)
    assert hit.title == "Scream (1996)" and not hit.superseded


@pytest.mark.parametrize(("said_on", "tastes"), [("2024-02-01", 1), ("2024-04-01", 0)])
def test_words_replace_a_taste_and_a_taste_never_words(shop, server, said_on, tastes):
    server.always("linker", replacing(("dislikes horror", "user likes horror")))
    shop.add_facts([NO_HORROR["text"]], user_id="ana", at=said_on)
    server.always("extractor", extractor(HORROR))
    rate(shop, scream=5)
    shop.flush()
    assert (len(notes(shop, "fact")), len(notes(shop, "taste"))) == (1, tastes)


def test_an_item_note_is_neither_replaced_nor_merged(shop, server):
    server.always("linker", replacing(("Toy Story 2", 'Toy Story\\"')))
    rate(shop, toy=5, toy2=5)
    assert shop.flush().superseded == [] and server.calls("linker") == 1
    shop.consolidate(user_id="ana")
    assert len(notes(shop, "item")) == 2


@pytest.mark.parametrize(
    ("without", "keywords", "context", "links"),
    [
        ([], ["heist"], "Also comic crime.", 1),
        (["atomic_fields"], [], None, 1),
        (["evolution"], ["heist"], None, 1),
        (["links"], ["heist"], None, 0),
    ],
)
def test_each_ablation_takes_its_part_away(open_shop, server, without, keywords, context, links):
    shop = open_shop(ablations=without)
    rate(shop, heat=5)
    shop.flush()
    server.always("extractor", extractor())
    server.always("linker", linking(("Fargo", "likes crime")))
    server.always("evolver", revising("likes crime", context="Also comic crime."))
    rate(shop, day=9, fargo=5)
    shop.flush()
    [taste] = notes(shop, "taste")
    assert (taste.keywords, taste.context) == (keywords, context)
    assert len(shop.links(taste.id, user_id="ana")) == links


def test_recommending_distils_first_and_only_once(shop, server):
    rate(shop, heat=5, scream=1)
    for _ in range(2):
        found = shop.graphs.recommend.invoke({"user_id": "ana", "candidates": ["fargo", "ring"]})
    assert len(found["recommendations"]) == 2 and server.calls("extractor") == 2
    assert len(notes(shop, "item")) == 2 and len(notes(shop, "taste")) == 1


def test_a_restored_store_keeps_the_notes_and_the_work(shop, open_modelled, tmp_path):
    rate(shop, heat=5, fargo=4)
    shop.flush()
    shop.forget(ids=[notes(shop, "item")[0].id], user_id="ana")
    rate(shop, day=5, heat=4)
    shop.flush()
    waiting = rate(shop, day=9, ring=1)
    shop.export(tmp_path / "ana.jsonl", user_id="ana")
    copy = open_modelled(tmp_path / "copy")
    copy.restore(tmp_path / "ana.jsonl")
    assert copy.notes(user_id="ana") == shop.notes(user_id="ana")
    assert [item.id for item in copy.pending(user_id="ana")] == waiting


@pytest.fixture
def branch(shop, open_modelled, server, tmp_path):
    """A second store, in which Ana has also had Heat."""
    server.always("linker", linking(("Heat", "Fargo")))
    other = open_modelled(tmp_path / "branch")
    other.add_items(ITEMS)
    rate(shop, heat=5, fargo=4)
    rate(other, day=10, heat=4)
    shop.flush()
    other.flush()
    return other


def test_an_item_distilled_in_both_stores_is_restored_as_one_note(shop, branch, tmp_path):
    shop.export(tmp_path / "ana.jsonl", user_id="ana")
    receipt = branch.restore(tmp_path / "ana.jsonl")
    assert any("a different version" in entry.reason for entry in receipt.skipped)
    branch.flush()
    fargo, heat = sorted(notes(branch, "item"), key=lambda note: note.text)
    assert (len(fargo.source_ids), len(heat.source_ids)) == (1, 2)
    assert branch.links(heat.id, user_id="ana")
    assert branch.pending(user_id="ana") == []
    again = branch.restore(tmp_path / "ana.jsonl")
    assert again.stored == again.added == []


def test_a_correction_of_an_item_note_that_the_store_has_comes_in_as_a_source(
    shop, branch, tmp_path
):
    [heat] = notes(branch, "item")
    shop.correct(heat.id, "Heat is the film of my first date.", user_id="ana")
    shop.export(tmp_path / "ana.jsonl", user_id="ana")
    skipped = {entry.id: entry.reason for entry in branch.restore(tmp_path / "ana.jsonl").skipped}
    assert "a different version" in skipped[heat.id]
    branch.flush()
    assert "Heat is the film of my first date." in [n.text for n in branch.notes(user_id="ana")]


def test_a_prompt_is_told_that_a_taste_is_inferred(shop):
    rate(shop, heat=5)
    shop.flush()
    context = shop.context("Which films does the user like?", user_id="ana", kinds=["taste"])
    assert "inferred from ratings and actions: The user likes crime films." in context.text


def test_chat_is_not_shown_the_instructions_for_items(shop, server):
    server.always("extractor", verbatim)
    shop.remember("I keep bees.", user_id="ana")
    assert "catalogue" not in server.requests[0].text and "---" not in server.requests[0].text


def test_a_section_of_the_prompt_is_overridden_alone():
    shipped = parse_prompt("extractor", "Be brief.", "own")
    own = parse_prompt("extractor", "Be brief.\n--- items ---\nName the genre.", "own")
    assert (own.instructions, own.sections["items"].instructions) == (
        "Be brief.",
        "Name the genre.",
    )
    assert own.sections["interactions"] == shipped.sections["interactions"]
    assert "catalogue entry" in shipped.sections["items"].instructions
