"""The synthesizer condenses linked notes, and can neither invent nor lose a source."""

import re
from datetime import date

import pytest

from memorist.agents.replies import BadReplyError
from memorist.agents.synthesizer import ShownNote, Subgraph, Synthesis, Synthesizer
from tests.support.reading import texts
from tests.support.scripted import Fault, citing
from tests.support.shelf import day

pytestmark = pytest.mark.slow

NOTES = [
    "The user's sister is Rita.",
    "Rita lives in Tromsø.",
    "Rita has 2 huskies.",
    "Rita does not eat fish.",
    "Rita teaches geography.",
]
QUESTION = "Where does my sister live?"
JOINED = "The user's sister Rita lives in Tromsø."


def piece(text, *words):
    return lambda request: {
        "evidence": [{"text": text, "notes": [request.number_of(word) for word in words]}]
    }


def state(shelf, text, at=0):
    return shelf.note(text, shelf.say(text, kind="fact", role=None, at=day(at)), day(at))


@pytest.fixture
def notes(shelf):
    ids = [state(shelf, text) for text in NOTES]
    for other in ids[1:]:
        shelf.link(ids[0], other, day(5))
    return ids


def shown(server):
    """The lines that follow the profile."""
    found = server.requests_of("responder")[-1].input.rpartition("What the search found:")[2]
    return re.findall(r"^\d+\. (.*)$", found, re.MULTILINE)


def test_a_citation_of_a_piece_resolves_to_its_notes_and_their_sources(notes, modelled, server):
    server.queue("synthesizer", piece(JOINED, "sister is", "Tromsø"))
    server.queue("responder", citing(JOINED, "In Tromsø."))
    answer = modelled.answer(QUESTION, user_id="ana")
    assert [hit.id for hit in answer.citations] == notes[:2]
    sources = {source.id: source.text for source in modelled.sources(user_id="ana")}
    assert [sources[hit.source_ids[0]] for hit in answer.citations] == NOTES[:2]
    assert any(line.endswith(JOINED) for line in shown(server)) and len(shown(server)) < len(NOTES)
    assert answer.usage.by_agent["synthesizer"].calls == 1
    assert server.requests_of("synthesizer")[0].input.count('complementary "related"') == 4


@pytest.mark.parametrize(
    ("step", "calls"),
    [
        ("no JSON", 2),
        ({"evidence": [{"text": JOINED, "notes": [99]}]}, 2),
        ({"evidence": [{"text": JOINED, "notes": []}]}, 2),
        (piece("Rita lives in Bergen.", "Tromsø"), 2),
        ({"evidence": []}, 1),
        (Fault(401), 1),
    ],
)
def test_when_it_fails_the_plain_hits_are_used(notes, modelled, server, step, calls):
    server.always("synthesizer", step)
    server.queue("responder", citing("Tromsø", "In Tromsø."))
    answer = modelled.answer(QUESTION, user_id="ana")
    assert texts(answer.citations) == [NOTES[1]] and answer.generated
    assert (server.calls("synthesizer"), len(shown(server))) == (calls, len(NOTES))


def test_a_note_that_seems_to_answer_stays_though_it_was_left_out(notes, modelled, server):
    server.queue("synthesizer", piece("Rita teaches geography.", "geography"))
    modelled.answer("Does Rita eat fish?", user_id="ana")
    assert any(NOTES[3] in line for line in shown(server))


def test_a_superseded_note_stays_marked(notes, shelf, modelled, server):
    shelf.supersede(notes[1], state(shelf, "Rita lives in Cadiz.", 9), day(9))
    server.queue("synthesizer", piece(JOINED, "sister is", "Tromsø"))
    modelled.answer(QUESTION, user_id="ana")
    assert next(line for line in shown(server) if JOINED in line) == (
        f'[2024-01-01, partly superseded] {JOINED} [superseded: "{NOTES[1]}"; '
        'current (2024-01-10): "Rita lives in Cadiz."]'
    )


@pytest.mark.parametrize(
    ("policy", "arguments"),
    [({}, {"k": 3}), ({}, {"as_of": day(4)}), ({"synthesis_notes": 0}, {})],
)
def test_it_is_not_called_without_enough_linked_notes(
    notes, open_modelled, server, policy, arguments
):
    open_modelled(settings={"policy": policy}).answer(QUESTION, user_id="ana", **arguments)
    assert (server.calls("synthesizer"), server.calls("responder")) == (0, 1)


def test_it_is_not_called_for_notes_that_do_not_bear_on_the_question(notes, modelled, server):
    modelled.answer("When is the boiler due for a service?", user_id="ana")
    assert (server.calls("synthesizer"), server.calls("responder")) == (0, 1)


def check(text, stated):
    notes = [ShownNote(text=note, said_on=date(2024, 5, 10)) for note in (*stated, *NOTES)]
    reply = Synthesis(evidence=[{"text": text, "notes": list(range(1, len(stated) + 1))}])
    Synthesizer().check(Subgraph(question=QUESTION, notes=notes, links=[]), reply)


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        (JOINED, NOTES[:2]),
        ("Rita, who lives in Tromsø, has two huskies and does not eat fish.", NOTES[1:4]),
        ("Rita ran a marathon in May 2024.", ["Rita ran a marathon on 2024-05-03."]),
        ("Rita ran a marathon on 9 May 2024.", ["Rita ran a marathon yesterday [2024-05-09]."]),
        ("Rita swims on Mondays and does not eat fish.", ["Rita swims on Mondays.", NOTES[3]]),
        ("丽塔住在北京，养了两只猫。", ["丽塔住在北京。", "丽塔养了两只猫。"]),
    ],
)
def test_a_faithful_piece_passes(text, stated):
    check(text, stated)


@pytest.mark.parametrize(
    ("text", "stated"),
    [
        ("Marta lives in Tromsø.", [NOTES[1]]),
        ("Rita has 3 huskies.", [NOTES[2]]),
        ("Rita has lived in Tromsø since March 2019.", [NOTES[1]]),
        ("Rita ran on 3 April 2024.", ["Rita ran in April 2024."]),
        ("Rita swims on Fridays.", ["Rita swims on Mondays."]),
    ],
)
def test_a_piece_with_a_name_number_or_date_of_its_own_is_refused(text, stated):
    with pytest.raises(BadReplyError, match="name or number"):
        check(text, stated)
