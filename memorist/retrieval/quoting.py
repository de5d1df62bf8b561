"""Choosing what to quote as an answer when there is no model to write one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from memorist.domain.results import Hit
from memorist.retrieval.outdating import Mark, Marks, words_beyond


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
