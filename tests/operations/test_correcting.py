"""A correction is a new version that no model and no retraction overrules."""

import pytest

from memorist import InvalidInputError, NotFoundError
from tests.support.erasing import ANA, MARKER, SECRET, current, every_read, note_with, said
from tests.support.reading import ids, stored_bytes, texts, user
from tests.support.scripted import fact, facts, linking, replacing, verbatim, verdicts
from tests.support.twins import add_twin

OLD, NEW = "I live in Porto.", "I live in Porto Alegre."
BEES = "Ana keeps bees on the roof of her old garden"
REPLACE = verdicts("replace", stored_about="user: home", new_about="user: home")


@pytest.fixture
def note(modelled, server):
    """The note of OLD, distilled in one window with the secret, and then corrected."""
    server.always("extractor", verbatim)
    server.queue(
        "extractor", facts(fact(OLD, 1, subject="user", attribute="home"), fact(SECRET, 2))
    )
    chat = [user(OLD, id="m1"), user(SECRET, id="m2")]
    modelled.remember(chat, **ANA, session_id="s", at="2024-01-01")
    return modelled.correct(note_with(modelled, "Porto").id, NEW, **ANA, at="2024-01-03")


def homes(memory, **arguments):
    return [text for text in current(memory, **arguments) if "live" in text]


def outdated(memory):
    return {hit.id for hit in memory.recall("live in Porto", **ANA, k=20) if hit.superseded}


def test_it_is_a_new_version_with_a_source_of_its_own(modelled, note):
    assert (note.version, note.corrected, note.text, note.model) == (2, True, NEW, None)
    assert texts(modelled.history(note.id, **ANA)) == [OLD, NEW]
    assert modelled.get(note.source_ids[0], **ANA).text == NEW
    assert (homes(modelled), homes(modelled, as_of="2024-01-02")) == ([NEW], [OLD])
    assert outdated(modelled) == {"m1"}
    assert modelled.correct(note.id, NEW, **ANA) == note


@pytest.mark.parametrize("verdict", [REPLACE, verdicts("repeat"), verdicts("separate")])
def test_the_old_wording_from_before_it_does_not_overrule_it(modelled, server, note, verdict):
    server.always("router", verdict)
    modelled.remember([user(OLD, id="m3")], **ANA, session_id="late", at="2024-01-02")
    modelled.add_facts([OLD], **ANA, at="2024-01-02T12:00")
    modelled.consolidate()
    assert homes(modelled) == [NEW]
    assert modelled.get(note.id, **ANA).source_ids == note.source_ids
    assert {"m1", "m3"} <= outdated(modelled)


@pytest.mark.parametrize("again", [OLD, "The user lives in Porto."])
def test_it_survives_the_retraction_of_a_window_mate(modelled, server, note, again):
    modelled.forget(ids=["m2"], **ANA)
    assert (homes(modelled), homes(modelled, as_of="2024-01-02")) == ([NEW], [OLD])
    assert MARKER not in every_read(modelled)
    server.queue("extractor", facts(fact(again, 1, subject="user", attribute="home")))
    modelled.flush()
    [kept] = modelled.notes(**ANA)
    assert (kept.id, kept.corrected, kept.source_ids) == (note.id, True, note.source_ids)
    assert "m1" in outdated(modelled)


def test_relinking_does_not_let_an_earlier_statement_supersede_it(modelled, server, note):
    modelled.add_facts(["I live in Braga."], **ANA, at="2024-01-02")
    server.always("linker", replacing(("Alegre", "Braga"), about="user: home"))
    modelled.flush()
    assert NEW in homes(modelled)


@pytest.mark.parametrize("agent", ["router", "linker"])
@pytest.mark.parametrize("later", ["I live in Lisbon now.", OLD])
def test_what_is_said_later_supersedes_it(modelled, server, note, later, agent):
    server.always(agent, REPLACE if agent == "router" else replacing((NEW, later)))
    modelled.remember(later, **ANA, at="2025-06-01")
    assert (homes(modelled), homes(modelled, as_of="2025-01-01")) == ([later], [NEW])


def test_a_later_move_reaches_the_router_however_unlike_the_towns_are(modelled, server):
    server.always("router", REPLACE)
    [added] = modelled.add_facts(OLD, **ANA, at="2024-01-01").added
    modelled.correct(added.id, "I live in Braga.", **ANA, at="2024-02-01")
    modelled.add_facts("I live in Lisbon now.", **ANA, at="2025-06-01")
    assert current(modelled) == ["I live in Lisbon now."]


@pytest.mark.parametrize("by", ["correction", "replacement"])
def test_a_change_touches_only_its_own_fact(modelled, server, by):
    opened, cellos = "I opened a workshop in Bonfim.", "The conservatory sends me its cellos."
    moved = "I opened a workshop in Cedofeita."
    server.queue("extractor", facts(fact(opened), fact(cellos)))
    modelled.remember([user(f"{opened} {cellos}", id="m")], **ANA, at="2024-01-01")
    if by == "correction":
        modelled.correct(note_with(modelled, "Bonfim").id, moved, **ANA, at="2024-02-01")
    else:
        server.always("router", REPLACE)
        modelled.add_facts(moved, **ANA, at="2024-02-01")
    assert current(modelled) == [moved, cellos]

    hits = modelled.recall("Who sends me cellos?", **ANA)
    assert "cellos" in hits[0].text and not any(h.superseded for h in hits if "cellos" in h.text)
    hits = modelled.recall("Where is my workshop?", **ANA)
    assert hits[0].text == moved and all(h.superseded for h in hits if "Bonfim" in h.text)
    lines = modelled.context("Who sends me cellos?", **ANA).text.splitlines()
    [line] = [line for line in lines if f"{opened} {cellos}" in line]
    assert "partly superseded" in line and f'[superseded: "{opened}"' in line and moved in line


