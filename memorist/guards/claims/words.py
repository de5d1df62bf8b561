"""Splitting a statement into words, each with its kind and a key that its variants share."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from memorist.text.dates.english_words import MONTHS, WEEKDAYS
from memorist.text.split import CJK, sentences
from memorist.text.terms import terms

from . import grammar, meanings
from .numbers import HAN_NUMBER, NUMERAL, SPELT_NUMBER, number_key

Kind = Literal["user", "name", "number", "unit", "date", "negation", "content", "function"]
DETAILS: tuple[Kind, ...] = ("number", "unit", "date", "name")


@dataclass(frozen=True)
class Word:
    text: str
    key: str
    kind: Kind
    clause: int = 0
    maybe_name: bool = False
    """Capitalised where any word would be, as at the start of a sentence."""
    stem: str = ""
    """By the rules of the user's languages; `key` goes by English."""

    @property
    def folded(self) -> str:
        return self.text.lower()

    @property
    def is_capitalised(self) -> bool:
        return self.kind == "name" or self.maybe_name

    @property
    def is_lexical(self) -> bool:
        """Whether it names a thing, an action or an amount."""
        return self.kind not in ("function", "negation", "user")


def _stem(word: str, languages: Sequence[str] = ("en",)) -> str:
    stems = terms(word, languages)
    return stems[0] if len(stems) == 1 else word


_SENSES = {_stem(word): _stem(first) for word, first in meanings.SYNONYMS.items()}


def sense(word: str) -> str:
    """What a lower-case word shares with its inflections and its listed synonyms."""
    return _SENSES.get(_stem(word), _stem(word))


def senses(words: Iterable[str]) -> frozenset[str]:
    return frozenset(map(sense, words))


_UNSPACED = f"{CJK}\u0e01-\u0eff"
_WIDE_WORDS = sorted(
    (
        word
        for words in (
            *(grammar.FIRST_PERSON, grammar.USER, grammar.ASSISTANT, grammar.FUNCTION_WORDS),
            *(
                grammar.NEGATIONS,
                grammar.DAY_WORDS,
                grammar.UNITS,
                meanings.SYNONYMS,
                meanings.RELATIONS,
            ),
            *(meanings.CHANGES - {"不再"}, *meanings.ATTRIBUTES.values()),
        )
        for word in words
        if re.match(f"[{_UNSPACED}]", word)
    ),
    key=lambda word: (-len(word), word),
)
# Vowel signs of Indic, Arabic and Hebrew script are marks, which \w leaves out.
_LETTER = (
    rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff])"
)
_TOKEN = re.compile(
    rf"(?P<idiom>(?i:{grammar.IDIOMS}))"
    r"|(?P<iso>\b\d{4}-(?:0[1-9]|1[0-2])-\d\d(?!\d))"
    rf"|(?P<number>{NUMERAL}|{SPELT_NUMBER}|{HAN_NUMBER})"
    rf"|(?P<denial>(?i:\b[a-z]+n't\b|\b(?:do|does|did|is|was|ca|wo)nt\b|\bn'(?=\w)))"
    rf"|(?P<word>{'|'.join(_WIDE_WORDS)}|[{_UNSPACED}]|{_LETTER}+)"
    r"|(?P<pause>[,;:()—–、]|\s-\s)"
    r"|(?P<symbol>[^\w\s.!?'\"“”„«»‘\[\]\-。「」『』¿¡*`]|(?<=\w)-(?![\w\-]))"
)
_PRICE = re.compile(rf"([$€£¥]) ?({NUMERAL})")
_MEANINGFUL_SYMBOL = re.compile("[-+#<>≤≥%$€£¥₹₽₩👍👎✅❌]")
_CALENDAR = {
    name: next(first for first, same in names.items() if same == number)
    for names in (MONTHS, WEEKDAYS)
    for name, number in names.items()
}
_MONTH_NAMES = {number: _CALENDAR[name] for name, number in MONTHS.items()}
_ALSO_ORDINARY = grammar.listed("may march mar sat sun wed jan mon")
_OPENERS = ('"', "“", ": ", " '", "„", "«")
_GERMAN = grammar.listed("der das und ist nicht ich eine einen nutzer nutzerin mit für habe")
_BEFORE_GERMAN_NAME = grammar.listed("in nach aus bei namens heißt")


def read(text: str, languages: Sequence[str] = ("en",)) -> tuple[Word, ...]:
    """The words of a text, in order. Chinese and Japanese come mostly as single characters."""
    plain = unicodedata.normalize("NFKC", text).replace("’", "'").replace("−", "-")
    words: list[Word] = []
    for sentence in sentences(_PRICE.sub(r"\2\1", plain)):
        words += _sentence(sentence, words[-1].clause + 1 if words else 0)
    if tuple(languages) != ("en",):
        words = [replace(word, stem=_stem(word.folded, languages)) for word in words]
    german = len(_GERMAN & {word.folded for word in words})
    if german >= (1 if "de" in languages else 2):
        return tuple(_without_german_nouns(words))
    return tuple(words)


