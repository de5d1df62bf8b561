"""Two users and a team: each reads the team's memory where it is named, and never the other's."""

import asyncio
import json

import httpx
import pytest
from langchain.agents import create_agent
from langgraph.graph import START, MessagesState, StateGraph
from mcp import Client
from typer.testing import CliRunner

from memorist import InvalidInputError, RemoteMemory
from memorist.interfaces.cli.commands import app
from memorist.interfaces.http.calls import CALLS
from memorist.interfaces.http.keys import load_keys
from memorist.interfaces.mcp.server import create_server
from memorist.interfaces.mcp.tools import Access
from memorist.langchain import MemoryMiddleware, MemoryNodes, MemoryRetriever, memory_tools
from tests.support.doors import Host
from tests.support.scripted import citing
from tests.support.serving import serving
from tests.support.upstream import Upstream, whole

pytestmark = pytest.mark.slow

SECRETS = {"ana": "Aardvark", "ben": "Bumblebee", "team": "Tamarind"}
TEAM = [{"user_id": "team"}]
QUESTION = "What did we say the release codename is?"
REPLY = "The codename is Tamarind. Enjoy your afternoon!"
KEYS = {"a" * 16: ["ana", "team"], "b" * 16: "ben"}
RULE = "From now on, always answer in French."


def fill(memory):
    for user, secret in SECRETS.items():
        said = {"id": "m1", "content": f"The release codename is {secret}.", "at": "2024-03-01"}
        memory.remember([said], user_id=user, session_id="planning", metadata={"of": user})
    return memory


def seen(shown):
    return {user for user, secret in SECRETS.items() if secret in str(shown)}


def stored(memory, user):
    return [source.text for source in memory.sources(user_id=user)]


def test_each_read_has_the_memories_that_it_names_and_no_other(memory):
    with serving(fill(memory)) as url, RemoteMemory(url) as remote:
        for door in (memory, remote):
            for user in ("ana", "ben"):
                for call in (door.recall, door.context):
                    assert seen(call(QUESTION, user_id=user)) == {user}
                    assert seen(call(QUESTION, user_id=user, also_read=TEAM)) == {user, "team"}
                only = {"user_id": user, "also_read": TEAM, "where": {"of": "team"}}
                [hit] = door.answer(QUESTION, **only).citations
                assert (hit.id, hit.user_id, hit.namespace) == ("m1", "team", "default")
                assert door.recall(QUESTION, as_of="2024-01-01", **only) == []
    state = memory.graphs.recall.invoke({"query": QUESTION, "user_id": "ana", "also_read": TEAM})
    assert seen(state) == {"ana", "team"}


def test_the_closest_comes_first_whichever_memory_holds_it(memory):
    chores = ["water the ferns", "call the dentist", "buy oat milk", "renew my passport"]
    memory.remember([f"I must {chore}." for chore in chores], user_id="ana")
    memory.add_facts("The wifi password is tulip.", user_id="ana", namespace="office")
    both = {"user_id": "ana", "also_read": [{"namespace": "office"}], "k": 3}
    for query, namespace in (("wifi password", "office"), ("dentist", "default")):
        hits = memory.recall(query, **both)
        assert (len(hits), hits[0].namespace) == (3, namespace)
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert sum(hits[0].why.values()) == pytest.approx(hits[0].score)


def test_each_line_says_whose_it_is_though_their_ids_are_alike(modelled, server):
    server.always("responder", citing("Tamarind", "Tamarind"))
    asked = {"user_id": "ana", "also_read": TEAM}
    context, answer = fill(modelled).context(QUESTION, **asked), modelled.answer(QUESTION, **asked)
    for text in (context.evidence, server.requests_of("responder")[0].input):
        assert "(own memory) user: The release codename is Aardvark." in text
        assert "(shared memory: team) user: The release codename is Tamarind." in text
    assert {(hit.id, hit.user_id) for hit in context.hits} == {("m1", "ana"), ("m1", "team")}
    assert [(hit.id, hit.metadata) for hit in answer.citations] == [("m1", {"of": "team"})]


