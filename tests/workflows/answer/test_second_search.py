"""The planner: asked once, only when something is missing, and within the same filters."""

import pytest

from memorist import Reset
from tests.support.data.archive import record
from tests.support.scripted import Fault, citing
from tests.workflows.answer.test_streaming import shown

pytestmark = pytest.mark.slow

ASK = {"question": "What did the piano cost, and who delivered it?", "user_id": "ana", "k": 1}
PARTIAL = {"answer": "The piano cost 900 euros.", "citations": [1], "missing": "who delivered it"}
FULL = citing("Norvan", "Norvan brought it, for 900 euros.")
PLAN = {"queries": ["removal firm van"]}


@pytest.fixture
def told(modelled):
    piano = record("piano", "email", "2024-01-10", "The piano cost 900 euros.", session_id="a")
    van = record("van", "document", "2024-02-10", "The removal firm Norvan sent a van.")
    modelled.add_records([piano, van], user_id="ana")
    return modelled


def calls(server):
    return [request.agent for request in server.requests]


@pytest.mark.parametrize("missing", ["", "none", None])
def test_an_easy_question_costs_one_call(told, server, missing):
    server.queue("responder", PARTIAL | {"missing": missing})
    assert told.answer(**ASK).text == PARTIAL["answer"]
    assert calls(server) == ["responder"]


@pytest.mark.parametrize("first", [PARTIAL, {"answer": "unknown", "citations": []}])
def test_what_is_missing_is_searched_for(told, server, first):
    server.queue("responder", first, FULL)
    server.queue("planner", PLAN)
    answer = told.answer(**ASK)
    assert calls(server) == ["responder", "planner", "responder"] and answer.usage.calls == 3
    assert [hit.id for hit in answer.citations] == ["van"]
    assert "900 euros" in server.requests[1].input and "900 euros" in server.requests[2].input


@pytest.mark.parametrize("second", [{"answer": "unknown", "citations": []}, "not JSON"])
def test_the_planner_is_asked_once_and_a_partial_answer_stands(told, server, second):
    server.queue("responder", PARTIAL | {"answer": "900 euros"})
    server.always("responder", second)
    server.always("planner", PLAN)
    answer = told.answer(**ASK)
    assert (answer.text, server.calls("planner")) == ("900 euros", 1)
    assert answer.usage.calls == len(server.requests) > 2


@pytest.mark.parametrize(
    "filters",
    [{"as_of": "2024-02-01"}, {"until": "2024-02-01"}, {"kinds": ["email"]}, {"session_id": "a"}],
)
def test_the_second_search_obeys_the_filters(told, server, filters):
    server.queue("planner", PLAN)
    answer = told.answer(**ASK, **filters)
    assert calls(server) == ["responder", "planner"]
    assert answer.abstained and answer.usage.calls == 2


@pytest.mark.parametrize(
    "queries", [[], [" "], [ASK["question"]], ["blood type"], ["qq", "ww", "zz", *PLAN["queries"]]]
)
def test_with_nothing_new_the_responder_is_not_asked_again(told, server, queries):
    server.queue("planner", {"queries": queries})
    assert told.answer(**ASK).abstained and calls(server) == ["responder", "planner"]


@pytest.mark.parametrize(("step", "asked"), [("not JSON", 2), (Fault(401), 1)])
def test_a_failed_planner_leaves_the_first_answer(told, server, step, asked):
    server.queue("responder", PARTIAL)
    server.always("planner", step)
    answer = told.answer(**ASK)
    assert (answer.text, server.calls("planner")) == (PARTIAL["answer"], asked)
    assert answer.usage.by_agent["planner"].failures == 1


def test_the_policy_turns_the_planner_off(told, open_modelled, server):
    assert open_modelled(settings={"policy": {"planner_queries": 0}}).answer(**ASK).abstained
    assert calls(server) == ["responder"]


@pytest.mark.parametrize(
    ("first", "second", "text", "resets"),
    [
        (PARTIAL, FULL, "Norvan brought it, for 900 euros.", 1),
        ({"answer": "unknown", "citations": []}, FULL, "Norvan brought it, for 900 euros.", 0),
        (PARTIAL, {"answer": "unknown", "citations": []}, PARTIAL["answer"], 0),
        (PARTIAL, {"answer": "Nobody knows.", "citations": []}, PARTIAL["answer"], 2),
    ],
)
def test_a_stream_stays_right_across_two_replies(told, server, first, second, text, resets):
    server.queue("responder", first, second)
    server.queue("planner", PLAN)
    events = list(told.stream_answer(**ASK))
    assert (shown(events), events.count(Reset())) == (text, resets)
