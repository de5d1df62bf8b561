"""Cutting text into sentences and passages, and estimating its size."""

import re

CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uac00-\ud7af"
_WIDE = re.compile(f"[{CJK}]")
SENTENCE_END = re.compile(
    # The look ahead only spares most characters the six looks behind.
    r"(?=[.!?])(?<!\bMr)(?<!\bMrs)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<![.!?])[.!?]++[\"'”’)]*+\s++"
    r"|[。！？]++[”』」]?\s*+|\n\s*+"
)


def sentences(text: str) -> list[str]:
    """Pieces that join back into exactly `text`."""
    ends = [match.end() for match in SENTENCE_END.finditer(text)]
    pieces = (text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
    return [piece for piece in pieces if piece]


def estimate_tokens(text: str) -> int:
    """An offline estimate that errs on the high side for common tokenizers."""
    if text.isascii():
        return (len(text) * 2 + 6) // 7
    wide = len(_WIDE.findall(text))
    return wide + ((len(text.encode()) - 3 * wide) * 2 + 6) // 7


def passages(text: str, max_tokens: int) -> list[str]:
    """Pieces within `max_tokens` that join back into `text`, cut between sentences if possible."""
    if estimate_tokens(text) <= max_tokens:
        return [text]
    pieces: list[str] = []
    room = 0
    for sentence in sentences(text):
        for part in _halved(sentence, max_tokens):
            size = estimate_tokens(part)
            if size > room:
                pieces.append("")
                room = max_tokens
            pieces[-1] += part
            room -= size
    return pieces


def _halved(text: str, max_tokens: int) -> list[str]:
    if len(text) < 2 or estimate_tokens(text) <= max_tokens:
        return [text]
    middle = len(text) // 2
    cut = text.rfind(" ", middle // 2, middle) + 1 or middle
    return _halved(text[:cut], max_tokens) + _halved(text[cut:], max_tokens)


def is_wide(text: str) -> bool:
    """Whether it holds Chinese, Japanese or Korean."""
    return not text.isascii() and _WIDE.search(text) is not None