@pytest.mark.parametrize("beside", ["no note", "a topic", "a note that quotes it all"])
def test_the_rest_of_the_message_stays_current_however_it_was_noted(modelled, server, beside):
    opened, cellos = "I opened a workshop in Bonfim.", "The conservatory sends me its cellos."
    whole, moved = f"{opened} {cellos}", "I opened a workshop in Cedofeita."
    replies = {
        "no note": facts(fact(opened)),
        "a topic": facts(fact(opened), fact(cellos), topics=[fact("A cello workshop in Bonfim.")]),
        "a note that quotes it all": facts(*(fact(t, quotes=[whole]) for t in (opened, cellos))),
    }
    server.queue("extractor", replies[beside])
    modelled.remember([user(whole, id="m")], **ANA, at="2024-01-01")
    [note] = [note for note in modelled.notes(**ANA) if note.text == opened]
    modelled.correct(note.id, moved, **ANA, at="2024-02-01")
    assert not any("Bonfim" in text for text in texts(modelled.notes(**ANA)))
    hits = modelled.recall("Who sends me cellos?", **ANA)
    assert cellos in hits[0].text and not any(h.superseded for h in hits if cellos in h.text)
    hits = modelled.recall("Where is my workshop?", **ANA)
    assert hits[0].text == moved and all(h.superseded for h in hits if "Bonfim" in h.text)


def test_it_survives_the_source_that_it_corrected(modelled, note):
    modelled.correct(note.id, "I live in Braga.", **ANA, at="2024-01-04")
    modelled.forget(ids=["m1"], **ANA)
    assert texts(modelled.history(note.id, **ANA)) == [NEW, "I live in Braga."]
    assert note.source_ids[0] in outdated(modelled)


def test_forgetting_its_source_undoes_it(modelled, note):
    modelled.forget(ids=note.source_ids, **ANA)
    assert (homes(modelled), outdated(modelled)) == ([OLD], set())
    assert modelled.correct(note.id, NEW, **ANA).version == 2


def test_forgetting_the_note_takes_old_and_new(modelled, note):
    modelled.forget(ids=[note.id], **ANA)
    assert said(modelled) == [SECRET]


def test_a_superseded_note_is_corrected_in_its_place(modelled, server):
    server.always("linker", replacing(("Braga", "Porto")))
    [old] = modelled.add_facts([OLD], **ANA, at="2024-01-01").added
    [new] = modelled.add_facts(["I live in Braga."], **ANA, at="2024-01-02").added
    note = modelled.correct(old.id, NEW, **ANA)
    assert (note.text, note.superseded_by) == (NEW, new.id)
    assert homes(modelled) == ["I live in Braga."]


@pytest.mark.parametrize("call", ["correct", "forget"])
def test_a_merged_id_stands_for_the_note_that_took_it_in(memory, call):
    for text in (BEES, BEES.replace("the roof", "a roof")):
        add_twin(memory, text, **ANA, at="2024-01-01")
    [merged] = memory.consolidate().merged
    [home] = memory.notes(**ANA)
    if call == "correct":
        assert memory.correct(merged.id, "Ana keeps goats.", **ANA).id == home.id
        assert current(memory) == ["Ana keeps goats."]
    else:
        assert set(memory.forget(ids=[merged.id], **ANA).notes) == {merged.id, home.id}
        assert current(memory) == said(memory) == []


def test_links_about_the_old_text_are_made_anew(modelled, server):
    server.always("linker", linking(("live", "city")))
    modelled.add_facts([OLD, "I love my city."], **ANA, at="2024-01-01")
    note = modelled.correct(note_with(modelled, "Porto").id, NEW, **ANA)
    assert modelled.links(note.id, **ANA) == []
    assert modelled.links(note.id, **ANA, as_of="2024-01-02")
    assert ids(modelled.pending(**ANA)) == [note.id]


def test_it_passes_through_redact(open_memory, folder):
    def redact(source):
        text = source.text.replace("4471", "####")
        return None if "drop" in text else source.model_copy(update={"text": text})

    memory = open_memory(redact=redact)
    [added] = memory.add_facts(["My PIN is short."], **ANA).added
    assert memory.correct(added.id, "My PIN is 4471.", **ANA).text == "My PIN is ####."
    with pytest.raises(InvalidInputError, match="redact"):
        memory.correct(added.id, "Please drop this.", **ANA)
    assert current(memory) == ["My PIN is ####."]
    assert b"is 4471" not in stored_bytes(folder)


def test_bad_input_changes_nothing(modelled, note):
    for id, user_id in [("note_none", "ana"), ("m1", "ana"), (note.id, "ben")]:
        with pytest.raises(NotFoundError):
            modelled.correct(id, "I live in Braga.", user_id=user_id)
    for text in (" ", None, ["I live in Braga."]):
        with pytest.raises(InvalidInputError):
            modelled.correct(note.id, text, **ANA)
    assert (said(modelled), modelled.users()) == ([OLD, SECRET, NEW], ["ana"])
