"""Statements: the sentences in which a user speaks of themselves, or instructs the assistant.

Each sentence of a user's message is stored as a passage with a vector of its own. They are
labelled when first read, and the search cache then keeps those that are statements.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Floats, Ints, Mask, Vectors
from memorist.domain.sources import MESSAGE, STATED_FACT, Source
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.profile.classifier import SELF_LABELS, Classifier, Labels, word_keys
from memorist.stores.indexes.columns import NONE, Columns
from memorist.stores.indexes.passages import SENTENCE, TERM, TRAIT, VECTOR, Passage, SentenceTraits
from memorist.stores.ledger.unembedded import has_vector
from memorist.stores.ledger.unseen import sentences_after
from memorist.stores.view import View
from memorist.text.own_words import own_sentences, with_clauses

# The least probability for each label. A missed allergy costs more than a line of junk.
THRESHOLDS = {
    "safety": 0.33,
    "instruction": 0.5,
    "name": 0.4,
    "identity": 0.7,
    "work": 0.7,
    "withdrawal": 0.3,
}
_ABOUT_SELF, _QUOTING, _SECRET = 0.3, 0.4, 0.2
# What a clause alone may show, and its least probability: it is read without its context.
_IN_A_CLAUSE, _CLAUSE = ("name", "safety"), 0.6
LIKELY = 0.5
# A longer message is often pasted, or the brief for one piece of work.
_USUAL_SENTENCES = 6
# One word makes this many keys: itself, and a pair with each end of the sentence.
_LONE_WORD_KEYS = 3
_LONG_NUMBER = re.compile(r"\d[\d -]{5,}\d")
_DATE = re.compile(r"\b\d{4}(?:-\d\d(?:-\d\d)?| ?- ?(?:19|20)\d\d)\b")
_LONG_WORD = re.compile(r"[!-~]{9,}")
# Words with digits that are no codes: "34-year-old", "500mg/day", "COVID-19", "Python3.12".
_PLAIN_PART = re.compile(r"[A-Za-z']*+(?:\d{1,2}(?:\.\d{1,2})++)?|\d{1,4}(?:\.\d++)?[A-Za-z]*+")
_PUNCTUATION = ".,;:!?()\"'"


@dataclass(frozen=True)
class Statement:
    """A span of a source's `text`."""

    unit: int
    start: int
    end: int
    labels: Labels
    kinds: frozenset[str]
    """The labels of `THRESHOLDS` that hold."""
    row: int
    """Its place in `Statements.vectors`."""


class _Labelled(NamedTuple):
    span: SentenceTraits
    vector: Vectors
    labels: Labels
    kinds: frozenset[str]

    @property
    def is_request(self) -> bool:
        asking = self.labels["task"] + self.labels["advice"] + self.labels["recall"]
        return not self.kinds and asking >= LIKELY


def sentence_passages(source: Source) -> list[Passage]:
    """A passage for each of the writer's own sentences, if the user may have written it."""
    if not (source.kind == STATED_FACT or (source.kind == MESSAGE and source.role == "user")):
        return []
    found = own_sentences(source.text)
    return [
        Passage(
            source.id,
            SENTENCE,
            one.text,
            SentenceTraits(one.start, one.end, one.is_fragment, one.may_introduce, len(found)),
            word_keys(one.text),
            [],
        )
        for one in with_clauses(found)
    ]


def is_secret(text: str, labels: Labels | None) -> bool:
    """Whether a text seems to state a password, or holds something shaped like a code."""
    if labels and labels["secret"] >= _SECRET:
        return True
    text = _DATE.sub("", text)
    return bool(_LONG_NUMBER.search(text)) or any(map(_is_code, _LONG_WORD.findall(text)))


def _is_code(word: str) -> bool:
    word = word.strip(_PUNCTUATION)
    is_mixed = any(map(str.isdigit, word)) and sum(map(str.isalpha, word)) > 1
    parts = word.replace("/", "-").split("-")
    return len(word) > 7 and is_mixed and not all(map(_PLAIN_PART.fullmatch, parts))


