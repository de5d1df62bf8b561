"""Turning callers' dicts into items and interactions."""

import html
import math
import re
from collections.abc import Collection, Mapping
from datetime import datetime, tzinfo
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.messages import read_source_id
from memorist.domain.inputs.records import read_labels
from memorist.domain.items import Interaction, Item
from memorist.domain.settings import Settings
from memorist.domain.sources import INTERACTION, Source
from memorist.domain.times import micros, now, read_time

MADE_PREFIX = "act_"
_NEEDED = ("user_id", "item_id", "at")
_OPTIONAL = ("action", "rating", "text", "id", "session_id", "metadata")
_UNSHOWN = re.compile(r"<(script|style)\b[^<>]*>[^<]*</\1\s*>", re.IGNORECASE)
# Only well-known elements, so that "<3" and "List<String>" stay.
_ELEMENT = re.compile(
    r"</?(?:a|b|big|blockquote|body|br|center|div|em|font|h[1-6]|head|hr|html|i|img|li|ol|p|small"
    r"|span|strong|su[bp]|t[dhr]|table|tbody|thead|u|ul)(?:\s[^<>]*)?/?>",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,32};")


class Observed(NamedTuple):
    """The source has yet to get its item's title and tags."""

    owner: checks.Owner
    item_id: str
    source: Source


def read_items(items: object, settings: Settings) -> list[Item]:
    single = isinstance(items, Mapping | Item)
    listed = [items] if single else checks.read_batch(items, "items", settings)
    return [read_item(item, f"items[{index}]", settings) for index, item in enumerate(listed)]


def read_item(item: object, name: str, settings: Settings) -> Item:
    given = dict(item) if isinstance(item, Item) else item
    fields = _fields(given, name, ("id", "title"), ("description", "tags"))
    title = _plain(_spelt(fields["title"]), f"{name}.title", settings)
    if not title:
        raise InvalidInputError(f"{name}.title is empty. Give the item a title.")
    return Item(
        id=read_item_id(fields["id"], f"{name}.id", settings),
        title=title,
        description=_plain(fields.get("description", ""), f"{name}.description", settings),
        tags=read_labels(fields.get("tags", ()), f"{name}.tags", settings),
    )


def read_item_id(value: object, name: str, settings: Settings) -> str:
    """A whole number stands for its digits."""
    return checks.read_id(_spelt(value), name, settings)


def read_item_ids(values: object, name: str, settings: Settings) -> list[str]:
    """One id or several, in order and with any repeats."""
    single = isinstance(values, str | Integral)
    listed = [values] if single else checks.read_batch(values, name, settings)
    return [read_item_id(value, f"each of {name}", settings) for value in listed]


def read_interactions(
    interactions: object, namespace: object, zone: tzinfo, settings: Settings
) -> list[Observed]:
    single = isinstance(interactions, Mapping)
    listed = [interactions] if single else checks.read_batch(interactions, "interactions", settings)
    space = checks.read_optional_id(namespace, "namespace", settings) or checks.DEFAULT_NAMESPACE
    recorded_at, observed = now(), []
    for index, given in enumerate(listed):
        name = f"interactions[{index}]"
        fields = _fields(given, name, _NEEDED, _OPTIONAL)
        user_id = checks.read_id(_spelt(fields["user_id"]), f"{name}.user_id", settings)
        source = _source(fields, name, zone, settings, recorded_at)
        observed.append(Observed(checks.Owner(user_id, space), source.metadata["item_id"], source))
    return observed


def _source(
    fields: dict[str, Any], name: str, zone: tzinfo, settings: Settings, recorded_at: datetime
) -> Source:
    did = Interaction(
        read_item_id(fields["item_id"], f"{name}.item_id", settings),
        checks.read_optional_id(fields.get("action"), f"{name}.action", settings),
        _rating(fields.get("rating"), f"{name}.rating", settings.top_rating),
    )
    metadata = checks.read_metadata(fields.get("metadata"), f"{name}.metadata", settings)
    if taken := [key for key in Interaction._fields if key in metadata]:
        raise InvalidInputError(f"{name}.metadata has {taken[0]!r}. Give it as a field instead.")
    at = read_time(fields["at"], zone, f"{name}.at")
    text = checks.read_text(fields.get("text", ""), f"{name}.text", settings, "max_message_bytes")
    session_id = _spelt(fields.get("session_id"))
    # Without the rating, so that sending another for the same moment corrects it.
    content = checks.digest(did.item_id, micros(at), did.action, text, session_id, size=10)
    return Source(
        id=read_source_id(fields.get("id"), f"{name}.id", settings) or MADE_PREFIX + content,
        kind=INTERACTION,
        at=at,
        recorded_at=recorded_at,
        text=text,
        session_id=checks.read_optional_id(session_id, f"{name}.session_id", settings),
        metadata={key: v for key, v in did._asdict().items() if v is not None} | metadata,
    )


def _fields(
    given: object, name: str, needed: Collection[str], optional: Collection[str]
) -> dict[str, Any]:
    """Those that have a value. Tables mark a gap with None, a blank or NaN."""
    if not isinstance(given, Mapping):
        raise InvalidInputError(f"{name} must be a dict, not {type(given).__name__}.")
    if unknown := [key for key in given if key not in needed and key not in optional]:
        raise InvalidInputError(
            f"{name} has the unknown field {repr(unknown[0])[:80]}. Use only: "
            f"{', '.join([*needed, *optional])}."
        )
    fields = {key: value for key, value in given.items() if not _is_gap(value)}
    if missing := [key for key in needed if key not in fields]:
        raise InvalidInputError(f"{name} has no {missing[0]!r}. Give each: {', '.join(needed)}.")
    return fields


def _is_gap(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, float) and math.isnan(value))


def _spelt(value: object) -> object:
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    return str(value) if is_whole and int(value).bit_length() <= 256 else value  # type: ignore[call-overload]


def _rating(value: Any, name: str, top_rating: float) -> float | None:
    if value is None:
        return None
    try:
        readable = isinstance(value, str | Real | Decimal) and not isinstance(value, bool)
        rating = float(value) if readable else math.nan
    except (ValueError, OverflowError):
        rating = math.nan
    if not 0 <= rating <= top_rating:
        raise InvalidInputError(
            f"{name} must be a number from 0 to {top_rating:g}. For another scale, set "
            "`top_rating` (MEMORIST_TOP_RATING); for thumbs, give the action 'like' or 'dislike'."
        )
    return rating


def _plain(value: object, name: str, settings: Settings) -> str:
    """Shops' catalogues are full of markup, which says nothing of the item."""
    text = checks.read_text(value, name, settings, "max_message_bytes")
    bare = _ELEMENT.sub(" ", _UNSHOWN.sub(" ", text))
    spaced = text if bare == text else " ".join(bare.split())
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), spaced).strip()