def _sentence(text: str, clause: int) -> list[Word]:
    words: list[Word] = []
    cased = not text.isupper()
    for match in _TOKEN.finditer(text):
        token, group = match.group(), match.lastgroup
        clause += group == "pause" or token.lower() in grammar.CLAUSE_OPENERS
        if group == "iso":
            year, month, day = token.split("-")
            words += [
                Word(day, number_key(day), "number", clause),
                Word(month, _MONTH_NAMES[int(month)], "date", clause),
                Word(year, year, "number", clause),
            ]
        elif group == "number":
            words.append(Word(token, number_key(token), "number", clause))
        elif group == "denial":
            words.append(Word(token, "not", "negation", clause))
        elif group == "idiom":
            words.append(Word(token, token.lower(), "function", clause))
        elif group == "symbol":
            kind: Kind = "unit" if _MEANINGFUL_SYMBOL.match(token) else "function"
            words.append(Word(token, grammar.SYMBOLS.get(token, token), kind, clause))
        elif group == "word":
            opens = not words or text[max(match.start() - 2, 0) : match.start()].endswith(_OPENERS)
            key, kind = _classify(token, words[-1] if words else None, cased and not opens)
            unsure = kind == "content" and token[0].isupper()
            words.append(Word(token, key, kind, clause, unsure))
    return words


def _classify(token: str, before: Word | None, capital_counts: bool) -> tuple[str, Kind]:
    word = token.lower()
    counted = before is not None and before.kind == "number"
    capital = capital_counts and token[0].isupper()
    if counted and re.fullmatch("[KMGT]b", token):
        return f"{word}it", "unit"
    if counted and word in grammar.UNITS:
        return grammar.UNITS[word], "unit"
    if word in grammar.USER or (word in grammar.FIRST_PERSON and (word == "i" or not capital)):
        return "user", "user"
    if word in grammar.NEGATIONS and not (capital and token.istitle()):
        return "not", "negation"
    day = word if word in _CALENDAR else word.removesuffix("s")
    if day in _CALENDAR and (day not in _ALSO_ORDINARY or capital or counted):
        return _CALENDAR[day], "date"
    if word in grammar.DAY_WORDS:
        return _stem(word), "date"
    if word in grammar.FUNCTION_WORDS and not (capital and word not in ("the", "ok")):
        return word, "function"
    if capital or not (token[1:].islower() or token.isupper() or token.upper() == word):
        return (_stem(word), "name") if len(word) > 1 or capital else (word, "content")
    return sense(word), "content"


def _without_german_nouns(words: Sequence[Word]) -> Iterator[Word]:
    """German capitalises every noun, so only its place shows a name."""
    for index, word in enumerate(words):
        if word.kind == "name" and words[index - 1].folded not in _BEFORE_GERMAN_NAME:
            yield replace(word, kind="content", key=sense(word.folded))
        else:
            yield word


def alike(a: Word, b: Word) -> bool:
    """Whether two words are forms of one, as "plays" and "player" are."""
    if a.is_capitalised and b.is_capitalised:
        # A stemmer would take Danielle for Daniel.
        return a.folded == b.folded
    if a.key == b.key or (a.folded == b.folded and not {"number", "unit"} & {a.kind, b.kind}):
        return True
    if a.kind != "content" or b.kind != "content":
        return False
    short, long = (a.key, b.key) if len(a.key) < len(b.key) else (b.key, a.key)
    derived = len(short) >= 4 and long.startswith(short) and len(long) - len(short) <= 3
    return derived or (a.stem != "" and a.stem == b.stem)


def missing(words: Iterable[Word], others: Iterable[Word]) -> list[Word]:
    """Those of `words` that have no like among `others`."""
    filed: defaultdict[str, list[Word]] = defaultdict(list)
    for other in {(word.text, word.key, word.kind): word for word in others}.values():
        for start in _starts(other):
            filed[start].append(other)
    return [
        word
        for word in words
        if not any(alike(word, other) for start in _starts(word) for other in filed[start])
    ]


def _starts(word: Word) -> set[str]:
    return {word.key[:2], word.folded[:2]}


def of_kind(words: Iterable[Word], *kinds: Kind) -> list[Word]:
    return [word for word in words if word.kind in kinds]


def keys_of(words: Iterable[Word]) -> set[str]:
    return {word.key for word in words}
