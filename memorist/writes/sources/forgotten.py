"""Telling a resend of forgotten text from a person who says it again."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from memorist.domain.inputs.messages import Incoming
from memorist.domain.sources import MESSAGE, STATED_FACT, is_commonplace
from memorist.domain.times import from_micros
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.tombstones import (
    Tombstone,
    find_id_tombstones,
    session_digest,
)

FORGOTTEN = "it was forgotten"
RECENTLY_FORGOTTEN = (
    "it was forgotten, and nothing tells it from a resend, so it is left out for 3 days. To store "
    "it sooner, give it a later time, or use add_facts"
)
_BARRED_FOR = timedelta(days=3)
# A file that is imported again may be read in another time zone.
_ZONES_DIFFER_BY = timedelta(hours=26)


def find_barred(
    ledger: Ledger,
    secret: str,
    incoming: Sequence[Incoming],
    tombstones: Sequence[Sequence[Tombstone]],
    resent: Mapping[int, str],
) -> dict[int, str]:
    """Return the index of each source that would bring forgotten text back, with the reason."""
    suspects = [index for index, found in enumerate(tombstones) if found]
    if not suspects:
        return {}
    gone = find_id_tombstones(ledger, secret, {incoming[index].source.id for index in suspects})
    last_turn, barred, in_place = _last_turn(incoming), {}, set[Tombstone]()
    for index in suspects:
        item, source = incoming[index], incoming[index].source
        if source.kind == STATED_FACT and not source.id:
            continue
        if source.id in gone or (index in resent and item.may_be_resent):
            # It may also repeat a later time that it was said, and heard.
            held = ledger.sources([resent.get(index, "")]).values()
            if not any(one.content.split() == source.content.split() for one in held):
                barred[index] = FORGOTTEN
                in_place.update(tombstones[index] if index in resent else ())
            continue
        session = session_digest(secret, source.session_id)
        # If the history shows it in its old place, this is another time that it was said.
        reasons = {
            _reason(item, stone, stone.session in (None, session), index < last_turn)
            for stone in tombstones[index]
            if stone not in in_place
        }
        if reasons - {None}:
            barred[index] = FORGOTTEN if FORGOTTEN in reasons else RECENTLY_FORGOTTEN
    return barred


def _reason(item: Incoming, stone: Tombstone, same_session: bool, is_history: bool) -> str | None:
    source = item.source
    if source.at and (item.timed or (item.dated and not is_history)):
        slack = _ZONES_DIFFER_BY if source.origin else timedelta()
        later = source.at - from_micros(stone.said_at)
        is_another = later > slack or (later < -slack and is_commonplace(source))
        return None if is_another else FORGOTTEN
    is_elsewhere = not same_session and not item.opens_thread
    if is_elsewhere and (is_commonplace(source) or (source.id and source.kind == MESSAGE)):
        return None
    if is_history or source.at is None:
        return FORGOTTEN
    is_recent = source.recorded_at - from_micros(stone.forgotten_at) < _BARRED_FOR
    return RECENTLY_FORGOTTEN if is_recent else None


def _last_turn(incoming: Sequence[Incoming]) -> int:
    """Return where the last of several turns begins, or 0."""
    replies = [item.source.role == "assistant" for item in incoming]
    return max((n for n in range(1, len(replies)) if replies[n - 1] > replies[n]), default=0)
