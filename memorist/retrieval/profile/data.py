"""Filling the app's `profile_schema` from the values that current notes carry."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from memorist.domain.errors import explain
from memorist.domain.notes import FieldValue, Note
from memorist.domain.profile_schema import Schema, SchemaField, find_field
from memorist.retrieval.facets import FILLS_A_FIELD
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.superseded import Succession
from memorist.stores.view import View

Held = list[tuple[Any, Note]]
"""A field's value, or a list's items, each with a note that says it."""


def filling_units(scope: SearchScope) -> list[int]:
    """Return the current notes that have values, in the order they were said."""
    cache = scope.cache
    units = np.flatnonzero(scope.unexpired & cache.having([FILLS_A_FIELD]))
    current: list[int] = units[~Succession.of(scope).outdated(units)].tolist()
    return sorted(current, key=lambda u: (cache.units["time"][u], max(cache.cited(u), default=0)))


def fill_schema(
    view: View,
    scope: SearchScope,
    schema: Schema,
    fields: list[SchemaField],
    model: type[BaseModel] | None,
) -> dict[str, Any]:
    """Return a `Profile`'s `data`, `fields` and `invalid`."""
    held: dict[str, Held] = {}
    for note in view.notes(filling_units(scope), scope.filters.as_of):
        for given in note.values:
            if field := find_field(fields, given.field):
                held[given.field] = _after(held.get(given.field, []), given, note, field)
    held = {name: entries for name, entries in held.items() if entries}
    values, invalid = dict(_values(held, fields)), {}
    if _fault(values, schema, model):
        # One bad value, as after a change of the schema, must not cost the others.
        taken: dict[tuple[str, ...], Any] = {}
        for (path, value), name in zip(values.items(), held, strict=True):
            if fault := _fault(taken | {path: value}, schema, model):
                invalid[name] = fault
            else:
                taken[path] = value
        values = taken
    notes = {name: list({n.id: n for _, n in entries}.values()) for name, entries in held.items()}
    return {"data": _instance(values, model), "fields": notes, "invalid": invalid}


def _after(before: Held, given: FieldValue, note: Note, field: SchemaField) -> Held:
    """What a field holds once a later note has spoken. Notes that agree all stay behind it."""
    same = [entry for entry in before if _key(entry[0]) == _key(given.value)]
    if given.ended:
        return [] if given.value is None else [entry for entry in before if entry not in same]
    return [*(before if field.holds == "list" else same), (given.value, note)]


def _values(
    held: Mapping[str, Held], fields: list[SchemaField]
) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each field's place in the data, and its value."""
    for name, entries in held.items():
        field = find_field(fields, name)
        assert field
        key = (name[len(field.name) + 1 :],) if field.holds == "map" else ()
        items = list({_key(value): value for value, _ in entries}.values())
        yield (*field.name.split("."), *key), items if field.holds == "list" else items[0]


def _key(value: object) -> str:
    return json.dumps(value, sort_keys=True, ensure_ascii=False).casefold()


def _instance(values: Mapping[tuple[str, ...], Any], model: type[BaseModel] | None) -> Any:
    data: dict[str, Any] = {}
    for path, value in values.items():
        _parent(data, path[:-1])[path[-1]] = value
    # From JSON, so that a strict model takes a date as text.
    return model.model_validate_json(json.dumps(data)) if model else data


def _parent(data: dict[str, Any], path: Sequence[str]) -> dict[str, Any]:
    return _parent(data.setdefault(path[0], {}), path[1:]) if path else data


def _fault(
    values: Mapping[tuple[str, ...], Any], schema: Schema, model: type[BaseModel] | None
) -> str | None:
    """Why the schema refuses those values, if it does."""
    try:
        instance = _instance(values, model)
    except ValidationError as error:
        return explain(error)
    if model:
        return None
    from jsonschema import Draft202012Validator, FormatChecker

    errors = Draft202012Validator(schema, format_checker=FormatChecker()).iter_errors(instance)
    return next((str(error.message) for error in errors), None)
