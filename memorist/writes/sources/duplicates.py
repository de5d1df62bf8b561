"""Deciding which incoming sources are new, which are edits, and which were stored before."""

import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from memorist.domain.erasure import cut_text
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.messages import Incoming, is_uuid
from memorist.domain.items import Interaction
from memorist.domain.results import ALREADY_STORED, ReceiptEntry
from memorist.domain.sources import MESSAGE, STATED_FACT, Source, bare_words, fingerprint
from memorist.domain.times import micros
from memorist.services import Services
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.sources import find_fingerprints, last_position
from memorist.stores.ledger.tombstones import (
    find_forgotten_places,
    find_id_tombstones,
    find_tombstones,
)
from memorist.writes.erasure.echoes import repeating_sentences
from memorist.writes.sources.forgotten import FORGOTTEN, find_barred
from memorist.writes.sources.resends import find_resent
from memorist.writes.sources.threads import THREAD_PREFIX, find_thread

OFF_RECORD = "it was said with memory off"
_ECHO_DISTANCE = 12


@dataclass
class Admission:
    new: list[Source] = field(default_factory=list)
    edited: list[Source] = field(default_factory=list)
    skipped: list[ReceiptEntry] = field(default_factory=list)
    masked: list[tuple[Source, frozenset[str]]] = field(default_factory=list)
    """Those of `new` and `edited` in which secrets were masked, with their kinds."""


def admit(ledger: Ledger, services: Services, incoming: Sequence[Incoming]) -> Admission:
    """Sort incoming sources into new, edited and skipped, giving new ones a position and an id."""
    admission, secret = Admission(), services.store.secret
    sent = _last_of_each_id(_in_their_thread(ledger, incoming), admission)
    known = ledger.sources(item.source.id for item in sent if item.source.id)
    tombstones = find_tombstones(ledger, secret, [item.source for item in sent])
    resent = find_resent(ledger, secret, sent, list(map(bool, tombstones)))
    barred = find_barred(ledger, secret, sent, tombstones, resent) | _off_record(
        ledger, secret, sent
    )
    repeats = {n: id for n, id in resent.items() if sent[n].may_be_resent}
    repeats |= _find_timed_repeats(ledger, sent)
    positions: dict[str | None, int] = {}
    for index, item in enumerate(sent):
        source, held = item.source, known.get(item.source.id)
        if item.is_context:
            continue
        is_held = held and held.content == source.content
        if not is_held and index not in barred and source.role == "assistant" and barred:
            source = _without_echoes(sent, index, barred, services.languages)
        if (index in barred and not is_held) or (item.source.text and not source.text):
            name = source.id or f"input[{index}]"
            admission.skipped.append(ReceiptEntry(id=name, reason=barred.get(index, FORGOTTEN)))
        elif held:
            _admit_known(replace(item, source=source), held, admission)
        elif repeats.get(index):
            admission.skipped.append(ReceiptEntry(id=repeats[index], reason=ALREADY_STORED))
        else:
            admission.new.append(_assign_position(ledger, secret, source, positions))
            admission.masked += [(admission.new[-1], item.masked)] if item.masked else []
    for source in admission.new:
        # Random, so that no id confirms a guess of its text.
        source.id = source.id or f"src_{secrets.token_hex(8)}"
    return admission


def _in_their_thread(ledger: Ledger, incoming: Sequence[Incoming]) -> Sequence[Incoming]:
    """Give a turn its chat's session, and drop an id that belongs to some other message."""
    if not incoming or not incoming[0].in_turn:
        return incoming
    chat = [item.source for item in incoming]
    found = chat[0].session_id or find_thread(ledger, chat)
    session_id = found or THREAD_PREFIX + secrets.token_hex(8)
    known, placed = ledger.sources(source.id for source in chat if source.id), list[Incoming]()
    for item in incoming:
        source, held = (
            item.source.model_copy(update={"session_id": session_id}),
            known.get(item.source.id),
        )
        may_edit = source.role == "user" and (
            chat[0].session_id or is_uuid(source.id) or len(placed)
        )
        is_same = held and (held.session_id, held.role) == (session_id, source.role)
        is_taken = held and not (is_same and (may_edit or held.text.split() == source.text.split()))
        if is_taken or any(source.id == other.source.id for other in placed):
            source.id = ""
        placed.append(replace(item, source=source, opens_thread=not found))
    return placed


