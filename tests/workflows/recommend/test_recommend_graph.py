"""The recommend graph: its input, what its agents are shown, and what becomes of their replies."""

import json
import re
from itertools import pairwise

import pytest

from memorist.domain.errors import InvalidInputError, LimitError, NotFoundError
from tests.support.scripted import Fault, fact, facts, linking

ANA = {"user_id": "ana"}
FILMS = {
    "alien": ("Alien", "science fiction"),
    "solaris": ("Solaris", "science fiction"),
    "arrival": ("Arrival", "science fiction"),
    "saw": ("Saw", "horror"),
    "ring": ("The Ring", "horror"),
    "airplane": ("Airplane!", "comedy"),
    "heat": ("Heat", "crime"),
}
THREE = ["ring", "arrival", "airplane"]
# Each leads to the next, and only the first is like the request.
CHAIN = [
    "I love space films.",
    "My uncle Teo ran a planetarium.",
    "Teo keeps bees.",
    "Honey helps.",
]
ONLY_LINKS = {"link_starts": 1, "note_depth": 1}


def rating(item, stars, day, user="ana", **more):
    return {"user_id": user, "item_id": item, "rating": stars, "at": f"2024-03-{day:02}", **more}


def stocked(memory):
    memory.add_items([{"id": id, "title": t, "tags": [tag]} for id, (t, tag) in FILMS.items()])
    memory.observe([rating("alien", 5, 1), rating("solaris", 5, 2), rating("saw", 1, 3)])
    return memory


def run(memory, candidates=THREE, **more):
    return memory.graphs.recommend.invoke({**ANA, "candidates": candidates, **more})


def ids(output):
    return [each["item_id"] for each in output["recommendations"]]


def memories(request):
    return {json.loads(t): int(n) for n, t in re.findall(r"^\[(\d+)\] (.*)$", request.input, re.M)}


def scoring(points, citing=None, reason=None):
    """A recommender that gives these points by title, 5 otherwise, and cites by words."""

    def entry(request, line):
        title = line.split('"')[1].partition(";")[0]
        cited = [n for text, n in memories(request).items() if citing and citing in text]
        said = f"{title} suits you." if reason is None else reason
        return {"memories": cited, "reason": said, "score": points.get(title, 5)}

    return lambda request: {"scores": {n: entry(request, t) for n, t in request.lines.items()}}


@pytest.fixture
def open_films(open_modelled):
    """Interactions are shown as they are: other tests cover their distillation."""
    return lambda **settings: stocked(
        open_modelled(settings={"distilled_interactions": 0, "background": False, **settings})
    )


@pytest.fixture
def films(open_films):
    return open_films()


def test_with_no_model_each_candidate_comes_back_once_as_plain_json(memory):
    output = run(stocked(memory))
    assert sorted(ids(output)) == sorted(THREE)
    assert (output["fault"], output["usage"]["calls"]) == (None, 0)
    assert not any(each["generated"] for each in output["recommendations"])
    assert json.loads(json.dumps(output)) == output
    assert ids(run(memory, k=2)) == ids(output)[:2]
    assert sorted(ids(run(memory, None))) == ["airplane", "arrival", "heat", "ring"]
    assert ids(run(memory, [])) == []


def test_bad_input_is_refused_before_any_model_is_called(open_films, server):
    memory = open_films(max_k=3)
    memory.remove_items(["heat"])
    for given, error, words in [
        ({"candidates": ["ring", "dune"]}, NotFoundError, "'dune'.*add_items"),
        ({"candidates": ["heat"]}, NotFoundError, "'heat'"),
        ({"candidates": ["ring", "saw", "ring"]}, InvalidInputError, "'ring'.*once"),
        ({"candidates": [None]}, InvalidInputError, "candidates"),
        ({"candidates": [*THREE, "saw"]}, LimitError, "max_k"),
        ({"k": 0}, InvalidInputError, "k must"),
        ({"k": 4}, LimitError, "max_k"),
        ({"instruction": 7}, InvalidInputError, "instruction"),
        ({"instruction": "x" * 40_000}, LimitError, "max_query_bytes"),
        ({"as_of": "soon"}, InvalidInputError, "as_of"),
        ({"user_id": ""}, InvalidInputError, "user_id"),
    ]:
        with pytest.raises(error, match=words):
            run(memory, **given)
    assert server.requests == []


