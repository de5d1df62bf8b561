"""Recognising the part of a chat's history that was sent before."""

from collections import defaultdict
from collections.abc import Sequence


def resent_places(sent: Sequence[str], stored: Sequence[str | None]) -> list[int]:
    """For each message of the leading run that repeats `stored`, its place there.

    Both are fingerprints. A run may jump ahead, over replies that were regenerated. One
    matching message proves nothing, unless it ends the stored session or a surer run follows.
    """
    places: dict[str | None, list[int]] = defaultdict(list)
    for place, fingerprint in enumerate(stored):
        places[fingerprint].append(place)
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
