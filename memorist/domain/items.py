"""Items of the shared catalogue, and what an interaction with one says of a person's taste."""

from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from memorist.domain.sources import INTERACTION, Source

# What a person had, with no word on how it went, is mildly in its favour.
_HAD = 0.5
_ACTIONS = {
    1.0: "like liked love loved favorite favourite favorited favourited upvote upvoted thumbs_up",
    0.7: "buy bought purchase purchased order ordered finish finished complete completed",
    0.25: "view viewed click clicked open opened browse browsed",
    -0.3: "skip skipped dismiss dismissed ignore ignored abandon abandoned",
    -0.6: "return returned refund refunded hide hid hidden not_interested",
    -1.0: "dislike disliked hate hated downvote downvoted thumbs_down block blocked",
}
_LIKING = {action: value for value, actions in _ACTIONS.items() for action in actions.split()}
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
    return _LIKING.get("_".join((action or "").lower().replace("-", " ").split()), _HAD)


def _is_name(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "\0" not in value
