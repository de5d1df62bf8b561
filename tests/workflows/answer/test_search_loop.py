"""The search loop: only when something is missing, within its limits and the same filters."""

import pytest

from memorist import Reset
from tests.support.data.archive import record
from tests.support.scripted import Fault, citing
from tests.support.shelf import day
from tests.workflows.answer.test_streaming import shown

pytestmark = pytest.mark.slow

ASK = {"question": "What did the piano cost, and who delivered it?", "user_id": "ana", "k": 1}
PARTIAL = {"answer": "The piano cost 900 euros.", "citations": [1], "missing": "who delivered it"}
FULL = citing("Norvan", "Norvan brought it.")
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
def test_a_partial_answer_stands_if_a_later_round_does_worse(told, server, second):
    server.queue("responder", PARTIAL | {"answer": "900 euros"})
    server.always("responder", second)
    server.always("planner", PLAN)
    answer = told.answer(**ASK)
    assert (answer.text, [hit.id for hit in answer.citations]) == ("900 euros", ["piano"])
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


@pytest.mark.parametrize("lever", ["planner_queries", "search_rounds", "answer_tokens"])
def test_the_policy_turns_the_planner_off(told, open_modelled, server, lever):
    assert open_modelled(settings={"policy": {lever: 0}}).answer(**ASK).abstained
    assert calls(server) == ["responder"]


@pytest.mark.parametrize(
    ("first", "second", "text", "resets"),
    [
        (PARTIAL, FULL, "Norvan brought it.", 1),
        ({"answer": "unknown", "citations": []}, FULL, "Norvan brought it.", 0),
        (PARTIAL, {"answer": "unknown", "citations": []}, PARTIAL["answer"], 0),
        (PARTIAL, {"answer": "Nobody knows.", "citations": []}, PARTIAL["answer"], 2),
    ],
)
def test_a_stream_stays_right_across_two_replies(told, server, first, second, text, resets):
    server.queue("responder", first, second)
    server.queue("planner", PLAN)
    events = list(told.stream_answer(**ASK))
    assert (shown(events), events.count(Reset())) == (text, resets)


def read_after(server, memory, question, plan, **options):
    """What the responder reads once the plan is carried out; "" if it is not asked again."""
    server.requests.clear()
    server.queue("responder", {"answer": "Not yet.", "citations": [1], "missing": "the rest"})
    server.queue("planner", {"queries": []} | plan)
    memory.answer(question, user_id="ana", **{"k": 1} | options)
    return "".join(request.input for request in server.requests_of("responder")[1:2])


@pytest.fixture
def talked(shelf, modelled):
    shelf.say("We bought a harpsichord.", *(f"Remark {n}." for n in range(1, 7)), session_id="a")
    shelf.say("Lunch was good.", session_id="b")
    shelf.say("It snowed.", session_id="a", at=day(9))
    return modelled


@pytest.mark.parametrize(
    ("what", "filters", "has", "lacks"),
    [
        ("turns", {}, ["Remark 3"], ["Remark 4", "Lunch"]),
        ("session", {}, ["Remark 6", "snowed"], ["Lunch"]),
        ("session", {"as_of": day(5)}, ["Remark 6"], ["snowed"]),
        ("day", {}, ["Remark 6", "Lunch"], ["snowed"]),
        ("day", {"session_id": "a"}, ["Remark 6"], ["Lunch"]),
    ],
)
def test_the_planner_opens_what_surrounds_a_hit(talked, server, what, filters, has, lacks):
    plan = {"open": [{"memory": 1, "what": what}]}
    read = read_after(server, talked, "What about the harpsichord?", plan, **filters)
    assert [words for words in has + lacks if words in read] == has


@pytest.mark.parametrize(("what", "found"), [("links", "Mira"), ("history", "spinet")])
def test_the_planner_follows_a_notes_links_and_history(shelf, modelled, server, what, found):
    texts = ["The workshop has a spinet.", "The workshop has a harpsichord.", "Mira tunes it."]
    old, new, other = (
        shelf.note(text, shelf.say(text, at=day(n), session_id=str(n)), day(n))
        for n, text in enumerate(texts)
    )
    shelf.supersede(old, new, day(1))
    shelf.link(new, other, day(2))
    read = read_after(server, modelled, "harpsichord", {"open": [{"memory": 1, "what": what}]})
    assert [word for word in ("Mira", "spinet") if word in read] == [found]


@pytest.fixture
def billed(modelled):
    bills = [record(f"b{n}", "email", f"2024-0{n}-05", f"Gas bill {n}.") for n in range(1, 7)]
    meter = record("meter", "photo", "2024-03-06", "Gas meter")
    lease = record("lease", "email", "2024-03-01", "The flat is rented.")
    modelled.add_records([*bills, meter, lease], user_id="ana")
    return modelled


@pytest.mark.parametrize("list_all", [False, True])
@pytest.mark.parametrize(
    ("filters", "months"),
    [({}, "234"), ({"since": "2024-03-01"}, "34"), ({"as_of": "2024-03-31"}, "23")],
)
def test_the_planners_filters_narrow_the_callers(billed, server, list_all, filters, months):
    search = {"query": "gas", "since": "2024-02-01", "until": "2024-04-05", "kinds": ["email"]}
    plan = {"filtered": [search | {"list_all": list_all}]}
    read = read_after(server, billed, "Is the flat rented?", plan, **filters)
    assert [n for n in "123456" if f"Gas bill {n}" in read] == list(months) and "meter" not in read
    assert (f"{len(months)} records match in all" in read) == list_all


@pytest.mark.parametrize(
    ("search", "filters"),
    [
        ({"kinds": ["photo"]}, {"kinds": ["email"]}),
        ({"since": "2024-05-01"}, {"until": "2024-04-01"}),
    ],
)
def test_the_planner_cannot_reach_what_the_caller_barred(billed, server, search, filters):
    plan = {"filtered": [{"query": "gas"} | search]}
    assert read_after(server, billed, "Is the flat rented?", plan, **filters) == ""


def test_a_bad_date_in_a_plan_is_retried(billed, server):
    read_after(server, billed, "Is the flat rented?", {"filtered": [{"since": "last May"}]})
    assert "YYYY-MM-DD" in server.requests_of("planner")[1].body["messages"][-1]["content"]


@pytest.mark.parametrize(("rounds", "found"), [(1, 2), (6, 4)])
def test_a_list_is_searched_while_it_grows(open_modelled, server, rounds, found):
    memory = open_modelled(settings={"policy": {"search_rounds": rounds}})
    pets = ["tortoise", "parrot", "ferret", "gecko"]
    memory.add_records(
        [record(pet, "document", "2024-01-01", f"Kept: a {pet}") for pet in pets], user_id="ana"
    )

    def list_them(request):
        cited = [number for number, line in request.lines.items() if "Kept" in line]
        return {"answer": "These", "citations": cited, "missing": "others" * (len(cited) == 1)}

    def find_one(request):
        unread = [pet for pet in pets if pet not in server.requests[-2].input]
        return {"queries": [], "filtered": [{"query": p, "list_all": True} for p in unread[:1]]}

    server.always("responder", list_them)
    server.always("planner", find_one)
    answer = memory.answer("List all the animals kept.", user_id="ana", k=1)
    assert len(answer.citations) == found and server.calls("planner") == min(rounds, 4)


def test_what_a_later_round_found_is_there_at_the_second_asking(told, server):
    server.queue("responder", PARTIAL, FULL, FULL)
    server.queue("planner", PLAN)
    assert [told.answer(**ASK).usage.calls for _ in range(2)] == [3, 1]
