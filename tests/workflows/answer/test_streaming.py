"""`stream_answer`: text as it comes, withdrawn if it fails the checks."""

import asyncio
import threading
from types import SimpleNamespace

import pytest
from langchain_core.messages import AIMessageChunk

from memorist import Answer, InvalidInputError, ModelError, Reset
from tests.support.scripted import Fault

ASK = {"question": "Where do I live?", "user_id": "ana"}
GOOD = {"answer": 'In "Porto", by the Douro 河.', "citations": [1]}


@pytest.fixture
def told(modelled, memory):
    memory.remember("I live in Porto, by the Douro.", user_id="ana")
    return modelled


def shown(events):
    """The text on a screen that obeys resets."""
    *pieces, answer = events
    assert isinstance(answer, Answer)
    start = max((n + 1 for n, piece in enumerate(pieces) if isinstance(piece, Reset)), default=0)
    assert "".join(pieces[start:]) == answer.text
    return answer.text


def test_text_comes_in_pieces_and_then_the_answer(told, server):
    server.always("responder", GOOD)
    events = list(told.stream_answer(**ASK))
    assert shown(events) == GOOD["answer"]
    assert len(events) > 2 and Reset() not in events
    assert (len(events[-1].citations), events[-1].usage.calls) == (1, 1)


def test_a_reply_that_fails_its_check_is_withdrawn(told, server):
    server.queue("responder", {"answer": "In Paris, of course.", "citations": [9]}, GOOD)
    events = list(told.stream_answer(**ASK))
    assert (shown(events), events.count(Reset())) == (GOOD["answer"], 1)


def test_an_answer_that_another_round_may_replace_is_held_back(told, server):
    server.queue("responder", {"missing": "the street"} | GOOD)
    text, answer = told.stream_answer(**ASK)
    assert text == answer.text == GOOD["answer"]


def test_an_abstention_needs_no_reset(told, server):
    server.always("responder", {"answer": "unknown", "citations": []})
    text, answer = told.stream_answer(**ASK)
    assert (text, answer.abstained) == (answer.text, True)


def test_with_no_model_the_evidence_is_one_piece(told, memory):
    text, answer = memory.stream_answer(**ASK)
    assert (text, answer.generated) == ("I live in Porto, by the Douro.", False)


def test_faults_reach_the_reader(told, server):
    server.always("responder", Fault(401))
    with pytest.raises(ModelError, match="api_key"):
        list(told.stream_answer(**ASK))
    with pytest.raises(InvalidInputError, match="user_id"):
        list(told.stream_answer("Where?", user_id=""))


def test_an_abandoned_stream_does_not_keep_the_memory_open(told, server):
    server.always("responder", GOOD)
    events = told.stream_answer(**ASK)
    assert GOOD["answer"].startswith(next(events))
    told.close()
    events.close()


def test_closing_the_iterator_ends_the_models_stream(open_memory):
    closed, sent = threading.Event(), []

    def stream(messages, config):
        for piece in ('{"answer": "In Porto', ", by", " the Douro", '", "citations": [1]}'):
            sent.append(piece)
            yield AIMessageChunk(piece)
            closed.wait(60)

    model = SimpleNamespace(invoke=None, stream=stream)
    with open_memory(settings={"agent_models": {"responder": model}}) as memory:
        memory.remember("I live in Porto, by the Douro.", user_id="ana")
        events = memory.stream_answer(**ASK)
        assert next(events) == "In Porto"
        events.close()
        closed.set()
    assert len(sent) == 2


def test_the_async_twin_gives_the_same_events(told, server):
    async def gather():
        return [event async for event in told.astream_answer(**ASK)]

    server.always("responder", GOOD)
    assert shown(asyncio.run(gather())) == GOOD["answer"]
