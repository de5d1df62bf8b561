"""Finding the sentences in which the assistant repeats what is being forgotten."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache as cache_results
from functools import reduce
from typing import NamedTuple

import numpy as np

from memorist.domain.arrays import Ints
from memorist.guards.differences import names
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.view import View
from memorist.text.split import sentences
from memorist.text.terms import terms

_ADDRESSES_THEM = re.compile(
    r"\b(?:your?|t[uú]s?|t[oe]n|ta|tes|vous|votre|vos|usted|você|teu|tua|tuo|du|dein\w*|sie|ihre?"
    r"|jij|je|jouw|ты|вы|тво\w+|ваш\w*)\b|[你您]|あなた",
    re.IGNORECASE,
)
_NEARLY_ALL = 0.8
_RARE_CHARS, _SHORT_STATEMENT = 6, 8


class Statement(NamedTuple):
    """The terms of one forgotten sentence."""

    terms: frozenset[str]
    own: frozenset[str]
    """Those that nothing else of the user's has."""
    rare: frozenset[str]
    """Its names, figures and long words."""

    @classmethod
    def of(cls, sentence: str, languages: Sequence[str]) -> "Statement":
        said = frozenset(terms(sentence, languages))
        named = set(terms(" ".join(names(f"x {sentence.partition(' ')[2]}")), languages))
        rare = {t for t in said if len(t) >= (3 if t.isdecimal() else _RARE_CHARS) or t in named}
        return cls(said, said, frozenset(rare))

    def is_repeated(self, sentence: str, words: Collection[str], *, in_reply: bool) -> bool:
        """Whether a sentence repeats it. One that replies to it needs only a word of its own."""
        shared, own = self.terms.intersection(words), self.own.intersection(words)
        share = len(shared) / max(len(self.terms), 1)
        if (len(shared) > 1 and share >= (0.5 if own else _NEARLY_ALL)) or (in_reply and own):
            return True
        is_telling = len(self.terms) <= _SHORT_STATEMENT and not own.isdisjoint(self.rare)
        return is_telling and bool(_ADDRESSES_THEM.search(sentence))


def repeating_sentences(reply: str, texts: Iterable[str], languages: Sequence[str]) -> set[str]:
    """Return the sentences of a reply that repeat the texts which it answers."""
    said = [Statement.of(one, languages) for text in texts for one in sentences(text)]
    return {
        sentence.strip()
        for sentence in sentences(reply)
        if any(s.is_repeated(sentence, terms(sentence, languages), in_reply=True) for s in said)
    }


def find_echoes(
    view: View, passages: Mapping[str, Collection[str]], languages: Sequence[str]
) -> dict[str, set[str]]:
    """Return the sentences of later replies that repeat the passages, by each reply's id.

    `passages` are by the id of their source. What the user also says elsewhere is no echo.
    """
    cache, found = view.cache, defaultdict(set)
    columns = cache.units
    is_reply = columns["role"] == cache.roles.get("assistant", NONE - 1)
    units = {cache.source_unit[id]: texts for id, texts in passages.items()}
    stays = ~is_reply & ~columns["is_note"]
    stays[list(units)] = False

    @cache_results
    def holders(term: str) -> Ints:
        return np.unique(cache.passages["unit"][cache.keywords.occurrences(term)])

    @cache_results
    def sentences_of(reply: int) -> list[tuple[str, set[str]]]:
        (source,) = view.ledger.sources([cache.ids[reply]]).values()
        return [(one.strip(), set(terms(one, languages))) for one in sentences(source.text)]

    def statements(texts: Iterable[str]) -> Iterator[tuple[Statement, Ints]]:
        for one in (Statement.of(s, languages) for text in texts for s in sentences(text)):
            if not one.terms:
                continue
            with_all = reduce(np.intersect1d, map(holders, one.terms))
            if not stays[with_all].any():
                own = frozenset(term for term in one.terms if not stays[holders(term)].any())
                held, counts = np.unique(
                    np.concatenate(list(map(holders, one.terms))), return_counts=True
                )
                most = held[counts >= _NEARLY_ALL * len(one.terms)]
                yield one._replace(own=own), np.concatenate([most, *map(holders, own)])

    for unit, texts in units.items():
        for statement, holding in statements(() if is_reply[unit] else texts):
            is_later = (holding > unit) | (columns["time"][holding] > columns["time"][unit])
            for reply in set(holding[is_reply[holding] & is_later].tolist()):
                in_reply = columns["previous"][reply] == unit
                for sentence, words in sentences_of(reply):
                    if statement.is_repeated(sentence, words, in_reply=in_reply):
                        found[cache.ids[reply]].add(sentence)
    return dict(found)
