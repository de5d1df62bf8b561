"""Metadata on what is stored, `where` on every read, and facts that differ only by it."""

import json

import pytest
from typer.testing import CliRunner

from memorist import InvalidInputError, RemoteMemory
from memorist.interfaces.cli.commands import app
from tests.support.scripted import replacing, verbatim, verdicts
from tests.support.serving import serving

ANA = {"user_id": "ana"}
TICKETS = {
    "printer": {"prio": 1, "team": "it", "due": "2024-01-05"},
    "boiler": {"prio": 2.0, "team": "home", "due": "2024-03-01"},
    "roof": {"prio": 3, "team": "home", "site": {"city": "Oslo"}},
    "lamp": {"prio": True},
    "fence": {},
}
CASES = [
    ({"prio": 1}, "printer"),
    ({"prio": {"$gte": 2}}, "boiler roof"),
    ({"prio": {"gt": 1, "lt": 3}}, "boiler"),
    ({"prio": {"$lte": 1}}, "printer"),
    ({"due": {"$gt": "2024-02-01"}}, "boiler"),
    ({"team": {"$ne": "home"}}, "printer lamp fence"),
    ({"prio": {"in": [2, 3]}, "team": {"$eq": "home"}}, "boiler roof"),
    ({"prio": {"$nin": [1, 2, 3]}}, "lamp fence"),
    ({"OR": [{"team": "it"}, {"$and": [{"team": "home"}, {"prio": 3}]}]}, "printer roof"),
    ({"site": {"city": "Oslo"}}, "roof"),
]
POSTGRES, MYSQL = "My database is Postgres.", "My database is MySQL."


def fill(memory):
    for thing, metadata in TICKETS.items():
        memory.add_facts(f"The {thing} is broken.", metadata=metadata, **ANA)
    return memory


def things(found):
    return {one.text.split()[1] for one in found}


def test_every_call_reads_the_operators_alike(memory):
    with serving(fill(memory)) as url, RemoteMemory(url) as remote:
        for door in (memory, remote):
            for where, expected in CASES:
                gone = door.forget(where=where, dry_run=True, **ANA).sources
                for found in (
                    door.recall("broken", k=20, where=where, **ANA),
                    door.context("What is broken?", where=where, **ANA).hits,
                    door.notes(where=where, **ANA),
                    door.sources(where=where, **ANA),
                    [door.get(id, **ANA) for id in gone],
                ):
                    assert things(found) == set(expected.split()), where
    cited = memory.answer("What is broken?", where={"prio": {"$gt": 2}}, **ANA).citations
    assert things(cited) == {"roof"}


def test_an_unknown_operator_is_refused_by_every_call(memory):
    fill(memory)
    for where in (
        {"prio": {"$above": 1}},
        {"prio": {"above": 1}},
        {"prio": {"gte": 1, "below": 3}},
        {"team": {"contains": "i"}},
        {"NOT": [{"prio": 1}]},
        {"$or": []},
        {"$or": [{}]},
        {"prio": {"$in": 1}},
        {"prio": {"$gt": None}},
    ):
        for call in (memory.notes, memory.sources, memory.forget):
            with pytest.raises(InvalidInputError, match="where"):
                call(where=where, **ANA)
        with pytest.raises(InvalidInputError, match="where"):
            memory.recall("broken", where=where, **ANA)
    with pytest.raises(InvalidInputError, match="everything"):
        memory.forget(where={"prio": {"$nin": []}}, **ANA)
    assert len(memory.sources(**ANA)) == len(TICKETS)


def test_a_range_follows_writes_forgets_and_pages(memory):
    high = {"where": {"prio": {"$gte": 2}}, **ANA}
    [first] = fill(memory).sources(limit=1, **high)
    memory.add_facts("The gate is broken.", metadata={"prio": 9}, **ANA)
    assert things(memory.sources(after=first.id, **high)) == {"roof", "gate"}
    memory.forget(where={"prio": 3}, **ANA)
    assert things(memory.notes(**high)) == {"boiler", "gate"}
    assert memory.notes(as_of="2020-01-01", **high) == []


def test_a_note_has_its_sources_metadata_even_once_corrected(memory):
    [note] = memory.add_facts(POSTGRES, metadata={"project": "alpha"}, **ANA).added
    memory.correct(note.id, MYSQL, **ANA)
    [hit] = [hit for hit in memory.recall("database", **ANA) if hit.layer == "note"]
    assert (hit.text, hit.metadata) == (MYSQL, {"project": "alpha"})


def test_a_resent_message_keeps_the_metadata_of_its_own_turn(memory):
    first = {"id": "1", "content": POSTGRES}
    second = {"id": "2", "content": "Hello again.", "metadata": {"mood": "calm"}}
    memory.remember([first], metadata={"turn": 1}, **ANA)
    memory.remember([first, second], metadata={"turn": 2, "mood": "?"}, **ANA)
    stored = [source.metadata for source in memory.sources(**ANA)]
    assert stored == [{"turn": 1}, {"turn": 2, "mood": "calm"}]


def say(memory, text, **metadata):
    memory.remember(text, metadata=metadata, session_id=str(metadata), **ANA)


def notes(memory, **where):
    return sorted(note.text for note in memory.notes(where=where, **ANA))


def test_a_model_that_overlooks_metadata_replaces_only_within_it(modelled, server):
    server.always("extractor", verbatim)
    server.always("router", verdicts("replace", "", "user: database", "user: database"))
    server.always("linker", replacing(("Postgres", "MySQL")))
    say(modelled, POSTGRES, project="alpha")
    say(modelled, MYSQL, project="beta")
    assert notes(modelled) == [MYSQL, POSTGRES]
    for agent in ("extractor", "linker"):
        assert '"project": "alpha"' in server.requests_of(agent)[-1].input
    say(modelled, MYSQL, project="alpha")
    assert notes(modelled, project="alpha") == notes(modelled, project="beta") == [MYSQL]


def test_a_model_may_say_that_the_metadata_does_not_matter(modelled, server):
    def despite(verdict):
        said = verdicts(verdict, "", "user: database", "user: database")
        return lambda request: {
            "verdicts": [one | {"despite_metadata": True} for one in said(request)["verdicts"]]
        }

    server.always("extractor", verbatim)
    server.queue("router", despite("repeat"), despite("replace"))
    say(modelled, POSTGRES, request=1)
    say(modelled, POSTGRES, request=2)
    assert notes(modelled) == [POSTGRES]
    say(modelled, MYSQL, request=3)
    assert notes(modelled) == [MYSQL]


def test_the_same_fact_in_two_projects_stays_two(memory):
    for project in ("alpha", "beta", "beta"):
        memory.add_facts(POSTGRES, at="2024-01-01", metadata={"project": project}, **ANA)
    memory.consolidate(**ANA)
    assert len(memory.sources(**ANA)) == len(memory.notes(**ANA)) == 2


def test_the_command_stores_metadata_and_compares_it(folder):
    def run(*words):
        result = CliRunner().invoke(app, [*words, "--path", str(folder), "--json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    for prio in (1, 2, 3):
        run("remember", "--facts", f"Ticket {prio} is open.", "--metadata", f"prio={prio}")
    for command in ("notes", "sources"):
        for where in (["prio>1", "--where", "prio!=3"], ['{"prio": {"in": [2]}}']):
            assert [one["text"] for one in run(command, "--where", *where)] == ["Ticket 2 is open."]
