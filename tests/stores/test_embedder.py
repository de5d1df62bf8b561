"""The default embedder, and LangChain embedders in its place."""

import subprocess
import sys

import numpy as np
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from memorist.domain.errors import EmbedderError
from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.stores.embedder import Embedder
from memorist.stores.minilm import MiniLM

TEXTS = [
    "I moved to Porto last week.",
    "",
    "  Übermorgen fährt Zoë nach São Paulo. ",
    "我住在杭州 🐕",
    "a NUL\0 and [SEP] inside",
    "A sentence that runs on past the model's window. " * 60,
]


@pytest.mark.slow
def test_the_default_gives_the_vectors_of_sentence_transformers(tmp_path):
    from sentence_transformers import SentenceTransformer

    reference = SentenceTransformer(DEFAULT_EMBEDDER, device="cpu")
    expected = reference.encode(TEXTS)
    assert np.allclose(Embedder(DEFAULT_EMBEDDER).documents(TEXTS), expected, atol=1e-5)

    reference.save(str(tmp_path))
    from_folder = Embedder(str(tmp_path))
    assert np.allclose(from_folder.documents(TEXTS), expected, atol=1e-5)
    assert np.allclose(from_folder.query(TEXTS[0]), expected[0], atol=1e-5)


def test_a_vector_does_not_depend_on_its_batch():
    together = Embedder(DEFAULT_EMBEDDER).documents(TEXTS)
    alone = [Embedder(DEFAULT_EMBEDDER).query(text) for text in TEXTS]
    assert np.allclose(together, alone, atol=1e-5)


def test_bulk_gives_the_same_vectors_and_only_bulk_loads_a_second_session(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    encoder = MiniLM()
    few = encoder.encode(TEXTS)
    assert encoder._on_one_core is None
    assert np.allclose(encoder.encode(TEXTS * 2), [*few, *few], atol=1e-5)
    assert encoder._on_one_core is not None


@pytest.mark.slow
def test_bulk_is_embedded_while_the_interpreter_exits():
    program = """
import atexit, os
from memorist.stores.minilm import MiniLM
os.cpu_count = lambda: 2
encoder = MiniLM()
atexit.register(lambda: print(encoder.encode(["word " * 200] * 8).shape))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "(8, 384)\n", done.stderr


def test_vectors_are_unit_length_and_in_order_past_the_cache():
    model = DeterministicFakeEmbedding(size=8)
    texts = [str(number % 700) for number in range(900)]
    raw = np.array(model.embed_documents(texts))
    embedder = Embedder(model)
    for _ in range(2):
        expected = raw / np.linalg.norm(raw, axis=1, keepdims=True)
        assert np.allclose(embedder.documents(texts), expected, atol=1e-6)


@pytest.mark.parametrize(
    "vectors", [[], [[1.0, 0.0]], [[1.0], [1.0, 0.0]], [[float("nan")]] * 2, [[], []], None]
)
def test_unusable_vectors_are_an_error(vectors):
    class Broken(DeterministicFakeEmbedding):
        def embed_documents(self, texts):
            return vectors

    with pytest.raises(EmbedderError, match="Broken"):
        Embedder(Broken(size=2)).documents(["one", "two"])


def test_a_folder_without_a_model_is_an_error(tmp_path):
    with pytest.raises(EmbedderError, match="name or folder"):
        Embedder(str(tmp_path)).query("hello")
