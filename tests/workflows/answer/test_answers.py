"""Answers rest on the citations that the model gave, or abstain."""

import re

import pytest

from memorist.domain.errors import ModelError
from tests.support.reading import assistant, texts, user
from tests.support.scripted import Fault, citing

HOME, WORK = "I live in Porto.", "My sister Rita works at the Serralves museum."
WHERE = "Where do I live?"


@pytest.fixture
def told(modelled):
    modelled.remember(HOME, user_id="ana", session_id="one", at="2024-01-10")
    modelled.remember(WORK, user_id="ana", session_id="two", at="2024-03-10")
    return modelled


def test_an_answer_cites_the_memory_that_the_model_named(told, server):
    server.queue("responder", citing("Porto", "In Porto."))
    answer = told.answer(WHERE, user_id="ana")
    assert (str(answer), texts(answer.citations)) == ("In Porto.", [HOME])
    assert answer.generated and not answer.abstained
    assert answer.usage.by_agent["responder"].calls == 1
    assert "2024-01-10" in server.requests_of("responder")[0].input


def test_with_no_model_the_best_evidence_is_given_verbatim(told, open_memory):
    answer = open_memory().answer(WHERE, user_id="ana")
    assert (answer.text, answer.generated, answer.abstained) == (HOME, False, False)
    assert answer.citations[0].text == HOME and answer.usage.calls == 0


def test_an_empty_store_abstains_without_a_call(memory, modelled, server):
    for asked in (memory, modelled):
        answer = asked.answer(WHERE, user_id="ana")
        assert answer.abstained and answer.citations == []
    assert server.calls("responder") == 0


@pytest.mark.parametrize(
    "reply",
    [
        {"answer": "No sé cuál es tu grupo sanguíneo.", "citations": []},
        {"answer": "No lo sé.", "citations": [1], "basis": "none"},
    ],
)
def test_an_abstention_is_in_the_models_own_words(told, server, reply):
    server.always("responder", reply)
    answer = told.answer("¿Cuál es mi grupo sanguíneo?", user_id="ana")
    assert (answer.abstained, answer.citations, answer.text) == (True, [], reply["answer"])
    assert server.calls("verifier") == 0


@pytest.mark.parametrize("said", ["", "unknown"])
def test_an_abstention_with_no_words_gets_ours(told, server, said):
    server.always("responder", {"citations": [], "answer": said})
    assert told.answer("What is my blood type?", user_id="ana").text.startswith("I don't know")


@pytest.mark.parametrize("cited", [[1], [], [99], [0], [-1]])
def test_an_invented_answer_gets_no_citation(told, server, cited):
    server.always("responder", {"citations": cited, "answer": "It is 4471, from Barclays."})
    server.always("verifier", {"verdict": "unsupported"})
    answer = told.answer("What is my bank PIN?", user_id="ana")
    assert answer.abstained and answer.citations == [] and "4471" not in answer.text


@pytest.mark.parametrize(
    ("question", "words", "said", "verified"),
    [
        ("Which continent do I live on?", "Porto", "Europe", True),
        ("¿Dónde vivo?", "Porto", "Vives en Porto.", False),
        ("When did I mention my sister?", "Rita", "On 10 March 2024", False),
        (
            "Why did I take a job at Serralves?",
            "Rita",
            "That was your sister Rita.",
            False,
        ),
    ],
)
def test_a_right_answer_stands_in_any_words(told, server, question, words, said, verified):
    server.queue("responder", citing(words, said))
    answer = told.answer(question, user_id="ana")
    assert (answer.text, len(answer.citations), answer.abstained) == (said, 1, False)
    assert (server.calls("responder"), server.calls("verifier")) == (1, verified)


def test_code_adds_no_citation_and_the_verifier_sees_what_was_left_out(told, server):
    server.queue("responder", citing("Porto", "You are in Porto, and Rita at Serralves."))
    assert texts(told.answer("Where are we both?", user_id="ana").citations) == [HOME]
    assert WORK in server.requests_of("verifier")[0].input


@pytest.mark.parametrize("cites", [True, False])
def test_a_request_is_met_from_general_knowledge_and_the_profile(memory, modelled, server, cites):
    allergy, dinner = "I am severely allergic to peanuts.", "Try a Tuscan ribollita, 40 minutes."
    memory.remember(allergy, user_id="ana", at="2023-01-10")
    memory.remember(["I had soup for dinner.", "Dinner was late."], user_id="ana", session_id="b")

    def reply(request):
        cited = [request.number_of("peanuts")] * cites
        return {"basis": "general", "answer": dinner, "citations": cited}

    server.queue("responder", reply)
    answer = modelled.answer("Suggest a dinner", user_id="ana", k=1)
    assert (answer.text, answer.abstained, answer.usage.calls) == (dinner, False, 1)
    assert texts(answer.citations) == [allergy] * cites


