"""Keyed hashes that keep a resend from bringing forgotten text back."""

import hmac
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

import sqlalchemy as sa

from memorist.domain.sources import INTERACTION, MESSAGE, Source, fingerprint
from memorist.stores.ledger import tables
from memorist.stores.ledger.ledger import Ledger, in_scope

IdKind = Literal["id", "taste", "distilled"]
"""What a tombstone says of an id.

`id`: it was forgotten. Only `restore` asks, since callers may reuse ids.
`taste`: a taste that was inferred from that interaction was forgotten.
`distilled`: the work on that interaction is done, though no note may cite it.
"""

# Forgetting a short "yes" must not bar it from every other session.
_DISTINCTIVE_BYTES = 20
_IN_RANGE = (
    sa.select(tables.tombstones.c.key, tables.tombstones.c.digest)
    .where(in_scope(tables.tombstones))
    # Not BETWEEN, whose bounds PostgreSQL cannot parse with a collation.
    .where(tables.tombstones.c.digest >= sa.bindparam("first"))
    .where(tables.tombstones.c.digest <= sa.bindparam("last"))
)


def add_tombstones(ledger: Ledger, secret: str, sources: Iterable[Source]) -> None:
    """Leave a tombstone for each forgotten source.

    A message also leaves its place, so that the history around it is still recognised.
    """
    digests = set()
    for source in sources:
        digests.add(_digest(secret, source))
        if source.kind == MESSAGE and source.position is not None:
            session, words = (
                hash_with_secret(secret, source.session_id),
                hash_with_secret(secret, fingerprint(source)),
            )
            digests.add(f"{session}:{source.position}:{words}")
    _add(ledger, digests)


def add_id_tombstones(ledger: Ledger, secret: str, ids: Iterable[str], kind: IdKind = "id") -> None:
    """Leave a tombstone of that kind for each id."""
    _add(ledger, {hash_with_secret(secret, kind, id) for id in ids})


def find_id_tombstones(
    ledger: Ledger, secret: str, ids: Iterable[str], kind: IdKind = "id"
) -> set[str]:
    """Return those of the ids that have a tombstone of that kind."""
    named = {hash_with_secret(secret, kind, id): id for id in ids}
    return {named[digest] for digest in stored_digests(ledger, set(named))}


def match_tombstones(ledger: Ledger, secret: str, sources: Sequence[Source]) -> list[bool]:
    """Return, for each source, whether its text was forgotten."""
    digests = [_digest(secret, source) for source in sources]
    present = stored_digests(ledger, set(digests))
    return [digest in present for digest in digests]


def find_forgotten_places(
    ledger: Ledger, secret: str, session_id: str | None
) -> dict[int, list[str]]:
    """Return the keyed fingerprints of what was forgotten at each position in a session."""
    session = hash_with_secret(secret, session_id)
    places = defaultdict(list)
    # Unlike LIKE, a range is looked up in the index. ";" is the character after ":".
    for row in sorted(ledger.run(_IN_RANGE, first=f"{session}:", last=f"{session};")):
        _, position, words = row.digest.split(":")
        places[int(position)].append(words)
    return dict(places)


def all_digests(ledger: Ledger) -> list[str]:
    """Return every tombstone's digest, in the order they were written."""
    return [row.digest for row in ledger.rows(tables.tombstones, "digest")]


def stored_digests(ledger: Ledger, digests: Iterable[str]) -> set[str]:
    """Return those of the digests that are stored."""
    return {row.digest for row in ledger.rows_in(tables.tombstones, "digest", "digest", digests)}


def add_digests(ledger: Ledger, digests: Iterable[str]) -> None:
    """Store digests, none of which may be stored already."""
    ledger.add(tables.tombstones, ({"digest": digest} for digest in digests))


def hash_with_secret(secret: str, *parts: str | None) -> str:
    """Hash the parts with the store's secret, so that the text cannot be guessed from the hash."""
    return hmac.new(secret.encode(), json.dumps(parts).encode(), "sha256").hexdigest()[:32]


def _add(ledger: Ledger, digests: set[str]) -> None:
    add_digests(ledger, sorted(digests - stored_digests(ledger, digests)))


def _digest(secret: str, source: Source) -> str:
    if source.kind == INTERACTION or len(source.content.encode()) >= _DISTINCTIVE_BYTES:
        return hash_with_secret(secret, fingerprint(source))
    return hash_with_secret(secret, fingerprint(source), source.session_id)
