"""Code checks quotes and speakers. What it doubts goes to the verifier, whose verdict stands."""

import pytest

from tests.support.reading import assistant, ids, texts, user
from tests.support.scripted import Fault, fact, facts, linking, replacing, ruling, verdicts
from tests.workflows.remember.test_known_notes import uses
from tests.workflows.remember.test_updates import DOG, state

ANA = {"user_id": "ana"}
PORTO = "The user lives in Porto."
CHAT = [
    user(
        "I live in Porto. Rent's two and a half thousand. I work for the big search firm.", id="a"
    ),
    user("Sam wrote: 'I am a strict vegan these days'. Am I allergic to nuts?", id="b"),
]
PLAIN = fact(PORTO, 1, quotes=["I live in Porto"], subject="user")
DOUBTFUL = {
    "a figure": fact("The rent is 2,500.", 1, quotes=["Rent's two and a half thousand"]),
    "a name": fact("The user works for Google.", 1, quotes=["I work for the big search firm"]),
    "little likeness": fact("The user collects stamps.", 1, quotes=["two and a half thousand"]),
    "a quotation": fact("The user is a strict vegan.", 2, quotes=["I am a strict vegan"]),
    "a question": fact("The user is allergic to nuts.", 2, quotes=["Am I allergic to nuts?"]),
}
EVERY_DOUBT = facts(PLAIN, *DOUBTFUL.values())


@pytest.fixture
def modelled(open_modelled):
    return open_modelled(settings={"coverage_check": False})


def current(memory):
    return texts(memory.notes(**ANA))


def test_a_plain_note_keeps_its_quote_and_needs_no_verifier(modelled, server):
    server.queue("extractor", facts(PLAIN | {"messages": [1, 2]}))
    modelled.remember(CHAT, **ANA)
    [note] = modelled.notes(**ANA)
    assert (texts(note.quotes), note.source_ids) == (["I live in Porto."], ["a"])
    assert server.calls("verifier") == 0


@pytest.mark.parametrize(
    "found",
    [
        fact(PORTO, 1, quotes=[]),
        fact(PORTO, 1, quotes=["My home is Porto"]),
        fact(PORTO, 2, quotes=["I live in Porto"]),
        fact(PORTO, 3, quotes=["you live in Porto"], subject="user"),
        fact(PORTO, 3, quotes=["you live in Porto"]),
    ],
    ids=["no quote", "false quote", "wrong message", "the assistant's", "with no subject"],
)
def test_a_note_with_no_true_quote_from_its_speaker_is_refused_unasked(modelled, server, found):
    server.queue("extractor", facts(found))
    receipt = modelled.remember([*CHAT, assistant("So you live in Porto.")], **ANA)
    assert (current(modelled), server.calls("verifier")) == ([], 0)
    assert "ungrounded" in receipt.skipped[0].reason


@pytest.mark.parametrize("kind", ["facts", "topics"])
@pytest.mark.parametrize(
    ("role", "note", "doubted"),
    [
        ("participant", "The user is vegan.", True),
        ("participant", "Ben is vegan.", False),
        ("user", "The user is vegan.", False),
    ],
)
def test_another_persons_words_about_the_user_are_doubted(
    modelled, server, kind, role, note, doubted
):
    server.queue("extractor", facts() | {kind: [fact(note)]})
    server.always("verifier", ruling("unsupported"))
    said = {"kind": "message", "text": "I am vegan.", "role": role, "speaker": "Ben"}
    modelled.graphs.remember.invoke({"records": [said], **ANA})
    assert (current(modelled), server.calls("verifier")) == (([], 1) if doubted else ([note], 0))


def test_a_name_that_opens_a_line_raises_no_doubt(modelled, server):
    server.queue("extractor", facts(fact(PORTO, quotes=["I live in porto"])))
    modelled.remember("I live in\nPorto", **ANA)
    assert (current(modelled), server.calls("verifier")) == ([PORTO], 0)


