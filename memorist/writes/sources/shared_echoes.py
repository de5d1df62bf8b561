"""Keeping what a model repeats of a shared memory out of its reader's own.

Forgetting it in the shared memory is then enough. Cutting a sentence too many is the lesser harm.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from memorist.domain.checks import Owner
from memorist.domain.erasure import cut_text
from memorist.domain.inputs.messages import Incoming
from memorist.domain.inputs.sharing import Shared
from memorist.domain.results import ReceiptEntry
from memorist.domain.sources import RELAYED
from memorist.guards.differences import names
from memorist.services import Services
from memorist.stores.indexes.search_cache import SearchCache
from memorist.stores.ledger.tombstones import add_id_tombstones, find_id_tombstones
from memorist.text.split import sentences
from memorist.text.terms import terms

_ECHO = "it repeats a shared memory"
_NEARLY_ALL = 0.8


class _Sentence(NamedTuple):
    """A sentence that a model wrote."""

    item: int
    text: str
    terms: frozenset[str]
    asked: frozenset[str] | None
    """The terms of the messages that it replies to; None if it went through a tool."""
    names: frozenset[str]

    def repeats(self, cache: SearchCache) -> bool:
        """Whether it has words of the memory that the user did not just say."""
        if self.asked is None:
            # It is mostly what the user said, so only a near copy counts.
            counts = np.unique(cache.keywords.postings(list(self.terms)).rows, return_counts=True)[
                1
            ]
            return bool((counts >= _NEARLY_ALL * len(self.terms)).any())
        new = self.terms - self.asked
        telling = [t for t in new if t in self.names or any(map(str.isdigit, t))]
        if len(cache.keywords.any_of(telling if len(new) > 1 else new)):
            return True
        rows = cache.keywords.postings(list(self.terms | self.asked)).rows
        passages, counts = np.unique(rows, return_counts=True)
        return bool(np.isin(passages[counts > 1], cache.keywords.any_of(new)).any())


def without_shared_echoes(
    incoming: Sequence[Incoming],
    owner: Owner,
    shared: Sequence[Shared],
    services: Services,
    *,
    dry_run: bool,
) -> tuple[list[Incoming], list[ReceiptEntry]]:
    """Cut those sentences from replies and relayed text. Return the rest, and what was cut."""
    written = _models_sentences(incoming, services.languages) if shared else []
    if not written:
        return list(incoming), []
    secret, fresh = services.store.secret, set()
    with services.store.rows(owner) as ledger:
        known = find_id_tombstones(ledger, secret, (one.text for one in written), "shared")
    for memory in shared:
        with services.store.read(memory.owner) as view:
            fresh |= {s.text for s in written if s.text not in known and s.repeats(view.cache)}
    if fresh and not dry_run:
        # The history may be sent again once the shared memory has forgotten them.
        with services.store.write(owner) as ledger:
            add_id_tombstones(ledger, secret, fresh, "shared")
    cuts: dict[int, list[str]] = {}
    for one in written:
        if one.text in known or one.text in fresh:
            cuts.setdefault(one.item, []).append(one.text)
    kept, skipped = [], []
    for index, item in enumerate(incoming):
        if index not in cuts:
            kept.append(item)
            continue
        if rest := cut_text(item.source.text, cuts[index]):
            kept.append(replace(item, source=item.source.model_copy(update={"text": rest})))
        if not item.is_context:
            reason = f"part of it was left out: {_ECHO}" if rest else _ECHO
            skipped.append(ReceiptEntry(id=item.source.id or f"input[{index}]", reason=reason))
    return kept, skipped


def _models_sentences(incoming: Sequence[Incoming], languages: Sequence[str]) -> list[_Sentence]:
    found, asked, is_answered = [], frozenset[str](), False
    for index, source in enumerate(item.source for item in incoming):
        is_reply = source.role == "assistant"
        if not is_reply:
            asked = frozenset(terms(source.text, languages)).union(() if is_answered else asked)
        is_answered = is_reply
        if is_reply or source.metadata.get(RELAYED):
            for text in map(str.strip, sentences(source.text)):
                # The first word has a capital, name or not.
                named = " ".join(names(f"x {text.partition(' ')[2]}"))
                own, proper = (frozenset(terms(part, languages)) for part in (text, named))
                found.append(_Sentence(index, text, own, asked if is_reply else None, proper))
    return [one for one in found if one.terms]
