"""Labelling sentences, by logistic regression on their vectors and words.

It is fitted on `examples.tsv`, once for each embedder, so it reads the languages that the embedder
does. `python -m memorist.retrieval.profile.classifier` refits the default embedder's weights.
"""

import base64
import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np

from memorist.domain.arrays import Floats, Ints, Vectors
from memorist.domain.checks import digest
from memorist.domain.errors import StoreError
from memorist.domain.settings import DEFAULT_EMBEDDER
from memorist.stores.embedder import Embedder, same_probe
from memorist.stores.indexes.keywords import term_key
from memorist.stores.ledger.database import Database, get_property, set_property
from memorist.text.split import CJK

PROFILE_LABELS = ("safety", "instruction", "name", "identity", "work")
SELF_LABELS = (*PROFILE_LABELS, "personal")
TURN_LABELS = ("smalltalk", "recall", "advice", "task")
# What a sentence of one of those kinds is about. A topic has one value at a time.
TOPICS = {
    ("instruction", "withdrawal"): ("language", "length", "lists", "tone", "emoji", "units"),
    ("withdrawal",): ("everything",),
    ("identity",): ("home", "job"),
}
# How an instruction is put: it forbids, only says to stop something, says that it replaces
# another, or is a bare "Be brief", which may be meant for one reply.
FORMS = ("ban", "stop", "change", "bare")
LABELS = (
    *SELF_LABELS,
    *("withdrawal", "secret", "quoting", "self"),
    *TURN_LABELS,
    *FORMS,
    *(topic for topics in TOPICS.values() for topic in topics),
)
Labels = dict[str, float]
"""The probability of each of `LABELS`. Several may hold at once."""

EXAMPLES = Path(__file__).with_name("examples.tsv")
DEFAULT_WEIGHTS = Path(__file__).with_name("weights.npz")
_TOKEN = re.compile(rf"[{CJK}]|[^\W{CJK}]+|[?？:：\"…]")
_DIGIT = re.compile(r"\d")
_READ_CHARS = 1_000
_STEPS, _RATE, _PENALTY = 120, 0.4, 0.05
_BATCH = 96
# The share of an English sentence's words and pairs that the examples hold.
_USUALLY_KNOWN = 0.4
# How much say the words have. Most illnesses are words that the examples lack.
_SAY = {"safety": 0.25} | {topic: 0.0 for topics in TOPICS.values() for topic in topics}
_WORDS_SAY = np.array([_SAY.get(label, 0.5) for label in LABELS])


@dataclass(frozen=True)
class Classifier:
    """Two models of each label: one reads the vector and the words, and one the words alone.

    A vector mostly tells the subject, so the first takes any talk of food for a diet. The second
    holds it back, as far as it knows the sentence's words. `weights` has a column for each label
    of each, and a row for each dimension, then each key of `vocabulary`, then the bias.
    `probe` tells which embedder it was fitted for.
    """

    probe: Vectors
    mean: Vectors
    vocabulary: Ints
    weights: Vectors

    @classmethod
    def blank(cls, size: int) -> "Classifier":
        """One that gives no label, for when the embedder is down before any has been fitted."""
        weights = np.zeros((size + 1, 2 * len(LABELS)), np.float32)
        weights[-1] = -10
        zeros = np.zeros(size, np.float32)
        return cls(zeros, zeros, np.zeros(1, np.int64), weights)

    def centred(self, vectors: Vectors) -> Vectors:
        """Remove what all texts share, so that a cosine means much the same with any embedder."""
        moved = vectors - self.mean
        lengths = np.linalg.norm(moved, axis=-1, keepdims=True)
        unit: Vectors = moved / np.maximum(lengths, 1e-6)
        return unit

    def label(self, vector: Vectors, keys: Sequence[int] | Ints) -> Labels:
        """Label one sentence, given its vector and its `word_keys`."""
        size, words = len(self.mean), _known(self.vocabulary, keys)
        logits = self.centred(vector) @ self.weights[:size] + self.weights[-1]
        logits += self.weights[size + words].sum(axis=0) / max(len(keys), 1) ** 0.5
        both, by_words = _sigmoid(logits).reshape(2, -1)
        say = min(len(words) / max(len(keys), 1) / _USUALLY_KNOWN, 1) * _WORDS_SAY
        return dict(zip(LABELS, (both ** (1 - say) * by_words**say).tolist(), strict=True))

    def save(self, file: Path | IO[bytes]) -> None:
        arrays: dict[str, Any] = vars(self) | {"weights": self.weights.astype(np.float16)}
        np.savez_compressed(file, **arrays)

    @classmethod
    def load(cls, file: Path | IO[bytes]) -> "Classifier":
        with np.load(file) as saved:
            return cls(**dict(saved) | {"weights": saved["weights"].astype(np.float32)})


def word_keys(text: str) -> list[int]:
    """Hash a sentence's words and pairs of words. Small words stay: they tell who is meant."""
    typed = _TOKEN.findall(_DIGIT.sub("0", text[:_READ_CHARS]))
    words = [word.lower() for word in typed]
    # Names are mostly new to it, but their capitals are not.
    shapes = words[:1] + ["Aa" if w.istitle() and w != "I" else w.lower() for w in typed[1:]]
    pairs = (" ".join(pair) for row in (words, shapes) for pair in pairwise(["^", *row, "$"]))
    return list(map(term_key, dict.fromkeys([*words, *pairs])))


