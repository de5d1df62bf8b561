"""Items of the shared catalogue, and what an interaction with one says of a person's taste."""

import re
from itertools import pairwise
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from memorist.domain.sources import INTERACTION, Source


class _Meaning(NamedTuple):
    liking: float
    # Whether the person said what they think, as opposed to doing something that hints at it.
    is_verdict: bool = False


# What a person had, with no word on how it went, is mildly in its favour.
_HAD = _Meaning(0.5)
_DROPPED = _Meaning(-0.3)
_ACTIONS = {
    _Meaning(1.0, True): "like liked love loved favorite favourite favorited favourited upvote "
    "upvoted thumbs_up",
    _Meaning(0.7): "buy bought purchase purchased order ordered finish finished complete completed",
    _HAD: "subscribe subscribed follow followed save saved star starred bookmark bookmarked pin "
    "pinned wishlist wishlisted watchlist install installed enroll enrolled",
    _Meaning(0.25): "view viewed click clicked open opened browse browsed",
    _DROPPED: "skip skipped dismiss dismissed ignore ignored abandon abandoned quit drop dropped "
    "decline declined reject rejected discard discarded swipe_left opt_out opted_out",
    _Meaning(-0.6): "return returned refund refunded",
    _Meaning(-0.6, True): "hide hid hidden mute muted uninterested disinterested irrelevant "
    "show_less show_fewer see_less less_like_this",
    _Meaning(-1.0, True): "dislike disliked hate hated downvote downvoted thumbs_down block "
    "blocked report reported flag flagged spam mark_as_spam",
}
_MEANINGS = {action: meaning for meaning, actions in _ACTIONS.items() for action in actions.split()}
_UNDOING = re.compile(r"un|undo|undone|(remov|delet|revok|retract)(e|ed|al)?|cancel(l?ed|l?ation)?")
_DENYING = re.compile(r"no|not|never|dont|didnt|doesnt")
_OPINION = re.compile(r"interest(ed|ing)?|recommend(ed)?|relevant|helpful|useful|show|me|thanks")
# As shares of the top rating: 3 of 5 is indifference, and 1 of 5 is as bad as it gets.
_INDIFFERENT, _SPREAD = 0.6, 0.4


class Item(BaseModel):
    """Something that can be recommended. All users see the same one."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    title: str
    description: str = ""
    tags: list[str] = []

    @property
    def text(self) -> str:
        """All that the catalogue says of it, the most telling part first."""
        return ". ".join(filter(None, (self.title, ", ".join(self.tags), self.description)))


class Interaction(NamedTuple):
    """What a source of the kind `interaction` holds in its metadata."""

    item_id: str
    action: str | None = None
    rating: float | None = None

    @classmethod
    def of(cls, source: Source) -> "Interaction | None":
        """None unless it is an interaction that names an item."""
        item_id, action, rating = map(source.metadata.get, cls._fields)
        if source.kind != INTERACTION or not _is_name(item_id):
            return None
        is_number = isinstance(rating, int | float) and not isinstance(rating, bool)
        return cls(
            str(item_id),
            action if _is_name(action) else None,
            float(rating) if is_number and rating is not None else None,
        )


def liking(action: str | None, rating: float | None, top_rating: float) -> float:
    """From -1 (disliked) to 1 (loved). A rating outranks the action."""
    if rating is not None:
        return round(max(-1.0, min(1.0, (rating / top_rating - _INDIFFERENT) / _SPREAD)), 9)
    return _meaning(action).liking


def is_verdict(action: str | None, rating: float | None) -> bool:
    """Whether it says outright what the person thinks, so that only another such replaces it."""
    return rating is not None or _meaning(action).is_verdict


def _meaning(action: str | None) -> _Meaning:
    """Apps name actions freely, so one that is not listed is read by its words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub("['\u2019]", "", action or ""))
    words = re.findall(r"[^\W_]+", spaced.lower())
    for name in ("_".join(words), "".join(words)):
        if name in _MEANINGS:
            return _MEANINGS[name]
    # "unlike" undoes something, and "unlock" does not.
    if any(word.startswith("un") and word[2:] in _MEANINGS for word in words):
        return _undone(_named([word.removeprefix("un") for word in words]))
    if any(map(_UNDOING.fullmatch, words)):
        return _undone(_named(words))
    if any(map(_DENYING.fullmatch, words)):
        is_opinion = _named(words).liking == 1 or any(map(_OPINION.fullmatch, words))
        return _Meaning(-0.6, True) if is_opinion else _DROPPED
    # The verb of "report_item" or "item_reported", but not the noun of "view_report".
    verb = _named(words[:1] + [word for word in words if word.endswith("ed")])
    return verb if verb.liking < 0 else _HAD


def _named(words: list[str]) -> _Meaning:
    """The first listed action among them, be it a plural or two words long."""
    singulars = (word.removesuffix("s") for word in words)
    names = (*words, *singulars, *map("_".join, pairwise(words)))
    return next((_MEANINGS[name] for name in names if name in _MEANINGS), _HAD)


def _undone(meaning: _Meaning) -> _Meaning:
    """Taking back a dislike leaves indifference; taking back anything else counts against."""
    return meaning._replace(liking=0.0 if meaning.liking < 0 else _DROPPED.liking)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value
