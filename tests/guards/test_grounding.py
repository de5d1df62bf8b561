from datetime import UTC, datetime

import pytest

from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.domain.sources import Source
from memorist.guards.grounding import Grounded, Ungrounded, ground
from memorist.stores.embedder import Embedder

SUNDAY = datetime(2023, 5, 7, 12, tzinfo=UTC)
EMBED = Embedder(DEFAULT_EMBEDDER).documents


def chat(*turns):
    """Turns are texts of the user's, or (author, text)."""
    sources = []
    for position, turn in enumerate(turns):
        author, text = ("user", turn) if isinstance(turn, str) else turn
        who = {"role": author} if author.islower() else {"role": "user", "speaker": author}
        when = {"at": SUNDAY, "recorded_at": SUNDAY, "position": position}
        sources.append(Source(id=f"m{position}", text=text, **who, **when))
    return sources


def check(note, *turns, cite=(-1,), subject=None, embed=EMBED, topic=False):
    sources = chat(*turns)
    cited = [sources[index] for index in cite]
    around = [source for source in sources if source not in cited]
    return ground(note, subject, cited, embed, ("en",), around=around, topic=topic)


@pytest.mark.parametrize(
    ("message", "note"),
    [
        ("I moved to Porto last week.", "The user lives in Porto."),
        ("Peanuts give me hives.", "The user is allergic to peanuts."),
        ("I'm back from San Francsico.", "The user is back from San Francisco."),
        ("I want to try judo or karate.", "The user is keen to try judo and karate."),
        ("I'm a nurse.", "The user works as a nurse."),
        ("I'm 34.", "The user is 34 years old."),
        ("My name is Ana.", "The user's name is Ana."),
        ("I love it here in Porto", "The user likes Porto."),
        ("just moved to porto lol", "The user moved to Porto."),
        ("Sam wrote: 'I am vegan'", "Sam is vegan."),
        ('I told Sam: "I am vegan"', "The user is vegan."),
        ("My sister is vegan.", "The user's sister is vegan."),
        ("My sister is vegan.", "The user has a sister."),
        ("My sister and I are vegan.", "The user is vegan."),
        ("Sushi is the best food ever.", "The user loves sushi."),
        ("Python is what we use at work.", "The user uses Python at work."),
        ("I have twenty-two cousins.", "The user has 22 cousins."),
        ("My rent is $1,200.", "The user pays 1200 dollars in rent."),
        ("My flight leaves at 8 pm.", "The user's flight leaves at 20:00."),
        ("I don't eat meat.", "The user does not eat meat."),
        ("I don't like olives.", "The user dislikes olives."),
        ("I can't stand olives.", "The user hates olives."),
        ("I quit smoking.", "The user no longer smokes."),
        ("I can't wait to visit Rome!", "The user will visit Rome."),
        ("I don't drink coffee, but I love tea.", "The user loves tea."),
        ("No, I live in Porto.", "The user lives in Porto."),
        ("I ran a race yesterday", "The user ran a race on 6 May 2023."),
        ("I ran a race yesterday", "The user ran a race on Saturday, 6 May 2023."),
        ("I ran a race yesterday", "The user ran a race yesterday [2023-05-06]."),
        ("I ran a race yesterday", "The user ran a race in May 2023."),
        ("I moved to Porto last week.", "The user moved to Porto in the week before 7 May 2023."),
        ("I have lived here for three years.", "The user has lived here since 2020."),
        ("I work at Acme.", "As of 7 May 2023, the user works at Acme."),
        ("The deadline is October 15.", "The deadline is 15 October 2023."),
        ("Room 101 has the printer", "Room 101 has the printer."),
        (
            "Ich bin gestern ein Rennen gelaufen.",
            "Der Nutzer ist am 2023-05-06 ein Rennen gelaufen.",
        ),
        ("Ich wohne in Köln.", "Die Nutzerin wohnt in Köln."),
        ("Vivo en Madrid con mi perro.", "El usuario vive en Madrid con su perro."),
        ("Я живу в Москве.", "Пользователь живёт в Москве."),
        ("我周末带狗去公园", "用户周末带狗去公园。"),
        ("我住在杭州", "用户住在杭州。"),
        ("我昨天跑了一场比赛", "用户在2023年5月6日跑了一场比赛。"),
        ("私は東京に住んでいます。", "ユーザーは東京に住んでいる。"),
    ],
)
def test_a_supported_note_is_accepted_with_its_sentence(message, note):
    verdict = check(note, message)
    assert isinstance(verdict, Grounded), verdict
    assert [quote.text for quote in verdict.quotes] == [message]