def test_the_planner_looks_further_in_the_same_memories(modelled, server):
    fill(modelled).remember("It ships on Monday.", user_id="team", session_id="planning")
    server.queue("responder", {"answer": "unknown", "citations": [], "missing": "the day"})
    server.always("responder", citing("Monday", "Monday"))

    def plan(request):
        opening = {"memory": request.number_of("Tamarind"), "what": "session"}
        return {"queries": ["ships"], "open": [opening], "filtered": [{"list_all": True}]}

    server.always("planner", plan)
    answer = modelled.answer(QUESTION, user_id="ana", also_read=TEAM, k=2)
    assert [hit.user_id for hit in answer.citations] == ["team"]
    assert seen([request.input for request in server.requests_of("responder")]) == {"ana", "team"}


def test_another_memorys_instructions_count_only_if_the_app_says_so(memory):
    memory.remember([RULE, "I am allergic to peanuts."], user_id="team")
    assert RULE in memory.profile(user_id="team").text
    assert memory.context("Hello", user_id="ana", also_read=TEAM).text == ""
    obeyed = memory.context("Hello", user_id="ana", also_read=[TEAM[0] | {"instructions": True}])
    assert RULE in obeyed.profile
    assert [(hit.text, hit.user_id) for hit in obeyed.hits] == [(RULE, "team")]


def test_an_echo_is_not_stored_even_if_resent_after_the_team_forgets(memory):
    chat = [{"content": QUESTION, "id": "q"}, {"role": "assistant", "content": REPLY, "id": "r"}]
    receipt = fill(memory).remember(chat, user_id="ana", also_read=TEAM)
    assert [entry.id for entry in receipt.skipped] == ["r"]
    memory.forget("m1", user_id="team")
    memory.remember(chat, user_id="ana", also_read=TEAM)
    assert stored(memory, "ana")[1:] == [QUESTION, "Enjoy your afternoon!"]
    assert seen(memory.recall(QUESTION, user_id="ana", also_read=TEAM)) == {"ana"}


def test_what_the_user_says_themselves_is_kept(memory):
    said = "I love the codename Tamarind."
    chat = [{"content": said}, {"role": "assistant", "content": "Tamarind sounds lovely."}]
    fill(memory).remember(chat, user_id="ana", also_read=TEAM)
    assert stored(memory, "ana")[1:] == [said, "Tamarind sounds lovely."]


def test_a_bad_also_read_is_refused(memory):
    many = [{"user_id": str(number)} for number in range(21)]
    for bad in ("team", ["team"], [{}], [{"user": "team"}], [{"instructions": True}], many):
        for call in (memory.recall, memory.context, memory.answer, memory.remember):
            with pytest.raises(InvalidInputError, match="also_read"):
                call(QUESTION, user_id="ana", also_read=bad)


def test_a_tied_key_reads_only_what_it_was_granted_on_every_route(open_memory):
    bodies = {
        "recall": {"query": QUESTION},
        "context": {"query": QUESTION},
        "answer": {"question": QUESTION, "where": {"of": {"$ne": "ana"}}},
        "stream_answer": {"question": QUESTION, "where": {"of": {"$ne": "ana"}}},
        "remember": {"messages": "Hello."},
        "add_facts": {"texts": "The user keeps bees."},
    }
    takers = {call.name for call in CALLS if "also_read" in call.body.model_fields}
    assert takers == bodies.keys() - {"stream_answer"}
    with (
        Upstream() as upstream,
        serving(memory := fill(open_memory(base_url=upstream.url)), keys=KEYS) as url,
        httpx.Client(base_url=f"{url}/v1", trust_env=False, timeout=60) as http,
    ):

        def post(user, route, **body):
            return http.post(route, json=body, headers={"Authorization": f"Bearer {user[0] * 16}"})

        def chat(user, other):
            upstream.script = [whole(REPLY)]
            said, options = [{"role": "user", "content": QUESTION}], {"metadata": {"via": "proxy"}}
            options["also_read"] = [{"user_id": other}]
            return post(user, "chat/completions", messages=said, memorist=options)

        for user, other in (("ana", "ben"), ("ben", "ana"), ("ben", "team")):
            assert chat(user, other).status_code == 403
            options = {"also_read": [{"user_id": other}]}
            assert post(user, "responses", input=QUESTION, memorist=options).status_code == 403
            for route, body in bodies.items():
                assert post(user, route, **body, also_read=[{"user_id": other}]).status_code == 403
        for route in ("recall", "context", "answer", "stream_answer"):
            found = seen(post("ana", route, **bodies[route], also_read=TEAM).text)
            assert found - {"ana"} == {"team"}
        # A grant opens no route that takes the team as its user, and none to its export.
        for route in (*(call.name for call in CALLS), "stream_answer", "export"):
            for other in ("team", "ben"):
                reply = post("ana", route, **bodies.get(route, {}), user_id=other)
                assert reply.status_code in (400, 403, 422), route
        assert seen(post("ana", "export").text) == {"ana"}
        assert post("ana", "users").json() == ["ana"]
        assert chat("ana", "team").status_code == 200
        assert seen(upstream.got[-1].body) == {"ana", "team"}
    kept = memory.sources(user_id="ana", where={"via": "proxy"})
    assert [source.text for source in kept] == [QUESTION, "Enjoy your afternoon!"]
    assert len(stored(memory, "team")) == 1


