"""Deciding which incoming sources are new, which are edits, and which were stored before."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from memorist.domain.checks import Owner, digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.messages import Incoming
from memorist.domain.results import Entry
from memorist.domain.sources import MESSAGE, Source, fingerprint
from memorist.domain.times import micros
from memorist.stores import tables
from memorist.stores.ledger import Ledger
from memorist.stores.tombstones import buried
from memorist.workflows.resends import resent_places

ALREADY_STORED = "already stored"
_sources = tables.sources.c


@dataclass
class Admission:
    new: list[Source] = field(default_factory=list)
    edited: list[Source] = field(default_factory=list)
    skipped: list[Entry] = field(default_factory=list)


def admit(ledger: Ledger, owner: Owner, secret: str, incoming: Sequence[Incoming]) -> Admission:
    admission = Admission()
    live = []
    forgotten = buried(ledger, secret, [item.source for item in incoming])
    for index, (item, gone) in enumerate(zip(incoming, forgotten, strict=True)):
        if gone:
            name = item.source.id or f"input[{index}]"
            admission.skipped.append(Entry(id=name, reason="it was forgotten"))
        else:
            live.append(item)
    live = _last_of_each_id(live, admission)
    known = ledger.sources(item.source.id for item in live if item.source.id)
    repeats = _resent(ledger, live) | _same_time(ledger, live)
    positions: dict[str | None, int] = {}
    for index, item in enumerate(live):
        if item.source.id in known:
            _admit_known(item, known[item.source.id], admission)
        elif not item.source.id and index in repeats:
            admission.skipped.append(Entry(id=repeats[index], reason=ALREADY_STORED))
        else:
            admission.new.append(_placed(ledger, item.source, positions))
    _name(ledger, owner, admission.new)
    return admission


def _last_of_each_id(incoming: list[Incoming], admission: Admission) -> list[Incoming]:
    """An id given twice in a call is an edit too: the later content takes the earlier place."""
    kept: dict[object, Incoming] = {}
    for index, item in enumerate(incoming):
        if earlier := kept.get(item.source.id):
            _refuse_other_session(item.source, earlier.source)
            admission.skipped.append(Entry(id=item.source.id, reason="its id comes again later"))
        kept[item.source.id or index] = item
    return list(kept.values())


def _admit_known(item: Incoming, stored: Source, admission: Admission) -> None:
    _refuse_other_session(item.source, stored)
    unchanged: dict[str, object] = {"recorded_at": stored.recorded_at, "position": stored.position}
    if not item.timed:
        unchanged["at"] = stored.at
    if not item.source.metadata:
        unchanged["metadata"] = stored.metadata
    edited = item.source.model_copy(update=unchanged)
    if edited == stored:
        admission.skipped.append(Entry(id=stored.id, reason=ALREADY_STORED))
    else:
        admission.edited.append(edited)


def _refuse_other_session(source: Source, stored: Source) -> None:
    if source.session_id != stored.session_id:
        raise InvalidInputError(
            f"The id {source.id!r} belongs to session {stored.session_id!r}, not "
            f"{source.session_id!r}. Ids are unique within a user: prefix them with the session, "
            "or leave them out. Nothing was stored."
        )


def _resent(ledger: Ledger, incoming: Sequence[Incoming]) -> dict[int, str]:
    """Untimed messages that repeat their session: each one's index, and its stored id."""
    turns = [index for index, item in enumerate(incoming) if item.source.kind == MESSAGE]
    if len(turns) < 2 or all(incoming[i].timed or incoming[i].source.id for i in turns):
        return {}
    sent = [fingerprint(incoming[index].source) for index in turns]
    session_id = incoming[turns[0]].source.session_id
    openings = ledger.rows_in(tables.sources, "session_id position", "fingerprint", sent[:1])
    starts = [row.position for row in openings if row.session_id == session_id]
    if not starts:
        return {}
    tail = (_sources.session_id == session_id, _sources.position >= min(starts))
    rows = ledger.rows(tables.sources, "id fingerprint", *tail, _sources.fingerprint.is_not(None))
    places = resent_places(sent, [row.fingerprint for row in rows])
    pairs = zip(turns, places, strict=False)
    return {index: rows[place].id for index, place in pairs if not incoming[index].timed}


def _same_time(ledger: Ledger, incoming: Sequence[Incoming]) -> dict[int, str]:
    """Timed sources that are stored with the same words at the same moment."""
    timed = {
        index: (fingerprint(item.source), item.source.session_id, micros(item.source.time))
        for index, item in enumerate(incoming)
        if item.timed and not item.source.id
    }
    stored: dict[tuple[object, ...], list[str]] = defaultdict(list)
    fingerprints = {key[0] for key in timed.values()}
    columns = "key id fingerprint session_id time"
    for row in sorted(ledger.rows_in(tables.sources, columns, "fingerprint", fingerprints)):
        stored[row.fingerprint, row.session_id, row.time].append(row.id)
    return {index: stored[key].pop(0) for index, key in timed.items() if stored[key]}


def _placed(ledger: Ledger, source: Source, positions: dict[str | None, int]) -> Source:
    session_id = source.session_id
    if source.position is not None or (source.kind != MESSAGE and session_id is None):
        return source.model_copy()
    if session_id not in positions:
        mine = (_sources.scope == ledger.scope.key, _sources.session_id == session_id)
        last = ledger.connection.scalar(sa.select(sa.func.max(_sources.position)).where(*mine))
        positions[session_id] = -1 if last is None else last
    positions[session_id] += 1
    return source.model_copy(update={"position": positions[session_id]})


def _name(ledger: Ledger, owner: Owner, sources: list[Source]) -> None:
    """The same input gets the same ids in any store."""
    taken = {source.id for source in sources}
    unnamed = [source for source in sources if not source.id]
    while unnamed:
        for source in unnamed:
            place = micros(source.time) if source.position is None else source.position
            parts = (owner, source.session_id, place, fingerprint(source))
            while source.id in taken:
                source.id = "src_" + digest(*parts, source.id, size=8)
            taken.add(source.id)
        stored = ledger.rows_in(tables.sources, "id", "id", [source.id for source in unnamed])
        clashes = {row.id for row in stored}
        unnamed = [source for source in unnamed if source.id in clashes]
