"""How well each catalogue item fits the topic of a wish: by tags, title words and meaning."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from memorist.domain.arrays import Floats, Ints, Vectors
from memorist.recommender.preferences import vocabulary
from memorist.recommender.signals import dots
from memorist.stores.ledger.items import Catalogue
from memorist.text.terms import terms

Terms = frozenset[str]

# Beside a tag, any other word only narrows it a little: "gory horror".
_BESIDE_A_TAG = 0.3
# One word in a title may be chance: "I hate Mondays".
_ONE_TITLE_WORD = 0.6
# Cosines above the catalogue's usual one, at which a likeness is faint, clear and full.
_FAINT, _CLEAR, _FULL = 0.05, 0.2, 0.45
_SAMPLE = 128
_NO_ROWS = np.empty(0, np.int64)


class Fit(NamedTuple):
    """Catalogue rows in rising order, and how well each fits, from 0 to 1."""

    rows: Ints
    degrees: Floats

    def at(self, rows: Ints) -> Floats:
        if not len(self.rows):
            return np.zeros(len(rows))
        places = self.rows.searchsorted(rows).clip(max=len(self.rows) - 1)
        return np.where(self.rows[places] == rows, self.degrees[places], 0.0)


def topic_terms(topic: str, languages: Sequence[str]) -> Terms:
    """The words that pick items out. "Something" and "films" do not."""
    whole = [word.lower() for word in vocabulary.UNSTEMMED.findall(topic)]
    rest = vocabulary.FILLER.sub(_kept_in_title, vocabulary.UNSTEMMED.sub(" ", topic))
    return frozenset([*whole, *terms(rest, languages)])


def _kept_in_title(filler: re.Match[str]) -> str:
    """As in "Toy Story" and "Love Actually"."""
    word, text = filler.group(), filler.string
    beside = [*text[: filler.start()].split()[-1:], *text[filler.end() :].split()[:1]]
    return word if word.istitle() and any(other.istitle() for other in beside) else " "


class Lexicon:
    """The items that each word of a tag or a title leads to."""

    def __init__(self, catalogue: Catalogue, languages: Sequence[str]) -> None:
        self.languages = tuple(languages)
        self._titles = catalogue.titles
        labelled = defaultdict(list)
        for row, tags in enumerate(catalogue.tags):
            for tag in tags:
                labelled[tag].append(row)
        tagged: dict[str, list[int]] = defaultdict(list)
        self._whole_tags: set[Terms] = set()
        for tag, rows in labelled.items():
            self._whole_tags.add(words := topic_terms(tag.lower(), languages))
            for term in words:
                tagged[term] += rows
        self._tagged = {term: np.unique(rows) for term, rows in tagged.items()}
        self.untagged = np.array([not tags for tags in catalogue.tags], np.bool_)
        self._all_tagged = not self.untagged.any()
        self._synonyms = [
            (spoken, label)
            for spoken, label in _synonyms(self.languages)
            if label <= self._tagged.keys() and not spoken <= self._tagged.keys()
        ]
        self.commonest_tags = sorted(self._tagged, key=lambda term: -len(self._tagged[term]))[:64]

    @classmethod
    def of(cls, catalogue: Catalogue, languages: Sequence[str]) -> "Lexicon":
        known = _lexicons.get(catalogue)
        if known is None or known.languages != tuple(languages):
            known = _lexicons[catalogue] = cls(catalogue, languages)
        return known

    @cached_property
    def _titled(self) -> dict[str, Ints]:
        titled = defaultdict(list)
        for row, title in enumerate(self._titles):
            for term in _title_terms(title, self.languages)[0]:
                titled[term].append(row)
        return {term: np.array(rows) for term, rows in titled.items()}

    @cached_property
    def _named(self) -> dict[Terms, list[int]]:
        named = defaultdict(list)
        for row, title in enumerate(self._titles):
            named[_title_terms(title, self.languages)[1]].append(row)
        return named

    def labelled(self, words: Terms) -> Terms:
        """With the catalogue's own tags in place of everyday words: "comedy" for "funny"."""
        for spoken, label in self._synonyms:
            if spoken <= words:
                words = words - spoken | label
        return words

    def are_tags(self, words: Terms) -> bool:
        return words <= self._tagged.keys()

    def is_whole_tag(self, words: Terms) -> bool:
        return bool(words) and words in self._whole_tags

    def settles(self, words: Terms) -> bool:
        """Whether tags alone say which items are meant."""
        return self._all_tagged and bool(words) and self.are_tags(words)

    def has_tag(self, words: Terms) -> bool:
        return not self._tagged.keys().isdisjoint(words)

    def fit_of_name(self, words: Terms) -> Fit:
        """Like `fit`, for words that are written as a name."""
        fit, named = self.fit(words, partly=False), self.named(words)
        return fit._replace(degrees=np.maximum(fit.degrees, named.at(fit.rows)))

    def named(self, words: Terms) -> Fit:
        """The items with just that title."""
        rows = np.array(self._named.get(words, []) if words else [], np.int64)
        return Fit(rows, np.ones(len(rows)))

    def fit(self, words: Terms, *, partly: bool) -> Fit:
        """An item must have all the words, unless `partly` or they only narrow a tag."""
        tags = words & self._tagged.keys()
        if not words or not (tags or partly or words <= self._titled.keys()):
            return Fit(_NO_ROWS, np.empty(0))
        if len(words) == 1 and tags:
            rows = self._having(next(iter(tags)))
            return Fit(rows, np.ones(len(rows)))
        weights = {word: 1.0 if word in tags or not tags else _BESIDE_A_TAG for word in words}
        found = [(self._having(word), weight) for word, weight in sorted(weights.items())]
        rows, places = np.unique(np.concatenate([rows for rows, _ in found]), return_inverse=True)
        held = np.concatenate([np.full(len(rows), weight) for rows, weight in found])
        share = np.bincount(places, held, len(rows)) / sum(weights.values())
        if partly:
            degrees = share**2
        else:
            needed = [rows.searchsorted(self._having(word)) for word in tags or words]
            has_all = np.bincount(np.concatenate(needed), minlength=len(rows)) == len(needed)
            degrees = has_all * share**2
            if not tags and len(words) == 1:
                degrees *= _ONE_TITLE_WORD
            rows, degrees = rows[has_all], degrees[has_all]
        return self._with_titles(words, Fit(rows, degrees), are_tags=tags == words)

    def _having(self, word: str) -> Ints:
        """Where "war" is a tag, it is the tag that counts: "Star Wars" is no war film."""
        titled = self._titled.get(word, _NO_ROWS)
        if word not in self._tagged:
            return titled
        untagged = titled[self.untagged[titled]]
        return np.union1d(self._tagged[word], untagged) if len(untagged) else self._tagged[word]

    def _with_titles(self, words: Terms, fit: Fit, *, are_tags: bool) -> Fit:
        """Several words that stand together in titles name those items, and not their tags."""
        if are_tags or len(words) < 2 or not words <= self._titled.keys():
            return fit
        named, *others = sorted((self._titled[word] for word in words), key=len)
        for rows in others:
            named = np.intersect1d(named, rows, assume_unique=True)
        is_a_name = len(words - self._tagged.keys()) * 2 >= len(words)
        if not len(named) or not is_a_name:
            return fit
        rows = np.union1d(named, fit.rows)
        return Fit(rows, np.maximum(np.isin(rows, named), fit.at(rows) * _BESIDE_A_TAG))


