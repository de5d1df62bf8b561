"""Finding the distinctive words and figures of one text in another, in any language."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache

from memorist.text.dates.english_words import NUMBERS
from memorist.text.terms import UNSPACED, fold, terms, tokens

# How notes name the user. These are the starts of words, so that any ending fits.
_USER = """
user usuari usuári utilisat utent utilizad utilizat nutzer benutzer gebruiker använd bruger bruker
käyttäj kasutaj użytkowni uživatel používateľ korisni uporabni felhasznál kullanıcı naudotoj
lietotāj pengguna mtumiaji пользовател користувач потребител корисни χρήστ مستخدم المستخدم للمستخدم
کاربر صارف משתמש המשתמש למשתמש उपयोगकर्ता ব্যবহারকারী
"""
_USER_STARTS = tuple(tokens(_USER))
_USER_UNSPACED = ("用户", "用戶", "使用者", "ユーザー", "ユーザ", "利用者", "ผู้ใช้")
_USER_KOREAN = ("사용자", "이용자", "유저")

_RUN = re.compile(f"[{UNSPACED}]+")
_SCRIPT = re.compile(
    "(?P<hangul>[\uac00-\ud7af]+)|(?P<han>[\u3005\u3400-\u9fff\uf900-\ufaff]+)"
    "|(?P<kana>[\u3040-\u30ff]+)|(?P<other>[\u0e01-\u17d3]+)"
)
# Where no spaces mark the words, this many characters in a row stand for one.
_WORD_CHARS = {"hangul": 2, "han": 2, "kana": 3, "other": 4}
_THOUSANDS = re.compile(r"(?<=\d)[,.'’٬ ](?=\d{3}(?!\d))")
_DIGITS = re.compile(r"\d+")
# Shorter words must match whole, or by their stems.
_ROOT_CHARS = 4


class DistinctiveWords:
    """The words and figures by which some texts can be recognised in others.

    They are all but the stop words of a text's language, and the word for "user". The language
    is told from the text. `languages` only chooses the stemmers.
    """

    def __init__(self, languages: Sequence[str]) -> None:
        self._languages = languages
        self._words: set[str] = set()
        self._stop_words: set[str] = set()
        self._stems: set[str] = set()
        self._by_root: dict[str, set[str]] = defaultdict(set)
        self._pieces: set[str] = set()

    def add(self, text: str, *, less: str = "", figures_only: bool = False) -> None:
        """Take in a text's words, apart from those that `less` has too."""
        words = _words(text)
        stop_words = _find_stop_words(words) - _names(text)
        for word in words - _words(less):
            if figures_only and not word.isdecimal():
                continue
            if word in stop_words:
                self._stop_words.add(word)
                continue
            self._words.add(word)
            self._stems.update(terms(word, self._languages))
            for root in _windows(word, _ROOT_CHARS):
                self._by_root[root].add(word)
        if not figures_only:
            self._pieces |= _distinctive_pieces(text) - _all_pieces(less)

    def occur_in(self, text: str, *, own: str = "", context: str = "") -> bool:
        """Return whether `text` has one of them, in any form, that `own` lacks.

        `context` is more by the same author, which helps to tell the language of a short text.
        """
        if (_all_pieces(text) & self._pieces) - _all_pieces(own):
            return True
        words = _words(text)
        exact = {word for word in words if word in self._words}
        unsure = {word for word in words - exact if word in self._stop_words or self._has(word)}
        if unsure:
            # A stop word counts if it is none here: "Ben" alone reads as Turkish for "I".
            unsure -= _find_stop_words(words | _words(context))
        if not exact and not unsure:
            return False
        own_words = _words(own)
        own_stems = set(terms(" ".join(own_words), self._languages))
        return any(
            word in exact or not any(_are_akin(word, other) for other in own_words)
            for word in (exact | unsure) - own_words
            if own_stems.isdisjoint(terms(word, self._languages))
        )

    def _has(self, word: str) -> bool:
        """Whether it is another form of one of the words."""
        near = (
            other for root in _windows(word, _ROOT_CHARS) for other in self._by_root.get(root, ())
        )
        return not self._stems.isdisjoint(terms(word, self._languages)) or any(
            _are_akin(word, other) for other in near
        )


