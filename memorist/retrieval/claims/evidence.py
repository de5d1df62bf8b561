"""Sentences of sources, read as evidence: who says each word, and of whom."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from memorist.domain.sources import Source
from memorist.domain.text import sentences

from . import grammar
from .subjects import subject_of
from .words import Word, read

_QUOTED = r"""(?:"[^"]*"?|“[^”]*”?|„[^“”]*[“”]?|«[^»]*»?|「[^」]*」?|['‘](?:[^'’]|['’](?=\w))*)"""
_SAYING = (
    r"(?:wrote|writes|said|says|texted|replied|asked|posted|messaged|emailed|told|tells|schrieb"
    r"|sagte|sagt|dijo|escribió|dit|écrit|disse)"
)
_REPORT = re.compile(
    rf"(?:\b(?P<who>[^\W\d]+) (?:just |also |once |a )?{_SAYING}\b(?: to)?(?: me| us| mir| back)?"
    rf"|(?P<wide>\w)(?:说|說|写道))(?:[:,：，]?\s*{_QUOTED}|\s?[:：][^\n]+)"
)


@dataclass(frozen=True)
class Sentence:
    """A verbatim sentence of a source."""

    source: Source
    text: str
    words: tuple[Word, ...]
    reporter: str | None = None
    """Whose words it passes on, as in `Sam wrote: "..."`."""

    @property
    def is_question(self) -> bool:
        return self.text.rstrip("\"'”!) ").endswith(("?", "？", "吗"))


def sentences_of(source: Source, languages: Sequence[str]) -> list[Sentence]:
    content = source.content
    reports = [
        (match.span(), who)
        for match in _REPORT.finditer(content)
        if (who := match["who"] or match["wide"]).lower() not in grammar.FIRST_PERSON
    ]
    found, start = [], 0
    for piece in sentences(content):
        end = start + len(piece)
        reporter = next((who for (a, b), who in reports if a < end and start < b - 1), None)
        if text := piece.strip():
            found.append(Sentence(source, text, read(text, languages), reporter))
        start = end
    return found


def clauses(words: Sequence[Word]) -> list[list[Word]]:
    return [list(run) for _, run in groupby(words, lambda word: word.clause)]


def third_party(sentence: Sentence) -> str | None:
    """Whom a sentence is about, if that is plainly not its author: "My sister is vegan"."""
    if sentence.reporter:
        return sentence.reporter
    subject = subject_of(sentence.words)
    if subject is None or any(word.kind == "user" for word in subject.rest):
        return None
    if subject.relation and subject.part:
        return subject.part.text
    return None


def reply_of(source: Source, languages: Sequence[str]) -> bool | None:
    """True if the source opens with a yes, False with a no."""
    first = [word.folded for word in read(source.text[:40], languages)[:1]]
    if grammar.YES.intersection(first):
        return True
    return False if grammar.NO.intersection(first) else None
