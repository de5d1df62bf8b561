"""Naming WhatsApp's messages and sessions, for which the export has no ids."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from memorist.domain.checks import digest
from memorist.domain.times import CONVERSATION_GAP
from memorist.importers.base import Options

_PREFIX = "whatsapp-"
_GAP = timedelta(microseconds=CONVERSATION_GAP)
_ENOUGH_SHARED = 3
# A stored session may be named by messages this far apart, if those between were left out.
_NEAR = 4


class Said(NamedTuple):
    """A message. It gets the first of its `keys`, and may be stored under any."""

    at: datetime | None
    speaker: str
    text: str
    keys: Sequence[str]
    pasted_keys: Sequence[str]
    """Those of the lines pasted into it, which may be stored as messages."""


def message_key(at: datetime | None, text: str) -> str:
    """Without zone or speaker, so that another zone or a renamed contact is an edit."""
    return digest(at and at.replace(tzinfo=None), normalize("NFC", text).split(), size=8)


def name_messages(said: Sequence[Said], chat: str, options: Options) -> Iterator[tuple[str, str]]:
    """Yield each message's session, and its id within that.

    A session is a run with no long silence, named by the messages at its start. A long chat's
    export drops its oldest messages, so a run that overlaps a stored session continues that.
    """
    stored: dict[str, list[str]] = defaultdict(list)
    for id in options.ids(_PREFIX):
        if len(parts := id.rsplit("-", 2)) == 3:
            stored[parts[1]].append(parts[0])
    runs, speakers = _runs(said, options), {each.speaker for each in said}
    known = {session for sessions in stored.values() for session in sessions}
    seen: Counter[tuple[str, str]] = Counter()
    openings = (_opened_session(said, index, known) for index in range(len(said)))
    for index, (name, run) in enumerate(runs):
        opened = list(islice(openings, len(run)))
        shared: dict[str, dict[str, str]] = defaultdict(dict)
        for each in run:
            for key in each.keys:
                for session in stored.get(key, ()):
                    shared[session][key] = each.speaker
        # The next run's name holds this run's last message.
        leads_to_known = any(later in known for later, _ in runs[index + 1 : index + 2])
        own = [
            session
            for session, keys in shared.items()
            if session == name
            or session in opened
            or (leads_to_known and name not in known and run[-1].keys[0] in keys)
            or _is_same_chat(session, keys, speakers, chat, options)
        ]
        own.sort(key=lambda session: session != name)
        session = own[0] if own else next(filter(None, opened), name)
        for each, opens in zip(run, opened, strict=True):
            places = ((s, key) for s in own for key in each.keys if key in shared[s])
            session, key = next(places, (opens or session, each.keys[0]))
            seen[session, key] += 1
            yield session, f"{key}-{seen[session, key]}"


def _opened_session(said: Sequence[Said], index: int, known: set[str]) -> str | None:
    """The stored session that is named as starting at this message, if any."""
    if not known:
        return None
    before, keys = said[max(0, index - _NEAR) : index], said[index].keys
    earlier = [key for each in reversed(before) for key in (*each.keys, *each.pasted_keys)]
    names = [digest(other, key, size=8) for other in earlier for key in keys]
    for reply in said[index + 1 : index + _NEAR] if index < _NEAR else ():
        if reply.speaker != said[index].speaker:
            names += (digest(k, r, reply.speaker, size=8) for k in keys for r in reply.keys)
    return next((_PREFIX + name for name in names if _PREFIX + name in known), None)


def _is_same_chat(
    session: str, shared: dict[str, str], speakers: set[str], chat: str, options: Options
) -> bool:
    """Whether a stored session with the `shared` keys is this chat's. A greeting goes to many."""
    if len(shared) >= _ENOUGH_SHARED and len(set(shared.values())) > 1:
        return True
    sources = options.session(session)
    names = {source.metadata.get("chat") for source in sources} - {None}
    if chat and names:
        return chat in names
    theirs = {source.speaker for source in sources}
    if len(theirs) > 1:
        return theirs <= speakers or (len(speakers) > 1 and speakers <= theirs)
    return theirs <= speakers and len(shared) > 1


def _runs(said: Sequence[Said], options: Options) -> list[tuple[str, list[Said]]]:
    runs: list[tuple[str, list[Said]]] = [(_first_name(said, options), [])] if said else []
    for before, each in zip([None, *said], said, strict=False):
        if before and before.at and each.at and each.at - before.at > _GAP:
            runs.append((_PREFIX + digest(before.keys[0], each.keys[0], size=8), []))
        runs[-1][1].append(each)
    return runs


def _first_name(said: Sequence[Said], options: Options) -> str:
    """One greeting may open many chats, so the first reply is part of the name."""
    first, key = said[0], said[0].keys[0]
    unanswered = _PREFIX + digest(key, first.speaker, size=8)
    reply = next((each for each in said if each.speaker != first.speaker), None)
    if reply is None or options.known(f"{unanswered}-{key}-1"):
        return unanswered
    return _PREFIX + digest(key, reply.keys[0], reply.speaker, size=8)