def _off_record(ledger: Ledger, secret: str, sent: Sequence[Incoming]) -> dict[int, str]:
    """Find the messages that were said with memory off, and have come again with a later one."""
    asked = [
        n for n, i in enumerate(sent) if i.in_turn and not i.is_context and i.source.role == "user"
    ]
    words = {n: bare_words(sent[n].source) for n in asked[:-1]}
    marked = find_id_tombstones(ledger, secret, words.values(), "off record")
    return {n: OFF_RECORD for n in words if words[n] in marked}


def _without_echoes(
    sent: Sequence[Incoming], index: int, barred: Mapping[int, str], languages: Sequence[str]
) -> Source:
    """Cut from a reply what it repeats of forgotten messages, which its model still saw."""
    reply = sent[index].source
    # A whole chat that is sent again may be long, and a reply repeats what is near.
    near = [n for n in range(max(0, index - _ECHO_DISTANCE), index) if n in barred]
    said = [sent[n].source.content for n in near if sent[n].source.role != "assistant"]
    echoes = repeating_sentences(reply.text, said, languages) if said else ()
    return reply.model_copy(update={"text": cut_text(reply.text, echoes)})


def is_reworded(before: Source, after: Source) -> bool:
    """Whether a model would see the change. Of metadata, it is shown only an interaction's."""
    same_words = after.model_copy(update={"metadata": before.metadata}) == before
    return not same_words or Interaction.of(before) != Interaction.of(after)


def _last_of_each_id(incoming: Sequence[Incoming], admission: Admission) -> list[Incoming]:
    """Of an id given twice, the later content takes the first place."""
    kept: dict[object, Incoming] = {}
    for index, item in enumerate(incoming):
        if (name := item.source.id or index) in kept:
            earlier = kept[name].source
            _refuse_other_session(item.source, earlier)
            same = item.source.content == earlier.content
            same = same and Interaction.of(item.source) == Interaction.of(earlier)
            reason = "given twice" if same else "its id comes again later, with other content"
            admission.skipped.append(ReceiptEntry(id=item.source.id, reason=reason))
        kept[name] = item
    return list(kept.values())


def _admit_known(item: Incoming, stored: Source, admission: Admission) -> None:
    _refuse_other_session(item.source, stored)
    unchanged: dict[str, object] = {"recorded_at": stored.recorded_at, "position": stored.position}
    if not item.timed:
        unchanged["at"] = stored.at
    if not item.source.metadata:
        unchanged["metadata"] = stored.metadata
    unchanged |= {name: held for name in item.from_call if (held := getattr(stored, name))}
    if not item.source.expires_at:
        unchanged["expires_at"] = stored.expires_at
    was, now = Interaction.of(stored), Interaction.of(item.source)
    if was and now and (was, stored.text) == (now, item.source.text):
        # The catalogue may have changed since; what the user did has not.
        unchanged |= {"title": stored.title, "tags": stored.tags}
    if item.source.kind == MESSAGE and item.source.text.strip() == stored.text.strip():
        unchanged["text"] = stored.text
    edited = item.source.model_copy(update=unchanged)
    if edited == stored:
        admission.skipped.append(ReceiptEntry(id=stored.id, reason=ALREADY_STORED))
    else:
        admission.edited.append(edited)
        admission.masked += [(edited, item.masked)] if item.masked else []


def _refuse_other_session(source: Source, stored: Source) -> None:
    if source.session_id != stored.session_id:
        raise InvalidInputError(
            f"The id {source.id!r} belongs to session {stored.session_id!r}, not "
            f"{source.session_id!r}. Ids are unique within a user: prefix them with the session, "
            "or leave them out. Nothing was stored."
        )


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
    facts = (key for index, key in timed.items() if incoming[index].source.kind == STATED_FACT)
    held, repeats = ledger.sources(id for key in facts for id in stored[key]), {}
    for index, key in timed.items():
        # The same fact may hold for two projects, or until another time.
        source = incoming[index].source
        same = (id for id in stored[key] if id not in held or _is_filed_as(held[id], source))
        if id := next(same, None):
            stored[key].remove(id)
            repeats[index] = id
    return repeats


def _is_filed_as(stored: Source, sent: Source) -> bool:
    same_end = sent.expires_at in (None, stored.expires_at)
    return same_end and sent.metadata.items() <= stored.metadata.items()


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
