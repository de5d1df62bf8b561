"""Finding the messages of a call that its session already holds. Every door shares this rule.

The user's messages are aligned with those of the session. The last one that is surely a resend is
the *anchor*. What comes before it is history, and what comes after its replies is new.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import NamedTuple

from memorist.domain.inputs.messages import Incoming
from memorist.domain.sources import MESSAGE, Source, fingerprint
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.sources import find_fingerprints, last_position, session_tail
from memorist.stores.ledger.tombstones import find_forgotten_places, hash_with_secret

RETRY_WITHIN = timedelta(hours=1)
"""After this, a lone exchange that repeats the session's last one was said again."""

# A history that reaches the session's last turn outweighs one that is a turn longer.
_REACHES_THE_END = 1.5
# Clients mostly add one turn at a time.
_LEAVES_SEVERAL = 0.75
_SPARE_MESSAGES = 20


class _Turn(NamedTuple):
    """A message of the session, or of the call. A forgotten one has no `source`."""

    words: Hashable
    is_reply: bool
    source: Source | None


def find_resent(
    ledger: Ledger, secret: str, incoming: Sequence[Incoming], forgotten: Sequence[bool]
) -> dict[int, str]:
    """Return the index of each resent message, with its stored id; "" if that was forgotten."""
    indices = [index for index, item in enumerate(incoming) if item.source.kind == MESSAGE]
    items = [incoming[index] for index in indices]
    if not any(item.may_be_resent for item in items) or (len(items) == 1 and not items[0].in_turn):
        return {}
    sent = [_turn(item.source) for item in items]
    session_id = items[0].source.session_id
    asked = [turn.source for turn in sent if turn.source and not turn.is_reply]
    tail = session_tail(ledger, session_id, _start(ledger, session_id, asked, len(sent)))
    stored = {source.position or 0: _turn(source) for source in tail}
    if len(asked) > 1 and any(forgotten):
        _add_forgotten(sent, stored, find_forgotten_places(ledger, secret, session_id), secret)
    found = _align(sent, [stored[position] for position in sorted(stored)], items)
    return {indices[n]: turn.source.id if turn.source else "" for n, turn in found.items()}


def _turn(source: Source) -> _Turn:
    words = (source.role, source.speaker, " ".join(source.content.split()))
    return _Turn(words, source.role == "assistant", source)


def _start(ledger: Ledger, session_id: str | None, asked: Sequence[Source], count: int) -> int:
    """Return the position from which the session may hold what was sent."""
    latest: dict[str, int] = {}
    for row in find_fingerprints(ledger, set(map(fingerprint, asked)) if len(asked) > 1 else ()):
        if row.session_id == session_id and row.position is not None:
            latest[row.fingerprint] = row.position
    recent = (last_position(ledger, session_id) or 0) - 2 * count - _SPARE_MESSAGES
    return min([recent, *(position - 1 for position in latest.values())])


def _add_forgotten(
    sent: list[_Turn], stored: dict[int, _Turn], places: Mapping[int, list[str]], secret: str
) -> None:
    """Put each forgotten message that was sent back in its place, so that its history aligns."""
    positions = defaultdict(list)
    for position, digests in places.items():
        for digest in digests:
            positions[digest].append(position)
    for n, turn in enumerate(sent):
        digest = hash_with_secret(secret, fingerprint(turn.source)) if turn.source else ""
        for position in positions.get(digest, ()):
            # If it was only cut, its rest stands for it.
            held = stored.setdefault(position, turn._replace(source=None))
            sent[n] = turn._replace(words=held.words)


def _align(
    sent: Sequence[_Turn], stored: Sequence[_Turn], items: Sequence[Incoming]
) -> dict[int, _Turn]:
    """Return the stored turn that each resent one repeats, by its place in `sent`."""
    asked = [n for n, turn in enumerate(sent) if not turn.is_reply]
    anchor = max(_anchors(sent, stored, items), default=None)
    if anchor is None:
        # A greeting may have been stored before the user's first message.
        opening = range(asked[0] if asked else len(sent))
        last = {turn.words: turn for turn in stored[len(stored) - len(opening) :]}
        return {n: last[sent[n].words] for n in opening if sent[n].words in last}
    at, place = -anchor[1], anchor[2]
    unused = defaultdict(list)
    for turn in (*reversed(stored[place + 1 :]), *reversed(stored[:place])):
        unused[turn.words].append(turn)
    found = {at: stored[place]}
    found |= {n: unused[sent[n].words].pop() for n in range(at) if unused[sent[n].words]}
    # After an early edit, a whole history goes on with turns that were stored before the edit.
    is_whole = asked[0] < at and sent[asked[0]].words == stored[0].words
    replies = {turn.words: turn for turn in stored[place:] if turn.is_reply}
    for n, turn in enumerate(sent[at + 1 :], at + 1):
        if turn.words in replies:
            found[n] = replies[turn.words]
        elif is_whole and n < asked[-1] and unused[turn.words]:
            found[n] = unused[turn.words].pop()
        elif not turn.is_reply:
            break
    return found


def _anchors(
    sent: Sequence[_Turn], stored: Sequence[_Turn], items: Sequence[Incoming]
) -> Iterator[tuple[float, int, int]]:
    """Yield each pair of equal user messages that shows a resend, as a score and their places.

    The score is the length of the longest common subsequence that ends in the pair. The place in
    `sent` is negative, so that the earlier wins a tie: a duplicate is the lesser harm.
    """
    ours = [n for n, turn in enumerate(sent) if not turn.is_reply]
    theirs = [n for n, turn in enumerate(stored) if not turn.is_reply]
    ranks, last_seen = defaultdict(list), {turn.words: n for n, turn in enumerate(stored)}
    for rank, place in enumerate(theirs):
        ranks[stored[place].words].append(rank)
    ends: list[int] = []
    for number, at in enumerate(ours):
        for rank in reversed(ranks.get(sent[at].words, ())):
            place, before = theirs[rank], bisect_left(ends, rank)
            ends[before : before + 1] = [rank]
            is_last = place == theirs[-1]
            if len(ours) == 1:
                is_sure = is_last and _is_retry(items[at], stored[place])
            elif is_last:
                is_sure = bool(before) or all(items[n].is_context for n in ours[:number])
            else:
                follows = number and rank and sent[ours[number - 1]].words
                is_answered = at < ours[-1] and sent[at + 1].is_reply
                is_sure = follows == stored[theirs[rank - 1]].words or (
                    is_answered and last_seen.get(sent[at + 1].words, -1) > place
                )
            if is_sure:
                leaves_several = number < len(ours) - 2
                score = before + is_last * _REACHES_THE_END - leaves_several * _LEAVES_SEVERAL
                yield score, -at, place


def _is_retry(item: Incoming, stored: _Turn) -> bool:
    """Whether a lone turn, which repeats the session's last, is that one sent again."""
    if stored.source is None or item.has_own_id:
        return False
    if item.dated:
        return abs(item.source.time - stored.source.time) < RETRY_WITHIN
    return item.source.recorded_at - stored.source.recorded_at < RETRY_WITHIN
