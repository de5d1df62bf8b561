"""The words that keyword search goes by."""

import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import Stemmer

from memorist.text.english import BASE_FORMS, STOP_WORDS
from memorist.text.split import CJK

# Scripts written without spaces: Chinese, Japanese, Korean compounds, Thai, Lao, Burmese, Khmer.
UNSPACED = f"{CJK}\u3005\u0e01-\u0eff\u1000-\u109f\u1780-\u17d3"
# Indic vowel signs are part of a word, though `\w` leaves them out.
_SIGNS = "\u0900-\u0963\u0966-\u0dff"
_TOKEN = re.compile(rf"([{UNSPACED}]+)|((?:[^\W_{UNSPACED}]|[{_SIGNS}])+)")
_CONTRACTION = re.compile(r"\b[a-z]{2,6}n['’]t\b|(?<=\w)['’](?:s|m|d|re|ve|ll)\b")
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_IDEOGRAPH = re.compile("[\u3400-\u4dbf\u4e00-\u9fff]")
_FUNCTION_CHARACTERS = frozenset(
    "的了是我你您他她它们們在有和与與也都就吗嗎呢吧啊么麼什哪这這那个個一不很私何"
)
_stemming = threading.Lock()


def tokens(text: str) -> list[str]:
    """Lower-case words in order. Text without spaces gives overlapping pairs of characters."""
    found: list[str] = []
    for run, word in _TOKEN.findall(_CONTRACTION.sub(" ", fold(text))):
        if len(run) > 1:
            found += map("".join, pairwise(run))
        else:
            found.append(run or word)
    return found


def terms(text: str, languages: Sequence[str]) -> list[str]:
    """The stems of the words that carry meaning, in order."""
    codes = tuple(languages)
    return [_stem(token, codes) for token in tokens(text) if token not in STOP_WORDS]


def ideographs(text: str) -> list[str]:
    """Single Chinese characters: many, such as 猫, are words that no pair would match."""
    found = _IDEOGRAPH.findall(fold(text))
    return [character for character in found if character not in _FUNCTION_CHARACTERS]


def phrases(ordered_terms: Sequence[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(ordered_terms)]


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("\u0130", "i").casefold()


@lru_cache(maxsize=100_000)
def _stem(word: str, languages: tuple[str, ...]) -> str:
    """Every language's stemmer in turn, so a word has one stem whatever text it stands in."""
    stem = BASE_FORMS.get(word, word) if any(code[:2] == "en" for code in languages) else word
    with _stemming:
        for stemmer in _stemmers(languages):
            stem = stemmer.stemWord(stem) or stem
    if stem.isascii():
        return stem
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", stem)))


@cache
def _stemmers(languages: tuple[str, ...]) -> list[Any]:
    """Snowball lacks some languages; their words are matched whole."""
    codes = dict.fromkeys(re.split("[-_]", code.lower())[0] for code in languages)
    return [stemmer for stemmer in map(_stemmer, codes) if stemmer]


def _stemmer(code: str) -> Any:
    try:
        return Stemmer.Stemmer("no" if code in ("nb", "nn") else code)
    except KeyError:
        return None


def purge_stems() -> None:
    """Drop remembered words, which may include something now forgotten."""
    _stem.cache_clear()
    _stemmers.cache_clear()
