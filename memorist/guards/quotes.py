"""Finding a model's quotes in the messages that it cites."""

import re
from collections.abc import Iterable, Sequence

from memorist.domain.notes import Quote
from memorist.domain.sources import Source
from memorist.text.split import sentences
from memorist.text.terms import tokens

# What `with_dates` put after a phrase such as "yesterday".
_ADDED_DATE = re.compile(r"\s*\[\d{4}[^\]]{0,40}\]")
_OMISSION = re.compile(r"…|\.\.\.")
_ALIKE = {mark: f"[{marks}]" for marks in ("'‘’`", '"“”„', "-‐‑–—") for mark in marks}
_EDGES = " \n\"'“”‘’「」.,;:!?。，、！？"
_CLOSING = r"[.!?。！？]*"


def find_quotes(given: Iterable[str], cited: Sequence[Source]) -> list[Quote]:
    """The passages that stand in a cited source, as the source spells them.

    Case, spacing, the shape of quotation marks and the dates that we added may differ.
    """
    found: dict[tuple[str, str], Quote] = {}
    for text in given:
        for source in cited:
            for passage in _passages(text, source.content):
                found.setdefault((source.id, passage), Quote(source_id=source.id, text=passage))
    return list(found.values())


def nearest_sentences(text: str, cited: Sequence[Source]) -> list[Quote]:
    """For a summary: from each source, the sentence that shares most words with it, if any does."""
    words, scored = set(tokens(text)), []
    for source in cited:
        shares = {
            sentence.strip(): sum(map(len, words.intersection(tokens(sentence))))
            for sentence in sentences(source.content)
        }
        best = max(shares, key=shares.__getitem__)
        scored.append((shares[best], Quote(source_id=source.id, text=best)))
    most = max(share for share, _ in scored)
    return [quote for share, quote in scored if share and 4 * share >= most]


def _passages(quote: str, content: str) -> list[str]:
    """A quote with omissions stands only if each of its parts does."""
    undated = _ADDED_DATE.sub("", quote)
    for parts in ([quote], [undated], _OMISSION.split(undated)):
        found = [_find(bare, content) for part in parts if (bare := part.strip(_EDGES))]
        if found and all(found):
            return found
    return []


def _find(quote: str, content: str) -> str:
    if len(quote) > 2 * len(content):
        return ""
    letters = r"\s*".join(_ALIKE.get(c) or re.escape(c) for c in quote if not c.isspace())
    # "50 mg" does not stand in "150 mg", nor in "2.50 mg".
    before = r"(?<![0-9A-Za-z])(?!(?<=\d[.,])\d)"
    after = r"(?![0-9A-Za-z])(?!(?<=\d)[.,]\d)"
    pattern = before * quote[0].isascii() + letters + after * quote[-1].isascii() + _CLOSING
    match = re.search(pattern, content, re.IGNORECASE)
    return match[0] if match else ""
