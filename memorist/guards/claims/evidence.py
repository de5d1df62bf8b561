"""Sentences of sources, read as evidence: who says each word, and of whom."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from memorist.domain.sources import Source
from memorist.text.split import sentences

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
_NO = tuple(
    f"{word} "
    for word in (*grammar.NO, "i don't", "i m not", "i am not", "definitely not", "absolutely not")
)
_YES = tuple(f"{word} " for word in (*grammar.YES, "that s right", "of course", "i do"))


@dataclass(frozen=True)
class Sentence:
    """A verbatim sentence of a source."""

    source: Source
    text: str
    words: tuple[Word, ...]
    reporter: str | None = None
    """Whose words it passes on, as in `Sam wrote: "..."`."""
    answers: str = ""
    """The question to which it is a yes or a no."""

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


def evidence(source: Source, window: Sequence[Source], languages: Sequence[str]) -> list[Sentence]:
    """Its sentences. An opening yes or no takes on the words of the question that it answers."""
    own = sentences_of(source, languages)
    reply = reply_of(source, languages)
    if own and reply is not None and (prompt := prompt_of(source, window)):
        asked = [s for s in sentences_of(prompt, languages) if s.is_question][-1:]
        if asked:
            clause = own[0].words[-1].clause + 1 if own[0].words else 0
            denial = [] if reply else [Word("not", "not", "negation")]
            answer = [replace(w, clause=clause) for w in (*denial, *asked[0].words)]
            own[0] = replace(own[0], words=(*own[0].words, *answer), answers=asked[0].text)
    return own


def clauses(words: Sequence[Word]) -> list[list[Word]]:
    return [list(run) for _, run in groupby(words, lambda word: word.clause)]


def third_party(sentence: Sentence) -> Word | None:
    """Whom a sentence is about, if that is plainly not its author: "My sister is vegan"."""
    if sentence.reporter:
        return read(sentence.reporter)[0] if read(sentence.reporter) else None
    subject = subject_of(sentence.words)
    if subject is None or any(word.kind == "user" for word in subject.rest):
        return None
    if subject.relation:
        return subject.part
    if sentence.words[0].folded in ("he", "she", "他", "她"):
        return sentence.words[0]
    # "Sam is vegan" has a subject and a verb; "Loving sushi" and "Moved to Porto" leave "I" out.
    verb = subject.rest[0].folded if subject.rest else ""
    named = subject.is_person and subject.head.kind != "user" and subject.head == sentence.words[0]
    return subject.head if named and verb.endswith("s") and not subject.labels else None


def reply_of(source: Source, languages: Sequence[str]) -> bool | None:
    """True if the source opens with a yes, False with a no."""
    opening = " ".join(word.folded for word in read(source.text[:40], languages)[:3]) + " "
    if opening.startswith(_NO):
        return False
    return True if opening.startswith(_YES) else None


def prompt_of(source: Source, window: Sequence[Source]) -> Source | None:
    """The message that a source replies to: the last before it, if another wrote that."""
    session = [other for other in window if other.session_id == source.session_id]
    if all(other.position is not None for other in session):
        session.sort(key=lambda other: other.position or 0)
    elif len(session) == 2:
        session.sort(key=lambda other: other.id == source.id)
    else:
        session.sort(key=lambda other: other.time)
    index = [other.id for other in session].index(source.id)
    return session[index - 1] if index and session[index - 1].author != source.author else None
