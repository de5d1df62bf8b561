"""What `forget` chooses, and that it is gone from every read and every file."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from memorist import InvalidInputError, NotFoundError
from memorist.domain.erasure import cut
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.stores.indexes.keywords import term_key
from memorist.stores.ledger import work
from memorist.text import terms
from tests.support.erasing import (
    ANA,
    MARKER,
    SECRET,
    current,
    every_read,
    left_in,
    note_with,
    said,
    traces,
)
from tests.support.reading import assistant, ids, stored_bytes, texts, user
from tests.support.scripted import fact, facts, linking, revising, verbatim

INDEXED = {"index_batch": 1}


@pytest.fixture
def filled(memory):
    for id, session, day, tag in ["am1x", "bm2y", "ct2x", "dt3y"]:
        message = user(f"Message {id}.", id=id, metadata={"tag": tag, "n": 1})
        memory.remember([message], **ANA, session_id=session, at=f"2024-01-0{day}")
    return memory


@pytest.mark.slow
@pytest.mark.parametrize(
    ("selector", "gone"),
    [
        ({"ids": ["a", "d"]}, "ad"),
        ({"ids": "b"}, "b"),
        ({"ids": []}, ""),
        ({"ids": [], "session_id": "m"}, ""),
        ({"session_id": "t"}, "cd"),
        ({"session_id": "%"}, ""),
        ({"before": "2024-01-02"}, "a"),
        ({"before": "2024-01-02T00:00:00"}, "abc"),
        ({"before": "2024-01-02", "timezone": "-05:00"}, "abc"),
        ({"where": {"tag": "x"}}, "ac"),
        ({"where": {"tag": "x", "n": True}}, ""),
        ({"where": {"absent": None}}, ""),
        ({"where": {"tag": "x"}, "session_id": "t"}, "c"),
        ({"ids": ["a", "d"], "before": "2024-01-03"}, "a"),
        ({"session_id": "m", "namespace": "other"}, ""),
    ],
)
def test_selectors_narrow_each_other(filled, selector, gone):
    assert filled.forget(**ANA, **selector).sources == list(gone)
    assert ids(filled.sources(**ANA)) == [id for id in "abcd" if id not in gone]


@pytest.mark.parametrize(
    "selector",
    [{}, {"where": {}}, {"session_id": ""}, {"ids": {}}, {"ids": [None]}, {"before": ""}],
)
def test_a_missing_or_empty_selector_is_refused(filled, selector):
    with pytest.raises(InvalidInputError):
        filled.forget(**ANA, **selector)
    assert len(said(filled)) == 4


def test_other_users_are_untouched(memory):
    for name in ("ana", "ben"):
        memory.add_facts([SECRET], user_id=name)
    [theirs] = memory.notes(user_id="ben")
    erasure = memory.forget(ids=[theirs.id, note_with(memory, "parrot").id], **ANA)
    assert erasure.not_found == [theirs.id]
    assert MARKER not in erasure.model_dump_json().lower()
    assert said(memory) == current(memory) == []
    assert memory.notes(user_id="ben") == [theirs]
    assert memory.remember(SECRET, user_id="ben").stored
    assert memory.forget(ids=[theirs.id], user_id="nobody").not_found == [theirs.id]
    assert "nobody" not in memory.users()


@pytest.mark.slow
@pytest.mark.parametrize("finish", ["flush", "close"])
@pytest.mark.parametrize("target", ["source", "note", "user"])
def test_no_file_holds_the_word_its_hash_or_its_vector(open_memory, folder, finish, target):
    memory = open_memory(settings=INDEXED)
    memory.add_facts([f"Shelf {n} holds {n + 3} jars." for n in range(5)], **ANA)
    memory.add_facts(["Ben keeps bees."], user_id="ben")
    [source] = memory.add_facts([SECRET], **ANA).stored
    memory.flush()
    needles = traces(memory)
    assert len(left_in(folder, needles)) == len(needles)
    assert needles[-1] in stored_bytes(folder / "chroma")
    if target == "user":
        memory.forget_user("ana")
    else:
        memory.forget(
            ids=[source.id if target == "source" else note_with(memory, "parrot").id], **ANA
        )
    getattr(memory, finish)()
    assert left_in(folder, needles) == []
    assert "bees" in open_memory().recall("bees", user_id="ben")[0].text


@pytest.mark.slow
def test_a_crash_before_the_flush_leaves_the_scrub_to_the_next_process(open_memory, folder):
    memory = open_memory(settings=INDEXED)
    memory.remember([user(SECRET, id="m1"), user("I keep bees.")], **ANA)
    needles = traces(memory)
    memory.close()
    script = (
        "import os, sys; from memorist import Memory; memory = Memory(sys.argv[1]);"
        "memory.forget(ids=['m1'], user_id='ana'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, folder], check=True)
    assert left_in(folder, needles)
    open_memory().close()
    assert left_in(folder, needles) == []
    assert said(open_memory()) == ["I keep bees."]


def test_what_was_derived_goes_too_and_stays_gone(open_modelled, server, folder):
    memory = open_modelled(settings=INDEXED)
    server.always("extractor", verbatim)
    server.always("linker", linking(("bird", "parrot"), reason=f"{MARKER.title()} is a bird"))
    memory.remember("I love every bird.", **ANA, session_id="s0", at="2024-01-01")
    topic = {"text": f"The user's parrot is called {MARKER.title()}.", "messages": [1, 2]}
    server.queue("extractor", facts(fact(SECRET, 1), fact("I keep bees.", 3), topics=[topic]))
    server.queue("evolver", revising("bird", context=f"The parrot {MARKER.title()} is a bird."))
    history = [user(SECRET), assistant("What a name!"), user("I keep bees.")]
    receipt = memory.remember(history, **ANA, session_id="s1", at="2024-01-02")
    bird = note_with(memory, "bird")
    assert MARKER.title() in bird.context
    assert MARKER.title() in memory.links(bird.id, **ANA)[0].reason
    assert "topic" in {note.kind for note in memory.notes(**ANA)}
    needles = traces(memory)

    calls = len(server.requests)
    erasure = memory.forget(ids=[receipt.stored[0].id], **ANA)
    assert len(server.requests) == calls
    assert erasure.reverted_notes == [bird.id] and len(erasure.notes) == 2 and erasure.links
    assert MARKER not in every_read(memory)
    for _ in range(2):
        assert memory.remember(history, **ANA, session_id="s1").stored == []
        memory.flush()
        assert MARKER not in every_read(memory)
        assert left_in(folder, needles) == []
        assert current(memory) == ["I keep bees.", "I love every bird."]
        memory.close()
        memory = open_modelled(settings=INDEXED)
    assert not any(MARKER in request.text.lower() for request in server.requests[calls:])


def test_a_running_model_call_is_not_waited_for_and_its_draft_is_void(modelled, server):
    asked, forgotten = threading.Event(), threading.Event()

    def slow(request):
        asked.set()
        assert forgotten.wait(30)
        return verbatim(request)

    server.queue("extractor", slow)
    server.always("extractor", verbatim)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(modelled.remember, [user(SECRET, id="m1"), "I keep bees."], **ANA)
        assert asked.wait(30)
        assert modelled.forget(ids=["m1"], **ANA).sources == ["m1"]
        forgotten.set()
        writing.result()
    assert MARKER not in every_read(modelled)
    assert current(modelled) == ["I keep bees."]


def test_reasons_and_caches_hold_nothing_of_it(open_memory):
    memory, twin = open_memory(), open_memory()
    memory.remember([user(SECRET, id="m1"), user("I keep bees.", id="m2")], **ANA)
    twin.recall(SECRET, **ANA)
    services = memory._services
    with services.store.write(services.owner(ANA)) as ledger:
        work.fail(ledger, ["m1", "m2"], f"the reply was {SECRET!r}", 5)
    memory.forget(ids=["m1"], **ANA)
    assert not services.embedder._recent and not twin._services.embedder._recent
    assert term_key.cache_info().currsize == terms._stem.cache_info().currsize == 0
    assert ids(twin.pending(**ANA)) == ["m2"]
    assert MARKER not in every_read(twin)


def test_forgetting_a_note_cuts_the_passages_of_all_its_versions(open_modelled, server, folder):
    memory = open_modelled(settings=INDEXED)
    server.queue("extractor", facts(fact(SECRET), fact("I keep bees.")), facts(fact(SECRET)))
    first = [user(f"Hello. {SECRET} I keep bees.", id="m1")]
    memory.remember(first, **ANA, session_id="s1", at="2024-01-01")
    memory.remember([user(SECRET, id="m2")], **ANA, session_id="s2", at="2024-01-02")
    [stated] = memory.add_facts([SECRET], **ANA, at="2024-01-03").stored
    note, needles = note_with(memory, "parrot"), traces(memory)
    assert len(note.source_ids) == 3

    erasure = memory.forget(ids=[note.id], **ANA)
    assert (erasure.cut_sources, set(erasure.sources)) == (["m1"], {"m2", stated.id})
    with pytest.raises(NotFoundError):
        memory.get(note.id, **ANA)
    assert "Hello. I keep bees." in texts(memory.recall("bees", **ANA))
    # Even a model that repeats it finds no support.
    server.queue("extractor", facts(fact(SECRET, quotes=[SECRET]), fact("I keep bees.")))
    assert not memory.remember(first, **ANA, session_id="s1").stored
    memory.flush()
    assert (said(memory), current(memory)) == (["Hello. I keep bees."], ["I keep bees."])
    assert left_in(folder, needles) == []


@pytest.mark.parametrize(
    ("text", "passages", "rest"),
    [
        ("No. Nobody came. No.", ["No."], "Nobody came."),
        ("No\nNobody came.", ["No"], "Nobody came."),
        ("我住在杭州。我养猫。", ["我住在杭州。"], "我养猫。"),
        ("One. Two. Three.", ["One. Two.", "Two."], "Three."),
        ("It costs $5 (a+b). Fine.", ["It costs $5 (a+b)."], "Fine."),
        ("One. ...", ["One."], None),
        ("One. Two.", ["Elsewhere."], None),
    ],
)
def test_cutting(text, passages, rest):
    left = cut(Source(id="m", recorded_at=now(), text=text), passages)
    assert (left and left.text) == rest


def test_forget_user_takes_every_namespace_and_the_hashes(open_memory, folder):
    memory, name = open_memory(settings=INDEXED), "ana-quixley"
    memory.remember([user(SECRET, id="m1")], user_id=name)
    memory.add_facts(["I keep bees."], user_id=name, namespace="work")
    memory.add_facts(["I keep goats."], user_id="ana")
    memory.forget(ids=["m1"], user_id=name)
    erasure = memory.forget_user(name)
    assert len(erasure.sources) == len(erasure.notes) == 1
    assert memory.users() == ["ana"]
    assert memory.recall("bees", user_id=name, namespace="work") == []
    memory.flush()
    assert left_in(folder, [name.encode(), b"bees"]) == []
    assert memory.forget_user(name).sources == []
    assert memory.remember(SECRET, user_id=name).stored
