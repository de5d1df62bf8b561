"""Consolidation merges, decays and reinforces with no model, and loses nothing."""

import json
from datetime import UTC, datetime

import pytest

from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Note, Provenance
from memorist.workflows.consolidate import graph
from memorist.workflows.consolidate.rules import merge_key, subjects_agree
from memorist.writes.notes.draft import commit_draft, open_draft, text_trail
from memorist.writes.notes.supersede import replace
from tests.support.paths import CASES
from tests.support.reading import ids, texts
from tests.support.scripted import fact, facts
from tests.support.twins import add_twin

WALK = "Ana walks her old dog along the river before work with Marta"
TWIN = WALK.replace("the river", "river")
JAN, FEB, MAR, APR = (f"2024-0{month}-01" for month in range(1, 5))


def add(memory, text, at=JAN, user_id="ana"):
    return add_twin(memory, text, user_id=user_id, at=at)


def notes(memory, **options):
    return memory.notes(user_id="ana", **options)


def join(memory, from_id, to_id, relation):
    services = memory._services
    with open_draft(services, Owner("ana")) as draft_view:
        new, old = draft_view.record(from_id), draft_view.record(to_id)
        if relation == "supersedes":
            replace(draft_view, old, new, Provenance())
        else:
            since = max(new.note.effective_at, old.note.effective_at)
            draft_view.link(
                from_id, to_id, relation, text_trail([new, old]), reason="r", effective_at=since
            )
    commit_draft(services, Owner("ana"), draft_view.draft)


def merges(first, second, **fields):
    at = datetime(2024, 1, 1, tzinfo=UTC)
    times = dict.fromkeys(("at", "stated_at", "effective_at", "recorded_at"), at)
    pair = [Note(id="a", text=first, source_ids=[], **times, **fields)]
    pair.append(Note(id="b", text=second, source_ids=[], **times))
    return merge_key(pair[0]) == merge_key(pair[1]) and subjects_agree(*pair)


def test_a_merged_id_still_resolves_and_the_past_is_unchanged(memory):
    first, second = add(memory, WALK), add(memory, TWIN, FEB)
    before, sources = notes(memory, as_of=FEB), memory.sources(user_id="ana")
    assert ids(memory.consolidate(at=MAR).merged) == [second]
    [note] = notes(memory)
    assert (note.id, note.text, note.source_ids) == (first, WALK, ids(sources))
    assert memory.get(second, user_id="ana") == note
    assert texts(notes(memory, as_of=JAN)) == [WALK] and notes(memory, as_of=FEB) == before
    assert memory.sources(user_id="ana") == sources
    assert second not in ids(memory.recall(TWIN, user_id="ana"))


def test_look_alikes_stay_two_notes(memory):
    said = ["Room 101 has the printer", "Room 102 has the safe"]
    memory.add_facts(said, user_id="ana")
    assert not memory.consolidate().merged
    assert [(n.text, n.entities) for n in notes(memory)] == [(t, [t[:8]]) for t in said]


def test_language_and_names_are_kept(memory):
    said = ["我周末带狗去公园", "小王周末带狗去公园", "小李周末带狗去公园", "我周末不带狗去公园"]
    memory.add_facts(said, user_id="ana", at=JAN)
    memory.consolidate()
    assert texts(notes(memory)) == said


@pytest.mark.parametrize(
    "other",
    [
        f"{WALK} until May",
        f"{WALK} twice",
        f"{WALK} and Ben",
        f"{WALK}?",
        f"{WALK} no more",
        WALK.replace("before", "after"),
        WALK.replace("walks", "walked"),
        WALK.replace("walks", "never walks"),
        WALK.replace("walks", "rarely walks"),
        WALK.replace("her", "his"),
        WALK.replace("Ana", "Ana's sister"),
        "Her old dog walks Ana along the river before work",
    ],
)
def test_a_material_difference_is_never_merged(other):
    assert not merges(WALK, other)


def test_the_same_words_merge_unless_they_speak_of_other_days():
    assert merges(WALK, WALK.replace("the river", "river"))
    assert not merges(WALK, WALK, period="2023-05")


def test_no_labelled_change_or_distinct_pair_is_merged():
    files = (CASES).glob("*fact-pairs.jsonl")
    pairs = [json.loads(line) for file in files for line in file.read_text("utf-8").splitlines()]
    apart = [pair for pair in pairs if pair["label"] != "repeat"]
    assert apart and not [pair for pair in apart if merges(pair["stored"], pair["newer"])]


def test_three_notes_with_the_same_words_become_the_first(memory):
    first, *others = (add(memory, text) for text in (WALK, TWIN, WALK.replace("the", "a")))
    assert (ids(memory.consolidate().merged), ids(notes(memory))) == (others, [first])
    assert len(notes(memory)[0].source_ids) == 3


