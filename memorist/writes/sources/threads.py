"""Finding the session of a chat that has no id, and the part of it that a model already sees."""

from collections import defaultdict
from collections.abc import Sequence

from memorist.domain.inputs.messages import is_uuid
from memorist.domain.sources import Source, fingerprint, is_commonplace
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.sources import SourcePlace, find_fingerprints, last_user_message
from memorist.writes.sources.resends import RETRY_WITHIN

THREAD_PREFIX = "chat_"
_OPENING_TURNS = 3


def find_thread(ledger: Ledger, chat: Sequence[Source]) -> str | None:
    """Return the session that holds the earlier part of a chat, or an earlier try at its start."""
    if held := _by_id(ledger, chat, None):
        return held[-1].session_id
    history, asked = _split(chat)
    if found := _by_words(ledger, history, None):
        return found[-1].session_id
    last = last_user_message(ledger)
    if not asked or not last:
        return None
    is_retry = (
        _is_thread(last.session_id, None)
        and (last.position or 0) < len(chat)
        and last.text.split() == asked[-1].text.split()
        and asked[-1].recorded_at - last.recorded_at < RETRY_WITHIN
    )
    return last.session_id if is_retry else None


def find_first_shown(
    ledger: Ledger, chat: Sequence[Source], session_id: str | None
) -> tuple[str, str] | None:
    """Return the session and id of the stored message with which a model's view of a chat begins.

    What the session holds after it is in view too, or was edited away.
    """
    history, asked = _split(chat)
    opening = [one for one in history if one.role == "user"][:_OPENING_TURNS]
    found = _by_words(ledger, history, session_id)
    if not session_id and found:
        # Many chats begin with the same "Hi".
        held = {row.fingerprint for row in found}
        shared = [one for one in opening if fingerprint(one) in held]
        found = found if len(shared) > 1 or not all(map(is_commonplace, shared)) else []
    wanted = set(map(fingerprint, opening))
    places: list[Source | SourcePlace] = [*_by_id(ledger, chat, session_id)]
    places += {row.fingerprint: row for row in found if row.fingerprint in wanted}.values()
    last = None if places or not asked else last_user_message(ledger)
    if last and _is_thread(last.session_id, session_id) and last.text == asked[-1].text:
        places.append(last)
    first = min(places, key=lambda place: place.position or 0, default=None)
    return (first.session_id, first.id) if first and first.session_id else None


def _split(chat: Sequence[Source]) -> tuple[Sequence[Source], Sequence[Source]]:
    """Return the messages before the user's last run of messages, and that run."""
    end = max((n + 1 for n, one in enumerate(chat) if one.role == "user"), default=0)
    start = max((n + 1 for n in range(end) if chat[n].role != "user"), default=0)
    return chat[:start], chat[start:end]


def _is_thread(candidate: str | None, session_id: str | None) -> bool:
    return candidate == session_id if session_id else (candidate or "").startswith(THREAD_PREFIX)


def _by_id(ledger: Ledger, chat: Sequence[Source], session_id: str | None) -> list[Source]:
    """Without a session, an id such as "m1" may be another chat's, unless its text agrees."""
    sent = {one.id: one for one in chat if one.id and one.role == "user"}
    return [
        held
        for id, held in ledger.sources(sent).items()
        if _is_thread(held.session_id, session_id)
        and (session_id or is_uuid(id) or held.text == sent[id].text)
    ]


def _by_words(
    ledger: Ledger, history: Sequence[Source], session_id: str | None
) -> list[SourcePlace]:
    """Return the history's messages in the session that has most of them, or else the latest."""
    sessions = defaultdict(list)
    for row in find_fingerprints(ledger, set(map(fingerprint, history))):
        if _is_thread(row.session_id, session_id):
            sessions[row.session_id].append(row)
    telling = {fingerprint(one) for one in history if one.role == "user"}
    shared = [rows for rows in sessions.values() if any(r.fingerprint in telling for r in rows)]
    return max(
        shared, key=lambda rows: (len({row.fingerprint for row in rows}), rows[-1].key), default=[]
    )
