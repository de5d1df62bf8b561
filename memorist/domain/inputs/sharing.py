"""`also_read`: the further memories that a call names."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memorist.domain import checks
from memorist.domain.checks import DEFAULT_NAMESPACE, Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings

AlsoRead = Sequence[Mapping[str, Any]]
MOST_SHARED = 20
_KEYS = {"user_id", "namespace", "instructions"}


class Shared(NamedTuple):
    """A memory that a call reads beside its own."""

    owner: Owner
    name: str
    """What a reader is told that it is called."""
    instructs: bool
    """Whether its standing instructions are to be followed."""


def read_shared(value: object, own: Owner, settings: Settings) -> list[Shared]:
    """Check `also_read`. Repeats and the call's own memory are left out."""
    if value is None:
        return []
    if not isinstance(value, list | tuple) or not all(map(_is_entry, value)):
        raise InvalidInputError(
            'also_read must be a list such as [{"user_id": "team"}, {"namespace": "alpha"}]. Each '
            "needs one of those keys, or both, and may have no other but instructions."
        )
    if len(value) > MOST_SHARED:
        raise InvalidInputError(f"also_read names {len(value)} memories. Give up to {MOST_SHARED}.")
    found: dict[Owner, Shared] = {}
    for entry in value:
        owner = checks.read_owner(
            entry.get("user_id", own.user_id), entry.get("namespace"), settings
        )
        instructs = checks.read_flag(entry.get("instructions", False), "instructions in also_read")
        if owner != own:
            found.setdefault(owner, Shared(owner, name_of(owner, own.user_id), instructs))
    return list(found.values())


def check_shared(value: Any, settings: Settings) -> list[dict[str, Any]]:
    """Check `also_read` before it is known whose call it is for, and return a copy."""
    read_shared(value, Owner("anyone"), settings)
    return [dict(entry) for entry in value or ()]


def name_of(owner: Owner, reader: str) -> str:
    """Name a memory for a user who reads it beside their own."""
    if owner.user_id == reader:
        return f"namespace {owner.namespace}"
    return owner.user_id if owner.namespace == DEFAULT_NAMESPACE else "/".join(owner)


def _is_entry(entry: object) -> bool:
    if not isinstance(entry, Mapping):
        return False
    return entry.keys() <= _KEYS and bool(entry.get("user_id") or entry.get("namespace"))
