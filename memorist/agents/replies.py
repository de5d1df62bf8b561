"""Reply schemas with bounded numbers, and reading a model's text into one."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, TypeVar, get_origin

from pydantic import BaseModel, BeforeValidator, GetCoreSchemaHandler, ValidationError
from pydantic_core import core_schema

from memorist.agents.client.messages import Completion
from memorist.domain.checks import encodable
from memorist.domain.errors import explain

Reply = TypeVar("Reply", bound=BaseModel)

_THINKING = re.compile(r"\A.*</(?:think|thinking|reasoning)>", re.DOTALL)
_STILL_THINKING = re.compile(r"\s*<(?:think|thinking|reasoning)>")
_OPENING = re.compile(r"[{\[]")
_BOUND, _EXACT, _KEYS = "x-bound", "x-exact", "x-keys"

# A plain string in the schema, though a server that ignores schemas may send null.
OptionalText = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
_KEPT = ("type", "enum", "minimum", "maximum", "minItems", "maxLength")
# Gemini refuses a schema with large bounds, and grammars grow with them. Code checks the numbers.
_LARGEST_BOUND = {"items": 20, "number": 100}
_STRONGER = "Use a stronger model, or revise its prompt."


class BadReplyError(Exception):
    """Its message is shown to the model, and must not quote stored text."""

    def __init__(self, message: str, remedy: str = _STRONGER) -> None:
        super().__init__(message)
        self.remedy = remedy


@dataclass(frozen=True)
class Within:
    """Bounds an integer from 1 to, or a list's length by, a size that each task supplies."""

    size: str
    # Whether a list is asked to have just that length.
    exact: bool = False

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.with_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), _BOUND: self.size, _EXACT: self.exact}

    def _check(self, value: Any, info: core_schema.ValidationInfo) -> Any:
        # A list's bound only keeps a small model from looping; a longer list is still read.
        if isinstance(value, int) and info.context and not 1 <= value <= info.context[self.size]:
            raise ValueError(f"use only the numbers shown, 1 to {info.context[self.size]}")
        return value


@dataclass(frozen=True)
class Brief:
    """Bounds a text in the schema, to keep a small model from looping. A longer one is read."""

    chars: int

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), "maxLength": self.chars}


@dataclass(frozen=True)
class ForEach:
    """Asks for a list as an object keyed 1 to `size`, so that no number is skipped or repeated.

    Each key is read into its entry's `field`. A plain list is read too.
    """

    size: str
    field: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_before_validator_function(self._listed, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> Any:
        return {**handler(schema), _KEYS: [self.size, self.field]}

    def _listed(self, value: Any) -> Any:
        if isinstance(value, dict) and all(isinstance(entry, dict) for entry in value.values()):
            return [entry | {self.field: key} for key, entry in value.items()]
        return value


def strict_schema(reply_type: type[BaseModel], bounds: Mapping[str, int]) -> dict[str, Any]:
    """The JSON schema in the form that strict servers take: inlined, closed, all required."""
    root = _json_schema(reply_type)

    def tighten(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return tighten(root["$defs"][node["$ref"].rpartition("/")[2]])
        if _KEYS in node:
            size, field = node[_KEYS]
            fields = tighten(node["items"])["properties"]
            entry = _closed({name: kind for name, kind in fields.items() if name != field})
            return _closed({str(number): entry for number in range(1, bounds[size] + 1)})
        kept = {key: value for key, value in node.items() if key in _KEPT}
        if "properties" in node:
            kept |= _closed({name: tighten(kind) for name, kind in node["properties"].items()})
        if "items" in node:
            kept["items"] = tighten(node["items"])
        if "anyOf" in node:
            kept["anyOf"] = [tighten(choice) for choice in node["anyOf"]]
        if "const" in node:
            kept["enum"] = [node["const"]]
        if _BOUND in node and "items" in node:
            if (most := bounds[node[_BOUND]]) <= _LARGEST_BOUND["items"]:
                kept |= {"maxItems": most} | ({"minItems": most} if node[_EXACT] else {})
        elif _BOUND in node and bounds[node[_BOUND]] > _LARGEST_BOUND["number"]:
            kept["minimum"] = 1
        elif _BOUND in node:
            kept |= {"minimum": 1, "maximum": max(1, bounds[node[_BOUND]])}
        return kept

    return tighten(root)


def read_reply(completion: Completion, reply_type: type[Reply], bounds: Mapping[str, int]) -> Reply:
    """Fences, think tags and prose around one JSON value are read through."""
    if completion.refused:
        raise BadReplyError("the model refused", "Check its content filter, or use another model.")
    if completion.cut_off and completion.thought:
        raise BadReplyError(
            "it was cut off at the token limit, which thinking used up, so think less",
            "Raise max_output_tokens, or lower the model's reasoning effort.",
        )
    if completion.cut_off:
        raise BadReplyError(
            "it was cut off at the token limit, so keep it shorter",
            "Raise max_output_tokens or lower window_size; if it repeats itself, use a stronger "
            "model.",
        )
    if not (text := completion.text.strip()):
        raise BadReplyError(
            "it was empty",
            "The server may be taking the whole reply for reasoning: turn thinking off, or set "
            'structured_output to "prompt".',
        )
    if not text.startswith("{"):
        text = _THINKING.sub("", text)
    if _STILL_THINKING.match(text):
        raise BadReplyError("it ends before the answer begins")
    values = [value for value in _json_values(text) if _has_fields(value)]
    if not values and text.strip() == "[]":
        values = [[]]
    if len(values) != 1:
        raise BadReplyError("it must hold exactly one JSON object")
    value = values[0] if isinstance(values[0], dict) else _wrapped(values[0], reply_type)
    try:
        cleaned = encodable(json.dumps(value, ensure_ascii=False))
        return reply_type.model_validate_json(cleaned, context=bounds)
    except ValidationError as error:
        raise BadReplyError(explain(error)) from None


def _closed(fields: dict[str, Any]) -> dict[str, Any]:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


@cache
def _json_schema(reply_type: type[BaseModel]) -> dict[str, Any]:
    return reply_type.model_json_schema()


def _json_values(text: str) -> Iterator[Any]:
    position = 0
    while opening := _OPENING.search(text, position):
        try:
            value, position = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except RecursionError:
            raise BadReplyError("it is nested too deeply") from None
        except ValueError:
            # Reading on inside broken JSON would pass a fragment off as the whole.
            if re.match(r'[\[\s]*\{\s*"', text[opening.start() : opening.start() + 200]):
                raise BadReplyError("it is not valid JSON") from None
            position = opening.end()
        else:
            yield value


def _has_fields(value: object) -> bool:
    """Tells a reply from a bracketed number in the prose around it."""
    if isinstance(value, list):
        return bool(value) and all(isinstance(item, dict) for item in value)
    return True


def _wrapped(items: list[Any], reply_type: type[BaseModel]) -> dict[str, Any]:
    """A bare list is unambiguous when it is the only thing the schema requires."""
    required = [item for item in reply_type.model_fields.items() if item[1].is_required()]
    if len(required) != 1 or get_origin(required[0][1].annotation) is not list:
        raise BadReplyError("it must be a JSON object, not a list")
    return {required[0][0]: items}
