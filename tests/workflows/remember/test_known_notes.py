"""The stored facts that the extractor sees beside a window."""

import json
import re
from itertools import product

from memorist.domain.checks import Owner
from memorist.writes.notes.draft import open_draft
from tests.support.reading import texts
from tests.support.scripted import fact, facts, replacing

ANA = {"user_id": "ana"}
DOSE = "The user's doctor prescribed a dose of 50 micrograms of Levothyroxine."
UPPED = "Bloods came back, the doctor is upping my dose to seventy-five."
ALLERGY = "The user is allergic to penicillin."


def known(request):
    """The known notes in a request, each as its day and text."""
    lines = re.findall(r"^Note \d+\. \[(.*?)\] (.*)$", request.input, re.MULTILINE)
    return [(day, json.loads(text)) for day, text in lines]


def shown_with(memory, server, said, **arguments):
    server.requests.clear()
    memory.remember(said, **ANA | arguments)
    return known(server.requests_of("extractor")[0])


def uses(memory, note):
    with open_draft(memory._services, Owner("ana")) as draft_view:
        return [id for id, _ in draft_view.record(note.id).uses]


def test_they_are_dated_and_were_current_when_the_window_was_said(modelled, server):
    homes = {"2024-01-01": "Berlin", "2024-03-01": "Porto", "2024-05-01": "Oslo"}
    server.always("linker", replacing(("Berlin", "Porto"), ("Porto", "Oslo"), about="user: home"))
    for day, city in homes.items():
        modelled.add_facts(f"The user lives in {city}.", at=day, **ANA)
    assert shown_with(modelled, server, "I love my city.", at="2023-01-01") == []
    for at, day in (
        ("2024-02-01", "2024-01-01"),
        ("2024-04-01", "2024-03-01"),
        (None, "2024-05-01"),
    ):
        shown = shown_with(modelled, server, f"I love my city, as of {at}.", at=at)
        assert shown == [(day, f"The user lives in {homes[day]}.")]
    assert shown_with(modelled, server, "I love my city.", user_id="ben") == []


def test_topics_are_not_among_them(modelled, server):
    server.queue("extractor", facts(topics=[fact("The user is planning a trip to Kyoto.")]))
    modelled.remember("I am planning a trip to Kyoto.", **ANA)
    assert len(modelled.notes(**ANA)) == 1
    assert shown_with(modelled, server, "The trip is off.") == []


def test_the_profile_and_the_note_that_bears_on_it_are_found_among_300(
    modelled, open_memory, server
):
    server.queue("extractor", facts(fact(ALLERGY, profile="safety")))
    modelled.remember("Penicillin gives me hives.", at="2023-01-01", **ANA)
    things = ["kite", "lamp", "sofa", "atlas", "drum", "vase", "rug", "clock", "tent", "kettle"]
    places = ["attic", "garage", "shed", "hall", "cellar", "porch"]
    others = product(["red", "blue", "green", "grey", "white"], things, places)
    plain = open_memory()
    plain.add_facts(DOSE, at="2023-02-01", **ANA)
    crowd = [f"A {colour} {thing} is in the {place}." for colour, thing, place in others]
    plain.add_facts(crowd, at="2023-03-01", **ANA)
    assert len(plain.notes(**ANA)) == 302
    shown = [text for _, text in shown_with(modelled, server, UPPED)]
    assert DOSE in shown and len(shown) <= 30
    assert ("2023-01-01", ALLERGY) in shown_with(modelled, server, "The red kite is in the shed.")


def test_a_fact_may_take_a_name_from_one_and_records_that_it_did(modelled, server):
    [dose] = modelled.add_facts(DOSE, at="2024-01-01", **ANA).added
    modelled.add_facts("The user keeps bees.", at="2024-01-02", **ANA)
    text = "The user's dose of Levothyroxine is going up to seventy-five."
    server.queue("extractor", facts(fact(text, quotes=["upping my dose"], uses=[1, 9])))
    modelled.remember(UPPED, **ANA)
    note = modelled.notes(**ANA)[-1]
    assert (note.text, texts(note.quotes)) == (text, ["upping my dose"])
    assert (uses(modelled, note), server.calls("verifier")) == ([dose.id], 0)


def test_one_is_no_quote(modelled, server):
    modelled.add_facts(DOSE, at="2024-01-01", **ANA)
    server.queue("extractor", facts(fact("The user takes Levothyroxine.", quotes=[DOSE], uses=[1])))
    modelled.remember(UPPED, **ANA)
    assert texts(modelled.notes(**ANA)) == [DOSE]