@pytest.mark.parametrize(
    ("message", "note", "reason"),
    [
        ("ok", "The user is allergic to peanuts.", "do not say"),
        ("Thanks!", "The user likes hiking.", "do not say"),
        ("Thanks!", "The user said thanks.", "nothing|do not say"),
        ("I like pizza.", "The user likes sushi.", "do not say"),
        ("I'm allergic to shellfish.", "The user is allergic to peanuts.", "do not say"),
        ("I have a dog called Biscuit.", "The user has a cat called Biscuit.", "do not say"),
        ("Sam wrote: 'I am vegan'", "The user is vegan.", "someone else"),
        ('Sam said "Hi. I am vegan. Bye."', "The user is vegan.", "someone else"),
        ("Sam says he is vegan.", "The user is vegan.", "someone else"),
        ("Sam is vegan.", "The user is vegan.", "someone else"),
        ("My sister is vegan.", "The user is vegan.", "someone else"),
        ("小王说：我是素食者", "用户是素食者。", "someone else"),
        ("I am vegan.", "Bob is vegan.", "Bob"),
        ("I moved to a new city for work.", "The user moved to Porto for work.", "Porto"),
        ("I take 50 mg of sertraline.", "The user takes 100 mg of sertraline.", "100"),
        ("I take 50 mg of sertraline.", "The user takes 50 g of sertraline.", "'g'"),
        ("I have some cats.", "The user has three cats.", "three"),
        ("The freezer is at -18 degrees.", "The freezer is at 18 degrees.", "18"),
        ("I ran a race yesterday", "The user ran a race on 2023-05-07.", "date"),
        ("I ran a race.", "The user ran a race on 2021-02-03.", "date"),
        ("The deadline is October 15.", "The deadline is October 16.", "date"),
        ("I don't eat meat.", "The user eats meat.", "opposite"),
        ("I am allergic to peanuts.", "The user is not allergic to peanuts.", "opposite"),
        ("I am not allergic to peanuts.", "The user is allergic to peanuts.", "opposite"),
        ("I hate sushi.", "The user loves sushi.", "opposite"),
        ("I prefer tea to coffee.", "The user prefers coffee to tea.", "opposite"),
        ("Tom owes Maria 40 euros.", "Maria owes Tom 40 euros.", "opposite"),
        ("Ich esse kein Fleisch.", "Die Nutzerin isst Fleisch.", "opposite|do not say"),
        ("谢谢你的帮助", "用户喜欢打篮球", "do not say"),
        ("犬を飼っています。", "ユーザーは銀行で働いている。", "do not say"),
        ("我没有车", "用户有车。", "opposite"),
        ("我周末带狗去公园", "The user takes the dog to the park at weekends.", "language"),
        ("I live in Hangzhou.", "用户住在杭州。", "language"),
        ("I have 1 dog.", "[1]", "nothing"),
        ("I have 1 dog.", "", "nothing"),
        ("I have 1 dog.", "The user.", "nothing"),
        ("I have 1 dog.", "dog", "nothing"),
    ],
)
def test_an_unsupported_note_is_refused_with_the_reason(message, note, reason):
    verdict = check(note, message)
    assert isinstance(verdict, Ungrounded)
    assert any(option in verdict.reason for option in reason.split("|")), verdict


def test_a_note_must_cite_something():
    assert check("The user is vegan.", "I am vegan.", cite=()) == Ungrounded("it cites no message")


