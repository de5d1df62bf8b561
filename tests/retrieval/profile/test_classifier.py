"""The classifier's weights, for the default embedder and for another."""

import zlib

import numpy as np
import pytest
from langchain_core.embeddings import Embeddings

from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.retrieval.profile import classifier
from memorist.stores.embedder import Embedder
from tests.support.chatting import Chat

EXAMPLES = [line.split("\t") for line in classifier.EXAMPLES.read_text("utf-8").splitlines()]


class HashedWords(Embeddings):
    def __init__(self):
        self.count = 0

    def embed_documents(self, texts):
        self.count += len(texts)
        return list(map(self.embed_query, texts))

    def embed_query(self, text):
        buckets = [zlib.crc32(word.encode()) % 64 for word in ["", *text.lower().split()]]
        return np.bincount(buckets, minlength=64).astype(float).tolist()


def test_the_examples_use_only_known_labels():
    used = {label for labels, _ in EXAMPLES for label in labels.split()}
    assert used - {"other"} == set(classifier.LABELS) - {"self"}


@pytest.mark.slow
def test_the_shipped_weights_agree_with_a_refit():
    embedder, texts = Embedder(DEFAULT_EMBEDDER), [text for _, text in EXAMPLES[::10]]
    both = classifier.Classifier.load(classifier.DEFAULT_WEIGHTS), classifier.fit(embedder)
    assert np.array_equal(both[0].vocabulary, both[1].vocabulary)
    for text, vector in zip(texts, embedder.documents(texts), strict=True):
        shipped, refitted = (one.label(vector, classifier.word_keys(text)) for one in both)
        assert shipped == pytest.approx(refitted, abs=0.03)


def test_the_default_model_in_a_wrapper_needs_no_fit(open_memory, monkeypatch):
    monkeypatch.delattr(classifier, "fit")
    chat = Chat(open_memory(embedder=SharedVectors(DEFAULT_EMBEDDER)))
    assert chat.profile() == ""
    chat.say("I'm allergic to peanuts.")
    chat.memory.close()
    assert "peanuts" in Chat(open_memory(embedder=SharedVectors(DEFAULT_EMBEDDER))).profile()


@pytest.mark.slow
def test_another_embedder_is_fitted_once_for_a_store(open_memory):
    first, second = HashedWords(), HashedWords()
    chat = Chat(open_memory(embedder=first))
    chat.say("I'm allergic to peanuts.", "What is the capital of Peru?")
    profile = chat.profile()
    assert "peanuts" in profile and "Peru" not in profile
    chat.memory.close()
    assert Chat(open_memory(embedder=second)).profile() == profile
    assert second.count < 10 < len(EXAMPLES) < first.count
