"""Finding the sentences of a message that are its writer's own: not quoted, and not code."""

import re
from typing import NamedTuple

from memorist.text.split import passages, sentences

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


class Sentence(NamedTuple):
    """A span of a message."""

    start: int
    end: int
    text: str
    """Its words, with "…" in place of what it quotes."""
    is_fragment: bool
    """It is only the part of the next sentence before a colon, as "My boss wrote:"."""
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


def is_quoted(passage: str, text: str) -> bool:
    """Whether `passage` stands in `text` only inside a quotation or a code block."""
    start = text.find(passage)
    return start >= 0 and not any(
        map(str.isalpha, without_quotations(text)[start : start + len(passage)])
    )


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
