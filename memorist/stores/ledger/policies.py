"""Versions of the retrieval policy: each user's own, and the global one."""

import time
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.domain.levers import REMOVED_SIGNALS
from memorist.domain.policy import Policy
from memorist.domain.results import PolicyVersion
from memorist.domain.times import now
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import set_property
from memorist.stores.ledger.ledger import Ledger, find_scope, lock_scope
from memorist.stores.store import Store

_rows = tables.policies
# Another process's promotion is seen within this time; this process's own, at once.
_FRESH_SECONDS = 1.0
_MOST_CACHED = 1_024
_cached: WeakKeyDictionary[Store, dict[object, tuple[float, Policy]]] = WeakKeyDictionary()


def promote(
    store: Store,
    owner: Owner | None,
    policy: Policy | None,
    reason: str,
    overrides: Mapping[str, Any] | None = None,
) -> int:
    """Add a version and return its number. With no policy, the untuned one holds again."""
    if owner is None and policy and not all(rule.is_anonymous for rule in policy.rules):
        raise InvalidInputError("The global policy holds no words. Tune it for one user instead.")
    with store.database.write() as connection:
        scope = None if owner is None else lock_scope(connection, owner, create=True).key
        if owner is None:
            # Its lock stands in for a scope's, so that no two versions get one number.
            set_property(connection, "global_policy", True)
        number = len(_versions(connection, scope)) + 1
        version = PolicyVersion(
            version=number,
            at=now(),
            reason=reason,
            values=policy and policy.model_dump(mode="json") | {"version": number},
            overrides=dict(store.settings.policy if overrides is None else overrides),
        )
        append(connection, scope, [version])
    drop_cache(store)
    return number


def history(store: Store, owner: Owner | None) -> list[PolicyVersion]:
    """Return an owner's versions, or with None the global ones, oldest first."""
    with store.database.read() as connection:
        scope = None if owner is None else find_scope(connection, owner).key
        return read_versions(connection, scope)


def read_versions(connection: sa.Connection, scope: int | None) -> list[PolicyVersion]:
    """Return a scope's versions, or with None the global ones, with today's fields only."""
    return [_upgraded(version) for version in _versions(connection, scope)]


def append(connection: sa.Connection, scope: int | None, added: Sequence[PolicyVersion]) -> None:
    """Store versions whose numbers follow the scope's. The caller holds its lock."""
    for version in added:
        connection.execute(sa.insert(_rows).values(scope=scope, body=version.model_dump_json()))


def continuing(
    connection: sa.Connection, scope: int | None, given: Sequence[PolicyVersion]
) -> list[PolicyVersion] | None:
    """Return those of a history's versions that follow the scope's, or None if it has another."""
    own = _versions(connection, scope)
    is_same = all(mine.at == other.at for mine, other in zip(own, given, strict=False))
    return list(given[len(own) :]) if is_same else None


def continue_global(store: Store, given: Sequence[PolicyVersion]) -> bool:
    """Add the versions that the global policy lacks. Return False if it has another history."""
    with store.database.write() as connection:
        set_property(connection, "global_policy", True)
        later = continuing(connection, None, given)
        append(connection, None, later or [])
    drop_cache(store)
    return later is not None


def tuned_as_stored(ledger: Ledger) -> dict[str, Any]:
    """Return the fields of the tuned policy in force, removed signals too; none if untuned."""
    for scope in (ledger.scope.key, None):
        if (versions := _versions(ledger.connection, scope)) and (values := versions[-1].values):
            return values
    return {}


def rollback(store: Store, owner: Owner | None, to: int | None) -> PolicyVersion:
    """Add a version that repeats version `to`, by default the one before the latest.

    Version 0 is the untuned policy.
    """
    versions = history(store, owner)
    if not versions:
        raise NotFoundError("This policy has no versions. `tune` makes them; name the same user.")
    to = len(versions) - 1 if to is None else to
    if not 0 <= to <= len(versions):
        raise NotFoundError(f"There is no version {to}. Give 0 to {len(versions)}.")
    target = versions[to - 1] if to else None
    policy = Policy(**target.values) if target and target.values else None
    promote(
        store, owner, policy, f"rolled back to version {to}", target.overrides if target else None
    )
    return history(store, owner)[-1]


def current(
    store: Store, owner: Owner | None, untuned: Policy, overrides: Mapping[str, Any]
) -> Policy:
    """Return the user's policy, else the global one, else `untuned`.

    A setting that has changed since it was tuned still applies.
    """
    cache, key = _cached.setdefault(store, {}), (owner, repr(overrides))
    read_at, policy = cache.get(key, (-_FRESH_SECONDS, untuned))
    if time.monotonic() - read_at < _FRESH_SECONDS:
        return policy
    policy = untuned
    for whose in dict.fromkeys((owner, None)):
        if (versions := history(store, whose)) and (latest := versions[-1]).values:
            changed = {k: v for k, v in overrides.items() if latest.overrides.get(k) != v}
            policy = Policy(**latest.values | changed)
            break
    if len(cache) >= _MOST_CACHED:
        cache.clear()
    cache[key] = (time.monotonic(), policy)
    return policy


def purge_words(ledger: Ledger) -> None:
    """Remove the rules that hold words, and the reasons, from all of a user's versions.

    A rule's words may come from any of the user's text, so a forget takes all such rules.
    """
    for row in ledger.rows(_rows, "key body"):
        version = without_words(_upgraded(PolicyVersion.model_validate_json(row.body)))
        change = sa.update(_rows).where(_rows.c.key == row.key)
        ledger.connection.execute(change.values(body=version.model_dump_json()))


def without_words(version: PolicyVersion) -> PolicyVersion:
    """Return a copy with neither its reason nor the rules that hold words."""
    values = version.values
    if values:
        kept = [rule for rule in Policy(**values).rules if rule.is_anonymous]
        values = values | {"rules": [rule.model_dump(mode="json") for rule in kept]}
    reason = "tuned; its reason went with something forgotten"
    return version.model_copy(update={"values": values, "reason": reason})


def drop_cache(store: Store) -> None:
    _cached.pop(store, None)


def drop_caches() -> None:
    _cached.clear()


def _versions(connection: sa.Connection, scope: int | None) -> list[PolicyVersion]:
    query = sa.select(_rows.c.body).where(_rows.c.scope == scope).order_by(_rows.c.key)
    return [PolicyVersion.model_validate_json(body) for body in connection.scalars(query)]


def _upgraded(version: PolicyVersion) -> PolicyVersion:
    values = version.values and known_fields(version.values)
    return version.model_copy(
        update={"values": values, "overrides": known_fields(version.overrides)}
    )


def known_fields(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stored policy's fields, less those that have since been removed.

    A rule that did nothing else goes with them.
    """
    fields = {name: value for name, value in stored.items() if name in Policy.model_fields}
    if "overrides" in fields:
        fields["overrides"] = {
            type: kept
            for type, changes in fields["overrides"].items()
            if (kept := {name: v for name, v in changes.items() if name not in REMOVED_SIGNALS})
        }
    if "rules" in fields:
        rules = [dict(rule) for rule in fields["rules"]]
        for rule in rules:
            for part in rule.keys() & {"overrides", "boosts"}:
                rule[part] = [one for one in rule[part] if one["field"] not in REMOVED_SIGNALS]
        fields["rules"] = [r for r in rules if any(map(r.get, ("overrides", "boosts", "rewrite")))]
    return fields
