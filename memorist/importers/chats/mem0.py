"""The JSON that mem0's `get_all` returns: each memory becomes a stated fact."""

from collections.abc import Iterator, Mapping
from typing import Any

from memorist.domain.errors import InvalidInputError
from memorist.domain.sources import STATED_FACT
from memorist.domain.times import read_optional_time
from memorist.importers.base import ImportFile, Item, Options, Owned, Problem, Record, Skipped

_KEPT_AS_METADATA = (
    "agent_id",
    "app_id",
    "run_id",
    "actor_id",
    "role",
    "attributed_to",
    "expiration_date",
)


def matches(file: ImportFile) -> bool:
    rows = _rows(file.json)
    if not rows:
        return rows is not None and isinstance(file.json, dict)
    return any(isinstance(row, dict) and "memory" in row for row in rows)


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    rows = _rows(file.json) or []
    users = {_user(row) for row in rows if isinstance(row, dict)} - {None}
    if options.user_id is not None and len(users) > 1 and options.user_id not in users:
        raise InvalidInputError(
            f"It holds {len(users)} users' memories, and none of {options.user_id!r}. Name no "
            "user, and each gets their own."
        )
    found: list[tuple[Record, str | None]] = []
    for number, row in enumerate(rows, 1):
        where = f"memory {number}"
        if (
            not isinstance(row, dict)
            or not isinstance(row.get("memory"), str)
            or not row["memory"].strip()
        ):
            yield Problem(where, "It has no text in 'memory'.")
        elif options.user_id is not None and len(users) > 1 and _user(row) != options.user_id:
            yield Skipped(where, "another user's memory")
        else:
            try:
                found.append((_record(row, options), options.user_id or _user(row)))
            except InvalidInputError as error:
                yield Problem(where, str(error))
    # The platform lists the newest first, and of two facts stated together the later one wins.
    found.sort(key=lambda pair: pair[0]["at"].timestamp() if pair[0]["at"] else 0)
    for record, user_id in found:
        yield record if user_id is None else Owned(user_id, record)
    if isinstance(file.json, dict) and file.json.get("next"):
        yield Problem("its end", "It is one page of several. Save and import the other pages too.")
    if isinstance(file.json, dict) and file.json.get("relations"):
        yield Skipped("relations", "graph relations are not imported; the linker makes its own")


def _rows(value: object) -> list[Any] | None:
    rows = value.get("results") if isinstance(value, dict) else value
    return rows if isinstance(rows, list) else None


def _user(row: Mapping[str, Any]) -> str | None:
    return None if row.get("user_id") in (None, "") else str(row["user_id"])


def _record(row: Mapping[str, Any], options: Options) -> Record:
    """An updated memory says what held from its update on."""
    name = "updated_at" if row.get("updated_at") else "created_at"
    metadata = row.get("metadata") or {}
    if not isinstance(metadata, dict):
        metadata = {"metadata": metadata}
    return {
        "id": f"mem0-{row['id']}" if row.get("id") else None,
        "kind": STATED_FACT,
        "text": row["memory"],
        "at": read_optional_time(row.get(name) or None, options.zone, name),
        "expires_at": read_optional_time(
            row.get("expiration_date") or None, options.zone, "expiration_date", end_of_day=True
        ),
        "tags": row.get("categories"),
        "origin": "mem0",
        "metadata": {key: row[key] for key in _KEPT_AS_METADATA if row.get(key)} | metadata,
    }
