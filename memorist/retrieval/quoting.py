"""Choosing what to quote as an answer when there is no model to write one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from memorist.domain.results import Hit
from memorist.domain.text import estimate_tokens, passages, sentences
from memorist.retrieval.context import piece_scores
from memorist.retrieval.outdating import Mark, Marks, words_beyond
from memorist.retrieval.wants import amount_weight, read_wants

_QUOTE_TOKENS, _SENTENCE_TOKENS = 100, 60


class Quoted(NamedTuple):
    text: str
    hit: Hit


Weigh = Callable[[Sequence[str]], list[float]]


def best_quote(
    relevant: Sequence[Hit], marks: Marks, weigh: Weigh, languages: Sequence[str]
) -> Quoted:
    """The best hit, or its successor. `weigh` says how far texts bear on the question."""
    for hit in relevant:
        if not hit.superseded or _is_of_the_time_asked(hit, relevant):
            return Quoted(hit.text, hit)
        if hit.id in marks and (quoted := _current(hit, marks[hit.id], weigh, languages)):
            return quoted
    return Quoted(relevant[0].text, relevant[0])


def short_quote(text: str, question: str, languages: Sequence[str]) -> str:
    """One unbroken stretch of a long text: its best sentence, and those next to it that fit."""
    if estimate_tokens(text) <= _QUOTE_TOKENS:
        return text
    pieces = [piece for whole in sentences(text) for piece in passages(whole, _SENTENCE_TOKENS)]
    # A receipt may have "Total" on one line and the sum on the next.
    pairs = [before + piece for before, piece in zip(["", *pieces], pieces, strict=False)]
    own, joint = (piece_scores(texts, question, languages) for texts in (pieces, pairs))
    priced = read_wants(question).amount
    best = max(
        range(len(pieces)),
        key=lambda n: (priced and amount_weight(pieces[n]) > 0, own[n] + joint[n], priced * n),
    )
    start, end = best, best + 1
    for wider in ((max(0, best - 1), end), (start, best + 2)):
        span = min(start, wider[0]), max(end, wider[1])
        if estimate_tokens("".join(pieces[slice(*span)])) <= _QUOTE_TOKENS:
            start, end = span
    return "".join(pieces[start:end]).strip()


def _is_of_the_time_asked(hit: Hit, others: Sequence[Hit]) -> bool:
    """ "Where did I work in January?" asks for the old value."""
    current = [other.why.get("period", 0) for other in others if not other.superseded]
    return hit.why.get("period", 0) > max(current, default=0)


def _current(hit: Hit, mark: Mark, weigh: Weigh, languages: Sequence[str]) -> Quoted | None:
    """The question may be about what changed, or about something else that the hit says."""
    options = [
        (change.old, Quoted(change.current.text, change.current) if change.current else None)
        for change in mark.changes
    ]
    if not mark.whole:
        options += [(note.text, Quoted(note.text, note)) for note in mark.standing]
        rest, entangled = hit.text, []
        for change in mark.changes:
            if change.old in rest:
                rest = rest.replace(change.old, "…")
            else:
                entangled.append(change.old)
        # What could not be cut out of the text must not count for it.
        noted = " ".join([*entangled, *(note.text for note in mark.standing)])
        gist = " ".join(words_beyond(rest, noted, languages)) if entangled else rest
        if gist.strip("… "):
            options.append((gist, Quoted(rest.strip("… "), hit)))
    weights = weigh([text for text, _ in options])
    return options[weights.index(max(weights))][1]
