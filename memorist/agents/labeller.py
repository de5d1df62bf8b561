"""The labeller: each note's category, and the values that it gives the app's profile fields."""

import json
from typing import Annotated, Any

from pydantic import BaseModel, WithJsonSchema

from memorist.agents.agent import Agent, Dated, numbered, quoted
from memorist.agents.replies import BadReplyError, ForEach, OptionalText, Within
from memorist.domain.notes import FieldValue
from memorist.domain.profile_schema import SchemaField, find_field

_SCALARS = [{"type": kind} for kind in ("string", "number", "boolean", "null")]
_HOLDS = {"value": "one value", "list": "a list; each item", "map": "a map; each value"}


class Unlabelled(BaseModel):
    notes: list[Dated]
    categories: dict[str, str] = {}
    fields: list[SchemaField] = []


class Value(BaseModel):
    field: str
    # Strict servers take no open type, so an object comes as JSON text.
    value: Annotated[Any, WithJsonSchema({"anyOf": _SCALARS})] = None
    ended: bool = False

    @property
    def text(self) -> str:
        """The value as text, for a prompt case to test."""
        return self.value if isinstance(self.value, str) else json.dumps(self.value)


class Label(BaseModel):
    note: Annotated[int, Within("notes")]
    category: OptionalText = ""
    values: Annotated[list[Value], Within("values")] = []


class Labels(BaseModel):
    labels: Annotated[list[Label], ForEach("notes", "note")]


class Labeller(Agent[Unlabelled, Labels]):
    name = "labeller"
    task_type = Unlabelled
    reply_type = Labels

    def show(self, task: Unlabelled) -> dict[str, str]:
        categories = [f"- {quoted(name)}: {about}" for name, about in task.categories.items()]
        return {
            "categories": "\n".join(categories) or "(none)",
            "fields": "\n".join(map(_field_line, task.fields)) or "(none)",
            "notes": numbered(list(map(str, task.notes))),
        }

    def bounds(self, task: Unlabelled) -> dict[str, int]:
        # Far more than a note can give, yet it ends a small model's loop.
        most = max(len(note.text.encode()) for note in task.notes) // 4
        return {"notes": len(task.notes), "values": len(task.fields) + most if task.fields else 0}

    def check(self, task: Unlabelled, reply: Labels) -> None:
        if sorted(label.note for label in reply.labels) != [*range(1, len(task.notes) + 1)]:
            raise BadReplyError(f"label each note exactly once, 1 to {len(task.notes)}")
        for label in reply.labels:
            read_category(task, label)
            read_values(task, label)


def read_category(task: Unlabelled, label: Label) -> str | None:
    """Return the label's category as the app spells it. Raises `BadReplyError` for another."""
    names = {name.casefold(): name for name in task.categories} | {n: n for n in task.categories}
    given = label.category.strip()
    if found := names.get(given) or names.get(given.casefold()):
        return found
    if names and given.casefold() not in ("", "none"):
        raise BadReplyError(f'note {label.note} needs one of the listed categories, or ""')
    return None


def read_values(task: Unlabelled, label: Label) -> list[FieldValue]:
    """Return the label's values in their fields' types. Raises `BadReplyError` if one has none."""
    # A summary repeats facts, and would keep their values alive after they change.
    if not task.fields or task.notes[label.note - 1].kind != "fact":
        return []
    found: list[FieldValue] = []
    for given in label.values:
        if not (field := find_field(task.fields, given.field)):
            raise BadReplyError(f"note {label.note} names a field that is not listed")
        if given.value in (None, ""):
            found += [FieldValue(field=given.field, ended=True)] if given.ended else []
            continue
        is_several = field.holds == "list" and isinstance(given.value, list)
        try:
            values = list(map(field.read, given.value if is_several else [given.value]))
        except ValueError as error:
            raise BadReplyError(f"in note {label.note}, {error}") from None
        found += (FieldValue(field=given.field, value=v, ended=given.ended) for v in values)
    return found


def _field_line(field: SchemaField) -> str:
    name = f"{field.name}.KEY" if field.holds == "map" else field.name
    accepts = json.dumps(field.accepts, ensure_ascii=False)
    return f"- {quoted(name)} ({_HOLDS[field.holds]}: {accepts}) {field.description}".rstrip()