_lexicons: WeakKeyDictionary[Catalogue, Lexicon] = WeakKeyDictionary()


def closeness(catalogue: Catalogue, vector: Vectors, rows: Ints, *, graded: bool) -> Floats:
    """From 0 to 1, with a column for each if there are several vectors.

    It is measured from the catalogue's usual cosine, which differs from embedder to embedder.
    Unless `graded`, only a clear likeness counts.
    """
    vectors = catalogue.vectors

    def cosines_of(items: Vectors) -> Vectors:
        return dots(items, np.atleast_2d(vector)).reshape(len(items), *vector.shape[:-1])

    sample = np.sort(cosines_of(vectors[:: len(vectors) // _SAMPLE + 1]), axis=0)
    usual = sample[len(sample) * 2 // 5]
    is_most = len(rows) * 4 > len(vectors)
    cosines = cosines_of(vectors)[rows] if is_most else cosines_of(vectors[rows])
    least = _FAINT if graded else _CLEAR
    degrees: Floats = ((cosines - usual - least) / (_FULL - least)).clip(0, 1).astype(np.float64)
    return degrees


@lru_cache(maxsize=50_000)
def _title_terms(title: str, languages: tuple[str, ...]) -> tuple[Terms, Terms]:
    """All of them, and those before any bracket. They are kept for the next catalogue."""
    name, _, rest = title.partition(" (")
    named = frozenset(terms(name, languages))
    return named.union(terms(rest, languages), vocabulary.UNSTEMMED.findall(title.lower())), named


@cache
def _synonyms(languages: tuple[str, ...]) -> list[tuple[Terms, Terms]]:
    return [
        (frozenset(terms(spoken, languages)), frozenset(terms(label, languages)))
        for label, words in vocabulary.LABELS.items()
        for spoken in words.split(",")
    ]
