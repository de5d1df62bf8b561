"""The memory tools and the retriever."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.runnables import RunnableLambda
from langgraph.graph import START, MessagesState, StateGraph

from memorist import InvalidInputError, StoreError
from memorist.interfaces.remote import RemoteMemory
from memorist.langchain import MemoryMiddleware, MemoryRetriever, memory_tools
from tests.support.hosts import FACT, HOST, QUESTION, calling, host_model, shown, texts, thread
from tests.support.serving import serving


def use(server, tools, call, **context):
    """What the model is told after that call."""
    server.queue(HOST, call)
    run = create_agent(host_model(server), tools).ainvoke({"messages": ["Hi"]}, context=context)
    return asyncio.run(run)["messages"][-2].content


def test_the_model_cannot_choose_the_user(server, memory):
    tools = memory_tools(memory)
    offered = {tool.name: list(tool.args) for tool in tools}
    assert offered == {"search_memory": ["query"], "save_memory": ["fact"]}
    save = calling("save_memory", fact=FACT, user_id="ben")
    assert use(server, tools, save, user_id="ana") == "Saved."
    assert memory.users() == ["ana"]
    search = calling("search_memory", query=QUESTION, user_id="ana")
    assert "Porto" in use(server, tools, search, user_id="ana")
    assert use(server, tools, search, user_id="ben") == "Nothing is remembered about that."
    with pytest.raises(InvalidInputError, match="no user_id"):
        use(server, tools, search)


def test_the_model_is_told_why_a_tool_did_nothing(server, memory):
    faults = []
    tools = memory_tools(memory, allow_forget=True, user_id="ana", on_error=faults.append)
    id = memory.remember(FACT, user_id="ana").stored[0].id
    others = memory.remember("I keep bees.", user_id="ben").stored[0].id
    for call in (calling("save_memory", fact="I like tea."), calling("forget_memory", ids=[id])):
        assert "read-only" in use(server, tools, call, memory_mode="read-only")
    search = calling("search_memory", query=QUESTION)
    assert "is off" in use(server, tools, search, memory_mode="off")
    assert "is empty" in use(server, tools, calling("save_memory", fact=" "))
    assert "Erased: 0." in use(server, tools, calling("forget_memory", ids=[others]))
    assert (texts(memory, "ana"), texts(memory, "ben")) == ([FACT], ["I keep bees."])
    memory.close()
    assert use(server, tools, search) == "Memory is unavailable."
    assert isinstance(faults[-1], StoreError)


def test_a_request_to_forget_is_not_remembered_in_its_place(server, memory):
    id = memory.remember(FACT, user_id="ana").stored[0].id
    tools = memory_tools(memory, allow_forget=True)
    app = create_agent(host_model(server), tools, middleware=[MemoryMiddleware(memory)])
    server.queue(HOST, calling("search_memory", query="Porto"), calling("forget_memory", ids=[id]))
    app.invoke({"messages": ["Forget that I live in Porto."]}, context={"user_id": "ana"})
    assert f"{id}: {FACT}" in shown(server)
    assert FACT not in server.requests[-1].input
    assert texts(memory, "ana") == []


def test_the_retriever_gives_the_runs_user_their_hits(memory):
    memory.remember([FACT, "I keep bees."], user_id="ana", session_id="s", at="2024-05-01")
    retriever, ana = MemoryRetriever(memory, k=1), thread("t", user_id="ana")
    [found] = retriever.invoke(QUESTION, ana)
    assert (found.page_content, found.metadata["at"][:10]) == (FACT, "2024-05-01")
    assert memory.get(found.id, user_id="ana").text == FACT
    assert asyncio.run(retriever.ainvoke(QUESTION, ana)) == [found]
    chain = RunnableLambda(str.strip) | retriever
    assert chain.batch([QUESTION] * 2, [ana, thread("t", user_id="ben")]) == [[found], []]
    assert retriever.invoke(QUESTION, ana, as_of="2024-01-01") == []
    assert retriever.invoke(QUESTION, thread("t", user_id="ana", memory_mode="off")) == []

    def node(state):
        return {"messages": [retriever.invoke(QUESTION)[0].page_content]}

    graph = StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
    assert graph.invoke({"messages": []}, context={"user_id": "ana"})["messages"][0].text == FACT


def test_the_retriever_raises_for_mistakes_and_reports_faults(memory):
    with pytest.raises(InvalidInputError, match="no user_id"):
        MemoryRetriever(memory).invoke(QUESTION)
    faults = []
    retriever = MemoryRetriever(memory, user_id="ana", on_error=faults.append)
    for mistake in ({"colour": "red"}, {"user_id": "ben"}):
        with pytest.raises(InvalidInputError, match="filter"):
            retriever.invoke(QUESTION, **mistake)
    memory.close()
    assert retriever.invoke(QUESTION) == []
    assert list(map(type, faults)) == [StoreError]


def test_the_parts_work_through_a_server_and_outlive_it(server, memory):
    faults, ana = [], thread("two", user_id="ana")
    with serving(memory) as url:
        remote = RemoteMemory(url, timeout=60)
        middleware = MemoryMiddleware(remote, on_error=faults.append)
        app = create_agent(host_model(server), middleware=[middleware])
        app.invoke({"messages": [FACT]}, thread("one", user_id="ana"))
        app.invoke({"messages": [QUESTION]}, ana)
        assert "Porto" in shown(server)
        save = calling("save_memory", fact="I keep bees.")
        assert use(server, memory_tools(remote), save, user_id="ana") == "Saved."
        assert MemoryRetriever(remote).invoke("bees", ana)[0].page_content == "I keep bees."
        assert faults == []
    with remote:
        assert app.invoke({"messages": [QUESTION]}, ana)["messages"][-1].text == "Noted."
    assert [url in str(fault) for fault in faults] == [True] * 3