def test_nothing_merges_across_a_supersession_or_with_a_correction(memory):
    old = add(memory, WALK)
    join(memory, add(memory, TWIN, FEB), old, "supersedes")
    wrong = add(memory, "Ben keeps goats.", user_id="ben")
    add(memory, TWIN, user_id="ben")
    corrected = memory.correct(wrong, WALK, user_id="ben", at=FEB)
    assert not memory.consolidate().merged
    assert memory.get(old, user_id="ana").superseded
    assert memory.get(wrong, user_id="ben") == corrected


def test_chains_and_links_survive_a_merge(memory):
    twin, dog = add(memory, WALK), add(memory, "Biscuit is a beagle.")
    old, new = add(memory, "Ana stays indoors."), add(memory, TWIN, FEB)
    join(memory, new, old, "supersedes")
    join(memory, twin, dog, "complementary")
    assert ids(memory.consolidate(at=MAR).merged) == [twin]
    assert memory.get(old, user_id="ana").superseded_by == new
    assert old in ids(memory.history(twin, user_id="ana"))
    assert {link.to_id for link in memory.links(new, user_id="ana")} == {old, dog}


@pytest.mark.parametrize("gone, left", [(0, TWIN), (1, WALK)])
def test_forgetting_either_source_undoes_the_merge(memory, gone, left):
    add(memory, WALK), add(memory, TWIN, FEB)
    assert memory.consolidate(at=MAR).merged
    memory.forget(memory.sources(user_id="ana")[gone].id, user_id="ana")
    memory.flush()
    assert texts(notes(memory)) == [left]


def test_importance_fades_by_idle_time_however_often_it_runs(memory):
    def importance_at(at):
        memory.consolidate(at=at)
        return notes(memory)[0].importance

    note = add(memory, WALK)
    days = ("01-30", "01-31", "02-20", "03-05", "03-05", "02-01")
    assert [importance_at(f"2024-{day}") for day in days] == [0.5, 0.45, 0.45, 0.4, 0.4, 0.4]
    assert len(memory.history(note, user_id="ana")) == 3
    memory.add_facts(WALK, user_id="ana", at="2024-03-25")
    assert [importance_at(at) for at in ("2024-04-20", "2024-04-25", None)] == [0.5, 0.45, 0.15]


def test_an_entity_met_again_reinforces_once_up_to_the_cap_and_never_early(modelled, server):
    def mention(day):
        text = f"Biscuit ate {day} bones."
        server.queue("extractor", facts(fact(text, entities=["Biscuit"])))
        return modelled.remember(text, user_id="ana", at=f"2024-01-{day:02}").stored[0].id

    def levels(at):
        modelled.consolidate(at=f"2024-01-{at:02}")
        return [note.reinforcement for note in notes(modelled)]

    sources = [mention(day) for day in range(1, 9)]
    assert levels(2) == levels(2) == [0.05] + [0] * 7
    assert levels(9) == [0.3, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0]
    modelled.forget(sources[-1], user_id="ana")
    assert [note.reinforcement for note in notes(modelled)][-2:] == [0.1, 0.05]


def test_a_dry_run_shows_what_a_run_writes_and_a_second_run_writes_nothing(memory):
    add(memory, WALK), add(memory, TWIN, FEB), add(memory, "Marta keeps bees.", MAR)
    before, given = notes(memory), {"user_id": "ana", "at": APR}
    trial = memory.graphs.consolidate.invoke(given | {"dry_run": True})
    assert trial["receipt"]["merged"] and notes(memory) == before
    real = memory.graphs.consolidate.invoke(given)
    assert [n["change"] for n in real["notes"]] == [n["change"] for n in trial["notes"]]
    assert memory.graphs.consolidate.invoke(given)["notes"] == []


def test_the_past_equals_a_store_fed_only_that_far(open_memory, tmp_path):
    steps = [(WALK, JAN), (TWIN, FEB), ("Marta keeps bees.", MAR), (WALK, APR)]
    memory, seen = open_memory(), {}
    for text, at in steps:
        memory.add_facts(text, user_id="ana", at=at)
        memory.consolidate(at=at)
        seen[at] = notes(memory)
    memory.consolidate()
    assert {at: notes(memory, as_of=at) for at in seen} == seen


def test_a_write_in_between_sends_it_round_again(memory, monkeypatch):
    def commit(*arguments):
        monkeypatch.undo()
        add(memory, TWIN, FEB)
        return commit_draft(*arguments)

    add(memory, WALK)
    monkeypatch.setattr(graph, "commit_draft", commit)
    assert memory.consolidate().merged and texts(notes(memory)) == [WALK]


def test_one_user_or_everyone_and_bad_input(memory):
    for user_id in ("ana", "ben", "cy"):
        add(memory, WALK, user_id=user_id), add(memory, TWIN, user_id=user_id)
    assert [len(memory.consolidate(user_id=u).merged) for u in ("ana", "nobody", None)] == [1, 0, 2]
    assert memory.users() == ["ana", "ben", "cy"]
    for bad in ({"at": "soon"}, {"user_id": ""}, {"timezone": "Mars"}):
        with pytest.raises(InvalidInputError):
            memory.consolidate(**bad)
