"""What recall finds, and in what order."""

import json

import pytest

from memorist.domain.errors import InvalidInputError, LimitError
from memorist.domain.policy import Policy
from tests.support.shelf import day, small_talk

LONG_ADVICE = (
    "For a weekend in the mountains, pack layers, a rain shell and sturdy boots. Start early, as "
    "storms build in the afternoon, and carry more water than seems needed. Huts fill up fast, so "
    "book ahead, and check whether the cable cars run outside the high season. "
) * 3
MEALS = {10: "noodles", 40: "dumplings", 70: "soup"}


def test_chinese_and_japanese_words_are_found_without_spaces(shelf):
    texts = [
        "我住在杭州",
        "我养了一只猫",
        "他喜欢喝咖啡",
        "来月京都へ旅行します",
        "ラーメンが好きです",
    ]
    ids = shelf.say(*texts)
    queries = ["杭州", "我的猫叫什么？", "谁喜欢咖啡", "京都にはいつ行く？", "ﾗｰﾒﾝ"]
    assert [shelf.ids(query)[0] for query in queries] == ids


def test_a_code_is_first_among_its_look_alikes(shelf):
    codes = [f"ZX-{number}" for number in range(4371, 4571)] + ["ZY-4471", "XZ-4471"]
    ids = dict(zip(codes, shelf.say(*(f"Ticket {code}" for code in codes)), strict=True))
    for code in ("ZX-4471", "ZX-4371", "ZX-4372", "ZY-4471"):
        assert shelf.ids(code)[0] == ids[code]


def test_a_keyword_match_is_a_candidate_however_far_its_meaning(open_shelf):
    shelf = open_shelf(policy={"dense_depth": 1, "neighbours": 0})
    small_talk(shelf)
    (wanted,) = shelf.say("The soup recipe from grandmother is filed under qz81")
    assert shelf.ids("qz81", k=1) == [wanted]


@pytest.mark.parametrize(
    "query",
    ['"', "a AND (", "NEAR(", "*", "the of and", "\0", "\ud83d", "%_\\", "", " ", "é " * 9_000],
    ids=range(11),
)
def test_no_query_is_a_syntax_error(shelf, query):
    assert shelf.recall(query) == []
    stored = shelf.say("I like tea", "?!")
    assert set(shelf.ids(query)) == (set(stored) if query.strip() else set())


FEW = {
    "Hello there! I have been meaning to write down a few things about my week.": "my week",
    "Allergic to peanuts": "Which food is dangerous for me?",
    "Did I mention that my sister is a dentist?": "What is my sister's job?",
    "I moved to Porto": "Where do I live?",
    "My dog is Rex": "Do I have any pets?",
}


@pytest.mark.parametrize("size", range(1, 6))
def test_in_a_tiny_store_the_match_comes_first(shelf, size):
    texts = list(FEW)[:size]
    ids = shelf.say(*texts, session_id="a")
    assert [shelf.ids(FEW[text])[0] for text in texts] == ids


def test_a_fact_deep_in_a_long_text_is_found(shelf):
    small_talk(shelf)
    (wanted,) = shelf.say(LONG_ADVICE * 9 + "The locker combination is 5521. " + LONG_ADVICE)
    assert shelf.ids("locker combination")[0] == wanted
    assert len(shelf.ids("mountain huts and storms", k=25)) == 25


def test_the_question_says_whose_words_it_wants(shelf):
    small_talk(shelf)
    chat = {"session_id": "trip", "at": day(40)}
    (user,) = shelf.say("I bought hiking boots for the mountains. What should I pack?", **chat)
    (assistant,) = shelf.say(LONG_ADVICE, role="assistant", **chat)
    assert shelf.ids("What did I get for the mountains?")[0] == user
    assert shelf.ids("What did you tell me to pack for the mountains?")[0] == assistant


def test_a_burst_of_short_messages_comes_back_together(shelf):
    small_talk(shelf)
    burst = shelf.say("guess what", "got a puppy", "Biscuit", "so tiny", at=day(40))
    assert set(burst[1:3]) <= set(shelf.ids("What is my puppy called?", k=4))


def test_a_reply_is_found_by_the_question_that_it_answers(shelf):
    small_talk(shelf)
    shelf.say("Which instrument do you play?", role="assistant", at=day(40))
    (reply,) = shelf.say("The oboe, badly", at=day(40))
    assert reply in shelf.ids("Which instrument do I play?", k=2)


@pytest.mark.parametrize("name", ["Mira", "mira"])
def test_a_named_speaker_is_preferred_to_one_who_addresses_them(shelf, name):
    shelf.say("Thanks, Mira! My favourite sport is tennis.", speaker="Joao")
    (wanted,) = shelf.say("My favourite sport is rowing.", speaker="Mira Sato")
    assert shelf.ids(f"What is {name}'s favourite sport?")[0] == wanted


def test_what_others_say_of_a_speaker_is_found(shelf):
    shelf.say("Lunch at noon works for me", "See you there", speaker="Bob")
    (wanted,) = shelf.say("Bob's sister is a pilot", speaker="Mira")
    assert shelf.ids("What is the job of Bob's sister?")[0] == wanted