def test_evidence_fills_a_budget_in_the_order_it_was_said(memory, modelled, server):
    for month in (3, 1, 2):
        said = [f"Lesson {month}-{n} on the piano covered scales." for n in range(10)]
        memory.remember(said, user_id="ana", session_id=str(month), at=f"2024-0{month}-01")
    modelled.answer("What did the piano lessons cover?", user_id="ana")
    request = server.requests_of("responder")[0]
    found = request.input.rpartition("What the search found:")[2]
    assert re.findall(r"Lesson (\d-\d)", found) == [f"{m}-{n}" for m in "123" for n in range(10)]
    assert re.findall(r"\[(2024-\d\d)", found) == ["2024-01", "2024-02", "2024-03"]


@pytest.mark.parametrize(
    ("question", "old", "new"),
    [
        (WHERE, HOME, "I moved to Lisbon."),
        ("Where do I work?", "I work at Acme.", "I started a new job at Globex."),
        ("Where does Wen live?", "Wen lives in Oslo.", "Wen moved to Bergen."),
    ],
)
def test_with_no_model_a_possible_update_comes_first(memory, question, old, new):
    for text, year in ((old, 2022), (new, 2023), ("I visited Madrid for the weekend.", 2024)):
        memory.remember(text, user_id="ana", at=f"{year}-03-01")
    answer = memory.answer(question, user_id="ana")
    assert answer.text in (f"[2023-03-01] {new}\n[2022-03-01] {old}", new)
    assert memory.answer(question, user_id="ana", as_of="2022-06-01").text == old


def test_with_no_model_an_unrelated_question_abstains(told, open_memory):
    answer = open_memory().answer("What is my blood type?", user_id="ana")
    assert answer.abstained and answer.citations == []


def test_a_bad_citation_is_retried_once(told, server):
    server.queue("responder", {"citations": [99], "answer": "Porto"}, citing("Porto", "Porto"))
    answer = told.answer(WHERE, user_id="ana")
    assert (answer.text, texts(answer.citations), server.calls("responder")) == ("Porto", [HOME], 2)


def test_after_two_bad_replies_the_evidence_is_given_verbatim(told, server):
    server.always("responder", "Porto, I think")
    answer = told.answer(WHERE, user_id="ana")
    assert (answer.text, answer.generated, server.calls("responder")) == (HOME, False, 2)
    assert answer.usage.failures == 1


def test_a_failed_endpoint_is_an_error_and_not_an_abstention(told, server):
    server.always("responder", Fault(401))
    with pytest.raises(ModelError, match="api_key"):
        told.answer(WHERE, user_id="ana")


def test_the_model_is_shown_nothing_from_after_as_of(told, server):
    told.answer("Where does Rita work?", user_id="ana", as_of="2024-02-01")
    [request] = server.requests_of("responder")
    assert "Serralves" not in request.text and "2024-02-01" in request.input


@pytest.mark.parametrize(
    "filters", [{"session_id": "two"}, {"since": "2024-02-01"}, {"kinds": ["email"]}]
)
def test_filters_bound_what_the_model_sees(told, server, filters):
    told.answer(WHERE, user_id="ana", **filters)
    assert not any("Porto" in request.text for request in server.requests_of("responder"))


@pytest.mark.slow
def test_a_follow_up_is_resolved_from_history(told, open_memory, server):
    for number in range(40):
        place = f"The shop is on Street {number}, and that is where I go."
        told.remember(place, user_id="ana", session_id=f"shop {number}")
    history = [user("What does my sister Rita do?"), assistant("She works at a museum.")]
    server.queue("responder", citing("Serralves", "At Serralves."))
    answer = told.answer("And where is that?", user_id="ana", history=history)
    assert texts(answer.citations) == [WORK]
    assert "What does my sister Rita do?" in server.requests_of("responder")[0].input
    context = open_memory().context("And where is that?", user_id="ana", history=history)
    assert WORK in texts(context.hits)


def test_history_does_not_divert_a_question_that_stands_alone(told, open_memory):
    history = [user("What does my sister Rita do?"), assistant("She works at a museum.")]
    assert open_memory().answer(WHERE, user_id="ana", history=history).text == HOME


def test_asking_stores_nothing_and_recall_calls_no_model(told, server):
    server.requests.clear()
    told.recall(WHERE, user_id="ana")
    told.context(WHERE, user_id="ana", history=[user("Hello")])
    assert server.requests == []
    told.answer(WHERE, user_id="ana", history=[user("Hello")])
    assert texts(told.sources(user_id="ana")) == [HOME, WORK]
