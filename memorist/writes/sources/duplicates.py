"""Deciding which incoming sources are new, which are edits, and which were stored before."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memorist.domain.checks import Owner, digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.items import Interaction
from memorist.domain.messages import Incoming
from memorist.domain.results import ALREADY_STORED, ReceiptEntry
from memorist.domain.sources import MESSAGE, Source, fingerprint
from memorist.domain.times import micros
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.sources import (
    find_fingerprints,
    last_position,
    session_tail,
    source_keys,
)
from memorist.stores.ledger.tombstones import (
    find_forgotten_places,
    hash_with_secret,
    match_tombstones,
)


@dataclass
class Admission:
    new: list[Source] = field(default_factory=list)
    edited: list[Source] = field(default_factory=list)
    skipped: list[ReceiptEntry] = field(default_factory=list)


class _Turn(NamedTuple):
    """A place in a session. A forgotten message has no id; `words` is a fingerprint."""

    position: int
    id: str
    words: str


def admit(ledger: Ledger, owner: Owner, secret: str, incoming: Sequence[Incoming]) -> Admission:
    """Sort incoming sources into new, edited and skipped, giving new ones a position and an id."""
    admission = Admission()
    forgotten = match_tombstones(ledger, secret, [item.source for item in incoming])
    for index, item in enumerate(incoming):
        if forgotten[index]:
            name = item.source.id or f"input[{index}]"
            admission.skipped.append(ReceiptEntry(id=name, reason="it was forgotten"))
    kept = _last_of_each_id(incoming, forgotten, admission)
    sent, gone = [incoming[index] for index in kept], [forgotten[index] for index in kept]
    known = ledger.sources(item.source.id for item in sent if item.source.id)
    repeats = _find_resent(ledger, secret, sent, gone) | _find_timed_repeats(ledger, sent)
    positions: dict[str | None, int] = {}
    for index, item in enumerate(sent):
        if gone[index]:
            continue
        if item.source.id in known:
            _admit_known(item, known[item.source.id], admission)
        elif not item.source.id and index in repeats:
            admission.skipped.append(ReceiptEntry(id=repeats[index], reason=ALREADY_STORED))
        else:
            admission.new.append(_assign_position(ledger, secret, item.source, positions))
    _assign_ids(ledger, owner, admission.new)
    return admission


def is_reworded(before: Source, after: Source) -> bool:
    """Whether a model would see the change. Of metadata, it is shown only an interaction's."""
    same_words = after.model_copy(update={"metadata": before.metadata}) == before
    return not same_words or Interaction.of(before) != Interaction.of(after)


def _last_of_each_id(
    incoming: Sequence[Incoming], forgotten: Sequence[bool], admission: Admission
) -> list[int]:
    """Return the indices to keep. Of an id given twice, the later content takes the first place."""
    kept: dict[object, int] = {}
    for index, item in enumerate(incoming):
        name = index if forgotten[index] else item.source.id or index
        if name in kept:
            _refuse_other_session(item.source, incoming[kept[name]].source)
            earlier = incoming[kept[name]].source
            same = item.source.content == earlier.content
            same = same and Interaction.of(item.source) == Interaction.of(earlier)
            reason = "given twice" if same else "its id comes again later, with other content"
            admission.skipped.append(ReceiptEntry(id=item.source.id, reason=reason))
        kept[name] = index
    return list(kept.values())


def _admit_known(item: Incoming, stored: Source, admission: Admission) -> None:
    _refuse_other_session(item.source, stored)
    unchanged: dict[str, object] = {"recorded_at": stored.recorded_at, "position": stored.position}
    if not item.timed:
        unchanged["at"] = stored.at
    if not item.source.metadata:
        unchanged["metadata"] = stored.metadata
    was, now = Interaction.of(stored), Interaction.of(item.source)
    if was and now and (was, stored.text) == (now, item.source.text):
        # The catalogue may have changed since; what the user did has not.
        unchanged |= {"title": stored.title, "tags": stored.tags}
    edited = item.source.model_copy(update=unchanged)
    if edited == stored:
        admission.skipped.append(ReceiptEntry(id=stored.id, reason=ALREADY_STORED))
    else:
        admission.edited.append(edited)


def _refuse_other_session(source: Source, stored: Source) -> None:
    if source.session_id != stored.session_id:
        raise InvalidInputError(
            f"The id {source.id!r} belongs to session {stored.session_id!r}, not "
            f"{source.session_id!r}. Ids are unique within a user: prefix them with the session, "
            "or leave them out. Nothing was stored."
        )


