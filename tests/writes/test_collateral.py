"""What rests on a forgotten thing goes. What merely saw it stays, unless it repeats its words."""

import re

import pytest

from tests.support.erasing import ANA, MARKER, SECRET, current, every_read, left_in, note_with
from tests.support.reading import assistant, ids, user
from tests.support.scripted import fact, facts, verbatim

pytestmark = pytest.mark.slow

CALL = """I keep bees on the roof.|My sister Clara lives in Lyon.|I drive a green Skoda.
I play the cello on Sundays.|My dentist is Dr Novak.|I am allergic to peanuts.
My cat is called Miso.|I work at Acme as a welder.|I run 5 km each morning.
My favourite film is Alien.|I studied physics in Graz.|My shoe size is 42.
I grow tomatoes in summer.|My landlord is Mr Okafor.|I speak Finnish fluently.
My bike is a red Brompton.|I donate blood twice a year.|My bank is Monzo.
I collect old maps.|My son Theo is 7."""
DOSE = "I take 50 micrograms of Levothyroxine."
UPPED = "She is upping it to seventy-five."


def test_one_message_of_a_call_takes_one_of_its_twenty_notes(modelled, open_memory, server):
    server.always("extractor", verbatim)
    said = re.split("[|\n]", CALL)
    turns = [(user(text, id=f"u{n}"), assistant(f"Noted ({n}).")) for n, text in enumerate(said)]
    modelled.remember([message for turn in turns for message in turn], **ANA, session_id="s")
    before, modelless = modelled.notes(**ANA), open_memory()
    assert len(before) == 20
    for number in (3, 6, 11):
        erasure = modelless.forget([f"u{number}"], **ANA)
        before = [note for note in before if note.source_ids != [f"u{number}"]]
        assert (len(erasure.notes), erasure.reverted_notes, erasure.pending) == (1, [], [])
        assert modelless.notes(**ANA) == before


@pytest.mark.parametrize(
    ("secret", "other", "harmless", "echo"),
    [
        (SECRET, "I keep bees.", "The user keeps bees.", "The user keeps bees and parrots."),
        ("The code is 4,471.", "I keep bees.", "The user keeps bees.", "The user keeps 4471 bees."),
        (
            "Ich habe eine Depression.",
            "Ich wohne in Graz.",
            "Der Nutzer hat eine Wohnung in Graz.",
            "Der Nutzer wohnt mit Depressionen in Graz.",
        ),
        ("我有糖尿病。", "我住在杭州。", "用户住在杭州。", "用户住在杭州，患糖尿病。"),
    ],
)
def test_a_note_that_repeats_it_falls_back_to_its_quotes(
    modelled, server, secret, other, harmless, echo
):
    for name, text in (("ana", harmless), ("ben", echo)):
        server.queue("extractor", facts(fact(text, 2)))
        modelled.remember([user(secret, id="m1"), user(other, id="m2")], user_id=name)
    [kept], [echoing] = modelled.notes(**ANA), modelled.notes(user_id="ben")
    assert modelled.forget(["m1"], **ANA).pending == []
    assert modelled.notes(**ANA) == [kept]
    assert "m2" in modelled.forget(["m1"], user_id="ben").pending
    [left] = modelled.history(echoing.id, user_id="ben")
    assert (left.text, left.change) == (other, "quoted")


def test_a_word_that_its_own_source_has_is_no_echo(modelled, server):
    server.queue("extractor", facts(fact("The user's neighbour has a parrot.", 2)))
    modelled.remember([user(SECRET, id="m1"), user("My neighbour has parrots.")], **ANA)
    before = modelled.notes(**ANA)
    modelled.forget(["m1"], **ANA)
    assert modelled.notes(**ANA) == before != []


@pytest.mark.parametrize("label", ["keywords", "situations", "attribute"])
def test_a_label_that_repeats_it_goes(modelled, server, folder, label):
    value = MARKER if label == "attribute" else [MARKER]
    server.queue("extractor", facts(fact("The user keeps bees.", 2, **{label: value})))
    modelled.remember([user(SECRET, id="m1"), user("I keep bees.")], **ANA)
    assert MARKER in modelled.notes(**ANA)[0].model_dump_json()
    modelled.forget(["m1"], **ANA)
    modelled.flush()
    assert "bees" in current(modelled)[0]
    assert MARKER not in every_read(modelled) and left_in(folder, []) == []


@pytest.mark.parametrize("target", ["source", "note"])
@pytest.mark.parametrize(
    ("text", "uses", "left"),
    [
        ("The user's dose goes up to seventy-five.", [1], []),
        ("The user's Levothyroxine goes up to seventy-five.", [], [UPPED]),
        ("The user's dose goes up to seventy-five.", [], None),
    ],
)
def test_a_later_note_that_was_shown_its_note(modelled, server, folder, target, text, uses, left):
    server.queue("extractor", facts(fact(DOSE)), facts(fact(text, uses=uses)))
    modelled.remember(user(DOSE, id="m1"), **ANA, at="2024-01-01")
    modelled.remember(user(UPPED, id="m2"), **ANA, at="2024-01-02")
    dose, _ = ids(modelled.notes(**ANA))
    erasure = modelled.forget(["m1" if target == "source" else dose], **ANA)
    assert current(modelled) == ([text] if left is None else left)
    assert ("m2" in erasure.pending) == (left is not None)
    modelled.flush()
    assert left_in(folder, [b"Levothyroxine", b"levothyroxine"]) == []


def test_a_word_is_followed_through_a_note_that_was_forgotten_first(modelled, server, folder):
    hops = ["I keep bees.", "I row on Sundays."]
    server.queue(
        "extractor",
        facts(fact(f"I keep bees, and {MARKER.title()}.", 2)),
        facts(fact(f"I row on Sundays, with {MARKER.title()}.")),
    )
    modelled.remember([user(SECRET, id="m1"), user(hops[0], id="m2")], **ANA, at="2024-01-01")
    modelled.remember(hops[1], **ANA, at="2024-01-02")
    for id in ("m2", "m1"):
        modelled.forget([id], **ANA)
    modelled.flush()
    assert current(modelled) == hops[1:] and left_in(folder, []) == []


def test_a_pinned_note_keeps_its_pin_and_loses_the_words(modelled, server):
    server.queue("extractor", facts(fact(f"The user keeps bees and {MARKER.title()}.", 1, 2)))
    modelled.remember([user(SECRET, id="m1"), user("I keep bees.")], **ANA)
    modelled.pin(note_with(modelled, "bees").id, **ANA)
    assert MARKER.title() in modelled.profile(**ANA).text
    modelled.forget(["m1"], **ANA)
    assert "I keep bees." in modelled.profile(**ANA).text
    assert MARKER not in every_read(modelled)