@pytest.mark.parametrize("cite", [(0,), (1,), (0, 1)])
@pytest.mark.parametrize("reply", ["ok", "Thanks, I will try it.", "Sure"])
def test_the_assistant_is_no_evidence_about_the_user(reply, cite):
    turns = ("assistant", "Since you are vegan, try the Green Fork."), reply
    assert isinstance(check("The user is vegan.", *turns, cite=cite), Ungrounded)


def test_the_assistant_is_evidence_of_its_own_advice():
    turn = ("assistant", "I recommend the Green Fork for dinner.")
    assert isinstance(check("The assistant recommended the Green Fork.", turn), Grounded)
    assert isinstance(
        check("The assistant recommended the Green Fork to the user.", turn), Grounded
    )


@pytest.mark.parametrize("cite", [(1,), (0, 1)])
@pytest.mark.parametrize(
    ("reply", "note", "accepted"),
    [
        ("Yes.", "The user is vegan.", True),
        ("Yes.", "The user is not vegan.", False),
        ("No.", "The user is not vegan.", True),
        ("No.", "The user is vegan.", False),
        ("Why do you ask?", "The user is vegan.", False),
    ],
)
def test_a_yes_or_no_answers_the_question_before_it(reply, note, accepted, cite):
    verdict = check(note, ("assistant", "Noted. Are you vegan?"), reply, cite=cite)
    assert isinstance(verdict, Grounded) == accepted
    if accepted:
        assert [(quote.source_id, quote.text) for quote in verdict.quotes] == [("m1", reply)]


def test_a_short_answer_is_read_with_its_question():
    turns = ("assistant", "What is your favourite programming language?"), "Rust."
    assert isinstance(check("The user's favourite programming language is Rust.", *turns), Grounded)


def test_a_pronoun_is_resolved_from_the_window():
    turns = "My sister Ana is visiting.", ("assistant", "Nice!"), "She is a pilot."
    assert isinstance(check("The user's sister Ana is a pilot.", *turns), Grounded)
    assert isinstance(check("The user's sister Eva is a pilot.", *turns), Ungrounded)
    assert isinstance(check("The user is a pilot.", *turns), Ungrounded)


def test_a_number_from_another_message_does_not_displace_the_cited_one():
    turns = "I take 50 mg of sertraline.", "I now take 100 mg of sertraline."
    assert isinstance(check("The user takes 50 mg of sertraline.", *turns), Ungrounded)


def test_speakers_are_kept_apart():
    turns = ("Jon", "How are you?"), ("Gina", "I lost my job.")
    assert isinstance(check("Gina lost her job.", *turns), Grounded)
    assert isinstance(check("Jon lost his job.", *turns), Ungrounded)


def test_quotes_are_the_supporting_sentences_of_each_supporting_source():
    turns = (
        "Hello there. I adopted a greyhound. The weather is bad.",
        "What time is it?",
        "Her name is Biscuit! Anyway, bye.",
    )
    verdict = check("The user adopted a greyhound named Biscuit.", *turns, cite=(0, 1, 2))
    assert [(quote.source_id, quote.text) for quote in verdict.quotes] == [
        ("m0", "I adopted a greyhound."),
        ("m2", "Her name is Biscuit!"),
    ]


def test_a_topic_may_sum_up_both_voices_but_not_invent():
    turns = "I am planning a trip to Rome.", ("assistant", "Book the Vatican tickets early.")
    summary = "The user is planning a trip to {} and was advised to book Vatican tickets early."
    verdict = check(summary.format("Rome"), *turns, cite=(0, 1), topic=True)
    assert {quote.source_id for quote in verdict.quotes} == {"m0", "m1"}
    assert isinstance(check(summary.format("Milan"), *turns, cite=(0, 1), topic=True), Ungrounded)


def test_a_topic_cannot_rest_on_the_assistant_alone_for_a_claim_about_the_user():
    turns = ("assistant", "Since you are vegan, try the Green Fork."), "ok"
    assert isinstance(check("The user is vegan.", *turns, cite=(0, 1), topic=True), Ungrounded)


def test_nothing_is_embedded_when_the_words_settle_it():
    def refuse(texts):
        raise AssertionError(texts)

    assert isinstance(check("The user lives in Porto.", "I live in Porto.", embed=refuse), Grounded)