class Statements:
    """One user's statements, in the order they were stored."""

    def __init__(self, classifier: Classifier) -> None:
        self.classifier = classifier
        self.all: list[Statement] = []
        self.for_profile: list[Statement] = []
        self.by_source: dict[int, list[Statement]] = {}
        self.requests: set[int] = set()
        """The user's messages with a sentence that asks for something and tells nothing."""
        self.pasted_from: dict[int, int] = {}
        """For a message that goes on in someone else's words, the offset at which they begin."""
        self.secrets: dict[int, list[slice]] = {}
        """For a message, the sentences that seem to state a password."""
        vector = np.dtype([("values", np.float32, len(classifier.mean))])
        self._columns = Columns(unit=(np.int64, 0), certainty=(np.float64, 0), vector=(vector, 0))
        self._last_key = self._units_seen = 0
        # The first sentence that had no vector yet.
        self._unembedded: int | None = None

    @classmethod
    def of(cls, view: View, classifier: Classifier) -> "Statements":
        """The cache's own, brought up to date."""
        # Put back only once whole, in case catching up is interrupted.
        own: Statements = view.cache.followers.pop("statements", None) or cls(classifier)
        if own._unembedded is not None and has_vector(view.ledger, own._unembedded):
            # They are kept in the order stored, so late ones cannot be added.
            own = cls(classifier)
        if own._units_seen < view.cache.units.size:
            own._catch_up(view)
        view.cache.followers["statements"] = own
        return own

    @property
    def units(self) -> Ints:
        """The source of each."""
        return self._columns["unit"]

    @property
    def certainty(self) -> Floats:
        """For each, the probability that it is about the user."""
        return self._columns["certainty"]

    @property
    def vectors(self) -> Vectors:
        """The centred vector of each."""
        vectors: Vectors = self._columns["vector"]["values"]
        return vectors

    def _catch_up(self, view: View) -> None:
        for id, rows in groupby(sentences_after(view.ledger, self._last_key), lambda row: row[1]):
            keys, _, *stored = zip(*rows, strict=True)
            unit = view.cache.source_unit[id]
            if all(map(any, stored[-1])):
                self._add_message(unit, list(self._own(unit, zip(*stored, strict=True))))
            elif self._unembedded is None:
                self._unembedded = next(
                    k for k, v in zip(keys, stored[-1], strict=True) if not any(v)
                )
            self._last_key = keys[-1]
        self._units_seen = view.cache.units.size

    def _own(self, unit: int, stored: Iterable[tuple[bytes, ...]]) -> Iterator[_Labelled]:
        """Label a message's whole sentences, up to where it starts to quote someone."""
        in_clauses: set[str] = set()
        for traits, terms, blob in stored:
            span = SentenceTraits(*np.frombuffer(traits, TRAIT).astype(int).tolist())
            vector, keys = np.frombuffer(blob, VECTOR), np.frombuffer(terms, TERM)
            labels = self.classifier.label(vector, keys)
            if span.may_introduce and labels["quoting"] >= _QUOTING:
                self.pasted_from[unit] = span.end
                self.requests.add(unit)
                return
            if not span.is_fragment:
                kinds = _kinds(labels, span.sentence_count) if len(keys) > _LONE_WORD_KEYS else ()
                yield _Labelled(span, vector, labels, frozenset({*kinds, *in_clauses}))
                in_clauses = set()
            elif not span.may_introduce:
                in_clauses |= {kind for kind in _IN_A_CLAUSE if labels[kind] >= _CLAUSE}

    def _add_message(self, unit: int, sentences: list[_Labelled]) -> None:
        asks = unit in self.pasted_from or any(one.is_request for one in sentences)
        for one in sentences:
            labels, kinds, start, end = one.labels, one.kinds, one.span.start, one.span.end
            if labels["secret"] >= _SECRET:
                self.secrets.setdefault(unit, []).append(slice(start, end))
            if asks and labels["bare"] >= LIKELY:
                # "Explain DNS. Be brief." is about that one reply.
                kinds -= {"instruction"}
            if kinds or labels["self"] >= max(_ABOUT_SELF, labels["task"]):
                self._add(Statement(unit, start, end, labels, kinds, len(self.all)), one.vector)
            elif one.is_request:
                self.requests.add(unit)

    def _add(self, statement: Statement, vector: Vectors) -> None:
        self.all.append(statement)
        self.by_source.setdefault(statement.unit, []).append(statement)
        self._columns.extend(
            1,
            unit=statement.unit,
            certainty=max(map(statement.labels.__getitem__, ("self", *SELF_LABELS))),
        )
        self.vectors[-1] = self.classifier.centred(vector)
        if statement.kinds:
            self.for_profile.append(statement)


def _kinds(labels: Labels, sentence_count: int) -> frozenset[str]:
    doubt = 0.0 if sentence_count <= _USUAL_SENTENCES else 0.5
    kinds = {k for k, least in THRESHOLDS.items() if labels[k] >= least + doubt * (1 - least)}
    if labels["safety"] < min(LIKELY, labels["personal"]):
        # More likely news, as of a relative's illness.
        kinds.discard("safety")
    either = labels["instruction"] + labels["withdrawal"]
    if labels["stop"] >= LIKELY and either >= LIKELY + doubt * (1 - LIKELY):
        # "Stop using emojis" withdraws an instruction if there was one, and is one if not.
        kinds |= {"instruction", "withdrawal"}
    elif kinds >= {"instruction", "withdrawal"}:
        kinds.remove(min("instruction", "withdrawal", key=labels.__getitem__))
    return frozenset(kinds)


def is_the_users(scope: SearchScope, units: Ints, user_id: str) -> Mask:
    """Which of those sources the user wrote.

    A message with a speaker's name is theirs if that is their id, or if no one else in this memory
    writes as "user". Importers give other people another role.
    """
    cache = scope.cache
    speaker, role, kind = (cache.units[name] for name in ("speaker", "role", "kind"))
    user_role = cache.roles.get("user", NONE - 1)
    spoken = (role[units] == user_role) & (kind[units] == cache.kinds.get(MESSAGE, NONE))
    if (spoken & (speaker[units] != NONE)).any():
        writers = np.unique(speaker[(role == user_role) & scope.visible_sources]).tolist()
        named = [c for name, c in cache.speakers.items() if name.casefold() == user_id.casefold()]
        spoken &= np.isin(speaker[units], writers if len(writers) == 1 else [NONE, *named])
    own: Mask = spoken | (kind[units] == cache.kinds.get(STATED_FACT, NONE))
    return own
