"""What stands before a hit's text in a line: its time, and the fields that a reader needs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from pydantic import BaseModel

from memorist.domain.results import Hit
from memorist.domain.sources import MESSAGE, STATED_FACT, Source

UNDATED = "date unknown"
_FIELD_CHARS, _LABEL_CHARS = 200, 80


class Fields(BaseModel):
    """What a source has beyond its hit."""

    people: list[str] = []
    tags: list[str] = []
    coordinates: str | None = None

    @classmethod
    def of(cls, source: Source) -> "Fields":
        return cls(
            people=source.people,
            tags=list(dict.fromkeys([*source.entities, *source.tags])),
            coordinates=None if source.lat is None else f"{source.lat:.4f}, {source.lon:.4f}",
        )


FieldsById = Mapping[str, Fields]


def is_record(hit: Hit) -> bool:
    """Whether it is an email, a photo or the like, and not something said."""
    return hit.layer == "source" and hit.kind not in (MESSAGE, STATED_FACT)


def day_of(hit: Hit) -> date | None:
    return hit.at.date() if hit.time_known else None


def place_of(hit: Hit, fields: FieldsById) -> str | None:
    return hit.place or fields.get(hit.id, Fields()).coordinates


def clocks(hits: Sequence[Hit]) -> dict[str, str]:
    """The time of day for hits that share a day, as finely as it takes to order them."""
    days: dict[date | None, list[Hit]] = defaultdict(list)
    for hit in hits:
        days[day_of(hit)].append(hit)
    shown: dict[str, str] = {}
    for day, group in days.items():
        moments = {hit.at.replace(microsecond=0) for hit in group}
        if day and len(moments) > 1:
            minutes = {moment.replace(second=0) for moment in moments}
            form = " %H:%M" + ":%S" * (len(minutes) < len(moments))
            form += " %z" * (len({hit.at.utcoffset() for hit in group}) > 1)
            shown |= {hit.id: hit.at.strftime(form) for hit in group}
    return shown


def label(hit: Hit, fields: FieldsById, clock: str, state: str) -> str:
    own = fields.get(hit.id, Fields())
    about = [hit.speaker] if hit.kind == MESSAGE else []
    if is_record(hit):
        about = [hit.kind, hit.speaker, hit.title if hit.title != hit.text else None]
    elif hit.kind == "taste":
        about = ["inferred from ratings and actions"]
    about.append(hit.place or (own.coordinates and f"at coordinates {own.coordinates}"))
    if is_record(hit):
        said = f"{hit.speaker} {hit.title} {hit.text[:1_000]}".casefold()
        for heading, values in (("with", own.people), ("tags", own.tags)):
            if new := [value for value in values if value.casefold() not in said]:
                about.append(f"{heading} {' / '.join(new)[:_LABEL_CHARS]}")
    who = ", ".join(part[:_FIELD_CHARS] for part in about if part)
    when = f"{hit.at.date().isoformat()} {hit.at:%a}{clock}" if hit.time_known else UNDATED
    return f"[{when}{state}] {who}{': ' if who and hit.text else ''}"


def everything(hit: Hit, fields: FieldsById, text: str) -> str:
    """`text` after all the hit's fields."""
    own = fields.get(hit.id, Fields())
    speaker = None if hit.speaker in ("user", "assistant") else hit.speaker
    title = None if hit.title == text else hit.title
    labels = ", ".join([*own.people, *own.tags])
    return ": ".join(filter(None, [title, hit.place, speaker, labels, text]))
