"""The compiled graphs, by themselves and inside a host's graph."""

import asyncio
import json
from dataclasses import dataclass

import pytest
from langchain_core.messages import HumanMessage
from langchain_core.tracers.context import collect_runs
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import TypeAdapter

from memorist.domain.errors import InvalidInputError
from memorist.workflows import studio
from tests.support.reading import texts
from tests.support.scripted import citing, fact, facts, verbatim

HOME, WHERE = "I live in Porto.", "Where do I live?"
ANA = {"user_id": "ana"}


class HostState(MessagesState):
    user_id: str
    query: str
    question: str
    hits: list
    answer: dict


@dataclass
class HostContext:
    extractor_prompt: str = "The host's own field."


def host_of(saver, **nodes):
    graph = StateGraph(HostState, context_schema=HostContext)
    graph.add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))
    return graph.compile(checkpointer=saver)


def turn(thread="t"):
    return {"config": {"configurable": {"thread_id": thread}}, "context": HostContext()}


def test_the_graphs_take_and_give_plain_json(modelled, server):
    server.always("extractor", verbatim)
    server.always("responder", citing("Porto", "Porto"))
    graphs = modelled.graphs
    written = graphs.remember.invoke({"messages": HOME, **ANA})
    found = graphs.recall.invoke({"query": WHERE, **ANA})
    answered = asyncio.run(graphs.answer.ainvoke({"question": WHERE, **ANA}))
    assert written["notes"][0]["text"] == found["hits"][0]["text"] == HOME
    assert answered["answer"]["text"] == "Porto"
    for output in (written, found, answered):
        assert json.loads(json.dumps(output)) == output


@pytest.mark.parametrize(
    ("name", "field"), [("remember", "messages"), ("recall", "query"), ("answer", "question")]
)
def test_a_graph_declares_and_checks_its_input(memory, name, field):
    graph = getattr(memory.graphs, name)
    assert {"user_id", field} <= graph.get_input_jsonschema()["properties"].keys()
    assert graph.get_output_jsonschema()["properties"]
    for given in ({field: "Hi"}, ANA):
        with pytest.raises(InvalidInputError):
            graph.invoke(given)


@pytest.mark.parametrize(
    "name", ["remember", "recall", "answer", "recommend", "consolidate", "tune", "describe"]
)
def test_every_field_of_a_graph_is_described(name):
    graph = getattr(studio, name)
    schemas = {
        "input": graph.get_input_jsonschema(),
        "output": graph.get_output_jsonschema(),
        "state": TypeAdapter(graph.builder.state_schema).json_schema(),
    }
    for part, schema in schemas.items():
        fields = schema["properties"]
        assert fields, part
        assert [key for key, field in fields.items() if not field.get("description")] == [], part


@pytest.mark.parametrize(
    ("name", "agent"), [("remember", "extractor"), ("remember", "router"), ("answer", "responder")]
)
def test_retry_once_then_keep_state_is_drawn_in_the_graph(memory, name, agent):
    edges = {(edge.source, edge.target) for edge in getattr(memory.graphs, name).get_graph().edges}
    assert {(agent, agent), (agent, f"{agent}_keep_state")} <= edges


def test_one_call_to_remember_is_one_run_of_its_graph(modelled, server):
    server.always("extractor", verbatim)
    with collect_runs() as collected:
        receipt = modelled.remember(HOME, **ANA)
    names = [run.name for run in collected.traced_runs]
    assert names.count("remember") == 1
    assert (len(receipt.stored), len(receipt.added), receipt.pending) == (1, 1, [])


def test_a_dry_run_shows_the_notes_and_writes_nothing(modelled, server):
    server.always("extractor", verbatim)
    for _ in range(2):
        output = modelled.graphs.remember.invoke({"messages": HOME, "dry_run": True, **ANA})
        assert [note["text"] for note in output["notes"]] == [HOME]
    assert modelled.users() == []


def test_the_graphs_are_nodes_of_a_host_with_its_own_context_and_checkpoints(modelled, server):
    server.always("extractor", verbatim)
    server.always("responder", citing("Porto", "Porto"))
    graphs, saver = modelled.graphs, InMemorySaver()
    host = host_of(saver, remember=graphs.remember, recall=graphs.recall, answer=graphs.answer)
    for said in (HOME, "I keep bees."):
        given = {"messages": [HumanMessage(said)], "query": WHERE, "question": WHERE, **ANA}
        state = host.invoke(given, **turn())
    assert [message.content for message in state["messages"]] == [HOME, "I keep bees."]
    assert texts(modelled.sources(**ANA)) == texts(modelled.notes(**ANA)) == [HOME, "I keep bees."]
    assert (state["hits"][0]["text"], state["answer"]["text"]) == (HOME, "Porto")
    assert not any("host's own" in request.text for request in server.requests)
    assert {saved.config["configurable"]["checkpoint_ns"] for saved in saver.list(None)} == {""}


def test_calls_inside_a_hosts_node_stay_out_of_its_stream_and_checkpoints(modelled, server):
    server.always("extractor", facts(fact("The user lives in Porto.")))

    def keep(state):
        modelled.remember(state["messages"], **ANA)
        modelled.answer(WHERE, **ANA)

    saver = InMemorySaver()
    stream = host_of(saver, keep=keep).stream(
        {"messages": [HumanMessage(HOME)]}, stream_mode="messages", subgraphs=True, **turn()
    )
    assert list(stream) == []
    assert texts(modelled.notes(**ANA)) == ["The user lives in Porto."]
    assert "The user lives" not in str(list(saver.list(None)))


def test_a_reply_stays_out_of_a_hosts_custom_stream(modelled, server):
    server.always("extractor", verbatim)
    server.always("responder", citing("Porto", "Porto"))
    modelled.remember(HOME, **ANA)

    def ask(state):
        assert list(modelled.stream_answer(WHERE, **ANA))[-1].text == "Porto"

    host = host_of(None, ask=ask, answer=modelled.graphs.answer)
    modes = ["custom", "messages"]
    assert not list(host.stream({"question": WHERE, **ANA}, stream_mode=modes, subgraphs=True))
    assert [bool(one.body.get("stream")) for one in server.requests_of("responder")] == [
        True,
        False,
    ]


def test_a_long_history_is_not_stopped_by_the_hosts_recursion_limit(open_modelled, server):
    memory = open_modelled(settings={"window_size": 1, "coverage_check": False})
    said = [HumanMessage(f"Locker {number} is mine.") for number in range(8)]
    host = host_of(None, remember=memory.graphs.remember)
    host.invoke({"messages": said, **ANA}, {"recursion_limit": 5})
    assert (server.calls("extractor"), memory.pending(**ANA)) == (8, [])
