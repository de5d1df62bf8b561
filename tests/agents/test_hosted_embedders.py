"""Embedders that are named by provider, and what goes on while one is down."""

import json
import sys

import numpy as np
import pytest
from langchain_ollama import OllamaEmbeddings
from langchain_openai import OpenAIEmbeddings
from typer.testing import CliRunner

from memorist.domain.errors import EmbedderError
from memorist.domain.settings import Settings
from memorist.interfaces.cli import app
from memorist.memory import services_of
from memorist.stores import embedder as embedders
from memorist.stores.embedder import Embedder
from memorist.stores.ledger import tables, unembedded
from tests.agents.protocols import DIMENSIONS
from tests.support.reading import ids, texts
from tests.support.scripted import MODEL, verbatim

pytestmark = pytest.mark.slow

ANA, KEY = {"user_id": "ana"}, "key-hunter2"
PORTO, NUTS = "I moved to Porto.", "I am allergic to nuts. My brother keeps bees."


@pytest.fixture
def hosting(provider):
    return {"embedder_url": provider.root, "embedder_api_key": KEY}


@pytest.fixture
def open_hosted(open_memory, hosting):
    return lambda *path, embedder="openai:e", **more: open_memory(
        *path, embedder=embedder, settings=hosting, **more
    )


def stored_vectors(memory, user_id="ana"):
    with services_of(memory).rows(user_id, None) as ledger:
        return [row.vector for row in ledger.rows(tables.passages, "vector")]


@pytest.mark.parametrize("name", ["openai:e", "google_genai:gemini-embedding-001", "ollama:e:1b"])
def test_an_embedder_is_named_by_its_provider(open_memory, provider, name):
    settings = {"embedder_url": f"{provider.root}/gate?v=7", "embedder_api_key": KEY}
    memory = open_memory(embedder=name, settings=settings)
    assert memory.remember([PORTO, NUTS], **ANA).failed == []
    best = memory.recall("Porto", **ANA)[0]
    assert (best.text, best.keywords_only) == (PORTO, False)
    assert all(s.path.startswith("/gate/") and s.query == {"v": "7"} for s in provider.seen)
    assert KEY in str(provider.seen[0].headers)


def test_a_store_built_with_an_object_opens_in_the_command(open_memory, provider, folder):
    options = {"base_url": provider.url, "api_key": KEY, "check_embedding_ctx_length": False}
    with open_memory(embedder=OpenAIEmbeddings(model="e", **options)) as memory:
        memory.remember(PORTO, **ANA)
    arguments = ["recall", "Porto", "-u", "ana", "-p", str(folder), "--json"]
    named = {"MEMORIST_EMBEDDER": "openai:e", "MEMORIST_BASE_URL": provider.url}
    assert json.loads(CliRunner().invoke(app, arguments, env=named).stdout)[0]["text"] == PORTO


def test_a_missing_package_is_named_and_nothing_is_stored(open_hosted, monkeypatch):
    monkeypatch.setitem(sys.modules, "langchain_cohere", None)
    memory = open_hosted(embedder="cohere:embed")
    with pytest.raises(EmbedderError, match="langchain-cohere"):
        memory.remember(PORTO, **ANA)
    assert memory.sources(**ANA) == []


