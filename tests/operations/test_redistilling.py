"""`redistil`: today's prompts on stored messages, as a preview or as new versions."""

import io

import pytest

from memorist import InvalidInputError, NotFoundError
from tests.support.labelling import CATEGORIES, labelling
from tests.support.scripted import Fault, fact, facts, replacing, verdicts

ANA = {"user_id": "ana"}
SAID = ["I live in Bergen.", "I order tea weekly.", "Nice weather today.", "My dog is Rex."]
HOME, TEA = fact("The user lives in Bergen.", 1), fact("The user orders tea.", 2)
WEATHER, DOG = fact("The user finds the weather nice.", 3), fact("The user's dog is Rex.", 4)
WEEKLY = fact("The user orders tea weekly.", 2)


@pytest.fixture
def chat(open_modelled, server):
    memory = open_modelled(settings={"background": False, "coverage_check": False})
    server.queue("extractor", facts(HOME, TEA, WEATHER))
    memory.remember(SAID, session_id="s", at="2024-01-01", **ANA)
    return memory


def texts(memory, **more):
    return [note.text for note in memory.notes(**ANA, **more)]


def outcome(result):
    assert not result.failed
    return [(change.action, (change.after or change.before).text) for change in result.changes]


def test_a_dry_run_shows_what_the_real_one_then_does(chat, server):
    server.always("extractor", facts(HOME, WEEKLY, DOG))
    stored = chat.notes(**ANA)
    preview = chat.redistil(session_id="s", dry_run=True, **ANA)
    assert outcome(preview) == [
        ("kept", HOME["text"]),
        ("changed", WEEKLY["text"]),
        ("dropped", WEATHER["text"]),
        ("added", DOG["text"]),
    ]
    assert preview.changes[1].before == stored[1] and chat.notes(**ANA) == stored
    assert preview.usage.by_agent["extractor"].input_tokens == 100
    assert "Known notes" not in server.requests_of("extractor")[-1].input

    assert outcome(chat.redistil(session_id="s", **ANA)) == outcome(preview)
    assert (
        texts(chat) == texts(chat, as_of="2024-01-01") == [f["text"] for f in (HOME, WEEKLY, DOG)]
    )
    assert [v.text for v in chat.history(stored[1].id, **ANA)] == [TEA["text"], WEEKLY["text"]]
    assert [v.dropped for v in chat.history(stored[2].id, **ANA)] == [False, True]
    chat.consolidate(**ANA)
    assert stored[2].id not in [hit.id for hit in chat.recall("nice weather", **ANA)]
    assert {action for action, _ in outcome(chat.redistil(**ANA))} == {"kept"}
    assert not chat.pending(**ANA)


def test_the_old_prompt_brings_the_old_notes_back(chat, server):
    before = [(note.id, note.text) for note in chat.notes(**ANA)]
    server.queue("extractor", facts(WEEKLY, DOG), facts(HOME, TEA, WEATHER))
    chat.redistil(**ANA)
    chat.redistil(**ANA)
    assert [(note.id, note.text) for note in chat.notes(**ANA)] == before


def test_corrections_pins_and_what_was_said_again_survive(chat, server):
    home, tea, _ = chat.notes(**ANA)
    chat.correct(home.id, "The user lives in Voss.", **ANA)
    chat.pin(tea.id, **ANA)
    server.queue("extractor", facts(fact(WEATHER["text"], 1)))
    chat.remember("The weather is nice.", session_id="later", at="2024-01-02", **ANA)
    before = texts(chat)
    for reply in (facts(), facts(fact("The user's home is in Bergen.", 1), WEEKLY)):
        server.queue("extractor", reply)
        reasons = [change.reason for change in chat.redistil(session_id="s", **ANA).changes]
        assert reasons == ["corrected", "pinned", "also said elsewhere"] and texts(chat) == before
    assert TEA["text"] in chat.profile(**ANA).text


def test_what_a_dropped_note_replaced_holds_again(chat, server):
    server.queue("extractor", facts(fact("The user lives on Mars.", 1)))
    server.queue("router", verdicts("replace", "", "user: home", "user: home"))
    server.queue("linker", replacing(("Mars", "Bergen")))
    chat.remember("I live on Mars, ha ha.", session_id="joke", at="2024-02-01", **ANA)
    assert HOME["text"] not in texts(chat)
    assert outcome(chat.redistil(session_id="joke", **ANA)) == [
        ("dropped", "The user lives on Mars.")
    ]
    assert HOME["text"] in texts(chat) and HOME["text"] in texts(chat, as_of="2024-02-02")


def test_a_model_that_fails_drops_nothing(chat, server):
    before = chat.notes(**ANA)
    server.always("extractor", Fault(400))
    result = chat.redistil(**ANA)
    assert result.failed and not result.changes and chat.notes(**ANA) == before


def test_a_dropped_note_is_exported_as_such_and_forgotten_with_its_source(
    chat, server, open_memory, tmp_path
):
    server.queue("extractor", facts(HOME, TEA))
    chat.redistil(**ANA)
    chat.export(tmp_path / "all.jsonl")
    other = open_memory(tmp_path / "other")
    other.restore(tmp_path / "all.jsonl")
    assert other.notes(**ANA) == chat.notes(**ANA)
    chat.forget(chat.sources(**ANA)[2].id, **ANA)
    chat.export(file := io.StringIO())
    assert "weather" not in file.getvalue() and len(texts(chat)) == 2


def test_new_categories_show_as_changes(chat, server, open_modelled):
    server.always("extractor", facts(HOME, TEA, WEATHER))
    server.always("labeller", labelling({"tea": ("account", [])}))
    result = open_modelled(categories=CATEGORIES).redistil(dry_run=True, **ANA)
    assert [(c.action, c.after.category) for c in result.changes] == [
        ("kept", None),
        ("changed", "account"),
        ("kept", None),
    ]


def test_it_needs_a_model_and_messages(chat, open_memory):
    with pytest.raises(NotFoundError, match="'t'"):
        chat.redistil(session_id="t", **ANA)
    with pytest.raises(NotFoundError):
        chat.redistil(session_id="s", user_id="ben")
    with pytest.raises(InvalidInputError, match="needs a model"):
        open_memory().redistil(**ANA)