def test_an_empty_catalogue_is_an_error(memory):
    with pytest.raises(NotFoundError, match="add_items"):
        run(memory, None)


def test_the_model_orders_and_explains_with_the_users_own_evidence(films, server):
    server.queue("recommender", scoring({"Airplane!": 9, "The Ring": 7, "Arrival": 1}, "Saw"))
    output = run(films, instruction="Something light")
    assert ids(output) == ["airplane", "ring", "arrival"]
    first = output["recommendations"][0]
    assert (first["reason"], first["generated"]) == ("Airplane! suits you.", True)
    assert [hit["title"] for hit in first["evidence"]] == ["Saw"]
    assert all(0 <= each["score"] <= 1 for each in output["recommendations"])
    (request,) = server.requests
    assert "2024-03-03 rated 1 of 5: Saw" in memories(request)
    assert request.input.endswith('Request: "Something light"')
    assert request.schema["properties"]["scores"]["required"] == ["1", "2", "3"]


def test_the_prior_decides_ties_and_stands_in_for_a_missing_reason(films, open_memory, server):
    server.queue("recommender", scoring({}, reason=""))
    judged, plain = (run(memory)["recommendations"] for memory in (films, open_memory()))
    for field in ("item_id", "reason"):
        assert [each[field] for each in judged] == [each[field] for each in plain]


@pytest.mark.parametrize(
    "reason", ["A child's death is central, so skip it.", "Lighter than Arrival.", "Ça va plaire."]
)
def test_a_reason_stands_though_it_shares_no_word_with_what_was_shown(films, server, reason):
    server.queue("recommender", scoring({}, reason=reason))
    assert [each["reason"] for each in run(films)["recommendations"]] == [reason] * 3


def test_the_recommender_is_told_the_date(films, server):
    server.always("recommender", scoring({}))
    run(films, as_of="2024-06-30")
    assert "Today: 2024-06-30" in server.requests[0].input


@pytest.mark.slow
@pytest.mark.parametrize(
    "bad",
    [
        "I would watch Arrival.",
        {"scores": {"1": {"score": 9}}},
        {"scores": [{"candidate": number, "score": 9} for number in (1, 2, 2, 3)]},
        {"scores": {number: {"score": 90} for number in "123"}},
        {"scores": {number: {"score": 9, "memories": [99]} for number in "123"}},
    ],
)
def test_after_two_bad_replies_the_prior_is_kept(films, open_memory, server, bad):
    server.queue("recommender", bad, bad, bad, scoring({"The Ring": 10}))
    kept = run(films)
    assert kept["recommendations"] == run(open_memory())["recommendations"]
    assert (kept["fault"]["kind"], kept["usage"]["failures"]) == ("bad_reply", 1)
    retried = run(films)
    assert (ids(retried)[0], retried["fault"], retried["usage"]["calls"]) == ("ring", None, 2)


def test_an_outage_keeps_the_prior_and_warns(films, server):
    server.always("recommender", Fault(401))
    with pytest.warns(RuntimeWarning, match="no model"):
        output = run(films)
    assert sorted(ids(output)) == sorted(THREE)
    assert output["fault"]["kind"] != "bad_reply"


def test_many_candidates_go_in_bounded_batches_and_all_come_back(films, server):
    many = [f"reel{number}" for number in range(70)]
    films.add_items([{"id": id, "title": id} for id in many])
    server.always("recommender", scoring({}))
    output = run(films, many)
    assert [len(request.lines) for request in server.requests] == [20, 20, 20]
    assert sorted(ids(output)) == sorted(many)
    assert [each["generated"] for each in output["recommendations"]] == [True] * 60 + [False] * 10
    assert len(ids(run(films, None, k=3))) == 3
    assert len(server.requests) == 4


def test_a_user_with_no_memories_and_no_request_costs_no_call(films, server):
    assert len(ids(run(films, user_id="new"))) == 3
    assert server.requests == []
    run(films, user_id="new", instruction="A comedy")
    assert server.calls("recommender") == 1