def _are_akin(first: str, second: str) -> bool:
    """Whether one holds the other, or they differ only in their endings."""
    short, long = sorted((first, second), key=len)
    if len(short) < _ROOT_CHARS:
        return False
    if short.isdecimal():
        return short in long
    if len(short) == _ROOT_CHARS:
        return short in long and len(long) <= _ROOT_CHARS + 2
    return short in long or long.startswith(short[: max(_ROOT_CHARS + 1, len(short) - 2)])


def _words(text: str) -> set[str]:
    """The words of the scripts that have spaces, and the figures in ASCII digits."""
    plain = _THOUSANDS.sub("", _RUN.sub(" ", fold(text)))
    figures = ("".join(str(int(digit)) for digit in run) for run in _DIGITS.findall(plain))
    words = (word for word in tokens(_DIGITS.sub(" ", plain)) if len(word) > 1)
    return {*figures, *(word for word in words if not word.startswith(_USER_STARTS))}


def _names(text: str) -> set[str]:
    """The words with a capital in the middle of a sentence, such as "Will"."""
    return {fold(word) for word in re.findall(r"(?<=[\w,] )\w+", text) if word.istitle()}


def _find_stop_words(words: Collection[str]) -> set[str]:
    """Those that are stop words of the language which has most of them."""
    languages = {word: _stop_word_languages().get(word, ()) for word in words}
    counts = Counter(code for codes in languages.values() for code in codes)
    most = max(counts.values(), default=0)
    return {word for word in words if any(counts[code] == most for code in languages[word])}


def _distinctive_pieces(text: str) -> set[str]:
    """What stands for the words of scripts without spaces, once stop words are cut out."""
    found: set[str] = set()
    if not _RUN.search(folded := fold(text)):
        return found
    for match in _SCRIPT.finditer(_unspaced_stop_words().sub(" ", folded)):
        run, size = match[0], _WORD_CHARS[str(match.lastgroup)]
        if match.lastgroup == "hangul":
            # Korean has spaces, and a word's endings follow its first syllables.
            if run not in _stop_word_languages() and not run.startswith(_USER_KOREAN):
                found.add(run[:size])
        elif len(run) > 1 or match.lastgroup == "han":
            found.update(_windows(run, min(size, len(run))))
    return found


def _all_pieces(text: str) -> set[str]:
    runs, sizes = _RUN.findall(fold(text)), range(1, max(_WORD_CHARS.values()) + 1)
    return {piece for run in runs for size in sizes for piece in _windows(run, size)}


def _windows(text: str, size: int) -> Iterator[str]:
    return (text[start : start + size] for start in range(len(text) - size + 1))


@cache
def _stop_word_languages() -> dict[str, list[str]]:
    """For each stop word, the languages that list it. Numbers are figures, and are left out."""
    import stopwordsiso

    numbers = {"hundred", "thousand", "million", *(word for word in NUMBERS if NUMBERS[word] > 1)}
    languages = defaultdict(list)
    for code in stopwordsiso.langs():
        for word in set(map(fold, stopwordsiso.stopwords(code))) - numbers:
            # Like "one", 一 is mostly an article.
            if not word.isnumeric() or word == "一":
                languages[word].append(code)
    return dict(languages)


@cache
def _unspaced_stop_words() -> re.Pattern[str]:
    listed = (
        word
        for word, codes in _stop_word_languages().items()
        if _RUN.fullmatch(word) and "ko" not in codes
    )
    return re.compile("|".join(sorted([*listed, *_USER_UNSPACED], key=len, reverse=True)))
