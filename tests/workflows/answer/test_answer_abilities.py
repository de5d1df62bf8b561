"""References, places, the latest record, lists and near misses, with a model and with none."""

from datetime import date

import pytest

from memorist import Memory
from memorist.text.answer_type import read_wants
from tests.support.data.archive import PORTO, RECORDS, record
from tests.support.scripted import MODEL, citing, fact, facts

pytestmark = pytest.mark.slow

COST = "What did the hotel in Porto finally cost?"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("archive")
    with Memory(path) as memory:
        memory.add_records(RECORDS, user_id="ana")
        yield memory, path


@pytest.fixture
def plain(archive):
    return lambda question, **options: archive[0].answer(question, user_id="ana", **options)


@pytest.fixture
def ask(archive, open_memory, server):
    models = dict.fromkeys(("responder", "planner", "verifier"), MODEL)
    memory = open_memory(archive[1], base_url=server.url, settings={"agent_models": models})
    return lambda question, **options: memory.answer(question, user_id="ana", **options)


def ids(answer):
    return [hit.id for hit in answer.citations]


def line_with(server, words):
    request = server.requests_of("responder")[0]
    return request.lines[request.number_of(words)]


def citing_all(*words, answer="These.", **fields):
    def reply(request):
        cited = [n for n, line in request.lines.items() if any(word in line for word in words)]
        return {"answer": answer, "citations": cited, **fields}

    return reply


@pytest.mark.parametrize(
    ("question", "cited"),
    [
        ("What does my mum want for her birthday?", ["gift", "mum"]),
        ("What is the phone number of Biscuit's vet?", ["phone", "vet"]),
        ("Who is Biscuit's vet?", ["vet"]),
        ("What is my mum's name?", ["mum"]),
        ("What did we have for dinner on that trip with Rui?", ["fish", "trip"]),
        ("Where does Wen's sister work?", ["aquarium", "sister"]),
        ("Which photos show my mum?", ["portrait"]),
    ],
)
def test_a_reference_is_followed_with_no_model(plain, question, cited):
    assert ids(plain(question)) == cited


def test_a_reference_means_whom_it_meant_then(plain):
    assert ids(plain("What is the phone number of Biscuit's vet?", as_of="2023-01-01")) == [
        "old-phone",
        "old-vet",
    ]


def test_the_model_sees_both_ends_of_a_reference_in_one_call(ask, server):
    server.queue("responder", citing_all("Okafor", answer="555 0199"))
    answer = ask("How do I reach Biscuit's vet?", k=4)
    assert (ids(answer), answer.usage.calls) == (["vet", "phone"], 1)


@pytest.mark.parametrize(
    ("question", "place"),
    [("Where did I see the iron bridge?", PORTO), ("Where was the whale?", "31.0000, -25.0000")],
)
def test_where_gives_the_place(plain, ask, server, question, place):
    assert plain(question).text == place
    server.queue("responder", citing(place, place))
    assert ask(question).text == place


def test_the_invoice_beats_the_booking_in_a_short_excerpt(plain):
    for question in (COST, "How much was the hotel in Porto?"):
        answer = plain(question)
        assert ids(answer) == ["invoice"] and "Total: €412.50" in answer.text
        assert len(answer.text) < 400 and answer.text in answer.citations[0].text


def test_the_booking_answers_for_its_own_time(plain):
    assert ids(plain(COST, as_of="2024-05-01")) == ["booking"]
    assert ids(plain("What did the hotel in Porto originally cost?")) == ["booking"]


def test_the_model_is_shown_the_total_of_a_long_invoice(ask, server):
    server.queue("responder", citing("412.50", "€412.50"))
    answer = ask(COST)
    assert (ids(answer), server.calls("responder")) == (["invoice"], 1)
    assert len(server.requests[0].input) < 15_000


def test_records_of_one_day_are_ordered(plain, ask, server):
    assert ids(plain("Where is the kayak pickup?")) == ["pickup-2"]
    ask("Where is the kayak pickup?")
    assert line_with(server, "north pier").startswith("[2024-08-01 Thu 09:05]")
    assert line_with(server, "marina").startswith("[2024-08-01 Thu 16:40]")


def test_an_unknown_time_is_not_the_import_date(archive, plain, ask, server):
    ask("When was the boiler serviced?")
    line = "[date unknown] document: The boiler was serviced yesterday by Norgas."
    assert line_with(server, "boiler") == line
    assert f"- {line}" in archive[0].context("boiler", user_id="ana").text.splitlines()
    assert plain(
        f"Who serviced the boiler on {archive[0].get('undated', user_id='ana').time.date()}?"
    ).abstained


def test_a_note_from_an_undated_message_is_undated(modelled, server):
    server.queue("extractor", facts(fact("The user keeps bees.")))
    modelled.add_records(
        [record("bees", "message", None, "I keep bees.", role="user")], user_id="ana"
    )
    modelled.answer("What do I keep?", user_id="ana")
    assert line_with(server, "I keep bees").startswith("[date unknown]")
    assert "[20" not in line_with(server, "The user keeps")