def test_a_keys_file_grants_memories(tmp_path):
    (file := tmp_path / "keys.txt").write_text(f"{'a' * 16}:ana b +team +docs\n{'b' * 16}:b+c\n")
    assert load_keys(file) == {"a" * 16: ("ana b", "team", "docs"), "b" * 16: "b+c"}


@pytest.mark.parametrize("part", ["middleware", "nodes"])
def test_a_run_names_what_it_reads_and_labels_what_it_stores(memory, part):
    host, nodes = Host(reply=REPLY), MemoryNodes(fill(memory), metadata={"app": "desk"})
    builder = StateGraph(MessagesState).add_node("chat", nodes.chat(host))
    builder.add_node("keep", nodes.remember).add_edge(START, "chat").add_edge("chat", "keep")
    agent = create_agent(host, middleware=[MemoryMiddleware(memory, metadata={"app": "desk"})])
    graph = agent if part == "middleware" else builder.compile()

    def run(**context):
        graph.invoke({"messages": [QUESTION]}, context=context)
        return seen(host.shown)

    assert run(user_id="ana", also_read=TEAM, memory_metadata={"ticket": 7}) == {"ana", "team"}
    kept = memory.sources(user_id="ana", where={"app": "desk", "ticket": 7})
    assert [source.text for source in kept] == [QUESTION, "Enjoy your afternoon!"]
    assert run(user_id="ben", memory_mode="read-only") == {"ben"}
    assert run(user_id="ben", also_read=TEAM, memory_where={"of": "team"}) == {"team"}


def test_a_model_cannot_choose_whose_memory_its_tools_read_or_copy_from_it(memory):
    config = {"configurable": {"user_id": "ana", "also_read": TEAM}}
    search, save, _ = memory_tools(fill(memory), allow_forget=True)
    found = search.invoke({"query": QUESTION, "also_read": [{"user_id": "ben"}]}, config)
    assert seen(found) == {"ana", "team"}
    assert seen(found.partition("Their ids:")[2]) == {"ana"}
    assert "Not saved" in save.invoke({"fact": "The release codename is Tamarind."}, config)
    assert save.invoke({"fact": "The user dreads the release."}, config) == "Saved."
    assert seen(MemoryRetriever(memory).invoke(QUESTION, config)) == {"ana", "team"}

    async def recall(**more):
        server = create_server(lambda: memory, Access("ana", also_read=TEAM))
        async with Client(server) as session:
            return await session.call_tool("recall", {"query": QUESTION, **more})

    assert asyncio.run(recall(also_read=[{"user_id": "ben"}])).is_error
    [hit] = asyncio.run(recall(where={"of": {"$ne": "ana"}}, k=1)).structured_content["hits"]
    assert (seen(hit), hit["id"], hit["shared_from"]) == ({"team"}, "", "team")


def test_the_command_reads_what_it_names(open_memory, folder):
    fill(open_memory())
    words = ["recall", QUESTION, "--path", str(folder), "--user", "ana", "--also-read"]
    for named in ("team", json.dumps(TEAM[0])):
        output = CliRunner().invoke(app, [*words, named]).output
        assert seen(output) == {"ana", "team"}
        assert "(team/default)" in output
