"""Keyed hashes that keep a resend from bringing forgotten text back."""

import hmac
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from memorist.domain.sources import (
    INTERACTION,
    MESSAGE,
    Source,
    bare_words,
    fingerprint,
    is_commonplace,
)
from memorist.domain.times import micros, now
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import get_property
from memorist.stores.ledger.ledger import Ledger, in_scope

IdKind = Literal["id", "taste", "distilled", "off record", "shared"]
"""What a tombstone says of an id.

`id`: it was forgotten. Only `restore` asks, since callers may reuse ids.
`taste`: a taste that was inferred from that interaction was forgotten.
`distilled`: the work on that interaction is done, though no note may cite it.
`off record`: in place of an id, the words of a message that got no reply while memory was off.
`shared`: in place of an id, a sentence that was cut from a reply since it repeated a shared memory.
"""

_UNDATED_UNTIL = "undated_tombstones_until"
_IN_RANGE = (
    sa.select(tables.tombstones.c.key, tables.tombstones.c.digest)
    .where(in_scope(tables.tombstones))
    # Not BETWEEN, whose bounds PostgreSQL cannot parse with a collation.
    .where(tables.tombstones.c.digest >= sa.bindparam("first"))
    .where(tables.tombstones.c.digest <= sa.bindparam("last"))
)


class Tombstone(NamedTuple):
    """What is known of forgotten words. Times are microseconds."""

    words: str
    session: str | None
    """A `session_digest`, or None if it is not known."""
    said_at: int
    forgotten_at: int


def add_tombstones(ledger: Ledger, secret: str, sources: Iterable[Source]) -> None:
    """Leave a tombstone for each forgotten source, in every wording that it had.

    A message also leaves its place, so that the history around it is still recognised.
    """
    sources, digests, moment = list(sources), set(), micros(now())
    edited = find_wordings(ledger, secret, sources)
    for source in sources:
        session = session_digest(secret, source.session_id)
        for words in {_words_digest(secret, source), *edited.get(source.id, ())}:
            digests |= {words, f"{words}:{session}:{micros(source.time)}:{moment}"}
        if source.kind == MESSAGE and source.position is not None:
            words = hash_with_secret(secret, fingerprint(source))
            digests.add(f"{session}:{source.position}:{words}")
    _add(ledger, digests)


def add_wordings(ledger: Ledger, secret: str, sources: Iterable[Source]) -> None:
    """Keep the hash of what each source said before an edit, in case it is forgotten later."""
    for source in sources:
        id = hash_with_secret(secret, "edited", source.id)
        _add(ledger, {id, f"{id}:{_words_digest(secret, source)}"})


def find_wordings(ledger: Ledger, secret: str, sources: Sequence[Source]) -> dict[str, list[str]]:
    """Return the hashes of each edited source's earlier wordings, by its id."""
    named = {hash_with_secret(secret, "edited", source.id): source.id for source in sources}
    edited = stored_digests(ledger, set(named))
    return {named[id]: [words for (words,) in _details(ledger, id)] for id in edited}


def add_id_tombstones(ledger: Ledger, secret: str, ids: Iterable[str], kind: IdKind = "id") -> None:
    """Leave a tombstone of that kind for each id."""
    _add(ledger, {hash_with_secret(secret, kind, id) for id in ids})


def find_id_tombstones(
    ledger: Ledger, secret: str, ids: Iterable[str], kind: IdKind = "id"
) -> set[str]:
    """Return those of the ids that have a tombstone of that kind."""
    named = {hash_with_secret(secret, kind, id): id for id in ids}
    return {named[digest] for digest in stored_digests(ledger, set(named))}


def find_tombstones(
    ledger: Ledger, secret: str, sources: Sequence[Source]
) -> list[list[Tombstone]]:
    """Return, for each source, the tombstones of its words."""
    digests = [(_words_digest(secret, one), _undated_digest(secret, one)) for one in sources]
    present = stored_digests(ledger, {digest for pair in digests for digest in pair})
    found: dict[str, list[Tombstone]] = {}
    for words, undated in digests:
        if words in present and words not in found:
            rows = _details(ledger, words)
            found[words] = [Tombstone(words, s, int(said), int(gone)) for s, said, gone in rows]
        if undated in present:
            until = get_property(ledger.connection, _UNDATED_UNTIL)
            found[undated] = [Tombstone(undated, None, until, until)]
    return [found.get(words, []) + found.get(undated, []) for words, undated in digests]


def match_tombstones(ledger: Ledger, secret: str, sources: Sequence[Source]) -> list[bool]:
    """Return, for each source, whether its words were forgotten, as said then or later."""
    return [
        any(
            micros(source.time) == stone.said_at
            or (
                micros(source.time) < stone.said_at
                and not (stone.session and is_commonplace(source))
            )
            for stone in found
        )
        for source, found in zip(sources, find_tombstones(ledger, secret, sources), strict=True)
    ]


def find_forgotten_places(
    ledger: Ledger, secret: str, session_id: str | None
) -> dict[int, list[str]]:
    """Return the keyed fingerprints of what was forgotten at each position in a session."""
    places = defaultdict(list)
    for position, words in _details(ledger, session_digest(secret, session_id)):
        places[int(position)].append(words)
    return dict(places)


def session_digest(secret: str, session_id: str | None) -> str:
    return hash_with_secret(secret, session_id)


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


def _details(ledger: Ledger, digest: str) -> list[list[str]]:
    """Return the further fields of each row that begins with the digest."""
    # Unlike LIKE, a range is looked up in the index. ";" is the character after ":".
    rows = sorted(ledger.run(_IN_RANGE, first=f"{digest}:", last=f"{digest};"))
    return [row.digest.split(":")[1:] for row in rows]


def _words_digest(secret: str, source: Source) -> str:
    return hash_with_secret(secret, "words", bare_words(source))


def _undated_digest(secret: str, source: Source) -> str:
    """Hash a source as release 0.1.0 did, whose tombstones hold no time."""
    if source.kind == INTERACTION or len(source.content.encode()) >= 20:
        return hash_with_secret(secret, fingerprint(source))
    return hash_with_secret(secret, fingerprint(source), source.session_id)
