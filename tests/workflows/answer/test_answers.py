"""Answers rest on checked citations, or abstain."""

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


@pytest.mark.parametrize("said", ["I do not know.", "Your blood type is O.", ""])
def test_a_reply_that_cites_nothing_is_an_abstention(told, server, said):
    server.always("responder", {"citations": [], "answer": said})
    answer = told.answer("What is my blood type?", user_id="ana")
    assert answer.abstained and answer.citations == []
    assert answer.text and "type is O" not in answer.text


@pytest.mark.parametrize("cited", [1, 99, 0, -1])
def test_an_invented_answer_gets_no_citation(told, server, cited):
    server.always("responder", {"citations": [cited], "answer": "It is 4471, from Barclays."})
    answer = told.answer("What is my bank PIN?", user_id="ana")
    assert answer.abstained and answer.citations == [] and "4471" not in answer.text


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