@pytest.mark.parametrize("earlier", [[PORTO], []], ids=["later write", "first write"])
@pytest.mark.parametrize("catch_up", ["flush", "recall", "remember"])
def test_a_write_outlasts_an_outage(open_hosted, provider, tmp_path, caplog, earlier, catch_up):
    memory, healthy = open_hosted(), open_hosted(tmp_path / "healthy")
    for said in earlier:
        memory.remember(said, **ANA)
    provider.embedder_is_down = True
    receipt = memory.remember(NUTS, **ANA)
    assert len(receipt.stored) == 1 and ids(receipt.failed) == ["embedder"]
    assert "keywords" in receipt.failed[0].reason and KEY not in receipt.failed[0].reason
    best = memory.recall("nuts", **ANA)[0]
    assert (best.text, best.keywords_only) == (NUTS, True) and np.isfinite(best.score)
    assert "keywords alone" in caplog.text
    context = memory.context("Who keeps bees?", **ANA)
    assert context.keywords_only and "bees" in context.evidence
    assert ids(memory.flush().failed) == ["embedder"]

    provider.embedder_is_down = False
    if catch_up == "flush":
        assert memory.flush().failed == []
    elif catch_up == "recall":
        assert not memory.recall("nuts", **ANA)[0].keywords_only
    else:
        memory.remember("I like tea.", **ANA)
    for said in (*earlier, NUTS):
        healthy.remember(said, **ANA)
    expected = stored_vectors(healthy)
    assert stored_vectors(memory)[: len(expected)] == expected
    with services_of(memory).rows("ana", None) as ledger:
        assert not unembedded.is_marked(ledger)


def test_a_long_backlog_of_two_users_is_embedded_whole(open_hosted, provider):
    provider.embedder_is_down = True
    memory = open_hosted()
    memory.remember([f"I put parcel {n} in its locker." for n in range(300)], **ANA)
    memory.remember(NUTS, user_id="ben")
    provider.embedder_is_down = False
    memory.recall("parcel", **ANA)
    assert {len(blob) for blob in stored_vectors(memory, "ben")} == {4 * DIMENSIONS}
    assert memory.flush().failed == []
    assert all(map(any, stored_vectors(memory) + stored_vectors(memory, "ben")))


def test_notes_wait_for_the_embedder(open_hosted, provider):
    provider.always("extractor", verbatim)
    provider.embedder_is_down = True
    memory = open_hosted(model=MODEL, base_url=provider.url)
    receipt = memory.remember(PORTO, **ANA)
    assert ids(receipt.pending) == ids(receipt.stored) != []
    provider.embedder_is_down = False
    assert (memory.flush().failed, texts(memory.notes(**ANA))) == ([], [PORTO])


def test_a_store_opens_and_forgets_during_an_outage_and_checks_later(open_hosted, provider):
    with open_hosted(embedder="all-MiniLM-L6-v2") as memory:
        first = memory.remember([PORTO, NUTS], **ANA).stored[0]
    provider.embedder_is_down = True
    memory = open_hosted()
    memory.forget([first.id], **ANA)
    assert texts(memory.recall("nuts", **ANA)) == [NUTS]
    provider.embedder_is_down = False
    with pytest.raises(EmbedderError, match="was built with"):
        memory.recall("nuts", **ANA)
    assert memory.forget_user("ana").sources


def test_batches_and_texts_are_bounded_and_nothing_is_cut_off(provider, hosting):
    long = " ".join(f"Crate {number} went north." for number in range(2_000))
    vectors = Embedder("openai:e", Settings(**hosting)).documents([long, "", *map(str, range(99))])
    sent = [text for batch in provider.embedded for text in batch]
    assert vectors.shape == (101, DIMENSIONS) and "".join(sent).startswith(long)
    assert max(map(len, provider.embedded)) <= 96 and all(0 < len(text) < 2_000 for text in sent)


def test_a_model_gets_the_prefixes_that_it_was_trained_with(open_hosted, provider):
    memory = open_hosted(embedder="ollama:nomic-embed-text")
    memory.remember(PORTO, **ANA)
    memory.recall("Porto", **ANA)
    assert provider.embedded[0][0] == f"search_document: {PORTO}"
    assert provider.embedded[-1] == ["search_query: Porto"]


def test_a_store_built_without_prefixes_goes_on_without(open_hosted, provider, monkeypatch):
    model = OllamaEmbeddings(model="nomic-embed-text", base_url=provider.root)
    with monkeypatch.context() as patch:
        patch.setattr(embedders, "_PREFIXES", {})
        with open_hosted(embedder=model) as memory:
            memory.remember(PORTO, **ANA)
    assert texts(open_hosted(embedder="ollama:nomic-embed-text").recall("Porto", **ANA)) == [PORTO]
    assert provider.embedded[-1] == ["Porto"]