def classifier_for(embedder: Embedder, database: Database) -> Classifier:
    """Load the embedder's classifier. Any but the default is fitted once and kept in the ledger."""
    if embedder.is_named and embedder.name == DEFAULT_EMBEDDER:
        return _default()
    with database.read() as connection:
        built_with, kept = (get_property(connection, key) for key in ("embedder", "classifier"))
    # The default model may also come as a folder, or inside a LangChain `Embeddings`.
    if same_probe(_default().probe, built_with["probe"] if built_with else embedder.probe()):
        return _default()
    basis = digest(EXAMPLES.read_text("utf-8"), LABELS, built_with)
    if not kept or kept["basis"] != basis:
        fit(embedder).save(file := io.BytesIO())
        kept = {"basis": basis, "weights": base64.b64encode(file.getvalue()).decode()}
        # It only saves the next process some time, so a full disk must not fail a read.
        with suppress(StoreError), database.write() as connection:
            set_property(connection, "classifier", kept)
    return Classifier.load(io.BytesIO(base64.b64decode(kept["weights"])))


def fit(embedder: Embedder) -> Classifier:
    """Embed the examples, and fit a classifier on them."""
    rows = [line.split("\t") for line in EXAMPLES.read_text("utf-8").splitlines()]
    texts = [text for _, text in rows]
    batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
    vectors = np.concatenate([embedder.documents(batch) for batch in batches])
    labels = [set(names.split()) for names, _ in rows]
    return _fit_vectors(texts, labels, vectors, embedder.probe())


def _fit_vectors(
    texts: Sequence[str], labels: Sequence[set[str]], vectors: Vectors, probe: Vectors
) -> Classifier:
    """Minimise each label's penalised log loss with Adam."""
    keys = list(map(word_keys, texts))
    counts = Counter(key for own in keys for key in own)
    vocabulary = np.array(sorted(key for key in counts if counts[key] > 1), np.int64)
    size = vectors.shape[1]
    weights = np.zeros((size + len(vocabulary) + 1, 2 * len(LABELS)), np.float32)
    classifier = Classifier(probe, vectors.mean(axis=0), vocabulary, weights)
    words = [_known(vocabulary, own) for own in keys]
    # Each occurrence of a word: its example, its row of `weights`, and what it counts for.
    examples = np.repeat(np.arange(len(words)), list(map(len, words)))
    rows, scale = size + np.concatenate(words), np.array(list(map(len, keys)))[examples] ** -0.5
    dense = classifier.centred(vectors)
    targets, counted = (np.tile(table, 2) for table in _targets(labels))
    speed, spread = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(_STEPS):
        logits = dense @ weights[:size] + weights[-1]
        logits += _sums(examples, len(words), weights, rows, scale)
        errors = (_sigmoid(logits) - targets) * counted
        gradient = _sums(rows, len(weights), errors, examples, scale)
        gradient[:size], gradient[-1] = dense.T @ errors, errors.sum(axis=0)
        gradient[:size, len(LABELS) :] = 0
        gradient[:-1] += _PENALTY * weights[:-1]
        speed += 0.1 * (gradient - speed)
        spread += 0.05 * (gradient**2 - spread)
        weights -= _RATE * (1 - step / _STEPS) * speed / (np.sqrt(spread) + 1e-6)
    return classifier


def _sums(groups: Ints, count: int, table: Vectors, rows: Ints, scale: Floats) -> Vectors:
    """A sparse product: for each group, the sum of its scaled rows of `table`."""
    sums = [np.bincount(groups, column[rows] * scale, count) for column in table.T.copy()]
    return np.array(sums, np.float32).T


def _targets(labels: Sequence[set[str]]) -> tuple[Vectors, Vectors]:
    """Each example's labels, and which count: a topic or form is learnt among its own kinds."""
    labels = [own if own.isdisjoint(SELF_LABELS) else own | {"self"} for own in labels]
    kinds = {topic: of for of, topics in TOPICS.items() for topic in topics}
    kinds |= dict.fromkeys(FORMS, ("instruction", "withdrawal"))
    targets = [[label in own for label in LABELS] for own in labels]
    counted = [[n not in kinds or not own.isdisjoint(kinds[n]) for n in LABELS] for own in labels]
    return np.array(targets, np.float32), np.array(counted, np.float32)


def _known(vocabulary: Ints, keys: Sequence[int] | Ints) -> Ints:
    wanted = np.asarray(keys, np.int64)
    rows = vocabulary.searchsorted(wanted)
    found: Ints = rows[vocabulary.take(rows, mode="clip") == wanted]
    return found


def _sigmoid(logits: Vectors) -> Vectors:
    probabilities: Vectors = (1 + np.tanh(logits / 2)) / 2
    return probabilities


@cache
def _default() -> Classifier:
    return Classifier.load(DEFAULT_WEIGHTS)


if __name__ == "__main__":
    fit(Embedder(DEFAULT_EMBEDDER)).save(DEFAULT_WEIGHTS)