@pytest.mark.parametrize(
    ("query", "as_of", "days"),
    [
        ("What did I eat yesterday?", day(11), 10),
        ("What did I eat yesterday?", day(41), 40),
        ("What did I eat last month?", day(45), 10),
        ("What did I eat in February?", day(900), 40),
        ("What did I eat on 2024-03-11?", None, 70),
        ("我昨天吃了什么？", day(41), 40),
    ],
)
def test_periods_in_a_question_resolve_by_as_of(shelf, query, as_of, days):
    meals = {n: shelf.say(f"I ate {dish}", at=day(n))[0] for n, dish in MEALS.items()}
    assert shelf.ids(query, as_of=as_of)[0] == meals[days]


def test_a_period_matches_the_days_that_a_source_speaks_of(shelf):
    shelf.say("I have an appointment at the bank next month", at=day(0))
    (wanted,) = shelf.say("I have an appointment on 20 January", at=day(0))
    assert shelf.ids("What appointment do I have tomorrow?", as_of=day(18))[0] == wanted


def test_asking_about_tonight_does_not_favour_all_that_was_said_today(shelf):
    (wanted,) = shelf.say("I love to cook Thai curry for dinner")
    small_talk(shelf)
    shelf.say("The printer is jammed again", "My train was late", at=day(50))
    assert shelf.ids("What should I cook tonight?", as_of=day(50))[0] == wanted


@pytest.mark.slow
def test_the_structured_view_nominates_what_the_others_miss(open_shelf):
    shelf = open_shelf(policy={"keyword_depth": 0, "dense_depth": 0})
    small_talk(shelf)
    labels = [{"people": ["Li Wei"]}, {"place": "Cape Town"}, {"at": day(400)}]
    ids = shelf.add([shelf.source("", kind="photo", **fields) for fields in labels])
    queries = ["with Li Wei", "in Cape Town", "in February 2025"]
    assert [shelf.ids(query)[0] for query in queries] == ids


@pytest.mark.parametrize("fusion", ["sum", "weighted", "rrf"])
def test_shares_add_up_to_the_score(open_shelf, fusion):
    shelf = open_shelf(policy={"fusion": fusion})
    small_talk(shelf)
    (source,) = shelf.say("I adopted a greyhound", at=day(40))
    shelf.note("The user has a dog, a greyhound", [source], day(40))
    hits = shelf.recall("Which dog did I adopt?")
    assert hits[0].source_ids == [source]
    assert [hit.score for hit in hits] == pytest.approx([sum(hit.why.values()) for hit in hits])
    scores = [round(hit.score, 5) for hit in hits]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(("signal", "found"), [("words", [0]), ("meaning", [1, 0])])
def test_a_policy_can_leave_one_signal_on(open_shelf, signal, found):
    shelf = open_shelf(policy=Policy.only(**{signal: 1}).model_dump())
    ids = shelf.say("The tax return covers rent, wages, shares and a pet shop", "I have a puppy")
    hits = shelf.recall("my pet dog")
    assert [hit.id for hit in hits] == [ids[index] for index in found]
    assert {name for hit in hits for name in hit.why} == {signal}


def test_a_large_scope_is_searched_through_the_index(open_shelf):
    shelf = open_shelf(exact_search_limit=0, policy={"keyword_depth": 0, "dense_depth": 5})
    small_talk(shelf)
    (wanted,) = shelf.say("I adopted a greyhound", at=day(40))
    assert shelf.ids("dog", k=1) == [wanted]
    assert wanted not in shelf.ids("dog", as_of=day(39))


def test_state_is_plain_json_and_every_view_is_a_step(shelf):
    shelf.say("I like tea")
    steps = list(shelf.graph.stream({"query": "tea in May", "user_id": "ana"}))
    assert json.loads(json.dumps(steps, allow_nan=False)) == steps
    views = {"keyword_view", "dense_view", "structured_view"}
    assert {name for step in steps for name in step} == {"read_question", *views, "fuse", "rerank"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"query": 5}, "query must be a string"),
        ({"k": 0}, "k must be a whole number"),
        ({"as_of": "soon"}, "Cannot read as_of"),
        ({"kinds": [1]}, "kinds must be a string"),
        ({"where": "a=1"}, "where must be a dict"),
        ({"since": "2024-02-01", "until": "2024-01-01"}, "Swap them"),
        ({"timezone": "Mars"}, "Unknown time zone"),
        ({"user_id": ""}, "user_id is empty"),
    ],
)
def test_bad_arguments_are_refused(shelf, arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        shelf.recall(**{"query": "tea"} | arguments)


@pytest.mark.parametrize("arguments", [{"query": "x" * 32_001}, {"query": "x", "k": 1_001}])
def test_limits_are_named(shelf, arguments):
    with pytest.raises(LimitError, match="MEMORIST_MAX_"):
        shelf.recall(**arguments)


def test_a_second_speaker_is_found_where_the_first_speaks_of_them(shelf):
    shelf.say("Lunch at noon works for me", speaker="Bob")
    said = shelf.say("Thanks, Bob!", "The bus is late", "Bob is moving to Lyon", speaker="Mira")
    assert shelf.ids("What did Mira say about Bob?")[0] == said[2]


def test_a_stray_word_does_not_lift_its_conversation_over_a_match_in_meaning(shelf):
    small_talk(shelf)
    (wanted,) = shelf.say("I'm a nurse at the children's hospital", session_id="day3", at=day(3))
    chatter = ["The weekend plans changed again", "We argued over the hallway colour"] * 5
    shelf.say("Good job on the slides", *chatter, session_id="day11", at=day(11))
    assert wanted in shelf.ids("What is my job?", k=3)