def test_no_other_users_words_reach_a_prompt_a_reason_or_the_evidence(open_modelled, server):
    memory = stocked(open_modelled(settings={"background": False}))
    secret = "Zanzibar"
    for user in ("ben", "cy", "di"):
        liked = [rating(id, 5, 1, user, text=f"Saw it in {secret}.") for id in ("alien", *THREE)]
        memory.observe(liked)
    memory.add_facts([f"I love science fiction from {secret}."], user_id="ben")
    memory.add_facts([f"I watch films in {secret}."], namespace="work", **ANA)
    server.always("recommender", scoring({}, citing=":"))
    assert secret in json.dumps(run(memory, user_id="ben"))
    before = len(server.requests)
    output = run(memory, instruction="Science fiction")
    assert server.requests[before:]
    assert not any(secret in request.text for request in server.requests[before:])
    assert secret not in json.dumps(output)


def test_nothing_after_as_of_and_nothing_of_the_assistants_is_shown(films, server):
    films.add_facts(["I have gone off science fiction."], at="2024-04-01", **ANA)
    said = [{"role": "assistant", "content": "You might enjoy horror."}]
    films.remember(said, at="2024-03-01", **ANA)
    run(films, instruction="Science fiction or horror", as_of="2024-03-02")
    shown = list(memories(server.requests_of("recommender")[0]))
    assert shown == ["2024-03-01 rated 5 of 5: Alien", "2024-03-02 rated 5 of 5: Solaris"]


def test_interactions_are_distilled_once_and_their_notes_are_shown(open_modelled, server):
    memory = stocked(open_modelled(settings={"background": False}))
    taste = "The user likes science fiction."

    server.always("extractor", facts(fact(taste, 1, 2, likes=True, attribute="science fiction")))
    server.always("recommender", scoring({}, citing=f"inferred: {taste}"))
    output = run(memory)
    assert output["usage"]["calls"] == len(server.requests) > server.calls("recommender")
    (note,) = output["recommendations"][0]["evidence"]
    assert {memory.get(id, **ANA).title for id in note["source_ids"]} == {"Alien", "Solaris"}
    assert run(memory)["usage"]["by_agent"].keys() == {"recommender"}


def chained(open_films, server, **settings):
    memory = open_films(policy=ONLY_LINKS, **settings)
    server.always("linker", linking(*pairwise(CHAIN)))
    memory.add_facts(CHAIN, at="2024-03-05", **ANA)
    return memory


def test_two_hops_reach_the_synthesizer_and_its_pieces_keep_their_notes(open_films, server):
    memory = chained(open_films, server)
    text = "My uncle Teo ran a planetarium."
    piece = {"text": f"I love space films. {text}", "notes": [1, 2]}
    server.queue("synthesizer", {"evidence": [piece]})
    server.queue("recommender", scoring({}, citing="note: I love space films. My uncle"))
    output = run(memory, instruction="space films")
    (request,) = server.requests_of("synthesizer")
    assert [request.quoted(number)[0] for number in request.lines] == CHAIN[:3]
    evidence = output["recommendations"][0]["evidence"]
    assert [(hit["layer"], hit["text"]) for hit in evidence] == [("note", t) for t in CHAIN[:2]]


def test_a_failed_synthesis_leaves_the_notes_as_they_are(open_films, server):
    memory = chained(open_films, server)
    server.always("synthesizer", "Bees!")
    output = run(memory, instruction="space films")
    assert f"2024-03-05 note: {CHAIN[2]}" in memories(server.requests_of("recommender")[0])
    assert (output["fault"], output["usage"]["by_agent"]["synthesizer"]["failures"]) == (None, 1)


def test_the_link_retrieval_ablation_follows_no_link(open_films, server):
    run(chained(open_films, server, ablations=["link_retrieval"]), instruction="space films")
    shown = memories(server.requests_of("recommender")[0])
    assert [line for line in shown if " note: " in line] == [f"2024-03-05 note: {CHAIN[0]}"]
    assert server.calls("synthesizer") == 0


def test_feedback_changes_the_evidence(memory):
    stocked(memory)
    said = ["I love science fiction about first contact.", "I enjoy slow science fiction films."]
    memory.remember([{"role": "user", "content": text} for text in said], at="2024-03-05", **ANA)
    request = "science fiction"

    def evidence():
        (only,) = run(memory, ["arrival"], instruction=request)["recommendations"]
        return [hit["id"] for hit in only["evidence"]]

    before = evidence()
    for _ in range(5):
        memory.feedback(request, useful=[before[-1]], useless=[before[0]], **ANA)
    after = evidence()
    assert after.index(before[-1]) < after.index(before[0])
