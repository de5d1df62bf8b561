"""`context` and `answer` show which value is current, and spare what still holds."""

import pytest

from tests.support.reading import texts
from tests.support.scripted import fact, facts, verdicts

pytestmark = pytest.mark.slow

OLD, NEW = "The user works at Acme.", "The user works at Birch."
PET = "The user keeps a tortoise called Mabel."
SENTENCES = "I work at Acme. I keep a tortoise called Mabel. My bicycle is green."
ONE_SENTENCE = "I work at Acme and I keep a tortoise called Mabel."
WHERE = "Where do I work?"


@pytest.fixture
def changed_job(modelled, server, open_memory):
    """Stores a first message and its notes, then a new job. Gives the store with no model."""

    def replace_job(request):
        about = dict.fromkeys(("stored_about", "new_about"), "user: employer")
        reply = verdicts("replace", **about)(request)
        for verdict in reply["verdicts"]:
            line = request.lines[verdict["pair"]]
            if "Acme" not in line or "Birch" not in line:
                verdict["verdict"] = "separate"
        return reply

    def store(message, *others):
        slot = {"subject": "user", "attribute": "employer"}
        pets = [fact(text, quotes=["I keep a tortoise called Mabel"]) for text in others]
        server.always("router", replace_job)
        server.queue("extractor", facts(fact(OLD, quotes=["I work at Acme"], **slot), *pets))
        modelled.remember(message, user_id="ana", session_id="one", at="2024-01-10")
        server.queue("extractor", facts(fact(NEW, **slot)))
        modelled.remember("I now work at Birch.", user_id="ana", session_id="two", at="2024-06-10")
        return open_memory()

    return store


def line_of(memory, words, query=WHERE, **filters):
    lines = memory.context(query, user_id="ana", **filters).text.splitlines()
    return next(line for line in lines if f"user: {words}" in line)


def test_an_old_message_is_marked_and_shown_with_the_current_value(changed_job):
    memory = changed_job("I work at Acme.")
    assert line_of(memory, "I work at Acme") == (
        f'- [2024-01-10 Wed, superseded] user: I work at Acme. [current (2024-06-10): "{NEW}"]'
    )
    assert "superseded" not in line_of(memory, "I now work")


def test_before_the_change_nothing_shows_it(changed_job):
    memory = changed_job("I work at Acme.")
    text = memory.context(WHERE, user_id="ana", as_of="2024-06-09").text
    assert "Acme" in text and "Birch" not in text and "superseded" not in text
    assert "Acme" in memory.answer(WHERE, user_id="ana", as_of="2024-06-09").text


def test_a_mark_does_not_show_what_the_filters_bar(changed_job):
    text = changed_job("I work at Acme.").context(WHERE, user_id="ana", exclude_session="two").text
    assert "superseded" in text and "Birch" not in text


@pytest.mark.parametrize(
    ("message", "outdated"), [(SENTENCES, "I work at Acme."), (ONE_SENTENCE, "I work at Acme")]
)
@pytest.mark.parametrize("others", [[], [PET]])
def test_only_the_outdated_part_of_a_message_is_marked(changed_job, message, outdated, others):
    memory = changed_job(message, *others)
    line = line_of(memory, message, "tortoise")
    assert ", partly superseded]" in line
    assert line.endswith(f'[superseded: "{outdated}"; current (2024-06-10): "{NEW}"]')
    assert "Mabel" in memory.answer("What is my tortoise called?", user_id="ana").text
    for question in (WHERE, "Do I work at Acme?"):
        answer = memory.answer(question, user_id="ana")
        assert "Birch" in answer.text and not answer.citations[0].superseded


def test_a_quoted_message_leaves_out_its_outdated_sentence(changed_job):
    answer = changed_job(SENTENCES, PET).answer("What colour is my bicycle?", user_id="ana")
    assert "green" in answer.text and "Acme" not in answer.text
    assert texts(answer.citations) == [SENTENCES]


def test_a_question_about_the_past_is_answered_with_the_old_value(changed_job):
    answer = changed_job("I work at Acme.").answer(
        "Where did I work in January 2024?", user_id="ana"
    )
    assert "Acme" in answer.text and answer.citations[0].superseded


def test_the_responder_is_told_the_current_value_even_if_it_is_no_hit(
    changed_job, modelled, server
):
    changed_job(SENTENCES, PET)
    modelled.answer("What colour is my bicycle?", user_id="ana", k=1)
    [line] = [one for one in server.requests_of("responder")[0].lines.values() if SENTENCES in one]
    assert "partly superseded" in line and NEW in line


def test_a_correction_overrules_its_part_of_a_message(changed_job):
    memory = changed_job(SENTENCES, PET)
    [note] = [note for note in memory.notes(user_id="ana") if note.text == PET]
    memory.correct(note.id, "The user keeps a tortoise called Myrtle.", user_id="ana")
    line = line_of(memory, SENTENCES, "tortoise")
    assert "partly superseded" in line and "Myrtle" in line
    assert "Myrtle" in memory.answer("Is my tortoise called Mabel?", user_id="ana").text
    assert "green" in memory.answer("What colour is my bicycle?", user_id="ana").text
    assert "Myrtle" not in memory.context("tortoise", user_id="ana", as_of="2024-07-01").text


def test_where_notes_are_not_wanted_the_current_value_is_its_message(changed_job):
    answer = changed_job("I work at Acme.").answer("Is it Acme?", user_id="ana", kinds=["message"])
    assert texts(answer.citations) == ["I now work at Birch."]
