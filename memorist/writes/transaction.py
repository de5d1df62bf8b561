"""Writes that learn only inside their transaction which texts need a vector."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from memorist.domain.arrays import Vectors
from memorist.domain.checks import Owner
from memorist.domain.errors import EmbedderDownError
from memorist.services import Services
from memorist.stores.indexes.passages import Passage, embedded_texts
from memorist.stores.ledger import policies, unembedded, work
from memorist.stores.ledger.ledger import Ledger
from memorist.text import terms

T = TypeVar("T")


class _UnembeddedError(Exception):
    """Rolls the transaction back."""


def write_embedded(
    services: Services,
    owner: Owner,
    change: Callable[[Ledger], tuple[T, Sequence[Passage]]],
    expected: Sequence[Passage] = (),
    *,
    create: bool = False,
    later: bool = False,
) -> tuple[T, EmbedderDownError | None]:
    """Commit `change` with the passages that it returns. It may be rolled back and run again.

    Embedding must not hold up other writers, so it happens between transactions. If the embedder
    is down, the passages wait in the ledger for their vectors, and its error is returned too.
    With `later` they wait in any case, and the background thread is told.
    """
    vectors: dict[str, Vectors] = {}
    passages, outage = expected, None
    while True:
        try:
            missing = list({t: None for t in embedded_texts(passages) if t not in vectors})
            if missing and not later:
                vectors.update(zip(missing, services.vectors(missing), strict=True))
            elif passages:
                # Searches need to know the size of the vectors that these will borrow.
                services.bind_embedder()
        except EmbedderDownError as error:
            outage = error
        try:
            with services.store.write(owner, create=create) as ledger:
                result, passages = change(ledger)
                texts = embedded_texts(passages)
                if missing := [text for text in texts if text not in vectors]:
                    if not (outage or later):
                        raise _UnembeddedError
                    zeros = np.zeros(unembedded.vector_size(ledger.connection), np.float32)
                    vectors |= dict.fromkeys(missing, zeros)
                    unembedded.mark(ledger)
                    if later:
                        work.touch(ledger)
                ledger.add_passages(passages, np.array([vectors[text] for text in texts]))
        except _UnembeddedError:
            continue
        return result, outage


def purge_caches(services: Services, owner: Owner) -> None:
    """Drop what this process holds of text that has left the ledger."""
    services.store.drop_caches(owner)
    policies.drop_cache(services.store)
    terms.purge_stems()
