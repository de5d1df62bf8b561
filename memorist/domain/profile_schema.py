"""The app's `profile_schema`, as a flat list of fields that notes give values to."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, PydanticUserError

from memorist.domain.errors import InvalidInputError

Schema = dict[str, Any]
_MOST_DEPTH = 32


class SchemaField(BaseModel):
    """One field of the schema. Those of a nested model are named as "sizes.shoe"."""

    name: str
    holds: Literal["value", "list", "map"] = "value"
    """A note gives a list one item, and a map the value of one key."""
    accepts: Schema = {}
    """The JSON Schema of one value or item."""
    description: str = ""

    def read(self, given: Any) -> Any:
        """Return a model's value in this field's type. Raises `ValueError` if it has none."""
        from jsonschema import Draft202012Validator, FormatChecker

        readings = [int(given) if isinstance(given, float) and given.is_integer() else given]
        if isinstance(given, str):
            with suppress(ValueError, RecursionError):
                readings.append(json.loads(given))
        elif type(given) in (int, float):
            readings.append(str(readings[0]))
        validator = Draft202012Validator(self.accepts, format_checker=FormatChecker())
        for value in readings:
            if value is not None and validator.is_valid(value):
                json.dumps(value, allow_nan=False)
                return value
        raise ValueError(f"a value of {self.name} must match {json.dumps(self.accepts)}")


def find_field(fields: list[SchemaField], name: str) -> SchemaField | None:
    """Find the field of that name, or the map that it names a key of."""
    for field in fields:
        key = name.removeprefix(f"{field.name}.")
        if (key not in ("", name)) if field.holds == "map" else name == field.name:
            return field
    return None


def model_of(given: object) -> type[BaseModel] | None:
    """Return `given` if it is a Pydantic model's class."""
    return given if isinstance(given, type) and issubclass(given, BaseModel) else None


def json_schema_of(given: object) -> object:
    """Return a Pydantic model's JSON Schema, and anything else as it is."""
    try:
        return model.model_json_schema() if (model := model_of(given)) else given
    except PydanticUserError as error:
        raise InvalidInputError(
            f"profile_schema has a field with no JSON form. Give it another type. {error.message}"
        ) from None


def read_fields(schema: Schema) -> list[SchemaField]:
    """List a schema's fields. Raises `ValueError` for a schema that cannot be filled."""
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"is not a JSON Schema: {error.message}") from None
    root = _inlined(schema, schema, 0)
    if not root.get("properties"):
        raise ValueError("must be a Pydantic model or an object's JSON Schema, with some fields")
    if required := root.get("required"):
        raise ValueError(
            f"requires {required[0]!r}, but a field is empty until the user has said it: give it "
            "a default, such as None"
        )
    return list(_fields(root, ""))


def _fields(parent: Schema, prefix: str) -> Iterator[SchemaField]:
    for key, given in parent["properties"].items():
        if "." in key:
            raise ValueError(f"has a dot in the name {key!r}: rename that field")
        name, node = prefix + key, _without_null(given)
        about: dict[str, Any] = {"name": name, "description": node.get("description", "")}
        # An object with required parts is only valid whole, so it is one value.
        is_object = node.get("type") == "object" and not node.get("required")
        if is_object and node.get("properties"):
            yield from _fields(node, f"{name}.")
        elif is_object:
            yield SchemaField(**about, holds="map", accepts=_bare(node.get("additionalProperties")))
        elif node.get("type") == "array" and "prefixItems" not in node:
            yield SchemaField(**about, holds="list", accepts=_bare(node.get("items")))
        else:
            yield SchemaField(**about, accepts=_bare(node))


def _without_null(node: object) -> Schema:
    if not isinstance(node, dict):
        return {}
    if isinstance(node.get("type"), list):
        kinds = [kind for kind in node["type"] if kind != "null"]
        return node | {"type": kinds[0]} if len(kinds) == 1 else node
    choices = [choice for choice in node.get("anyOf", ()) if choice != {"type": "null"}]
    if len(choices) != 1:
        return node
    return _without_null(choices[0]) | {key: node[key] for key in node if key != "anyOf"}


def _bare(node: object) -> Schema:
    """The schema of a value, less what only describes it."""
    told = ("title", "default", "description")
    return {key: value for key, value in _without_null(node).items() if key not in told}


def _inlined(node: Any, root: Schema, depth: int) -> Any:
    """The schema with no `$ref`, so that a validator never fetches one."""
    if depth > _MOST_DEPTH:
        raise ValueError("holds itself, or is nested too deeply: flatten it")
    if isinstance(node, list):
        return [_inlined(item, root, depth + 1) for item in node]
    if not isinstance(node, Mapping):
        return node
    rest = {key: value for key, value in node.items() if key not in ("$defs", "definitions")}
    if not isinstance(reference := rest.pop("$ref", None), str):
        return {key: _inlined(value, root, depth + 1) for key, value in rest.items()}
    place, _, name = reference.removeprefix("#/").partition("/")
    if place not in ("$defs", "definitions") or not isinstance(root.get(place, {}).get(name), dict):
        raise ValueError(f"refers to {reference!r}: put that schema in its own $defs")
    return _inlined(root[place][name] | rest, root, depth + 1)
