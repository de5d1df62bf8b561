"""Checks on callers' arguments, shared by every entry point."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from datetime import date
from itertools import islice
from typing import Any, NamedTuple

from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings

DEFAULT_NAMESPACE = "default"
_LONGEST_INTEGER_BITS = 1_000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Owner(NamedTuple):
    """Whose memory a call reads or writes."""

    user_id: str
    namespace: str = DEFAULT_NAMESPACE


def read_owner(user_id: object, namespace: object, settings: Settings) -> Owner:
    return Owner(
        read_id(user_id, "user_id", settings),
        read_optional_id(namespace, "namespace", settings) or DEFAULT_NAMESPACE,
    )


def read_id(value: object, name: str, settings: Settings) -> str:
    """Ids are kept exactly as given, so one that no database can hold is refused."""
    if not isinstance(value, str):
        raise InvalidInputError(f"{name} must be a string, not {type(value).__name__}.")
    if not value.strip():
        raise InvalidInputError(f"{name} is empty. Give a non-empty string.")
    if "\0" in value or _SURROGATE.search(value):
        raise InvalidInputError(f"{name} holds a NUL or a lone surrogate. Remove that character.")
    settings.enforce("max_id_chars", len(value), f"The length of {name}")
    return value


def read_optional_id(value: object, name: str, settings: Settings) -> str | None:
    return None if value is None else read_id(value, name, settings)


def read_categories(value: object, settings: Settings) -> list[str] | None:
    """Read the `categories` filter. A name that the setting lacks is taken for a slip."""
    if value is None:
        return None
    names = read_ids(value, "categories", settings)
    if settings.categories and (unknown := set(names) - settings.categories.keys()):
        raise InvalidInputError(
            f"There is no category {min(unknown)!r}. Use {', '.join(settings.categories)}."
        )
    return names


def read_ids(values: object, name: str, settings: Settings) -> list[str]:
    """One id or several, without repeats."""
    listed = [values] if isinstance(values, str) else read_batch(values, name, settings)
    return list(dict.fromkeys(read_id(value, f"each of {name}", settings) for value in listed))


def read_text(value: object, name: str, settings: Settings, limit: str) -> str:
    if not isinstance(value, str):
        raise InvalidInputError(f"{name} must be a string, not {type(value).__name__}.")
    text = encodable(value)
    settings.enforce(limit, len(text.encode()), f"The size in bytes of {name}")
    return text


def read_count(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise InvalidInputError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    return value


def read_page(limit: object, after: object, settings: Settings) -> tuple[int | None, str | None]:
    # SQL's LIMIT is 64 bits wide.
    size = None if limit is None else min(read_count(limit, "limit"), 2**62)
    return size, read_optional_id(after, "after", settings)


def read_batch(values: object, name: str, settings: Settings) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InvalidInputError(f"{name} must be a list, not {type(values).__name__}.")
    listed = values if isinstance(values, list) else list(islice(values, settings.max_batch + 1))
    settings.enforce("max_batch", len(listed), f"The number of {name}")
    return listed


def read_metadata(value: object, name: str, settings: Settings) -> dict[str, Any]:
    """A JSON object. Dates become ISO text; anything else that JSON lacks is refused."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInputError(f"{name} must be a dict, not {type(value).__name__}.")

    def plain(part: object, depth: int) -> Any:
        settings.enforce("max_nesting", depth, f"The nesting of {name}")
        if isinstance(part, str):
            return encodable(part)
        if isinstance(part, int) and part.bit_length() > _LONGEST_INTEGER_BITS:
            raise InvalidInputError(
                f"{name} holds a number too long for JSON. Give it as a string."
            )
        if isinstance(part, int | None) or (isinstance(part, float) and math.isfinite(part)):
            return part
        if isinstance(part, date):
            return part.isoformat()
        if isinstance(part, list | tuple):
            return [plain(item, depth + 1) for item in part]
        if isinstance(part, Mapping) and all(isinstance(key, str) for key in part):
            return {encodable(key): plain(item, depth + 1) for key, item in part.items()}
        raise InvalidInputError(
            f"{name} holds a {type(part).__name__} that JSON cannot express. Use strings, finite "
            "numbers, booleans, lists, and dicts with string keys."
        )

    metadata: dict[str, Any] = plain(value, 0)
    size = len(json.dumps(metadata, ensure_ascii=False).encode())
    settings.enforce("max_message_bytes", size, f"The size in bytes of {name}")
    return metadata


def encodable(text: str) -> str:
    """Half of a surrogate pair cannot be written as UTF-8, so it becomes U+FFFD."""
    if not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def digest(*parts: object, size: int = 12) -> str:
    """A stable name for some content."""
    content = json.dumps(parts, default=str, sort_keys=True).encode()
    return hashlib.blake2b(content, digest_size=size).hexdigest()


def read_flag(value: object, name: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInputError(f"{name} must be True or False, not {type(value).__name__}.")
    return value
