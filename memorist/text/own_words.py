"""Finding the sentences of a message that are its writer's own: not quoted, and not code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memorist.text.split import is_wide, passages, sentences

_BLOCK = re.compile(r'```.*?(?:```|\Z)|""".*?(?:"""|\Z)|^[ \t]*+>[^\n]*', re.DOTALL | re.MULTILINE)
_QUOTATION = re.compile(
    r'["“„]([^"“”„]++)["”“]|«([^«»]++)»|「([^「」]++)」'
    r"|(?<!\w)['‘]((?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}+)['’](?!\w)"
)
# A shorter quotation is a name or a term, as in: call me "Bea".
_TERM_CHARS = 16
_HIDDEN = "\ue000"
_HIDDEN_RUN = re.compile(f"{_HIDDEN}+")
_LEAD_IN = re.compile(r"[^:：]{1,120}(?::\s|：)")
_SENTENCE_TOKENS = 128
# The middle of a longer message is pasted material, and stays searchable as the message.
_FIRST, _LAST = 30, 10
_CLAUSE_END = re.compile(r"[,;] | [-–—] |[，；]")
# Each clause costs a vector, so only short ones of short messages get their own.
_MOST_SENTENCES, _MOST_CLAUSES, _CLAUSE_WORDS = 3, 4, 8


class Sentence(NamedTuple):
    """A span of a message."""

    start: int
    end: int
    text: str
    """Its words, with "…" in place of what it quotes."""
    is_fragment: bool
    """It is only a part of the next whole sentence: a clause, or a lead-in as "My boss wrote:"."""
    may_introduce: bool
    """It ends in a colon or a line break, so what follows may be pasted."""


def own_sentences(text: str) -> list[Sentence]:
    """Split a message into sentences, leaving out code blocks and quotations."""
    masked, found, start = without_quotations(text), [], 0
    for whole in sentences(masked):
        for piece in passages(whole, _SENTENCE_TOKENS):
            first, words = start + len(piece) - len(piece.lstrip()), piece.strip()
            start += len(piece)
            if sum(map(str.isalpha, words[:200])) < 2:
                continue
            if lead_in := _LEAD_IN.match(words):
                end = first + len(lead_in[0].rstrip())
                found.append(Sentence(first, end, _shown(masked[first:end]), True, True))
            opens = "\n" in piece[len(piece.rstrip()) :] and start < len(masked)
            found.append(Sentence(first, first + len(words), _shown(words), False, opens))
    return found if len(found) <= _FIRST + _LAST else found[:_FIRST] + found[-_LAST:]


def with_clauses(found: Sequence[Sentence]) -> list[Sentence]:
    """Put each sentence's short clauses before it, since a request drowns "I'm Ana, …"."""
    if len(found) > _MOST_SENTENCES:
        return list(found)
    return [part for one in found for part in (*_clauses(one), one)]


def _clauses(sentence: Sentence) -> list[Sentence]:
    """They keep the whole sentence's span."""
    clauses = _CLAUSE_END.split(sentence.text)
    if sentence.is_fragment or not 1 < len(clauses) <= _MOST_CLAUSES:
        return []
    return [
        sentence._replace(text=clause, is_fragment=True, may_introduce=False)
        for clause in clauses
        if 1 < len(clause.split()) <= _CLAUSE_WORDS or is_wide(clause)
    ]


def quoted_share(passage: str, text: str) -> float:
    """How much of `passage` stands inside a quotation or code block of `text`, from 0 to 1."""
    start, letters = text.find(passage), sum(map(str.isalpha, passage))
    if start < 0 or not letters:
        return 0.0
    own = without_quotations(text)[start : start + len(passage)]
    return 1 - sum(map(str.isalpha, own)) / letters


def without_quotations(text: str) -> str:
    """Blank out code blocks and quotations, so that all other characters keep their offsets."""
    return _QUOTATION.sub(_hide, _BLOCK.sub(lambda block: "\n" * len(block[0]), text))


def _hide(quotation: re.Match[str]) -> str:
    whole = quotation[0]
    if len(whole) - 2 <= _TERM_CHARS:
        return whole
    # Its last full stop may also end the sentence around it.
    kept = 2 if whole[-2] in ".!?。！？" else 1
    return whole[0] + _HIDDEN * (len(whole) - 1 - kept) + whole[-kept:]


def _shown(masked: str) -> str:
    return _HIDDEN_RUN.sub("…", masked)
