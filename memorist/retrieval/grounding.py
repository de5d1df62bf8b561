"""Checking that a note is supported by the sources it cites, and finding the passages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memorist.domain.notes import Quote
from memorist.domain.sources import Source
from memorist.retrieval.claims.evidence import sentences_of
from memorist.retrieval.claims.words import missing, of_kind, read
from memorist.stores.passages import Vectors

Embed = Callable[[Sequence[str]], Vectors]


@dataclass(frozen=True)
class Grounded:
    """The verbatim sentences that support a note."""

    quotes: list[Quote]


@dataclass(frozen=True)
class Ungrounded:
    reason: str


def ground(
    text: str,
    subject: str | None,
    cited: Sequence[Source],
    embed: Embed,
    languages: Sequence[str],
    *,
    topic: bool = False,
    around: Sequence[Source] = (),
) -> Grounded | Ungrounded:
    """The passages of `cited` that support a note, or why there are none."""
    claim = of_kind(read(text, languages), "content", "name")
    quotes = [
        Quote(source_id=source.id, text=sentence.text)
        for source in cited
        for sentence in sentences_of(source, languages)
        if 3 * len(missing(claim, sentence.words)) < 2 * len(claim)
    ]
    return Grounded(quotes) if quotes else Ungrounded("no cited message says it")
