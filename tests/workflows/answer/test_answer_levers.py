"""The levers of `answer` and `context`: each is off until the policy turns it on."""

import pytest

from memorist import Reset
from memorist.domain.policy import Policy
from memorist.stores.ledger import learning
from memorist.workflows.answer.graph import build_answer
from tests.support.data.archive import record
from tests.support.scripted import Fault, citing
from tests.workflows.answer.test_search_loop import ASK, FULL, PARTIAL, PLAN, calls
from tests.workflows.answer.test_streaming import shown

pytestmark = pytest.mark.slow

RECORDS = [
    record("piano", "email", "2024-01-10", "The piano cost 900 euros.", session_id="a"),
    record("van", "document", "2024-02-10", "The removal firm Norvan sent a van."),
]
COST = {"question": "What did the piano cost?", "user_id": "ana"}
SURE = citing("piano", "900 euros")
GUESS = {"answer": "Roughly a thousand", "citations": [1]}
REFUTED = {"reason": "it says 900", "verdict": "unsupported"}


@pytest.fixture
def under(open_modelled):
    def opened(records=RECORDS, **policy):
        memory = open_modelled(settings={"policy": policy})
        memory.add_records(records, user_id="ana")
        return memory

    return opened


def test_the_style_follows_the_type_of_question(under, server):
    memory = under(overrides={"reason": {"answer_style": "detailed"}})
    server.always("responder", SURE)
    memory.answer(**COST)
    memory.answer("Why did the piano cost so much?", user_id="ana")
    assert ["full sentences" in request.input for request in server.requests] == [False, True]


@pytest.mark.parametrize(("budget", "fewest", "most"), [(0, 8, 8), (150, 2, 5), (1, 1, 3)])
def test_the_context_budget_limits_what_the_responder_reads(under, server, budget, fewest, most):
    text = "Lesson {} on the piano cost 30 euros, and covered scales, chords and some reading."
    lessons = [record(f"l{n}", "email", f"2024-03-0{n}", text.format(n)) for n in range(1, 9)]
    server.always("responder", citing("Lesson", "30 euros"))
    assert under(lessons, context_tokens=budget).answer(**COST).text == "30 euros"
    assert fewest <= len(server.requests[0].lines) <= most


@pytest.mark.parametrize("swaps", [0, 1])
def test_entity_swap_finds_what_the_names_crowd_out(under, server, swaps):
    chats = [
        record(f"w{n}", "email", f"2024-03-0{n}", f"Wen Zhao waved {n} times.", people=["Wen Zhao"])
        for n in range(1, 5)
    ]
    rash = record("rash", "email", "2024-05-01", "Penicillin gives her an allergic rash.")
    memory = under([*chats, rash], entity_swap=swaps, people=10, answer_depth=2, planner_queries=0)
    question = "What is Wen Zhao allergic to?"
    memory.answer(question, user_id="ana")
    assert ("Penicillin" in server.requests[0].input) == bool(swaps)
    assert ("Penicillin" in memory.context(question, user_id="ana", k=2).text) == bool(swaps)


def test_sub_questions_are_searched_for_before_the_responder_is_asked(under, server):
    memory = under(
        [*RECORDS, record("x", "email", "2024-01-11", "We had the piano delivered at no cost.")],
        sub_questions=2,
    )
    server.queue("planner", PLAN)
    server.queue("responder", FULL)
    assert "van" not in [hit.id for hit in memory.recall(ASK["question"], user_id="ana", k=2)]
    assert [hit.id for hit in memory.answer(**ASK | {"k": 2}).citations] == ["van"]
    memory.context(ASK["question"], user_id="ana")
    assert calls(server)[:2] == ["planner", "responder"] and server.calls("planner") == 1


@pytest.mark.parametrize("step", ["not JSON", Fault(401)])
def test_a_failed_split_leaves_the_plain_search(under, server, step):
    server.always("planner", step)
    server.queue("responder", SURE)
    answer = under(sub_questions=2).answer(**COST)
    assert (answer.text, answer.usage.failures) == ("900 euros", 1)


def test_a_rule_tells_the_planner_how_to_reword(under, server):
    rule = {"name": "carriers", "words": ["deliver"], "rewrite": "Call it a removal."}
    memory = under(rules=[rule])
    server.always("responder", SURE)
    memory.answer(**COST)
    memory.answer(**ASK)
    assert calls(server) == ["responder", "planner", "responder"]
    assert "Call it a removal." in server.requests[1].input


@pytest.mark.parametrize(("below", "reply"), [(0, GUESS), (0.6, SURE)])
def test_the_verifier_is_not_asked_if_off_or_confident(under, server, below, reply):
    server.queue("responder", reply)
    assert not under(verify_below=below).answer(**COST).abstained
    assert calls(server) == ["responder"]


@pytest.mark.parametrize(
    ("steps", "abstains", "failures"),
    [
        ([REFUTED], True, 0),
        ([{"reason": "", "verdict": "supported"}], False, 0),
        (["not JSON", REFUTED], True, 0),
        (["not JSON", {"verdict": "maybe"}], False, 1),
    ],
)
def test_a_doubtful_answer_is_verified(under, server, steps, abstains, failures):
    server.queue("responder", GUESS)
    server.queue("verifier", *steps)
    answer = under(verify_below=0.6).answer(**COST)
    assert (answer.abstained, not answer.citations) == (abstains, abstains)
    assert (answer.usage.calls, answer.usage.failures) == (1 + len(steps), failures)
    assert "900 euros" in server.requests[1].input and "Norvan" not in server.requests[1].input


def test_a_first_answer_that_stands_is_the_one_verified(under, server):
    server.queue("responder", PARTIAL, {"answer": "unknown", "citations": []})
    server.queue("planner", PLAN)
    server.queue("verifier", REFUTED)
    assert under(verify_below=1, search_rounds=1).answer(**ASK).abstained
    assert calls(server) == ["responder", "planner", "responder", "verifier"]
    assert PARTIAL["answer"] in server.requests[-1].input


def test_a_streamed_answer_that_is_refuted_is_withdrawn(under, server):
    server.queue("responder", GUESS)
    server.queue("verifier", REFUTED)
    events = list(under(verify_below=0.6).stream_answer(**COST))
    assert any(isinstance(event, Reset) for event in events)
    assert shown(events).startswith("I don't know")


def test_levers_that_need_a_model_do_nothing_without_one(open_memory):
    memory = open_memory(settings={"policy": {"sub_questions": 3, "verify_below": 1}})
    memory.add_records(RECORDS, user_id="ana")
    assert memory.answer(**COST).text == "The piano cost 900 euros."


@pytest.mark.parametrize("case", ["cited", "dry_run", "on_trial", "refuted", "abstained"])
def test_only_a_standing_cited_answer_teaches_the_reranker(under, server, case):
    memory = under(verify_below=0.6, planner_queries=0)
    unknown = {"answer": "unknown", "citations": []}
    server.always("responder", {"refuted": GUESS, "abstained": unknown}.get(case, SURE))
    server.always("verifier", REFUTED)
    services = memory._services
    if case == "on_trial":
        build_answer(lambda: services.with_trial_policy(Policy())).invoke(COST)
    else:
        memory.answer(**COST, learn=case != "dry_run")
    with services.rows("ana", None) as ledger:
        assert (learning.load(ledger) is not None) == (case == "cited")