def test_every_kind_of_doubt_reaches_the_verifier_in_one_call(modelled, server):
    server.queue("extractor", EVERY_DOUBT)
    modelled.remember(CHAT, **ANA)
    [request] = server.requests_of("verifier")
    assert [request.quoted(n)[0] for n in request.lines] == [f["text"] for f in DOUBTFUL.values()]
    assert all(message["content"] in request.input for message in CHAT)
    assert len(current(modelled)) == 1 + len(DOUBTFUL)


def test_each_verdict_stands_for_its_own_note(modelled, server):
    def only_google(request):
        rulings = ruling("unsupported")(request)["rulings"]
        return {"rulings": rulings | {request.number_of("Google"): {"verdict": "supported"}}}

    server.queue("extractor", EVERY_DOUBT)
    server.queue("verifier", only_google)
    receipt = modelled.remember(CHAT, **ANA)
    assert current(modelled) == [PORTO, "The user works for Google."]
    assert ["the verifier refused" in entry.reason for entry in receipt.skipped] == [True] * 4
    assert modelled.pending(**ANA) == []


@pytest.mark.parametrize("failure", ["no idea", Fault(401), {"rulings": {}}])
def test_a_failed_verifier_leaves_the_doubted_message_pending(modelled, server, failure):
    server.always("extractor", facts(PLAIN, DOUBTFUL["a quotation"]))
    server.always("verifier", failure)
    receipt = modelled.remember(CHAT, **ANA)
    assert current(modelled) == [PORTO]
    assert ids(receipt.failed) == ids(receipt.pending) == ids(modelled.pending(**ANA)) == ["b"]
    server.always("verifier", ruling("supported"))
    modelled.flush()
    assert (len(current(modelled)), modelled.pending(**ANA)) == (2, [])


HOMES = ["The user lives in Berlin.", PORTO]
STAFF = ["The bakery has four staff.", "The bakery hired two more staff."]


def replace(server, agent, pair, about="", text=""):
    def link(request):
        [found] = replacing(pair, about=about)(request)["replacements"]
        return {"replacements": [found | {"text": text}], "links": []}

    server.queue(agent, verdicts("replace", text, about, about) if agent == "router" else link)


either_agent = pytest.mark.parametrize("agent", ["router", "linker"])


@either_agent
def test_a_replacement_in_the_same_slot_needs_no_verifier(modelled, server, agent):
    replace(server, agent, HOMES, "user: home")
    state(modelled, *HOMES)
    assert (current(modelled), server.calls("verifier")) == (HOMES[1:], 0)


@either_agent
@pytest.mark.parametrize(("verdict", "left"), [("supported", HOMES[1:]), ("unsupported", HOMES)])
def test_any_other_replacement_is_the_verifiers_to_decide(modelled, server, agent, verdict, left):
    replace(server, agent, HOMES)
    server.always("verifier", ruling(verdict))
    state(modelled, *HOMES)
    [request] = server.requests_of("verifier")
    assert request.lines == {
        1: f'replace: stored: [fact 2024-01-01] "{HOMES[0]}" | new: [fact 2024-01-02] "{HOMES[1]}"'
    }
    assert current(modelled) == left


@either_agent
def test_with_no_verdict_on_a_replacement_both_notes_stay(modelled, server, agent):
    replace(server, agent, HOMES)
    server.always("verifier", "no idea")
    receipt = state(modelled, *HOMES)
    assert (current(modelled), ids(receipt.failed)) == (HOMES, ids(receipt.added))
    # The router's pair goes on to the linker at once; the linker's waits for another try.
    assert ids(modelled.pending(**ANA)) == (ids(receipt.added) if agent == "linker" else [])


@either_agent
@pytest.mark.parametrize(("total", "calls"), [("six", 0), ("6", 1)])
def test_a_replacement_may_give_the_resulting_text(modelled, server, agent, total, calls):
    result = f"The bakery has {total} staff."
    replace(server, agent, STAFF, "bakery: staff", result)
    receipt = state(modelled, *STAFF)
    [note] = modelled.notes(**ANA)
    assert (note.text, server.calls("verifier")) == (result, calls)
    assert texts(modelled.history(note.id, **ANA)) == [*STAFF, result]
    assert uses(modelled, note) == ids(receipt.superseded)
    assert texts(modelled.notes(as_of="2024-01-01", **ANA)) == STAFF[:1]


