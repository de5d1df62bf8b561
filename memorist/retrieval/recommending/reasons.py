"""Saying in plain words why an item ranks where it does."""

from dataclasses import dataclass

from memorist.domain.results import Hit
from memorist.retrieval.recommending.evidence import Met
from memorist.retrieval.recommending.weighing import Concern

# Fewer people than this could be told apart, so nothing is said of them.
_A_CROWD = 5
_QUOTED_CHARS = 120
_MOST_POINTS = 3
NO_HISTORY = "You have no interactions yet"


@dataclass(frozen=True)
class Grounds:
    """What is known for and against one item. Of other people it holds only counts."""

    refused: Concern | None
    asked: Concern | None
    disliked: Concern | None
    liked: Concern | None
    itself: Met | None
    like: Met | None
    had_with: Met | None
    against: Met | None
    people: int
    popular: bool
    rising: bool
    personal: bool
    # Whether the request names something that it wants.
    is_asking: bool


def explain(grounds: Grounds) -> tuple[str, list[Hit]]:
    """The reason, and the memories that it cites."""
    points = _points(grounds)[:_MOST_POINTS]
    said = [text for text, _ in points]
    if not grounds.personal:
        rest = "the rest of the order" if said else "the order"
        said.append(f"{NO_HISTORY}, so {rest} goes by popularity.")
    elif not grounds.refused and not any(hit for _, hit in points):
        said.append(_standing(grounds))
    return " ".join(said), [hit for _, hit in points if hit]


def _standing(grounds: Grounds) -> str:
    has_crowd = grounds.people >= _A_CROWD
    if has_crowd and grounds.rising:
        return "In demand lately."
    if has_crowd and grounds.popular:
        return "Popular with other people."
    return "Little in your history bears on it."


def _points(grounds: Grounds) -> list[tuple[str, Hit | None]]:
    """The weightiest first. What the user has ruled out is not also praised."""
    points: list[tuple[str, Hit | None]] = []
    if grounds.refused:
        points.append((f"You asked to leave out {_quoted(grounds.refused.wish.topic)}.", None))
    elif grounds.asked:
        points.append((f"Fits your request for {_quoted(grounds.asked.wish.topic)}.", None))
    elif grounds.is_asking:
        points.append(("Not a clear match for your request.", None))
    if grounds.disliked:
        points.append(_stated("Goes against", grounds.disliked))
    if grounds.itself:
        points.append((f"You {_did(grounds.itself, 'it')} before.", grounds.itself.hit))
    if grounds.refused or grounds.disliked:
        return points
    if grounds.liked:
        points.append(_stated("In line with", grounds.liked))
    named = {grounds.itself.hit.id} if grounds.itself else set()
    for opening, met in (
        ("Similar to", grounds.like),
        ("Counting against it: similar to", grounds.against),
        ("Often chosen along with", grounds.had_with),
    ):
        if met and met.hit.id not in named:
            named.add(met.hit.id)
            title = _quoted(met.hit.title or "")
            points.append((f"{opening} {title}, which you {_did(met)}.", met.hit))
    return points


def _stated(opening: str, concern: Concern) -> tuple[str, Hit | None]:
    hit = concern.statement.hit if concern.statement else None
    if hit and hit.layer == "note":
        whose = "a note on you"
    elif hit and hit.title:
        whose = f"what you said of {_quoted(hit.title)}"
    else:
        whose = "what you said"
    return f"{opening} {whose}: {_quoted(concern.wish.sentence.rstrip('.'))}.", hit


def _did(met: Met, it: str = "") -> str:
    rating = met.hit.metadata.get("rating")
    if isinstance(rating, int | float):
        parts = ["rated", it, f"{rating:g}"]
    elif met.liking < 0:
        parts = ["turned", it, "down"]
    else:
        parts = ["liked" if met.liking == 1 else "chose", it]
    return " ".join(filter(None, parts))


def _quoted(text: str) -> str:
    line = " ".join(text.split())
    return f"“{line[:_QUOTED_CHARS]}…”" if len(line) > _QUOTED_CHARS else f"“{line}”"
