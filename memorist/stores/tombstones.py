"""Keyed hashes that keep a resend from bringing forgotten text back."""

import hmac
import json
from collections.abc import Iterable, Sequence

from memorist.domain.sources import Source, fingerprint
from memorist.stores import tables
from memorist.stores.ledger import Ledger

# Forgetting a short "yes" must not bar every later one.
_DISTINCTIVE_BYTES = 20


def bury(ledger: Ledger, secret: str, sources: Iterable[Source]) -> None:
    digests = {_digest(secret, source) for source in sources}
    fresh = digests - _present(ledger, digests)
    ledger.add(tables.tombstones, ({"digest": digest} for digest in sorted(fresh)))


def buried(ledger: Ledger, secret: str, sources: Sequence[Source]) -> list[bool]:
    digests = [_digest(secret, source) for source in sources]
    present = _present(ledger, set(digests))
    return [digest in present for digest in digests]


def _present(ledger: Ledger, digests: set[str]) -> set[str]:
    return {row.digest for row in ledger.rows_in(tables.tombstones, "digest", "digest", digests)}


def _digest(secret: str, source: Source) -> str:
    anywhere = len(source.content.encode()) >= _DISTINCTIVE_BYTES
    parts = [fingerprint(source)] if anywhere else [fingerprint(source), source.session_id]
    return hmac.new(secret.encode(), json.dumps(parts).encode(), "sha256").hexdigest()[:32]