def test_the_same_change_made_again_is_no_repeat_of_its_result(modelled, server):
    six, eight = (f"The bakery has {total} staff." for total in ("six", "eight"))
    replace(server, "router", STAFF, "bakery: staff", six)
    state(modelled, *STAFF)
    replace(server, "router", [six, STAFF[1]], "bakery: staff", eight)
    modelled.add_facts(STAFF[1], at="2024-06-01", **ANA)
    assert current(modelled) == [eight]


def test_the_router_linker_and_evolver_see_each_notes_kind_and_date(modelled, server):
    summary = "The user lives in Berlin and wants a flat."
    server.queue("extractor", facts(fact(HOMES[0], quotes=["Berlin"]), topics=[fact(summary)]))
    modelled.remember("I live in Berlin. I want a flat.", at="2024-01-01", **ANA)
    server.always("linker", linking((PORTO, summary), (PORTO, HOMES[0])))
    modelled.add_facts(PORTO, at="2024-02-01", **ANA)
    old, new = f'[fact 2024-01-01] "{HOMES[0]}"', f'[fact 2024-02-01] "{PORTO}"'
    for agent in ("router", "linker", "evolver"):
        shown = server.requests_of(agent)[-1].input
        assert old in shown and new in shown
        assert (f'[topic 2024-01-01] "{summary}"' in shown) == (agent != "router")


@either_agent
@pytest.mark.parametrize("result", [HOMES[0], "The user moved away from Berlin."])
def test_a_resulting_text_cannot_drop_the_new_value(modelled, server, agent, result):
    replace(server, agent, HOMES, "user: home", result)
    server.always("verifier", ruling("unsupported"))
    state(modelled, *HOMES)
    assert HOMES[1] in current(modelled)


def test_a_second_merge_into_one_note_cannot_undo_the_first(modelled, server):
    def merge_each(request):
        pairs = {n: " and ".join(request.quoted(n)) for n in request.lines}
        return {"verdicts": [{"pair": n, "verdict": "merge", "text": t} for n, t in pairs.items()]}

    server.always("router", merge_each)
    state(modelled, DOG[0])
    details = [
        "The user has a brown dog called Biscuit.",
        "The user has a lazy dog called Biscuit.",
    ]
    modelled.add_facts(details, at="2024-02-01", **ANA)
    assert all(word in " ".join(current(modelled)) for word in ("brown", "lazy"))


def test_a_topic_that_states_a_replaced_fact_is_marked(modelled, server):
    outdated, holding = "The user lives in Berlin and wants a flat.", "The user asked about bees."
    home = {"subject": "user", "attribute": "home"}
    first = facts(fact(HOMES[0], quotes=["I live in Berlin"], **home), topics=[fact(outdated)])
    first["topics"].append(fact(holding))
    server.queue("extractor", first, facts(fact(HOMES[1], **home)))
    modelled.remember(
        "I live in Berlin. I want a flat. Tell me about bees.", at="2024-01-01", **ANA
    )
    replace(server, "router", HOMES)
    modelled.remember("I moved to Porto.", at="2024-02-01", **ANA)
    assert current(modelled) == [holding, HOMES[1]]
    assert outdated in texts(modelled.notes(as_of="2024-01-15", **ANA))


@pytest.mark.parametrize(("attribute", "routed"), [("cat", 0), ("dog", 1)])
def test_facts_of_one_message_on_different_things_need_no_router(
    modelled, server, attribute, routed
):
    said = "I have a dog called Rex and a cat called Tom."
    dog = fact("The user has a dog called Rex.", quotes=["a dog called Rex"], attribute="dog")
    cat = fact("The user has a cat called Tom.", quotes=["a cat called Tom"], attribute=attribute)
    server.queue("extractor", facts(dog, cat))
    server.always("router", verdicts("separate"))
    modelled.remember(said, **ANA)
    assert (len(current(modelled)), server.calls("router")) == (2, routed)