@pytest.mark.parametrize(
    ("question", "matching"),
    [
        ("Which photos show a dog?", {"dog-1", "dog-2", "dog-3"}),
        ("List all my photos of a dog on the beach.", {"dog-1", "dog-2"}),
        ("Photos from Porto in May 2024", {"bridge", "dog-1", "dog-2"}),
        ("Which photos did I take in August 2023?", {"dog-3", "portrait"}),
        ("Which emails mention the kayak?", {"pickup-1", "pickup-2"}),
        ("Which photos show a giraffe?", set()),
        ("Which videos show a dog?", set()),
    ],
)
def test_a_list_has_every_match_and_no_other(plain, question, matching):
    answer = plain(question)
    assert (set(ids(answer)), answer.abstained) == (matching, not matching)
    assert answer.abstained or answer.text == ", ".join(ids(answer))


@pytest.mark.parametrize(
    "question",
    [
        "What type of videos does Rui like?",
        "Which videos does Rui watch?",
        "Which city are the photos from?",
        "How many photos show a dog?",
    ],
)
def test_a_question_that_only_speaks_of_records_gets_no_ids(question):
    assert not read_wants(question).ids


def test_a_long_list_is_searched_to_its_end(memory, modelled, server):
    herons = [
        record(f"heron-{n}", "photo", date(2024, 1, 1 + n % 28), "A heron") for n in range(70)
    ]
    memory.add_records([*herons, record("cat", "photo", "2024-01-01", "A cat")], user_id="ana")
    server.queue("responder", citing_all("A heron"))
    for asked in (memory, modelled):
        answer = asked.answer("Which photos show a heron?", user_id="ana")
        assert set(answer.text.split(", ")) == set(ids(answer)) == {h["id"] for h in herons}
    assert "heron-" not in server.requests_of("responder")[0].text


def test_a_list_of_records_leaves_out_a_cited_message_that_explains_it(ask, server):
    server.queue("responder", citing_all("Helena"))
    answer = ask("Which photos show my mum?")
    assert answer.text == "portrait" and "mum" in ids(answer)


def test_a_list_of_things_keeps_the_words_of_the_model(ask, server):
    server.queue("responder", citing_all("Fiat", answer="A Fiat"))
    answer = ask("List all the cars that Wen drives.")
    assert (answer.text, ids(answer)) == ("A Fiat", ["car"])


@pytest.mark.parametrize(
    ("question", "cited", "said"),
    [
        ("What is Wen allergic to?", ["penicillin"], "Penicillin"),
        ("What is Bruno allergic to?", ["penicillin"], "Penicillin"),
        ("What did the hotel in Madrid cost?", ["€360"], "€360"),
        ("Does Wen drive a Lancia in Madrid?", ["Fiat"], "Yes"),
        ("What did the dentist do in July 2022?", ["filling"], "A filling"),
    ],
)
def test_a_near_miss_goes_to_the_verifier(plain, ask, server, question, cited, said):
    server.always("responder", citing_all(*cited, answer=said, inference=f"{question} {said}"[:18]))
    server.queue("verifier", {"verdict": "unsupported", "instead": "That I cannot say."})
    answer = ask(question)
    assert (answer.abstained, answer.text, answer.citations) == (True, "That I cannot say.", [])
    assert plain(question).abstained


@pytest.mark.parametrize(
    ("question", "cited"),
    [
        ("What is Ines allergic to?", "allergy"),
        ("What did the dentist do in March 2024?", "dentist"),
        ("What car does Wen have?", "car"),
        ("What is Lian's job?", "aquarium"),
        ("What did Ana have at the dentist?", "dentist"),
    ],
)
def test_the_right_person_and_period_are_answered(plain, question, cited):
    assert ids(plain(question)) == [cited]


@pytest.mark.parametrize(
    ("question", "words", "said", "inference", "cited"),
    [
        ("Where does Wen's sister work?", "aquarium", "An aquarium", "", ["aquarium"]),
        ("What did I eat in Scandinavia?", "Soup", "Soup", "Oslo is in Scandinavia", ["soup"]),
        ("Would Wen like a Lancia?", "Fiat", "Probably", "", ["car"]),
    ],
)
def test_a_sound_inference_stands(ask, server, question, words, said, inference, cited):
    server.queue("responder", citing_all(words, answer=said, inference=inference))
    answer = ask(question)
    assert (answer.text, ids(answer), server.calls("responder")) == (said, cited, 1)


def test_where_was_i_on_a_day_gives_that_days_place(memory):
    photo = {"kind": "photo", "title": "IMG_1.jpg", "at": "2008-10-22", "lat": 43.467, "lon": 11.88}
    memory.add_records([photo, {"at": "2008-10-22", "text": "Buy milk"}], user_id="ana")
    assert "Arezzo" in memory.answer("Where was I on 22 October 2008?", user_id="ana").text
    assert memory.answer("Where was I on 3 May 2011?", user_id="ana").abstained