def _find_resent(
    ledger: Ledger, secret: str, incoming: Sequence[Incoming], forgotten: Sequence[bool]
) -> dict[int, str]:
    """Find untimed messages that repeat their session: each one's index, and its stored id."""
    turns = [index for index, item in enumerate(incoming) if item.source.kind == MESSAGE]
    if len(turns) < 2 or all(incoming[i].timed or incoming[i].source.id for i in turns):
        return {}
    sent = {index: fingerprint(incoming[index].source) for index in turns}
    session_id = incoming[turns[0]].source.session_id
    places = find_forgotten_places(ledger, secret, session_id)
    gone = {index for index in turns if forgotten[index]}
    start = 0
    if not places and not gone:
        openings = find_fingerprints(ledger, [sent[turns[0]]])
        starts = [
            row.position
            for row in openings
            if row.session_id == session_id and row.position is not None
        ]
        if not starts:
            return {}
        start = min(starts)
    stored = list(map(_Turn._make, session_tail(ledger, session_id, start)))
    if places:
        stored, sent = _with_forgotten(stored, sent, places, secret)
    found = _align_turns(sent, stored)
    if gone:
        # A forgotten message that was said again has no place, and must not break the run.
        barred = {sent[index] for index in gone}
        others = {index: words for index, words in sent.items() if words not in barred}
        found = _align_turns(others, [turn for turn in stored if turn.words not in barred]) | found
    return {index: id for index, id in found.items() if id and not incoming[index].timed}


def _with_forgotten(
    stored: list[_Turn], sent: dict[int, str], places: dict[int, list[str]], secret: str
) -> tuple[list[_Turn], dict[int, str]]:
    """The session as it was, and the sent messages as they are known in it."""
    now = {turn.position: turn.words for turn in stored}
    gaps = [_Turn(place, "", words[0]) for place, words in places.items() if place not in now]
    known_as = {old: now.get(place, words[0]) for place, words in places.items() for old in words}

    def name(words: str) -> str:
        return known_as.get(hash_with_secret(secret, words), words)

    turns = [turn._replace(words=name(turn.words)) for turn in stored]
    return sorted(turns + gaps), {index: name(words) for index, words in sent.items()}


def _align_turns(sent: dict[int, str], stored: Sequence[_Turn]) -> dict[int, str]:
    places = match_resent_run(list(sent.values()), [turn.words for turn in stored])
    return {index: stored[place].id for index, place in zip(sent, places, strict=False)}


def _find_timed_repeats(ledger: Ledger, incoming: Sequence[Incoming]) -> dict[int, str]:
    """Find timed sources that are stored with the same words at the same moment."""
    timed = {
        index: (fingerprint(item.source), item.source.session_id, micros(item.source.time))
        for index, item in enumerate(incoming)
        if item.timed and not item.source.id
    }
    stored: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for row in find_fingerprints(ledger, {key[0] for key in timed.values()}):
        stored[row.fingerprint, row.session_id, row.time].append(row.id)
    return {index: stored[key].pop(0) for index, key in timed.items() if stored[key]}


def _assign_position(
    ledger: Ledger, secret: str, source: Source, positions: dict[str | None, int]
) -> Source:
    session_id = source.session_id
    if source.position is not None or (source.kind != MESSAGE and session_id is None):
        return source.model_copy()
    if session_id not in positions:
        last = last_position(ledger, session_id)
        taken = [-1 if last is None else last, *find_forgotten_places(ledger, secret, session_id)]
        positions[session_id] = max(taken)
    positions[session_id] += 1
    return source.model_copy(update={"position": positions[session_id]})


def _assign_ids(ledger: Ledger, owner: Owner, sources: list[Source]) -> None:
    """Give an id to each source that lacks one. The same input gets the same ids in any store."""
    taken = {source.id for source in sources}
    unnamed = [source for source in sources if not source.id]
    while unnamed:
        for source in unnamed:
            place = micros(source.time) if source.position is None else source.position
            parts = (owner, source.session_id, place, fingerprint(source))
            while source.id in taken:
                source.id = "src_" + digest(*parts, source.id, size=8)
            taken.add(source.id)
        clashes = source_keys(ledger, [source.id for source in unnamed])
        unnamed = [source for source in unnamed if source.id in clashes]


def match_resent_run(sent: Sequence[str], stored: Sequence[str | None]) -> list[int]:
    """For each message of the leading run that repeats `stored`, its place there.

    Both are fingerprints. A run may jump ahead, over replies that were regenerated. One
    matching message proves nothing, unless it ends the stored session or a surer run follows.
    """
    places: dict[str | None, list[int]] = defaultdict(list)
    for place, known in enumerate(stored):
        places[known].append(place)
    matched: list[int] = []
    certain = 0
    while len(matched) < len(sent):
        rest, after = sent[len(matched) :], matched[-1] if matched else -1
        run = range(0)
        for start in reversed(places[rest[0]]):
            if start > after and (found := _run(rest, stored, start)) and len(found) > len(run):
                run = found
        if not run:
            break
        matched += run
        if len(run) > 1 or (run.stop == len(stored) and (certain or len(matched) == 1)):
            certain = len(matched)
    return matched[:certain]


def _run(sent: Sequence[str], stored: Sequence[str | None], start: int) -> range:
    most = min(len(sent), len(stored) - start)
    length = next((step for step in range(most) if sent[step] != stored[start + step]), most)
    return range(start, start + length)
