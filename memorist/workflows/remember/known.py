"""Choosing the stored facts that the extractor sees beside a window."""

from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np

from memorist.agents.extractor import Known, Window
from memorist.domain.checks import Owner
from memorist.domain.sources import Source, app_metadata
from memorist.domain.times import micros
from memorist.retrieval.bm25 import Matches
from memorist.retrieval.filters import Filters, SearchScope
from memorist.retrieval.profile.block import build_profile
from memorist.retrieval.profile.statements import Statements
from memorist.retrieval.superseded import Succession
from memorist.services import Services
from memorist.stores.indexes.search_cache import NONE
from memorist.stores.view import View, best
from memorist.text.terms import terms

_MOST_KNOWN, _MOST_OF_PROFILE = 30, 12
_READ_CHARS, _SHOWN_CHARS = 1_000, 300


def known_notes(
    window: Window,
    shown: Sequence[Source],
    owner: Owner,
    services: Services,
    max_chars: int,
    before: int | None = None,
) -> list[Known]:
    """The profile's notes, then by turns the nearest, the best-worded and the latest facts.

    All were current when the window was said, so nothing from later reaches a note.
    With `before` they are from before that time, which leaves out what the window itself gave.
    """
    as_of = max(micros(source.time) for source in shown) if before is None else before - 1
    pairs = zip(window.messages, shown, strict=True)
    said = [one.text[:_READ_CHARS] for one, source in pairs if source.role != "assistant"]
    with services.store.read(owner) as view:
        if not said or not view.cache.outlines:
            return []
    vectors, classifier = services.vectors(said), services.classifier
    with services.store.read(owner) as view:
        cache, scope = view.cache, SearchScope.of(view, Filters(as_of=as_of))
        is_fact = cache.units["is_note"] & (cache.units["kind"] == cache.kinds.get("fact", NONE))
        facts = np.flatnonzero(scope.unexpired & is_fact)
        facts = facts[~Succession.of(scope).outdated(facts)]
        allowed = np.zeros(cache.passages.size, np.bool_)
        allowed[cache.units["first_passage"][facts]] = True
        found = view.nearest(vectors, allowed, _MOST_KNOWN)
        near = _by_turns([cache.passages["unit"][passages].tolist() for passages in found])
        words = Matches(scope, list(dict.fromkeys(terms(" ".join(said), services.languages)))).words
        worded = [unit for unit in facts[best(words[facts], _MOST_KNOWN)].tolist() if words[unit]]
        latest = facts[::-1][best(cache.units["time"][facts[::-1]], _MOST_KNOWN)].tolist()
        profile = _profile_notes(view, scope, Statements.of(view, classifier), owner, services)
        current = set(facts.tolist())
        first = [unit for unit in profile if unit in current][-_MOST_OF_PROFILE:]
        units = list(dict.fromkeys([*first, *_by_turns([near, worded, latest])]))[:_MOST_KNOWN]
        records = view.records(units)
        cited = view.ledger.sources(id for record in records for id in record.note.source_ids)
    known = []
    for record in records:
        note = record.note
        text = note.text if len(note.text) <= _SHOWN_CHARS else f"{note.text[:_SHOWN_CHARS]}…"
        if (max_chars := max_chars - len(text)) < 0:
            break
        day = note.stated_at.date().isoformat()
        known.append(Known(id=note.id, version=record.text_version, day=day, text=text))
        known[-1].metadata = app_metadata(cited[id] for id in note.source_ids if id in cited)
    return sorted(known, key=lambda note: note.day)


def _profile_notes(
    view: View, scope: SearchScope, statements: Statements, owner: Owner, services: Services
) -> list[int]:
    """A line that is the user's own sentence stands for the notes on its message."""
    budget = services.settings.profile_tokens
    block = build_profile(view, scope, statements, owner.user_id, services.languages, budget=budget)
    citing = view.cache.citing
    return [unit for item in block.items for unit in citing.get(item.unit, [item.unit])]


def _by_turns(rankings: Sequence[Sequence[int]]) -> list[int]:
    merged = chain.from_iterable(zip_longest(*rankings))
    return list(dict.fromkeys(unit for unit in merged if unit is not None))
